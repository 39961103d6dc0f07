"""How near subtitles' words come to their true times, before and after they are checked against the sound.

python -m benchmarks.word_times FOLDER

Each NAME.flac has a NAME.words.json of true times, in the form that the API takes. Those words are put in cues of twelve.
Words that another speaker talks over are not scored.
"""

import asyncio
import json
import sys
from itertools import groupby
from pathlib import Path

import numpy as np

from app.models.messages import Cue
from app.runtime.logs import configure_logs
from app.text.transcripts.captions import spread
from app.text.transcripts.timing import with_true_times
from benchmarks import corpus
from benchmarks.stages import our_stages

WORDS_A_CUE = 12


def in_cues(true):
    """The words as subtitles give them, each beside its truth."""
    by_speaker = sorted(true, key=lambda word: (word.get("speaker", ""), word["start_s"]))
    turns = [list(own) for _, own in groupby(by_speaker, lambda word: word.get("speaker"))]
    lines = []
    for own in turns:
        lines.append([own[0]])
        for word in own[1:]:
            is_new = len(lines[-1]) == WORDS_A_CUE or word["start_s"] - lines[-1][-1]["end_s"] > 2
            lines.append([word]) if is_new else lines[-1].append(word)
    for line in sorted(lines, key=lambda line: line[0]["start_s"]):
        text = " ".join(word["word"] for word in line)
        cue = Cue(start_ms=round(line[0]["start_s"] * 1000), end_ms=round(line[-1]["end_s"] * 1000), text=text)
        yield from zip(spread(cue, 1), line, strict=True)


def is_alone(word, true):
    others = (one for one in true if one.get("speaker") != word.get("speaker"))
    return not any(one["start_s"] < word["end_s"] and word["start_s"] < one["end_s"] for one in others)


async def main(folder):
    configure_logs("warning")
    apart_s = {"before": [], "after": []}
    async with our_stages("") as run:
        for path in sorted(folder.glob("*.flac")):
            estimates, true = zip(
                *in_cues(json.loads(path.with_suffix(".words.json").read_text())["words"]), strict=True
            )
            _, (message,) = await run([corpus.Clip(path.stem, "en", "", corpus.decoded(path))])
            for name, words in (("before", estimates), ("after", with_true_times(estimates, message.transcript.words))):
                pairs = ((word, truth) for word, truth in zip(words, true, strict=True) if is_alone(truth, true))
                apart_s[name] += [abs(word.start_ms / 1000 - truth["start_s"]) for word, truth in pairs]
    for name, own in apart_s.items():
        within = np.mean(np.array(own) <= 0.2)
        print(
            f"{name}: {within:.1%} of {len(own)} words start within 0.2 s; median {np.median(own):.2f} s, 95th percentile {np.percentile(own, 95):.2f} s"
        )


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
