from datetime import UTC, datetime

import pytest

from app.agents.discover.entries import Entry, parse_date
from app.agents.discover.feeds import FeedReader, _Extensions
from app.agents.discover.seen import Memory, is_edit, sighting_of
from app.errors import PermanentError
from app.models.messages import Seen
from tests.support.site import item, rss

BASE = "http://127.0.0.1:1/shows/feed.xml"


def read(text, encoding="utf-8"):
    return FeedReader().read(text.encode(encoding), BASE)


def chosen(*elements, link="http://127.0.0.1:1/page", extra=""):
    entries = read(rss(f"<item><title>T</title><link>{link}</link>{''.join(elements)}</item>", extra=extra)).entries
    return entries[0].media_url.rpartition("/")[2] if entries else None


def content(name, **attributes):
    return f'<media:content url="{name}" ' + " ".join(f'{key}="{value}"' for key, value in attributes.items()) + "/>"


def test_a_body_that_is_a_path_is_not_opened(tmp_path):
    (private := tmp_path / "private.xml").write_text(rss(item("Secret", "a.mp4")))

    with pytest.raises(PermanentError, match="not give an RSS"):
        read(str(private))


@pytest.mark.parametrize("body", ["", "<html><body><p>Maintenance</p></body></html>", '{"items": []}'])
def test_what_is_not_a_feed_is_an_error_not_an_empty_feed(body):
    with pytest.raises(PermanentError):
        read(body)


@pytest.mark.parametrize(
    ("before", "encoding"),
    [
        ('\n\n<?xml version="1.0"?>', "utf-8"),
        ("", "utf-8-sig"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>', "latin-1"),
        ('<?xml version="1.0" encoding="UTF-16"?>', "utf-16"),
    ],
)
def test_feeds_as_they_are_really_served_are_read(before, encoding):
    feed = read(before + rss(item("Café & <![CDATA[more]]>", " a.mp4 ")), encoding)

    assert [(entry.title, entry.media_url) for entry in feed.entries] == [
        ("Café & more", "http://127.0.0.1:1/shows/a.mp4")
    ]
    assert not feed.is_cut_short


def test_a_cut_feed_is_marked():
    assert read(rss(item("One", "1.mp4"), item("Two", "2.mp4"))[:-40]).is_cut_short


def test_atom_enclosures_are_read():
    entry = '<entry><title type="html">&lt;b&gt;Bold&lt;/b&gt;</title><id>x</id><link rel="enclosure" href="/v.webm"/></entry>'

    (found,) = read(f'<feed xmlns="http://www.w3.org/2005/Atom"><title>A</title>{entry}</feed>').entries

    assert (found.title, found.media_url, found.guid) == ("Bold", "http://127.0.0.1:1/v.webm", "x")


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ([content("a.mp4", fileSize=1), content("b.mp4", fileSize=90000), content("c.mp3", fileSize=50000)], "c.mp3"),
        ([content("a.mp4", lang="en", fileSize=90000), content("dub.mp4", lang="es", fileSize=5000)], "a.mp4"),
        (
            [
                content("dub.mp4", lang="es", fileSize=5000),
                content("a.mp4", lang="en", isDefault="true", fileSize=90000),
            ],
            "a.mp4",
        ),
        ([content("a.mp4", fileSize=90000), content("taste.mp4", expression="sample", fileSize=2000)], "a.mp4"),
        ([content("big.mp4", height=1080), content("small.mp4", height=240)], "small.mp4"),
        (['<enclosure url="a.jpg" type="image/jpg"/><enclosure url="play" type="video/mp4" length=""/>'], "play"),
        (['<enclosure url="episode" type="x-audio/mp3"/>'], "episode"),
        (['<enclosure url="a.mp3"/>'], "a.mp3"),
        ([content("list", type="application.x-mpegURL")], "list"),
        (['<enclosure url="picture" type="application/octet-stream"/>'], None),
        ([content("a.png", medium="image")], None),
        (['<enclosure url="file:///etc/a.mp4" type="video/mp4"/>'], None),
        (['<media:content medium="video"><media:player url="http://127.0.0.1:1/player"/></media:content>'], "page"),
        (
            [
                '<enclosure url="a.mp4" length="900000" type="video/mp4"/>',
                '<podcast:alternateEnclosure type="audio/opus" length="40000"><podcast:source uri="ipfs://x"/>',
                '<podcast:source uri="small.opus"/></podcast:alternateEnclosure>',
            ],
            "small.opus",
        ),
    ],
)
def test_the_smallest_rendition_with_the_original_sound_is_chosen(elements, expected):
    assert chosen(*elements) == expected


def test_peertube_entries_go_through_their_watch_page():
    uuid = "0b7c5b6e-1111-4222-8333-444455556666"

    assert chosen(content("silent.mp4", medium="video"), link=f"http://127.0.0.1:1/videos/watch/{uuid}") == uuid


@pytest.mark.parametrize(
    ("tags", "is_blocked"),
    [
        ("<podcast:block>yes</podcast:block>", True),
        ("<podcast:block><![CDATA[Yes]]></podcast:block>", True),
        ('<podcast:block>no</podcast:block><podcast:block id="apple">yes</podcast:block>', False),
        ('<podcast:block>yes</podcast:block><podcast:block id="google">no</podcast:block>', True),
        ('<podcast:block id="saidwhen">no</podcast:block><podcast:block>yes</podcast:block>', False),
        ("<itunes:block>Yes</itunes:block>", True),
        ("<description><![CDATA[<podcast:block>yes</podcast:block>]]></description>", False),
    ],
)
def test_opt_outs_are_read(tags, is_blocked):
    assert read(rss(extra=tags)).is_blocked == is_blocked


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Wed, 01 Jul 2026 12:00:00 CEST", datetime(2026, 7, 1, 10, tzinfo=UTC)),
        ("Wed, 01 Jul 2026 12:00:00 EST", datetime(2026, 7, 1, 17, tzinfo=UTC)),
        ("2026-07-01T12:00:00.123456789+00:00", datetime(2026, 7, 1, 12, 0, 0, 123000, tzinfo=UTC)),
        ("2016/6/29 15:07:41", None),
        ("1718000000", None),
        ("Mi, 01 Okt 2025 12:00:00 +0200", None),
    ],
)
def test_a_date_is_right_or_absent(text, expected):
    assert parse_date(text) == expected


def entry(path, guid="", title="Title"):
    return Entry(f"http://127.0.0.1:1/{path}", title, guid)


@pytest.mark.parametrize(
    ("later", "is_known"),
    [
        (entry("a.mp4?token=2", "one"), True),
        (entry("a.mp4?token=1", "another"), True),
        (entry("a.mp4?token=1"), True),
        (entry("moved.mp4", "one"), True),
        (entry("a.mp4?token=2", "one", "Edited"), True),
        (entry("b.mp4", "one", "Next episode"), False),
        (entry("a.mp4?token=2", "two"), False),
    ],
)
def test_entries_are_known_by_identity(later, is_known):
    memory = Memory(Seen(sightings=[sighting_of(entry("a.mp4?token=1", "one"))]))

    assert (memory.recall(sighting_of(later)) is not None) == is_known


def test_entries_that_share_a_guid_are_different_videos():
    compared = Memory(None).compare([entry("get?id=1", "same"), entry("get?id=2", "same"), entry("get?id=2", "same")])

    assert [now.guid for _, now, _ in compared] == ["", ""]


def test_a_missing_description_is_no_edit_but_a_new_title_is():
    full = sighting_of(Entry("http://127.0.0.1:1/a", "Title", description="About"))

    assert not is_edit(full, sighting_of(entry("a")))
    assert is_edit(full, sighting_of(entry("a", title="New")))


def test_what_is_remembered_stays_bounded_and_keeps_what_is_still_listed():
    seen = None
    for day in range(40):
        memory = Memory(seen)
        for _, now, earlier in memory.compare([entry("pinned"), *(entry(f"{day}-{n}") for n in range(99))]):
            assert (earlier is not None) == (day > 0 and now == sighting_of(entry("pinned")))
            memory.remember(now)
        seen = memory.changed()

    assert len(seen.sightings) == 1100


@pytest.mark.parametrize("opening", ["<!--", "<![CDATA[", "a"])
def test_a_long_run_of_unclosed_markup_is_scanned_once(opening):
    """Scanning again from each opening would not end in any test's lifetime."""
    assert not _Extensions().read("<" + opening * 1_000_000).is_closed
