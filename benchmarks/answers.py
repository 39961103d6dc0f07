"""How well and how quickly questions are answered and names are found, through the API.

python -m benchmarks.answers CORPUS PUBLIC [--parts hearings paraphrases names hours short]

CORPUS/calls has calls from Earnings-21, as recognisers heard them. PUBLIC has clones of Yale-LILY/QMSum,
revdotcom/speech-datasets, and the two that benchmarks.meaning needs. The ranking's weights were chosen on QMSum's
Committee/train and on that benchmark's `tune` half. These figures are from Committee/val and its other half.

`hours` and `short` cut their videos from all that real speech. It is 100 hours, so each word is in ten videos or more.
The names of the short ones are drawn from a Zipf distribution.
"""

import argparse
import ast
import csv
import gzip
import json
import random
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import timedelta
from functools import cache
from itertools import accumulate, repeat
from multiprocessing import get_context
from pathlib import Path

import httpx
import numpy as np
from rapidfuzz.distance import Levenshtein

from app.meaning.embedder import Embedder, get_model, recipe_of
from app.meaning.passages import passages_of
from app.meaning.recogniser import Recogniser
from app.models.ids import digest
from app.models.messages import Track, TrackSpan
from app.search.index.parts import record_update, speech_update, track_update
from app.settings import load_settings
from app.text.entities import unified
from app.text.transcripts.reading import read_words
from app.text.transcripts.turns import turns_of
from benchmarks import meaning
from benchmarks.machine import percentiles
from tests.support import indexed, messages
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers

SIZES = {"opensearch": {"shards": 1, "refresh_interval_ms": 30_000}, "annotators": ["meaning"]}
NAME_TAGS = {"PERSON", "ORG", "GPE", "LOC", "FAC"}
SETTINGS = load_settings()
PLANTED = "Zephyr Dynamics"


@cache
def embedder():
    model = get_model(SETTINGS.meaning.model, SETTINGS.cache_dir)
    return Embedder(model), model


def with_vectors(videos):
    """The passages of each one's words."""
    passages = list(map(passages_of, videos))
    vectors = iter(meaning.unit_vectors(*embedder(), [one.text for own in passages for one in own]))
    return [
        [
            TrackSpan(start_ms=one.start_ms, end_ms=one.end_ms, text=one.text, vector=as_bytes(next(vectors)))
            for one in own
        ]
        for own in passages
    ]


def as_bytes(vector):
    return np.rint(vector * 127 / np.abs(vector).max()).astype(np.int8).tobytes()


def track(video, name, spans):
    version = f"{recipe_of(SETTINGS.meaning.model)}-0"
    return Track(video_id=video.id, name=name, revision=1, spans=spans, accepted_at=video.accepted_at, version=version)


def speech(video, words, speakers=()):
    message = messages.transcribed(video, "")
    record, turns = (
        messages.finished_record(message),
        track(video, "speakers", turns_of(words, speakers)) if speakers else None,
    )
    return speech_update(
        record, message.transcript, words, message.media, turns, record.finish.revision, finished_at=video.accepted_at
    )


def hearings_in(public, part):
    """Each one's words and their speakers, and the questions, with the times of the turns that answer each."""
    videos, questions = {}, []
    for file in sorted(public.glob(f"QMSum/data/Committee/{part}/*.json")):
        hearing = json.loads(file.read_bytes())
        turns = hearing["meeting_transcripts"]
        speakers = [turn["speaker"] for turn in turns for _ in turn["content"].split()]
        videos[file.stem] = meaning.spoken(" ".join(turn["content"] for turn in turns)), speakers
        starts_s = [
            count * meaning.WORD_MS / 1000
            for count in accumulate((len(turn["content"].split()) for turn in turns), initial=0)
        ]
        for asked in hearing["specific_query_list"]:
            spans = [
                (starts_s[int(first)], starts_s[min(len(turns), int(last) + 1)])
                for first, last in asked["relevant_text_span"]
            ]
            questions.append(("QMSum's hearings", asked["query"], file.stem, spans))
    return videos, questions


def score(servers, videos, questions, is_right):
    with Pipeline(servers, **SIZES) as pipeline:
        meant = with_vectors([words for words, _ in videos.values()])
        for (name, (words, speakers)), spans in zip(videos.items(), meant, strict=True):
            video = messages.video(name, "Recording")
            update = speech(video, words, speakers)
            update.merge(track_update(track(video, "meaning", spans)))
            indexed.write(pipeline, [update])
        pipeline.start("api")
        right = defaultdict(list)
        for group, text, name, spans in questions:
            found = pipeline.get("/v1/passages", q=text, limit=5)["passages"]
            right[group].append(
                [one["video_id"] == digest(name) and any(is_right(one, *span) for span in spans) for one in found]
            )
    for group, own in right.items():
        first, in_five = np.mean([any(one[:1]) for one in own]), np.mean([any(one) for one in own])
        print(
            f"{group}: the first is right for {first:.0%} of {len(own)}, and one of five for {in_five:.0%}", flush=True
        )


def shared_s(passage, start_s, end_s):
    return min(passage["end_s"], end_s) - max(passage["start_s"], start_s)


def hearings(servers, _corpus, public):
    score(servers, *hearings_in(public, "val"), lambda *times: shared_s(*times) > 0.01)


def paraphrases(servers, corpus, public):
    videos = meaning.speeches(corpus, public, "report")
    articles, asked = meaning.xquad(public, "report")
    queries = [query for query in meaning.labelled_queries() if query.video in videos] + asked[::7]
    videos |= articles

    def question(query):
        words = videos[query.video]
        span = words[query.first_word].start_ms / 1000, words[query.last_word].end_ms / 1000
        return query.group.partition(":")[0], query.text, query.video, [span]

    def shares_half(passage, start_s, end_s):
        return 2 * shared_s(passage, start_s, end_s) >= min(end_s - start_s, passage["end_s"] - passage["start_s"])

    score(servers, {name: (words, ()) for name, words in videos.items()}, list(map(question, queries)), shares_half)


def tagged_words(public, call):
    """The reference's words, and whether each is part of a name."""
    folder = public / "speech-datasets/earnings21/transcripts"
    kinds = json.loads((folder / f"wer_tags/{call}.wer_tag.json").read_bytes())
    with (folder / f"nlp_references/{call}.nlp").open() as file:
        rows = list(csv.DictReader(file, delimiter="|", quoting=csv.QUOTE_NONE))
    are_names = [
        any(kinds[tag]["entity_type"] in NAME_TAGS for tag in ast.literal_eval(row["wer_tags"])) for row in rows
    ]
    return [row["token"].lower() for row in rows], are_names


def names(_servers, corpus, public):
    """A name is real if most of its mentions stand where the reference has a tagged name, however they are spelt."""
    recogniser, counts = Recogniser(SETTINGS.entities.model, SETTINGS.cache_dir), []
    cpu_s = minutes = 0
    for file in sorted(corpus.glob("calls/*.gz")):
        words, (reference, are_names) = (
            read_words(gzip.decompress(file.read_bytes())),
            tagged_words(public, file.name[:7]),
        )
        started = time.process_time()
        found = recogniser.find([word.text for word in words], "en")
        mentions = unified(
            [TrackSpan(start_ms=first, end_ms=last, text=text, kind=kind) for first, last, text, kind in found]
        )
        cpu_s, minutes = cpu_s + time.process_time() - started, minutes + words[-1].end_ms / 60_000
        place_of = {}
        for step in Levenshtein.opcodes([word.text.strip(" .,?").lower() for word in words], reference):
            place_of |= {
                at: min(step.dest_start + at - step.src_start, len(reference) - 1)
                for at in range(step.src_start, step.src_end)
            }
        tagged = defaultdict(list)
        for one in mentions:
            tagged[one.text].append(any(are_names[max(0, place_of[one.start_ms] - 1) : place_of[one.end_ms] + 2]))
        commonest = [name for name, _ in Counter(one.text for one in mentions).most_common(10)]
        untagged = [name for name in commonest if np.mean(tagged[name]) < 0.5]
        counts.append(len(commonest) - len(untagged))
        print(f"{file.name[:7]}: {counts[-1]} of ten. Not tagged: {', '.join(untagged)}")
    print(
        f"{sum(count >= 8 for count in counts)} of {len(counts)} calls have eight or more; the mean is {np.mean(counts):.1f}. {cpu_s / minutes:.2f} CPU s a minute"
    )


@cache
def all_passages(corpus, public):
    videos = [words for part in ("train", "val") for words, _ in hearings_in(public, part)[0].values()]
    videos += [words for half in ("tune", "report") for words in meaning.speeches(corpus, public, half).values()]
    return [span for spans in with_vectors(videos) for span in spans]


def load(url, source, numbers):
    """One stretch of speech is analysed, and indexed under several IDs, with a little noise in its vectors."""
    lines = []
    for own, copies in zip(source, numbers, strict=True):
        words = meaning.spoken(" ".join(span.text for span in own))
        analysed = speech(messages.video("source"), words).parts["speech"]
        starts_ms = list(accumulate((len(span.text.split()) * meaning.WORD_MS for span in own), initial=0))
        vectors = np.array([np.frombuffer(span.vector, np.int8) for span in own])
        for number in copies:
            chance = np.random.default_rng(number)
            video = messages.video(
                number, f"Recording {number}", published_at=messages.START - timedelta(days=chance.uniform(0, 90))
            )
            update = record_update(messages.finished_record(messages.transcribed(video, "")), "en")
            update.parts["speech"] = replace(analysed, fields=analysed.fields | {"said_digest": str(number)})
            noisy = (as_bytes(vector) for vector in vectors + chance.normal(0, 3, vectors.shape))
            spans = [
                TrackSpan(start_ms=starts_ms[at], end_ms=starts_ms[at + 1], text=own[at].text, vector=vector)
                for at, vector in enumerate(noisy)
            ]
            named = [
                TrackSpan(start_ms=0, end_ms=400, text=f"Firm{rank % 50_000}", kind="organisation")
                for rank in chance.zipf(1.2, 3)
            ]
            update.merge(track_update(track(video, "meaning", spans)))
            update.merge(track_update(track(video, "entities", named)))
            lines += indexed.bulk_lines(update)
    content, headers = "\n".join(lines) + "\n", {"Content-Type": "application/x-ndjson"}
    assert not httpx.post(url, content=content, headers=headers, timeout=600, trust_env=False).json()["errors"]


def fill(pipeline, source, count, passages_each, copies, at_once):
    index = f"{pipeline.servers.opensearch}/{next(iter(pipeline.get(f'{pipeline.servers.opensearch}/{pipeline.names.index}')))}"
    starts = [number * passages_each % (len(source) - passages_each) for number in range(count // copies)]
    stretches = [source[start : start + passages_each] for start in starts]
    numbers = [range(first, first + copies) for first in range(0, count, copies)]
    batches = ([own[first : first + at_once] for first in range(0, len(own), at_once)] for own in (stretches, numbers))
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(load, repeat(f"{index}/_bulk"), *batches))
    pipeline.http.post(f"{index}/_refresh", timeout=900)
    pipeline.eventually(lambda: not pipeline.get(f"{index}/_stats")["_all"]["total"]["merges"]["current"], 1800)
    pipeline.http.post(f"{index}/_refresh", timeout=900)


def timed(pipeline, path, **params):
    started = time.perf_counter()
    pipeline.get(path, **params)
    return time.perf_counter() - started


def time_questions(pipeline, public, name):
    asked = [question[1] for question in hearings_in(public, "val")[1]] + [
        query.text for query in meaning.labelled_queries()
    ][::4]
    for text in random.Random(0).sample([question[1] for question in hearings_in(public, "train")[1]], 60):
        pipeline.get("/v1/passages", q=text)  # Until OpenSearch's code is compiled.
    print(
        f"Ten passages over {name}: {percentiles([timed(pipeline, '/v1/passages', q=text) for text in asked])}",
        flush=True,
    )


def hours(servers, corpus, public):
    with Pipeline(servers, **SIZES) as pipeline:
        fill(pipeline, all_passages(corpus, public), 1000, 250, 10, 1)
        time_questions(pipeline.start("api"), public, "1,000 hours")


def short(servers, corpus, public):
    with Pipeline(servers, **SIZES) as pipeline:
        fill(pipeline, all_passages(corpus, public), 100_000, 3, 10, 100)
        time_questions(pipeline.start("api"), public, "100,000 short videos")
        for number in range(4):
            video = messages.video(f"new {number}", published_at=messages.START - timedelta(hours=5 * number))
            update = speech(video, meaning.spoken(f"{PLANTED} opened plant number {number} today."))
            update.merge(
                track_update(
                    track(video, "entities", [TrackSpan(start_ms=0, end_ms=800, text=PLANTED, kind="organisation")])
                )
            )
            indexed.write(pipeline, [update])
        rising = [one["name"] for one in pipeline.get("/v1/entities", sort="rising", limit=5)["entities"]]
        print(
            f"A name in four of the last day's videos is at {rising.index(PLANTED) + 1 if PLANTED in rising else 'none'} of {rising}"
        )
        for sort in ("rising", "videos"):
            print(
                f"Names by {sort}: {percentiles([timed(pipeline, '/v1/entities', sort=sort, limit=5) for _ in range(10)])}"
            )


PARTS = {part.__name__: part for part in (hearings, paraphrases, names, hours, short)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("public", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    with running_servers(heap_mb=3072) as running:
        for part in options.parts:
            PARTS[part](running, options.corpus, options.public)
