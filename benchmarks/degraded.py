"""Clean speech made hard. It may be misheard, but none may be dropped unmarked.

python -m benchmarks.degraded FOLDER RECORDING [--model base]

A word is dropped unmarked if it is one of three in a row, in the clean transcript, at which the degraded one has neither
a word nor an untranscribed stretch.
"""

import argparse
import asyncio
from dataclasses import replace
from pathlib import Path

from app.runtime.logs import configure_logs
from app.text.transcripts import omissions
from benchmarks import corpus
from benchmarks.real import errors
from benchmarks.stages import our_stages
from tests.support.voice import DEGRADATIONS, dropped_unmarked


async def main(options):
    configure_logs("warning")
    clip = next(clip for clip in corpus.load(options.folder) if clip.name == options.recording)
    async with our_stages(options.model) as run:
        _, (clean,) = await run([clip])
        for name, degrade in DEGRADATIONS.items():
            hard = replace(clip, samples=degrade(clip.samples))
            _, (message,) = await run([hard])
            words, listed = message.transcript.words, message.transcript.untranscribed
            missed, _, said = errors(clip, words)
            dropped = dropped_unmarked(clean.transcript.words, words, listed, hard.seconds / clip.seconds)
            print(
                f"{name}: {missed / said:.1%} missed, {omissions.total_s(listed):.0f} of {hard.seconds:.0f} s listed, {len(dropped)} of {said} words dropped unmarked",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recording")
    parser.add_argument("--model", default="")
    asyncio.run(main(parser.parse_args()))
