"""A transcript as the index stores it: its tokens, its words, their times, and which words each position is."""

import base64
import zlib
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.models.ids import digest
from app.models.messages import TrackSpan, Transcript, Word
from app.search.index.children import Postings, terms_and_ends
from app.search.index.document import Document
from app.search.index.paragraphs import paragraphs_of
from app.search.index.tracks import TrackText
from app.search.query import tokens
from app.search.query.sound_tokens import DOUBTED, add_sounds
from app.text.analysis import DEFAULT_LANGUAGE, analyse
from app.text.scripts import MAX_TERM, plain_terms
from app.text.term import Term
from app.text.transcripts import omissions, quality
from app.text.transcripts.turns import are_worth_showing, speakers_by_word

FIELDS = ["said_terms", "words", "times", "places", "heard", "corrected", "lead_in", "cut_terms", "turns"]
FIELDS += ["paragraph_starts"]
_TERMS_AFTER_CUT = 30
# A column each, because that compresses well. For each word: the step from the last start and the length, in
# hundredths of a second, and the confidence in hundredths.
_TIME_COLUMNS = ("<i4", "<u2", "u1")
_NO_CONFIDENCE = 255
# For each position: the step from the first word of the one before, and how many more words it has.
_PLACE_COLUMNS = ("<i4", "<u4")
_LEAST_CONFIDENCE = 0.8
_MOST_UNTRANSCRIBED = 0.2  # Of what may be speech.
_MOST_ESTIMATED = 0.2  # Of the words.


def pack(
    words: Sequence[Word],
    language: str | None,
    lead_in: Sequence[str] = (),
    method: str | None = None,
    turns: Sequence[TrackSpan] = (),
) -> dict[str, Any]:
    """`method` is the transcript's."""
    if not words:
        return dict.fromkeys(FIELDS)
    language = language or DEFAULT_LANGUAGE
    starts = np.array([(word.start_ms + 5) // 10 for word in words])
    lengths = np.array([(word.end_ms + 5) // 10 for word in words]) - starts
    times_ms = list(zip((starts * 10).tolist(), ((starts + lengths) * 10).tolist(), strict=True))
    speakers = speakers_by_word(times_ms, [(one.start_ms, one.end_ms, one.text) for one in turns]) if turns else []
    turn_starts = [at for at, name in enumerate(speakers) if not at or name != speakers[at - 1]]
    analysis = analyse([word.text for word in words], language, turn_starts)
    stacks = tokens.tokens_of(analysis, language)
    # A supplied file may be another recogniser's, with its confidences. Captions have only their samples' agreement.
    by_a_model = method == "model" or (method == "supplied" and any(word.confidence < 1 for word in words))
    add_sounds(stacks, analysis, words, by_a_model=by_a_model)
    heard = [(number, word.heard) for number, word in enumerate(words) if word.heard is not None]
    terms = [*analysis.terms, *analysis.fillers]
    if heard:  # What the model wrote can still be found, in case it was right, unless a user says it was not.
        for term, stack in zip(terms, stacks, strict=True):
            word = words[term.first]
            pieces = [] if word.correction else plain_terms(word.heard or "")
            stack += dict.fromkeys([*pieces, "".join(pieces)[:MAX_TERM]] if pieces else [])
    for place in range(1, len(terms)):
        if place >= len(analysis.terms) or (
            speakers and speakers[terms[place].first] != speakers[terms[place - 1].first]
        ):
            stacks[place].append(tokens.STANDS_APART)
    confidences = [  # A supplied word has exactly 1 only if its file gave none.
        _NO_CONFIDENCE if method == "supplied" and word.confidence == 1 else round(word.confidence * 100)
        for word in words
    ]
    places = (np.diff([term.first for term in terms], prepend=0), [term.last - term.first for term in terms])
    paragraphs = dict(paragraphs_of(analysis.terms, words, speakers, language))
    return {
        "paragraphs": list(paragraphs.values()),
        "paragraph_starts": list(paragraphs),
        "said_digest": digest([one["checksum"] for one in paragraphs.values()], length=12),
        "said_terms": tokens.as_text(stacks),
        "words": "\t".join(word.text.replace("\t", " ") for word in words),
        "times": _packed((np.diff(starts, prepend=0), lengths.clip(0, 65535), confidences), _TIME_COLUMNS),
        "places": _packed(places, _PLACE_COLUMNS),
        "speaker_terms": _speaker_terms([speakers[term.first] for term in terms]) if speakers else "",
        "turns": [(at, speakers[at]) for at in turn_starts],
        "heard": heard,
        "corrected": [(number, word.correction) for number, word in enumerate(words) if word.correction],
        "lead_in": list(lead_in),
        "cut_terms": _around_cut(analyse(lead_in, language).terms, analysis.terms) if lead_in else "",
    }


def _speaker_terms(speakers: list[str]) -> str:
    """Their positions are those of the speech, so that a span query can ask for both at once."""
    token_by_name = {name: tokens.speaker_token(name) for name in set(speakers)}
    stacks = [[token_by_name[name]] for name in speakers]
    for before, after in pairwise(stacks):
        if before[0] != after[0]:
            before.append(tokens.ENDS_TURN)
            after.append(tokens.STARTS_TURN)
    return tokens.as_text(stacks)


def _around_cut(before: list[Term], after: list[Term]) -> str:
    """Apart from the speech, so that only a phrase with words on both sides finds the earlier video's words here."""
    sides = ((before, tokens.BEFORE_CUT), (after[:_TERMS_AFTER_CUT], tokens.AFTER_CUT))
    stacks = [[form + end for form in term.forms for end in ("", mark)] for terms, mark in sides for term in terms]
    return tokens.as_text(stacks)


def _packed(columns: Sequence[Any], kinds: Sequence[str]) -> str:
    data = b"".join(np.asarray(column).astype(kind).tobytes() for column, kind in zip(columns, kinds, strict=True))
    return base64.b64encode(zlib.compress(data)).decode()


def _unpacked(text: str, kinds: Sequence[str]) -> list[NDArray[Any]]:
    data, at = zlib.decompress(base64.b64decode(text)), 0
    columns, count = [], len(data) // sum(np.dtype(kind).itemsize for kind in kinds)
    for kind in kinds:
        columns.append(np.frombuffer(data, kind, count, at))
        at += columns[-1].nbytes
    return columns


class Turn(NamedTuple):
    first: int  # Of the words.
    last: int
    speaker: str | None


class Speech:
    """Unpacks only what is asked for."""

    def __init__(self, document: Document) -> None:
        self._document = document

    @cached_property
    def texts(self) -> list[str]:
        return self._document.words.split("\t") if self._document.words else []

    @cached_property
    def _analysed(self) -> Document:
        """An index that is waiting to be rebuilt has no places."""
        document = self._document
        if document.places or not document.words:
            return document
        return document.model_copy(update=pack(self.words, document.language, method=document.method))

    @cached_property
    def places(self) -> Mapping[str, list[int]]:
        """The positions of each token. Of speech from a child, only of those that were asked for."""
        said_terms = self._analysed.said_terms
        return tokens.places_of(said_terms) if said_terms else Postings(self._document.postings)

    @cached_property
    def terms(self) -> list[str]:
        """At each position."""
        return (self._document.terms or terms_and_ends(self._analysed.said_terms)[0]).split(" ")

    @cached_property
    def ending_places(self) -> set[int]:
        """The positions that end a sentence."""
        places = self.places
        return set(
            places.sentence_ends if isinstance(places, Postings) else terms_and_ends(self._analysed.said_terms)[1]
        )

    @cached_property
    def doubted_places(self) -> set[int]:
        return {place for token in self.places if token.startswith(DOUBTED) for place in self.places[token]}

    @cached_property
    def tracks(self) -> dict[str, TrackText]:
        return {track.name: TrackText(track) for track in self._document.tracks}

    def across_cut(self, terms: tuple[str, ...]) -> tuple[str, int] | None:
        """If the phrase starts in the video before: its words there, and its last position here."""
        document, phrase = self._document, tokens.across_cut(terms)
        stacks = [stack.split("\t") for stack in document.cut_terms.split(" ")]
        for start in range(len(stacks) - len(phrase) + 1):
            if all(token in stack for token, stack in zip(phrase, stacks[start:], strict=False)):
                before = analyse(document.lead_in, document.language or DEFAULT_LANGUAGE).terms
                return "".join(document.lead_in[before[start].first :]), start + len(phrase) - 1 - len(before)
        return None

    @cached_property
    def _word_ranges(self) -> tuple[NDArray[Any], NDArray[Any]]:
        steps, more = _unpacked(self._analysed.places, _PLACE_COLUMNS)
        firsts = steps.cumsum()
        return firsts, firsts + more

    def words_at(self, first: int, last: int) -> tuple[int, int]:
        """The first and last word of the positions from `first` to `last`."""
        firsts, lasts = self._word_ranges
        ends = (int(firsts[first]), int(lasts[first]), int(firsts[last]), int(lasts[last]))
        return min(ends), max(ends)

    @cached_property
    def _times(self) -> tuple[NDArray[Any], ...]:
        steps, lengths, confidences = _unpacked(self._document.times, _TIME_COLUMNS)
        return steps.cumsum(), lengths, confidences

    def span(self, first: int, last: int) -> tuple[float, float, float | None]:
        """The start and end in seconds, and the mean confidence, of the words from `first` to `last`."""
        starts, lengths, confidences = self._times
        known = [sure for sure in confidences[first : last + 1].tolist() if sure != _NO_CONFIDENCE]
        start_s = int(starts[first]) / 100
        end_s = (int(starts[last]) + int(lengths[last])) / 100
        return start_s, end_s, round(fmean(known) / 100, 2) if known else None

    def words_between(self, start_s: float, end_s: float) -> tuple[int, int] | None:
        """The first and last of those whose middles lie there. It unpacks far less than `words` does."""
        if not self.texts:
            return None
        starts, lengths, _ = self._times
        middles_s = (starts + lengths / 2) / 100
        (within,) = np.nonzero((start_s - 0.01 <= middles_s) & (middles_s <= end_s + 0.01))
        return (int(within[0]), int(within[-1])) if len(within) else None

    def word_near(self, time_s: float) -> int | None:
        return int(abs(self._times[0] / 100 - time_s).argmin()) if self.texts else None

    def paragraph_at(self, word: int) -> tuple[int, int]:
        """Its first and last word."""
        starts = self._document.paragraph_starts or [0]
        number = bisect_right(starts, word)
        return starts[number - 1], (starts[number] if number < len(starts) else len(self.texts)) - 1

    @cached_property
    def confidences(self) -> list[float | None]:
        return [None if sure == _NO_CONFIDENCE else sure / 100 for sure in self._times[2].tolist()]

    @cached_property
    def heard(self) -> dict[int, str]:
        """What stood there before, for each word that was respelt or corrected."""
        return dict(self._document.heard)

    @cached_property
    def corrected(self) -> dict[int, str]:
        """The correction's ID, for each word that a user wrote."""
        return dict(self._document.corrected)

    @cached_property
    def sentence_ends(self) -> set[int]:
        """The words that end one."""
        return set(self._word_ranges[1][list(self.ending_places)].tolist()) if self.ending_places else set()

    @cached_property
    def turns(self) -> list[Turn]:
        """Until the video has its speakers' track, all its words are one turn of nobody's."""
        starts: list[tuple[int, str | None]] = [*self._document.turns] or [(0, None)]
        starts.append((len(self.texts), None))
        return [Turn(first, end - 1, speaker) for (first, speaker), (end, _) in pairwise(starts) if first < end]

    def turns_over(self, first: int, last: int) -> list[Turn]:
        """Those that have any of these words."""
        start, end = (bisect_right(self.turns, word, key=lambda turn: turn.first) for word in (first, last))
        return self.turns[start - 1 : end]

    def speaker_of(self, word: int) -> str | None:
        turns = self._document.turns
        return turns[bisect_right(turns, word, key=lambda turn: turn[0]) - 1][1] if turns else None

    def with_speakers(self, first: int, last: int) -> str:
        """These words, each turn's after its speaker's name."""
        return " ".join(
            f"{turn.speaker}: {''.join(self.texts[max(first, turn.first) : min(last, turn.last) + 1]).strip()}"
            for turn in self.turns_over(first, last)
        )

    def shown_speaker_of(self, word: int) -> str | None:
        return self.speaker_of(word) if self.shows_speakers else None

    @cached_property
    def shows_speakers(self) -> bool:
        return are_worth_showing([name for _, name in self._document.turns])

    @cached_property
    def words(self) -> list[Word]:
        if not self.texts:
            return []
        columns = zip(self.texts, *(column.tolist() for column in self._times), strict=True)
        return [
            Word(
                text=text,
                start_ms=at * 10,
                end_ms=(at + length) * 10,
                confidence=min(sure, 100) / 100,
                heard=self.heard.get(number),
                correction=self.corrected.get(number),
                speaker=self.shown_speaker_of(number),
            )
            for number, (text, at, length, sure) in enumerate(columns)
        ]


def quality_of(transcript: Transcript, words: Sequence[Word], *, has_sound: bool) -> dict[str, object]:
    confidence = round(fmean(word.confidence for word in words), 2) if words and transcript.method == "model" else None
    untranscribed_s = round(omissions.total_s(transcript.untranscribed), 2)
    speech_s = untranscribed_s + sum(word.end_ms - word.start_ms for word in words) / 1000
    is_unsure = confidence is not None and confidence < _LEAST_CONFIDENCE
    has_sound_to_check = has_sound and transcript.outcome != "language_not_allowed"
    is_unchecked_captions = transcript.method == "captions" and transcript.sound_check != "done"
    return {
        "confidence": confidence,
        "word_count": len(words),
        "speech_s": quality.speech_s(words, transcript.untranscribed),
        "untranscribed": list(map(dict, transcript.untranscribed)),
        "untranscribed_s": untranscribed_s,
        "transcribed_anyway": list(map(dict, transcript.transcribed_anyway)),
        "doubtful": is_unsure or untranscribed_s > _MOST_UNTRANSCRIBED * speech_s,
        "estimated_times": is_unchecked_captions or sum(w.estimated for w in words) > _MOST_ESTIMATED * len(words),
        "sound_check": transcript.sound_check if has_sound_to_check else None,
    }
