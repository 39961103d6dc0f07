"""Feeds that move or need a password, and YouTube's feeds when they show too little. Nothing here has speech."""

import base64
import json

import pytest

from app.models.messages import Discovered
from tests.support import media, platforms
from tests.support.pipeline import Pipeline
from tests.support.site import Site, item, rss

QUIET = media.encode(media.silence(1))
LOGIN = "Basic " + base64.b64encode(b"demo:letmein").decode()


@pytest.fixture(scope="module")
def youtube_site():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def own(servers, youtube_site):
    discover = {"youtube_url": youtube_site.url, "youtube_hub": f"{youtube_site.url}/hub", "interval_s": 0.3}
    with Pipeline(servers, discover=discover | {"backfill": 3}) as own:
        yield own.start("discover", "api")


@pytest.fixture(autouse=True)
def _stop_watching(own, site):
    yield
    for source in own.get("/v1/sources")["sources"]:
        own.http.delete(f"/v1/sources/{source['id']}").raise_for_status()


def videos(own, source):
    return [one.video for one in own.messages(Discovered) if one and one.video.source_id == source]


def titles(own, source):
    return sorted(video.title for video in videos(own, source))


def watching(own, url, **fields):
    source = own.watch(url, **fields)
    own.eventually(lambda: own.source(source)["last_success_at"])
    return source


def moved(url):
    return f"<itunes:new-feed-url>{url}</itunes:new-feed-url>"


def redirect(status, url):
    return lambda request: request.reply(status, Location=url)


def members_only(page):
    return lambda request: page if request.headers["Authorization"] == LOGIN else 401


@pytest.mark.parametrize("way", ["tag", 301, 308])
def test_a_feed_that_moves_stays_one_source_and_takes_only_what_is_new(own, site, way):
    source = watching(own, old := site.put("/old", rss(item("First", "a.mp4", "old-guid"))))
    with Site() as host:
        items = [item("Second", "b.mp4"), item("First", "a.mp4", "new-guid")]
        new = host.put("/new", lambda _: rss(*items, extra=moved(new)))
        site.put("/old", rss(item("First", "a.mp4"), extra=moved(new)) if way == "tag" else redirect(way, new))

        own.eventually(lambda: own.source(source)["url"] == new)
        assert [own.post("/v1/sources", url=url)["is_new"] for url in (old, new)] == [False, False]
        site.put("/old", 404)
        own.http.patch(f"/v1/sources/{source}", json={"vocabulary": ["Ada"]}).raise_for_status()
        items.insert(0, item("Third", "c.mp4"))

        own.eventually(lambda: own.source(source)["videos_found"] >= 3)
        assert titles(own, source) == ["First", "Second", "Third"]
        (status,) = own.get("/v1/sources")["sources"]
        assert (status["id"], status["url"], status["state"], status["problem"]) == (source, new, "ok", None)


@pytest.mark.parametrize(("status", "path"), [(301, "/new"), (302, "/old"), (307, "/old")])
def test_a_redirect_to_the_same_bytes_is_a_move_only_if_it_is_permanent(own, site, status, path):
    feed = rss(item("First", "a.mp4"))
    source = watching(own, site.put("/old", feed))

    site.put("/old", redirect(status, site.put("/new", feed)))

    assert own.after_more_polls(source, 3)["url"] == site.url + path


def test_a_move_outlives_the_old_address_and_an_edit_and_shows_no_token(own, site):
    source = watching(own, site.put("/old", rss()) + "?auth=feedtoken77")
    site.put("/old", redirect(301, site.put("/u/feedtoken77/feed", rss())))
    own.eventually(lambda: own.source(source)["url"] == f"{site.url}/")
    site.put("/old", 404)

    own.http.patch(f"/v1/sources/{source}", json={"vocabulary": ["Ada"]}).raise_for_status()
    own.eventually(lambda: not own.stages()["discover"]["lag"])
    site.put("/u/feedtoken77/feed", rss(item("Later", "a.mp4")))

    (video,) = own.eventually(lambda: videos(own, source))
    assert "feedtoken77" not in video.model_dump_json() + json.dumps(own.source(source))


@pytest.mark.parametrize("target", ["dead", "page", "empty", "private", "circle"])
def test_a_move_that_leads_nowhere_keeps_the_working_address_and_says_so(own, site, target):
    old = f"{site.url}/old"
    pages = {"dead": 404, "page": "<html></html>", "empty": rss(), "circle": rss(item("X", "x.mp4"), extra=moved(old))}
    new = site.put("/new", pages.get(target))
    named = new.replace("127.0.0.1", "localhost") if target == "private" else new
    source = watching(own, site.put("/old", rss(item("First", "a.mp4"))))

    site.put("/old", rss(item("Second", "b.mp4"), item("First", "a.mp4"), extra=moved(named)))

    assert "has moved" in own.eventually(lambda: own.source(source)["problem"])
    status = own.after_more_polls(source)
    assert (status["url"], status["state"], titles(own, source)) == (old, "ok", ["First", "Second"])
    site.put("/new", rss(item("Second", "b.mp4")))
    if target == "private":
        assert site.asked_for("/new") == []
    else:
        own.eventually(lambda: own.source(source)["url"] == new)


def test_a_members_feed_does_not_move_to_its_own_public_form(own, site):
    def feed(request):
        return rss(item("Bonus" if request.query else "Free", "a.mp4"), extra=moved(f"{site.url}/feed"))

    source = watching(own, site.put("/feed", feed) + "?auth=feedtoken77")

    assert titles(own, source) == ["Bonus"]


def test_a_source_that_has_given_nothing_says_so(own, site):
    status = own.source(watching(own, site.put("/feed", rss())))

    assert (status["state"], status["problem"]) == ("ok", "It answers, but has given no video so far.")


def test_additions_to_a_long_playlist_are_seen_and_its_first_poll_takes_the_newest(own, youtube_site):
    playlist = platforms.YouTubePlaylist(youtube_site)
    for number in range(10, 30):
        playlist.publish(f"Part {number}", QUIET)
    source = watching(own, playlist.url)
    assert (titles(own, source), own.source(source)["older_left"]) == (["Part 27", "Part 28", "Part 29"], 17)

    playlist.publish("Added", QUIET)

    own.eventually(lambda: own.source(source)["videos_found"] == 4)
    assert [video.title for video in videos(own, source) if not video.backfill] == ["Added"]
    own.http.patch(f"/v1/sources/{source}", json={"backfill": 5}).raise_for_status()
    own.eventually(lambda: "Part 26" in titles(own, source))


def test_a_channel_whose_feed_has_never_answered_still_gets_pushes(own, youtube_site):
    youtube, hub = platforms.YouTube(youtube_site), platforms.Hub(youtube_site)
    youtube_site.put("/feeds/videos.xml", 404)
    source = own.watch(youtube.url)
    own.eventually(lambda: hub.subscriptions)

    hub.push(youtube.feed(youtube.entry(youtube.prepare(QUIET), "Pushed")))

    own.eventually(lambda: titles(own, source) == ["Pushed"])
    assert own.source(source)["last_success_at"] is None


def test_a_feeds_password_goes_to_its_own_origin_and_nowhere_else(own, site):
    own.start("fetch")
    with Site() as other:
        hub = platforms.Hub(other)
        vtt = site.put("/a.vtt", members_only("WEBVTT\n\n00:00.000 --> 00:01.000\nHello\n"))
        captions = f'<podcast:transcript url="{vtt}" type="text/vtt"/>'
        older = site.put("/older", members_only(rss(item("Older", site.put("/older.mp4", members_only(QUIET))))))
        links = f'<atom:link rel="next" href="{older}"/><atom:link rel="hub" href="{hub.url}"/>'
        items = [
            item("Own", site.put("/own.mp4", members_only(QUIET)), extra=captions),
            item("Elsewhere", other.put("/elsewhere.mp4", QUIET)),
            item("Redirected", site.put("/away.mp4", redirect(302, other.put("/cdn.mp4", QUIET)))),
        ]
        url = site.put("/feed", members_only(rss(*items, extra=links)))
        source = watching(own, url.replace("//", "//demo:letmein@"), backfill="all")

        def statuses(server, *paths):
            return [getattr(request, "status", None) for path in paths for request in server.asked_for(path)[:1]]

        own.eventually(lambda: statuses(site, "/own.mp4", "/a.vtt", "/older", "/older.mp4") == [200] * 4)
        own.eventually(lambda: statuses(other, "/elsewhere.mp4", "/cdn.mp4") == [200] * 2 and hub.subscriptions)
        site.put("/feed", members_only(rss(*items, extra=moved(other.put("/feed", members_only(rss(*items)))))))
        assert "401" in own.eventually(lambda: own.source(source)["problem"])

        assert {request.headers["Authorization"] for request in other.requests} == {None}
        logs = [log.read_text() for log in (own.folder / "logs").glob("*.log")]
        assert "letmein" not in str([own.source(source), videos(own, source), hub.subscriptions, logs])
    own.stop("fetch")
