"""What the search page counts is what it then lists and exports."""

import csv
import io
import re
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from app.models import clock
from tests.support import messages
from tests.support.browser import assert_usable, button, press
from tests.support.indexed import index

SIX_WEEKS = [f"2026-{day}T15:00Z" for day in ("03-02", "03-09", "03-20", "03-20", "04-01", "04-12")]


def said(pipeline, text, *dates):
    """A video for each date, which is its title too."""
    videos = [
        messages.video(f"{text}{n}", date, at=clock.now(), published_at=datetime.fromisoformat(date))
        for n, date in enumerate(dates)
    ]
    index(pipeline, [messages.transcribed(video, text) for video in videos])


def many(pipeline, word, count, **fields):
    videos = [
        messages.video(f"{word}{n}", **{name: value.format(n) for name, value in fields.items()}) for n in range(count)
    ]
    index(pipeline, [messages.transcribed(video, word) for video in videos])


def total(page, text):
    return page.get_by_role("heading", name=text, exact=True)


def test_a_failed_show_more_keeps_the_hits_and_the_same_search_then_asks_again(page, pipeline, word):
    many(pipeline, word, 12)
    page.goto(f"/?q={word}")
    expect(page.locator(".hit")).to_have_count(10)
    page.context.set_offline(True)

    button(page, "Show more").click()

    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.locator(".hit")).to_have_count(10)
    page.context.set_offline(False)
    button(page, "Show more").click()
    expect(page.locator(".hit")).to_have_count(12)
    expect(page.get_by_role("alert")).to_have_count(0)

    many(pipeline, word, 13)
    button(page, "Search").click()
    expect(total(page, "13 videos")).to_be_visible()
    expect(page.locator(".caption")).to_have_text("Videos by day, up to 13")


def test_a_facet_shows_more_than_ten_values(page, pipeline, word):
    many(pipeline, word, 14, channel="Channel {:02}")
    page.goto(f"/?q={word}")
    channels = page.locator(".facet", has_text="Channel")
    expect(channels).to_have_count(10)

    press(button(page, "More: Channel"))

    expect(channels).to_have_count(14)
    channels.last.click()
    expect(total(page, "1 video")).to_be_visible()


def test_a_comparison_is_exported_whole_and_each_bar_opens_its_own_videos(page, pipeline, word):
    other = word[::-1]
    said(pipeline, word, "2026-03-02T15:00Z", "2026-03-03T00:00Z")
    said(pipeline, other, "2026-03-03T15:00Z", "2026-03-03T16:00Z", "2026-03-05T15:00Z")
    page.goto(f"/?q={word}&versus={other}")
    button(page, "Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()

    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [(row["query"], row["quote"]) for row in rows] == [(word, word)] * 2 + [(other, other)] * 3
    assert [row["published_at"] for row in rows[:2]] == ["2026-03-03", "2026-03-02T15:00:00Z"]

    press(page.get_by_role("button", name="Mar 5, 2026:"))
    expect(page.locator(".hit h2")).to_have_text(["2026-03-05T15:00Z"])
    page.go_back()
    page.get_by_role("button", name="Mar 3, 2026:").locator(".series-1").click()
    expect(page.locator(".hit mark")).to_have_text([other, other])


def test_a_bar_that_a_filter_cuts_short_opens_only_what_it_counts(page, pipeline, word):
    said(pipeline, word, "2026-03-02T15:00Z", "2026-03-04T15:00Z", "2026-03-10T15:00Z")
    page.goto(f"/?q={word}&since=2026-03-04&until=2026-10-01")

    page.get_by_role("button", name="Week of Mar 2, 2026: 1 video").click()

    expect(page.locator(".chip")).to_have_text("Mar 4, 2026 to Mar 8, 2026 ×")
    expect(page.locator(".hit h2")).to_have_text(["2026-03-04T15:00Z"])


@pytest.mark.parametrize("zone", ["UTC", "America/Santiago", "Asia/Kolkata"])
def test_every_period_finds_just_the_videos_that_it_counts(pipeline, word, zone):
    lately = [(clock.now() - timedelta(hours=hours)).isoformat() for hours in (1, 20, 47, 49, 170)]
    said(pipeline, word, "1961-01-20T17:00Z", "2014-05-06T00:00Z", *SIX_WEEKS, *lately)
    wanted = [{}, {"since": "2d"}, {"since": "7d"}, {"since": "2026-03-20T16:00Z", "interval": "month"}]
    wanted += [{"until": "2026-04-01"}, {"until": "2026-03-19", "interval": "year"}, {"interval": "week"}]

    for narrowed in wanted:
        periods = pipeline.get("/v1/timeline", q=word, time_zone=zone, **narrowed)["periods"]
        filled = [period for period in periods if period["count"]]

        found = [pipeline.found(word, time_zone=zone, since=one["since"], until=one["until"]) for one in filled]
        assert list(map(len, found)) == [period["count"] for period in filled]
        filters = {name: value for name, value in narrowed.items() if name != "interval"}
        assert sum(map(len, found)) == len(pipeline.found(word, time_zone=zone, **filters))


def test_a_date_with_no_time_is_never_put_in_an_hour(page, pipeline, word):
    said(pipeline, word, "2026-03-03T15:00Z")
    page.goto(f"/?q={word}&since=2026-03-03&until=2026-03-03")
    expect(page.locator(".caption")).to_have_text("Videos by hour, up to 1")

    said(pipeline, f"{word} too", "2026-03-03T00:00Z")
    page.reload()

    expect(page.get_by_role("button", name="Mar 3, 2026: 2 videos")).to_be_visible()
    expect(page.get_by_label("Period")).not_to_contain_text("By hour")


def test_a_link_shows_the_same_day_and_videos_in_another_time_zone(page, browser, pipeline, word):
    said(pipeline, word, "2026-03-03T02:00Z", "2026-03-03T23:00Z", "2026-03-06T15:00Z")
    page.goto(f"/?q={word}")
    page.get_by_role("button", name="Mar 3, 2026:").click()
    expect(page.locator(".hit h2")).to_have_text(["2026-03-03T23:00Z"])

    with browser.new_context(locale="en-US", timezone_id="Asia/Tokyo") as tokyo:
        (abroad := tokyo.new_page()).goto(page.url)

        expect(abroad.locator(".hit h2")).to_have_text(["2026-03-03T23:00Z"])
        expect(abroad.locator(".hit")).to_contain_text("Mar 3, 2026")
        abroad.get_by_role("link", name="Mar 3, 2026, America/New York time").click()
        expect(abroad).not_to_have_url(re.compile("time_zone"))


def test_old_videos_share_one_bar_and_the_period_can_be_chosen(page, pipeline, word):
    said(pipeline, word, "1961-01-20T17:00Z", "2014-05-06T00:00Z", *SIX_WEEKS)
    page.goto(f"/?q={word}&chart=mentions")
    bars = page.locator(".timeline svg").get_by_role("button")
    expect(page.locator(".caption")).to_have_text("Mentions by day, up to 2")
    expect(bars).to_have_count(6)
    assert_usable(page)

    page.get_by_label("Period").select_option("By year")
    expect(bars).to_have_count(3)
    page.get_by_label("Period").select_option("By week")
    page.get_by_role("button", name="Before Mar 2, 2026: 2 mentions").click()

    expect(total(page, "2 videos")).to_be_visible()
