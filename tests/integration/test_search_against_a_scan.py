"""Generated queries over generated transcripts, compared with a plain scan that shares no code with the product."""

import random
from itertools import groupby

import pytest

from tests.support import messages
from tests.support.indexed import index
from tests.support.pipeline import Pipeline

chance = random.Random(7)
# No word ends in a way that makes it another's plural.
WORDS = sorted(
    {"".join(chance.choice("bdgklmrt") + chance.choice("aiu") for _ in range(chance.randint(2, 3))) for _ in range(500)}
)
PLANTED = [chance.sample(WORDS, chance.randint(2, 4)) for _ in range(40)]


def transcript():
    words = chance.choices(WORDS, k=chance.randint(5, 60))
    for phrase in chance.sample(PLANTED, chance.randint(0, 3)):
        at = chance.choice([0, len(words), chance.randrange(len(words))])
        words[at:at] = phrase
    return [word for word, _ in groupby(words)]  # A word said twice is a stammer.


SAID = {messages.video(n).id: (n, transcript()) for n in range(2000)}


def one_edit_apart(a, b):
    """Every word here has an even length, so an edit is one changed letter or two swapped."""
    places = [at for at in range(len(a)) if a[at] != b[at]] if len(a) == len(b) else None
    return places is not None and (len(places) < 2 or (places == [places[0], places[0] + 1] and sorted(a) == sorted(b)))


def leaf():
    """Its text, and a function from words to the spans that it matches."""
    word, phrase = chance.choice(WORDS), chance.choice(PLANTED)

    def where(test):
        return lambda words: [(at, at) for at, said in enumerate(words) if test(said)]

    return chance.choice(
        [
            (word.upper(), where(word.__eq__)),
            (f"{word[:3]}*", where(lambda said: said.startswith(word[:3]))),
            (f"{word}~1", where(lambda said: one_edit_apart(word, said))),
            *[
                (
                    f'"{" ".join(phrase)}"',
                    lambda w: [
                        (at, at + len(phrase) - 1) for at in range(len(w)) if w[at : at + len(phrase)] == phrase
                    ],
                )
            ]
            * 2,
        ]
    )


def near():
    (left_text, left), (right_text, right), distance = leaf(), leaf(), chance.randint(0, 12)

    def spans(words):
        found = []
        for earlier, later in ((left(words), right(words)), (right(words), left(words))):
            for first, last in earlier:
                following = [span for span in later if 0 <= span[0] - last - 1 <= distance]
                found += [(first, min(following)[1])] if following else []
        return found

    return f"{left_text} NEAR/{distance} {right_text}", spans


def query(depth=0):
    """Its text, and a function from words to whether it matches and the spans to show."""
    if depth == 2 or chance.random() < 0.4:
        text, spans = near() if chance.random() < 0.25 else leaf()
        return f"({text})", lambda words: (bool(found := spans(words)), found)
    (a_text, a), (b_text, b), operator = (
        query(depth + 1),
        query(depth + 1),
        chance.choice([" OR ", " AND ", " ", " -", " NOT "]),
    )

    def scan(words):
        (in_a, a_spans), (in_b, b_spans) = a(words), b(words)
        if operator in (" -", " NOT "):
            return in_a and not in_b, a_spans
        return (in_a or in_b) if operator == " OR " else (in_a and in_b), a_spans + b_spans

    # What is excluded from an exclusion would be shown, so exclusions hold no others.
    if operator in (" -", " NOT ") and (" -" in b_text or " NOT " in b_text):
        return query(depth)
    return f"({a_text}{operator}{b_text})", scan


def times(spans):
    said = sorted({at for first, last in spans for at in range(first, last + 1)})
    starts, ends = [at for at in said if at - 1 not in said], [at for at in said if at + 1 not in said]
    return [(start / 2, round(end / 2 + 0.4, 2)) for start, end in zip(starts, ends, strict=True)]


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, opensearch={"shards": 2}) as own:
        spoken = (
            (n, " ".join(word + chance.choice(["", "", ",", ";"]) for word in words)) for n, words in SAID.values()
        )
        index(own, [messages.transcribed(messages.video(n), text) for n, text in spoken])
        yield own.start("api")


def every_hit(pipeline, text, **params):
    page = {"next_cursor": ""}
    while page["next_cursor"] is not None:
        page = pipeline.get("/v1/search", q=text, limit=100, cursor=page["next_cursor"], **params)
        yield from page["hits"]


def test_queries_find_the_same_videos_at_the_same_times(own):
    with_matches = 0
    for _ in range(200):
        text, scan = query()
        results = {video_id: scan(words) for video_id, (_, words) in SAID.items()}
        expected = {video_id: times(spans) for video_id, (matches, spans) in results.items() if matches}

        hits = list(every_hit(own, text, sort=chance.choice(["relevance", "recency"])))

        assert sorted(hit["id"] for hit in hits) == sorted(expected), text
        for hit in hits:
            found = [(moment["start_s"], moment["end_s"]) for moment in hit["moments"]]
            assert (found, hit["moment_count"]) == (expected[hit["id"]][:10], len(expected[hit["id"]])), text
        with_matches += bool(expected)
    assert with_matches > 130


def test_paging_by_recency_leaves_nothing_open_on_the_server(own):
    hits = every_hit(own, "")

    assert len({next(hits)["id"] for _ in range(450)}) == 450
    assert own.open_snapshots() == 0


def test_an_export_is_whole_and_from_one_moment(own):
    with own.http.stream("GET", "/v1/export", params={"format": "jsonl"}) as response:
        lines = response.iter_lines()
        next(lines)
        index(own, [messages.transcribed(messages.video("late", at=messages.START.replace(year=2001)), "late")])
        assert 1 + sum(1 for _ in lines) == 2000
    own.eventually(lambda: own.open_snapshots() == 0)


def test_an_export_is_closed_when_the_client_goes_away(own):
    index(own, [messages.transcribed(messages.video(f"long{n}"), "echo pause " * 200) for n in range(450)])

    with own.http.stream("GET", "/v1/export", params={"q": "echo"}) as response:
        next(chunks := response.iter_raw())
        assert own.open_snapshots() > 0
        chunks.close()

    own.eventually(lambda: own.open_snapshots() == 0)
