"""How many words get the right speaker, in conversations spliced from real voices, and what it costs.

python -m benchmarks.speakers CORPUS [--half report] [--keep FOLDER]

The voices are the corpus's LibriSpeech readers, in the halves of `corpus.half`. Turns last from under a second to about
twenty, some overlap, and no audio comes twice in a video. Words and their times are Whisper base's, from the spliced audio.
A word's true speaker is that of the nearest turn. Found and true speakers are paired one to one, in the best way.
"""

import argparse
import asyncio
import hashlib
import random
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import groupby, permutations
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from app.media import pcm
from app.media.pcm import BYTES_PER_S, BYTES_PER_SAMPLE, RATE
from app.models.messages import Word
from app.runtime.native import Meter, NativePool
from app.settings import load_settings
from app.speech import voice
from app.speech.models import get_model
from app.speech.speakers.diarization import speakers_of
from app.speech.speakers.models import get_speaker_models
from app.speech.speakers.turns import TurnFinder
from app.speech.switching import Request
from app.speech.transcriber import Transcriber
from benchmarks import corpus
from benchmarks.stages import our_cpu_s
from tests.support.voice import listen

CONVERSATIONS = 18
ONE_VOICE_S = (3, 6, 12, 20, 40, 70)
MUSIC = {"": 0, " over music": 1, " with music that stops": 0.35}
STRETCH_BYTES = 120 * BYTES_PER_S
WORDS = TypeAdapter(list[Word])


@dataclass(frozen=True)
class Video:
    samples: np.ndarray
    turns: list  # The first sample, end sample and voice of each.

    def voice_at(self, word):
        middle = (word.start_ms + word.end_ms) * RATE / 2000
        return min(self.turns, key=lambda turn: max(turn[0] - middle, middle - turn[1]))[2]


def phrases(window):
    """Cut at the best pauses, until none is over two seconds."""
    return [window] if window.seconds <= 2 else [part for half in window.halves() for part in phrases(half)]


def voices_of(clips):
    """Each reader's speech, as phrases in order."""
    voices = {}
    for name, own in groupby(clips, lambda clip: clip.speaker):
        cut = [phrase for clip in own for phrase in phrases(listen(clip.samples))]
        voices[name] = [phrase for phrase in cut if phrase.voice.max() > 0.5]
    return voices


def turn_from(left, seconds):
    """Takes phrases off `left`, and leaves out the silence at both ends."""
    taken = []
    while left and sum(phrase.seconds for phrase in taken) < seconds:
        taken.append(left.pop(0))
    samples = np.concatenate([phrase.samples for phrase in taken])
    voiced = np.flatnonzero(np.concatenate([phrase.voice for phrase in taken]) > 0.5)
    return samples[max(0, voiced[0] - 2) * voice.FRAME : (voiced[-1] + 2) * voice.FRAME]


def spliced(voices, names, seconds, chance):
    """Everybody speaks once, and then anybody but the last to speak. One voice alone only pauses."""
    starts = {name: chance.randrange(len(voices[name])) for name in names}
    left = {name: voices[name][start:] + voices[name][:start] for name, start in starts.items()}
    samples, turns, end = np.zeros((seconds + 30) * RATE, np.float32), [], 0
    while end < seconds * RATE or len(turns) < len(names):
        if len(turns) < len(names):
            name = names[len(turns)]
        else:
            name = chance.choice([other for other in names if other != turns[-1][2]] or names)
        if not left[name]:
            break
        said = turn_from(left[name], min(20, seconds, chance.lognormvariate(1.1, 1)))
        said = said * 0.04 / said.std() * 10 ** (chance.uniform(-3, 3) / 20)
        first = max(0, end + int(chance.uniform(-0.25 if len(names) > 1 else 0.1, 0.8) * RATE))
        end = first + len(said)
        samples[first:end] += said
        turns.append((first, end, name))
    return Video(samples[:end], turns)


def make_videos(voices):
    """Conversations of two to four voices and 30 to 90 s, and videos of one voice."""
    chance, names = random.Random(1), sorted(voices)
    casts = [chance.sample(names, min(len(names), 2 + number % 3)) for number in range(CONVERSATIONS)]
    conversations = [spliced(voices, cast, chance.randint(30, 90), chance) for cast in casts]
    return conversations, [spliced(voices, [name], seconds, chance) for name in names for seconds in ONE_VOICE_S]


def over_music(videos, everything, share):
    """With music behind the first `share` of each."""
    clips = corpus.over_music([corpus.Clip("", "en", "", video.samples) for video in videos], everything)
    ends = [int(len(video.samples) * share) for video in videos]
    return [
        Video(np.concatenate([clip.samples[:end], video.samples[end:]]), video.turns)
        for clip, video, end in zip(clips, videos, ends, strict=True)
    ]


def words_of(video, transcriber, keep):
    keep.mkdir(parents=True, exist_ok=True)
    kept = keep / f"{hashlib.sha256(video.samples).hexdigest()}.json"
    if not kept.exists():
        requests = [Request(window, "en", "fixed") for window in voice.windows(listen(video.samples))]
        kept.write_bytes(
            WORDS.dump_json([word for runs in transcriber.hear(requests) for run in runs for word in run.words])
        )
    return WORDS.validate_json(kept.read_bytes())


async def speakers_in(video, words, pool):
    audio, turns = pcm.to_bytes(video.samples), []
    for at in range(0, len(audio), STRETCH_BYTES):
        turns += await pool.call(Meter(), TurnFinder.find, audio[at : at + STRETCH_BYTES], at // BYTES_PER_SAMPLE)
    return speakers_of(words, turns)


def score(video, words, speakers):
    pairs = Counter(zip(map(video.voice_at, words), speakers, strict=True))
    names, found = sorted({turn[2] for turn in video.turns}), set(speakers) - {None}
    pairings = permutations(range(max(len(names), max(found, default=0) + 1)), len(names))
    right = max(sum(pairs[pair] for pair in zip(names, pairing, strict=True)) for pairing in pairings)
    unknown = speakers.count(None)
    return Counter(right=right, unknown=unknown, wrong=len(words) - right - unknown, counted=len(found) == len(names))


def figures(scores):
    total = sum(scores, Counter())
    words = total["right"] + total["wrong"] + total["unknown"]
    shares = {f"{kind}_percent": round(100 * total[kind] / words, 1) for kind in ("right", "wrong", "unknown")}
    return {"words": words, **shares, "videos": len(scores), "with_the_right_count": total["counted"]}


async def run(sets, models):
    """In a child with one thread, as in the product. Loading the models is left out of the cost."""
    results, minutes = {}, sum(len(video.samples) for pairs in sets.values() for video, _ in pairs) / RATE / 60
    async with NativePool(partial(TurnFinder, models), 1, 600).started() as pool:
        started_s = our_cpu_s()
        for name, pairs in sets.items():
            scores = [score(video, words, await speakers_in(video, words, pool)) for video, words in pairs]
            results[name] = figures(scores)
            print(f"speakers, {name}: {results[name]}", flush=True)
        results["cpu_s_a_minute"] = (our_cpu_s() - started_s) / minutes
    print(f"speakers: {results['cpu_s_a_minute']:.2f} CPU s an audio minute, over {minutes:.0f} min")
    return results


def measure(folder, half="report", keep=None):
    """Prints and returns each set's figures, and `cpu_s_a_minute`. `keep` is a folder for transcripts between runs."""
    everything, cache = corpus.load(folder), load_settings().cache_dir
    readers = [clip for clip in corpus.half(everything, half) if clip.name.startswith("ls-")]
    conversations, alone = make_videos(voices_of(readers))
    transcriber, sets = Transcriber(get_model("base", cache), 1, ()), {}
    with tempfile.TemporaryDirectory() as scratch:
        for kind, clean in (("conversations", conversations), ("one voice", alone)):
            # The same words serve over music, so that only the speakers differ.
            transcripts = [words_of(video, transcriber, keep or Path(scratch)) for video in clean]
            for sound, share in MUSIC.items():
                sets[kind + sound] = list(zip(over_music(clean, everything, share), transcripts, strict=True))
    return asyncio.run(run(sets, get_speaker_models(cache)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--half", choices=("tune", "report"), default="report")
    parser.add_argument("--keep", type=Path, help="a folder in which transcripts are kept between runs")
    options = parser.parse_args()
    measure(options.corpus, options.half, options.keep)
