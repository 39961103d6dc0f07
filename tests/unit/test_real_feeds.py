"""Feeds as publishers really write them: where the media is, which way they run, and what is on the air."""

import pytest

from app.agents.discover.feeds import FeedReader
from app.agents.discover.kinds import identify
from app.agents.discover.seen import Memory
from app.models.messages import Cursor
from tests.support.outbound import poll, with_client
from tests.support.site import item, rss

BASE = "http://127.0.0.1:1/shows/feed.xml"


def entries(text):
    return FeedReader().read(text.encode(), BASE).entries


def atom(inside):
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><title>A</title><entry><title>T</title>{inside}</entry></feed>'


@pytest.mark.parametrize(
    ("feed", "expected"),
    [
        (rss("<item><link>a.wav</link></item>"), "a.wav"),
        (
            rss("<item><link>a.MP3?from=rss</link><enclosure url='cover.jpg' type='image/jpeg'/></item>"),
            "a.MP3?from=rss",
        ),
        (rss("<item><guid>http://127.0.0.1:1/a.mp3</guid></item>"), "a.mp3"),
        (rss("<item><link>page</link><guid isPermaLink='false'>http://127.0.0.1:1/a.m4a</guid></item>"), "a.m4a"),
        (rss("<item><description><![CDATA[<audio><source src='a.ogg'></audio>]]></description></item>"), "a.ogg"),
        (rss("<item><link>https://youtu.be/abcdefghijk</link></item>"), "watch?v=abcdefghijk"),
        (rss("<item><link>other.mp3</link><enclosure url='own.mp4'/></item>"), "own.mp4"),
        (atom('<link href="a.webm"/>'), "a.webm"),
        (atom('<link href="page"/><link rel="related" type="audio/mpeg" href="listen"/>'), "listen"),
        (atom('<content type="audio/mpeg" src="listen"/>'), "listen"),
        (rss("<item><link>post.html</link><guid isPermaLink='false'>name.mp3</guid></item>"), None),
    ],
)
def test_media_is_found_where_there_is_no_enclosure(feed, expected):
    assert [entry.media_url.rpartition("/")[2] for entry in entries(feed)] == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("a:9 b c:7 d:6", "abcd"),
        ("d:6 c:7 b a:9", "abcd"),
        ("d c:7 b:8 a", "abcd"),
        ("a b:8 c:7 d", "abcd"),
        ("d:6 c:7 b:9 a:9", "abcd"),
        ("c:7 a:9 b d:6", "abcd"),
        ("e:1 a b:8 c:7 d:6", "abcde"),
        ("a b c d", "abcd"),
        ("d#1 c#2 b#3 a#4", "abcd"),
        ("d#1 c#2 b:5#3 a", "abcd"),
    ],
)
def test_newest_is_right_whichever_way_a_feed_runs_and_whichever_dates_are_missing(listed, expected):
    """A letter is a title, a colon comes before a day, and a hash before an episode's number."""
    items = []
    for word in listed.split():
        dated, _, number = word.partition("#")
        title, _, day = dated.partition(":")
        date = f"<pubDate>{day} Jan 2025 10:00:00 GMT</pubDate>" if day else ""
        items.append(item(title, f"{title}.mp4", extra=f"{date}<itunes:episode>{number}</itunes:episode>"))

    assert "".join(entry.title for entry in entries(rss(*items))) == expected


def broadcast(status="live", start="2026-03-01T10:00:00.000-0600", guid="show", token=1):
    inside = f'<title>On air</title><guid>{guid}</guid><enclosure url="stream?token={token}" type="audio/mpeg"/>'
    return f'<podcast:liveItem status="{status}" start="{start}">{inside}</podcast:liveItem>'


def test_only_a_live_item_that_is_on_the_air_is_an_entry_and_it_comes_first():
    others = f'<podcast:liveItem status="live"/>{broadcast("pending")}{broadcast("ended")}'

    feed = FeedReader().read(rss(others, item("Episode", "a.mp4"), broadcast()).encode(), BASE)

    assert [(entry.title, entry.is_live) for entry in feed.entries] == [("On air", True), ("Episode", False)]
    assert (feed.title, feed.count_without_media) == ("Test channel", 0)
    assert feed.entries[0].media_url.endswith("/stream?token=1")
    assert feed.entries[0].published_at.isoformat() == "2026-03-01T16:00:00+00:00"


@pytest.mark.parametrize(
    ("later", "is_new"),
    [
        (broadcast(token=2), False),
        (broadcast(start="2026-03-08T10:00:00Z"), True),
        (broadcast(guid="next"), True),
        (item("On air", "recording.mp3", "show"), True),
    ],
)
def test_each_broadcast_at_one_address_is_its_own_video(later, is_new):
    memory = Memory(None)
    ((_, first, _),) = memory.compare(entries(rss(broadcast())))
    memory.remember(first)

    ((_, now, earlier),) = Memory(memory.changed()).compare(entries(rss(later)))

    assert (earlier is None, now.video_id != first.video_id) == (is_new, is_new)


def test_a_feed_that_yields_less_than_it_holds_says_so_until_it_is_mended(site):
    whole = rss(item("One", "1.mp4"), item("Two", "2.mp4"))
    url = site.put("/feed", whole)

    async def warnings(client):
        cursor, said = Cursor(source=await identify(url, client)), []
        for body in (rss(item("One", "1.mp4"), "<item><title>Notes</title></item>"), whole[:-60], whole):
            site.put("/feed", body)
            for _ in range(2):
                _, cursor = await poll(client, cursor)
            said.append(cursor.warning)
        return said

    assert with_client(warnings) == [
        "No audio or video was found in 1 of its 2 entries.",
        "The feed breaks off before its end, so entries may be missing.",
        None,
    ]


def test_a_feed_that_an_earlier_release_read_is_read_again_though_it_has_not_changed(site):
    url = site.put("/feed", rss("<item><link>a.wav</link></item>"))

    async def found_again(client):
        _, cursor = await poll(client, Cursor(source=await identify(url, client)))
        earlier = {name: cursor.position[name] for name in ("etag", "modified", "body")}
        polls = [await poll(client, one) for one in (cursor, cursor.model_copy(update={"position": earlier}))]
        return [len(found) for found, _ in polls]

    assert with_client(found_again) == [0, 1]
