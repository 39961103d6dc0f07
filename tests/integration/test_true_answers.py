"""Whose words a search gives, what it offers beside them, and what it advises when there are none."""

import os
import pty
import subprocess
import sys

import pytest

from app.models.messages import Alert
from app.search.alerts import Matcher
from tests.support import messages
from tests.support.indexed import index, write
from tests.support.turns import conversation

TOLLS = [
    ("Ada Quill", "Then raise the tolls."),
    ("Bo Wren", "Never, the tolls are too high."),
    ("Ada Quill", "High costs"),
]
TAG = "true-answers"


@pytest.fixture(scope="module")
def videos(pipeline):
    """The long one's speech is in a child document."""
    padding = [("Cy Finch", "We shall come back to this matter soon. " * 400)]
    updates = [
        conversation(name, turns, tags=[TAG]) for name, turns in (("brief", TOLLS), ("lengthy", TOLLS + padding))
    ]
    assert [bool(update.parts["speech"].bulk) for update in updates] == [False, True]
    write(pipeline, updates)
    return updates


@pytest.mark.parametrize(
    ("q", "expected"),
    [
        ("speaker:quill tolls", [("Ada Quill", "Then raise the tolls.")]),
        ("tolls -speaker:quill", [("Bo Wren", "Never, the tolls are too high.")]),
        ('"the tolls" NOT speaker:wren', [("Ada Quill", "Then raise the tolls.")]),
        ("(tolls NEAR/3 high) -speaker:quill", [("Bo Wren", "Never, the tolls are too high.")]),
        ("raise -speaker:nobody", [("Ada Quill", "Then raise the tolls.")]),
        ("speaker:quill", [("Ada Quill", "Then raise the tolls."), ("Ada Quill", "High costs")]),
        ("high", [("Bo Wren", "Never, the tolls are too high."), ("Ada Quill", "High costs")]),
        ('"tolls never"', [(None, "Ada Quill: Then raise the tolls. Bo Wren: Never, the tolls are too high.")]),
        ("raise -speaker:quill", []),
        ('"tolls never" -speaker:wren', []),
        ("tolls -(speaker:quill OR speaker:wren)", []),
        ("-speaker:quill", []),
    ],
)
def test_hits_counts_and_alerts_agree_on_whose_words_match(pipeline, videos, q, expected):
    hits = pipeline.hits(q, tag=TAG)
    periods = pipeline.get("/v1/timeline", q=q, tag=TAG, by="mentions")["periods"]
    alert = Alert(id="", name="", query=q, secret="", base_url="", created_at=messages.START)

    assert [[(one["speaker"], one["text"]) for one in hit["moments"]] for hit in hits] == [expected] * 2 * bool(
        expected
    )
    assert sum(period["count"] for period in periods) == 2 * len(expected)
    assert [Matcher(video.document()).is_about(alert) for video in videos] == [bool(expected)] * 2


def test_a_long_turn_is_begun_in_a_hit_and_whole_in_an_export(pipeline, videos):
    (hit,) = pipeline.hits("speaker:finch", tag=TAG)

    assert (len(hit["moments"][0]["text"].split()), hit["moments"][0]["text"][-1]) == (61, "…")
    assert (
        len(pipeline.get("/v1/export", q="speaker:finch", tag=TAG, format="jsonl")["moments"][0]["text"].split())
        == 3200
    )


@pytest.mark.parametrize(
    ("q", "advice", "instead"),
    [
        ("speakr:quill tolls", "Did you mean speaker:?", ["speaker:quill tolls"]),
        ('tolls Speakers:"Bo Wren"', "Did you mean speaker:?", ['tolls speaker:"Bo Wren"']),
        ("who:quill", "The fields are title, said,", []),
        ("speaker:Ada Quill tolls", "needs quotation marks", ['speaker:"Ada Quill" tolls']),
        ("tolls speaker:‘Bo Wren’", "needs quotation marks", ['tolls speaker:"Bo Wren"']),
        ('speaker:"Ada Wren" tolls', "No speaker is called “Ada Wren”", []),
        ("“tolls raise”", "straight or curly", ["tolls raise", 'sounds:"tolls raise"']),
        ("speaker:quill zeppelin", "Not found", []),
    ],
)
def test_an_empty_answer_says_what_may_have_been_meant(pipeline, videos, q, advice, instead):
    nothing = pipeline.get("/v1/search", q=q, tag=TAG)["nothing_found"]

    assert (advice in nothing["summary"], nothing["try_instead"]) == (True, instead), nothing["summary"]
    assert all(len(pipeline.found(one, tag=TAG)) == 2 for one in instead[:1])


def test_also_heard_counts_what_its_query_finds_and_is_silent_on_common_words(pipeline):
    lengthy = "We met Jeffrey Hinton. " + "We shall come back to this matter soon. " * 400  # In a child document.
    texts = ["We met Jeffrey Smith", lengthy, "So Geoffrey Hinton left", "The Super Bowl"]
    index(
        pipeline,
        [messages.transcribed(messages.video(f"heard {n}", tags=["heard"]), one) for n, one in enumerate(texts)],
    )

    def offers(q):
        offered = pipeline.get("/v1/search", q=q, tag="heard")["also_heard_as"]
        assert [one["videos"] for one in offered] == [len(pipeline.found(one["query"], tag="heard")) for one in offered]
        return [(one["text"], one["videos"]) for one in offered]

    assert offers("Geoffrey Hinton") == offers("geoffrey hinton") == [("Jeffrey", 2)]
    assert offers("Geoffrey") == [("Jeffrey", 3)]
    assert offers("Geoffrey Chaucer") == offers("supply") == offers("Supply") == offers("supper") == []


def test_a_facet_gives_as_many_values_as_are_asked_for(pipeline):
    index(
        pipeline, [messages.transcribed(messages.video(f"f{n}", channel=f"c{n}", tags=["f"]), "x") for n in range(12)]
    )

    assert len(pipeline.get("/v1/search", tag="f")["facets"]["channel"]) == 10
    assert len(pipeline.get("/v1/search", tag="f", facet_size=200)["facets"]["channel"]) == 12
    assert pipeline.http.get("/v1/search", params={"facet_size": 201}).status_code == 400


def with_speakers(pipeline, text, names):
    """Each says one word."""
    video_id = pipeline.spoken(text)
    spans = [{"start_s": n / 2, "end_s": n / 2 + 0.4, "text": name} for n, name in enumerate(names)]
    pipeline.http.put(f"/v1/videos/{video_id}/tracks/speakers", json={"spans": spans}).raise_for_status()
    pipeline.eventually(lambda: speakers_in(pipeline, video_id) == names)
    return video_id


def speakers_in(pipeline, video_id):
    return [word["speaker"] for word in pipeline.transcript(video_id)["words"]]


def test_a_merge_asks_on_a_terminal_and_can_be_undone_after_other_changes(pipeline):
    video_id = with_speakers(pipeline, "red green blue pink grey", list("ABCBA"))
    path = f"/v1/videos/{video_id}"
    keys, terminal = pty.openpty()
    os.write(keys, b"n\n")
    command = [sys.executable, "-m", "app", "speakers", "name", video_id, "B", "A"]
    asked = subprocess.run(
        command, stdin=terminal, env=os.environ | {"SAIDWHEN_URL": pipeline.url}, capture_output=True
    )
    os.close(keys)
    os.close(terminal)
    assert (b"Nothing was merged" in asked.stderr, speakers_in(pipeline, video_id)) == (True, list("ABCBA"))

    assert f"saidwhen speakers unmerge {video_id} B" in pipeline.cli("speakers", "name", video_id, "B", "A").stdout
    pipeline.post(f"{path}/speakers", speaker="A", name="C")
    pipeline.post(f"{path}/speakers", speaker="C", name="Cy")
    pipeline.post(f"{path}/turns", start_s=2, end_s=2.4, speaker="D")
    assert pipeline.get(f"{path}/speakers/merges")["merges"] == [{"speaker": name, "into": "Cy"} for name in "AB"]

    pipeline.post(f"{path}/speakers/unmerge", speaker="A")
    assert speakers_in(pipeline, video_id) == ["A", "A", "Cy", "A", "D"]
    pipeline.cli("speakers", "unmerge", video_id, "B")
    assert speakers_in(pipeline, video_id) == ["A", "B", "Cy", "B", "D"]
    assert pipeline.http.post(f"{path}/speakers/unmerge", json={"speaker": "B"}).status_code == 404
