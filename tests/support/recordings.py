"""Recordings of several people, on tracks and channels, made from the committed clips."""

import numpy as np

from app.media.pcm import RATE
from tests.support import media

SECONDS = 12


def placed(name, at_s, seconds=SECONDS):
    samples = media.join(media.silence(at_s), name)
    return np.pad(samples, (0, seconds * RATE - len(samples)))


def hiss(level=0.0005, seed=0, seconds=SECONDS):
    return np.random.default_rng(seed).normal(0, level, seconds * RATE).astype(np.float32)


def bleed(samples, db):
    """As another microphone in the room has it: later, fainter, and with an echo."""
    tail = np.random.default_rng(1).normal(0, 0.02, RATE // 4) * np.exp(-np.arange(RATE // 4) / 900)
    room = np.concatenate([np.zeros(100), [1], tail])
    size = len(samples) + len(room)
    heard = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(room / np.linalg.norm(room), size), size)
    return (heard[: len(samples)] * 10 ** (db / 20)).astype(np.float32)


def channels(*rows, form="wav", codec="pcm_s16le", layout=None, **track):
    layout = layout or {2: "stereo", 4: "quad", 6: "5.1"}[len(rows)]
    return media.encode(np.stack(rows), form, codec, layout=layout, **track)


def tracks(*described, form="matroska"):
    """With a picture. Each track is its samples, or those and a dict of tags, `disposition` and how to encode it."""

    def add(file):
        writers = []
        for track in described:
            samples, about = track if isinstance(track, tuple) else (track, {})
            encoding = {
                name: value for name, value in about.items() if name not in ("title", "language", "disposition")
            }
            stream, write = media.add_track(file, samples, **encoding)
            stream.metadata.update({name: about[name] for name in ("title", "language") if name in about})
            stream.disposition = int(about.get("disposition", 0))
            writers.append(write)
        return writers

    return media.with_picture(SECONDS, form, add)
