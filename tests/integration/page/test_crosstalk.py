"""The page follows people who talk at once."""

from playwright.sync_api import expect

from tests.support.recordings import placed, tracks


def test_the_first_speaker_is_followed_until_they_finish_and_then_the_second(page, pipeline):
    video_id = pipeline.upload(tracks(placed("lighthouse", 3), placed("orchard", 5), form="mp4"))
    starts = {word["word"].strip("."): word["start_s"] for word in pipeline.transcript(video_id)["words"]}
    page.goto(f"/?video={video_id}")

    for word in ("keeper", "before", "village"):
        seek = "(video, time) => [video.autoplay = false, video.pause(), video.currentTime = time]"
        page.locator("video").evaluate(seek, starts[word] + 0.01)
        expect(page.locator(".now")).to_have_text(word)
    assert starts["before"] > starts["Our"]
    expect(page.locator(".transcript p")).to_have_count(2)
