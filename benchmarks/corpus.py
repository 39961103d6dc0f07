"""Speech with reference text, from a folder with a manifest.tsv of `file`, `language` and `reference` columns."""

import csv
import random
import tempfile
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from app.media import pcm
from app.media.decode import Part, decode_audio
from app.media.pcm import RATE
from app.text.scripts import plain_terms

MUSIC_BELOW_DB = 10


@dataclass(frozen=True)
class Clip:
    name: str
    language: str
    reference: str
    samples: np.ndarray

    @property
    def seconds(self):
        return len(self.samples) / RATE

    @property
    def speaker(self):
        """File names start with a data set and a speaker, or a data set and a language."""
        return "-".join(self.name.split("-")[:2])


def decoded(path):
    with tempfile.TemporaryDirectory() as folder:
        decode_audio([Part(Path(path))], Path(folder, "audio"), 86400)
        return pcm.to_samples(Path(folder, "audio").read_bytes())


def load(folder):
    folder = folder / "speech" if (folder / "speech").is_dir() else folder
    with (folder / "manifest.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        Clip(Path(row["file"]).stem, row["language"], row["reference"], decoded(folder / row["file"])) for row in rows
    ]


def half(clips, name):
    """The clips with a reference, from every second speaker: `tune` or `report`."""
    spoken = [clip for clip in clips if clip.reference and clip.language not in ("ja", "zh")]
    speakers = sorted({clip.speaker for clip in spoken})[name == "report" :: 2]
    return sorted((clip for clip in spoken if clip.speaker in speakers), key=lambda clip: clip.name)


def join(clips):
    pause = np.zeros(int(0.4 * RATE), np.float32)
    samples = np.concatenate([part for clip in clips for part in (clip.samples, pause)])
    return Clip(f"{clips[0].name}+", clips[0].language, " ".join(clip.reference for clip in clips), samples)


def joined(clips):
    """Each speaker's clips in runs of 30 to 90 s."""
    chance, runs = random.Random(1), []
    for _, own in groupby(clips, lambda clip: clip.speaker):
        run, wanted_s = [], chance.uniform(30, 65)
        for clip in own:
            run.append(clip)
            if join(run).seconds >= wanted_s:
                runs.append(join(run))
                run, wanted_s = [], chance.uniform(30, 65)
        if run and join(run).seconds >= 30:
            runs.append(join(run))
    return [run for run in runs if run.seconds <= 90]


def over_music(clips, everything, below_db=MUSIC_BELOW_DB):
    tunes = [clip.samples for clip in everything if clip.name.startswith("music")]
    mixed = []
    for number, clip in enumerate(clips):
        tune = np.resize(tunes[number % len(tunes)], len(clip.samples))
        both = clip.samples + tune * clip.samples.std() / tune.std() * 10 ** (-below_db / 20)
        mixed.append(replace(clip, samples=(both / max(1, np.abs(both).max())).astype(np.float32)))
    return mixed


def word_error_rate(clips, texts):
    pairs = [(plain_terms(clip.reference), plain_terms(text)) for clip, text in zip(clips, texts, strict=True)]
    return 100 * sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(reference) for reference, _ in pairs)
