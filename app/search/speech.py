"""A transcript as the index stores it: its terms as one text, its words as spoken, and their times."""

import base64
import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.models.messages import Word
from app.search.document import Document
from app.text.terms import word_terms

FIELDS = ("said_terms", "words", "times")
# A column each, because that compresses well: the step from the last start and the length, in hundredths of a second;
# the confidence in hundredths; and the number of terms in the word.
_COLUMNS = ("<i4", "<u2", "u1", "u1")
_BYTES_PER_WORD = 8


def pack(words: Sequence[Word]) -> dict[str, str | None]:
    if not words:
        return dict.fromkeys(FIELDS)
    terms = [word_terms(word.text)[:255] for word in words]
    starts = np.array([(word.start_ms + 5) // 10 for word in words])
    lengths = np.array([(word.end_ms + 5) // 10 for word in words]) - starts
    confidences = [round(word.confidence * 100) for word in words]
    steps = np.diff(starts, prepend=0)
    term_counts = [len(found) for found in terms]
    columns = (steps, lengths.clip(0, 65535), confidences, term_counts)
    times = b"".join(np.asarray(column).astype(kind).tobytes() for column, kind in zip(columns, _COLUMNS, strict=True))
    return {
        "said_terms": " ".join(term for found in terms for term in found),
        "words": "\t".join(word.text.replace("\t", " ") for word in words),
        "times": base64.b64encode(zlib.compress(times)).decode(),
    }


class Speech:
    """Unpacks only what is asked for."""

    def __init__(self, document: Document) -> None:
        self._document = document

    @cached_property
    def terms(self) -> list[str]:
        return self._document.said_terms.split(" ") if self._document.said_terms else []

    @cached_property
    def texts(self) -> list[str]:
        return self._document.words.split("\t") if self._document.words else []

    @cached_property
    def _columns(self) -> tuple[NDArray[Any], ...]:
        data = zlib.decompress(base64.b64decode(self._document.times))
        count = len(data) // _BYTES_PER_WORD
        at = 0
        columns = []
        for kind in _COLUMNS:
            columns.append(np.frombuffer(data, kind, count, at))
            at += columns[-1].nbytes
        steps, lengths, confidences, term_counts = columns
        return steps.cumsum(), lengths, confidences, term_counts.cumsum(dtype=np.int64)

    def word_holding(self, term_index: int) -> int:
        *_, terms_so_far = self._columns
        return int(terms_so_far.searchsorted(term_index, side="right"))

    def span(self, first: int, last: int) -> tuple[float, float, float]:
        """The start and end in seconds, and the mean confidence, of the words from `first` to `last`."""
        starts, lengths, confidences, _ = self._columns
        confidence = sum(confidences[first : last + 1].tolist()) / (last + 1 - first)
        start_s = int(starts[first]) / 100
        end_s = (int(starts[last]) + int(lengths[last])) / 100
        return start_s, end_s, round(confidence / 100, 2)

    def words(self) -> list[Word]:
        if not self.texts:
            return []
        starts, lengths, confidences = (column.tolist() for column in self._columns[:3])
        return [
            Word(text=text, start_ms=start * 10, end_ms=(start + length) * 10, confidence=confidence / 100)
            for text, start, length, confidence in zip(self.texts, starts, lengths, confidences, strict=True)
        ]
