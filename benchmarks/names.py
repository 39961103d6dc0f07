"""What listening for known names does to real English recordings.

python -m benchmarks.names FOLDER

Each recording is told the names of all of them, as a long vocabulary would: its own, and many that it does not have.
"""

import asyncio
import sys
from pathlib import Path

from app.runtime.logs import configure_logs
from app.text.scripts import plain_terms
from app.text.transcripts.names import bare
from benchmarks import corpus
from benchmarks.real_names import names_found, names_in, places_of
from benchmarks.stages import our_stages


def as_first_written(words):
    return [
        word if word.heard is None else word.model_copy(update={"text": word.heard, "heard": None}) for word in words
    ]


def verdicts(clip, words):
    """For each word that was respelt, whether the reference has it there."""
    places = places_of(clip.reference, words)
    respelt = (at for at, word in enumerate(words) if word.heard is not None)
    return [all(at in places[term] for term in plain_terms(bare(words[at].text))) for at in respelt]


async def main(folder):
    configure_logs("warning")
    clips = [clip for clip in corpus.load(folder) if clip.language == "en"]
    async with our_stages("", vocabulary=sorted(set().union(*names_in(clips)))[:200]) as run:
        _, messages = await run(clips)
    after = [message.transcript.words for message in messages]
    for label, words in (("Before", list(map(as_first_written, after))), ("After", after)):
        found = names_found(clips, words).clips
        print(
            f"{label}: {sum(one.as_spelt for one in found)} of {sum(one.names for one in found)} names are spelt rightly"
        )
    judged = [verdict for pair in zip(clips, after, strict=True) for verdict in verdicts(*pair)]
    print(f"{len(judged)} words were respelt, {sum(judged)} of them rightly")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
