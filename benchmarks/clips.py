"""Whether a clip holds the words that were selected, and no others.

python -m benchmarks.clips FOLDER [--only en_] [--seconds 60] [--count 30] [--seed 0] [--sentences] [--whisper small]

FOLDER has a manifest.tsv. Runs of 4 to 20 words, or sentences, are chosen at random from the start of its recordings, clipped as the page
clips them, and transcribed again. A clip is *exact* if that gives every word, and at most one more. It is *whole* if no
word is missing and at most one is added, though the model may now write a word otherwise.

The model makes errors of its own. To show how many, each selection is also heard with a second of sound on each side, where no
cut can harm it.

The cues are the model's words in lines of twelve, so their words' times are estimates until they are checked against the
sound. The manifest's words are tidied, so they would not all be heard in any clip.
"""

import argparse
import asyncio
import random
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from app.media import pcm
from app.media.edges import edges_of
from app.media.pcm import RATE
from app.media.pictures.clip import Stretch, make_clip
from app.models.messages import Cue
from app.models.subtitles import SENTENCE_ENDS, text_of
from app.runtime.logs import configure_logs
from app.text.scripts import plain_terms
from app.text.transcripts.captions import spread
from app.text.transcripts.timing import with_true_times
from benchmarks import corpus
from benchmarks.real import normalised, their_model
from benchmarks.stages import our_stages, texts
from benchmarks.word_times import WORDS_A_CUE

FEWEST_WORDS, MOST_WORDS = 4, 20


def from_cues(words):
    lines = [words[at : at + WORDS_A_CUE] for at in range(0, len(words), WORDS_A_CUE)]
    cues = (Cue(start_ms=line[0].start_ms, end_ms=line[-1].end_ms, text=text_of(line)) for line in lines)
    return [word for cue in cues for word in spread(cue, 1)]


def any_words(chance, words):
    count = chance.randint(FEWEST_WORDS, MOST_WORDS)
    return chance.randrange(len(words) - count), count


def a_sentence(chance, words):
    ends = [0, *(at + 1 for at, word in enumerate(words) if word.text.endswith(SENTENCE_ENDS))]
    sentences = [(first, end - first) for first, end in pairwise(ends) if end - first >= FEWEST_WORDS]
    return chance.choice(sentences) if sentences else any_words(chance, words)


def clipped(folder, recording, words, first, count):
    chosen = words[first : first + count]
    edges = edges_of(chosen, words[:first] + words[first + count :])
    sounds = (pcm.to_bytes(recording.samples[edge.sound[0] :][: edge.sound[1]]) for edge in edges)
    start_ms, end_ms = (edge.quietest_ms(sound) for edge, sound in zip(edges, sounds, strict=True))
    source = next(path for path in folder.glob(f"{recording.name}.*") if path.suffix != ".rttm")
    with tempfile.NamedTemporaryFile() as file:
        make_clip(source, None, Stretch(start_ms / 1000, end_ms / 1000), Path(file.name))
        return replace(recording, reference=text_of(chosen), samples=corpus.decoded(file.name))


def with_margins(recording, words, first, count):
    chosen = words[first : first + count]
    start, end = (chosen[0].start_ms - 1000) * RATE // 1000, (chosen[-1].end_ms + 1000) * RATE // 1000
    return replace(recording, reference=text_of(chosen), samples=recording.samples[max(0, start) : end])


def by_whisper(name, clip):
    segments, _ = their_model(name).transcribe(clip.samples, clip.language, temperature=0, without_timestamps=True)
    return "".join(segment.text for segment in segments).strip()


def report(name, clips, heard):
    exact = whole = 0
    for clip, text in zip(clips, heard, strict=True):
        both = clip.reference, text
        terms = (normalised(text).split() if clip.language == "en" else plain_terms(text) for text in both)
        edits = [edit.tag for edit in Levenshtein.editops(*terms)]
        exact += edits in ([], ["insert"])
        whole += "delete" not in edits and edits.count("insert") <= 1
        if edits not in ([], ["insert"]):
            print(f"  {clip.name}: {clip.reference!r} is heard as {text!r}")
    print(f"{name}: of {len(clips)} clips, {exact} are exact and {whole} are whole", flush=True)


async def main(options):
    configure_logs("warning")
    named = (one for one in corpus.load(options.folder) if one.name.startswith(options.only))
    recordings = [replace(one, samples=one.samples[: options.seconds * RATE]) for one in named]
    chance = random.Random(options.seed)
    async with our_stages("") as run:
        _, messages = await run(recordings)
        heard = [(one, message.transcript.words) for one, message in zip(recordings, messages, strict=True)]
        heard = [(one, words) for one, words in heard if len(words) > 2 * MOST_WORDS]
        kinds = {
            "The model's transcript": lambda words: words,
            "Cues, once checked": lambda words: with_true_times(from_cues(words), words),
        }
        select = a_sentence if options.sentences else any_words
        for name, timed in kinds.items():
            chosen = [(one, timed(words)) for one, words in chance.choices(heard, k=options.count)]
            selections = [(one, words, *select(chance, words)) for one, words in chosen]
            clips = [clipped(options.folder, *selection) for selection in selections]
            report(name, clips, texts((await run(clips))[1]))
            wide = [with_margins(*selection) for selection in selections]
            pairs = zip(wide, texts((await run(wide))[1]), strict=True)
            unharmed = sum(f" {normalised(one.reference)} " in f" {normalised(text)} " for one, text in pairs)
            print(f"  With margins, {unharmed} give every word", flush=True)
            if options.whisper:
                report(f"The same, by {options.whisper}", clips, [by_whisper(options.whisper, one) for one in clips])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sentences", action="store_true")
    parser.add_argument("--whisper", help="Also transcribe each clip with plain faster-whisper and this model.")
    asyncio.run(main(parser.parse_args()))
