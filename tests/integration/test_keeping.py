"""What a user gave it, it keeps. Here all media expires as soon as its video is finished."""

import io
import os
import pty
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import av
import pytest

from app.models.messages import Enriched
from app.topology import DISCOVERED
from tests.support import media
from tests.support.pipeline import Pipeline

EXPIRING = {"media_retention_days": 1e-6, "sweep_interval_s": 0.2}


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, apart=["fetch", "transcribe", "index"], store=EXPIRING, transcribe={"model": "tiny"}) as own:
        yield own.start()


def expired(pipeline, video_id):
    assert pipeline.finished(video_id)["state"] == "done"
    pipeline.eventually(lambda: not list((pipeline.objects / "media" / video_id).glob("*")))
    return video_id


def original(pipeline, video_id):
    return pipeline.http.get(f"/v1/videos/{video_id}/media", params={"original": True})


def test_an_upload_outlasts_the_retention_period_and_still_plays_with_its_picture(own):
    video_id = expired(own, own.upload(clip := media.clip("council")))

    played = own.http.get(f"/v1/videos/{video_id}/media")

    assert (played.status_code, played.headers["Content-Type"]) == (200, "video/mp4")
    assert original(own, video_id).content == clip


def test_a_fetched_original_expires_unless_it_is_kept(own, site):
    clips = [media.encode(media.music(2, seed)) for seed in range(2)]
    plain, kept = own.submit(site.put("/a.mp4", clips[0])), own.submit(site.put("/b.mp4", clips[1]), keep=True)

    assert original(own, expired(own, plain)).status_code == 404
    assert original(own, expired(own, kept)).content == clips[1]
    assert "has expired" in own.http.patch(f"/v1/videos/{plain}", json={"keep": True}).json()["detail"]
    own.cli("edit", kept, "--no-keep")
    own.eventually(lambda: original(own, kept).status_code == 404)


def test_an_original_with_a_saved_moment_does_not_expire(own, site):
    go_on, clip = threading.Event(), media.encode(media.music(2, seed=21))
    video_id = own.submit(site.put("/a.mp4", lambda _: go_on.wait(60) and clip))
    note = own.post(f"/v1/videos/{video_id}/tracks/notes", start_s=0, end_s=1)
    go_on.set()

    assert original(own, expired(own, video_id)).content == clip
    own.http.delete(f"/v1/videos/{video_id}/tracks/notes/{note['id']}").raise_for_status()
    own.eventually(lambda: original(own, video_id).status_code == 404)


def test_an_unfinished_video_keeps_its_media(own, site):
    own.stop("transcribe")
    waiting = own.submit(site.put("/a.mp4", media.fresh("recipe")))
    own.eventually(lambda: own.video(waiting)["stage"] == "transcribe")

    expired(own, own.submit(site.put("/later.mp4", media.encode(media.silence(1.5)))))

    assert {path.name for path in (own.objects / "media" / waiting).iterdir()} == {"original", "audio.s16le"}
    own.start("transcribe")
    assert "butter" in own.transcript(expired(own, waiting))["text"]


def test_retention_goes_by_its_topic_and_lists_the_store_only_if_that_is_older(own, site):
    video_id = expired(own, own.submit(site.put("/a.mp4", media.encode(media.music(2, seed=11)))))
    unannounced = own.objects / "media" / video_id / "picture"
    unannounced.parent.mkdir(parents=True, exist_ok=True)
    unannounced.write_bytes(b"from before the upgrade")

    expired(own, own.submit(site.put("/b.mp4", media.encode(media.music(2, seed=12)))))
    assert unannounced.exists()

    own.stop("fetch")
    (own.objects / "expired-to").unlink()
    expired(own.start("fetch"), video_id)


def test_after_expiry_the_sound_still_plays_and_can_be_transcribed_again(own, site):
    samples = media.join(media.silence(40), "lighthouse", media.music(15))
    video_id = expired(own, own.submit(site.put("/a.mp4", media.encode(samples))))
    before = own.transcript(video_id)

    sound = own.http.get(f"/v1/videos/{video_id}/media", headers={"Sec-Fetch-Dest": "video"})
    assert sound.headers["Content-Type"] == "audio/ogg"
    assert len(sound.content) <= 200_000 * len(samples) / 16000 / 60
    assert len(media.samples_of(sound.content)) == pytest.approx(len(samples), abs=1600)
    plan = own.post("/v1/replays", stage="transcribe", ids=[video_id], force=True, execute=True)
    own.idle()

    assert (plan["recomputed"], plan["retention_covers"], len(site.asked_for("/a.mp4"))) == (1, True, 1)
    first, again = own.messages(Enriched, video_id)
    assert again.transcript.work.finished_at > first.transcript.work.finished_at
    assert "midnight" in again.text
    assert again.transcript.words[0].start_ms / 1000 == pytest.approx(before["words"][0]["start_s"], abs=0.3)


def test_another_language_after_expiry_is_heard_from_the_kept_sound(own, site):
    url = site.put("/a.mp4", media.fresh("orchard"))
    expired(own, own.submit(url))
    site.put("/a.mp4", 404)

    printed = own.cli("add", url, "--language", "de", "--wait").stdout

    assert "(de, " in printed
    assert own.dead_letters() == []


def test_a_title_edit_after_a_change_of_model_reaches_subscribers_with_the_same_words(own, site):
    url = site.put("/a.mp4", media.fresh("science"))
    video_id = expired(own, own.submit(url))
    own.restart("transcribe", transcribe={"model": "base"})

    own.submit(url, title="Renamed")
    own.idle()

    first, *_, last = own.messages(Enriched, video_id) * 2
    assert (last.video.title, last.transcript, last.revision > first.revision) == ("Renamed", first.transcript, True)
    assert (len(own.hearings(video_id)), own.dead_letters(ids=video_id)) == (1, [])
    own.restart("transcribe")


def test_with_no_sound_kept_new_work_that_fails_is_the_videos_state_and_its_old_words_stay(own, site):
    own.restart("fetch", store={"keep_sound": False})
    url = site.put("/a.mp4", clip := media.fresh("markets"))
    video_id = expired(own, own.submit(url))
    plan = own.post("/v1/replays", stage="transcribe", ids=[video_id], force=True)
    assert (plan["records"], plan["media_expired"], plan["retention_covers"]) == (0, 1, False)
    site.put("/a.mp4", 404)

    failed = own.cli("add", url, "--language", "de", "--wait", check=False)
    own.edit(video_id, title="Edited since")
    own.idle()

    assert (failed.returncode, "failed at fetch" in failed.stdout) == (1, True)
    assert [hit["state"] for hit in own.hits('"central bank" title:edited')] == ["failed"]
    assert own.messages(Enriched, video_id)[-1].video.title == "Edited since"
    site.put("/a.mp4", clip)
    assert own.finished(own.submit(url))["language"] == "de"
    own.restart("fetch")


def test_what_is_played_has_none_of_the_files_metadata(own):
    with av.open(output := io.BytesIO(), "w", "mov") as container:
        container.metadata.update(location="+48.8584+002.2945/", make="Pocketphone")
        media.add_track(container, media.music(2, seed=7))[1]()
    own.restart("fetch", store={"media_retention_days": 7})
    video_id = own.finished(own.upload(output.getvalue()))["id"]

    played = own.http.get(f"/v1/videos/{video_id}/media").content

    assert (b"48.8584" in played, b"Pocketphone" in played) == (False, False)
    assert len(media.samples_of(played)) == len(media.samples_of(output.getvalue()))
    assert b"48.8584" in original(own, video_id).content
    own.restart("fetch")


def test_a_full_budget_refuses_the_new_upload_and_deletes_no_old_one(own, site):
    clips = [media.encode(media.music(4, seed), "wav", "pcm_s16le") for seed in range(3)]
    used = sum(path.stat().st_size for path in own.objects.glob("kept/*/original"))
    budget = {"media_retention_days": 7, "media_budget_gb": (used + 2.5 * len(clips[0])) / 1e9}
    own.restart("fetch", store=budget)
    fetched = own.finished(own.submit(site.put("/a.wav", clips[2])))["id"]

    with own.another_api(store=budget) as api:
        answers = [api.post("/v1/videos", files={"file": clip}) for clip in clips]
        assert [answer.status_code for answer in answers] == [202, 202, 507]
        assert "store.media_budget_gb" in answers[2].json()["detail"]
        ids = [expired(own, answer.json()["id"]) for answer in answers[:2]]
        own.eventually(lambda: original(own, fetched).status_code == 404)
        assert [original(own, video_id).content for video_id in ids] == clips[:2]

        own.cli("remove", ids[0])
        own.eventually(lambda: api.post("/v1/videos", files={"file": clips[2]}).status_code == 202)
    own.workers["api"].pop().kill()
    own.restart("fetch")


def test_hours_of_silence_are_refused_by_their_header_or_for_want_of_room_and_are_no_outage(own):
    too_long, too_large = (media.long_silence(hours) for hours in (13, 11))
    spare_gb = 1
    own.restart("fetch", store={"min_free_gb": shutil.disk_usage(own.folder).free / 1e9 - spare_gb})

    assert own.finished(own.upload(too_large, "a.flac"))["cause"] == "no_room"
    assert own.finished(own.upload(too_long, "b.flac"))["cause"] == "too_long"

    assert own.metric("fetch", "saidwhen_dependency_waits_total") == 0
    assert own.finished(own.upload(media.encode(media.silence(2.5))))["state"] == "done"
    own.restart("fetch")


def test_an_api_that_fails_to_accept_a_file_leaves_it_to_the_one_that_did(own, site):
    """The failing API has stored the file, and waits for a schema registry while the other accepts the same one."""
    clip, accepted = media.fresh("orchard"), threading.Event()
    site.put(f"/config/{own.names.topic(DISCOVERED)}-value", lambda _: accepted.wait(60) and 500)
    own.stop("fetch")
    with own.another_api(registry={"url": site.url}) as failing, ThreadPoolExecutor(1) as client:
        refusal = client.submit(failing.post, "/v1/videos", files={"file": clip})
        own.eventually(lambda: site.requests)
        video_id = own.upload(clip)
        accepted.set()
        assert refusal.result().status_code == 503
    own.workers["api"].pop().kill()
    own.start("fetch")

    assert "apples" in own.transcript(video_id)["text"]


def test_a_change_whose_api_could_not_announce_it_is_announced_later(own, site):
    video_id = own.finished(own.upload(media.encode(media.silence(3.5))))["id"]
    with own.another_api(registry={"url": site.url}) as failing:
        assert failing.patch(f"/v1/videos/{video_id}", json={"title": "Unheard of"}).status_code == 503
    own.workers["api"].pop().kill()

    assert own.eventually(lambda: own.found("unheard")) == [video_id]
    own.eventually(lambda: own.messages(Enriched, video_id)[-1].video.title == "Unheard of")


def on_a_terminal(pipeline, typed, *arguments):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "wb", 0) as keyboard, os.fdopen(theirs, "rb", 0) as terminal:
        keyboard.write(typed)
        command = [sys.executable, "-m", "app", *arguments]
        env = os.environ | {"SAIDWHEN_URL": pipeline.url}
        return subprocess.run(command, stdin=terminal, env=env, capture_output=True, text=True)


def test_removing_asks_first_and_an_admin_can_lift_the_ban(own):
    video_id = own.finished(own.upload(clip := media.fresh("lighthouse"), title="Second thoughts"))["id"]

    declined = on_a_terminal(own, b"\n", "remove", video_id)
    assert (declined.returncode, own.video(video_id)["state"]) == (1, "done")
    assert "Second thoughts" in declined.stderr
    own.stop("index")
    assert f"{video_id}  removed" in on_a_terminal(own, b"y\n", "remove", video_id).stdout
    assert own.found("thoughts") == []
    own.start("index")
    assert "saidwhen unban" in own.http.post("/v1/videos", files={"file": clip}).json()["detail"]

    own.cli("unban", video_id)
    assert own.http.get(f"/v1/videos/{video_id}").status_code == 404
    assert "midnight" in own.transcript(own.upload(clip, "Back again.mp4"))["text"]
    own.post("/v1/reindex")
    assert (own.found("thoughts"), own.found("title:back midnight", collapse=False)) == ([], [video_id])
    first, *_, last = own.messages(Enriched, video_id)
    assert last.revision > first.revision
