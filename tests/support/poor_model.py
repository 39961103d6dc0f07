"""A bad release: Whisper tiny, with noise in its encoder's weights."""

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file, save_file

from app.local.install import install_once
from tests.support.servers import CACHE

_NOISE = 0.2  # Of each matrix's own spread.


def _install(folder):
    snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "model.safetensors"], local_dir=folder)
    weights, random = load_file(folder / "model.safetensors"), np.random.default_rng(0)
    for name in sorted(weights):
        if "encoder.layers" in name and (matrix := weights[name]).ndim == 2:
            weights[name] = matrix + random.normal(0, _NOISE * matrix.std(), matrix.shape).astype(matrix.dtype)
    save_file(weights, folder / "model.safetensors")


def poor_model():
    return install_once(CACHE, "damaged-tiny", "Whisper tiny", _install)
