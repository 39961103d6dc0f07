"""Queries as people type them, and what comes with the answer."""

import csv
import io
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.models import clock
from tests.support import messages
from tests.support.indexed import index
from tests.support.messages import START
from tests.support.pipeline import Pipeline

SPOKEN = {
    "bank": ("en", "The central bank's chief said: don't panic. Policies change. That's new."),
    "banks": ("en", "Central banks and children love the café in São Paulo, the news says"),
    "code": ("en", "We moved from C++ to C# at 12:30 after COVID-19, see example.com/a-b for 1,000 reasons or 3.5"),
    "plain c": ("en", "Vitamin C costs 3 dollars, says Don Zelenskyy"),
    "de": ("de", "Die Häuser an der Straße"),
    "fr": ("fr", "L'économie et les journaux"),
    "es": ("es", "Las luces de las ciudades"),
    "ru": ("ru", "Новые книги и ёлка"),
    "hi": ("hi", "भारतीय रिज़र्व बैंक ने कहा"),
    "zh": ("zh", "今天|中央|銀行|宣布|降息。"),
    "ja": ("ja", "新しい|コンピューター|ウイルス|が|東京|で"),
    "ko": ("ko", "한국은행이 금리를 올렸다"),
}


@pytest.fixture(scope="module")
def own(servers):
    def said(name, text, language="en", *, copy_of=None, **fields):
        return messages.transcribed(messages.video(name, **fields), text, language, copy_of=copy_of)

    feed = {"source_kind": "feed", "source_id": "f" * 20, "channel": "Daily Brief"}
    with Pipeline(servers) as own:
        videos = [said(name, text, language) for name, (language, text) in SPOKEN.items()]
        videos += [
            said(f"day{n}", "storm" if n != 1 else "calm", at=START + timedelta(days=10 + n // 2), **feed)
            for n in range(4)
        ]
        videos += [
            said(
                "today",
                "storm " * 30 + "warning",
                at=clock.now(),
                page_url="https://www.youtube.com/watch?v=abcdefghijk",
            ),
            said("original", "a viral claim"),
            said("repost", "a viral claim", copy_of=messages.video("original").id),
            said("sheet", "@ledger =1+1", title='=HYPERLINK("x");-2', channel="+1"),
        ]
        index(own, videos)
        yield own.start("api")


def titles(pipeline, q, **params):
    return {hit["title"] for hit in pipeline.hits(q, **params)}


@pytest.mark.parametrize(
    ("q", "expected", "quote"),
    [
        ("“CENTRAL BANK”", {"bank"}, "central bank's"),
        ('"central bank', {"bank"}, "central bank's"),
        ("«central banks»", {"banks"}, "Central banks"),
        ("bank central", {"bank", "banks"}, None),
        ('"bank central"', set(), None),
        ("don’t", {"bank"}, "don't"),
        ("dont", {"bank"}, "don't"),
        ("don", {"plain c"}, "Don"),
        ("policy", {"bank"}, "Policies"),
        ("child", {"banks"}, "children"),
        ("news", {"banks"}, "news"),
        ("cafe\u0301 sao", {"banks"}, "café"),
        ("C++", {"code"}, "C++"),
        ("c#", {"code"}, "C#"),
        ("said:c", {"plain c"}, "C"),
        ("covid-19", {"code"}, "COVID-19,"),
        ("covid-1*", {"code"}, "COVID-19,"),
        ("12:30", {"code"}, "12:30"),
        ("1000", {"code"}, "1,000"),
        ("said:3", {"plain c"}, "3 dollars,"),
        ("example.com/a-b", {"code"}, "example.com/a-b"),
        ("https://www.youtube.com/watch?v=abcdefghijk", {"today"}, None),
        ("Zelensky~", {"plain c"}, "Zelenskyy"),
        ("haus STRASSE", {"de"}, "Häuser"),
        ("economie", {"fr"}, "L'économie"),
        ("journal", {"fr"}, "journaux"),
        ("luz ciudad", {"es"}, "luces"),
        ("книга елка", {"ru"}, "книги"),
        ("बैंक", {"hi"}, "बैंक"),
        ("中央银行", {"zh"}, "中央銀行"),
        ("「银行中央」", set(), None),
        ("ｳｲﾙｽ 東京", {"ja"}, "ウイルス"),
        ("한국은행", {"ko"}, "한국은행이"),
        ("panic NEAR/1 policy", {"bank"}, "panic. Policies"),
        ("(chief OR boss) near/2 panic", {"bank"}, "chief said: don't panic."),
        ("chief NEAR/1 panic", set(), None),
        ("central -children & panic?", {"bank"}, "central"),
        ("reasons or", {"code"}, "reasons or"),
        ("Title: banks said:love", {"banks"}, "love"),
        ('channel:"daily brief" calm', {"day1"}, "calm"),
        ("storm NOT source:feed lang:EN", {"today"}, None),
    ],
)
def test_queries_work_as_people_type_them(own, q, expected, quote):
    hits = own.hits(q)

    assert {hit["title"] for hit in hits} == expected
    assert quote is None or hits[0]["moments"][0]["quote"] == quote


@pytest.mark.parametrize(
    ("q", "position", "words"),
    [
        ("rates OR OR bank", 9, "cannot stand here"),
        ("(rates", 6, "never closed"),
        ("rates AND", 9, "ends where"),
        ("rates b*", 6, "two characters"),
        ("a NEAR/2 (bank city)", 2, "Each side"),
        ("a NEAR/999 b", 2, "at most 100"),
        ("lang:english", 5, "language code"),
        ("?!", 0, "no letters"),
        ("w " * 25, 48, "at most 24"),
        ("x" * 1001, 1000, "at most 1000"),
        ("-(" * 12 + "a" + ")" * 12, 20, "nested"),
    ],
)
def test_a_query_that_cannot_be_understood_is_refused_at_the_place(own, q, position, words):
    refusal = own.http.get("/v1/search", params={"q": q})

    assert (refusal.status_code, refusal.json()["position"]) == (400, position)
    assert words in refusal.json()["detail"]


def test_the_largest_query_allowed_is_answered(own):
    assert titles(own, " OR ".join(f"{letter}aliche" for letter in "abcdefghijklmnopqrstuvw") + " OR journal") == {"fr"}


PIECES = [
    '"',
    "(",
    ")",
    " ",
    " OR ",
    " AND ",
    " NOT ",
    "-",
    " NEAR/3 ",
    "*",
    "~",
    "title:",
    "lang:",
    "source:",
    "bank",
    "a-b",
    "中",
    "\\",
    "http://",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join))
def test_any_query_text_gives_200_or_400(own, q):
    assert own.http.get("/v1/search", params={"q": q}).status_code in (200, 400)


def test_filters_facets_and_order(own):
    day = (START + timedelta(days=10)).date().isoformat()
    results = own.get("/v1/search", q="storm", sort="recency")

    assert [hit["title"] for hit in results["hits"]][::3] == ["today", "day0"]
    assert own.hits("storm")[0]["title"] == "today"
    assert {name: {v["value"]: v["count"] for v in values} for name, values in results["facets"].items()} == {
        "language": {"en": 4},
        "source": {"f" * 20: 3},
        "source_kind": {"feed": 3, "upload": 1},
        "channel": {"Daily Brief": 3},
        "tag": {},
        "entity": {},
        "label": {},
        "meta": {},
    }
    assert titles(own, "storm", since="24h") == titles(own, "storm", min_duration_s=10) == {"today"}
    assert titles(own, "", since=day, until=day) == {"day0", "day1"}
    assert titles(own, "storm", state="failed") == set()


def test_the_timeline_gives_counts_and_shares(own):
    since = (START + timedelta(days=9)).date()

    periods = own.get("/v1/timeline", q="storm", interval="day", since=since, until=since + timedelta(days=3))[
        "periods"
    ]

    assert [(period["count"], period["total"], period["share"]) for period in periods] == [
        (0, 0, 0),
        (1, 2, 0.5),
        (2, 2, 1),
        (0, 0, 0),
    ]


def test_the_timeline_compares_queries_in_the_readers_days_over_the_span_of_their_matches(own):
    dates = {
        "old": "1961-01-20T17:00Z",
        "evening": "2026-12-01T02:00Z",
        "day": "2026-12-01T00:00Z",
        "later": "2026-12-03T15:00Z",
    }
    texts = {"old": "gazebo", "evening": "pagoda and pagoda", "day": "pagoda or yurt", "later": "yurt"}
    now = clock.now()
    videos = {
        name: messages.video(name, at=now, published_at=datetime.fromisoformat(date)) for name, date in dates.items()
    }
    index(own, [messages.transcribed(videos[name], text) for name, text in texts.items()])
    asked = {"q": ["pagoda", "yurt"], "time_zone": "America/New_York"}

    periods = own.get("/v1/timeline", **asked)["periods"]

    assert [(period["start"], period["counts"]) for period in periods] == [
        ("2026-11-30T00:00:00-05:00", [1, 0]),
        ("2026-12-01T00:00:00-05:00", [1, 1]),
        ("2026-12-02T00:00:00-05:00", [0, 0]),
        ("2026-12-03T00:00:00-05:00", [0, 1]),
    ]
    assert [period["count"] for period in own.get("/v1/timeline", **asked, by="mentions")["periods"]] == [2, 1, 0, 0]
    for zone in ("America/New_York", "Pacific/Auckland", "Pacific/Honolulu"):
        assert videos["day"].id in own.found("pagoda", since="2026-12-01", until="2026-12-01", time_zone=zone)
    assert [period["end"] for period in own.get("/v1/timeline", q="gazebo")["periods"]] == ["1961-01-21T00:00:00Z"]
    assert own.http.get("/v1/timeline", params={"q": list("abcdef")}).status_code == 400
    assert "2026-12-03" in own.cli("timeline", "pagoda", "yurt", "--by", "mentions").stdout


def test_a_moment_links_to_its_second_and_one_call_lists_them_all(own):
    (hit,) = own.hits("warning")

    assert hit["moments"][0]["url"] == "https://www.youtube.com/watch?v=abcdefghijk&t=15s"
    assert hit["moments"][0]["confidence"] == 0.9
    index(own, [messages.transcribed(messages.video("many"), "tick tock " * 40)])
    (hit,) = own.hits("tick")
    assert (len(hit["moments"]), hit["moment_count"]) == (10, 40)
    assert [m["start_s"] for m in own.get(f"/v1/videos/{hit['id']}/moments", q="tick")["moments"]] == list(range(40))


def test_re_uploads_collapse_under_the_original_unless_only_they_match(own):
    (hit,) = own.hits("viral")

    assert (hit["title"], hit["copy_count"], [copy["title"] for copy in hit["copies"]]) == ("original", 1, ["repost"])
    assert titles(own, "viral title:repost") == {"repost"}
    assert titles(own, "viral", collapse=False) == {"original", "repost"}


def test_exported_cells_stay_text_in_a_spreadsheet(own):
    (row,) = csv.DictReader(io.StringIO(own.cli("export", "ledger").stdout.removeprefix("\ufeff")))

    assert (row["title"], row["channel"], row["quote"]) == ('\'=HYPERLINK("x");-2', "'+1", "'@ledger")
    assert float(row["start_s"]) == 0


def test_schemathesis_finds_no_server_error(own, tmp_path):
    """Last, since it reindexes. Calls that fetch an address are left out, because it would make addresses up."""
    options = "--checks not_a_server_error --max-examples 12 --seed 1 --phases examples,coverage,fuzzing"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{own.url}/openapi.json", *options.split()]
    command += ["--suppress-health-check", "all", "--header", "Prefer: respond-async"]
    command += ["--exclude-name-regex", "(POST|PATCH) /v1/(sources$|alerts)"]
    own.start("enrich", "operate")

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-4000:]
    assert own.events("operate", "the operation failed") == []
