"""A Hugging Face checkpoint's weights, read without torch, to fill CTranslate2's specifications."""

from pathlib import Path
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray
from safetensors.numpy import load_file


class Weights(dict[str, NDArray[np.float16]]):
    def __init__(self, source: Path, prefix: str) -> None:
        """Some checkpoints have `prefix` before each name, and some do not."""
        for file in source.glob("model*.safetensors"):
            for name, values in load_file(file).items():
                if values.dtype in (np.float32, np.float16, bfloat16):
                    self[name.removeprefix(prefix)] = values.astype(np.float16)
                elif values.dtype != np.int64:  # Those are a list of positions, and no weight.
                    raise ValueError(f"its weights are {values.dtype}")
        if not self:
            raise FileNotFoundError("it has no weights in safetensors or CTranslate2 format")

    def norm(self, spec: Any, name: str) -> None:
        spec.gamma = self[f"{name}.weight"]
        spec.beta = self[f"{name}.bias"]

    def linear(self, spec: Any, *names: str) -> None:
        """CTranslate2 fuses projections that share an input. Whisper's key projections have no bias."""
        matrices = [self[f"{name}.weight"] for name in names]
        biases = [
            self.get(f"{name}.bias", np.zeros(len(m), np.float16)) for name, m in zip(names, matrices, strict=True)
        ]
        spec.weight = np.concatenate(matrices)
        spec.bias = np.concatenate(biases)
