"""How onnxruntime runs the graphs that are built here."""

from collections.abc import Mapping
from pathlib import Path

from onnxruntime import InferenceSession, OrtValue, SessionOptions


def open_session(model: Path | bytes, weights: Mapping[str, OrtValue] | None = None) -> InferenceSession:
    options = SessionOptions()
    options.intra_op_num_threads = 1  # Two processes of one thread do nearly twice the work of one with two.
    options.enable_mem_pattern = False  # It plans anew for each length of input, and keeps every plan.
    if weights:
        options.add_external_initializers(list(weights), list(weights.values()))
    return InferenceSession(model, options, ["CPUExecutionProvider"])
