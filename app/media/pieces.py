"""A live stream's sound, decoded a few seconds at a time, and where to cut it."""

from pathlib import Path

import numpy as np

from app.errors import PermanentError
from app.media import pcm
from app.media.decode import Part, decode_audio
from app.media.pcm import RATE

_LONGEST_PIECE_S = 1800
_UNSETTLED_BYTES = 128  # The resampler's last samples change when more follow, so they go with the next piece.
_PAUSE_SAMPLES = RATE // 5


def decode_piece(before: bytes, data: bytes, folder: Path) -> tuple[str, bytes]:
    """The content type, and the sound that `data` adds to `before`. No type means that it cannot be decoded.

    A codec's frames overlap and borrow from each other, so a piece that was decoded alone would start with a click.
    """
    _, known = _decode(before, folder) if before else ("", b"")
    content_type, whole = _decode(before + data, folder)
    return content_type, whole[max(0, len(known) - _UNSETTLED_BYTES) : -_UNSETTLED_BYTES]


def _decode(data: bytes, folder: Path) -> tuple[str, bytes]:
    path, output = folder / "piece", folder / "piece.s16le"
    path.write_bytes(data)
    try:
        return decode_audio([Part(path)], output, _LONGEST_PIECE_S).content_type, output.read_bytes()
    except PermanentError:
        return "", b""


def pause_in(audio: bytes, first_sample: int, most_loudness: float) -> int | None:
    """The middle of the first pause from `first_sample` on. `most_loudness` is a share of the speech's."""
    samples = np.abs(pcm.to_samples(audio)).astype(np.float64)
    sums = np.concatenate([[0], samples.cumsum()])
    loudness = sums[_PAUSE_SAMPLES:] - sums[:-_PAUSE_SAMPLES]
    if first_sample >= len(loudness):
        return None
    quiet = np.flatnonzero(loudness[first_sample:] <= most_loudness * np.percentile(loudness, 90))
    if not len(quiet):
        return None
    start = first_sample + int(quiet[0])
    return start + int(loudness[start : start + RATE].argmin()) + _PAUSE_SAMPLES // 2
