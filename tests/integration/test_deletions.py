"""A publisher's deletion takes all that came of the entry, and nothing that a user has worked on."""

import hashlib

import pytest

from app.models.ids import address_id, upload_id
from app.models.messages import Enriched
from tests.support import media
from tests.support.broadcast import Broadcast, segments_of, tones
from tests.support.pipeline import Pipeline
from tests.support.site import item, rss

SPAN = {"start_s": 0, "end_s": 1, "text": "mine"}
WORK = {
    "keep": lambda own, path: own.http.patch(path, json={"keep": True}),
    "note": lambda own, path: own.http.post(f"{path}/tracks/notes", json=SPAN),
    "correction": lambda own, path: own.http.post(f"{path}/corrections", json=SPAN),
    "track": lambda own, path: own.http.put(f"{path}/tracks/own", json={"spans": [SPAN]}),
    "transcript": lambda own, path: own.http.put(f"{path}/transcript", content="WEBVTT\n\n00:00.000 --> 00:01.000\nmine\n"),
    "nothing": lambda own, path: own.http.get(path),
}  # fmt: skip


@pytest.fixture(scope="module")
def own(servers):
    fetch = {"live_patience_s": 60, "live_video_s": 10}
    with Pipeline(servers, fetch=fetch, transcribe={"model": "tiny"}, store={"sweep_interval_s": 0.2}) as own:
        yield own.start()


def deleting(*guids):
    return rss(extra="".join(f'<at:deleted-entry xmlns:at="x" ref="{guid}"/>' for guid in guids))


def quiet():
    return media.unique(media.encode(media.silence(2)))


def listed(pipeline, site, urls):
    """By GUID."""
    pipeline.watch(site.put("/feed", rss(*(item(guid, url, guid) for guid, url in urls.items()))))
    video_ids = {guid: address_id(url) for guid, url in urls.items()}
    pipeline.eventually(lambda: len(pipeline.get("/v1/videos", id=list(video_ids.values()))["videos"]) == len(urls))
    return video_ids


def test_a_video_that_a_user_worked_on_stays_until_an_admin_removes_it(own, site):
    video_ids = listed(own, site, {name: site.put(f"/{name}.mp4", quiet()) for name in WORK})
    for name, video_id in video_ids.items():
        own.finished(video_id)
        WORK[name](own, f"/v1/videos/{video_id}").raise_for_status()

    site.put("/feed", deleting(*WORK))
    untouched = video_ids.pop("nothing")
    own.eventually(lambda: own.video(untouched)["state"] == "removed")
    own.idle()

    for video_id in video_ids.values():
        assert (own.finished(video_id)["state"], own.video(video_id)["deleted_at_source"]) == ("done", True)
        assert own.messages(Enriched, video_id)[-1].video.deleted_at_source
        assert (own.objects / "kept" / video_id / "original").exists()
    own.edit(video_ids["keep"], keep=False)
    own.after_more_polls(own.watch(site.put("/feed", deleting("keep"))))
    assert own.finished(video_ids["keep"])["state"] == "done"
    assert own.http.delete(f"/v1/videos/{video_ids['keep']}").json()["state"] == "removed"


def test_a_deletion_takes_the_other_recordings_of_the_entrys_page(own, site):
    urls = [site.put(f"/{number}.mp4", quiet()) for number in range(3)]
    (first,) = listed(own, site, {"page": site.put("/all.m3u", "\n".join(urls))}).values()
    video_ids = [own.finished(first)["id"], *(own.finished(address_id(url))["id"] for url in urls[1:])]

    site.put("/feed", deleting("page"))

    own.eventually(lambda: [own.video(video_id)["state"] for video_id in video_ids] == ["removed"] * 3)


def test_a_deletion_takes_a_streams_later_hours_and_ends_its_recording(own, site):
    broadcast = Broadcast(site, segments_of(tones(range(40))), window=99).air(3)
    (first,) = listed(own, site, {"live": broadcast.url}).values()
    own.eventually(lambda: own.video(first)["duration_s"])
    second = own.eventually(lambda: broadcast.air(1) and own.video(first)["followed_by"])
    own.eventually(lambda: own.http.get(f"/v1/videos/{second}").is_success)

    site.put("/feed", deleting("live"))

    own.eventually(lambda: not own.with_services(lambda services: services.catalog.recordings.active()), 30)
    own.eventually(lambda: [own.video(video_id)["state"] for video_id in (first, second)] == ["removed"] * 2)
    assert own.found("title:live") == []


def test_a_forced_fetch_keeps_a_kept_original_whatever_its_address_now_serves(own, site):
    video_id = own.finished(own.submit(site.put("/a.mp4", clip := quiet()), keep=True))["id"]
    site.put("/a.mp4", media.encode(media.silence(5)))

    own.post("/v1/replays", stage="fetch", ids=[video_id], force=True, execute=True)
    own.idle()

    assert own.http.get(f"/v1/videos/{video_id}/media?original=true").content == clip
    first, again = own.messages(Enriched, video_id)
    assert again.media.work.finished_at > first.media.work.finished_at
    assert again.media.model_copy(update={"work": first.media.work}) == first.media


def test_an_upload_that_fails_leaves_nothing(own):
    """The file is stored, and then its transcript cannot be."""
    clip, words = quiet(), "WEBVTT\n\n00:00.000 --> 00:01.000\nmine\n"
    video_id = upload_id(hashlib.sha256(clip).hexdigest())
    (in_the_way := own.objects / "videos" / video_id).parent.mkdir(exist_ok=True)
    in_the_way.write_text("Not a folder.")

    assert own.http.post("/v1/videos", files={"file": ("a.mp4", clip), "sidecar": ("a.vtt", words)}).status_code == 503
    in_the_way.unlink()

    assert (own.objects / "kept" / video_id / "original").exists()
    own.eventually(lambda: not (own.objects / "kept" / video_id).exists(), 60)
