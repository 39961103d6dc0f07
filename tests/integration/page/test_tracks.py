import re

import pytest
from playwright.sync_api import expect

from tests.integration.test_tracks import annotated, put
from tests.support import media
from tests.support.browser import WIDTHS, assert_usable, button, choose_files, press, watched_page, write
from tests.support.calls import SUPPLY, routine
from tests.support.pipeline import ANNOTATORS, Pipeline
from tests.support.screen import showing


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, annotators=ANNOTATORS) as own:
        yield own.start()


@pytest.fixture(params=WIDTHS)
def page(request, browser, own):
    with watched_page(browser, own.url, request.param) as watched:
        yield watched


def test_speakers_are_named_and_moved_and_a_track_is_shown(own, page, word):
    video_id = annotated(own, own.upload(media.fresh("council", media.silence(0.5), "science")))
    put(own, video_id, "topics", (1, 2, "<b>Bridges</b>"))
    page.goto(f"{own.url}/?video={video_id}")
    player = page.get_by_role("dialog", name="Player")
    transcript = player.get_by_role("region", name="Transcript")
    expect(player).to_contain_text("<b>Bridges</b>")

    press(button(player, "Name: Speaker 2"))
    write(player.get_by_label("Who is Speaker 2?"), word)
    assert_usable(page)
    page.keyboard.press("Enter")
    expect(transcript).to_contain_text(f"{word} A new telescope")
    transcript.locator("p", has_text="April").locator("time").click()  # A line's time selects the line.
    page.evaluate("document.querySelector('video').pause()")
    press(button(player, "Speaker"))
    write(player.get_by_label("Who says these words?"), word)
    page.keyboard.press("Enter")
    expect(transcript).to_contain_text(f"{word} Work begins in April")

    page.goto(f"{own.url}/?q=speaker:{word}+April")
    expect(page.locator(".hit")).to_contain_text(word)


def test_only_a_users_own_track_can_be_removed_and_only_after_asking(own, page):
    video_id = annotated(own, own.upload(media.unique(showing([(2, 5, "Ferry Times")], 6))))
    for name in ("topics", "chapters"):
        put(own, video_id, name, (1, 2, f"One of the {name}"))
    page.goto(f"{own.url}/?video={video_id}")
    player = page.get_by_role("dialog", name="Player")
    expect(player).to_contain_text("Ferry Times")
    expect(player.get_by_role("button", name="Remove: the track")).to_have_count(2)
    assert_usable(page)

    page.once("dialog", lambda dialog: dialog.dismiss())
    press(button(player, "Remove: the track chapters"))
    page.once("dialog", lambda dialog: dialog.accept())
    press(button(player, "Remove: the track topics"))

    expect(player).not_to_contain_text("One of the topics")
    expect(player).to_contain_text("One of the chapters")
    assert own.get(f"/v1/videos/{video_id}/tracks")["tracks"].keys() & {"topics", "chapters"} == {"chapters"}


def test_meaning_is_offered_when_words_find_little(own, page, word):
    annotated(own, own.spoken("I never took a bribe, and nobody ever paid me for a favour.", tags=word))
    page.goto(f"{own.url}/?q=corruption&tag={word}")

    press(page.get_by_role("link", name="Search by meaning"))

    expect(page.locator(".hit")).to_contain_text("I never took a bribe")
    expect(page.get_by_role("heading", level=1)).to_have_text("Best passages")
    assert_usable(page)


def test_text_on_screen_is_offered_beside_a_plain_search(own, page, word):
    annotated(own, own.upload(media.unique(showing([(2, 5, "Harbour Report")], 6)), tags=word))
    page.goto(f"{own.url}/?q=harbour&tag={word}")

    press(page.get_by_role("link", name="On screen in 1 video"))

    expect(page.locator(".hit")).to_contain_text("Harbour Report")
    page.wait_for_function("() => document.querySelector('.hit img[src*=at_s]')?.naturalWidth > 0")


def test_a_desk_asks_a_question_sees_who_is_named_and_makes_a_report(own, page, word):
    own.written(("Ann Lee", routine(8)), ("Bob Ray", f"{SUPPLY} That is {word}."), title="Looms <i>call</i>", tags=word)
    own.annotated()
    page.goto(f"{own.url}/?tag={word}")
    expect(page.get_by_role("region", name="Names")).to_contain_text("Vietnam")
    assert_usable(page)

    write(page.get_by_role("searchbox"), "what did they say about the supply chain")
    page.keyboard.press("Enter")

    first = page.locator(".passage").first
    expect(first).to_contain_text("Bob Ray Our supply chain was badly disrupted")
    expect(first.locator("mark")).to_have_text(["supply", "chain"])
    assert_usable(page)
    with page.context.expect_page() as opened:
        press(page.get_by_role("link", name="Report"))
    report = opened.value
    expect(report.get_by_role("heading", level=2)).to_have_text("Looms <i>call</i>")
    assert report.locator("blockquote").first.evaluate("one => getComputedStyle(one).borderLeftWidth") == "3px"
    press(report.locator("figure", has_text="Vietnam").get_by_role("link"))
    player = report.get_by_role("dialog", name="Player")
    expect(player.get_by_text("disrupted")).to_be_in_viewport()
    expect(player).to_contain_text("This transcript has no recording.")
    expect(player.get_by_role("button", name=re.compile(r": Vietnam$"))).to_be_attached()


def test_a_dropped_transcript_is_added_alone_and_gets_metadata_and_its_recording(own, page, word):
    page.goto(f"{own.url}/?view=add")
    text = f"1\n00:00:01,000 --> 00:00:02,000\nIt is {word}.\n"
    choose_files(
        page.get_by_label("Choose files"), {"name": f"{word}.srt", "mimeType": "text/plain", "buffer": text.encode()}
    )
    press(page.get_by_role("link", name=word))
    player = page.get_by_role("dialog", name="Player")

    press(button(player, "Edit"))
    write(page.get_by_label("Metadata"), f"Ticker: {word}")
    press(button(page.get_by_role("dialog", name="Edit the video"), "Save"))
    expect(player).to_contain_text(f"ticker: {word}")
    recording = {"name": "a.mp4", "mimeType": "video/mp4", "buffer": media.unique(media.encode(media.silence(3)))}
    choose_files(player.get_by_label("Attach its recording"), recording)

    expect(player.locator("video")).to_be_visible()
    assert len(own.found(f"{word} meta.ticker:{word}")) == 1
