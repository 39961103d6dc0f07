"""A transcript with no recording."""

import json

from app.models.messages import Enriched
from tests.support import media


def subtitles(text, end="00:00:03,000"):
    return f"1\n00:00:01,000 --> {end}\n{text}\n"


def test_it_is_searchable_and_quotable_and_takes_its_recording_later(pipeline):
    files = {"transcript": ("Harbour talk.en.srt", subtitles("The marmalade bridge reopens."))}
    video_id = pipeline.http.post("/v1/videos", files=files).json()["id"]
    path, video = f"/v1/videos/{video_id}", pipeline.finished(video_id)

    assert (video["state"], video["title"], video["has_recording"], video["reason"]) == (
        "done",
        "Harbour talk",
        False,
        None,
    )
    assert pipeline.found("marmalade") == [video_id]
    assert pipeline.get(f"{path}/citation", start_s=1, end_s=2)["quote"] == "The marmalade bridge reopens."
    assert (pipeline.http.get(f"{path}/media").status_code, pipeline.http.delete(f"{path}/transcript").status_code) == (
        404,
        409,
    )
    pipeline.post(f"{path}/tracks/notes", start_s=1, end_s=2, text="Check")

    assert pipeline.http.post(f"{path}/recording", files={"file": b"not a recording"}).status_code == 422
    recording = {"file": media.unique(media.encode(media.music(4, seed=3)))}
    pipeline.http.post(f"{path}/recording", files=recording).raise_for_status()

    video = pipeline.finished(video_id)
    assert (video["state"], video["has_recording"], round(video["duration_s"])) == ("done", True, 4)
    assert len(media.samples_of(pipeline.http.get(f"{path}/media").content)) > 60_000
    assert pipeline.found("marmalade track.notes:check") == [video_id]
    assert pipeline.messages(Enriched, video_id)[-1].video.has_recording
    assert pipeline.http.post(f"{path}/recording", files=recording).status_code == 409
    assert pipeline.http.post("/v1/videos", files=files).json()["is_new"] is False
    assert pipeline.finished(video_id)["has_recording"]


def test_a_recording_that_it_does_not_fit_is_refused_and_the_words_stay(pipeline):
    long = subtitles("A loquat.") + "\n2\n00:20:00,000 --> 00:20:02,000\nMuch later.\n"
    video_id = pipeline.finished(pipeline.http.post("/v1/videos", files={"transcript": ("a.srt", long)}).json()["id"])[
        "id"
    ]

    refused = pipeline.http.post(f"/v1/videos/{video_id}/recording", files={"file": media.encode(media.silence(3))})

    assert (refused.status_code, "recording ends at 0:03" in refused.text) == (400, True)
    assert (pipeline.found("loquat"), pipeline.video(video_id)["has_recording"]) == ([video_id], False)


def test_a_folder_of_them_is_added_once_with_what_describes_each(pipeline, tmp_path):
    (tmp_path / "first.srt").write_text(subtitles("One medlar."))
    (tmp_path / "second.srt").write_text(subtitles("Two medlars."))
    (tmp_path / "second.info.json").write_text(
        json.dumps({"id": "2", "title": "The second medlar", "webpage_url": "https://example.org/2"})
    )
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')

    added = pipeline.cli("add", tmp_path, "--wait", "--meta", "desk=fruit")

    assert "settings.json" in added.stderr
    assert {hit["title"] for hit in pipeline.hits("medlar meta.desk:fruit")} == {"first", "The second medlar"}
    assert "2 already here" in pipeline.cli("add", tmp_path).stderr
