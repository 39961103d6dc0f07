"""Words from a video, in a form that can be published."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import tzinfo
from itertools import groupby

from app.models.clock import timestamp
from app.models.tracks import UNKNOWN_SPEAKER
from app.search.answers.moments import link
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.text.transcripts.stretches import words_within

_MOST_WORDS_ADDED = 40  # On each side, to complete a sentence.
_WORDS_BESIDE_AN_ELLIPSIS = 12


@dataclass(frozen=True)
class Citation:
    quote: str  # Whole sentences, with an ellipsis where one is cut short.
    text: str  # The quote, with where and when it was said.
    url: str


class Citations:
    def __init__(self, document: Document, base_url: str, zone: tzinfo, speech: Speech | None = None) -> None:
        self._document = document
        self._speech = speech or Speech(document)
        self._base_url = base_url
        self._zone = zone

    def of_time(self, start_ms: int, end_ms: int) -> Citation:
        first, end = words_within(self._speech.words, start_ms, end_ms)
        return self.of_words(first, end - 1) if first < end else self.of_place(start_ms / 1000)

    def of_place(self, start_s: float) -> Citation:
        return self._citation("", start_s)

    def of_words(self, first: int, last: int) -> Citation:
        texts, ends = self._speech.texts, self._speech.sentence_ends
        before, after = bisect_left(ends, first), bisect_left(ends, last)
        start = ends[before - 1] + 1 if before else 0
        stop = ends[after] if after < len(ends) else len(texts) - 1
        opening, closing = "", "" if after < len(ends) else " …"
        if first - start > _MOST_WORDS_ADDED:
            start, opening = first - _WORDS_BESIDE_AN_ELLIPSIS, "… "
        if stop - last > _MOST_WORDS_ADDED:
            stop, closing = last + _WORDS_BESIDE_AN_ELLIPSIS, " …"
        turns = [
            (speaker, "".join(texts[number] for number in numbers).strip())
            for speaker, numbers in groupby(range(start, stop + 1), self._speech.shown_speaker_of)
        ]
        speaker, quote = turns[0] if len(turns) == 1 else (None, " ".join(f"{name}: {text}" for name, text in turns))
        return self._citation(f"{opening}{quote}{closing}", self._speech.span(start, stop)[0], speaker)

    def _citation(self, quote: str, start_s: float, speaker: str | None = None) -> Citation:
        """The day on which a video was added says nothing of when it was spoken, so it is never given."""
        document = self._document
        published = document.published()
        date = published.in_words(self._zone) if published else "undated"
        speaker = "an unknown speaker" if speaker == UNKNOWN_SPEAKER else speaker
        about = ", ".join(filter(None, [speaker, document.title, document.channel, date, f"at {timestamp(start_s)}"]))
        url = link(document, self._base_url, start_s)
        return Citation(quote, f"“{quote}” — {about}. {url}" if quote else f"{about}. {url}", url)


def citation_of(document: Document, start_ms: int, end_ms: int, base_url: str, zone: tzinfo) -> Citation:
    return Citations(document, base_url, zone).of_time(start_ms, end_ms)
