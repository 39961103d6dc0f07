"""Words from a video, in a form that can be published."""

from dataclasses import dataclass, replace
from datetime import tzinfo

from app.models.clock import timestamp
from app.models.tracks import UNKNOWN_SPEAKER
from app.search.answers.quoting import link
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.text import lexicon
from app.text.transcripts.stretches import words_within

_MOST_WORDS_ADDED = 40  # On each side.
_WORDS_OF_CONTEXT = 12
_SHORTEST_PAUSE_MS, _CLEAR_PAUSE_MS = 200, 700
_LEADS_ON = lexicon.words("leads_on")
_FOLLOWS_ON = lexicon.words("follows_on") | lexicon.words("auxiliaries")


@dataclass(frozen=True)
class Citation:
    quote: str  # With an ellipsis where a sentence may be cut short.
    text: str  # The quote, with where and when it was said.
    url: str
    start_s: float
    end_s: float
    before: str = ""  # What is said on each side, by which to judge whether the quote is fair.
    after: str = ""
    speaker: str | None = None  # Who says all of the quote, where that is worth showing.


@dataclass(frozen=True)
class Ends:
    """Where a user wants them."""

    exact: bool = False  # At the words that were asked for, and not at their sentences' ends.
    move_start: int = 0  # Then so many words later.
    move_end: int = 0


class Citations:
    def __init__(self, document: Document, base_url: str, zone: tzinfo, speech: Speech | None = None) -> None:
        self._document = document
        self._speech = speech or Speech(document)
        self._base_url = base_url
        self._zone = zone

    def of_time(self, start_ms: int, end_ms: int, ends: Ends = Ends()) -> Citation:
        first, end = words_within(self._speech.words, start_ms, end_ms)
        return self.of_words(first, end - 1, ends) if first < end else self.of_place(start_ms / 1000)

    def of_place(self, start_s: float) -> Citation:
        return self._citation("", start_s, start_s)

    def of_words(self, first: int, last: int, ends: Ends = Ends()) -> Citation:
        speech, final = self._speech, len(self._speech.texts) - 1
        if not ends.exact:
            first = self._cut(range(first - 1, max(-1, first - 1 - _MOST_WORDS_ADDED) - 1, -1)) + 1
            last = self._cut(range(last, min(final, last + _MOST_WORDS_ADDED) + 1))
        first = min(max(0, first + ends.move_start), final)
        last = min(max(first, last + ends.move_end), final)
        opening = "" if first == 0 or first - 1 in speech.sentence_ends else "… "
        closing = "" if last in speech.sentence_ends else " …"
        speaker = speech.shown_speaker_of(first) if len(speech.turns_over(first, last)) == 1 else None
        quote = f"{opening}{self._said(first, last, speaker)}{closing}"
        return replace(
            self._citation(quote, *speech.span(first, last)[:2], speaker),
            speaker=speaker,
            before=self._said(max(0, first - _WORDS_OF_CONTEXT), first - 1, speaker),
            after=self._said(last + 1, min(final, last + _WORDS_OF_CONTEXT), speaker),
        )

    def _said(self, first: int, last: int, speaker: str | None) -> str:
        """With their speakers' names, unless they are all that one's."""
        speech = self._speech
        if (
            first <= last
            and speech.shows_speakers
            and [one.speaker for one in speech.turns_over(first, last)] != [speaker]
        ):
            return speech.with_speakers(first, last)
        return "".join(speech.texts[first : last + 1]).strip()

    def _cut(self, reach: range) -> int:
        """Of the words after which a quote might start or end, nearest first: the one that best ends a thought."""
        ends = self._speech.sentence_ends
        stop = next((word for word in reach if word in ends or (word < 0 and ends)), None)
        if stop is not None:
            return stop
        pauses_ms = {word: self._pause_after_ms(word) for word in reach}
        best = max(reach, key=pauses_ms.__getitem__)
        return best if pauses_ms[best] >= _SHORTEST_PAUSE_MS else reach[-1]  # As far from the words as it may be.

    def _pause_after_ms(self, word: int) -> int:
        """All clear pauses count the same, and so do the end of a turn and of the speech. A hesitation is none."""
        speech = self._speech
        if not 0 <= word < len(speech.texts) - 1:
            return _CLEAR_PAUSE_MS
        this, following = (text.strip().lower() for text in speech.texts[word : word + 2])
        if this in _LEADS_ON or following in _FOLLOWS_ON:
            return 0
        if speech.shown_speaker_of(word) != speech.shown_speaker_of(word + 1):
            return _CLEAR_PAUSE_MS
        return min(_CLEAR_PAUSE_MS, round(1000 * (speech.span(word + 1, word + 1)[0] - speech.span(word, word)[1])))

    def _citation(self, quote: str, start_s: float, end_s: float, speaker: str | None = None) -> Citation:
        """The day on which a video was added says nothing of when it was spoken, so it is never given."""
        document = self._document
        published = document.published()
        date = published.in_words(self._zone) if published else "undated"
        speaker = "an unknown speaker" if speaker == UNKNOWN_SPEAKER else speaker
        about = ", ".join(filter(None, [speaker, document.title, document.channel, date, f"at {timestamp(start_s)}"]))
        url = link(document, self._base_url, start_s)
        return Citation(quote, f"“{quote}” — {about}. {url}" if quote else f"{about}. {url}", url, start_s, end_s)


def citation_of(
    document: Document, start_ms: int, end_ms: int, base_url: str, zone: tzinfo, ends: Ends = Ends()
) -> Citation:
    return Citations(document, base_url, zone).of_time(start_ms, end_ms, ends)
