"""Hearing a video, and cutting a clip from it."""

import av
import pytest
from playwright.sync_api import expect

from tests.support import media
from tests.support.browser import assert_usable, button, loudest, press, reach

WORDS = "WEBVTT\n\n00:01.000 --> 00:03.000\nA short beep.\n\n00:04.000 --> 00:06.000\nThen silence.\n\n00:07.000 --> 00:09.000\nThe end.\n"


@pytest.mark.parametrize(
    ("form", "picture", "sound", "shows_picture"),
    [
        ("mp4", "libx264", "aac", True),
        ("mp4", "libx264", "ac3", True),
        ("mp4", "libx264", "eac3", True),
        ("matroska", "libx264", "ac3", True),
        ("avi", "mpeg4", "mp3", False),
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
