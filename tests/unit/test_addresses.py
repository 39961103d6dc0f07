import pytest

from app.errors import PermanentError
from app.models.addresses import public_source_url, public_url, public_video
from app.models.messages import Source
from tests.support.messages import START, video


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://user:p@ss@example.org:8443/a.mp3", "https://example.org:8443/a.mp3"),
        ("https://TOKEN@example.org/a.mp3", "https://example.org/a.mp3"),
        ("https://example.org/a.mp3?token=1", "https://example.org/a.mp3"),
        ("https://example.org/a.mp3?X-Amz-Signature=ab12&X-Amz-Credential=cd", "https://example.org/a.mp3"),
        ("https://example.org/feed?k=Zx81&format=rss", "https://example.org/feed?format=rss"),
        ("https://example.org/feed?Zx81Zx81", "https://example.org/feed"),
        ("https://example.org/feed?PIN=1234", "https://example.org/feed"),
        ("https://example.org/feed?id=4;token=Zx81", "https://example.org/feed"),
        ("https://example.org/a.mp3;jsessionid=Zx81", "https://example.org/a.mp3"),
        ("https://example.org/watch#access_token=Zx81", "https://example.org/watch"),
        ("wss://user:Zx81@example.org/subscribe", "wss://example.org/subscribe"),
    ],
)
def test_a_secret_is_left_out_whatever_it_is_called(url, public):
    assert public_url(url) == public
    assert PermanentError("unavailable", f"Cannot get {url} now.").detail == f"Cannot get {public} now."


@pytest.mark.parametrize(
    "url",
    [
        "https://www.youtube.com/watch?v=aB3_-xY9zQw",
        "https://www.youtube.com/feeds/videos.xml?channel_id=UCqqqqqqqqqqqqqqqqqqqqqq",
        "https://example.org/api/v1/timelines/public?only_media=true&local=true",
        "https://example.org/?story=4021#comments",
        "https://example.org/a.mp3?updated=1700000000",
        "HTTP://Example.org/@ada/a%20b.mp3#t=5",
    ],
)
def test_an_address_with_no_secret_stays_as_it_is(url):
    assert public_url(url) == url


def test_a_feeds_token_goes_from_paths_and_descriptions_and_other_links_stay():
    shop = "https://shop.example.org/podcast?ref=radio"
    listed = video(
        "episode",
        media_url="https://example.org/Zx81Zx81/a.mp3?from=podcast&sig=Qq42Qq42",
        page_url="https://example.org/podcast/a",
        description=f"{shop} https://example.org/Zx81Zx81/notes https://example.org/a.mp3?sig=Qq42Qq42",
    )

    shown = public_video(listed, "https://example.org/feed?show=podcast&k=Zx81Zx81")

    assert (shown.media_url, shown.private_address) == ("https://example.org/", True)
    assert shown.page_url == listed.page_url
    assert shown.description == f"{shop} https://example.org/ https://example.org/a.mp3"


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/feed/Xk29fLq0Zr7Tb4Wm8Yc1", "/feed/***"),
        ("/u/0f8fad5b-d9cb-469f-a165-70867728950e/show.rss", "/u/***/show.rss"),
        ("/rss/9e107d9d372bb6826bd81d3542a419d6.xml", "/rss/***.xml"),
        ("/p/qzkxwvbnrtplmdfg/feed", "/p/***/feed"),
        ("/p/aGkXwQzRbNvTpLmD_u-Yc/feed", "/p/***/feed"),
        ("/p/81726354019283746510/feed", "/p/***/feed"),
        ("/the-history-of-rome-podcast-2024/feed.xml", None),
        ("/TheHistoryOfRomePodcast/rss", None),
        ("/internationalisation/feed", None),
        ("/api/v1/video-channels/town_council_meetings/videos", None),
    ],
)
def test_a_long_random_piece_of_a_sources_path_is_a_secret(path, shown):
    source = Source(id="", kind="feed", url=f"https://example.org{path}", added_at=START)

    assert public_source_url(source) == f"https://example.org{shown or path}"
