"""Cutting sound into windows by where it may be speech, and finding the speech that a window's words leave out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.media.pcm import RATE, Samples
from app.models.messages import Interval, Word

FRAME = 512
FRAMES_PER_S = RATE / FRAME
# The encoder's cost a second grows with the window, and only speech over music or noise gains by a longer one.
WINDOW_S, NOISY_WINDOW_S = 14, 20
# Of a frame's probability of speech. A clear, low voice on a telephone can stay under 0.2, so little is ruled out.
POSSIBLE, PLAUSIBLE, LIKELY, SURE = 0.08, 0.2, 0.5, 0.7

_LEAST_FRAMES = 4
_SURE_FRAMES = 8  # Music is often likely, but seldom sure for a quarter of a second.
_BREAK_FRAMES = 62  # Two seconds without speech end a passage.
_MARGIN_FRAMES = 10
# Seconds of speech with no words that are worth listing. Less is a breath or an "um", unless it is all that there is.
_BETWEEN_WORDS_S, _ALONE_IF_SURE_S, _ALONE_S = 1, 0.25, 1.5
_CLEAN_CONTRAST = 12  # Clean speech is at least this many times as loud as its pauses.


@dataclass(frozen=True)
class Window:
    """A stretch of one video that the model hears at once."""

    start: int  # In samples, from the start of the video.
    samples: Samples
    voice: Samples  # For each frame, the probability of speech.

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    @property
    def speech_s(self) -> float:
        """How much of it is likely to be speech."""
        return int((self.voice >= LIKELY).sum()) / FRAMES_PER_S

    @property
    def has_sure_speech(self) -> bool:
        sure = self.voice >= SURE
        return len(sure) >= _SURE_FRAMES and bool(sliding_window_view(sure, _SURE_FRAMES).all(axis=1).any())

    @property
    def loudness(self) -> Samples:
        """For each whole frame."""
        whole = self.samples[: len(self.samples) // FRAME * FRAME]
        return np.asarray(np.abs(whole).reshape(-1, FRAME).mean(axis=1), np.float32)

    def frame_at(self, time_ms: float) -> int:
        """`time_ms` is on the video's timeline."""
        return min(len(self.voice), max(0, round((time_ms * RATE / 1000 - self.start) / FRAME)))

    def cut(self, first_frame: int, end_frame: int) -> "Window":
        samples = self.samples[first_frame * FRAME : end_frame * FRAME]
        return Window(self.start + first_frame * FRAME, samples, self.voice[first_frame:end_frame])

    def up_to_its_last_pause(self, reach_s: float) -> "Window":
        """For audio that breaks off, perhaps within a word."""
        end = len(self.samples) // FRAME
        if self.voice[-2 * _MARGIN_FRAMES : end].max() < POSSIBLE:
            return self.cut(0, end - _MARGIN_FRAMES // 2)
        return self.cut(0, _pause_between(self, max(end // 2, end - int(reach_s * FRAMES_PER_S)), end))

    def halves(self) -> tuple["Window", "Window"]:
        middle = _pause_between(self, len(self.voice) // 4, len(self.voice) * 3 // 4)
        return self.cut(0, middle), self.cut(middle, len(self.voice))


def passages(audio: Window, least: float = POSSIBLE) -> list[tuple[int, int]]:
    """The first and end frame of each passage whose frames reach `least`, with a margin."""
    voiced = np.flatnonzero(audio.voice >= least)
    runs = np.split(voiced, np.flatnonzero(np.diff(voiced) > _BREAK_FRAMES) + 1)
    edges = [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run) >= _LEAST_FRAMES]
    return [
        (first - _MARGIN_FRAMES if first > 2 * _MARGIN_FRAMES else 0, min(len(audio.voice), end + _MARGIN_FRAMES))
        for first, end in edges
    ]


def windows(audio: Window, longest_s: float = NOISY_WINDOW_S, *, everything: bool = False) -> list[Window]:
    """What may be speech, or `everything`, cut at pauses into windows of even lengths, none over `longest_s`."""
    spans: list[tuple[int, int]] = []
    for start, end in [(0, len(audio.voice))] if everything else passages(audio):
        best_s = NOISY_WINDOW_S if _is_noisy(audio.cut(start, end)) else WINDOW_S
        longest = int(min(longest_s, best_s) * FRAMES_PER_S)
        if spans and end - spans[-1][0] <= longest // 2:  # A window has a least cost, so neighbours share one.
            start = spans.pop()[0]
        while end - start > longest:
            count = math.ceil((end - start) / longest)
            even = (end - start) // count
            cut = _pause_between(audio, start + even * 2 // 3, start + min(longest, even * 4 // 3))
            spans.append((start, cut))
            start = cut
        spans.append((start, end))
    return [audio.cut(*span) for span in spans]


def gaps(window: Window, words: Sequence[Word], least_s: float) -> list[Window]:
    """Each stretch between words that has `least_s` of speech: that speech, and a margin where there is room."""
    level = _level_of_speech(window, words)
    starts = [0, *(window.frame_at(word.end_ms) for word in words)]
    ends = [*(window.frame_at(word.start_ms) for word in words), len(window.voice)]
    found = []
    for start, end in zip(np.maximum.accumulate(starts).tolist(), ends, strict=True):
        voiced = start + np.flatnonzero(window.voice[start:end] >= level)
        if len(voiced) >= least_s * FRAMES_PER_S:
            first, last = int(voiced[0]), int(voiced[-1])
            found.append(window.cut(max(start, first - _MARGIN_FRAMES), min(end, last + 1 + _MARGIN_FRAMES)))
    return found


def untranscribed(window: Window, words: Sequence[Word]) -> list[Interval]:
    """What may be speech, and has no words."""
    alone_s = _ALONE_IF_SURE_S if window.has_sure_speech else max(_ALONE_S, window.seconds / 4)
    least_s = _BETWEEN_WORDS_S if words else alone_s
    return [
        Interval(start_s=round(gap.start / RATE, 2), end_s=round(gap.start / RATE + gap.seconds, 2))
        for gap in gaps(window, words, least_s)
    ]


def _level_of_speech(window: Window, words: Sequence[Word]) -> float:
    """The detectors doubt some voices throughout, so a gap is held to what they made of the words beside it."""
    under_words = [window.voice[window.frame_at(word.start_ms) : window.frame_at(word.end_ms)] for word in words]
    voice = np.concatenate([np.zeros(1), *under_words])
    level = min(float(np.median(voice)), LIKELY) if words else PLAUSIBLE
    return level if level >= PLAUSIBLE else POSSIBLE


def _is_noisy(passage: Window) -> bool:
    if len(passage.samples) < FRAME:
        return False
    pauses, speech = np.percentile(passage.loudness, (10, 90))
    return bool(speech < pauses * _CLEAN_CONTRAST)


def _pause_between(audio: Window, first_frame: int, end_frame: int) -> int:
    """The best frame to cut at: the least like speech and, among equals, the quietest."""
    part = audio.cut(first_frame, end_frame)
    badness = part.voice + part.loudness / (part.loudness.max() + 1e-9)
    return first_frame + 3 + int(np.convolve(badness, np.ones(7), "valid").argmin())
