import io
import socket
import wave

import pysubs2
import pytest

from tests.support import media
from tests.support.relay import Relay


@pytest.fixture(scope="module")
def council(pipeline):
    video_id = pipeline.upload(clip := media.unique(media.clip("council")), "C:\\Users\\me\\Council night.mp4")
    assert pipeline.video(video_id)["state"] in ("queued", "processing")
    pipeline.finished(video_id)
    return video_id, clip


def test_status_describes_the_video(pipeline, council):
    video = pipeline.video(council[0])

    assert (video["state"], video["title"], video["language"], video["reason"]) == ("done", "Council night", "en", None)
    assert video["duration_s"] == pytest.approx(len(media.sound("council")) / 16000, abs=0.1)


def test_every_transcript_format_has_the_same_words(pipeline, council):
    transcript = pipeline.transcript(council[0])
    texts = {
        form: pipeline.http.get(f"/v1/videos/{council[0]}/transcript?format={form}").text
        for form in ("vtt", "srt", "txt")
    }

    assert "old stone bridge" in transcript["text"]
    assert [word["word"] for word in transcript["words"]] == transcript["text"].split() == texts["txt"].split()
    assert all(0 <= word["start_s"] <= word["end_s"] and 0 < word["confidence"] <= 1 for word in transcript["words"])
    assert transcript["model"] == "openai/whisper-base"
    assert transcript["media_sha256"].startswith(council[0])
    for form in ("vtt", "srt"):
        cues = pysubs2.SSAFile.from_string(texts[form])
        assert cues.format == form
        assert cues[0].start == round(transcript["words"][0]["start_s"] * 1000)
        assert cues[-1].plaintext.endswith("stopped rising.")


def test_the_media_and_a_thumbnail_can_be_played_back(pipeline, council):
    video_id, clip = council

    played = pipeline.http.get(f"/v1/videos/{video_id}/media").content
    part = pipeline.http.get(f"/v1/videos/{video_id}/media", headers={"Range": "bytes=100-199"})
    assert (part.status_code, part.content, part.headers["Content-Type"]) == (206, played[100:200], "video/mp4")
    assert (media.samples_of(played) == media.samples_of(clip)).all()
    assert pipeline.http.get(f"/v1/videos/{video_id}/media?original=true").content == clip
    with wave.open(io.BytesIO(pipeline.http.get(f"/v1/videos/{video_id}/media?audio=true").content)) as sound:
        assert len(sound.readframes(10**7)) / 32000 == pytest.approx(pipeline.video(video_id)["duration_s"], abs=0.01)
    assert pipeline.http.get(f"/v1/videos/{video_id}/thumbnail").content.startswith(b"\xff\xd8")


def test_uploading_again_with_a_new_title_renames_it_and_transcribes_nothing(pipeline, council):
    video_id, clip = council
    heard = pipeline.hearings(video_id)

    assert pipeline.upload(clip, title="Bridge vote") == video_id
    assert pipeline.finished(video_id)["title"] == "Bridge vote"
    assert pipeline.upload(clip, "copy.mp4") == video_id
    pipeline.idle()
    assert pipeline.video(video_id)["title"] == "Bridge vote"
    assert pipeline.hearings(video_id) == heard


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: media.encode(media.silence(8)), "Nobody speaks in it."),
        (lambda: media.encode(media.music(12)), "Nobody speaks in it."),
        (lambda: media.with_picture(3, "mp4"), "It has no sound."),
    ],
    ids=["silence", "music", "no sound"],
)
def test_a_video_without_speech_is_done_with_no_words_and_no_language(pipeline, make, reason):
    video = pipeline.finished(pipeline.upload(make()))

    assert (video["state"], video["language"], video["reason"]) == ("done", None, reason)
    transcript = pipeline.transcript(video["id"])
    assert (transcript["text"], transcript["words"]) == ("", [])


@pytest.mark.parametrize(
    ("method", "path", "options", "status", "words"),
    [
        ("POST", "/v1/videos", {"json": {"url": "file:///etc/hostname"}}, 400, "http or https"),
        ("POST", "/v1/videos", {"json": {"url": "http://127.0.0.1:1/a", "language": "klingon"}}, 400, "language code"),
        ("POST", "/v1/videos", {"content": b"\xff{"}, 400, "JSON"),
        ("POST", "/v1/videos", {"files": {"other": ("a.mp4", b"x")}}, 400, "`file`"),
        ("POST", "/v1/sources", {"json": {"url": "x" * 1_000_000}}, 413, "limit"),
        ("GET", "/v1/videos/00000000000000000000", {}, 404, "No video"),
        ("DELETE", "/v1/videos/%2E%2E", {}, 404, "No video"),
        ("GET", "/v1/search?cursor=nonsense", {}, 400, "cursor"),
        ("GET", "/v1/search?limit=0", {}, 400, "limit"),
        ("GET", "/v1/search?since=01/02/2026", {}, 400, "is not a time"),
    ],
)
def test_bad_requests_get_problem_details(pipeline, method, path, options, status, words):
    response = pipeline.http.request(method, path, **options)

    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json")
    assert words in response.json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "options", "words"),
    [
        ("GET", "/v1/search?lang=de", {}, "`lang`. Did you mean `language`?"),
        ("GET", "/v1/search?q=a&from=2030-01-01", {}, "`from`. Did you mean `since`?"),
        ("GET", "/v1/export?chanel=x", {}, "Did you mean `channel`?"),
        ("GET", "/v1/timeline?sort=recency", {}, "no parameter `sort`"),
        ("GET", "/v1/search?language=de&language=en", {}, "given 2 times"),
        ("GET", "/v1/sources?paused=true", {}, "It takes none"),
        ("POST", "/v1/videos?language=de", {"json": {"url": "http://127.0.0.1:1/a"}}, "no parameter `language`"),
        ("POST", "/v1/videos", {"json": {"url": "http://127.0.0.1:1/a", "titel": "x"}}, "Did you mean `title`?"),
        ("POST", "/v1/videos", {"files": {"file": b"x"}, "data": {"lang": "de"}}, "Did you mean `language`?"),
        ("POST", "/v1/alerts", {"json": {"query": "x", "webhook": "http://127.0.0.1:1"}}, "mean `webhook_url`?"),
        ("POST", "/v1/sources", {"json": {"url": "http://127.0.0.1:1/a", "paused": True}}, "no field `paused`"),
        ("POST", "/v1/replays", {"json": {"stage": "fetch", "id": ["a"]}}, "Did you mean `ids`?"),
    ],
)
def test_an_unknown_name_is_refused_and_the_nearest_is_named(pipeline, method, path, options, words):
    response = pipeline.http.request(method, path, **options)

    assert response.status_code == 400
    assert words in response.json()["detail"]


@pytest.mark.parametrize("content_type", ["video/mp4", "application/x-www-form-urlencoded", "multipart/mixed"])
def test_a_large_body_that_is_no_form_is_refused_before_it_is_sent(pipeline, content_type):
    head = f"POST /v1/videos HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**9}\r\nContent-Type: {content_type}\r\n\r\n"

    with socket.create_connection(("127.0.0.1", pipeline.settings.api.port), timeout=30) as connection:
        connection.sendall(head.encode())
        assert connection.recv(12) == b"HTTP/1.1 413"

    endless = (bytes(100_000) for _ in range(100))
    refused = pipeline.http.post("/v1/videos", content=endless, headers={"Content-Type": content_type})
    assert (refused.status_code, "multipart/form-data" in refused.json()["detail"]) == (413, True)


def test_the_command_sends_none_of_a_file_that_is_too_large(pipeline, tmp_path):
    with (file := tmp_path / "huge.mp4").open("wb") as sparse:
        sparse.truncate(5 * 10**9)
    sent = []

    with Relay(pipeline.settings.api.port, lambda data: sent.append(len(data))) as relay:
        refused = pipeline.cli("add", file, check=False, SAIDWHEN_URL=f"http://127.0.0.1:{relay.port}")

    assert (refused.returncode, "4096 MB" in refused.stderr) == (1, True)
    assert sum(sent) < 1000


def test_a_broken_upload_leaves_nothing_behind(pipeline):
    pipeline.idle()

    def files():
        return {
            path
            for folder in ("objects/kept", "objects/media", "scratch")
            for path in (pipeline.folder / folder).rglob("*")
        }

    before, refused = (
        files(),
        pipeline.metric("api", "saidwhen_request_seconds_count", route="/v1/videos", status="400"),
    )
    head = "POST /v1/videos HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n"
    form = 'Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'

    with socket.create_connection(("127.0.0.1", pipeline.settings.api.port)) as connection:
        connection.sendall((head + form).encode() + bytes(3_000_000))

    pipeline.eventually(
        lambda: pipeline.metric("api", "saidwhen_request_seconds_count", route="/v1/videos", status="400") > refused
    )
    assert files() == before
    assert pipeline.get("/v1/status")["in_pipeline"] == 0
