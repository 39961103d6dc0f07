"""Where one voice speaks alone, by pyannote's segmentation, and how it sounds there."""

import math
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from app.media import pcm
from app.media.pcm import RATE, Samples
from app.speech.segmentation import BLOCK, FIRST_STEP, STEP, Segmentation
from app.speech.speakers.embedder import Embedder
from app.speech.speakers.models import SpeakerModels

WINDOW_OVERLAP = 2  # Windows overlap, so that a change of speaker that one misses has a second chance.
LONGEST_TURN_MS = 2000  # Longer ones are cut, since a missed change would blend two voices in one embedding.

# In samples.
_SHORTEST, _LONGEST = RATE // 5, LONGEST_TURN_MS * RATE // 1000

_SOLO_CLASSES = (1, 2, 3)  # The others are nobody, and each pair at once.


class Turn(NamedTuple):
    """A piece of one voice. The embedding is a voiceprint, and must never be stored."""

    start_ms: int
    end_ms: int
    embedding: Samples
    window: int  # The first sample of the window in which it was found.
    label: int  # Tells the voices of that window apart, and means nothing outside it.

    @property
    def length_ms(self) -> int:
        return self.end_ms - self.start_ms


class TurnFinder:
    def __init__(self, models: SpeakerModels) -> None:
        self._segmentation = Segmentation(models.segmentation)
        self._embedder = Embedder(models.embedder)

    def find(self, audio: bytes, start: int = 0) -> list[Turn]:
        """`audio` is about two minutes of stored audio, from sample `start`. A video's stretches must not overlap."""
        samples = pcm.to_samples(audio)
        last = max(0, len(samples) - BLOCK)
        spans = [
            (offset + first, offset + end, start + offset, label)
            for offset in (*range(0, last, BLOCK // WINDOW_OVERLAP), last)
            for first, end, label in self._solos(samples[offset : offset + BLOCK])
        ]
        if not spans:
            return []
        embeddings = self._embedder.embed([samples[first:end] for first, end, *_ in spans])
        return [
            Turn((start + first) * 1000 // RATE, (start + end) * 1000 // RATE, embedding, window, label)
            for (first, end, window, label), embedding in zip(spans, embeddings, strict=True)
        ]

    def _solos(self, window: Samples) -> Iterator[tuple[int, int, int]]:
        """The first sample, end sample and label of each piece in which one voice is alone."""
        scores = self._segmentation.scores(window)
        edge = FIRST_STEP
        for kind, frames in groupby(scores.argmax(axis=1).tolist()):
            first = edge
            edge += STEP * len(list(frames))
            length = min(edge, len(window)) - first
            if kind in _SOLO_CLASSES and length >= _SHORTEST:
                cuts = np.linspace(first, first + length, math.ceil(length / _LONGEST) + 1, dtype=int)
                yield from ((*piece, kind) for piece in pairwise(cuts.tolist()))
