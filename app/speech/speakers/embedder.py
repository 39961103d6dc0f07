"""Speech to a vector that stands for its voice: Resemblyzer's network (GE2E), on onnxruntime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.media.pcm import RATE, Samples

WIDTH = 512

_FFT, _HOP, _BANDS, _CELLS = 400, 160, 40, 256
_STEPS = 200  # Two seconds.
_TRAINED_RMS = 10 ** (-30 / 20)
_PIECES_AT_ONCE = 16  # onnxruntime holds every gate of every step of a batch.
# Where the floats start in pretrained.pt. Its hash is pinned, so it can be read without torch, and is never unpickled.
_OUTPUT_BIAS_AT, _OUTPUT_WEIGHTS_AT, _LSTM_WEIGHTS_AT, _LSTM_BIASES_AT = 6699, 7731, 269_883, 5_676_603
_GATE_ORDER = [0, 3, 1, 2]  # From torch's input, forget, cell and output to ONNX's input, output, forget and cell.


class Embedder:
    def __init__(self, checkpoint: Path) -> None:
        from faster_whisper.feature_extractor import FeatureExtractor

        self._network = _network(checkpoint)
        self._bands = FeatureExtractor.get_mel_filters(RATE, _FFT, _BANDS).astype(np.float32)

    def embed(self, pieces: Sequence[Samples]) -> Samples:
        """A vector of length 1 for each piece, from its first two seconds."""
        # The network needs about a second to settle. So a short piece is repeated, and only the later states count.
        steps = np.stack([np.resize(self._spectrum(piece), (_STEPS, _BANDS)) for piece in pieces], axis=1)
        batches = (steps[:, at : at + _PIECES_AT_ONCE] for at in range(0, len(pieces), _PIECES_AT_ONCE))
        state, output = np.concatenate([self._network.run(None, {"steps": batch}) for batch in batches], axis=1)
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


def unit(vectors: Samples) -> Samples:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9), np.float32)


def _network(checkpoint: Path) -> Any:
    """From spectra, by step and piece, to the mean of each piece's later states, and the output layer's for that."""
    from app.speech.graph import FLOAT, Graph

    def floats(offset: int, rows: int, columns: int) -> Samples:
        return np.fromfile(checkpoint, "<f4", rows * columns, offset=offset).reshape(rows, columns)

    def gates(offset: int, columns: int) -> Samples:
        return floats(offset, 4, _CELLS * columns)[_GATE_ORDER].reshape(1, 4 * _CELLS, columns)

    graph, steps, weights_at, biases_at = Graph(), "steps", _LSTM_WEIGHTS_AT, _LSTM_BIASES_AT
    for width in (_BANDS, _CELLS, _CELLS):
        of_input, input_bias = gates(weights_at, width), gates(biases_at, 1)
        of_state, state_bias = gates(weights_at + of_input.nbytes, _CELLS), gates(biases_at + input_bias.nbytes, 1)
        biases = np.append(input_bias, state_bias)[None]
        steps = graph.op("Squeeze", graph.op("LSTM", steps, of_input, of_state, biases, hidden_size=_CELLS), [1])
        weights_at += of_input.nbytes + of_state.nbytes
        biases_at += biases.nbytes
    state = graph.op("ReduceMean", graph.op("Slice", steps, [_STEPS // 2], [_STEPS]), axes=[0], keepdims=0)
    weights, bias = floats(_OUTPUT_WEIGHTS_AT, _CELLS, _CELLS), floats(_OUTPUT_BIAS_AT, 1, _CELLS)
    return graph.session({"steps": FLOAT}, [state, graph.op("Relu", graph.op("Gemm", state, weights, bias, transB=1))])
