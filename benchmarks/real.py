"""Real recordings with people's transcripts: words missed, names found, speakers and CPU, beside faster-whisper.

python -m benchmarks.real FOLDER [--model base] [--only en_] [--no-speech FOLDER]

FOLDER has a manifest.tsv, and may have an .rttm of speakers' turns beside a recording. A word is missed if it is replaced
or left out, after Whisper's normaliser for English. Japanese and Chinese are scored by the character.

Ours is the gate and transcription, with voice detection, fingerprints and the object store. Theirs is faster-whisper's
defaults with Whisper small, in int8 and with word times. Each side has one thread, and they run at once.
Only the first model's loading is left out: ours is charged for each Whisper that it falls back on.
"""

import argparse
import asyncio
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein
from whisper_normalizer.english import EnglishTextNormalizer

from app.models.messages import Word
from app.models.subtitles import text_of
from app.runtime.logs import configure_logs
from app.settings import load_settings
from app.speech import models
from app.text.scripts import plain_terms
from app.text.transcripts import omissions
from benchmarks import corpus
from benchmarks.real_names import names_found
from benchmarks.real_speakers import speakers_right
from benchmarks.stages import our_stages

normalised = EnglishTextNormalizer()


class Result(NamedTuple):
    cpu_s: float
    words: list[Word]


@cache
def their_model(name):
    from faster_whisper import WhisperModel

    folder = models.get_model(name, load_settings().cache_dir).folder
    return WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=1)


def words_from(segments):
    return [
        Word(text=one.word, start_ms=int(one.start * 1000), end_ms=int(one.end * 1000), confidence=one.probability)
        for segment in segments
        for one in segment.words
    ]


def theirs(name, clip):
    whisper = their_model(name)
    started = time.process_time()
    words = words_from(whisper.transcribe(clip.samples, word_timestamps=True)[0])
    return Result(time.process_time() - started, words)


def errors(clip, words):
    """Words missed, words added, and words in the reference."""
    texts = (clip.reference.replace("’", "'"), text_of(words))
    said, heard = (normalised(text).split() if clip.language == "en" else plain_terms(text) for text in texts)
    edits = [edit.tag for edit in Levenshtein.editops(said, heard)]
    return len(edits) - edits.count("insert"), edits.count("insert"), len(said)


def figures(clips, results):
    missed, added, said = map(sum, zip(*map(errors, clips, (result.words for result in results)), strict=True))
    cost = 60 * sum(result.cpu_s for result in results) / sum(clip.seconds for clip in clips)
    return 100 * missed / said, 100 * added / said, cost


def beside(clips, ours, others):
    pairs = zip(("missed", "added", "CPU s a minute"), figures(clips, ours), figures(clips, others), strict=True)
    return ", ".join(f"{name} {one:.1f}/{other:.1f}" for name, one, other in pairs)


def report(folder, clips, ours, others, transcripts):
    names = [names_found(clips, [result.words for result in side]) for side in (ours, others)]
    print("Each pair is saidwhen/faster-whisper.")
    for at, (clip, transcript) in enumerate(zip(clips, transcripts, strict=True)):
        line = [f"{clip.name} ({clip.seconds:.0f} s, {'+'.join(transcript.languages)}, {transcript.model})"]
        line += [beside([clip], [ours[at]], [others[at]])]
        line += [f"{omissions.total_s(transcript.untranscribed):.0f} s listed as untranscribed"]
        if (own := names[0].clips[at]).names:
            other = names[1].clips[at]
            line += [
                f"of {own.names} names, spelt {own.as_spelt}/{other.as_spelt}, by sound {own.by_sound}/{other.by_sound}"
            ]
        if (rttm := folder / f"{clip.name}.rttm").exists():
            score = speakers_right(clip.samples, ours[at].words, rttm)
            line += [f"{score.found} of {score.true} speakers, {score.right:.0%} right, {score.unknown:.0%} unknown"]
        print("; ".join(line))
    for label, is_english in (("English", True), ("Other languages", False)):
        if rows := [at for at, clip in enumerate(clips) if (clip.language == "en") == is_english]:
            some, one, other = ([side[at] for at in rows] for side in (clips, ours, others))
            ratio = figures(some, other)[2] / figures(some, one)[2]
            minutes = sum(clip.seconds for clip in some) / 60
            print(f"{label}, {minutes:.1f} minutes: {beside(some, one, other)}, {ratio:.1f} times less CPU")
    for label, found in zip(("saidwhen", "faster-whisper"), names, strict=True):
        count, spelt, by_sound = (sum(getattr(c, n) for c in found.clips) for n in ("names", "as_spelt", "by_sound"))
        print(f"{label}: of {count} names, {spelt} spelt, {by_sound} by sound at {found.precision:.0%} precision")


async def main(options):
    configure_logs("warning")
    clips = [clip for clip in corpus.load(options.folder) if clip.name.startswith(options.only)]
    with ProcessPoolExecutor(options.their_processes, get_context("spawn")) as pool:
        pending = [pool.submit(theirs, options.model or "small", clip) for clip in clips]
        ours, transcripts = [], []
        async with our_stages(options.model) as run:
            for clip in clips:
                cpu_s, (message,) = await run([clip])
                ours.append(Result(cpu_s, message.transcript.words))
                transcripts.append(message.transcript)
            if options.no_speech:
                _, messages = await run([clip for clip in corpus.load(options.no_speech) if clip.language == "none"])
                worded, listed = (
                    sum(bool(getattr(m.transcript, n)) for m in messages) for n in ("words", "untranscribed")
                )
                print(
                    f"Of {len(messages)} clips of music and noise, {worded} got words, and {listed} have a stretch listed"
                )
        report(options.folder, clips, ours, [one.result() for one in pending], transcripts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="", help="one Whisper for both sides")
    parser.add_argument("--only", default="", help="the start of the recordings' names")
    parser.add_argument("--no-speech", type=Path, help="a folder with clips whose language is `none`")
    parser.add_argument("--their-processes", type=int, default=1)
    asyncio.run(main(parser.parse_args()))
