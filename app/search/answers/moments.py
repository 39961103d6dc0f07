"""Where in a video's speech a query matches."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from pydantic_core import to_json

from app.models.tracks import kind_of
from app.search.answers.quoting import Kind, Moment, link, moment_of
from app.search.index.document import Document
from app.search.index.speech import Speech, Turn
from app.search.query.match import Either, Pattern, Span, spans_of
from app.search.query.sound_tokens import LONGEST_NAME
from app.search.query.tokens import STANDS_APART, speaker_token
from app.search.query.tree import (
    TRACK,
    All,
    AnyOf,
    During,
    Near,
    Not,
    Query,
    Readings,
    Sounds,
    Speakers,
    Text,
    turns_asked_for,
)
from app.text.analysis import DEFAULT_LANGUAGE
from app.text.sounds import likeness

__all__ = ["Moment", "Moments", "Showing", "all_moments", "first_moments", "link", "moment_counts", "spans_by"]
_WORDS_OF_A_TURN = 60
_CLOSE, _NEARBY, _AGAIN = 5, 50, 0.2
_CLEARLY_ALIKE, _ALIKE_IF_DOUBTED = 0.65, 0.5


class _Found(NamedTuple):
    """In the order of rank."""

    sounds_like: bool
    crosses_sentence: bool
    first: int
    last: int
    lead_in: str = ""  # Its words in the stream's video before this one.
    part: int = 0  # Which of the query's words or phrases it is.


@dataclass(frozen=True)
class Showing:
    context_words: int | None = None
    best_first: bool = False  # Those that have most of the query around them, and not the earliest.


class Moments:
    """Every place where something that the query asks for is said or is in a track, and the turns that it asks for.

    Matches that overlap, or touch within a turn, are one moment.
    """

    def __init__(
        self,
        query: Query,
        document: Document,
        base_url: str,
        speech: Speech | None = None,
        showing: Showing = Showing(),
    ) -> None:
        self._context_words = showing.context_words
        self._speech = speech or Speech(document)
        self._document = document
        self._base_url = base_url
        self._tracks = self._speech.tracks
        self._in_tracks: dict[tuple[int, str, int], Span] = {}  # By the span's start, its track and its number.
        merged: list[_Found] = []
        matches = sorted(self._matches(query, negated=False), key=lambda found: found.first)
        apart = set(self._speech.places.get(STANDS_APART, ()) if matches else ())
        for found in matches:
            if merged and found.first <= merged[-1].last + (found.first not in apart):
                merged[-1] = _together(merged[-1], found)
            else:
                merged.append(found)
        self._found = sorted(merged)
        if showing.best_first and len(merged) > 1:
            self._found = _best_first(self._found, matches)
        speakers = Speakers(turns_asked_for(query))
        self._turns = [turn for turn in self._speech.turns if speakers.include(turn.speaker)] if speakers else []

    def __len__(self) -> int:
        return len(self._found) + len(self._turns) + len(self._in_tracks)

    def first(self, limit: int | None = None) -> list[Moment]:
        """By time, but those that cross a sentence's end come after the rest, then sound-alikes, turns and tracks.

        With a limit, a long turn has only its first words.
        """
        said = [self._moment(found) for found in self._found[:limit]]
        said += [self._turn_moment(turn, is_brief=bool(limit)) for turn in self._turns[: limit and limit - len(said)]]
        in_tracks = sorted(self._in_tracks.items())[: limit and limit - len(said)]
        return said + [self._track_moment(name, number, span) for (_, name, number), span in in_tracks]

    def word_ranges(self) -> list[tuple[int, int] | None]:
        """The first and last word of each that is said, in the same order."""
        said = (self._speech.words_at(found.first, found.last) for found in self._found)
        in_tracks = (self._words_of_a_name(name, number) for _, name, number in sorted(self._in_tracks))
        return [*said, *((turn.first, turn.last) for turn in self._turns), *in_tracks]

    def sound_alikes(self) -> set[tuple[str, tuple[str, ...]]]:
        """Each as it is written, and its terms."""
        speech, alike = self._speech, set()
        for found in (found for found in self._found if found.sounds_like):
            first, last = speech.words_at(found.first, found.last)
            terms = tuple(speech.terms[found.first : found.last + 1])
            alike.add(("".join(speech.texts[first : last + 1]), terms))
        return alike

    def _matches(self, query: Query, *, negated: bool) -> Iterator[_Found]:
        match query:
            case Not(part):
                yield from self._matches(part, negated=not negated)
            case All(parts) | AnyOf(parts):
                for part in parts:
                    yield from self._matches(part, negated=negated)
            case Readings():
                language = self._document.language or DEFAULT_LANGUAGE
                yield from self._matches(query.in_language(language), negated=negated)
            case During() if not negated:
                yield from self._during(query)
            case Sounds(exact) if not negated:
                said = list(self._matches(exact, negated=False))
                yield from said
                yield from self._only_alike(query, said)
            case Text() | Near() if query.fields[0].startswith(TRACK) and not negated:
                self._find_in_track(query.fields[0].removeprefix(TRACK), query)
            case Text() | Near() if "said" in query.fields and not negated:
                for first, last in self._spans(query):
                    crosses = isinstance(query, Text) and self._has_sentence_end(first, last)
                    yield _Found(False, crosses, first, last, part=id(query))
                terms = query.terms if isinstance(query, Text) and not query.speakers else ()
                if terms and (across := self._speech.across_cut(terms)):
                    yield _Found(False, False, 0, across[1], across[0])

    def _during(self, query: During) -> Iterator[_Found]:
        in_tracks = Moments(query.track, self._document, "", self._speech)._in_tracks
        spans_ms = sorted(self._tracks[name].track.spans[number][:2] for _, name, number in in_tracks)
        ends_ms = list(accumulate((end_ms for _, end_ms in spans_ms), max))
        for found in self._matches(query.said, negated=False) if spans_ms else ():
            start_s, end_s, _ = self._speech.span(*self._speech.words_at(found.first, found.last))
            begun = bisect_left(spans_ms, (round(end_s * 1000), 0))
            if begun and ends_ms[begun - 1] > round(start_s * 1000):
                yield found

    def _spans(self, query: Text | Near) -> list[Span]:
        def find(pattern: Pattern) -> list[Span]:
            return [span for span in sorted(spans_of(pattern, self._speech.places)) if self._is_theirs(query, span)]

        return spans_by(query, find)

    def _is_theirs(self, query: Text | Near, span: Span) -> bool:
        if not query.speakers:
            return True
        words = (self._speech.words_at(place, place)[0] for place in range(span[0], span[1] + 1))
        names = set(map(self._speech.speaker_of, words))
        is_one_persons_phrase = query.speakers.any_of and isinstance(query, Text) and query.terms
        if is_one_persons_phrase and len({speaker_token(name or "") for name in names}) > 1:
            return False
        return query.speakers.include(*names)

    def _find_in_track(self, name: str, query: Text | Near) -> None:
        text = self._tracks.get(name)
        for first, last in spans_by(query, lambda one: sorted(spans_of(one, text.places))) if text else ():
            number = self._tracks[name].span_at(first)
            key = (self._tracks[name].track.spans[number][0], name, number)
            known = self._in_tracks.get(key, (first, last))
            self._in_tracks[key] = (min(first, known[0]), max(last, known[1]))

    def _words_of_a_name(self, name: str, number: int) -> tuple[int, int] | None:
        start_ms, end_ms, _ = self._tracks[name].track.spans[number]
        return self._speech.words_between(start_ms / 1000, end_ms / 1000) if kind_of(name).holds == "names" else None

    def _track_moment(self, name: str, number: int, span: Span) -> Moment:
        if words := self._words_of_a_name(name, number):
            return moment_of(self._document, self._speech, self._base_url, *words, "said", "", self._context_words)
        track = self._tracks[name].track
        start_ms, end_ms, _ = track.spans[number]
        frame = f"{self._base_url}/v1/videos/{self._document.id}/thumbnail?at_s={start_ms / 1000}"
        before, quote, after = self._tracks[name].quoted(*span)
        is_shown = kind_of(name).annotates == "picture"
        return Moment(
            start_s=start_ms / 1000,
            end_s=end_ms / 1000,
            text=before + quote + after,
            before=before,
            quote=quote,
            after=after,
            confidence=1,
            url=link(self._document, self._base_url, start_ms / 1000),
            kind="shown" if is_shown else "track",
            track=name,
            score=track.scores[number] if track.scores else None,
            picture_url=frame if is_shown else None,
        )

    def _only_alike(self, sounds: Sounds, said: list[_Found]) -> Iterator[_Found]:
        """Where a video has the name, or something close to it, what is only faintly like it is some other word."""
        taken = {place for found in said for place in range(found.first, found.last + 1)}
        rated = sorted((self._rated(span, sounds.spelling) for span in self._spans(sounds.alike)), reverse=True)
        least = min(0, rated[0][0]) if rated and not said else 0
        for margin, first, last in rated:
            if margin >= least and taken.isdisjoint(range(first, last + 1)):
                taken.update(range(first, last + 1))
                yield _Found(True, False, first, last)

    def _rated(self, span: Span, spelling: tuple[str, ...]) -> tuple[float, int, int]:
        """How much more alike it is than it need be, and where.

        A name's sound is at its first word, however many it has, so the likest ending is taken.
        """
        if not spelling:
            return 1, *span
        first, last = span
        terms = self._speech.terms[first : last + LONGEST_NAME]
        score, fewer = max(
            (likeness(terms[:count], spelling), -count) for count in range(last - first + 1, len(terms) + 1)
        )
        end = first - fewer
        is_doubted = not self._speech.doubted_places.isdisjoint(range(first, end))
        return score - (_ALIKE_IF_DOUBTED if is_doubted else _CLEARLY_ALIKE), first, end - 1

    def _has_sentence_end(self, first: int, last: int) -> bool:
        return first < last and not self._speech.ending_places.isdisjoint(range(first, last))

    def _moment(self, found: _Found) -> Moment:
        first, last = self._speech.words_at(found.first, found.last)
        kind: Kind = "sounds_like" if found.sounds_like else "said"
        where = self._document, self._speech, self._base_url
        moment = moment_of(*where, first, last, kind, found.lead_in, self._context_words)
        return replace(moment, crosses_sentence=True) if found.crosses_sentence else moment

    def _turn_moment(self, turn: Turn, *, is_brief: bool) -> Moment:
        last = min(turn.last, turn.first + _WORDS_OF_A_TURN - 1) if is_brief else turn.last
        moment = moment_of(self._document, self._speech, self._base_url, turn.first, last, "turn")
        if last == turn.last:
            return moment
        return replace(moment, text=f"{moment.quote} …", after=" …", end_s=self._speech.span(turn.first, turn.last)[1])


def spans_by(query: Text | Near, find: Callable[[Pattern], list[Span]]) -> list[Span]:
    if isinstance(query, Text):
        return find(query.pattern)
    left, right = find(Either(query.left)), find(Either(query.right))
    return [*_followed_by(left, right, query.distance), *_followed_by(right, left, query.distance)]


def _best_first(moments: list[_Found], matches: list[_Found]) -> list[_Found]:
    """Each part of the query counts by how near it is said, and the rarer parts count more. So does saying it again."""
    places = defaultdict(list)
    for found in matches:
        places[found.part].append(found.first)
    firsts, scores = np.array([found.first for found in moments]), np.zeros(len(moments))
    for own in map(np.array, places.values()):
        following = np.searchsorted(own, firsts).clip(max=len(own) - 1)
        distances = np.minimum(abs(own[following] - firsts), abs(own[(following - 1).clip(min=0)] - firsts))
        nearby = np.searchsorted(own, firsts + _NEARBY) - np.searchsorted(own, firsts - _NEARBY)
        scores += (1 / (1 + distances / _CLOSE) + _AGAIN * np.log1p(nearby)) * np.log1p(len(matches) / len(own))
    ranked = zip(moments, scores.tolist(), strict=True)
    return [found for found, _ in sorted(ranked, key=lambda pair: (*pair[0][:2], -round(pair[1], 6)))]


def _together(earlier: _Found, later: _Found) -> _Found:
    sounds_like = earlier.sounds_like or later.sounds_like
    crosses = earlier.crosses_sentence or later.crosses_sentence
    lead_in = max(earlier.lead_in, later.lead_in, key=len)
    return _Found(sounds_like, crosses, earlier.first, max(earlier.last, later.last), lead_in)


def _followed_by(earlier: list[Span], later: list[Span], distance: int) -> Iterator[Span]:
    for first, last in earlier:
        following = bisect_left(later, (last + 1, 0))
        if following < len(later) and later[following][0] - last - 1 <= distance:
            yield first, later[following][1]


def first_moments(
    query: Query, documents: list[Document], base_url: str, limit: int, showing: Showing = Showing()
) -> list[tuple[list[Moment], int]]:
    """For each document, its first moments and how many it has."""
    found = (Moments(query, document, base_url, None, showing) for document in documents)
    return [(moments.first(limit), len(moments)) for moments in found]


def moment_counts(query: Query, documents: list[Document]) -> list[int]:
    return [len(Moments(query, document, "")) for document in documents]


def all_moments(query: Query, document: Document, base_url: str, showing: Showing = Showing()) -> bytes:
    return to_json({"moments": Moments(query, document, base_url, None, showing).first()})
