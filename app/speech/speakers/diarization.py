"""From one video's turns to a speaker for each word. No model runs here."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from app.media.pcm import Samples
from app.models.messages import Word
from app.speech.speakers.embedder import WIDTH, unit
from app.speech.speakers.turns import LONGEST_TURN_MS, WINDOW_OVERLAP, Turn

_BLOCK = 300  # Turns that join the clusters at once. A fixed number keeps the cost linear.
_SHORTEST_CLUSTERED_MS = 800
_LEAST_SPEAKER_S = 2.5
_FEW_WORDS = 30
_NOISE_S = 0.4  # With this much speech, an embedding is half voice and half chance.
_MOST_ALLOWANCE = 1.5
# In likeness: the cosine of two embeddings, with an allowance for each.
_SAME_VOICE, _LEAST_LIKENESS, _LEAST_MARGIN = 0.86, 0.8, 0.04
_APART_PENALTY, _MINGLED_PENALTY = 0.1, 0.04
_LITTLE_EVIDENCE = 4  # One pair of 2 s turns. With no more than that, the penalty for being apart is halved.
_MINGLED_S = 6  # A cluster is fully mingled with another if its turns share windows with this much of it, on average.
_STRAY_LIKENESS, _STRAY_SHARE, _LONGEST_STRAY_S = 0.8, 1 / 3, 10
_REACH_MS, _FADE_MS = 1000, 100


def speakers_of(words: Sequence[Word], turns: Sequence[Turn]) -> list[int | None]:
    """For each word a number from 0, in order of first appearance, or None where the speaker is in doubt."""
    turns = sorted(turns, key=lambda turn: turn.start_ms)
    voices = _voices([turn for turn in turns if turn.length_ms >= _SHORTEST_CLUSTERED_MS])
    if not len(voices):  # A few words are too little to tell voices apart. With more, the models have failed.
        return [0 if len(words) <= _FEW_WORDS else None] * len(words)
    starts = [turn.start_ms for turn in turns]
    numbers: dict[int, int] = {}
    speakers: list[int | None] = []
    for word in words:
        middle_ms = (word.start_ms + word.end_ms) // 2
        first = bisect_left(starts, middle_ms - _REACH_MS - LONGEST_TURN_MS)
        voice = _voice_at(middle_ms, turns[first : bisect_left(starts, middle_ms + _REACH_MS)], voices)
        speakers.append(None if voice is None else numbers.setdefault(voice, len(numbers)))
    return speakers


def _with_allowance(embeddings: Samples, seconds: Samples) -> Samples:
    """The less speech, the lower an embedding's cosine with any other. Making up for that lets one threshold serve."""
    allowance = np.minimum(np.sqrt(1 + _NOISE_S / seconds), _MOST_ALLOWANCE)
    return np.asarray(unit(embeddings) * allowance[..., None], np.float32)


def _stacked(turns: Sequence[Turn]) -> tuple[Samples, Samples]:
    seconds = np.array([turn.length_ms / 1000 for turn in turns], np.float32)
    return np.stack([turn.embedding for turn in turns]), seconds


def _voices(turns: Sequence[Turn]) -> Samples:
    """A cluster is the sum of its embeddings, each weighted by its seconds, the sum of those seconds, and evidence."""
    sums, seconds, evidence = np.zeros((0, WIDTH), np.float32), np.zeros(0, np.float32), np.zeros((2, 0, 0), np.float32)
    for at in range(0, len(turns), _BLOCK):
        block, known = turns[at : at + _BLOCK], len(sums)
        embeddings, lengths = _stacked(block)
        weights = lengths / WINDOW_OVERLAP
        sums, seconds = np.vstack([sums, embeddings * weights[:, None]]), np.concatenate([seconds, weights])
        evidence = np.pad(evidence, ((0, 0), (0, len(block)), (0, len(block))))
        evidence[:, known:, known:] = _evidence(block) * np.outer(lengths, lengths)
        likeness = _merge(sums, seconds, evidence)
        # Whoever speaks for long sounds different now and then, which leaves small clusters near their own.
        near_a_larger = (likeness > _STRAY_LIKENESS) & (seconds[:, None] < seconds * _STRAY_SHARE)
        kept = seconds >= np.where(near_a_larger.any(axis=1), _LONGEST_STRAY_S, _LEAST_SPEAKER_S)
        sums, seconds, evidence = sums[kept], seconds[kept], evidence[:, kept][:, :, kept]
    return _with_allowance(sums, seconds)


def _evidence(turns: Sequence[Turn]) -> Samples:
    """Two tables: whether each pair of turns shares a window, and whether they are different voices in it."""
    windows, labels = np.array([(turn.window, turn.label) for turn in turns]).T
    shared = windows[:, None] == windows
    return np.array([shared, shared & (labels[:, None] != labels)], np.float32)


def _penalty(evidence: Samples, shorter_s: Samples) -> Samples:
    """One telephone line makes voices alike, so two clusters must be more alike when there are signs of two people.

    The segmentation may have told them apart, though it errs too. And people take turns, which mingles their clusters,
    while a voice whose background changes stays changed for a while.
    """
    shared, apart = evidence
    mingled = np.minimum(1, shared / np.maximum(_MINGLED_S * shorter_s, 1e-9))
    return np.asarray(_APART_PENALTY * apart / (shared + _LITTLE_EVIDENCE) + _MINGLED_PENALTY * mingled, np.float32)


def _merge(sums: Samples, seconds: Samples, evidence: Samples) -> Samples:
    """Joins the most alike pair of clusters until no pair is one voice, and returns the likeness of every pair.

    One of each joined pair is left with no seconds.
    """
    centres = _with_allowance(sums, seconds)
    likeness: Samples = centres @ centres.T - _penalty(evidence, np.minimum.outer(seconds, seconds))
    np.fill_diagonal(likeness, 0)
    while True:
        kept, gone = divmod(int(likeness.argmax()), len(sums))
        if likeness[kept, gone] < _SAME_VOICE:
            return likeness
        sums[kept] += sums[gone]
        seconds[kept] += seconds[gone]
        evidence[:, kept] = evidence[:, :, kept] = evidence[:, kept] + evidence[:, gone]
        centres[kept] = _with_allowance(sums[kept], seconds[kept])
        centres[gone] = seconds[gone] = 0
        penalty = _penalty(evidence[:, kept], np.minimum(seconds, seconds[kept]))
        likeness[kept] = likeness[:, kept] = centres @ centres[kept] - penalty
        likeness[gone] = likeness[:, gone] = likeness[kept, kept] = 0


def _voice_at(time_ms: int, turns: Sequence[Turn], voices: Samples) -> int | None:
    """Word times are rough, so every turn nearby has a say, and the nearest have by far the most."""
    gaps_ms = np.array([max(0, turn.start_ms - time_ms, time_ms - turn.end_ms) for turn in turns])
    if not (gaps_ms <= _REACH_MS).any():
        return None
    likeness = voices @ np.average(_with_allowance(*_stacked(turns)), axis=0, weights=np.exp(-gaps_ms / _FADE_MS))
    second, best = np.sort(np.append(likeness, 0))[-2:]
    if best < _LEAST_LIKENESS or best - second < _LEAST_MARGIN:
        return None
    return int(likeness.argmax())
