"""Whether a search by meaning finds the right passage, and what its vectors cost.

python -m benchmarks.meaning CORPUS PUBLIC [tune]

CORPUS/calls has calls from Earnings-21, as recognisers heard them. PUBLIC has clones of two GitHub repositories:
google-deepmind/xquad, and stdlib-js/datasets-sotu for the State of the Union addresses.

meaning_queries.tsv is model-labelled. Sentences were drawn at random from the calls and the addresses, those that say
nothing of their own were passed over, and a model wrote a short query for each in English, and one in another language.
The English shuns the sentence's own words; the other is nearer to a translation. XQuAD's questions were written and
translated by people. The passages' shape was chosen on `tune`: the addresses before 1981, and XQuAD's even articles.
A passage is right if it shares half of its time with the sentence, or half of the sentence's.
"""

import csv
import gzip
import json
import re
import shelve
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from app.meaning.embedder import Embedder, get_model
from app.meaning.passages import passages_of
from app.models.ids import digest
from app.models.messages import Word
from app.settings import load_settings
from app.text.transcripts.reading import read_words

WORD_MS = 400  # For written text: 150 words a minute.
XQUAD_LANGUAGES = ("de", "es", "ru", "zh", "ar", "hi", "tr", "vi", "el", "ro", "th")


class Query(NamedTuple):
    group: str
    text: str
    video: str
    first_word: int
    last_word: int


def spoken(text):
    return [
        Word(text=f" {word}", start_ms=at * WORD_MS, end_ms=(at + 1) * WORD_MS, confidence=1)
        for at, word in enumerate(text.split())
    ]


def speeches(corpus, public, half):
    first, after = ("1962", "1981") if half == "tune" else ("1982", "2022")
    files = [file for file in sorted(public.glob("datasets-sotu/data/*.txt")) if first <= file.name < after]
    calls = [] if half == "tune" else sorted(corpus.glob("calls/*.gz"))
    heard = {file.name[:7]: read_words(gzip.decompress(file.read_bytes())) for file in calls}
    return heard | {file.name[:4]: spoken(file.read_text("utf-8")) for file in files}


def labelled_queries():
    with Path(__file__).with_name("meaning_queries.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            source = "addresses" if len(row["video"]) == 4 else "calls"
            place = row["video"], int(row["first_word"]), int(row["last_word"])
            yield Query(f"Model-labelled, paraphrase: {source}", row["paraphrase"], *place)
            yield Query(f"Model-labelled, another language: {source}", row["other_language"], *place)


def xquad(public, half):
    """Each article as a video, and one half's questions: in English, and in the other languages by turns."""
    articles = {
        language: json.loads((public / "xquad" / f"xquad.{language}.json").read_bytes())["data"]
        for language in ("en", *XQUAD_LANGUAGES)
    }
    translated = [
        {
            qa["id"]: qa["question"]
            for article in articles[language]
            for part in article["paragraphs"]
            for qa in part["qas"]
        }
        for language in XQUAD_LANGUAGES
    ]
    videos, queries = {}, []
    for number, article in enumerate(articles["en"]):
        text = ""
        for part in article["paragraphs"]:
            for qa in part["qas"] if number % 2 == (half == "report") else ():
                at = qa["answers"][0]["answer_start"]
                ends = [
                    0,
                    *(end.end() for end in re.finditer(r"[.?!]\s+(?=[A-Z])", part["context"])),
                    len(part["context"]),
                ]
                sentence = max(end for end in ends if end <= at), min(end for end in ends if end > at)
                first, after = (len((text + part["context"][:end]).split()) for end in sentence)
                place = article["title"], first, after - 1
                queries.append(Query("XQuAD, question in English", qa["question"], *place))
                queries.append(
                    Query("XQuAD, another language", translated[len(queries) % len(translated)][qa["id"]], *place)
                )
            text += part["context"] + " "
        videos[article["title"]] = spoken(text)
    return videos, queries


def unit_vectors(embedder, model, texts):
    """Kept between runs, since ten thousand take minutes."""
    with shelve.open(Path(tempfile.gettempdir(), f"saidwhen-vectors-{model.folder.name}")) as kept:
        for text in texts:
            if digest(text) not in kept:
                kept[digest(text)] = embedder.embed([text])[0]
        vectors = np.array([np.frombuffer(kept[digest(text)], np.int8) for text in texts], np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def ranks(embedder, model, videos, queries):
    """For each query, the place of the first right passage among them all, from 1. Also how many passages there are."""
    passages = [(name, passage) for name, words in videos.items() for passage in passages_of(words)]
    vectors = unit_vectors(embedder, model, [passage.text for _, passage in passages])
    names = np.array([name for name, _ in passages])
    starts, ends = np.array([(passage.start_ms, passage.end_ms) for _, passage in passages]).T
    found = []
    for query, vector in zip(queries, unit_vectors(embedder, model, [query.text for query in queries]), strict=True):
        start, end = videos[query.video][query.first_word].start_ms, videos[query.video][query.last_word].end_ms
        shared = np.minimum(ends, end) - np.maximum(starts, start)
        is_right = (names == query.video) & (2 * shared >= np.minimum(ends - starts, end - start))
        scores = vectors @ vector
        found.append(1 + (scores > scores[is_right].max(initial=-1)).sum())
    return np.array(found), len(passages)


def report(corpus, public, half="report", name=""):
    """Prints the figures, and returns the CPU seconds for a minute of speech."""
    model = get_model(name or load_settings().meaning.model, load_settings().cache_dir)
    before_mb = psutil.Process().memory_info().rss / 1e6
    embedder = Embedder(model)
    embedder.embed(["A first text sets up the buffers."])
    added_mb = psutil.Process().memory_info().rss / 1e6 - before_mb
    videos = speeches(corpus, public, half)
    words = next(iter(videos.values()))[:3000]
    started = time.process_time()
    count = len(embedder.embed([passage.text for passage in passages_of(words)]))
    cpu_s = (time.process_time() - started) / (len(words) / 150)
    print(
        f"A minute of 150 words: {cpu_s:.2f} CPU s, {count * 150 / len(words):.1f} vectors of {model.dimensions} bytes. The model adds {added_mb:.0f} MB"
    )

    articles, questions = xquad(public, half)
    queries = [query for query in labelled_queries() if query.video in videos] + questions
    found, count = ranks(embedder, model, videos | articles, queries)
    print(f"Among {count:,} passages, the right one is first, in the first five, and in the first twenty, for:")
    groups = {query.group for query in queries}
    for group in sorted(groups | {group.partition(":")[0] for group in groups}):
        own = found[[query.group.startswith(group) for query in queries]]
        print(f"  {group}: {np.mean(own == 1):.0%}, {np.mean(own <= 5):.1%} and {np.mean(own <= 20):.0%} of {len(own)}")
    return cpu_s


if __name__ == "__main__":
    report(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
