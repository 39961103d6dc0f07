"""A backup that is taken while videos arrive, restored on other topics, another index and a bucket."""

import threading
from types import SimpleNamespace

import pytest

from app.models.ids import address_id
from app.models.messages import Enriched
from tests.support import media, secure
from tests.support.pipeline import Pipeline
from tests.support.site import Site, item, rss


@pytest.fixture(scope="module")
def old(servers, tmp_path_factory):
    """What was there when the backup began, and what was seen of it."""
    old = SimpleNamespace(backup=tmp_path_factory.mktemp("backup") / "my backup")
    with Site() as site:
        with Pipeline(servers, apart=["transcribe"], transcribe={"model": "tiny"}, discover={"backfill": 1}) as own:
            own.start()
            old.site, old.clip = site, media.clip("council")
            old.alert = own.post("/v1/alerts", query="bridge OR telescope", webhook_url=site.put("/hook", 200))
            old.entries = [
                item("Markets", site.put("/markets.mp4", media.clip("markets"))),
                item("Left", f"{site.url}/left.mp4"),
            ]
            old.source = own.watch(site.put("/feed", rss(*old.entries)))
            old.edited, old.failed = own.upload(old.clip), own.upload(b"not a video", title="Broken")
            old.removed = own.finished(own.upload(media.clip("orchard")))["id"]
            own.eventually(lambda: own.found(source=old.source, state="done") and site.asked_for("/hook"))
            own.idle()
            own.cli("backup", old.backup)
            own.edit(old.edited, title="Edited", channel="Town hall", tags=["works"])
            own.correct(old.edited, "bridge", "Viaduct")
            old.note = own.post(
                f"/v1/videos/{old.edited}/tracks/notes", start_s=1, end_s=2, text="Check", tags=["todo"]
            )
            own.cli("remove", old.removed)
            own.cli("coverage", "0.99")
            own.idle()
            old.hits, old.words = own.hits(sort="recency"), own.transcript(old.edited)
            old.revision = own.messages(Enriched, old.edited)[-1].revision

            own.stop("transcribe")
            old.accepted, done = [own.upload(media.clip("lighthouse"))], threading.Event()

            def keep_uploading():
                while not done.wait(0.05):
                    old.accepted.append(own.upload(media.unique(media.encode(media.silence(1)))))

            (uploader := threading.Thread(target=keep_uploading)).start()
            own.eventually(lambda: len(old.accepted) > 10)
            old.before_backup = list(old.accepted)
            own.cli("backup", old.backup)
            done.set()
            uploader.join()
            old.idle_copy = old.backup.with_name("again")
            own.eventually(lambda: own.get("/v1/status")["in_pipeline"] == 1)
            own.cli("backup", old.idle_copy)
            old.nothing_copied = own.eventually(lambda: "Copied 0 files" in own.cli("backup", old.idle_copy).stdout, 30)
        yield old


@pytest.fixture(scope="module")
def new(servers, old, tmp_path_factory):
    with secure.s3_server(tmp_path_factory.mktemp("s3"), "videos", "id", "secret") as url:
        store = {
            "url": "s3://videos",
            "endpoint": url,
            "region": "us-east-1",
            "access_key_id": "id",
            "secret_access_key": "secret",
        }
        own = Pipeline(servers, store=store, transcribe={"model": "base"})
        own.cli("restore", old.backup, **own.environment())
        with own:
            own.start()
            own.eventually(lambda: [one["state"] for one in own.get("/v1/operations")["operations"]] == ["done"])
            own.idle()
            yield own


def test_every_video_that_was_accepted_before_the_backup_began_is_there(old, new):
    assert len(old.accepted) > len(old.before_backup)
    assert {new.finished(video_id)["state"] for video_id in old.before_backup} == {"done"}
    assert "midnight" in new.transcript(old.before_backup[0])["text"]


def test_words_media_edits_failures_and_removals_are_as_they_were(old, new):
    hits = {hit["id"]: hit for hit in new.hits(sort="recency")}

    assert [hits[hit["id"]] for hit in old.hits] == old.hits
    assert (hits[old.edited]["title"], hits[old.failed]["state"]) == ("Edited", "failed")
    assert new.transcript(old.edited) == old.words
    assert new.messages(Enriched, old.edited)[-1].revision == old.revision
    assert new.http.get(f"/v1/videos/{old.edited}/media?original=true").content == old.clip
    assert new.http.post("/v1/videos", files={"file": media.clip("orchard")}).status_code == 410
    assert list(old.backup.glob(f"objects/*/{old.removed}/*")) == []
    assert new.get("/v1/coverage") == {"value": 0.99}


def test_sources_and_alerts_go_on_and_nothing_is_fetched_transcribed_or_alerted_again(old, new):
    new.cli("coverage", "1")
    old.site.put("/feed", rss(item("New", url := old.site.put("/new.mp4", media.clip("science"))), *old.entries))

    new.eventually(lambda: len(old.site.asked_for("/hook")) > 1)
    new.idle()

    assert {event["video_id"] for event in new.hearings()} == {old.before_backup[0], address_id(url)}
    assert [len(old.site.asked_for(path)) for path in ("/hook", "/markets.mp4", "/left.mp4")] == [2, 1, 0]
    assert new.source(old.source)["videos_found"] == 2
    assert [alert["id"] for alert in new.get("/v1/alerts")["alerts"]] == [old.alert["id"]]


def test_a_restored_video_can_be_replayed_and_keeps_what_users_wrote_through_a_new_model_and_a_reindex(old, new):
    new.post("/v1/replays", stage="transcribe", ids=[old.edited], force=True, execute=True)

    new.eventually(lambda: new.transcript(old.edited)["model"] == "openai/whisper-base")
    new.post("/v1/reindex")

    assert [word["word"] for word in new.transcript(old.edited)["words"] if word["correction"]] == ["Viaduct."]
    assert new.found("viaduct title:edited tag:works") == [old.edited]
    assert [moment["id"] for moment in new.get("/v1/notes", tag="todo")["moments"]] == [old.note["id"]]


def test_a_backup_copies_only_what_changed_and_neither_command_overwrites_other_data(old, new, pipeline, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")

    assert old.nothing_copied
    assert "another installation" in pipeline.cli("backup", old.backup, check=False).stderr
    assert "has other files" in pipeline.cli("backup", tmp_path, check=False).stderr
    assert "has videos already" in new.cli("restore", old.backup, check=False, **new.environment()).stderr
    assert "no finished backup" in new.cli("restore", tmp_path, "--data-dir", tmp_path / "data", check=False).stderr
