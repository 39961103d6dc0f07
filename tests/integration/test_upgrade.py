"""What earlier releases stored opens whole: in a data folder under `up`, and in a rolling upgrade."""

import io
import json
import os
import re
import signal
import subprocess
import sys
import tarfile
import threading

import httpx
import psutil
import pytest

from app.local.ports import free_port
from app.models.ids import address_id
from app.models.messages import Enriched, Track
from app.topology import STAGES
from tests.integration.test_up import up
from tests.support import media
from tests.support.broadcast import Broadcast, numbers_in, segments_of, tones
from tests.support.pipeline import ROOT, Pipeline
from tests.support.site import item, rss
from tests.support.voice import lowered, telephone
from tests.support.waiting import eventually

FIRST_RELEASE, SECOND_RELEASE = "67707a0", "491fdb0"
SETTINGS = {"SAIDWHEN_FETCH__ALLOW_HOSTS": "127.0.0.1", "SAIDWHEN_DISCOVER__INTERVAL_S": "1"}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return checked_out(FIRST_RELEASE, tmp_path_factory.mktemp("release"))


def checked_out(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
    return folder


def with_only_the_fields_of(old, new):
    """Answers gain fields, and lose none. Key phrases are worked out anew."""
    if isinstance(old, dict):
        new = new | {"key_phrases": old["key_phrases"]} if "key_phrases" in old.keys() & new.keys() else new
        return {name: with_only_the_fields_of(value, new[name]) for name, value in old.items()}
    if isinstance(old, list):
        return [with_only_the_fields_of(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_up_opens_the_first_releases_folder_and_does_nothing_twice(release, site, tmp_path):
    folder, port, go_on = tmp_path / "data", free_port(), threading.Event()
    with httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", trust_env=False, timeout=60) as api:

        def get(path, **params):
            return api.get(path, params=params).raise_for_status().json()

        def upload(content, **fields):
            return api.post("/videos", files={"file": content}, data=fields).raise_for_status().json()["id"]

        def reach(video_id, **wanted):
            eventually(lambda: wanted.items() <= api.get(f"/videos/{video_id}").json().items(), 180)
            return video_id

        def seen(ids):
            queries = ("bridge", '"interest rates"', "title:broken", "apples")
            return {
                "states": [get(f"/videos/{video_id}") for video_id in ids],
                "words": [api.get(f"/videos/{video_id}/transcript").json().get("words") for video_id in ids],
                "hits": [get("/search", q=query, sort="recency")["hits"] for query in queries],
                "thumbnails": [api.get(f"/videos/{video_id}/thumbnail").content.hex() for video_id in ids],
            }

        def heard():
            logged = "".join(log.read_text() for log in sorted(folder.glob("logs/[st]*.log"), reverse=True))
            return [line for line in logged.splitlines() if '"hearing"' in line]

        with up(folder, port, PYTHONPATH=str(release), **SETTINGS) as (process, _):
            assert "operate" not in get("/status")["stages"]
            alert = api.post(
                "/alerts", json={"query": "bridge OR telescope", "webhook_url": site.put("/hook", 200)}
            ).json()
            slop = {"query": '"no such phrase"~5', "webhook_url": site.put("/never", 200)}
            refused_now = api.post("/alerts", json=slop).raise_for_status().json()
            entries = [item("Markets", markets := site.put("/markets.mp4", media.clip("markets")), "1")]
            source = api.post("/sources", json={"url": site.put("/feed", rss(*entries))}).json()["id"]
            council = reach(upload(media.clip("council"), title="Council"), state="done")
            silent = reach(upload(media.encode(media.silence(2))), state="done")
            failed = reach(upload(b"not a video", title="Broken"), state="failed")
            discarded = reach(upload(b"nor is this"), state="failed")
            api.post("/dead-letters/discard", json={"ids": [discarded]}).raise_for_status()
            removed = reach(upload(media.clip("orchard")), state="done")
            api.delete(f"/videos/{removed}").raise_for_status()
            private_url = site.put("/private.mp4", media.fresh("recipe")) + "?token=hunter2"
            private = reach(api.post("/videos", json={"url": private_url}).json()["id"], state="done")
            settled = [council, reach(address_id(markets), state="done"), silent, failed, discarded, removed]
            eventually(lambda: site.asked_for("/hook") and not any(s["lag"] for s in get("/status")["stages"].values()))

            next(child for child in psutil.Process(process.pid).children() if "transcribe" in child.cmdline()).suspend()
            queued = [reach(upload(media.clip("lighthouse")), stage="transcribe")]
            slow = site.put(
                "/science.mp4", lambda _: (go_on.is_set() and media.clip("science")) or _.reply(429, Retry_After=1)
            )
            site.put("/feed", rss(item("Science", slow, "2"), *entries))
            queued.append(reach(address_id(slow), stage="fetch"))
            before, heard_before = seen(settled), heard()
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 0

        go_on.set()
        with up(folder, port, **SETTINGS):
            after = seen(settled)
            # A link to a moment in an upload now opens the player.
            before = json.loads(re.sub(r"/v1/videos/(\w+)/media#t=", r"/?video=\1&t=", json.dumps(before)))
            assert with_only_the_fields_of(before, after) == before
            for video_id in queued:
                reach(video_id, state="done")
            assert {hit["id"] for hit in get("/search", q="midnight OR telescope")["hits"]} == set(queued)
            assert [letter["video_id"] for letter in get("/dead-letters")["letters"]] == [failed]
            assert api.post("/videos", files={"file": media.clip("orchard")}).status_code == 410
            assert api.get(f"/videos/{council}/media?original=true").content == media.clip("council")
            assert "hunter2" not in api.get("/search", params={"q": "butter"}).text
            assert get("/search", q="butter")["hits"][0]["id"] == private

            api.patch(f"/videos/{council}", json={"title": "Renamed"}).raise_for_status()
            copy = reach(upload(media.encode(media.sound("council"), "mp3", "libmp3lame")), state="done")
            for stage in STAGES:
                api.post("/replays", json={"stage": stage, "execute": True}).raise_for_status()
            eventually(lambda: not any(stage["lag"] for stage in get("/status")["stages"].values()))

            assert get(f"/videos/{copy}")["copy_of"] == council
            assert [hit["id"] for hit in get("/search", q="title:renamed bridge")["hits"]] == [council]
            assert all(any(video_id in line for video_id in queued) for line in heard()[len(heard_before) :])
            assert (len(site.asked_for("/markets.mp4")), len(site.asked_for("/private.mp4"))) == (1, 1)
            posted = sorted(httpx.Response(200, content=r.body).json()["video"]["id"] for r in site.asked_for("/hook"))
            assert posted == sorted([council, queued[1], copy])
            assert [(one["id"], one["videos_found"]) for one in get("/sources")["sources"]] == [(source, 2)]
            assert [one["id"] for one in get("/alerts")["alerts"]] == [alert["id"], refused_now["id"]]
            assert api.get(refused_now["feed_url"]).is_success
            assert not (folder / "objects" / "accepted").exists()


def test_a_rolling_upgrade_waits_for_the_last_old_worker_and_loses_nothing_that_it_did(servers, release):
    own = Pipeline(servers, transcribe={"model": "tiny"})
    old_stages = ("fetch", "detect-language", "enrich", "index", "api")

    def start_old(*arguments):
        return own.spawn(arguments[-1], command=["-m", "app", *arguments], release=release)

    setup = start_old("setup")
    own.eventually(lambda: not setup.running)
    own.ready(*[start_old("run", stage) for stage in old_stages])
    first = own.finished(own.upload(media.encode(media.silence(1))))["id"]

    with own:  # The chart's hook runs while the old pods are still there.
        during = own.finished(own.upload(media.encode(media.silence(2))))["id"]
        own.start("operate")
        own.eventually(lambda: own.events("operate", "will try again"))
        for stage in old_stages:
            late = own.upload(media.encode(media.silence(3))) if stage == "api" else None
            own.restart(stage)

        own.eventually(lambda: [one["state"] for one in own.get("/v1/operations")["operations"]] == ["done"])
        assert [own.finished(video_id)["state"] for video_id in (first, during, late)] == ["done"] * 3
        own.edit(during, title="Still editable")
        own.eventually(lambda: own.messages(Enriched, during)[-1].video.title == "Still editable")
        assert own.dead_letters() == []


def test_speech_that_the_second_release_dropped_is_found_after_the_upgrade_with_no_command(servers, site, tmp_path):
    own, release = Pipeline(servers, apart=["transcribe"]), checked_out(SECOND_RELEASE, tmp_path)
    stages = ("fetch", "detect-language", "transcribe", "enrich", "index", "alert", "operate", "api")
    call, short_call = (telephone(lowered(media.sound(name))) for name in ("council", "lighthouse"))
    subtitles = b"1\n00:00:00,000 --> 00:00:12,000\nAdd the butter and sugar, and bake the cake.\n"

    def start_old(*arguments):
        return own.spawn(arguments[-1], command=["-m", "app", *arguments], release=release)

    setup = start_old("setup")
    own.eventually(lambda: not setup.running)
    own.ready(*[start_old("run", stage) for stage in stages])
    own.post("/v1/alerts", query="telescope OR bridge", webhook_url=site.put("/hook", 200))
    unheard = own.upload(media.encode(call))
    half_heard = own.upload(media.encode(media.join("science", media.silence(5), call)))
    nearly_whole = own.upload(media.encode(media.join("markets", media.silence(110), short_call), "flac", "flac"))
    whole, soundless = own.upload(media.clip("orchard")), own.upload(media.clip("guest"))
    supplied = own.upload(media.encode(media.join(media.silence(1), "recipe", media.silence(7))), transcript=subtitles)
    ids = (unheard, half_heard, nearly_whole, whole, soundless, supplied)
    before = {video_id: own.transcript(video_id)["words"] for video_id in ids}
    own.correct(half_heard, "planet", "moon.")
    own.eventually(lambda: site.asked_for("/hook") and own.found("moon"))
    assert own.found("bridge OR midnight") == []
    for stage in stages:
        own.stop(stage)
    for expired in (*own.objects.glob("media/*/audio.s16le"), own.objects / "videos" / soundless / "sound.opus"):
        expired.unlink()

    with own:
        own.start(*stages)

        checks = dict.fromkeys(ids, "done") | {soundless: "skipped"}
        own.eventually(lambda: {video_id: own.video(video_id)["sound_check"] for video_id in ids} == checks, 300)
        assert set(own.found('"stone bridge"')) == {unheard, half_heard}
        assert (own.found("midnight"), own.found('"distant moon"')) == ([nearly_whole], [half_heard])
        for video_id in (nearly_whole, whole, soundless):
            assert own.transcript(video_id)["words"][: len(before[video_id])] == before[video_id]
        assert before[supplied][-1]["start_s"] > 10 > 5 > own.transcript(supplied)["words"][-1]["start_s"]
        assert own.get("/v1/search")["covers"]["unchecked"] == 1
        own.idle()
        posted = [httpx.Response(200, content=one.body).json()["video"]["id"] for one in site.asked_for("/hook")]
        assert (posted, own.dead_letters()) == ([half_heard, unheard], [])
        own.restart("transcribe", transcribe={"model": "tiny"})
        own.cli("transcribe", whole, "0", "0.4", "--wait")
        assert own.transcript(whole)["words"] == before[whole]


def test_all_that_users_wrote_under_the_second_release_opens_whole_and_so_does_its_backup(servers, site, tmp_path):
    own, release = Pipeline(servers, transcribe={"model": "tiny"}), checked_out(SECOND_RELEASE, tmp_path / "release")
    stages, token = (
        ("discover", "fetch", "detect-language", "transcribe", "enrich", "index", "api"),
        "Xk29fLq0Zr7Tb4Wm8Yc1",
    )
    span, backup = {"start_s": 0, "end_s": 0.4}, tmp_path / "backup"

    def start_old(*arguments):
        return own.spawn(arguments[-1], command=["-m", "app", *arguments], release=release)

    def run_old(*arguments):
        env = os.environ | own.environment() | {"PYTHONPATH": str(release), "SAIDWHEN_URL": own.url}
        subprocess.run([sys.executable, "-m", "app", *arguments], env=env, cwd=release, check=True)

    def seen(pipeline):
        # Not the entry's transcript, which is made again when it is checked against its sound.
        paths = [f"/v1/videos/{talk}/{what}" for what in ("transcript", "tracks", "corrections")]
        paths.append(f"/v1/videos/{entry}/tracks")
        hits = pipeline.hits("speaker:ada viaduct track.topics:works track.notes:check tag:mine")
        notes = pipeline.get("/v1/notes")["moments"]
        assert all("viaduct long talk" in note["quote"] for note in notes)
        notes = [note | {"url": "", "citation": "", "quote": ""} for note in notes]  # These now end at a turn.
        return [*map(pipeline.get, paths), notes, [(hit["id"], hit["moment_count"]) for hit in hits]]

    run_old("setup")
    own.ready(*[start_old("run", stage) for stage in stages])
    alert = own.post("/v1/alerts", query="anything")["id"]
    url = site.put(f"/{token}/a.mp4", media.encode(media.silence(2)))
    source, entry = own.watch(site.put(f"/{token}/feed", rss(item("Entry", url, "1")))), address_id(url)
    talk = own.spoken("bridge " + "long talk " * 12_000, tags="mine")
    for text in ("first", "second", "viaduct"):
        own.post(f"/v1/videos/{talk}/corrections", **span, text=text)
        own.finished(talk)
    own.post(f"/v1/videos/{talk}/tracks/notes", **span, text="Check")
    own.eventually(lambda: own.found(source=source, state="done"))
    for video_id, name, text in ((talk, "speakers", "Speaker 1"), (talk, "topics", "works"), (entry, "topics", "kept")):
        own.http.put(f"/v1/videos/{video_id}/tracks/{name}", json={"spans": [span | {"text": text}]}).raise_for_status()
    own.post(f"/v1/videos/{talk}/speakers", speaker="Speaker 1", name="Ada")
    own.eventually(lambda: own.found("viaduct speaker:ada track.notes:check"))
    before = own.eventually(lambda: (answers := seen(own))[-1] and answers)
    assert len(list((own.objects / "videos" / talk).glob("words-*"))) > 1
    assert {word["confidence"] for word in before[0]["words"]} == {1}
    for word in before[0]["words"]:  # They were supplied with none.
        word["confidence"] = None
    run_old("backup", str(backup))
    broadcast = Broadcast(site, segments_of(tones(range(12))), window=99).air(4)
    live = own.submit(broadcast.url)
    own.eventually(lambda: (own.video(live)["duration_s"] or 0) > 5)
    for stage in stages:
        own.stop(stage)

    def check(pipeline, kind):
        pipeline.start()
        pipeline.eventually(
            lambda: (
                {one["kind"]: one["state"] for one in pipeline.get("/v1/operations")["operations"]} == {kind: "done"}
            )
        )
        pipeline.eventually(lambda: not any(stage["lag"] for stage in pipeline.stages().values()))
        pipeline.eventually(lambda: seen(pipeline)[-1])
        for new, old in zip(with_only_the_fields_of(before, seen(pipeline)), before, strict=True):
            assert new == old
        assert (pipeline.messages(Track, f"{talk}/notes") or [None])[-1] is None
        assert token not in str(
            [pipeline.messages(Enriched, entry)[-1], pipeline.video(entry), pipeline.get("/v1/sources")]
        )
        assert len(list((pipeline.objects / "videos" / talk).glob("words-*"))) == 1
        assert pipeline.http.patch(f"/v1/alerts/{alert}", json={"name": "Renamed"}).json()["query"] == "anything"
        pipeline.with_services(lambda services: services.catalog.records.unlist(entry, source))
        assert pipeline.finished(entry)["deleted_at_source"]

    with own:
        assert own.messages(Track, f"{talk}/notes")[-1].spans
        check(own, "upgrade")
        broadcast.air().ends = True
        assert own.finished(live)["state"] == "done"
        sound = own.http.get(f"/v1/videos/{live}/media", params={"audio": True}).content
        assert (numbers_in(media.samples_of(sound)), own.dead_letters()) == (list(range(12)), [])
    restored = Pipeline(servers, transcribe={"model": "tiny"})
    restored.cli("restore", backup, **restored.environment())
    with restored:
        check(restored, "restore")
