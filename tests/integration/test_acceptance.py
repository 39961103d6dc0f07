"""From a published video to a searchable quote."""

import json
import threading

import pytest

from app.models.messages import Discovered, Enriched
from tests.support import media
from tests.support.site import item, rss


def test_a_video_added_to_a_watched_feed_becomes_searchable_to_the_second(pipeline, site):
    source = pipeline.watch(site.put("/feed", rss()))
    pipeline.after_more_polls(source, 1)
    url = site.put("/markets.mp4", media.encode(media.join(media.silence(20), "markets")))
    site.put("/feed", rss(item("Markets", url, "one")))

    (hit,) = pipeline.eventually(lambda: pipeline.hits('"central bank"', source=source))

    (moment,) = hit["moments"]
    assert (hit["title"], hit["channel"], hit["language"]) == ("Markets", "Test channel", "en")
    assert moment["start_s"] == pytest.approx(25.7, abs=0.5)
    assert "the central bank left interest rates" in moment["text"]
    assert moment["url"] == f"{url}#t={moment['start_s']:.2f}"


def test_a_video_is_findable_by_title_before_it_is_downloaded(pipeline, site):
    go_on = threading.Event()
    url = site.put("/slow.mp4", lambda _: go_on.wait(60) and media.fresh("orchard"))
    source = pipeline.watch(site.put("/feed", rss(item("Zebra crossing", url))))

    (hit,) = pipeline.eventually(lambda: pipeline.hits("zebra", source=source, state="processing"))
    assert (hit["stage"], hit["moments"]) == ("fetch", [])
    assert pipeline.http.get(f"/v1/videos/{hit['id']}/transcript").status_code == 409
    go_on.set()
    assert "apples" in pipeline.transcript(hit["id"])["text"]


def test_adding_a_video_twice_gives_one_record_and_one_transcription(pipeline, site):
    url = site.put("/recipe.mp4", media.fresh("recipe"))
    source = pipeline.watch(feed := site.put("/feed", rss(item("Cake", url, "a"))))
    (video_id,) = pipeline.eventually(lambda: pipeline.found(source=source, state="done"))

    site.put("/feed", rss(item("Cake", url, "b"), item("Cake", url, "a")))
    assert pipeline.watch(feed) == source
    assert pipeline.after_more_polls(source)["videos_found"] == 1
    assert len(pipeline.messages(Discovered, video_id)) == 1
    assert pipeline.submit(url) == video_id
    pipeline.idle()

    assert [(hit["id"], hit["title"]) for hit in pipeline.hits(source=source)] == [(video_id, "Cake")]
    assert len(pipeline.hearings(video_id)) == len(site.asked_for("/recipe.mp4")) == 1
    assert len(pipeline.messages(Enriched, video_id)) == 1


def test_the_commands_add_a_file_and_print_the_quote_with_its_second(pipeline, tmp_path):
    (file := tmp_path / "[bold]night watch.mp4").write_bytes(media.encode(media.join(media.silence(61), "lighthouse")))

    added = pipeline.cli("add", file, "--wait").stdout
    printed = pipeline.cli("search", '"seven ships"', "title:night").stdout

    assert "done  [bold]night watch" in added
    assert "[bold]night watch" in printed
    assert "1:02  " in printed
    assert "counted seven ships before midnight" in printed
    (hit,) = json.loads(pipeline.cli("search", "title:night", "-zebra", "--json").stdout)["hits"]
    assert added.startswith(hit["id"])


def test_the_commands_say_what_to_do_when_they_cannot_work(pipeline, tmp_path):
    (broken := tmp_path / "broken.mp4").write_text("<html>Not found</html>")

    failed = pipeline.cli("add", broken, "--wait", check=False)
    missing = pipeline.cli("add", tmp_path / "nothing.mp4", check=False)
    unparsed = pipeline.cli("search", "rates )", check=False)
    nobody = pipeline.cli("search", "rates", check=False, SAIDWHEN_URL="http://127.0.0.1:1")

    assert {done.returncode for done in (failed, missing, unparsed, nobody)} == {1}
    assert "a web page, not audio or video" in failed.stdout
    assert "is not a file" in missing.stderr
    assert unparsed.stderr.endswith("  rates )\n        ^\n")
    assert "saidwhen up" in nobody.stderr
