"""Texts to small vectors, which point the same way when the texts mean the same."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from app.adapters import model_cache
from app.errors import UserError
from app.models.ids import digest

VERSION = 1
DIMENSIONS = 384  # Of the index. A model's vectors may have fewer.
_DESCRIPTION = "sentence_model.json"
_MOST_CHARACTERS = 4000  # A model reads fewer than this, but its tokenizer would work through the rest.


@dataclass(frozen=True)
class SentenceModel:
    name: str
    folder: Path
    dimensions: int
    pooling: Literal["mean", "first"]


def get_model(name: str, cache: Path) -> SentenceModel:
    folder = model_cache.get_converted("sentence", name, cache, _convert)
    if not (folder / _DESCRIPTION).exists():
        raise UserError(f"{name} is not a sentence model with weights in safetensors format.")
    model = SentenceModel(model_cache.full_name(name), folder, **json.loads((folder / _DESCRIPTION).read_bytes()))
    if model.dimensions > DIMENSIONS:
        raise UserError(
            f"{name} has {model.dimensions} dimensions, and the index holds {DIMENSIONS}. "
            "Set meaning.model to one with no more than that."
        )
    return model


def _convert(source: Path, target: Path) -> None:
    from app.meaning.convert import convert_sentence_model

    (target / _DESCRIPTION).write_text(json.dumps(convert_sentence_model(source, target)))


class Embedder:
    def __init__(self, model: SentenceModel) -> None:
        from ctranslate2 import Encoder
        from tokenizers import Tokenizer

        self._pooling = model.pooling
        self._tokenizer = Tokenizer.from_file(str(model.folder / "tokenizer.json"))
        self._encoder = Encoder(str(model.folder), compute_type="int8", intra_threads=1)

    def embed(self, texts: Sequence[str]) -> list[bytes]:
        """A signed byte for each dimension. Only a vector's direction counts, so compare them by cosine."""
        return [self._embed(text) for text in texts]  # Batches are no faster.

    def _embed(self, text: str) -> bytes:
        ids = self._tokenizer.encode(text[:_MOST_CHARACTERS]).ids
        states = np.asarray(self._encoder.forward_batch([ids]).last_hidden_state)[0]
        vector = states.mean(axis=0) if self._pooling == "mean" else states[0]
        return bytes(np.rint(vector * 127 / np.abs(vector).max()).astype(np.int8))


def load_embedder(name: str, cache: Path) -> Embedder:
    return Embedder(get_model(name, cache))


def recipe_of(name: str) -> str:
    """Vectors of different recipes cannot be compared."""
    return f"meaning-{VERSION}-{digest(Path(name).name, length=6)}"


def numbers_of(vector: bytes) -> list[int]:
    """As OpenSearch takes a vector whose `data_type` is `byte`."""
    return memoryview(vector[:DIMENSIONS].ljust(DIMENSIONS, b"\0")).cast("b").tolist()
