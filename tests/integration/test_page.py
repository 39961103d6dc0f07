"""The page, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from app.topology import STAGES
from tests.support import media, messages
from tests.support.browser import chromium
from tests.support.indexed import index
from tests.support.pipeline import Pipeline
from tests.support.site import item, rss

expect.set_options(timeout=60_000)
MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, pipeline):
    """Fails the test on any script error, and on any request to another host."""
    context = browser.new_context(base_url=pipeline.url, permissions=["clipboard-read", "clipboard-write"])
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda request: request.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(request.url)
    )
    yield page
    context.close()
    assert faults == []


def test_a_file_goes_from_upload_to_a_quote_that_plays_from_its_word(page, pipeline, tmp_path):
    (file := tmp_path / "Browser talk.webm").write_bytes(
        media.encode(media.join(media.silence(9), "science"), "webm", "libopus")
    )
    page.goto("/?view=add")
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_text("Searchable now.")).to_be_visible()

    page.get_by_role("link", name="Search", exact=True).click()
    page.keyboard.press("/")
    page.keyboard.type('"distant planet" title:browser\n')
    expect(page.locator(".moment mark")).to_have_text("distant planet.")
    (moment,) = pipeline.hits('"distant planet" title:browser')[0]["moments"]
    page.get_by_role("button", name="Cite").click()
    expect(page.get_by_text("Citation copied")).to_be_visible()
    assert moment["url"] in page.evaluate("navigator.clipboard.readText()")
    page.locator(".moment").press("Enter")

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


def test_titles_and_speech_are_text_and_links_are_only_web_addresses(page, pipeline):
    video = messages.video("hostile", MARKUP, channel=MARKUP, page_url="javascript:alert(1)", source_kind="peertube")
    index(pipeline, [messages.transcribed(video, f"xylophone {MARKUP}")])

    page.goto(f"/?q=xylophone&video={video.id}")

    expect(page.locator(".hit h2")).to_have_text(MARKUP)
    expect(page.locator(".transcript")).to_contain_text(MARKUP)
    expect(page.get_by_text("no longer stored")).to_be_visible()
    assert page.locator("img[src=x], a[href^=javascript]").count() == 0


def test_facets_the_timeline_paging_export_and_alerts_on_a_phone(page, pipeline):
    index(
        pipeline,
        [messages.transcribed(messages.video(f"quartz{n}"), "quartz", "de" if n < 2 else "en") for n in range(14)],
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/?q=quartz")

    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".hit")).to_have_count(14)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator(".timeline [role=button]").press("Enter")
    expect(page).to_have_url(re.compile("since="))
    page.locator(".facet", has_text="German").click()
    expect(page.get_by_role("heading", name="2 videos")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 3
    page.get_by_role("button", name="Save as alert").click()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Alert saved")).to_be_visible()
    page.goto("/?view=alerts")
    expect(page.locator("td code")).to_have_text('(quartz) lang:"de"')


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


def test_a_transcript_is_brought_with_a_recording_and_replaced_in_the_player(page, tmp_path):
    cue = "1\n00:00:00,000 --> 00:00:02,000\n{}\n"
    files = {"own.mp4": media.unique(media.encode(media.silence(2))), "own.en.srt": cue.format("A wombat.").encode()}
    files |= {"bad.srt": b"A numbat.", "good.srt": cue.format("A numbat.").encode()}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    page.goto("/?view=add")
    page.locator("input[type=file]").set_input_files([tmp_path / "own.mp4", tmp_path / "own.en.srt"])
    page.get_by_role("link", name="own", exact=True).click()
    expect(page.locator(".transcript")).to_contain_text("A wombat.")

    page.locator("dialog input[type=file]").set_input_files(tmp_path / "bad.srt")
    expect(page.get_by_role("alert")).to_contain_text("Line 1")
    page.locator("dialog input[type=file]").set_input_files(tmp_path / "good.srt")

    expect(page.locator(".transcript")).to_contain_text("A numbat.")


def test_sources_health_and_the_api_reference(page, site):
    page.goto("/?view=sources")
    for address in (
        site.put("/blog", "<html></html>"),
        site.put("/feed", rss(item("A", f"{site.url}/a.mp4"), title="Page feed")),
    ):
        page.get_by_role("textbox").fill(address)
        page.keyboard.press("Enter")
        expect(page.get_by_text("neither a feed" if "blog" in address else "Page feed")).to_be_visible()
    (row := page.locator("tr", has_text="Page feed")).get_by_role("button", name="Pause").click()
    expect(row).to_contain_text("paused")

    page.get_by_role("link", name="Health").click()
    expect(page.locator(".stages tbody tr")).to_have_count(len(STAGES))
    page.goto("/docs")
    expect(page.get_by_text("GET /v1/search")).to_be_visible()


def test_the_page_asks_for_a_key_when_one_is_needed(page, servers):
    with Pipeline(servers, api={"read_keys": "a key; with spaces"}) as locked:
        page.goto(locked.start("api").url)
        page.get_by_label("API key").fill("a key; with spaces")
        page.keyboard.press("Enter")

        expect(page.get_by_text("Nothing here yet")).to_be_visible()
