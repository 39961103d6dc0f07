"""The page says what has no words, and has it transcribed anyway."""

from playwright.sync_api import expect

from tests.support import media
from tests.support.browser import assert_usable, press
from tests.support.voice import unintelligible


def test_a_doubtful_video_says_so_and_its_stretch_can_be_played_and_transcribed(page, pipeline, word):
    sound = media.join("recipe", media.silence(8), unintelligible("orchard"))
    video = pipeline.finished(pipeline.upload(media.encode(sound), title=word))
    count = len(pipeline.transcript(video["id"])["words"])

    for address in (f"/?view=library&q={word}", f"/?q={word}"):
        page.goto(address)
        expect(page.get_by_text("Doubtful transcript").first).to_be_visible()
    expect(page.get_by_text("Partly untranscribed:")).to_be_visible()
    page.goto(f"/?video={video['id']}")
    stretches = page.locator("section", has_text="May be speech, and has no words")
    assert_usable(page)
    press(stretches.get_by_role("button").first)
    assert page.evaluate("document.querySelector('video').currentTime") >= video["untranscribed"][0]["start_s"] - 0.01

    press(stretches.get_by_role("button", name="Transcribe anyway"))

    expect(page.locator(f'[data-word="{count}"]')).to_be_visible(timeout=120_000)
