"""Which tracks and channels hold different people, told from how loud each is over time.

An envelope is the power of each tenth of a second. A copy, a mix or a microphone's bleed is loud only while some other
source is, and rises and falls with it. A person is not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.media.pcm import RATE, Samples

MOST_VOICES = 8
FRAME = RATE // 10
_SMOOTHED = 8  # Samples. That leaves what is under about 1 kHz, which every codec and sample rate keeps.
_SILENCE = 1e-9
_PEAK_FRAMES = 5  # A click is shorter, and so does not set the level.
_AUDIBLE, _OVER_NOISE = 0.003, 3  # Powers, beside the level and beside the quietest tenth.
_DOMINANT = 10
_WIDEST_PAN = 30  # From one side to the other.
_SPILL = 0.1  # Into the frames on either side, since two sources' frames need not line up.
_MOST_LAG_FRAMES = 7
_LEAST_OWN_FRAMES = 4


class _Evidence(NamedTuple):
    """Either is enough to make a source a voice."""

    least_share: float  # Of its sound, in which it is far louder than the others.
    most_correlation: float
    as_recorded: bool  # It must be that much louder before levels are made equal, too.


# A source that is not kept is not heard, whereas the channels of a track that is not split are heard in its mix.
_TO_KEEP, _TO_SPLIT = _Evidence(0.005, 0.85, as_recorded=False), _Evidence(0.08, 0.6, as_recorded=True)


@dataclass(frozen=True)
class Source:
    track: int  # Its place among the file's sound tracks, where the main one is 0.
    channel: int | None = None  # None is all of them, mixed.


Voice = list[Source]


class Meter:
    """Takes a track a block at a time, and gives an envelope for each channel."""

    def __init__(self) -> None:
        self._blocks: list[tuple[int, Samples]] = []

    def add(self, start: int, channels: Samples) -> None:
        count = channels.shape[1]
        groups = channels[: len(channels) // _SMOOTHED * _SMOOTHED].reshape(-1, _SMOOTHED * count)
        if len(groups):
            power = np.square(groups @ _smoothing(count)) / np.float32(FRAME // _SMOOTHED)
            edges = np.arange(-(start % FRAME // _SMOOTHED), len(groups), FRAME // _SMOOTHED).clip(0)
            self._blocks.append((start // FRAME, np.add.reduceat(power, edges)))

    def envelopes(self) -> Samples:
        """A row a channel. A track whose channels change midway has one row, since none of them is one person."""
        counts = {block.shape[1] for _, block in self._blocks}
        frames = max((first + len(block) for first, block in self._blocks), default=0)
        rows = np.zeros((max(counts) if len(counts) == 1 else 1, frames), np.float32)
        for first, block in self._blocks:
            rows[:, first : first + len(block)] += block.T if len(counts) == 1 else block.mean(axis=1)
        return np.nan_to_num(rows, posinf=0)


@cache
def _smoothing(channels: int) -> Samples:
    return np.tile(np.eye(channels, dtype=np.float32) / _SMOOTHED, (_SMOOTHED, 1))


def levelled(envelope: Samples) -> Samples:
    """With its loudest half second at about 1."""
    level = np.sort(envelope)[-_PEAK_FRAMES:].min() if len(envelope) else 0
    return np.asarray(envelope / max(level, _SILENCE), np.float32)


@dataclass(frozen=True, eq=False)
class _Candidate:
    source: Source
    envelope: Samples

    @cached_property
    def power(self) -> Samples:
        return levelled(self.envelope)

    @cached_property
    def amplitude(self) -> Samples:
        """Less its mean."""
        amplitude = np.sqrt(self.power.clip(0, 1))
        return np.asarray(amplitude - amplitude.mean())

    @cached_property
    def active(self) -> NDArray[np.intp]:
        """The frames that stand out from its steady noise."""
        sounding = self.envelope > _SILENCE
        noise = np.percentile(self.power[sounding], 10) if sounding.any() else 0
        return np.flatnonzero(sounding & (self.power > max(_AUDIBLE, _OVER_NOISE * noise)))

    @property
    def is_audible(self) -> bool:
        return len(self.active) >= _LEAST_OWN_FRAMES


def is_audible(envelopes: Samples) -> bool:
    return any(_Candidate(Source(0), row).is_audible for row in envelopes)


def find_voices(tracks: dict[int, Samples]) -> list[Voice]:
    """From each track's envelopes, the main track's first. One voice is a whole track, the main one if that will do."""
    frames = max(envelopes.shape[1] for envelopes in tracks.values())
    wholes, candidates = [], []
    for track, unpadded in tracks.items():
        envelopes = np.pad(unpadded, ((0, 0), (0, frames - unpadded.shape[1])))
        wholes.append(_Candidate(Source(track), envelopes.sum(axis=0)))
        channels = [_Candidate(Source(track, channel), row) for channel, row in enumerate(envelopes)]
        is_split = len(_distinct(channels, _TO_SPLIT)) > 1
        candidates += _distinct(channels, _TO_KEEP) if is_split else wholes[-1:]
    kept = _distinct(candidates, _TO_KEEP)
    if not kept or (len(kept) == 1 and not _adds_to(kept[0], wholes[:1], _TO_KEEP)):
        return [[wholes[0].source]]
    if len(kept) == 1:
        return [[Source(kept[0].source.track)]]
    sources = [candidate.source for candidate in kept]
    return [*([source] for source in sources[: MOST_VOICES - 1]), *filter(None, [sources[MOST_VOICES - 1 :]])]


def _distinct(candidates: Sequence[_Candidate], needed: _Evidence) -> list[_Candidate]:
    """In the order given. The sparsest are tried first, so that single people are kept, and not their mix."""
    kept: list[_Candidate] = []
    audible = [candidate for candidate in candidates if candidate.is_audible]
    for candidate in sorted(audible, key=lambda candidate: np.count_nonzero(candidate.power > _AUDIBLE)):
        if not kept or _adds_to(candidate, kept, needed):
            kept.append(candidate)
    return [candidate for candidate in candidates if candidate in kept]


def _adds_to(candidate: _Candidate, others: Sequence[_Candidate], needed: _Evidence) -> bool:
    """Whether it is often far louder than all of them together, or does not follow them at all."""
    lags = [_lag(candidate, other) for other in others]
    together = np.sum([np.roll(other.power, lag) for other, lag in zip(others, lags, strict=True)], axis=0)
    cover = np.convolve(together, [_SPILL, 1, _SPILL], "same")
    stands_out = candidate.power > _DOMINANT * cover
    if needed.as_recorded:
        stands_out &= candidate.envelope > _DOMINANT * np.sum([other.envelope for other in others], axis=0)
    own = np.count_nonzero(stands_out[candidate.active])
    if own >= max(_LEAST_OWN_FRAMES, needed.least_share * len(candidate.active)):
        return True
    if needed.as_recorded and _is_only_panned(candidate, others):
        return False
    amplitudes = np.array([np.roll(other.amplitude, lag) for other, lag in zip(others, lags, strict=True)])
    weights = np.linalg.lstsq(amplitudes @ amplitudes.T, amplitudes @ candidate.amplitude, rcond=None)[0]
    return _correlation(weights.clip(0) @ amplitudes, candidate.amplitude) < needed.most_correlation


def _is_only_panned(candidate: _Candidate, others: Sequence[_Candidate]) -> bool:
    """Whether the balance between them hardly moves."""
    together = np.sum([other.envelope for other in others], axis=0)
    balance = (candidate.envelope / (together + _SILENCE))[candidate.active]
    least, most = np.percentile(balance, (2, 98))
    return bool(most < _WIDEST_PAN * least)


def _lag(candidate: _Candidate, other: _Candidate) -> int:
    """By how many frames it runs late, if it is plainly the other's sound. Encoders and recorders delay a track."""
    if candidate.source.track == other.source.track:
        return 0
    lags = range(-_MOST_LAG_FRAMES, _MOST_LAG_FRAMES + 1)
    best = max(lags, key=lambda lag: np.roll(other.amplitude, lag) @ candidate.amplitude)
    return best if _correlation(np.roll(other.amplitude, best), candidate.amplitude) >= _TO_KEEP.most_correlation else 0


def _correlation(one: Samples, other: Samples) -> float:
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + _SILENCE))
