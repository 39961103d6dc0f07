"""Where in the audio somebody speaks, by Silero VAD on onnxruntime."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from app.media.pcm import RATE, Samples

FRAME = 512
FRAMES_PER_S = RATE / FRAME
# The encoder's cost a second grows with the window, and only speech over music or noise gains by a longer one.
WINDOW_S, NOISY_WINDOW_S = 14, 20

_FAINT, _MAYBE, _SURE = 0.1, 0.5, 0.7
_SURE_FRAMES = 8  # Music passes 0.5 often, but seldom stays over 0.7 for a quarter of a second.
_BREAK_FRAMES = 62  # Two seconds without speech end a passage.
_MARGIN_FRAMES = 10
_CLEAN_CONTRAST = 12  # Clean speech is at least this many times as loud as its pauses.
_QUIET_RMS = 0.05
_MAX_GAIN = 500
_LEVEL_REACH_FRAMES = 94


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
    def loudness(self) -> Samples:
        """For each whole frame."""
        whole = self.samples[: len(self.samples) // FRAME * FRAME]
        return np.asarray(np.abs(whole).reshape(-1, FRAME).mean(axis=1), np.float32)

    def cut(self, first_frame: int, end_frame: int) -> "Window":
        samples = self.samples[first_frame * FRAME : end_frame * FRAME]
        return Window(self.start + first_frame * FRAME, samples, self.voice[first_frame:end_frame])

    def up_to_its_last_pause(self, reach_s: float) -> "Window":
        """For audio that breaks off, perhaps within a word."""
        end = len(self.samples) // FRAME
        if self.voice[-2 * _MARGIN_FRAMES : end].max() < _FAINT:
            return self.cut(0, end - _MARGIN_FRAMES // 2)
        return self.cut(0, _pause_between(self, max(end // 2, end - int(reach_s * FRAMES_PER_S)), end))

    def halves(self) -> tuple["Window", "Window"]:
        middle = _pause_between(self, len(self.voice) // 4, len(self.voice) * 3 // 4)
        return self.cut(0, middle), self.cut(middle, len(self.voice))


def listen(samples: Samples, start: int = 0) -> Window:
    from faster_whisper.vad import get_vad_model

    padding = -len(samples) % FRAME if len(samples) else FRAME  # Whole frames, and at least one.
    frames = _levelled(np.pad(samples, (0, padding)).reshape(-1, FRAME))
    voice = get_vad_model()(frames.ravel().copy()).ravel()  # A copy, because the model's wrapper writes to its input.
    return Window(start, frames.ravel()[: len(samples)], voice)


def _levelled(frames: Samples) -> Samples:
    """Raises whatever is quiet for seconds on end, since the detector misses half of very quiet speech."""
    loudness = np.sqrt(np.square(frames).mean(axis=1))
    nearby = sliding_window_view(np.pad(loudness, _LEVEL_REACH_FRAMES), 2 * _LEVEL_REACH_FRAMES + 1).max(axis=1)
    gain = np.clip(_QUIET_RMS / np.maximum(nearby, 1e-9), 1, _MAX_GAIN).astype(np.float32)
    return np.asarray(frames * gain[:, None], np.float32)


def passages(audio: Window) -> list[tuple[int, int]]:
    """The first and end frame of each passage of speech, with a margin."""
    voiced = np.flatnonzero(audio.voice >= _MAYBE)
    if not len(voiced):
        return []
    breaks = np.flatnonzero(np.diff(voiced) > _BREAK_FRAMES) + 1
    found = []
    for run in np.split(voiced, breaks):
        first = int(run[0])
        end = int(run[-1]) + 1
        if _is_surely_speech(audio.voice[first:end] >= _SURE):
            found.append((max(0, first - _MARGIN_FRAMES), min(len(audio.voice), end + _MARGIN_FRAMES)))
    return found


def _is_surely_speech(sure: NDArray[np.bool_]) -> bool:
    return len(sure) >= _SURE_FRAMES and bool(sliding_window_view(sure, _SURE_FRAMES).all(axis=1).any())


def windows(audio: Window, longest_s: float = NOISY_WINDOW_S, *, everything: bool = False) -> list[Window]:
    """The speech, or `everything`, cut at pauses into windows of even lengths, none over `longest_s`."""
    wanted = [(0, len(audio.voice))]
    if not everything:
        wanted = [_widened(audio, *passage) for passage in passages(audio)]
    spans: list[tuple[int, int]] = []
    for start, end in wanted:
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


def _is_noisy(passage: Window) -> bool:
    if len(passage.samples) < FRAME:
        return False
    pauses, speech = np.percentile(passage.loudness, (10, 90))
    return bool(speech < pauses * _CLEAN_CONTRAST)


def _widened(audio: Window, first: int, end: int) -> tuple[int, int]:
    """Shouts and overlapping voices are only faintly like speech, so a passage takes in those beside it."""

    def faint_frames(outwards: Samples) -> int:
        reach = _BREAK_FRAMES // 2 - _MARGIN_FRAMES  # Any further, and it could overlap the next passage.
        return int(np.logical_and.accumulate(outwards[:reach] >= _FAINT).sum())

    first -= faint_frames(audio.voice[: first + _MARGIN_FRAMES][::-1])
    end += faint_frames(audio.voice[end - _MARGIN_FRAMES :])
    if first <= _MARGIN_FRAMES:
        first = 0
    return first, min(end, len(audio.voice))


def _pause_between(audio: Window, first_frame: int, end_frame: int) -> int:
    """The best frame to cut at: the least like speech and, among equals, the quietest."""
    part = audio.cut(first_frame, end_frame)
    badness = part.voice + part.loudness / (part.loudness.max() + 1e-9)
    return first_frame + 3 + int(np.convolve(badness, np.ones(7), "valid").argmin())
