"""Alerts, sources, health and keys, by keyboard."""

import re
from contextlib import nullcontext

import pytest
from playwright.sync_api import expect

from app.models import clock
from app.models.messages import Delivery
from tests.support import media, messages
from tests.support.browser import (
    assert_usable,
    button,
    choose_files,
    press,
    watched_page,
    with_back_forward_cache,
    write,
)
from tests.support.indexed import index
from tests.support.pipeline import Pipeline
from tests.support.site import item, rss

READ_KEY, WRITE_KEY = "a key; with spaces", "w" * 16
# Notes what each page shows as it comes out of the back/forward cache, before the browser can paint it.
NOTE_RETURNS = """addEventListener("load", () => addEventListener("pageshow", ({ persisted }) => {
  if (persisted) localStorage[location.search] = document.body.innerText;
}))"""


def test_an_alert_is_saved_with_its_filters_previewed_edited_and_tested(any_page, pipeline, site, word):
    page = any_page
    pipeline.spoken(f"A {word}.", title="Earlier")
    page.goto(f"/?q={word}&length=0-60")

    press(button(page, "Save as alert"))
    expect(page.get_by_role("dialog")).to_contain_text("would have matched 1 video: “Earlier”")
    assert_usable(page)
    write(page.get_by_label("Webhook"), site.put("/hook", 500))
    page.keyboard.press("Enter")
    feed = page.get_by_label("Its feed").input_value()
    press(button(page, "Done"))

    press(page.get_by_role("link", name="Alerts"))
    row = page.locator("tr", has_text=word)
    expect(row).to_contain_text("Under 1 minute")
    press(button(row, f"Test: {word}"))
    expect(row).to_contain_text("answered 500")
    assert_usable(page)
    press(button(row, f"Edit: {word}"))
    write(page.get_by_label("Another webhook"), site.put("/mended", 200))
    write(page.get_by_label("Name"), "Mine")
    page.keyboard.press("Enter")
    press(button(row, "Test: Mine"))
    expect(row).to_contain_text("A test was delivered")
    expect(row).to_contain_text("Under 1 minute")
    expect(row.get_by_role("link", name="Feed")).to_have_attribute("href", feed)
    page.on("dialog", lambda dialog: dialog.accept())
    press(button(row, "Remove: Mine"))
    expect(row).to_have_count(0)


def test_an_alert_with_no_webhook_shows_its_failure(any_page, pipeline, word):
    alert_id = pipeline.post("/v1/alerts", query=word)["id"]
    failure = Delivery(at=clock.now(), error="Its query is too broad.")
    pipeline.with_services(lambda services: services.catalog.deliveries.put(alert_id, failure))

    any_page.goto("/?view=alerts")

    expect(any_page.locator("tr", has_text=word).locator(".error")).to_contain_text("ago: Its query is too broad.")
    assert_usable(any_page)
    pipeline.http.delete(f"/v1/alerts/{alert_id}")


def test_sources_are_imported_and_a_failed_video_is_found_from_health_and_retried(
    any_page, pipeline, site, tmp_path, word
):
    page = any_page
    feeds = [
        site.put("/feed", rss(*(item(f"{word} {n}", f"{site.url}/{n}.mp4") for n in range(22)), title=f"Feed {word}")),
        site.put("/blog", "<html></html>"),
    ]
    (tmp_path / "feeds.opml").write_text(
        "<opml><body>" + "".join(f'<outline xmlUrl="{url}"/>' for url in feeds) + "</body></opml>"
    )
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/?view=add")

    choose_files(page.get_by_label("Choose files"), tmp_path / "feeds.opml")
    press(button(page, "Import"))

    expect(page.get_by_text("Watching 1 of 2.")).to_be_visible()
    expect(page.get_by_text("neither a feed")).to_be_visible()
    row = page.locator("tr", has_text=f"Feed {word}")
    for text in (feeds[0], "Not taken: 2 older entries", "videos failing"):
        expect(row).to_contain_text(text)
    assert_usable(page)
    press(row.get_by_role("button", name="Take all"))
    expect(row).to_contain_text("22, 22 failed")

    press(page.get_by_role("link", name="Health"))
    expect(page.locator(".stages tbody tr")).to_have_count(len(pipeline.stage_names))
    press(page.get_by_role("button", name="failed at fetch"))
    failure = page.locator(".failures-table tr", has_text=word).first
    expect(failure).to_contain_text(re.compile(rf"{site.url}/\d+\.mp4.*answered 404 \(not found\)\. Send it again if"))
    assert_usable(page)
    title = failure.get_by_role("link").first.inner_text()
    site.put(f"/{title.split()[1]}.mp4", media.unique(media.encode(media.silence(1))))
    press(button(page, f"Retry: {title}"))
    pipeline.eventually(lambda: pipeline.found(f"title:{word}", state="done"))

    press(page.get_by_role("link", name="Sources"))
    press(row.get_by_role("button", name="Remove"))
    expect(row).to_have_count(0)
    page.goto(f"/?view=library&source={pipeline.hits(f'title:{word}')[0]['source']}")
    expect(page.locator(".chip")).to_have_text(f"Feed {word} ×")


@pytest.fixture(scope="module")
def locked(servers):
    with Pipeline(servers, api={"read_keys": READ_KEY, "write_keys": WRITE_KEY}) as own:
        yield own.start("api")


def test_a_link_and_an_upload_ask_for_a_key_and_then_go_on(any_page, locked, tmp_path):
    page = any_page
    (tmp_path / "talk.mp4").write_bytes(media.unique(media.clip("orchard")))
    page.goto(f"{locked.url}/?q=ferry")

    write(page.get_by_label("API key"), "a guess")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That API key is wrong.")
    assert_usable(page)
    write(page.get_by_label("API key"), READ_KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()

    press(page.get_by_role("link", name="Add", exact=True))
    choose_files(page.get_by_label("Choose files"), tmp_path / "talk.mp4")
    expect(page.get_by_role("dialog")).to_contain_text("needs a key with the write role")
    write(page.get_by_label("API key"), WRITE_KEY)
    page.keyboard.press("Enter")
    expect(page.locator(".job")).to_contain_text("Queued")

    press(button(page, "Key"))
    press(button(page, "Sign out"))
    expect(page.get_by_role("heading", name="This server needs a key")).to_be_visible()
    assert (page.context.cookies(), page.evaluate("sessionStorage['saidwhen-jobs']")) == ([], "[]")


@pytest.fixture(params=["from memory", "from the HTTP cache"])
def returning(request, browser, locked):
    """A page, and whether Back brings earlier ones out of the back/forward cache."""
    is_from_memory = request.param == "from memory"
    with (
        with_back_forward_cache(browser) if is_from_memory else nullcontext(browser) as chosen,
        watched_page(chosen, locked.url) as page,
    ):
        page.add_init_script(NOTE_RETURNS)
        yield page, is_from_memory


def test_after_signing_out_back_shows_no_hits_and_no_secret_links(returning, locked, word):
    page, is_from_memory = returning
    index(locked, [messages.transcribed(messages.video(word), f"A {word} in private")])
    alert = locked.http.post(
        "/v1/alerts", json={"query": word}, headers={"Authorization": f"Bearer {WRITE_KEY}"}
    ).json()
    page.goto(f"/?q={word}")
    write(page.get_by_label("API key"), WRITE_KEY)
    page.keyboard.press("Enter")
    expect(page.locator(".hit")).to_contain_text("in private")
    page.goto("/?view=alerts")  # A second document, so that the first is left with its hits.
    expect(page.locator(f"a[href='{alert['feed_url']}']")).to_be_visible()

    press(button(page, "Key"))
    press(button(page, "Sign out"))

    asking = page.get_by_role("heading", name="This server needs a key")
    expect(asking).to_be_visible()
    for address in ("/?view=alerts", f"/?q={word}"):
        page.evaluate("history.back()")  # Playwright's own waits for a load, which a page from memory does not have.
        expect(page).to_have_url(address)
        expect(asking).to_be_visible()
        expect(page.locator(".hit, a[href*='/feed/']")).to_have_count(0)
    assert page.evaluate("({ ...localStorage })") == ({"?view=alerts": "", f"?q={word}": ""} if is_from_memory else {})


def test_signing_out_blanks_the_other_tabs(page, locked, word):
    index(locked, [messages.transcribed(messages.video(word), f"A {word} in private")])
    page.goto(locked.url)
    write(page.get_by_label("API key"), READ_KEY)
    page.keyboard.press("Enter")
    expect(button(page, "Key")).to_be_visible()
    (other := page.context.new_page()).goto(f"{locked.url}/?q={word}")
    expect(other.locator(".hit")).to_contain_text("in private")

    button(page, "Key").click()
    button(page, "Sign out").click()

    expect(other.get_by_role("heading", name="This server needs a key")).to_be_visible()
    assert word not in other.content() + other.url
