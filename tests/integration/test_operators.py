"""After an incident: replay, dead letters, removal, reindex and retention."""

import base64
import json
import threading

import pytest

from app.models import clock
from app.models.messages import Discovered, Enriched
from app.topology import DISCOVERED, ENRICHED, VIDEO_PATH, VIDEO_TOPICS
from tests.support import media
from tests.support.pipeline import Pipeline
from tests.support.site import Site, item, rss


@pytest.fixture(scope="module")
def own(servers):
    """Three spoken videos, one of them from a feed and retitled since; a silent one; and a corrupt one."""
    with Pipeline(servers, apart=["transcribe"], transcribe={"model": "tiny"}) as own, Site() as site:
        own.start()
        own.site, url = site, site.put("/markets.mp4", media.clip("markets"))
        own.feed = own.watch(site.put("/feed", rss(item("Draft", url, "1"))))
        own.spoken = [own.upload(media.clip(name), title=name) for name in ("council", "lighthouse")]
        own.corrupt = own.upload(b"not a video at all", title="Broken")
        own.finished(own.upload(media.encode(media.silence(2))))
        own.spoken += own.eventually(lambda: own.found("draft", state="done"))
        site.put("/feed", rss(item("Markets", url, "1")))
        own.eventually(lambda: own.found("title:markets", state="done"))
        own.idle()
        yield own


def replay(pipeline, *arguments):
    return json.loads(pipeline.cli("replay", *arguments, "--json").stdout)


def answers(pipeline):
    queries = ("", '"interest rates"', "ships OR bridge", "title:broken")
    return [pipeline.hits(query, sort="recency") for query in queries]


def test_replaying_every_stage_from_the_start_changes_no_document_and_transcribes_nothing(own):
    documents, heard, downloads = own.documents(), own.hearings(), len(own.site.asked_for("/markets.mp4"))
    assert own.metric("transcribe", "saidwhen_jobs_total", outcome="done") == 3  # A new title does not come this way.

    plans = {stage: own.post("/v1/replays", stage=stage, from_offset=0, execute=True) for stage in own.stage_names}
    own.idle()

    assert [plan["records"] for plan in plans.values()][:5] == [1, 5, 4, 3, 4]
    assert own.metric("transcribe", "saidwhen_jobs_total", outcome="done") >= 3 + 9
    assert own.documents() == documents
    assert own.hearings() == heard
    assert len(own.site.asked_for("/markets.mp4")) == downloads
    assert len(own.dead_letters()) == 1
    assert own.messages(Enriched, own.spoken[2])[-1].video.title == "Markets"


def test_a_replay_only_shows_its_plan_unless_told_to_execute(own):
    records = len(own.records(topic := own.names.inputs("transcribe")[0]))

    printed, plan = own.cli("replay", "transcribe").stdout, replay(own, "transcribe", "--force")

    assert "Would replay 3 records" in printed
    assert "Stored results reused: 3" in printed
    assert (plan["reused"], plan["recomputed"], plan["retention_covers"], plan["executed"]) == (0, 3, True, False)
    assert plan["audio_hours"] == pytest.approx(
        sum(own.video(one)["duration_s"] for one in own.spoken) / 3600, abs=1e-4
    )
    assert len(own.records(topic)) == records


def test_a_replay_can_be_narrowed_by_source_ids_and_time(own, tmp_path):
    (ids := tmp_path / "ids.csv").write_text(
        f'\ufeffid;title\r\n"{own.spoken[0]}";a\r\n\r\n{own.spoken[1].upper()};b\r\n'
    )
    now = clock.now().isoformat()

    assert replay(own, "fetch", "--source", own.feed)["records"] == 1
    assert replay(own, "enrich", "--ids-file", ids)["records"] == 2
    assert "no record at this stage" in replay(own, "transcribe", "--id", own.corrupt)["notes"][0]
    assert own.post("/v1/replays", stage="fetch", since=now)["records"] == 0
    assert own.post("/v1/replays", stage="fetch", since="1h", until=now)["records"] == 5
    assert own.post("/v1/replays", stage="fetch", from_offset=10**6)["records"] == 0
    assert "no time zone" in own.cli("replay", "fetch", "--since", "2026-01-31T09:30", check=False).stderr


def test_force_or_a_new_processing_version_does_the_work_again(own):
    first, second, _ = own.spoken
    own.post("/v1/replays", stage="transcribe", ids=[first], force=True, execute=True)
    own.idle()
    assert (len(own.hearings(first)), len(own.hearings(second))) == (2, 1)

    own.restart("transcribe", transcribe={"model": "base"})
    plan = own.post("/v1/replays", stage="transcribe", ids=[second], execute=True)

    assert (plan["reused"], plan["recomputed"]) == (0, 1)
    own.eventually(lambda: own.transcript(second)["model"] == "openai/whisper-base")
    revisions = [record.revision for record in own.messages(Enriched, second)]
    assert revisions == sorted(revisions)
    assert len(set(revisions)) == 2


def test_reindexing_keeps_search_up_and_gives_the_same_results_even_after_the_index_is_deleted(own):
    own.idle()
    documents, before, during = own.documents(), answers(own), []
    (rebuild := threading.Thread(target=own.cli, args=("reindex",))).start()
    while rebuild.is_alive():
        during.append(answers(own))
    assert all(answer == before for answer in during)

    own.http.delete(f"{own.servers.opensearch}/{own.names.index}-*").raise_for_status()
    assert "saidwhen reindex" in own.http.get("/v1/search").json()["detail"]
    assert "with 5 videos" in own.cli("reindex").stdout

    assert own.documents() == documents
    assert answers(own) == before


def test_dead_letters_are_grouped_shown_redriven_and_discarded(own):
    flaky = [own.submit(own.site.put(f"/flaky{n}.mp4", 500)) for n in range(2)]
    own.with_services(lambda services: services.publisher.send(own.names.topic(DISCOVERED), b"odd", b"\xffjunk"))
    own.eventually(lambda: len(own.dead_letters()) == 5)
    assert [own.finished(video_id)["state"] for video_id in flaky] == ["failed", "failed"]

    listed = json.loads(own.cli("dlq", "list", "--json").stdout)
    junk = json.loads(
        own.cli("dlq", "show", own.dead_letters(cause="undecodable", stage="fetch")[0]["id"], "--json").stdout
    )
    assert {group["cause"]: group["count"] for group in listed["groups"]} == {
        "server_error": 2,
        "not_media": 1,
        "undecodable": 1,
    }
    assert base64.b64decode(junk["value_base64"]) == b"\xffjunk"
    assert own.stages()["fetch"]["dead_letters"] == 4

    for n in range(2):
        own.site.put(f"/flaky{n}.mp4", media.encode(media.silence(1 + n)))
    assert own.post("/v1/dead-letters/redrive", cause="server_error", dry_run=True)["count"] == 2
    printed = own.cli("dlq", "redrive", "--cause", "server_error").stdout
    assert [own.video(video_id)["state"] for video_id in flaky] == ["done", "done"]
    assert "Redrove 2 dead letters" in printed and "Searchable now: 2 videos. Failed again: 0." in printed
    assert own.cli("dlq", "discard", check=False).returncode == 1
    own.cli("dlq", "discard", junk["id"])
    own.cli("dlq", "discard", "--stage", "index")

    assert [letter["video_id"] for letter in own.dead_letters()] == [own.corrupt]


def test_a_letter_that_keeps_coming_back_is_held_back(own):
    for redrives in (1, 2, 3):
        outcome = own.post("/v1/dead-letters/redrive", ids=[own.corrupt])
        assert (outcome["count"], outcome["failed_ids"]) == (1, [own.corrupt])
        own.eventually(lambda n=redrives: [letter["redrives"] for letter in own.dead_letters(ids=own.corrupt)] == [n])

    held = own.post("/v1/dead-letters/redrive", ids=[own.corrupt])

    assert (held["count"], held["held_back"]) == (0, 1)
    assert own.finished(own.corrupt)["state"] == "failed"


def test_a_redrive_waits_for_its_video_and_holds_up_no_other_meanwhile(own):
    video_id = own.submit(own.site.put("/slow.mp4", 404))
    own.eventually(lambda: own.dead_letters(ids=video_id))
    may_answer = threading.Event()
    own.site.put("/slow.mp4", lambda _: may_answer.wait(25) and media.encode(media.silence(4)))

    asked = own.http.post("/v1/dead-letters/redrive", json={"ids": [video_id]}, headers={"Prefer": "respond-async"})
    own.post("/v1/dead-letters/discard", cause="none")
    before = own.get(asked.headers["Location"])
    may_answer.set()
    after = own.eventually(lambda: own.get(asked.headers["Location"])["result"])

    assert (before["state"], before["done"], before["total"]) == ("running", 0, 1)
    assert (after["count"], after["finished"], after["failed"], own.video(video_id)["state"]) == (1, 1, 0, "done")


def test_a_failed_video_can_be_sent_again(own):
    video_id = own.submit(url := own.site.put("/late.mp4", 404))
    assert own.finished(video_id)["cause"] == "not_found"

    own.site.put("/late.mp4", media.encode(media.silence(3)))

    assert own.finished(own.submit(url))["state"] == "done"


def test_a_video_has_one_letter_in_a_stage_and_it_closes_when_the_video_succeeds(own):
    url = own.site.put("/slow-to-come.mp4", 404)
    for title in ("First try", "Second try", "Third try"):
        assert own.finished(video_id := own.submit(url, title=title))["state"] == "failed"
    own.idle()
    assert len(own.dead_letters(ids=video_id)) == 1

    own.site.put("/slow-to-come.mp4", media.encode(media.silence(4)))
    assert own.finished(own.submit(url))["state"] == "done"
    own.idle()

    assert own.dead_letters(ids=video_id) == []


def is_erased(pipeline, video_id):
    last_values = [
        [record.value for record in pipeline.records(pipeline.names.topic(topic)) if record.key == video_id.encode()][
            -1:
        ]
        for topic in (*VIDEO_TOPICS, ENRICHED)
    ]
    files = [
        path for folder in ("kept", "media", "videos") for path in (pipeline.objects / folder / video_id).rglob("*")
    ]
    document = pipeline.documents()[video_id]
    is_blank = document.keys() == {"id", "state", "generation", "versions"} and document["state"] == "removed"
    return not files and last_values == [[None]] * 9 and is_blank


def test_a_removed_video_is_erased_and_no_replay_poll_or_upload_brings_it_back(own):
    council, _, markets = own.spoken
    (old_record,) = own.messages(Discovered, markets)[-1:]

    own.cli("remove", council, markets, own.corrupt)
    assert own.video(council)["state"] == "removed"
    own.eventually(lambda: is_erased(own, council) and is_erased(own, markets))
    own.publish(old_record)
    for stage in own.stage_names:
        own.post("/v1/replays", stage=stage, execute=True)
    own.http.delete(f"/v1/sources/{own.feed}").raise_for_status()
    own.after_more_polls(own.watch(f"{own.site.url}/feed"))
    assert own.http.post("/v1/videos", files={"file": ("a.mp4", media.clip("council"))}).status_code == 410
    own.idle()
    own.post("/v1/reindex")

    assert is_erased(own, council)
    assert is_erased(own, markets)
    assert own.found('"interest rates" OR title:markets OR title:broken') == []
    assert own.http.get(f"/v1/videos/{council}/transcript").status_code == 410
    assert own.dead_letters(ids=own.corrupt) == []


def test_a_video_removed_in_flight_leaves_nothing(own):
    go_on = threading.Event()
    video_id = own.submit(own.site.put("/held.mp4", lambda _: go_on.wait(60) and media.clip("science")))
    own.eventually(lambda: own.site.asked_for("/held.mp4"))

    assert own.http.delete(f"/v1/videos/{video_id}").status_code == 202
    own.eventually(lambda: is_erased(own, video_id))
    go_on.set()
    own.idle()

    assert is_erased(own, video_id)
    assert own.hearings(video_id) == []


def test_metrics_and_logs_account_for_each_video(pipeline):
    finished = pipeline.metric("index", "saidwhen_videos_finished_total")
    compute_s = pipeline.metric("transcribe", "saidwhen_compute_seconds_total")

    video_id = pipeline.finished(pipeline.upload(media.fresh("science")))["id"]
    pipeline.idle()

    assert pipeline.metric("index", "saidwhen_videos_finished_total") >= finished + 1
    assert pipeline.metric("transcribe", "saidwhen_compute_seconds_total") > compute_s
    assert pipeline.metric("index", "saidwhen_searchable_seconds_count", since="accepted", length="under_1m") >= 1
    for stage in VIDEO_PATH:
        assert pipeline.metric(stage, "saidwhen_waiting_seconds_count") >= 1
        assert pipeline.metric(stage, "saidwhen_working_seconds_sum") > 0
        assert video_id in {event.get("video_id") for event in pipeline.events(stage)}
