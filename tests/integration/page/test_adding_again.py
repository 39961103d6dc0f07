"""Corrected subtitles, subtitles of another name, and the cards of videos that have since gone."""

from playwright.sync_api import expect

from tests.support import media
from tests.support.browser import assert_usable, button, choose_files, press

SRT = "1\n00:00:00,500 --> 00:00:01,500\n{}\n"


def test_corrected_subtitles_are_offered_others_are_asked_about_and_a_removal_is_shown(page, pipeline, tmp_path, word):
    sound, own, other = (tmp_path / name for name in (f"{word}.mp4", f"{word}.srt", f"other{word}.srt"))
    sound.write_bytes(media.unique(media.encode(media.silence(2))))
    other.write_text(SRT.format("First"))
    page.goto("/?view=add")
    picker, newest = page.get_by_label("Choose files"), page.locator(".job").first

    page.once("dialog", lambda question: question.dismiss())
    choose_files(picker, [sound, other])
    expect(page.get_by_text("No recording has its name")).to_be_visible()
    expect(newest).to_contain_text("Nobody speaks in it.")
    (video_id,) = pipeline.eventually(lambda: pipeline.found(f"title:{word}"))
    assert pipeline.transcript(video_id)["text"] == ""
    page.once("dialog", lambda question: question.accept())
    choose_files(picker, [sound, other])
    expect(newest).to_contain_text("Already here.")  # Playwright answers a dialog only while it is being called.
    pipeline.eventually(lambda: pipeline.transcript(video_id)["text"] == "First")

    for before, text, files in (("First", "Second", [sound, own]), ("Second", "Third", [own])):
        own.write_text(SRT.format(text))
        choose_files(picker, files)
        offer = button(newest, f"Replace its transcript with {own.name}")
        expect(offer).to_be_visible()
        assert pipeline.transcript(video_id)["text"] == before
        press(offer)
        expect(newest).to_contain_text(f"Its transcript is now {own.name}")
        assert pipeline.transcript(video_id)["text"] == text
    expect(newest).to_contain_text("Searchable now.")
    assert_usable(page)

    pipeline.http.delete(f"/v1/videos/{video_id}").raise_for_status()
    expect(page.get_by_text("It was removed.")).to_have_count(4)
    expect(page.get_by_text("Searchable now.")).to_have_count(0)
