"""The voice detector, and clean speech made hard in the ways that real recordings are."""

from functools import cache

import numpy as np

from app.media.pcm import RATE
from app.models.messages import Word
from app.speech.detector import VoiceDetector
from app.speech.models import get_model
from app.speech.speakers.models import get_segmentation
from app.text.transcripts import omissions
from tests.support import media
from tests.support.servers import CACHE


@cache
def _detector():
    return VoiceDetector(get_segmentation(CACHE))


def listen(samples, start=0):
    return _detector().listen(samples, start)


def telephone(samples):
    """300 to 3,400 Hz, in the eight bits of mu-law."""
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    band = np.fft.irfft(np.fft.rfft(samples) * ((hertz > 300) & (hertz < 3400)), len(samples))
    codes = np.round(np.log1p(255 * np.abs(band) / np.abs(band).max()) / np.log(256) * 127)
    return (np.sign(band) * (256 ** (codes / 127) - 1) / 510).astype(np.float32)


def lowered(samples, ratio=0.72):
    """And so slower."""
    return np.interp(np.arange(0, len(samples), ratio), np.arange(len(samples)), samples).astype(np.float32)


def reverberant(samples, decay_s=1.5):
    length = int(decay_s * RATE)
    room = np.random.default_rng(0).normal(size=length) * 10 ** (-3 * np.arange(length) / length)
    room[0], size = 8, len(samples) + length
    wet = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(room, size))[: len(samples)]
    return (wet / np.abs(wet).max() / 2).astype(np.float32)


def clipped(samples):
    return np.clip(samples / samples.std() * 4, -0.9, 0.9)


def noisy(samples, below_db=0):
    hiss = np.random.default_rng(0).normal(size=len(samples)) * 10 ** (-below_db / 20)
    return ((samples / samples.std() + hiss) / 10).astype(np.float32)


DEGRADATIONS = {
    "telephone": telephone,
    "lower": lowered,
    "lower, by telephone": lambda samples: telephone(lowered(samples)),
    "reverberation": reverberant,
    "clipping": clipped,
    "noise": noisy,
    "all five": lambda samples: telephone(clipped(noisy(reverberant(lowered(samples, 0.85), 0.6), 8))),
}


def dropped_unmarked(clean, words, untranscribed, times_as_long=1):
    """Those of the clean words, three or more in a row, at which there is neither a word nor an untranscribed stretch."""

    def word(start_ms, end_ms):
        return Word(text=" -", start_ms=round(start_ms), end_ms=round(end_ms), confidence=1)

    said = [word(one.start_ms * times_as_long, one.end_ms * times_as_long) for one in clean]
    marks = [word(one.start_s * 1000, one.end_s * 1000) for one in untranscribed]
    return omissions.said_within(said, omissions.omitted_by([*words, *marks], said, []))


def cache_with(folder, *names):
    """A cache that has only those speech models."""
    (folder / "models").mkdir(parents=True)
    for source in (get_segmentation(CACHE).parent, *(get_model(name, CACHE).folder for name in names)):
        (folder / "models" / source.name).symlink_to(source)
    return folder


def unintelligible(name):
    """Plainly a voice, in which no model is sure of a word."""
    return DEGRADATIONS["all five"](media.sound(name))
