"""Media made from the committed clips."""

import io
import secrets
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np

from app.local import demo
from app.media.pcm import RATE

FOLDERS = (Path(__file__).parents[1] / "clips", demo.FOLDER)


def clip(name):
    return next(path for folder in FOLDERS if (path := folder / f"{name}.mp4").exists()).read_bytes()


def unique(media):
    """The same MP4 with other bytes, and so another ID."""
    return media + b"\0\0\0\x18free" + secrets.token_bytes(16)


@cache
def sound(name):
    return samples_of(clip(name))


def samples_of(media):
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(io.BytesIO(media)) as container:
        frames = [part for frame in (*container.decode(audio=0), None) for part in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def silence(seconds):
    return np.zeros(int(seconds * RATE), np.float32)


def music(seconds, seed=0):
    """Plucked chords."""
    chance, time = np.random.default_rng(seed), np.arange(RATE // 2) / RATE
    notes = 220 * 2 ** (chance.choice([0, 2, 4, 7, 9, 12, 16], (int(seconds * 2), 3)) / 12)
    chords = [sum(np.sin(2 * np.pi * note * k * time) / k for note in chord for k in (1, 2, 3)) for chord in notes]
    return (np.concatenate([chord * np.exp(-4 * time) for chord in chords]) * 0.06).astype(np.float32)


def growl(pitch):
    """A rough, wordless voice."""
    time = np.arange(3 * RATE // 2) / RATE
    swell, roughness = np.sin(np.pi * time / 1.5), np.random.default_rng(0).normal(size=len(time))
    phase = 2 * np.pi * np.cumsum(pitch * (1 + 0.3 * swell) * (1 + 0.2 * roughness)) / RATE
    vowel = {k: sum(1 / (1 + ((k * pitch - formant) / 150) ** 2) for formant in (600, 1100)) for k in range(1, 30)}
    return np.pad(sum(np.sin(k * phase) * level for k, level in vowel.items()) * swell * 0.05, 4000).astype(np.float32)


def join(*parts):
    return np.concatenate([sound(part) if isinstance(part, str) else part for part in parts])


_pauses = iter(np.random.default_rng(0).permutation(400))


def fresh(*names):
    """Speech that no other test has sent, so that it is not taken for a copy."""
    turn = next(_pauses)
    return encode(join(silence(turn % 20 * 0.35), *names, silence(turn // 20 * 0.6)))


def add_track(container, samples, codec="aac", rate=RATE, layout="mono", bit_rate=48000, start_s=0, hole=None):
    """Returns the stream and a function that writes it. `hole` is when the timestamps jump, and by how much."""
    stream = container.add_stream(codec, rate, layout=layout, bit_rate=bit_rate)

    def write():
        channels = np.atleast_2d(samples)
        for at in range(0, channels.shape[1], RATE * 10):
            frame = av.AudioFrame.from_ndarray(
                np.ascontiguousarray(channels[:, at : at + RATE * 10], np.float32), "fltp", layout
            )
            frame.sample_rate, frame.pts, frame.time_base = RATE, at, Fraction(1, RATE)
            mux(stream.encode(frame))
        mux(stream.encode())

    def mux(packets):
        for packet in packets:
            shift_s = start_s + (hole[1] if hole and packet.pts * packet.time_base >= hole[0] else 0)
            packet.pts = packet.dts = packet.pts + int(shift_s / packet.time_base)
            container.mux(packet)

    return stream, write


def encode(samples, form="mp4", codec="aac", options=None, **track):
    with av.open(output := io.BytesIO(), "w", form, container_options=options or {}) as container:
        add_track(container, samples, codec, **track)[1]()
    return output.getvalue()


def with_picture(seconds, form, add_tracks=lambda _: []):
    with av.open(output := io.BytesIO(), "w", form) as container:
        video = container.add_stream("mpeg4", 1, width=64, height=48)
        writers = add_tracks(container)
        for second in range(seconds):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), second * 9 % 255, np.uint8), "rgb24")
            container.mux(video.encode(frame))
        container.mux(video.encode())
        for write in writers:
            write()
    return output.getvalue()


def long_silence(hours):
    """A FLAC of a few kilobytes."""
    with av.open(output := io.BytesIO(), "w", "flac") as container:
        stream = container.add_stream("flac", 100, {"frame_size": "65535"}, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, hours * 3600 * 100), np.int16), "s16", "mono")
        frame.sample_rate, frame.pts, frame.time_base = 100, 0, Fraction(1, 100)
        container.mux([*stream.encode(frame), *stream.encode()])
    return output.getvalue()


def signalled(form, picture, sound, at_s, start_s=0, rotation=0, tags=None):
    """Ten seconds with one key frame. At `at_s` there is a flash and a beep, for half a second."""
    beep = np.sin(np.arange(RATE // 2) * 0.3).astype(np.float32) * 0.5
    with av.open(output := io.BytesIO(), "w", form) as container:
        container.metadata.update(tags or {})
        if picture:
            video = container.add_stream(
                picture, 25, {"g": "600", "sc_threshold": "0" if picture == "libx264" else "1e9"}, width=64, height=48
            )
            video.set_display_rotation(rotation)
        _, write = add_track(
            container, join(silence(at_s), beep, silence(9.5 - at_s)), sound, 48000, bit_rate=96000, start_s=start_s
        )
        for number in range(250 if picture else 0):
            frame = av.VideoFrame.from_ndarray(
                np.full((48, 64, 3), 255 * (0 <= number / 25 - at_s < 0.5), np.uint8), "rgb24"
            )
            frame.pts, frame.time_base = start_s * 25 + number, Fraction(1, 25)
            container.mux(video.encode(frame))
        container.mux(video.encode() if picture else [])
        write()
    return output.getvalue()
