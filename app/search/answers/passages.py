"""The passages that are closest in meaning, as moments."""

from app.models.tracks import MEANING
from app.search.answers.quoting import Moment, moment_of
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.search.query.tree import Speakers
from app.text.transcripts.stretches import words_within

Scores = list[tuple[int, float]]  # Of passages, by their numbers, the closest first.
MOST_PASSAGES = 3
_NEARLY = 0.025  # A video's second passage is worth showing only if it is about as close as its first.
_FAIR_SHARE = 1 / 3


def passage_moments(document: Document, scores: Scores, speakers: Speakers, base_url: str) -> list[Moment]:
    """Of each passage, only the speakers' words. One that is mostly another's is close for what the other said."""
    speech, track, passages = Speech(document), document.track(MEANING), []
    for number, score in scores if track else ():
        assert track is not None
        first, end = words_within(speech.words, *track.spans[number][:2])
        if first < end and (parts := _theirs(speech, speakers, first, end - 1)):
            is_mostly_others = sum(last + 1 - start for start, last in parts) < _FAIR_SHARE * (end - first)
            passages.append((score - is_mostly_others, parts))
    passages.sort(key=lambda passage: -passage[0])
    best = [part for score, parts in passages[:MOST_PASSAGES] if score >= passages[0][0] - _NEARLY for part in parts]
    return [moment_of(document, speech, base_url, first, last, "meaning") for first, last in best]


def _theirs(speech: Speech, speakers: Speakers, first: int, last: int) -> list[tuple[int, int]]:
    if not speakers:
        return [(first, last)]
    turns = (turn for turn in speech.turns_over(first, last) if speakers.include(turn.speaker))
    return [(max(first, turn.first), min(last, turn.last)) for turn in turns]
