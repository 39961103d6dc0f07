"""What was misheard, what ranks first, and answers that can be trusted."""

import csv
import io
from datetime import timedelta

import pytest

from app.models import clock
from app.models.messages import Discovered
from app.search.index.mapping import INDEX_FORMAT
from app.search.index.parts import progress_update
from tests.support import messages
from tests.support.indexed import index, write
from tests.support.pipeline import Pipeline

SPOKEN = {
    "exact": "After a long day of many other things we finally spoke to Ramaswamy about it all",
    "misheard": "Then Ramoswani spoke, and Ramoswani left",
    "again": "We met Ramoswani there",
    "split": "We met Rama Swami there",
    "both": "First Ramoswani came, then Ramaswamy left",
    "chad": "We asked Chad Way about it",
    "kyiv": "They flew to Kyiv today",
    "crossing": "I am not. Guilty people run. I am not. Guilty people hide.",
    "plea": "After a long day in court with the jury he told everyone there I am not guilty of this",
    "mixed": "I am not. Guilty people lie, and I am not guilty",
    "typo": "The centrel banc is shut",
}


def said(name, text, **fields):
    return messages.transcribed(messages.video(name, **fields), text)


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers) as own:
        index(own, [said(name, text) for name, text in SPOKEN.items()])
        yield own.start("api")


def titles(pipeline, q, **params):
    return [hit["title"] for hit in pipeline.hits(q, **params)]


@pytest.mark.parametrize(
    ("q", "title", "quote"),
    [
        ("sounds:Chadwick", "chad", "Chad Way"),
        ("sounds:kiev", "kyiv", "Kyiv"),
        ('sounds:"flew to Kiev"', "kyiv", "flew to Kyiv"),
        ("sounds:Kiev NEAR/2 today", "kyiv", "Kyiv today"),
        ("sounds:Киев", "kyiv", "Kyiv"),
    ],
)
def test_sounds_finds_a_name_however_it_was_heard(own, q, title, quote):
    (hit,) = own.hits(q)

    assert (hit["title"], [(m["quote"], m["kind"]) for m in hit["moments"]]) == (title, [(quote, "sounds_like")])


def test_sound_alikes_rank_after_the_name_itself_in_videos_and_in_moments(own):
    hits = own.hits("sounds:Ramaswamy")

    assert {hit["title"] for hit in hits[:2]} == {"exact", "both"}
    assert {hit["title"] for hit in hits[2:]} == {"misheard", "again", "split"}
    (both,) = (hit for hit in hits if hit["title"] == "both")
    assert [(m["quote"], m["kind"]) for m in both["moments"]] == [("Ramaswamy", "said"), ("Ramoswani", "sounds_like")]


def test_sounds_works_in_the_timeline_exports_and_exclusions(own):
    rows = list(csv.DictReader(io.StringIO(own.cli("export", "sounds:Kiev").stdout.removeprefix("\ufeff"))))

    assert [(row["quote"], row["kind"]) for row in rows] == [("Kyiv", "sounds_like")]
    assert sum(period["count"] for period in own.get("/v1/timeline", q="sounds:Ramaswamy")["periods"]) == 5
    assert titles(own, "met -sounds:Ramaswamy") == []


def test_an_answer_offers_what_was_also_heard_but_never_counts_it(own):
    results = own.get("/v1/search", q="Ramaswamy")

    assert results["total"] == 2
    assert {one["text"]: one["videos"] for one in results["also_heard_as"]} == {"Ramoswani": 4, "Rama Swami": 3}
    (added,) = (one["query"] for one in results["also_heard_as"] if one["text"] == "Ramoswani")
    assert set(titles(own, added)) == {"exact", "both", "misheard", "again"}
    assert [one["text"] for one in own.get("/v1/search", q=added)["also_heard_as"]] == ["Rama Swami"]
    assert own.get("/v1/search", q="Ramaswamy", language="de")["also_heard_as"] == []
    assert own.get("/v1/search", q="today said:Kiev")["also_heard_as"][0]["query"] == 'today said:(Kiev OR "Kyiv")'
    assert """Kyiv (1)  saidwhen search 'Kiev OR "Kyiv"'""" in own.cli("search", "Kiev").stdout


def test_one_common_spelling_does_not_hide_a_rare_one(own):
    index(own, [said(f"z{n}", "Then Zelenski spoke") for n in range(30)] + [said("z", "Then Salinsky spoke")])

    offered = own.get("/v1/search", q="Zelensky")["also_heard_as"]

    assert [(one["text"], one["videos"]) for one in offered] == [("Zelenski", 30), ("Salinsky", 1)]


def test_a_phrase_across_a_sentences_end_is_marked_and_ranks_after(own):
    hits = {hit["title"]: hit for hit in own.hits('"I am not guilty"')}

    assert list(hits)[-1] == "crossing"
    assert {title: [m["crosses_sentence"] for m in hit["moments"]] for title, hit in hits.items()} == {
        "plea": [False],
        "mixed": [False, True],
        "crossing": [True, True],
    }


def test_a_phrase_can_be_fuzzy(own):
    assert titles(own, '"central bank"') == []
    assert titles(own, '"central bank"~') == titles(own, '"central bank"~1') == ["typo"]
    assert "NEAR" in own.http.get("/v1/search", params={"q": '"central bank"~5'}).json()["detail"]


def test_the_longest_queries_are_answered(own):
    words = [f"{first}{second}lighthousekeeper" for first in "bcdfgh" for second in "aeio"]
    halves = [" OR ".join(words[:12]), " OR ".join(words[12:])]
    index(own, [said("long", " ".join(words * 2))])

    for q in (
        " ".join(words),
        "({}) NEAR/3 ({})".format(*halves),
        f'"{" ".join(words * 2)}"',
        f"sounds:({' '.join(words)})",
    ):
        assert titles(own, q) == ["long"], q


@pytest.mark.parametrize(("count", "limit"), [(24, 5), (330, 60)])
def test_each_hit_comes_once_while_videos_arrive_and_change(own, count, limit):
    word = f"walrus{'x' * (limit // 60)}"
    videos = [said(f"{word}#{n}", f"{word} " * (1 + n % 7) + "ice " * (n % 5), title="-") for n in range(count)]
    index(own, videos)
    seen, cursor = [], ""
    for turn in range(count):
        page = own.get("/v1/search", q=word, limit=limit, cursor=cursor)
        seen += [hit["id"] for hit in page["hits"]]
        assert turn or own.open_snapshots() == 0
        if not (cursor := page["next_cursor"]):
            break
        arrivals = [said(f"{word}{turn}-{n}", word if n < 2 else "unrelated " * 50, title="-") for n in range(20)]
        changed = messages.transcribed(videos[turn * 5 % count].video, f"{word} " * 40, at=clock.now())
        index(own, [*arrivals, changed])

    assert len(seen) == len(set(seen))
    assert {one.video.id for one in videos} <= set(seen)
    assert own.open_snapshots() == 0


def test_no_hits_says_what_was_searched_what_was_not_and_first_what_the_filters_hide(own):
    recent = {"at": clock.now() - timedelta(hours=1), "channel": "recent"}
    refused = said("refused", "", **recent)
    refused = refused.model_copy(
        update={"transcript": refused.transcript.model_copy(update={"outcome": "language_not_allowed"})}
    )
    index(own, [said("new", "Nothing much", **recent), refused])
    write(own, [progress_update(Discovered(video=messages.video("queued", **recent)))])

    nothing = own.get("/v1/search", q="Kyiv", channel="recent")["nothing_found"]

    assert nothing["summary"] == (
        "The filters hide 1 video that matches. Not found in 1 video that passes the filters. Not looked at: "
        "the speech of 1 video not transcribed yet, 1 video in a language that is not transcribed."
    )
    assert (nothing["hidden_by_filters"], nothing["searched"], nothing["not_searched"]["unfinished"]) == (1, 1, 1)
    assert own.cli("search", "Kyiv", "--channel", "recent").stdout.startswith(nothing["summary"])
    assert own.get("/v1/search", q="Kyiv")["nothing_found"] is None


def test_an_index_of_an_earlier_release_is_rebuilt_by_itself_while_search_answers(servers):
    with Pipeline(servers) as old:
        old.store_finished(*(said(n, "Three people came") for n in range(300)))
        old.start("index", "api").eventually(lambda: old.get("/v1/search", q="3")["total"] == 300)
        for name, about in old.get(f"{servers.opensearch}/{old.names.index}/_mapping").items():
            meta = about["mappings"]["_meta"]
            assert meta.pop("format") == INDEX_FORMAT
            old.http.put(f"{servers.opensearch}/{name}/_mapping", json={"_meta": meta}).raise_for_status()
        old.eventually(lambda: old.get("/v1/search")["covers"]["rebuilding"])
        totals = set()

        def is_rebuilt():
            results = old.get("/v1/search", q="people")
            totals.add(results["total"])
            return not results["covers"]["rebuilding"]

        old.spawn("operate")
        old.eventually(is_rebuilt)

        assert totals == {300}
        assert [one["kind"] for one in old.get("/v1/operations")["operations"]] == ["reindex"]
