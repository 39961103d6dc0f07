"""Each kind of source, against a loopback server that speaks its protocol."""

import json
import secrets
from contextlib import ExitStack

import pytest

from app.models.ids import address_id, is_covered
from app.models.messages import Discovered, Enriched
from tests.support import media, platforms
from tests.support.pipeline import Pipeline
from tests.support.site import Site, item, rss

QUIET = media.encode(media.silence(1))


@pytest.fixture(scope="module")
def big_site():
    """Stands in for the services whose addresses are settings."""
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def own(servers, big_site):
    services = {"youtube_url": big_site.url, "youtube_hub": f"{big_site.url}/hub", "bluesky_api_url": big_site.url}
    limits = {"backfill": 3, "max_lag_s": 120}
    with Pipeline(
        servers,
        apart=["discover", "fetch", "operate"],
        discover=services | limits,
        kafka={"session_timeout_s": 3},
        transcribe={"model": "tiny"},
    ) as own:
        yield own.start()


@pytest.fixture(autouse=True)
def _stop_watching(own, site):
    yield
    for source in own.get("/v1/sources")["sources"]:
        own.http.delete(f"/v1/sources/{source['id']}").raise_for_status()
    own.idle()  # While the site is still there. Without it, downloads would wait out what looks like an outage.


def titles(pipeline, source, **params):
    return sorted(hit["title"] for hit in pipeline.hits(source=source, collapse=False, **params))


def watching(pipeline, url, stream=None):
    source = pipeline.watch(url)
    pipeline.eventually(lambda: len(stream.asked) > 1 if stream else pipeline.source(source)["last_success_at"])
    return source


def test_each_kind_of_source_gives_each_video_once_though_discover_is_killed_midway(own, site, big_site):
    with ExitStack() as stack:
        streams = [stack.enter_context(platforms.Bluesky(big_site, version)) for version in (1, 2)]
        streams[0].views = streams[1].views
        places = [
            platforms.Podcast(site),
            platforms.YouTube(big_site),
            platforms.PeerTube(site),
            platforms.Mastodon(site),
            *streams,
        ]
        sources = [watching(own, place.url, place if place in streams else None) for place in places]
        assert [own.source(source)["kind"] for source in sources] == [
            "feed",
            "youtube",
            "peertube",
            "mastodon",
            "bluesky",
            "bluesky",
        ]

        for place in places:
            place.publish("Before", QUIET)
        own.eventually(lambda: all(own.source(source)["videos_found"] == 1 for source in sources))
        for place in places:
            place.publish("During", QUIET)
        own.workers["discover"].pop().kill()
        for place in places:
            place.publish("After", media.clip("lighthouse"))
        own.start("discover")

        for source in sources:
            own.eventually(lambda source=source: titles(own, source, state="done") == ["After", "Before", "During"])
            assert titles(own, source, q="midnight") == ["After"]
            (before,) = own.found("title:before", source=source)
            assert len(own.messages(Discovered, before)) == 1
    links = [own.hits("midnight", source=source)[0]["moments"][0]["url"] for source in sources]
    assert links[1].endswith("&t=3s")
    assert links[2].endswith("?start=3s")


def test_sources_move_between_workers_with_their_cursors(own, site):
    feeds = [site.put(f"/feed{n}", rss(item("Old", site.put(f"/old{n}.mp4", QUIET)))) for n in range(8)]
    sources = [watching(own, feed) for feed in feeds]

    own.start("discover")
    own.eventually(lambda: own.metric("discover", "saidwhen_in_group") == 2)
    (first := own.workers["discover"].pop(0)).terminate()
    own.eventually(lambda: not first.running)
    for n in range(8):
        site.put(f"/feed{n}", rss(item("New", site.put(f"/new{n}.mp4", QUIET)), item("Old", f"{site.url}/old{n}.mp4")))

    own.eventually(lambda: all(own.source(source)["videos_found"] == 2 for source in sources))
    assert sum(message.video.source_id in sources for message in own.messages(Discovered) if message) == 16


def test_polls_are_conditional_and_a_cut_feed_is_read_again(own, site):
    source = watching(own, site.put("/feed", rss()))
    own.after_more_polls(source)
    assert site.asked_for("/feed")[-2].status == 304

    whole = rss(*(item(title, site.put(f"/{title}.mp4", QUIET)) for title in ("One", "Two")))
    site.put("/feed", lambda request: request.reply(200, whole[:-60].encode(), ETag='"same"'))
    own.eventually(lambda: titles(own, source) == ["One"])
    site.put("/feed", lambda request: 304 if request.headers["If-None-Match"] == '"same"' else whole)

    own.eventually(lambda: titles(own, source) == ["One", "Two"])


def test_the_first_poll_is_bounded_and_later_entries_count_whatever_their_date(own, site):
    def episode(title, year):
        return item(
            title, site.put(f"/{title}.mp4", QUIET), extra=f"<pubDate>Mon, 01 Jan {year} 00:00:00 GMT</pubDate>"
        )

    catalogue = [episode(str(year), year) for year in (*range(1990, 2020), 2099)]
    source = watching(own, site.put("/feed", rss(*catalogue)))
    site.put("/feed", rss(*catalogue, episode("Backdated", 1985)))

    own.eventually(lambda: titles(own, source) == ["2018", "2019", "2099", "Backdated"])
    assert own.after_more_polls(source)["videos_found"] == 4


def test_an_edited_title_updates_the_record_with_no_new_download(own, site):
    url = site.put("/a.mp4", QUIET)
    source = watching(own, site.put("/feed", rss(item("Draft", f"{url}?token=1", "a"))))
    own.eventually(lambda: titles(own, source, state="done"))

    site.put("/feed", rss(item("Final", f"{url}?token=2", "a")))

    own.eventually(lambda: titles(own, source) == ["Final"])
    own.idle()
    assert len(site.asked_for("/a.mp4")) == 1


def test_another_feed_can_neither_retitle_nor_delete_a_video(own, site):
    url = site.put("/a.mp4", QUIET)
    source = watching(own, site.put("/feed", rss(item("True title", url, "a"))))
    own.eventually(lambda: titles(own, source, state="done"))

    other = watching(own, site.put("/other", rss(item("Smear", url, "b"))))
    site.put("/other", rss(item("Worse", url, "b"), extra='<at:deleted-entry xmlns:at="x" ref="b"/>'))
    own.after_more_polls(other)
    own.idle()

    assert titles(own, source) == ["True title"]


def test_a_second_feed_cannot_take_or_erase_a_video_that_is_still_queued(own, site):
    url = site.put("/a.mp4", QUIET)
    own.stop("fetch")
    first = watching(own, site.put("/feed", rss(item("True title", url, "a"))))
    second = watching(own, site.put("/other", rss(item("Smear", url, "b"))))

    site.put("/other", rss(extra='<at:deleted-entry xmlns:at="x" ref="b"/>'))
    own.after_more_polls(second, 3)
    own.start("fetch")

    video = own.finished(address_id(url))
    assert (video["state"], video["title"], video["source"]) == ("done", "True title", first)


def test_a_video_is_erased_only_when_all_who_brought_it_have_deleted_it(own, site):
    shared, mine = site.put("/shared.mp4", QUIET), site.put("/mine.mp4", QUIET)
    gone = '<at:deleted-entry xmlns:at="x" ref="a"/><at:deleted-entry xmlns:at="x" ref="b"/>'
    first = watching(own, site.put("/first", rss(item("First's", shared, "a"), item("Mine", mine, "b"))))
    second = watching(own, site.put("/second", rss(item("Second's", shared, "a"))))
    own.finished(own.submit(mine))

    site.put("/first", rss(extra=gone))
    own.eventually(lambda: titles(own, second, state="done") == ["Second's"])
    own.after_more_polls(first)
    assert own.finished(address_id(mine))["state"] == "done"
    site.put("/second", rss(extra=gone))

    own.eventually(lambda: own.video(address_id(shared))["state"] == "removed")


def test_a_users_edit_outlives_the_sources(own, site):
    url = site.put("/a.mp4", QUIET)
    source = watching(own, site.put("/feed", rss(item("Draft", url, "a"))))
    own.cli("edit", own.finished(address_id(url))["id"], "--title", "Mine", "--published-at", "2014-05-06")

    site.put("/feed", rss(item("Final", url, "a", "<description>About it</description>")))

    (hit,) = own.eventually(lambda: own.hits("about", source=source))
    assert (hit["title"], hit["published_at"]) == ("Mine", "2014-05-06T00:00:00Z")


def test_pausing_a_source_holds_what_it_queued_and_removing_it_drops_that(own, site):
    own.stop("fetch")
    feeds = {name: site.put(f"/{name}", rss(item(name, site.put(f"/{name}.mp4", QUIET)))) for name in "abc"}
    resumed, paused_then_removed, removed = (watching(own, feed) for feed in feeds.values())
    for source in (resumed, paused_then_removed):
        own.cli("sources", "pause", source)
    own.cli("sources", "remove", removed)
    own.start("fetch")
    own.idle()
    own.eventually(lambda: own.get("/v1/search")["covers"].get("held") == 2, 30)
    assert [(hit["state"], hit["cause"]) for hit in own.hits(source=resumed)] == [("queued", "source_paused")]

    own.cli("sources", "remove", paused_then_removed)
    own.eventually(lambda: [hit["cause"] for hit in own.hits(source=paused_then_removed)] == ["source_removed"])
    assert [(hit["state"], hit["cause"]) for hit in own.hits(source=removed)] == [("failed", "source_removed")]
    assert [request.route for request in site.requests if request.route.endswith(".mp4")] == []
    assert own.dead_letters(cause="source_removed") == []
    own.cli("sources", "resume", resumed)
    own.watch(feeds["c"])

    own.eventually(lambda: [titles(own, source, state="done") for source in (resumed, removed)] == [["a"], ["c"]])


@pytest.mark.parametrize("kind", [platforms.PeerTube, platforms.Mastodon])
def test_one_404_only_withdraws_a_video_and_it_comes_back_whole(own, site, kind):
    place = kind(site)
    source = watching(own, place.url)
    key = place.publish("Unlucky", media.clip("lighthouse"))
    (video_id,) = own.eventually(lambda: own.found("midnight", source=source))
    words, pages = own.transcript(video_id), dict(site.pages)

    place.delete(key)
    own.eventually(lambda: own.video(video_id)["state"] != "done")
    assert (own.video(video_id)["state"], own.found(source=source)) == ("withdrawn", [])
    assert {own.http.get(f"/v1/videos/{video_id}/{part}").status_code for part in ("transcript", "media")} == {410}
    own.eventually(lambda: own.messages(Enriched, video_id)[-1] is None)
    own.post("/v1/reindex")
    assert own.found(source=source) == []
    site.pages.update(pages)

    own.eventually(lambda: own.found("midnight", source=source, collapse=False) == [video_id])
    first, *_, last = own.messages(Enriched, video_id)
    assert (own.transcript(video_id), last.transcript, last.revision > first.revision) == (
        words,
        first.transcript,
        True,
    )


@pytest.mark.parametrize("status", ["deactivated", "suspended"])
def test_an_account_that_may_come_back_withdraws_its_videos_until_they_expire(own, big_site, status):
    with platforms.Bluesky(big_site) as bluesky:
        source, did = watching(own, bluesky.url, bluesky), f"did:plc:{secrets.token_hex(6)}"
        bluesky.publish("Post", QUIET, did=did)
        (video_id,) = own.eventually(lambda: own.found(source=source, state="done"))

        for _ in range(2):
            bluesky.send(did, "account", {"active": True})
            assert own.eventually(lambda: own.found(source=source, state="done"), 30) == [video_id]
            bluesky.send(did, "account", {"active": False, "status": status})
            own.eventually(lambda: own.video(video_id)["state"] != "done")
            assert (own.video(video_id)["state"], own.found(source=source)) == ("withdrawn", [])

    own.restart("operate", store={"withdrawn_retention_days": 0})
    own.eventually(
        lambda: own.video(video_id)["state"] == "removed" and not (own.objects / "videos" / video_id).exists()
    )
    own.restart("operate")


def test_a_failing_source_shows_its_error_backs_off_and_recovers(own, site):
    source = watching(own, site.put("/feed", rss()))
    site.put("/feed", 404)

    own.eventually(lambda: own.source(source)["failures"] >= 3)
    assert "answered 404" in own.cli("sources", "list").stdout
    site.put("/feed", rss(*(item(str(n), site.put(f"/{n}.mp4", QUIET)) for n in range(10))))

    recovered = own.eventually(lambda: (status := own.source(source))["videos_found"] == 10 and status)
    assert (recovered["failures"], len(recovered["gaps"])) == (0, 1)
    own.eventually(lambda: own.get("/v1/search", source=source, since="1h")["covers"]["gaps"])
    assert own.get("/v1/search", source=source, until="2020-01-01")["covers"]["gaps"] == []


def test_a_paused_source_is_not_polled_until_it_is_resumed(own, site):
    source = watching(own, site.put("/feed", rss()))
    clock = watching(own, site.put("/clock", rss()))

    own.cli("sources", "pause", source)
    own.idle()
    site.put("/feed", rss(item("While paused", site.put("/a.mp4", QUIET))))
    own.after_more_polls(clock, 3)
    assert titles(own, source) == []

    own.cli("sources", "resume", source)
    own.eventually(lambda: titles(own, source) == ["While paused"])


def test_coverage_takes_effect_at_once_and_raising_it_only_adds(own, site):
    source = watching(own, site.put("/feed", rss()))
    urls = [site.put(f"/{n}.mp4", QUIET) for n in range(24)]
    try:
        assert own.cli("coverage", "0.25").stdout == "0.25\n"
        own.after_more_polls(source)
        site.put("/feed", rss(*(item("Clip", url) for url in urls)))
        for share in (0.25, 0.6):
            own.http.put("/v1/coverage", json={"value": share}).raise_for_status()
            own.after_more_polls(source, 3)
            covered = {address_id(url) for url in urls if is_covered(address_id(url), share)}
            own.eventually(lambda covered=covered: set(own.found(source=source)) == covered)
        own.cli("coverage", "0")
        assert own.finished(own.submit(site.put("/by-hand.mp4", QUIET)))["state"] == "done"
    finally:
        own.cli("coverage", "100%")


@pytest.mark.parametrize("kind", [platforms.PeerTube, platforms.Mastodon])
def test_a_burst_longer_than_a_page_is_read_whole(own, site, kind):
    place = kind(site)
    source = watching(own, place.url)
    place.publish("Earlier", QUIET)
    own.eventually(lambda: own.found(source=source, state="done"))

    own.http.patch(f"/v1/sources/{source}", json={"paused": True})
    own.idle()
    for n in range(110):
        place.publish(f"Burst {n}", 404)
    own.http.patch(f"/v1/sources/{source}", json={"paused": False})

    own.eventually(lambda: own.get("/v1/search", source=source)["total"] == 111)


def test_authors_who_opt_out_are_left_out(own, site, big_site):
    mastodon = platforms.Mastodon(site)
    with platforms.Bluesky(big_site) as bluesky:
        sources = [watching(own, mastodon.url), watching(own, bluesky.url, bluesky)]
        mastodon.publish("Shy", QUIET, indexable=False)
        mastodon.publish("Loop", QUIET, kind="gifv")
        bluesky.publish("Shy", QUIET, labels=["!no-unauthenticated"])
        *_, unchecked = bluesky.publish("Shy", QUIET, labels=["!no-unauthenticated"], is_listed=False)
        bluesky.post("did:plc:odd", "1", {"embed": "nonsense"})
        (hit,) = own.eventually(lambda: own.hits(source=sources[1]))
        assert "Shy" not in json.dumps(hit)
        bluesky.views[unchecked["uri"]] = unchecked
        own.finished(hit["id"])
        own.post("/v1/dead-letters/redrive", ids=[hit["id"]])
        for place in (mastodon, bluesky):
            place.publish("Willing", QUIET)

        own.eventually(lambda: [titles(own, source) for source in sources] == [["Willing"], ["Willing"]])
    blocked = own.http.post(
        "/v1/sources", json={"url": site.put("/feed", rss(extra="<podcast:block>yes</podcast:block>"))}
    )
    assert "asks not to be indexed" in blocked.json()["detail"]


def test_a_deleted_post_or_account_takes_its_videos_with_it(own, big_site):
    with platforms.Bluesky(big_site, version=2) as bluesky:
        source, did = watching(own, bluesky.url, bluesky), f"did:plc:{secrets.token_hex(6)}"
        post, *_ = [bluesky.publish(title, QUIET, did=did) for title in ("One", "Two", "Three")]
        bluesky.publish("Bystander", QUIET)
        own.eventually(lambda: len(titles(own, source)) == 4)

        bluesky.delete(post)
        own.eventually(lambda: titles(own, source) == ["Bystander", "Three", "Two"])
        bluesky.send(did, "account", {"active": False, "status": "deleted"})
        own.eventually(lambda: titles(own, source) == ["Bystander"])


def test_a_firehose_that_is_too_far_behind_jumps_forward_and_records_the_gap(own, big_site):
    with platforms.Bluesky(big_site) as bluesky:
        source = watching(own, bluesky.url, bluesky)
        bluesky.publish("Earlier", QUIET)
        own.eventually(lambda: own.source(source)["videos_found"] == 1)

        own.restart("discover", discover={"max_lag_s": 0.5})

        (gap,) = own.eventually(lambda: own.source(source)["gaps"])
        own.eventually(lambda: len(bluesky.asked) > 2)
        assert "cursor" not in bluesky.asked[-1]
        assert gap["start"] < gap["end"]
        bluesky.publish("Live", QUIET)
        own.eventually(lambda: titles(own, source) == ["Earlier", "Live"])
    own.restart("discover")


def test_a_hub_pushes_new_edited_and_deleted_videos_and_forgeries_are_ignored(own, big_site):
    youtube, hub = platforms.YouTube(big_site), platforms.Hub(big_site, lease_s=2)
    source = watching(own, youtube.url)
    own.eventually(lambda: len(hub.subscriptions) >= 2)  # The second is a renewal.
    key = youtube.prepare(QUIET)
    callback = hub.subscriptions[0]["hub.callback"]
    assert (
        own.http.get(callback, params={"hub.mode": "subscribe", "hub.topic": "other", "hub.challenge": "x"}).status_code
        == 404
    )

    hub.push(youtube.feed(youtube.entry(youtube.prepare(QUIET), "Forged")), secret="guess")
    hub.push(youtube.feed(youtube.entry(youtube.prepare(QUIET), "Years old", "2015-01-01T00:00:00+00:00")))
    hub.push(youtube.feed(youtube.entry(key, "Pushed")))
    (video_id,) = own.eventually(lambda: own.found(source=source, state="done"))
    hub.push(youtube.feed(youtube.entry(key, "Edited")))
    own.eventually(lambda: titles(own, source) == ["Edited"])
    hub.push(youtube.feed(f'<at:deleted-entry ref="yt:video:{key}" when="{platforms.now()}"/>'))

    own.eventually(lambda: own.video(video_id)["state"] == "removed")
    own.http.delete(f"/v1/sources/{source}")
    assert hub.push(youtube.feed()).status_code == 410


def test_an_import_reports_what_it_added_and_skipped_and_why(own, site, big_site, tmp_path):
    private = site.url.replace("127.0.0.1", "localhost")
    site.put("/api/v1/timelines/public", 401)
    site.put("/clip", lambda request: request.reply(200, QUIET, Content_Type="video/mp4"))
    lines = [
        site.put("/feed", rss()),
        f"UC{'q' * 22}",
        f"{big_site.url}/playlist?list=PL1",
        site.put("/blog", "<html></html>"),
    ]
    lines += [f"{private}/feed", private.replace("http", "ws"), f"{site.url}/public", f"{site.url}/clip"]
    (file := tmp_path / "list.txt").write_text("\n".join(["My sources", *lines]))

    done = own.cli("sources", "import", file)

    assert "Added 3 sources; 0 already watched; 5 skipped." in done.stdout
    for words in (
        "Line 1 has no address",
        "neither a feed",
        "localhost is a private address",
        "logged in",
        "Add it as a video",
    ):
        assert words in done.stderr
    assert "0 sources; 3 already watched" in own.cli("sources", "import", file).stdout
