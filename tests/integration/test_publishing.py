"""Nothing that a user or an operator does puts an older state on a topic or in the index, or loses what was written."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.models.messages import Enriched, Track
from tests.support.pipeline import Pipeline
from tests.support.site import rss


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, apart=["index"]) as own:
        yield own.start()


def correction(pipeline, video_id, first, last, text, **more):
    """Of words by their numbers, in a video that has one every half second."""
    body = {"start_s": first / 2, "end_s": last / 2 + 0.4, "text": text, **more}
    return pipeline.http.post(f"/v1/videos/{video_id}/corrections", json=body)


def test_a_note_or_a_track_does_not_publish_the_video_again_and_a_note_is_never_published(own):
    video_id = own.spoken("the harbour was closed")
    track = {"spans": [{"start_s": 0, "end_s": 1, "text": "shipping"}]}
    own.post(f"/v1/videos/{video_id}/tracks/notes", start_s=0, end_s=1, text="Strictly private")
    for _ in range(3):
        own.http.put(f"/v1/videos/{video_id}/tracks/topics", json=track).raise_for_status()
        own.edit(video_id, tags=[])
        own.idle()

    assert own.eventually(lambda: own.found("track.notes:strictly track.topics:shipping")) == [video_id]
    assert own.messages(Track, f"{video_id}/notes") == []
    assert (len(own.messages(Enriched, video_id)), len(own.messages(Track, f"{video_id}/topics"))) == (1, 1)


def test_edits_that_come_together_are_published_together(own):
    video_id = own.spoken("many hands")
    with ThreadPoolExecutor(12) as clients:
        list(clients.map(lambda number: own.edit(video_id, add_tags=[f"t{number}"]), range(12)))
    own.idle()

    records = own.messages(Enriched, video_id)
    assert (len(records[-1].video.tags), len(records) <= 1 + 4) == (12, True)


def test_of_two_corrections_to_the_same_words_one_is_refused_and_the_other_stays(own):
    video_id = own.spoken("we met jon smith today")
    with ThreadPoolExecutor(4) as clients:
        texts = ["John", "Joan", "Jon", "Juan"]
        answers = list(clients.map(lambda text: correction(own, video_id, 2, 2, text, was="jon"), texts))

    assert sorted(answer.status_code for answer in answers) == [202, 409, 409, 409]
    (accepted,) = (answer.json()["text"] for answer in answers if answer.status_code == 202)
    assert own.transcript(video_id)["text"] == f"we met {accepted} smith today"


def test_a_correction_just_after_a_new_transcript_is_made_to_that_one(own):
    video_id = own.spoken("the old words")
    words = [{"word": word, "start_s": n / 2, "end_s": n / 2 + 0.4} for n, word in enumerate(["a", "knew", "text"])]
    own.idle()
    own.stop("index")
    own.http.put(f"/v1/videos/{video_id}/transcript", content=json.dumps({"words": words})).raise_for_status()
    stale, fresh = correction(own, video_id, 1, 1, "older", was="old"), correction(own, video_id, 1, 1, "new")
    own.start("index")

    assert (stale.status_code, fresh.status_code, fresh.json()["was"]) == (409, 202, "knew")
    assert own.transcript(video_id)["text"] == "a new text"


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ((2, 2, "purple"), "so one two three four there"),
        ((5, 5, "here"), "so one two three four here"),
        ((0, 5, "all new"), "all new"),
    ],
    ids=["within it", "beside it", "around it"],
)
def test_undoing_a_rewritten_passage_brings_back_every_original_word(own, later, expected):
    video_id = own.spoken("so one two three four there")
    rewritten = correction(own, video_id, 1, 4, "red green blue pink").json()
    own.finished(video_id)
    assert correction(own, video_id, *later).status_code == 202
    own.finished(video_id)

    own.http.delete(f"/v1/videos/{video_id}/corrections/{rewritten['id']}").raise_for_status()

    assert own.transcript(video_id)["text"] == expected


def test_a_removal_during_a_replay_of_the_index_leaves_no_track_on_the_topic(own):
    video_ids = [own.spoken(f"doomed number {number}") for number in range(3)]
    for video_id in video_ids:
        body = {"spans": [{"start_s": 0, "end_s": 1, "text": "label"}]}
        own.http.put(f"/v1/videos/{video_id}/tracks/mine", json=body).raise_for_status()
    own.idle()
    asked = {"stage": "index", "ids": video_ids, "execute": True, "per_s": 4, "wait": False}
    replay = own.http.post("/v1/replays", json=asked, headers={"Prefer": "respond-async"}).json()["id"]
    own.eventually(lambda: own.get(f"/v1/operations/{replay}")["done"])
    for video_id in video_ids:
        own.http.delete(f"/v1/videos/{video_id}").raise_for_status()
    own.idle()

    for video_id in video_ids:
        assert (own.messages(Track, f"{video_id}/mine")[-1], own.messages(Enriched, video_id)[-1]) == (None, None)


@pytest.mark.parametrize("kind", ["alerts", "sources"])
def test_changes_that_race_are_all_kept_and_none_undoes_a_deletion(own, site, kind):
    changes = {
        "alerts": [{"name": "Named"}, {"channel": "One"}, {"tag": "two"}, {"language": "de"}],
        "sources": [{"paused": True}, {"vocabulary": ["Ada"]}, {"picture": True}, {"backfill": 3}],
    }[kind]
    with ThreadPoolExecutor(5) as clients:
        for number in range(5):
            new = {"query": "anything"} if kind == "alerts" else {"url": site.put(f"/{number}", rss())}
            one_id = own.post(f"/v1/{kind}", **new)["id"]

            def send(change, path=f"/v1/{kind}/{one_id}"):
                return (own.http.patch(path, json=change) if change else own.http.delete(path)).status_code

            assert list(clients.map(send, changes)) == [200] * 4
            (shown,) = (one | one.get("filters", {}) for one in own.get(f"/v1/{kind}")[kind] if one["id"] == one_id)
            assert all(change.items() <= shown.items() for change in changes)
            assert list(clients.map(send, [*changes[:2], None, *changes[2:]]))[2] == 204
            assert one_id not in [one["id"] for one in own.get(f"/v1/{kind}")[kind]]
