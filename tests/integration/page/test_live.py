from playwright.sync_api import expect

from tests.support import media
from tests.support.broadcast import Broadcast, segments_of
from tests.support.browser import assert_usable, loudest, press


def test_a_live_video_grows_and_plays_on_and_can_be_stopped(pipeline, any_page, site):
    page = any_page
    speech = media.join("council", "lighthouse", "science", "orchard", "markets")
    broadcast = Broadcast(site, segments_of(speech), window=20).air(7)
    video_id = pipeline.submit(broadcast.url)
    pipeline.eventually(lambda: pipeline.video(video_id)["duration_s"])
    page.goto(f"{pipeline.url}/?video={video_id}")
    player = page.get_by_role("dialog", name="Player")

    expect(player).to_contain_text("Live")
    expect(player).to_contain_text("stone bridge")
    assert loudest(page) > 0.01
    assert_usable(page)
    broadcast.air()
    expect(player).to_contain_text("cherries")
    player.get_by_text("cherries").click()
    page.wait_for_function("() => document.querySelector('video').currentTime > 20")

    press(player.get_by_role("button", name="Stop recording"))
    assert pipeline.finished(video_id)["state"] == "done"
    expect(player).not_to_contain_text("Live")
    expect(player).to_contain_text("in the spring")
