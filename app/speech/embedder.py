"""Speech to a vector that stands for its voice: Resemblyzer's network (GE2E), run by numpy."""

import io
import math
import pickle
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.media.pcm import RATE, Samples

WIDTH = 512

_FFT, _HOP, _BANDS, _LAYERS, _CELLS = 400, 160, 40, 3, 256
_STEPS = 200  # Two seconds.
_TRAINED_RMS = 10 ** (-30 / 20)


class Embedder:
    def __init__(self, checkpoint: Path) -> None:
        from faster_whisper.feature_extractor import FeatureExtractor

        self._weights = _read_weights(checkpoint)
        self._bands = FeatureExtractor.get_mel_filters(RATE, _FFT, _BANDS).astype(np.float32)

    def embed(self, pieces: Sequence[Samples]) -> Samples:
        """A vector of length 1 for each piece, from its first two seconds."""
        # The network needs about a second to settle. So a short piece is repeated, and only the later states count.
        steps = np.stack([np.resize(self._spectrum(piece), (_STEPS, _BANDS)) for piece in pieces], axis=1)
        for layer in range(_LAYERS):
            steps = self._lstm(steps, layer)
        state = steps[_STEPS // 2 :].mean(axis=0)
        output = np.maximum(0, state @ self._weights["linear.weight"].T + self._weights["linear.bias"])
        # The output layer discards much of what tells voices apart on a telephone, so its input is kept too.
        return unit(np.hstack([unit(state), unit(output)]))

    def _spectrum(self, piece: Samples) -> Samples:
        """Power, not its logarithm, so the level matters."""
        levelled = piece * (_TRAINED_RMS / max(float(piece.std()), 1e-6))
        frames = sliding_window_view(np.pad(levelled, _FFT // 2), _FFT)[::_HOP]
        power = np.abs(np.fft.rfft(frames * np.hanning(_FFT + 1)[:-1].astype(np.float32))) ** 2
        bands = power @ self._bands.T
        # With music behind it a voice seems to be another, so what fills the quietest frames is taken away.
        background = 2 * np.percentile(bands, 20, axis=0)
        return np.asarray(np.maximum(bands - background, 0.02 * bands), np.float32)

    def _lstm(self, steps: Samples, layer: int) -> Samples:
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        of_input, of_state, *biases = (self._weights[f"lstm.{name}_l{layer}"] for name in names)
        weights, bias = np.hstack([of_input, of_state]).T.copy(), sum(biases)
        outputs = np.zeros((*steps.shape[:2], _CELLS), np.float32)
        state = cell = np.zeros_like(outputs[0])
        for at, step in enumerate(steps):
            admit, keep, new, emit = np.hsplit(np.hstack([step, state]) @ weights + bias, 4)
            cell = _sigmoid(keep) * cell + _sigmoid(admit) * np.tanh(new)
            state = outputs[at] = _sigmoid(emit) * np.tanh(cell)
        return outputs


def unit(vectors: Samples) -> Samples:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9), np.float32)


def _sigmoid(values: Samples) -> Samples:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values), np.float32)


class _Checkpoint(pickle.Unpickler):
    """Gives each tensor as its storage's key, its offset and its shape, and imports nothing."""

    def find_class(self, module: str, name: str) -> Any:
        return OrderedDict if name == "OrderedDict" else lambda *arguments: arguments[:3]

    def persistent_load(self, storage: Any) -> Any:
        return storage[2]


def _read_weights(checkpoint: Path) -> dict[str, Samples]:
    """Torch's legacy format: five pickles, then each storage as a count and that many floats."""
    file = io.BytesIO(checkpoint.read_bytes())
    *_, contents, keys = (_Checkpoint(file).load() for _ in range(5))
    storages = {key: np.frombuffer(file.read(4 * int.from_bytes(file.read(8), "little")), "<f4") for key in keys}
    return {
        name: storages[key][offset : offset + math.prod(shape)].reshape(shape)
        for name, (key, offset, shape) in contents["model_state"].items()
    }
