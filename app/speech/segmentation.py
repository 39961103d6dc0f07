"""pyannote's segmentation model: whether anybody speaks, and which of up to three voices, in ten seconds of sound."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.media.pcm import RATE, Samples

# In samples.
BLOCK = 10 * RATE
STEP, FIRST_STEP = 270, 360
NOBODY = 0


class Segmentation:
    def __init__(self, model: Path) -> None:
        from app.speech.graph import open_session

        self._session = open_session(model)

    def scores(self, block: Samples) -> Samples:
        """For each step, the log probability of nobody, of each voice alone, and of each pair."""
        padded = np.pad(block, (0, BLOCK - len(block)))
        return np.asarray(self._session.run(None, {"input_values": padded[None, None]})[0][0])

    def speech_at(self, places: NDArray[Any], block: Samples) -> Samples:
        """The probability of speech at each of those samples."""
        speech = 1 - np.exp(self.scores(block)[:, NOBODY])
        return np.asarray(np.interp(places, FIRST_STEP + STEP * (np.arange(len(speech)) + 0.5), speech), np.float32)
