"""Changing many videos, and finding out what went wrong."""

import re
import threading

from playwright.sync_api import expect

from tests.support import media
from tests.support.browser import assert_usable, button, choose_files, press, watched_page, write
from tests.support.site import item, rss

# A link within a sentence is exempt, as in WCAG, and a bar of the timeline has the date filter to stand in for it.
TOO_SMALL = """[...(document.querySelector("dialog") ?? document).querySelectorAll("a[href], button, input, select, summary")]
  .filter((one) => !one.matches(":is(p:not([class]), .quiet, .empty, .notice, .failures li) > a:not([class])"))
  .map((one) => [one.getBoundingClientRect(), one.outerHTML.slice(0, 150)])
  .filter(([{ width, height }]) => width > 0 && Math.min(width, height) < 43.9)
  .map(([, html]) => html)"""


def expect_focus_near(page, selector):
    expect(page.locator(f"{selector}:focus-within")).to_have_count(1)


def test_all_but_one_are_edited_and_a_failure_keeps_the_typing_and_names_no_field(page, pipeline, word):
    full = ", ".join(f"tag {n}" for n in range(50))
    tags = {"one": "", "two": "", "three": "", "full": full}
    ids = [pipeline.spoken("Hello.", title=f"{word} {name}", tags=tags[name]) for name in tags]
    page.set_viewport_size({"width": 360, "height": 400})
    page.goto(f"/?view=library&q={word}")
    page.get_by_label(f"Select {word} one").check()
    button(page, "Select all 4").click()

    page.get_by_label(f"Select {word} two").uncheck()

    expect(page.get_by_text("3 selected")).to_be_visible()
    button(page, "Edit").click()
    page.get_by_label("Add tags").fill("roads")
    page.get_by_label("Date, as in").fill("the spring")
    button(page, "Save").click()
    refusal = page.get_by_role("dialog").get_by_role("alert")
    expect(refusal).to_have_text(re.compile(r"^Check the date: 'the spring' is not a date\. [^_]*$"))
    expect(refusal).to_be_in_viewport()
    page.get_by_label("Date, as in").fill("")
    button(page, "Save").click()
    expect(refusal).to_contain_text(f"{word} full: The tags were not added")
    expect(page.get_by_label("Add tags")).to_have_value("roads")
    expect(page.get_by_text("Edited 2 of 3.")).to_be_in_viewport()
    assert ["roads" in pipeline.video(video_id)["tags"] for video_id in ids] == [True, False, True, False]

    page.get_by_role("dialog", name="Edit 1 video").get_by_label("Remove tags").fill("tag 0")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Edited 1 of 1.")).to_be_in_viewport()
    expect_focus_near(page, ".selection")
    assert "roads" in pipeline.video(ids[3])["tags"]


def test_remove_says_that_it_bans_and_the_ban_is_lifted_wherever_it_is_met(page, pipeline, site, word):
    urls = [site.put(f"/{n}.mp4", media.unique(media.encode(media.silence(1)))) for n in range(4)]
    ids = [pipeline.submit(url, title=f"{word} {n}") for n, url in enumerate(urls)]
    assert {pipeline.finished(video_id)["state"] for video_id in ids} == {"done"}
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    page.goto(f"/?view=library&q={word}")

    def remove(*numbers):
        for number in numbers:
            page.get_by_label(f"Select {word} {number}").check()
        press(button(page, "Remove"))
        expect(page.get_by_text(f"Removed {len(numbers)} of")).to_be_visible()

    remove(0)
    assert "banned" in questions[0]
    expect_focus_near(page, ".selection")
    button(page, "Lift the ban").click()
    expect(page.get_by_text("Lifted 1 of 1.")).to_be_visible()

    remove(1, 2)
    page.get_by_role("link", name="Bans").click()
    expect(button(page, f"Lift the ban: {ids[2]}")).to_be_visible()
    expect(page.get_by_text(ids[0])).to_have_count(0)
    assert_usable(page)
    press(button(page, f"Lift the ban: {ids[1]}"))
    expect(page.get_by_text(ids[1])).to_have_count(0)
    expect_focus_near(page, ".bans")

    page.goto("/?view=add")
    page.get_by_label("Or paste the address").fill(urls[2])
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).not_to_contain_text("saidwhen unban")
    button(page, f"Lift the ban: {ids[2]}").click()
    expect(page.get_by_text("The ban is lifted.")).to_be_visible()
    assert [pipeline.submit(url) for url in urls] == ids


def test_a_note_is_reopened_as_it_was_last_saved_though_the_list_is_behind(page, pipeline, word):
    video_id = pipeline.spoken("It rained.")
    note = pipeline.post(f"/v1/videos/{video_id}/tracks/notes", start_s=0, end_s=1, text="First", tags=[word])
    page.clock.install()
    page.goto(f"/?view=saved&tag={word}")
    expect(page.locator(".note")).to_have_text("First")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)  # So that the list is not loaded again.

    for before, after in (("First", "Second"), ("Second", "Third")):
        button(page, "Edit").click()
        expect(page.get_by_label("Note")).to_have_value(before)
        page.get_by_label("Note").fill(after)
        button(page, "Save").click()
        expect(page.get_by_role("dialog")).to_have_count(0)

    assert pipeline.get(f"/v1/videos/{video_id}/tracks/notes")["spans"] == [note | {"text": "Third"}]


def test_health_names_a_failed_post_and_says_what_became_of_it(page, pipeline, site, word):
    alert = pipeline.post("/v1/alerts", query=word, name=f"Watch {word}", webhook_url=site.put("/hook", 403))
    pipeline.spoken(f"A {word}.", title=f"Talk {word}")
    page.goto("/?view=health")
    row = page.locator(".letters tr", has_text=f"Talk {word}")
    expect(row).to_contain_text(f"The alert Watch {word} did not post Talk {word}.")
    page.reload()
    expect(page.locator("#failing-alerts tr", has_text=f"Watch {word}")).to_contain_text("answered 403")
    assert_usable(page)

    def failed_again(redrives):
        letters = pipeline.dead_letters(stage="alert")
        return (alert["id"], redrives) in [(letter["alert_id"], letter["redrives"]) for letter in letters]

    for redrives in range(1, 5):  # The fourth is one that a plain redrive holds back.
        row.get_by_role("button", name="Try again").click()
        pipeline.eventually(lambda redrives=redrives: failed_again(redrives))
        expect(page.get_by_text("1 is queued for another try.")).to_be_visible()
    assert len(site.asked_for("/hook")) == 5

    pipeline.http.delete(f"/v1/alerts/{alert['id']}")
    expect(row).to_contain_text("An alert that is gone")
    row.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("Nothing was sent.")).to_be_visible()
    expect(row).to_have_count(0)


def test_a_feed_that_is_down_when_it_is_imported_is_shown_failing_and_then_read(page, pipeline, site, tmp_path, word):
    feeds = [site.put(f"/{word}/{name}", 502) for name in ("page", "command")]
    for name, feed in zip(("page", "command"), feeds, strict=True):
        (tmp_path / f"{name}.opml").write_text(f'<opml><body><outline xmlUrl="{feed}"/></body></opml>')
    assert pipeline.http.post("/v1/sources", json={"url": feeds[0]}).status_code == 422
    page.goto("/?view=sources")

    choose_files(page.get_by_label("Import OPML"), tmp_path / "page.opml")
    button(page, "Import").click()
    pipeline.cli("sources", "import", tmp_path / "command.opml")

    expect(page.locator("tr", has_text=word).filter(has_text="failing")).to_have_count(2)
    page.get_by_role("link", name="Health").click()
    expect(page.locator("#failing-sources tr", has_text=feeds[0])).to_contain_text("answered 502")
    assert_usable(page)
    sound = site.put("/talk.mp4", media.unique(media.encode(media.silence(1))))
    site.put(f"/{word}/page", rss(item(word, sound), title="Back again"))
    pipeline.eventually(lambda: pipeline.found(f"title:{word}"))
    added = [pipeline.post("/v1/sources", url=feed, even_if_down=True) for feed in feeds]
    assert [(source["is_new"], source["title"]) for source in added] == [(False, "Back again"), (False, "")]
    for source in added:
        pipeline.http.delete(f"/v1/sources/{source['id']}")


def test_testing_a_webhook_shows_its_work_and_a_removal_keeps_the_focus(page, pipeline, site, word):
    may_answer = threading.Event()
    pipeline.post("/v1/alerts", query=word, webhook_url=site.put("/hook", lambda _: may_answer.wait(60) and 200))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/?view=alerts")

    press(button(page, f"Test: {word}"))

    expect(button(page, f"Testing…: {word}")).to_be_focused()
    page.keyboard.press("Enter")
    may_answer.set()
    expect(page.get_by_text("The test was delivered.")).to_be_visible()
    assert len(site.asked_for("/hook")) == 1
    press(button(page, f"Remove: {word}"))
    expect(page.locator("tr", has_text=word)).to_have_count(0)
    expect_focus_near(page, "main")


def test_a_limit_is_explained_without_the_names_in_the_code(page, pipeline, site, word):
    source_id = pipeline.watch(site.put("/feed", rss(title=word)))
    page.goto("/?view=sources")
    button(page, f"Vocabulary: {word}").click()

    write(page.get_by_label("Names to spell"), "Ada\n" + "x" * 61)
    button(page, "Save").click()

    expect(page.get_by_role("alert")).to_have_text("Check the vocabulary: it should have at most 60 characters.")
    pipeline.http.delete(f"/v1/sources/{source_id}")


def test_on_a_phone_every_control_is_large_enough_for_a_finger(browser, pipeline, site, word):
    video_id = pipeline.spoken(f"A {word} is here.", title="A", tags="x", channel="c")
    pipeline.post(f"/v1/videos/{video_id}/tracks/notes", start_s=0, end_s=1, text=word, tags=["y"])
    alert = pipeline.post("/v1/alerts", query=word, webhook_url=site.put("/hook", 200))
    source_id = pipeline.watch(site.put("/feed", rss(title=word)))
    screens = {
        f"q={word}&versus=a&tag=x": (".hit", ["Filters", "Export", "Timeline", "Save as alert"]),
        f"video={video_id}": (".entries", []),
        f"view=library&q={word}": ("tbody td", ["Filters", "Edit: A"]),
        f"view=saved&q={word}": (".note", []),
        "view=add": (".dropzone", []),
        "view=sources": ("tbody td", []),
        "view=alerts": ("tbody td", []),
        "view=health": ("tbody td", []),
    }

    with watched_page(browser, pipeline.url, "phone") as page:
        for address, (content, buttons) in screens.items():
            page.goto(f"/?{address}")
            page.locator(content).first.wait_for()

            assert page.evaluate(TOO_SMALL) == []
            for name in buttons:
                button(page, name).click()
                assert page.evaluate(TOO_SMALL) == []
    pipeline.http.delete(f"/v1/alerts/{alert['id']}")
    pipeline.http.delete(f"/v1/sources/{source_id}")
