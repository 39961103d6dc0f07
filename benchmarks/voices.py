"""Two people in one file, in several layouts: the voices found, and words missed and added beside hearing the mix.

python -m benchmarks.voices CORPUS [--half report] [--pairs 6] [--model base]

Each takes two turns, which overlap by up to half. Words are compared whatever their order. `--model none` only counts
voices.
"""

import argparse
import asyncio
import random
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from app.adapters.objects import Objects
from app.agents.transcribe.stage import open_transcription
from app.media import pcm
from app.media.decode import Part, decode_audio, decode_voice
from app.media.pcm import RATE
from app.models.messages import SpeechFound, Verdict
from app.runtime.logs import configure_logs
from app.runtime.services import Services
from app.runtime.stage import Attempt
from app.settings import load_settings
from app.text.scripts import plain_terms
from benchmarks import corpus
from benchmarks.stages import stored, texts
from tests.support.recordings import bleed, channels, tracks

# Each with the voices that it should have.
LAYOUTS = {
    "left and right": (2, lambda a, b, tune: channels(a, b)),
    "bleed at -15 dB": (2, lambda a, b, tune: channels(a + bleed(b, -15), b + bleed(a, -15))),
    "a mix and its tracks": (2, lambda a, b, tune: tracks((a + b) / 2, a, b)),
    "stereo, 6 dB to each side": (1, lambda a, b, tune: channels((a + b / 2) / 2, (a / 2 + b) / 2)),
    "stereo, over music": (1, lambda a, b, tune: channels((a + b + tune) / 2, (a + b + tune[::-1]) / 2)),
    "two codecs": (
        1,
        lambda a, b, tune: tracks(a + b, (a + b, {"codec": "libmp3lame", "rate": 8000, "bit_rate": 16000})),
    ),
}


def conversation(clips, chance):
    """Each person's samples, and all that they say."""
    speakers = chance.sample(sorted({clip.speaker for clip in clips}), 2)
    turns = [chance.sample([clip for clip in clips if clip.speaker == speaker], 2) for speaker in speakers]
    sides, ends, start = np.zeros((2, 120 * RATE), np.float32), [0, 0], 0
    for number in range(4):
        side, samples = number % 2, turns[number % 2][number // 2].samples
        start = max(start, ends[side])
        ends[side] = start + len(samples)
        sides[side, start : ends[side]] = samples / np.abs(samples).max() * 0.5
        start += int(len(samples) * chance.uniform(0.5, 1))
    return sides[:, : max(ends)], " ".join(clip.reference for own in turns for clip in own)


async def words_heard(services, transcribe, decoded, folder, *, apart):
    mix = pcm.to_samples((folder / "mix").read_bytes())
    fetched = await stored(services, corpus.Clip("", "en", "", mix))
    voices = decoded.voices if apart else decoded.voices[:1]
    for number, voice in enumerate(voices, 1):
        decode_voice(decoded, voice, folder / "voice")
        await services.catalog.files.put_pcm(fetched.video.id, folder / "voice", number)
    media = fetched.media.model_copy(update={"voices": len(voices)})
    found = SpeechFound(video=fetched.video, media=media, verdict=Verdict(language="en", confidence=1, work=media.work))
    return Counter(plain_terms(texts(await transcribe(found, Attempt(lambda: asyncio.sleep(0))))[0]))


async def measure(arguments, folder, hear):
    everything, chance = corpus.load(arguments.corpus), random.Random(0)
    clips = [clip for clip in corpus.half(everything, arguments.half) if clip.name.startswith("ls-")]
    tunes = [clip.samples for clip in everything if clip.name.startswith("music")]
    pairs = [conversation(clips, chance) for _ in range(arguments.pairs)]
    for name, (wanted, make) in LAYOUTS.items():
        totals = Counter()
        for sides, reference in pairs:
            tune = np.resize(chance.choice(tunes), sides.shape[1])
            (folder / "file").write_bytes(make(*sides, tune * sides.std() / tune.std() / 2))
            decoded = decode_audio([Part(folder / "file")], folder / "mix", 3600)
            said = Counter(plain_terms(reference))
            totals.update({"files": 1, "with the right voices": len(decoded.voices) == wanted, "words": said.total()})
            for way in ("apart", "mixed") if hear and wanted > 1 else ():
                heard = await hear(decoded, folder, apart=way == "apart")
                totals.update({f"missed {way}": (said - heard).total(), f"added {way}": (heard - said).total()})
        print(f"{name}: " + ", ".join(f"{count:d} {what}" for what, count in totals.items()), flush=True)


async def main(arguments):
    with tempfile.TemporaryDirectory() as folder:
        if arguments.model == "none":
            return await measure(arguments, Path(folder), None)
        settings = load_settings(data_dir=folder, transcribe={"model": arguments.model, "workers": 1, "device": "cpu"})
        services = Services(settings, Objects(settings, create=True), None)
        async with open_transcription(services) as transcribe:
            return await measure(arguments, Path(folder), partial(words_heard, services, transcribe))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--half", choices=("tune", "report"), default="report")
    parser.add_argument("--pairs", type=int, default=6)
    parser.add_argument("--model", default="base")
    configure_logs("warning")
    asyncio.run(main(parser.parse_args()))
