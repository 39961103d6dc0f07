"""A Hugging Face checkpoint's weights, read without torch, to fill CTranslate2's specifications."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import deserialize

BFLOAT16 = "<u2"  # numpy has no such type, but it is the top half of a float32.


def from_bfloat16(halves: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(halves.astype("<u4") << 16).view("<f4")


class Weights(dict[str, NDArray[np.float16]]):
    def __init__(self, source: Path, prefix: str) -> None:
        """Some checkpoints have `prefix` before each name, and some do not."""
        for file in source.glob("model*.safetensors"):
            for name, tensor in deserialize(file.read_bytes()):
                if tensor["dtype"] == "I64":  # A list of positions, and no weight.
                    continue
                if tensor["dtype"] == "BF16":
                    values = from_bfloat16(np.frombuffer(tensor["data"], BFLOAT16))
                else:
                    values = np.frombuffer(tensor["data"], {"F32": "<f4", "F16": "<f2"}[tensor["dtype"]])
                self[name.removeprefix(prefix)] = values.astype(np.float16).reshape(tensor["shape"])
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
