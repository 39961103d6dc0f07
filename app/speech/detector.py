"""How likely each frame is to be speech, by Silero VAD and pyannote's segmentation.

Silero is seldom sure of music, but it doubts low voices and narrow bands too. pyannote finds those, and some music.
So either can make a frame possible speech, and only Silero can make it sure.
"""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from app.media.pcm import RATE, Samples
from app.speech.segmentation import BLOCK, Segmentation
from app.speech.voice import FRAME, LIKELY, PLAUSIBLE, POSSIBLE, SURE, Window

_PYANNOTE_WEIGHT = SURE - 0.01
_BLOCK_FRAMES = BLOCK // FRAME
_PAUSE_FRAMES = 24  # A pause that is shorter than this is heard with the speech around it anyway.
_NEAR_FRAMES, _LOUD_SHARE = 156, 0.15
_QUIET_RMS = 0.05
_MAX_GAIN = 500
_LEVEL_REACH_FRAMES = 94


class VoiceDetector:
    def __init__(self, segmentation_model: Path) -> None:
        from faster_whisper.vad import get_vad_model

        self._silero = get_vad_model()
        self._segmentation = Segmentation(segmentation_model)
        self.listen(np.zeros(RATE, np.float32))

    def listen(self, samples: Samples, start: int = 0) -> Window:
        padding = -len(samples) % FRAME if len(samples) else FRAME  # Whole frames, and at least one.
        frames = _levelled(np.pad(samples, (0, padding)).reshape(-1, FRAME))
        voice = self._silero(frames.ravel().copy()).ravel()  # A copy, because the model's wrapper writes to its input.
        for first in range(0, len(frames), _BLOCK_FRAMES):
            block = slice(first, first + _BLOCK_FRAMES)
            if frames[block].any() and _has_doubt(voice[block]):
                voice[block] = np.maximum(voice[block], _PYANNOTE_WEIGHT * self._second_opinion(frames[block]))
        voice[_is_loud_near_speech(frames, voice) & (voice < POSSIBLE)] = POSSIBLE
        return Window(start, frames.ravel()[: len(samples)], voice)

    def _second_opinion(self, frames: Samples) -> Samples:
        middles = (np.arange(len(frames)) + 0.5) * FRAME
        return self._segmentation.speech_at(middles, frames.ravel()) * frames.any(axis=1)


def _has_doubt(voice: Samples) -> bool:
    return bool(sliding_window_view(voice < LIKELY, min(len(voice), _PAUSE_FRAMES)).all(axis=1).any())


def _is_loud_near_speech(frames: Samples, voice: Samples) -> NDArray[np.bool_]:
    """Both detectors can lose a doubtful voice for seconds, so what is as loud as speech near it is not ruled out."""
    loudness = frames.std(axis=1)
    of_speech = np.pad(loudness * (voice >= PLAUSIBLE), _NEAR_FRAMES)
    nearby = sliding_window_view(of_speech, 2 * _NEAR_FRAMES + 1).max(axis=1)
    return np.asarray((nearby > 0) & (loudness > _LOUD_SHARE * nearby))


def _levelled(frames: Samples) -> Samples:
    """Raises whatever is quiet for seconds on end, since the detectors miss half of very quiet speech."""
    loudness = np.sqrt(np.square(frames).mean(axis=1))
    nearby = sliding_window_view(np.pad(loudness, _LEVEL_REACH_FRAMES), 2 * _LEVEL_REACH_FRAMES + 1).max(axis=1)
    gain = np.clip(_QUIET_RMS / np.maximum(nearby, 1e-9), 1, _MAX_GAIN).astype(np.float32)
    return np.asarray(frames * gain[:, None], np.float32)
