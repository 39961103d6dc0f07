"""Bringing an archive and keeping it in order, by keyboard."""

import hashlib
import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import media
from tests.support.browser import assert_usable, button, choose_files, press, reach, write
from tests.support.site import item, rss

CUE = "1\n00:00:00,000 --> 00:00:02,000\n{}\n"


def quiet():
    return media.unique(media.encode(media.silence(2)))


def test_a_folder_is_brought_once_and_the_list_outlives_a_reload(any_page, pipeline, tmp_path, word):
    page, folder = any_page, tmp_path / "old"
    (folder / "2014").mkdir(parents=True)
    info = json.dumps({"title": f"The {word}", "upload_date": "20140506"})
    files = {
        "2014/a.mp4": quiet(),
        "2014/a.en.srt": CUE.format(word).encode("utf-16"),
        "2014/a.info.json": info.encode(),
        "lone.info.json": b"{}",
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    uploads = []
    page.on(
        "request",
        lambda request: request.method == "POST" and request.url.endswith("/v1/videos") and uploads.append(request),
    )
    page.goto("/?view=add")

    choose_files(page.get_by_label("Choose a folder"), folder)

    expect(page.get_by_text("1 searchable · 1 not added")).to_be_visible()
    page.reload()
    expect(page.get_by_text("No recording has its name")).to_be_visible()
    choose_files(page.get_by_label("Choose a folder"), folder)
    expect(page.get_by_text("Already here. Searchable now.")).to_be_visible()
    assert len(uploads) == 1
    assert_usable(page)
    press(page.get_by_role("link", name=f"The {word}").first)
    expect(page.locator(".bar")).to_contain_text("May 6, 2014")
    expect(page.locator(".transcript")).to_contain_text(word)


def test_leaving_during_an_upload_asks_first_and_a_server_that_is_away_is_not_called_a_queue(page, site, tmp_path):
    site.put("/slow.mp4", lambda _: site.closing.wait() and 404)
    (tmp_path / "big.mp4").write_bytes(quiet())
    page.goto("/?view=add")
    write(page.get_by_label("Or paste the address"), f"{site.url}/slow.mp4")
    page.keyboard.press("Enter")
    expect(page.locator(".job")).to_contain_text("Fetching")
    page.context.set_offline(True)
    expect(page.locator(".job")).to_contain_text("not known just now")
    page.context.set_offline(False)
    network = page.context.new_cdp_session(page)
    network.send(
        "Network.emulateNetworkConditions",
        {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 200},
    )
    choose_files(page.get_by_label("Choose files"), tmp_path / "big.mp4")
    expect(page.get_by_text("Sending", exact=True)).to_be_visible()
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))

    page.reload()

    expect(page.get_by_text("reloaded before this was sent")).to_be_visible()
    assert asked == ["beforeunload"]


@pytest.mark.parametrize("size", [0, 55, 56, 64, (1 << 22) + 119])
def test_the_page_hashes_a_file_as_the_server_does(page, size):
    page.goto("/docs")
    script = """async size => (await import("/page/core/sha256.js")).sha256(new Blob([Uint8Array.from({ length: size }, (_, at) => at % 251)]), () => {})"""

    assert page.evaluate(script, size) == hashlib.sha256(bytes(at % 251 for at in range(size))).hexdigest()


def test_videos_are_edited_tagged_and_removed_one_or_many_at_a_time(any_page, pipeline, word):
    page = any_page
    ids = [pipeline.spoken("Hello.", title=f"{word} {name}") for name in ("one", "two", "three")]
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/?view=library&q={word}&sort=title")
    expect(page.locator("td a[href*=video]")).to_have_text([f"{word} {name}" for name in ("one", "three", "two")])

    press(button(page, f"Edit: {word} one"))
    write(page.get_by_label("Date, as in"), "the spring")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("is not a date")
    assert_usable(page)
    write(page.get_by_label("Date, as in"), "2014-05")
    with page.expect_response(re.compile("/v1/videos\\?")):  # A refresh leaves the focus and the typing alone.
        pass
    page.keyboard.type("-06\n")
    expect(page.locator("tr", has_text=f"{word} one")).to_contain_text("May 6, 2014")
    expect(button(page, f"Edit: {word} one")).to_be_focused()

    press(page.get_by_label("Select this page"), "Space")
    assert_usable(page)
    press(button(page, "Edit"))
    write(page.get_by_label("Add tags"), "Budget, roads")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Edited 3 of 3.")).to_be_visible()
    expect(page.locator("td .tag")).to_have_count(6)
    for name in ("two", "three"):
        press(page.get_by_label(f"Select {word} {name}"), "Space")
    press(button(page, "Remove"))
    expect(page.locator("tbody tr")).to_have_count(1)
    assert [pipeline.finished(video_id)["state"] for video_id in ids] == ["done", "removed", "removed"]


def test_a_name_is_corrected_while_listening_mended_elsewhere_and_undone(any_page, pipeline, word):
    page, wrong = any_page, word.title()
    video_id = pipeline.spoken(f"Then {wrong} spoke at last. We thank {wrong}, and close. " + "And so on. " * 30)
    page.goto(f"/?video={video_id}")
    expect(page.locator(".transcript")).to_contain_text(wrong)
    pipeline.eventually(lambda: page.evaluate("document.querySelector('video').currentTime > 0"))
    page.keyboard.press("Space")
    assert page.evaluate("document.querySelector('video').paused")
    page.locator("video").evaluate("video => video.currentTime = 0")
    expect(page.locator(".now")).to_have_text("Then")

    reach(page.get_by_role("region", name="Transcript"))
    for _ in range(2):
        page.keyboard.press("ArrowRight")
    press(button(page, "Correct"))
    assert_usable(page)
    page.keyboard.type("Nkemelu\n")

    expect(page.get_by_text(f"“{wrong}” is in 1 other place")).to_be_visible()
    assert_usable(page)
    press(button(page, "Correct 1 place"))
    expect(page.locator(".corrected")).to_have_text(["Nkemelu", "Nkemelu,"])
    assert video_id in pipeline.found('"Nkemelu spoke"')
    press(button(page, "Undo: the correction at 0:00"))
    expect(page.locator(".corrected")).to_have_text(["Nkemelu,"])


def test_a_moment_is_saved_found_again_and_exported(any_page, pipeline, word):
    page = any_page
    video_id = pipeline.spoken("It rained. The levy rises today. Good night.", title="Hearing")
    page.goto(f"/?video={video_id}")
    page.locator("[data-word='2']").wait_for()
    page.evaluate(
        "getSelection().setBaseAndExtent(...[2, 4].flatMap(n => [document.querySelector(`[data-word='${n}']`).firstChild, 1]))"
    )
    expect(page.locator(".chosen")).to_have_text(["The", "levy", "rises"])

    press(button(page, "Save moment"))
    page.keyboard.type("Ask the treasurer")
    write(page.get_by_label("Tags"), word)
    page.keyboard.press("Enter")

    expect(page.locator(".noted")).to_have_count(3)
    button(page, "Clip").click()  # The transcript has the focus, and nothing may move as it loses that.
    expect(page.get_by_label("From")).to_be_focused()
    press(button(page, "Close"))
    press(page.get_by_role("link", name="Saved", exact=True))
    press(page.get_by_role("link", name=word))
    expect(page.locator(".card q")).to_have_text(["The levy rises today."])
    assert_usable(page)
    with page.expect_download() as download:
        press(page.get_by_role("link", name="Export CSV"))
    assert "“The levy rises today.” — Hearing, undated" in download.value.path().read_text()


def test_a_transcript_is_replaced_in_the_player(page, pipeline, tmp_path):
    (tmp_path / "bad.srt").write_text("A numbat.")
    (tmp_path / "good.srt").write_text(CUE.format("A numbat."))
    page.goto(f"/?video={pipeline.spoken('A wombat.')}")
    expect(page.locator(".transcript")).to_contain_text("A wombat.")

    choose_files(page.get_by_label("Use my transcript"), tmp_path / "bad.srt")
    expect(page.get_by_role("alert")).to_contain_text("Line 1")
    choose_files(page.get_by_label("Use my transcript"), tmp_path / "good.srt")

    expect(page.locator(".transcript")).to_contain_text("A numbat.")


def test_a_noted_video_that_its_publisher_deleted_says_so_wherever_it_is_shown(any_page, pipeline, site, word):
    page = any_page
    source_id = pipeline.watch(site.put("/feed", rss(item(word, site.put("/talk.mp4", quiet())))))
    (video_id,) = pipeline.eventually(lambda: pipeline.found(f"title:{word}", state="done"))
    pipeline.post(f"/v1/videos/{video_id}/tracks/notes", start_s=0, end_s=1, text="Worth keeping")
    page.goto(f"/?q=title:{word}")
    expect(page.locator(".hit")).not_to_contain_text("Deleted at its source")

    site.put("/feed", rss())  # Or the next poll would list it again.
    pipeline.after_more_polls(source_id)
    pipeline.with_services(lambda services: services.catalog.records.unlist(video_id, source_id))

    pipeline.eventually(lambda: [hit["deleted_at_source"] for hit in pipeline.hits(f"title:{word}")] == [True])
    places = {f"q=title:{word}": ".hit", f"view=library&q=title:{word}": "tbody tr", f"video={video_id}": ".bar"}
    for address, place in places.items():
        page.goto(f"/?{address}")
        expect(page.locator(place)).to_contain_text("Deleted at its source")
        assert_usable(page)
    expect(page.get_by_role("dialog", name="Player")).to_contain_text("Its publisher deleted it. It stays here because")
    pipeline.http.delete(f"/v1/sources/{source_id}")
