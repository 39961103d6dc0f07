"""Stored audio to Ogg Opus, which is a tenth of its size, and back."""

import math
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from app.media.decode import Part, decode_audio
from app.media.pcm import BYTES_PER_S, BYTES_PER_SAMPLE, RATE

MAX_BYTES_PER_MINUTE = 200_000
_BIT_RATE = 26_200  # Ogg's framing takes the rest: a byte a packet, and 27 a second.
_ENCODER_OPTIONS = {
    "vbr": "off",  # Only a constant rate bounds the size whatever the content.
    "application": "voip",  # At a low complexity, any other setting codes speech as music, and audibly worse.
    "compression_level": "1",  # Speech gains little from higher ones, which cost up to four times as much.
    "frame_duration": "60",
}


def encode_opus(pcm: Path, output: Path) -> None:
    """Writes no tags, and at most MAX_BYTES_PER_MINUTE, besides a few hundred bytes that any file has."""
    with (
        pcm.open("rb") as source,
        output.open("wb") as file,
        av.open(file, "w", "ogg", container_options={"fflags": "+bitexact"}) as container,
    ):
        stream = container.add_stream("libopus", RATE, _ENCODER_OPTIONS, layout="mono", bit_rate=_BIT_RATE)
        position = 0
        data = source.read(BYTES_PER_S) or bytes(BYTES_PER_SAMPLE)  # An Ogg file with no packet cannot be opened.
        while data:
            frame = av.AudioFrame.from_ndarray(np.frombuffer(data, "<i2")[None], "s16", "mono")
            frame.sample_rate = RATE
            frame.time_base = Fraction(1, RATE)
            frame.pts = position
            position += frame.samples
            container.mux(stream.encode(frame))
            data = source.read(BYTES_PER_S)
        container.mux(stream.encode())


def decode_opus(opus: Path, pcm: Path) -> None:
    """The audio that encode_opus was given, at the same length and on the same timeline."""
    decode_audio([Part(opus)], pcm, max_duration_s=math.inf)
