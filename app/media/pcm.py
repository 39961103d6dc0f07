"""Stored audio: one channel of 16-bit samples at 16 kHz with no header, so that any stretch is a byte range."""

import struct

import numpy as np
from numpy.typing import NDArray

RATE = 16000
BYTES_PER_SAMPLE = 2
BYTES_PER_S = RATE * BYTES_PER_SAMPLE

Samples = NDArray[np.float32]


def to_samples(data: bytes) -> Samples:
    return np.frombuffer(data, "<i2").astype(np.float32) / np.float32(32768)


def to_bytes(samples: Samples) -> bytes:
    return (np.clip(np.nan_to_num(samples), -1, 1) * 32767).round().astype("<i2").tobytes()


def wav_header(size: int) -> bytes:
    layout = (16, 1, 1, RATE, BYTES_PER_S, BYTES_PER_SAMPLE, 16)
    file_size, data_size = min(36 + size, 2**32 - 1), min(size, 2**32 - 1)
    return struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", file_size, b"WAVEfmt ", *layout, b"data", data_size)
