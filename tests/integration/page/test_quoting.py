"""Hearing a video, and cutting a clip from it."""

import json

import av
import pytest
from playwright.sync_api import expect

from tests.support import media, moving
from tests.support.broadcast import Broadcast
from tests.support.browser import assert_usable, button, loudest, press, reach

SAFARI = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/17.6 Safari/605.1.15"
WORDS = "WEBVTT\n\n00:01.000 --> 00:03.000\nA short beep.\n\n00:04.000 --> 00:06.000\nThen silence.\n\n00:07.000 --> 00:09.000\nThe end.\n"


@pytest.mark.parametrize(
    ("form", "picture", "sound", "shows_picture"),
    [
        ("mp4", "libx264", "aac", True),
        ("mp4", "libx264", "ac3", True),
        ("mp4", "libx264", "eac3", True),
        ("matroska", "libx264", "ac3", True),
        ("wav", None, "adpcm_ms", False),
    ],
)
def test_every_video_is_heard(page, pipeline, form, picture, sound, shows_picture):
    video_id = pipeline.finished(pipeline.upload(media.signalled(form, picture, sound, at_s=0.5), transcript=WORDS))[
        "id"
    ]

    page.goto(f"/?video={video_id}")

    pipeline.eventually(lambda: page.evaluate("document.querySelector('video')?.currentTime > 0"))
    assert loudest(page) >= 0.01
    assert page.evaluate("document.querySelector('video').videoWidth > 0") == shows_picture
    expect(page.get_by_text("Sound only.")).to_have_count(int(not shows_picture))


def assert_plays_in_step(page, *times_s):
    page.wait_for_function("() => (v => v?.videoWidth && v.currentTime > 0)(document.querySelector('video'))")
    assert loudest(page) >= 0.01
    for at_s in times_s:
        page.locator("video").evaluate("(video, at) => [video.pause(), video.currentTime = at]", at_s)
        page.wait_for_function("() => (v => !v.seeking && v.readyState >= 2)(document.querySelector('video'))")
        assert moving.time_on_screen_s(page) == pytest.approx(at_s, abs=0.6)
    expect(page.get_by_text("Sound only")).to_have_count(0)


@pytest.mark.parametrize(
    ("form", "picture", "sound"),
    [
        ("mpegts", "libx264", "aac"),
        ("mpegts", "libx264", "ac3"),
        ("mpegts", "mpeg2video", "mp2"),
        ("flv", "flv", "mp3"),
        ("avi", "mpeg4", "mp3"),
        ("3gp", "h263", "aac"),
        ("3gp", "mpeg4", "aac"),
    ],
)
def test_a_picture_plays_whatever_holds_it(page, pipeline, form, picture, sound):
    video_id = pipeline.upload(moving.brightening(form, picture, sound, 40), transcript=WORDS)

    page.goto(f"/?video={pipeline.finished(video_id)['id']}&t=20")

    page.wait_for_function("() => (v => v?.videoWidth && v.played.length)(document.querySelector('video'))")
    assert page.evaluate("document.querySelector('video').played.start(0)") == pytest.approx(19.8, abs=0.3)
    assert_plays_in_step(page, 38, 2, 12)
    page.locator("video").evaluate("video => [video.currentTime = 39, video.play()]")
    page.wait_for_function("() => document.querySelector('video').ended")


@pytest.mark.parametrize("lost", [0, 6], ids=["whole", "with a long gap"])
def test_a_finished_recording_plays_and_is_clipped_with_picture_and_sound(page, pipeline, site, lost):
    broadcast = Broadcast(site, moving.brightening_segments(24), window=20).air(2)
    video_id = pipeline.submit(broadcast.url)
    pipeline.eventually(lambda: (pipeline.video(video_id)["duration_s"] or 0) > 3)
    page.goto(f"/?video={video_id}")
    expect(page.get_by_text("Sound only while it is live.")).to_be_visible()
    broadcast.window, broadcast.ends, broadcast.aired = 10 - lost, True, 12
    assert len(pipeline.finished(video_id)["gaps"]) == bool(lost)

    clip = pipeline.http.get(f"/v1/videos/{video_id}/clip", params={"start_s": 18, "end_s": 21}).content

    assert moving.is_heard(clip)
    assert moving.times_shown_s(clip)[::14] == pytest.approx([18, 19.4, 20.8], abs=0.6)
    assert_plays_in_step(page, 20, 2)


@pytest.mark.parametrize(("form", "picture", "path"), [("mp4", "libx264", "media"), ("avi", "mpeg4", "media/part?*")])
def test_a_network_cut_is_waited_out(page, pipeline, form, picture, path):
    video_id = pipeline.finished(pipeline.upload(moving.brightening(form, picture), transcript=WORDS))["id"]
    page.route(f"**/{path}", lambda route: route.abort())
    page.goto(f"/?video={video_id}")

    expect(page.get_by_text("The media cannot be reached.")).to_be_visible()
    page.unroute_all()

    assert_plays_in_step(page, 5)
    expect(page.locator(".screen .notice")).to_have_count(0)


def test_the_kept_sound_plays_alone_and_in_safari_until_it_too_has_gone(page, pipeline):
    video_id = pipeline.finished(pipeline.upload(media.unique(moving.brightening("mp4")), transcript=WORDS))["id"]
    for name in (f"kept/{video_id}/original", f"media/{video_id}/audio.s16le"):
        (pipeline.objects / name).unlink()

    page.goto(f"/?video={video_id}")
    expect(page.get_by_text("Sound only. Its picture is not stored.")).to_be_visible()
    assert loudest(page) >= 0.01
    for_safari = pipeline.http.get(f"/v1/videos/{video_id}/media", headers={"User-Agent": SAFARI})
    assert (for_safari.headers["Content-Type"], moving.is_heard(for_safari.content)) == ("audio/wav", True)

    for path in (*pipeline.objects.glob(f"*/{video_id}/*.opus"), *pipeline.objects.glob(f"media/{video_id}/*")):
        path.unlink()
    page.reload()
    expect(page.get_by_text("The media is no longer stored here.")).to_be_visible()


def test_a_clip_stops_short_of_the_next_word_and_can_be_heard_first(page, pipeline):
    times = {"Never": (1, 1.4), "raise": (1.4, 1.8), "tolls.": (1.8, 2.2), "I": (2.2, 2.28), "agree.": (2.28, 3)}
    words = [{"word": word, "start_s": start, "end_s": end} for word, (start, end) in times.items()]
    source = media.unique(moving.brightening("mp4"))
    video_id = pipeline.finished(pipeline.upload(source, transcript=json.dumps({"words": words})))["id"]
    page.goto(f"/?video={video_id}")
    page.locator("video").evaluate("video => [video.autoplay = false, video.pause(), video.currentTime = 1.5]")
    expect(page.locator(".now")).to_have_text("raise")

    press(button(page, "Clip"))
    press(button(page, "Listen"))
    page.wait_for_function("() => document.querySelector('audio')?.ended")
    assert page.evaluate("document.querySelector('audio').duration") == pytest.approx(1.4, abs=0.1)
    press(page.get_by_label("With subtitles"), "Space")
    with page.expect_download() as download:
        press(button(page, "Download the clip"))
    with av.open(str(download.value.path())) as clip:
        assert [bytes(one)[2:] for one in clip.demux(subtitles=0) if one.size > 2] == [b"Never raise tolls."]

    burnt = pipeline.folder / "burnt.mp4"
    pipeline.cli("clip", video_id, "1.5", "2.1", "--words", "--burn", "-o", burnt)
    with av.open(str(burnt)) as clip:
        assert clip.duration / av.time_base == pytest.approx(0.8, abs=0.1)
        assert next(clip.decode(video=0)).to_ndarray(format="gray").max() > 200


def test_selected_words_become_a_clip_that_the_browser_plays(any_page, pipeline):
    page, source = any_page, media.unique(media.signalled("mp4", "libx264", "ac3", at_s=1.5))
    video_id = pipeline.finished(pipeline.upload(source, transcript=WORDS, title="Café: a test"))["id"]
    page.goto(f"/?video={video_id}")
    page.locator("video").evaluate("video => [video.autoplay = false, video.pause(), video.currentTime = 0]")
    expect(page.locator(".now")).to_have_text("A")

    reach(page.get_by_role("region", name="Transcript"))
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Shift+ArrowDown")
    expect(page.locator(".chosen-words")).to_contain_text("“A short beep. Then silence.”")
    press(button(page, "Clip"))
    press(page.get_by_label("With subtitles"), "Space")
    assert_usable(page)
    with page.expect_download() as download, page.expect_request("**/clip?*") as request:
        press(button(page, "Download the clip"))

    assert download.value.suggested_filename == "Café a test 0.00.mp4"
    with av.open(str(download.value.path())) as clip:
        assert (len(clip.streams), clip.duration / av.time_base) == (3, pytest.approx(5, abs=0.4))
    page.locator("video").evaluate("(video, address) => video.src = address", request.value.url)
    assert loudest(page) >= 0.01
    assert page.evaluate("document.querySelector('video').videoWidth") == 64
