"""A source's older entries. No stage fetches them here, unless a test starts one."""

import secrets

import pytest

from app.agents.discover.back_catalogue import MOST_UNDER_WAY
from app.models.messages import Discovered
from tests.support import media, messages, platforms
from tests.support.pipeline import Pipeline
from tests.support.site import Site, item, rss


@pytest.fixture(scope="module")
def youtube_site():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def own(servers, youtube_site):
    with Pipeline(servers, discover={"youtube_url": youtube_site.url}) as own:
        yield own.start("discover", "enrich", "index", "alert", "api")


@pytest.fixture(autouse=True)
def _stop_watching(own):
    yield
    for source in own.get("/v1/sources")["sources"]:
        own.http.delete(f"/v1/sources/{source['id']}").raise_for_status()


def episodes(site, numbers, sign=lambda: ""):
    return [item(f"Episode {number}", f"{site.url}/{number}.mp4{sign()}", f"guid-{number}") for number in numbers]


def older(own, source):
    status = own.source(source)
    return status["videos_found"], status["older_left"], status["older_uncounted"]


def videos_of(own, source):
    return {
        message.video.id: message.video
        for message in own.messages(Discovered)
        if message and message.video.source_id == source
    }


def test_what_was_left_is_counted_until_it_is_taken_and_then_fires_no_alert(own, site):
    alert = own.post("/v1/alerts", query="heron", webhook_url=site.put("/hook", 200))
    source = own.watch(site.put("/feed", rss(*episodes(site, range(25)))))
    own.eventually(lambda: older(own, source) == (20, 5, False))
    assert own.get("/v1/search", source=source)["covers"]["older_left"] == 5
    first = videos_of(own, source)

    own.cli("sources", "backfill", source)

    own.eventually(lambda: older(own, source) == (25, 0, False))
    assert own.get("/v1/search", source=source)["covers"]["older_left"] == 0
    site.put("/feed", rss(*episodes(site, range(-1, 25))))
    own.eventually(lambda: older(own, source) == (26, 0, False))
    later = [video for video_id, video in videos_of(own, source).items() if video_id not in first]
    own.publish(*(messages.transcribed(video, "a heron", at=video.accepted_at) for video in later))
    own.eventually(lambda: len(own.found("heron")) == 6 and site.asked_for("/hook"))
    own.eventually(lambda: not own.stages()["alert"]["lag"])
    assert [b"Episode -1" in request.body for request in site.asked_for("/hook")] == [True]
    assert own.http.get(alert["feed_url"]).text.count("<entry>") == 1


def test_pages_are_followed_up_to_a_number_past_a_failure_and_a_loop_and_nothing_comes_twice(own, site):
    def page(number, following):
        link = f'<atom:link rel="next" href="/page{following}"/>'
        return lambda _: rss(
            *episodes(site, range(number * 10, number * 10 + 10), lambda: f"?sig={secrets.token_hex(4)}"), extra=link
        )

    site.put("/page1", page(1, 2))
    site.put("/page2", page(2, 3))
    source = own.watch(site.put("/page0", page(0, 1)), backfill=24)
    own.eventually(lambda: older(own, source) == (24, 6, True))

    own.cli("sources", "add", f"{site.url}/page0", "--all")
    own.eventually(lambda: "answered 404" in (own.source(source)["problem"] or ""))
    site.put("/page3", page(3, 3))

    own.eventually(lambda: older(own, source) == (40, 0, False))
    assert sorted(video.title for video in videos_of(own, source).values()) == sorted(f"Episode {n}" for n in range(40))


def test_a_long_catalogue_is_queued_only_as_fast_as_it_is_finished_and_new_videos_pass_it(own, site):
    source = own.watch(site.put("/feed", rss(*episodes(site, range(300)))), backfill="all")
    own.eventually(lambda: older(own, source) == (20 + MOST_UNDER_WAY, 80, False))

    site.put("/feed", rss(*episodes(site, range(-1, 300))))

    own.eventually(lambda: older(own, source) == (21 + MOST_UNDER_WAY, 80, False))
    own.publish(*(messages.transcribed(video, "done") for video in videos_of(own, source).values()))
    own.eventually(lambda: older(own, source) == (301, 0, False))


@pytest.mark.parametrize(
    ("kind", "count", "at_first"),
    [("PeerTube", 130, (20, 110, False)), ("Mastodon", 90, (20, 20, True)), ("YouTube", 30, (15, 0, True))],
)
def test_each_platform_is_read_back_through_its_own_paging(own, site, youtube_site, kind, count, at_first):
    platform = getattr(platforms, kind)(youtube_site if kind == "YouTube" else site)
    for number in range(count):
        platform.publish(f"Video {number}", media.clip("orchard"))
    source = own.watch(platform.url)
    own.eventually(lambda: older(own, source) == at_first)

    own.http.patch(f"/v1/sources/{source}", json={"backfill": "all"}).raise_for_status()

    own.eventually(lambda: older(own, source) == (count, 0, False))
    assert len(videos_of(own, source)) == count


def test_a_feed_with_no_media_is_not_ok(own, site):
    source = own.watch(site.put("/feed", rss("<item><title>A post</title><link>https://a.example/1</link></item>")))

    assert own.after_more_polls(source)["state"] == "no_media"
