import re
from datetime import datetime

import pytest
from playwright.sync_api import expect

from app.models import clock
from tests.support import media, messages
from tests.support.browser import WIDTHS, assert_usable, button, choose_files, press, write
from tests.support.indexed import index

MARKUP = '<img src=x onerror="document.title=1">'


def test_a_file_goes_from_upload_to_a_quote_that_plays_from_its_word(page, pipeline, tmp_path):
    file = tmp_path / "Browser talk.webm"
    file.write_bytes(media.encode(media.join(media.silence(9), "science"), "webm", "libopus"))
    page.goto("/?view=add")
    choose_files(page.get_by_label("Choose files"), file)
    expect(page.get_by_text("Searchable now.")).to_be_visible(timeout=120_000)

    page.get_by_role("link", name="Search", exact=True).click()
    page.keyboard.press("/")
    page.keyboard.type('"distant planet" title:browser\n')
    expect(page.locator(".moment mark")).to_have_text("distant planet.")
    (moment,) = pipeline.hits('"distant planet" title:browser')[0]["moments"]
    press(button(page, "Cite"))
    expect(page.get_by_text("Citation copied")).to_be_visible()
    assert re.fullmatch(
        r"“[A-Z].* distant planet\.” — Browser talk, undated, at 0:\d\d\. http.*",
        page.evaluate("navigator.clipboard.readText()"),
    )
    press(page.locator(".moment"))

    for _ in range(2):  # The address alone brings all of it back.
        expect(page.locator(".transcript mark").first).to_have_text("distant")
        played = pipeline.eventually(
            lambda: page.evaluate("(v => v.played.length && v.played.start(0))(document.querySelector('video'))")
        )
        assert played == pytest.approx(moment["start_s"], abs=0.3)
        expect(page.locator(".transcript .now")).to_have_text(re.compile("ago"))
        page.reload()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("video="))
    page.go_back()
    expect(page.get_by_text("Nothing here yet").or_(page.locator(".hit").first)).to_be_visible()
    assert "video=" not in page.url


def test_what_users_and_publishers_wrote_is_text_in_every_view(page, pipeline, word):
    video = messages.video("hostile", MARKUP, channel=MARKUP, page_url="javascript:alert(1)", source_kind="peertube")
    index(pipeline, [messages.transcribed(video, f"xylophone {MARKUP}")])
    own = pipeline.spoken(f"{word} here", title=MARKUP, tags=MARKUP)
    pipeline.correct(own, "here", MARKUP)
    pipeline.post(f"/v1/videos/{own}/tracks/notes", start_s=0, end_s=1, text=MARKUP, tags=[MARKUP])
    alert = pipeline.post("/v1/alerts", query=word, name=MARKUP, channel=MARKUP)
    pipeline.finished(own)
    shown = {
        f"q=xylophone&video={video.id}": (".hit h2", ".transcript"),
        f"video={own}": (".bar .tag", ".entries ins", ".entries .tag"),
        f"view=library&q={word}": ("td a[href*=video]", "td .tag"),
        f"view=saved&q={word}": (".card h2", ".note"),
        "view=alerts": (f"[data-place='{alert['id']}'] strong",),
        f"q={word}&tag={MARKUP}&since={MARKUP}": (".chip >> nth=0", ".chip >> nth=1"),
    }

    for address, places in shown.items():
        page.goto(f"/?{address}")

        for place in places:
            expect(page.locator(place)).to_contain_text(MARKUP)
        assert page.locator("img[src=x], a[href^=javascript]").count() == 0
    pipeline.http.delete(f"/v1/alerts/{alert['id']}")


def test_filters_the_timeline_and_exports(any_page, pipeline, word):
    page, now = any_page, clock.now()
    dates = ["2026-12-01T02:00Z", "2026-12-01T00:00Z", "2026-12-01T20:00Z", "2026-12-04T12:00Z"]
    videos = [
        messages.video(f"{word}{n}", f"Day {n}", at=now, published_at=datetime.fromisoformat(date))
        for n, date in enumerate(dates)
    ]
    index(
        pipeline,
        [
            messages.transcribed(video, f"{word} and {word} or other{word}", "de" if n == 1 else "en")
            for n, video in enumerate(videos)
        ],
    )
    page.goto(f"/?q={word}")
    quote = page.locator(".moment").first.bounding_box()
    assert quote["y"] + quote["height"] < page.viewport_size["height"]

    def open_panel(name):
        if page.viewport_size["width"] < 768:
            press(button(page, name))

    open_panel("Timeline")
    write(page.get_by_label("Compare with"), f"other{word}")
    page.keyboard.press("Enter")
    press(page.get_by_label("Count"), "ArrowDown")
    expect(page.locator(".caption")).to_have_text("Mentions by day, up to 4")
    assert_usable(page)
    press(page.get_by_role("button", name="Dec 4, 2026:"), "ArrowLeft")
    expect(page.locator(".caption")).to_have_text(f"Dec 1, 2026: {word} 4 mentions; other{word} 2 mentions")
    page.keyboard.press("Enter")
    expect(page.locator(".hit > div > .quiet").filter(has_text="Dec 1, 2026")).to_have_count(2)
    expect(page.locator(".chip")).to_have_text("Dec 1, 2026 ×")
    open_panel("Filters")
    assert_usable(page)
    press(page.locator(".facet", has_text="German"))
    expect(page.get_by_role("heading", name="1 video", exact=True)).to_be_visible()
    press(button(page, "Export"))
    with page.expect_download() as download:
        press(page.get_by_role("link", name="CSV"))
    assert (download.value.suggested_filename, len(download.value.path().read_text().splitlines())) == (
        f"{word}, other{word}.csv",
        4,
    )


def test_the_pages_shown_and_the_place_come_back_after_a_reload_after_back_and_from_a_link(page, pipeline, word):
    index(pipeline, [messages.transcribed(messages.video(f"{word}{n}"), word) for n in range(35)])
    page.goto(f"/?q={word}")

    button(page, "Show more").evaluate("more => [more.click(), more.click()]")

    expect(page.locator(".hit")).to_have_count(20)
    page.mouse.wheel(0, 1500)
    expect(page).to_have_url(re.compile("#at-"))
    link = page.url
    place = page.locator(f"[data-place='{link.rpartition('#at-')[2]}']")
    page.reload()
    expect(place).to_be_in_viewport()
    page.get_by_role("link", name="Health").dispatch_event("click")
    page.go_back()
    expect(place).to_be_in_viewport()
    page.goto("about:blank")
    page.goto(link)
    expect(place).to_be_in_viewport()
    expect(page.locator(".hit")).to_have_count(20)


def test_searching_again_asks_again(page, pipeline, word):
    page.goto(f"/?q={word}")
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()
    page.context.set_offline(True)
    press(button(page, "Search"))
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    index(pipeline, [messages.transcribed(messages.video(word), word)])
    page.context.set_offline(False)

    page.keyboard.press("Enter")

    expect(page.locator(".hit")).to_have_count(1)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_empty_and_wrong_searches_say_what_to_do(page, pipeline):
    index(pipeline, [messages.transcribed(messages.video("hidden"), "marimba")])
    page.goto("/?q=marimba&channel=nobody")
    expect(page.get_by_role("link", name="Search without the filters")).to_be_visible()

    page.goto("/?q=rates OR ) x")
    expect(page.get_by_role("alert").locator("mark")).to_have_text(")")


def test_one_press_adds_what_was_also_heard(page, pipeline):
    index(pipeline, [messages.transcribed(messages.video("misheard"), "We met Ramoswani there")])
    page.goto("/?q=Ramaswamy")
    expect(page.get_by_text(re.compile(r"Not found in \d+ videos?"))).to_be_visible()

    page.get_by_role("link", name="Ramoswani 1").click()

    expect(page.locator(".moment mark")).to_have_text("Ramoswani")
    page.goto("/?q=sounds:Ramaswamy")
    expect(page.locator(".hit .badge")).to_have_text("sounds like")


def test_the_api_reference_lists_the_calls(page):
    page.goto("/docs")

    expect(page.get_by_text("GET /v1/search")).to_be_visible()
    assert_usable(page)


def test_typing_in_the_search_box_outlives_a_redraw_but_not_a_step_back(page):
    page.goto("/?q=first")
    box = page.get_by_role("searchbox")
    write(box, "second")
    page.keyboard.press("Enter")
    write(box, "unsent")

    page.set_viewport_size(WIDTHS["phone"])

    expect(button(page, "Filters")).to_be_visible()
    expect(box).to_have_value("unsent")
    expect(box).to_be_focused()
    page.go_back()
    expect(box).to_have_value("first")
