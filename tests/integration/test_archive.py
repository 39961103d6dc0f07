"""Bringing an archive, keeping it in order, and quoting from it."""

import csv
import io
import json
import os
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import av
import pytest

from app.models.ids import address_id
from app.models.messages import Enriched
from tests.support import media, messages
from tests.support.indexed import index
from tests.support.pipeline import Pipeline
from tests.support.site import item, rss

VTT = "WEBVTT\n\n00:00.500 --> 00:01.500\nThe {} is here.\n"


def quiet(**tags):
    return media.unique(media.signalled("mp4", None, "aac", at_s=1, tags=tags))


def uploads(pipeline):
    return pipeline.metric("api", "saidwhen_request_seconds_count", route="/v1/videos", status="202")


def test_a_folder_brings_its_subtitles_titles_and_dates_and_a_second_run_sends_only_what_is_new(pipeline, tmp_path):
    info = {
        "title": "Budget hearing",
        "upload_date": "20140506",
        "channel": "Council",
        "webpage_url": "https://a.example/1",
    }
    files = {
        "2014/talk [x1].mp4": quiet(title="Overruled"),
        "2014/talk [x1].en.vtt": VTT.format("okapi").encode(),
        "2014/talk [x1].info.json": json.dumps(info).encode("utf-16"),
        "tagged.m4a": quiet(title="From its tags", date="1998"),
        "tagged.srt": VTT.format("dugong café").encode("cp1252"),
        "feeds.opml": b"<opml/>",
    }
    (tmp_path / "2014").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    first = pipeline.cli("add", tmp_path, "--wait", "--json", "--tag", "Old", check=False)

    talk, tagged = json.loads(first.stdout)
    assert [talk[name] for name in ("title", "channel", "published_at", "tags")] == [
        "Budget hearing",
        "Council",
        "2014-05-06T00:00:00Z",
        ["Old"],
    ]
    assert (tagged["title"], tagged["published_at"][:4], tagged["published_precision"]) == (
        "From its tags",
        "1998",
        "year",
    )
    assert pipeline.found("okapi", until="2014-12-31") == [talk["id"]]
    assert (first.returncode, "tagged.srt was not used. Line 4: this is not UTF-8" in first.stderr) == (1, True)
    assert "saidwhen sources import" in first.stderr

    pipeline.edit(talk["id"], title="Mine")
    (tmp_path / "tagged.srt").write_text(VTT.format("dugong café"))
    sent = uploads(pipeline)
    second = pipeline.cli("add", tmp_path, "--wait")

    assert (second.stdout.count("(already here)"), uploads(pipeline)) == (2, sent)
    assert sent >= 2
    assert (pipeline.video(talk["id"])["title"], pipeline.found("dugong")) == ("Mine", [tagged["id"]])


def test_adding_waits_out_a_429(servers, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.mp4").write_bytes(quiet())
    with Pipeline(servers, api={"requests_per_minute": 120, "write_keys": "k" * 16}) as own:
        own.start("api")
        command = [sys.executable, "-m", "app", "add", tmp_path]
        env = os.environ | {"SAIDWHEN_URL": own.url, "SAIDWHEN_API_KEY": "k" * 16}
        use_a_request = partial(own.http.get, "/v1/key", headers={"X-API-Key": "k" * 16})
        while use_a_request().status_code != 429:
            pass

        with (
            (printed := own.folder / "printed").open("w") as file,
            subprocess.Popen(command, env=env, stderr=file) as add,
        ):
            while add.poll() is None and "Trying again" not in printed.read_text():  # However slowly it starts.
                use_a_request()
        said = printed.read_text()

    assert (add.returncode, "Trying again" in said, "Added 3 videos" in said) == (0, True, True)


def test_a_list_of_feeds_never_becomes_a_video(pipeline):
    opml = b'<?xml version="1.0"?>\n<opml><body><outline xmlUrl="https://a.example/rss"/></body></opml>'

    assert pipeline.http.post("/v1/videos", files={"file": ("export.xml", opml)}).status_code == 415
    assert pipeline.http.post("/v1/sources/lists", content=opml).json()["addresses"] == ["https://a.example/rss"]


@pytest.mark.parametrize("sort", ["added", "recency", "title", "channel", "duration", "state"])
def test_the_library_pages_through_every_video_in_both_directions(pipeline, sort):
    titles = ["apple", "Banana", "Éclair", "fig", "fig", "Grape", "kiwi"]
    videos = [
        messages.video(f"shelf{n}", title, tags=["Shelf"], channel="ab"[: n % 3]) for n, title in enumerate(titles)
    ]
    index(pipeline, [messages.transcribed(video, "word " * (n + 1)) for n, video in enumerate(videos)])

    pages = [pipeline.get("/v1/videos", tag="shelf", sort=sort, limit=3)]
    while pages[-1]["next_cursor"]:
        pages.append(pipeline.get("/v1/videos", tag="shelf", sort=sort, limit=3, cursor=pages[-1]["next_cursor"]))
    back = pipeline.get("/v1/videos", tag="shelf", sort=sort, limit=3, cursor=pages[-1]["previous_cursor"])
    start = pipeline.get("/v1/videos", tag="shelf", sort=sort, limit=3, cursor=back["previous_cursor"])

    listed = [video for page in pages for video in page["videos"]]
    assert sorted(video["id"] for video in listed) == sorted(video.id for video in videos)
    assert [back["videos"], start["videos"], start["previous_cursor"]] == [pages[1]["videos"], pages[0]["videos"], None]
    expected = {"title": titles, "duration": titles[::-1]}
    assert [video["title"] for video in listed] == expected.get(sort, [video["title"] for video in listed])


def test_edits_and_tags_outlive_the_sources_next_poll_and_a_failed_video_is_retried(pipeline, site):
    url = site.put("/late.mp4", 404)
    source = pipeline.watch(site.put("/feed", rss(item("Theirs", url), title="Late feed")))
    video_id = pipeline.eventually(
        lambda: pipeline.cli("list", "--source", source, "--state", "failed", "--ids").stdout.strip()
    )
    assert "will not help" not in pipeline.video(video_id)["reason"]
    assert pipeline.source(source)["state"] == "videos_failing"

    pipeline.cli(
        "edit",
        video_id,
        "--title",
        "Ours",
        "--published-at",
        "2014-05",
        "--tags",
        "Roads,<b>",
        "--add-tag",
        "roads,rail",
    )
    site.put("/feed", rss(item("Theirs, renamed", url)))
    site.put("/late.mp4", quiet())
    pipeline.after_more_polls(source)
    pipeline.cli("retry", video_id, "--wait")
    pipeline.edit(video_id, remove_tags=["RAIL"])
    pipeline.http.delete(f"/v1/sources/{source}").raise_for_status()

    video = pipeline.finished(video_id)
    assert (video_id, video["state"], video["title"], video["tags"]) == (
        address_id(url),
        "done",
        "Ours",
        ["Roads", "<b>"],
    )
    assert pipeline.found("tag:ROADS title:ours") == pipeline.found(tag="<b>") == [video_id]
    assert pipeline.get("/v1/search", tag="roads")["facets"]["source"][0]["label"] == "Late feed"


def test_a_correction_is_searchable_published_marked_and_undone(pipeline):
    video_id = pipeline.spoken("Then Kovalevsky spoke. We thank Kovalevsky's staff.")
    other = pipeline.spoken("Ask Kovalevsky, please.")
    revision = pipeline.messages(Enriched, video_id)[-1].revision

    done = pipeline.cli("corrections", "add", video_id, "0.5", "0:00.9", "Kowalewska", "--wait")

    correction_id = done.stdout.split()[0]
    (moment,) = pipeline.hits("Kowalewska")[0]["moments"]
    assert (moment["corrected"], moment["heard"], moment["start_s"]) == (True, "Kovalevsky", 0.5)
    assert video_id not in pipeline.found('"Kovalevsky spoke"')
    published = pipeline.messages(Enriched, video_id)[-1]
    assert (published.revision > revision, published.transcript.words[1].correction) == (True, correction_id)
    assert "is in 2 other places" in done.stdout
    pipeline.cli("corrections", "mend", video_id, correction_id, "--execute")
    assert pipeline.transcript(video_id)["text"] == "Then Kowalewska spoke. We thank Kowalewska's staff."
    assert pipeline.transcript(other)["text"] == "Ask Kovalevsky, please."
    pipeline.cli("corrections", "undo", video_id, correction_id)
    assert pipeline.transcript(video_id)["text"] == "Then Kovalevsky spoke. We thank Kowalewska's staff."


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"start_s": 0, "end_s": 0.4, "text": "A", "was": "Elsewhere"}, 409),
        ({"start_s": 1, "end_s": 0, "text": "A"}, 400),
        ({"start_s": 500, "end_s": 501, "text": "A"}, 400),
        ({"start_s": 0, "end_s": 1, "text": "A" * 2001}, 400),
    ],
)
def test_a_correction_that_cannot_be_right_changes_nothing(pipeline, body, status):
    video_id = pipeline.spoken("Two words.")

    assert pipeline.http.post(f"/v1/videos/{video_id}/corrections", json=body).status_code == status
    assert pipeline.get(f"/v1/videos/{video_id}/corrections") == {"corrections": []}


def test_saved_moments_are_all_kept_found_again_and_exported_with_their_citations(pipeline):
    tag = secrets.token_hex(4)
    video_id = pipeline.spoken(
        "It rained. The tithe rises today. Good night.", title="=Hearing", published_at="2014-05-06"
    )
    track = f"/v1/videos/{video_id}/tracks/notes"
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: pipeline.post(track, start_s=0, end_s=0.9, text=f"Note {n}"), range(8)))

    pipeline.cli("notes", "add", video_id, "1.5", "1.9", "=Ask the verger", "--tags", tag.upper())

    assert len(pipeline.get(track)["spans"]) == 9
    pipeline.eventually(lambda: pipeline.get("/v1/notes", tag=tag)["moments"])
    assert [[one["tags"] for one in pipeline.get("/v1/notes", q=q)["moments"]] for q in ("vergers", "tithe")] == [
        [[tag.upper()]]
    ] * 2
    (row,) = csv.DictReader(io.StringIO(pipeline.cli("notes", "export", "--tag", tag).stdout.lstrip("\ufeff")))
    assert row["citation"].startswith("“The tithe rises today.” — =Hearing, 6 May 2014, at 0:01. http")
    assert (row["text"], row["title"]) == ("'=Ask the verger", "'=Hearing")
    spans = pipeline.get(track)["spans"]
    assert pipeline.http.put(track, json={"spans": spans[-1:]}).json() == {"spans": spans[-1:]}
    pipeline.cli("remove", video_id)
    assert (pipeline.get("/v1/notes", tag=tag)["moments"], pipeline.http.get(track).status_code) == ([], 410)


def test_an_export_can_carry_whole_transcripts_and_downloads_are_named_by_title(pipeline):
    video_id = pipeline.spoken("First a tapir. Then more.", title="Zoo: day 1/2")

    (line,) = pipeline.cli("export", "tapir", "--format", "jsonl", "--transcripts").stdout.splitlines()

    assert json.loads(line)["transcript"]["text"] == "First a tapir. Then more."
    srt = pipeline.http.get(f"/v1/videos/{video_id}/transcript?format=srt")
    assert srt.headers["Content-Disposition"] == 'inline; filename="Zoo day 1 2.srt"'


def test_a_clip_has_the_picture_and_then_once_that_has_expired_the_kept_sound(pipeline, tmp_path):
    source = media.unique(media.signalled("mp4", "libx264", "ac3", at_s=1))
    video_id = pipeline.finished(pipeline.upload(source, transcript=VTT.format("beep")))["id"]

    def tracks(*options):
        pipeline.cli("clip", video_id, "0.4", "0:02.4", "-o", tmp_path / "clip.mp4", *options)
        with av.open(str(tmp_path / "clip.mp4")) as container:
            assert container.duration / av.time_base == pytest.approx(2, abs=0.05)
            return [stream.codec_context.name for stream in container.streams]

    assert tracks("--subtitles") == ["h264", "aac", "mov_text"]
    (pipeline.objects / "kept" / video_id / "original").unlink()
    assert tracks() == ["aac"]
    for start_s, end_s in ((0, 601), (2, 1), (11, 12)):
        assert (
            pipeline.http.get(f"/v1/videos/{video_id}/clip", params={"start_s": start_s, "end_s": end_s}).status_code
            == 400
        )
    pipeline.eventually(lambda: not list((pipeline.folder / "scratch").glob("*/clip.mp4")))
