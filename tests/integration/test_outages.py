"""When something that every job needs is down, work waits and nothing is dead-lettered."""

import os
import signal
from urllib.parse import urlsplit

import pytest

from tests.support import media
from tests.support.pipeline import Pipeline
from tests.support.relay import Relay
from tests.support.site import Site


@pytest.fixture(scope="module")
def link(servers):
    with Relay(urlsplit(servers.opensearch).port) as relay:
        yield relay


@pytest.fixture(scope="module")
def quiet(servers, link):
    search = {"url": f"http://127.0.0.1:{link.port}"}
    with Pipeline(
        servers,
        apart=["fetch", "detect-language", "enrich"],
        opensearch=search,
        api={"max_backlog": 6, "max_upload_mb": 1},
    ) as own:
        yield own.start()


def waits_outlast_the_attempts(pipeline, stage, dependency):
    waits = lambda: pipeline.metric(stage, "saidwhen_dependency_waits_total", dependency=dependency)  # noqa: E731
    before = waits()
    pipeline.eventually(lambda: waits() > before + 3 * pipeline.settings.worker.max_attempts)


def test_a_search_outage_delays_a_clip_but_never_dead_letters_it(quiet, link):
    with link.cut():
        video_id = quiet.upload(media.fresh("lighthouse"))
        assert "OpenSearch is not available" in quiet.video(video_id)["reason"]
        waits_outlast_the_attempts(quiet, "index", "opensearch")
        assert quiet.http.get("/v1/search").status_code == 503
        assert quiet.stages()["index"]["waiting_for"] == "opensearch"
        assert "FAIL  opensearch" in quiet.cli("doctor", check=False).stdout

    assert quiet.finished(video_id)["state"] == "done"
    assert video_id in quiet.found("midnight")
    assert quiet.dead_letters() == []
    assert "FAIL" not in quiet.cli("doctor").stdout


def test_a_video_is_called_removed_only_once_search_agrees(quiet, link):
    video_id = quiet.finished(quiet.upload(media.unique(media.encode(media.silence(1))), title="Doomed"))["id"]

    with link.cut():
        assert quiet.http.delete(f"/v1/videos/{video_id}").json()["state"] == "removing"
        assert quiet.video(video_id)["state"] == "removing"

    quiet.eventually(lambda: quiet.video(video_id)["state"] == "removed")
    assert quiet.found("doomed") == []


def test_a_read_only_index_is_noticed_inside_a_successful_bulk_reply(quiet):
    settings = f"{quiet.servers.opensearch}/{quiet.names.index}/_settings"
    quiet.http.put(settings, json={"index.blocks.write": True}).raise_for_status()

    video_id = quiet.upload(media.unique(media.encode(media.silence(1))))
    waits_outlast_the_attempts(quiet, "index", "opensearch")
    assert "read-only" in quiet.cli("doctor", check=False).stdout
    quiet.http.put(settings, json={"index.blocks.write": None}).raise_for_status()

    assert quiet.finished(video_id)["state"] == "done"
    assert quiet.dead_letters() == []


def test_a_store_that_goes_missing_is_not_taken_for_lost_media(quiet):
    quiet.stop("detect-language")
    video_id = quiet.upload(media.fresh("orchard"))
    quiet.eventually(lambda: quiet.video(video_id)["stage"] == "detect-language")
    fetch = quiet.workers["fetch"][0]
    os.kill(fetch.pid, signal.SIGSTOP)
    second = quiet.upload(media.fresh("recipe"))

    away = quiet.objects.rename(quiet.folder / "away")
    os.kill(fetch.pid, signal.SIGCONT)
    waits_outlast_the_attempts(quiet, "fetch", "object_store")
    refused = quiet.http.post("/v1/videos", files={"file": ("a.mp4", media.clip("recipe"))})
    away.rename(quiet.objects)
    quiet.start("detect-language")

    assert refused.status_code == 503
    assert "apples" in quiet.transcript(video_id)["text"]
    assert "butter" in quiet.transcript(second)["text"]
    assert quiet.dead_letters() == []


def test_one_dead_host_fails_its_videos_but_with_every_host_dead_work_waits(quiet):
    with Site() as dead:
        pass
    with (only := Site()):
        quiet.finished(quiet.submit(only.put("/first.mp4", media.encode(media.silence(1)))))
        failed = quiet.finished(quiet.submit(f"{dead.url}/gone.mp4"))
    assert (failed["state"], failed["cause"], failed["attempt"]) == ("failed", "unreachable", 3)
    assert "send it again later" in failed["reason"]

    waiting = quiet.submit(only.put("/second.mp4", media.encode(media.silence(2))))
    waits_outlast_the_attempts(quiet, "fetch", "egress")
    assert (video := quiet.video(waiting))["state"] == "retrying"
    assert video["attempt"] == 0

    with only:
        assert quiet.finished(waiting)["state"] == "done"
    assert [letter["video_id"] for letter in quiet.dead_letters()] == [failed["id"]]


def test_uploads_are_refused_past_the_size_limit_however_they_are_sent(quiet):
    def endless():
        yield b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
        yield from (bytes(100_000) for _ in range(30))

    announced = quiet.http.post("/v1/videos", files={"file": ("a.mp4", bytes(1_000_001))})
    streamed = quiet.http.post(
        "/v1/videos", content=endless(), headers={"Content-Type": "multipart/form-data; boundary=b"}
    )

    assert (announced.status_code, streamed.status_code) == (413, 413)
    assert "1 MB" in announced.json()["detail"]


def test_uploads_are_refused_past_the_backlog_limit_and_those_accepted_all_finish(quiet):
    quiet.idle()
    quiet.stop("fetch")
    quiet.eventually(lambda: not quiet.get("/v1/search")["covers"]["in_pipeline"])
    clips = [media.unique(media.encode(media.silence(1))) for _ in range(7)]

    answers = [quiet.http.post("/v1/videos", files={"file": ("a.mp4", clip)}) for clip in clips]

    accepted = [answer.json()["id"] for answer in answers if answer.status_code == 202]
    assert (answers[-1].status_code, answers[-1].headers["Retry-After"]) == (429, "30")
    fetch = quiet.stages()["fetch"]
    assert (fetch["workers"], fetch["lag"]) == (0, len(accepted))
    assert fetch["oldest_unfinished_s"] is not None
    assert quiet.get("/v1/search")["covers"]["in_pipeline"] >= len(accepted) > 0
    assert "saidwhen run fetch" in quiet.cli("doctor", check=False).stdout
    quiet.start("fetch")
    assert {quiet.finished(video_id)["state"] for video_id in accepted} == {"done"}


def test_without_the_broker_an_upload_is_an_error_and_probes_fail_until_it_is_back(quiet):
    quiet.restart("enrich", worker={"out_of_group_s": 1})
    (enrich,) = quiet.workers["enrich"]
    clip, before = media.fresh("science"), set((quiet.objects / "kept").iterdir())

    with quiet.servers.stopped("kafka"):
        refused = quiet.http.post("/v1/videos", files={"file": ("a.mp4", clip)})
        quiet.eventually(lambda: quiet.http.get(f"{enrich.url}/healthz").status_code == 503)
        assert enrich.running
        assert quiet.http.get(f"{enrich.url}/readyz").status_code == 503

    assert refused.status_code == 503
    assert set((quiet.objects / "kept").iterdir()) == before
    quiet.ready(*(process for processes in quiet.workers.values() for process in processes))
    assert "telescope" in quiet.transcript(quiet.upload(clip))["text"]
