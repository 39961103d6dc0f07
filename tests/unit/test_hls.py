"""HLS as RFC 8216 and its revision have it, and as publishers serve it. Every address here is on loopback."""

import time
from functools import partial

import pytest
from Cryptodome.Cipher import AES
from Cryptodome.Util.Padding import pad

from app.agents.fetch.acquire import Acquirer, Destination
from app.agents.fetch.download import Downloader, LiveStreamError
from app.agents.fetch.hls_playlists import parse
from app.agents.fetch.live.playlist import PlaylistFollower
from app.catalog.records import listing_of
from app.errors import PermanentError
from app.models.messages import Stream
from app.models.text import title_from_url
from app.runtime.native import Meter
from tests.support import messages
from tests.support.broadcast import Broadcast, Segment, TokenAuth, master_of
from tests.support.outbound import with_client
from tests.support.site import Site

SECRET, HEADER = bytes(range(16)), b"\0\0\0\x20ftypiso5".ljust(32, b"\0")
KEY = '#EXT-X-KEY:METHOD=AES-128,URI="key",IV=0x07'
DRM = '#EXT-X-KEY:METHOD=SAMPLE-AES,URI="skd://a",KEYFORMAT="com.apple.streamingkeydelivery"'


def playlist(*lines, end="#EXT-X-ENDLIST"):
    return "\n".join(["#EXTM3U", "#EXT-X-TARGETDURATION:2", *lines, end])


def encrypted(data):
    return AES.new(SECRET, AES.MODE_CBC, (7).to_bytes(16)).encrypt(pad(data, 16))


def segments(letters):
    return [Segment(letter.encode(), 2) for letter in letters]


@pytest.fixture
def fetch(tmp_path):
    def downloaded(url):
        async def acquire(client):
            listing = listing_of(messages.video(1, media_url=url), "")
            destination = Destination(tmp_path, lambda _: None, 1e6)
            acquired = await Acquirer(client.web, client.settings).acquire(listing, destination, Meter())
            return b"".join(part.path.read_bytes() for part in acquired.parts)

        return with_client(acquire)

    return downloaded


@pytest.fixture
def follow(tmp_path):
    def runs(stream, *changes, position=None, away_s=0):
        """Each change is made after a poll. The last must end the stream."""

        async def read(client):
            follower, left, found = PlaylistFollower(position, time.time() - away_s), list(changes), []
            downloader = partial(Downloader, client.web, 1e6, lambda _: None)
            async for run in follower.runs(stream, downloader, tmp_path):
                if run:
                    found.append(run)
                else:
                    left.pop(0)()
            return found

        return with_client(read)

    return runs


@pytest.mark.parametrize(
    ("lines", "header"),
    [
        ([KEY, '#EXT-X-MAP:URI="init"'], encrypted(HEADER)),
        (['#EXT-X-MAP:URI="init"', KEY], HEADER),
        ([KEY, '#EXT-X-MAP:URI="init"'], HEADER),
        ([KEY, DRM, '#EXT-X-MAP:URI="init"'], encrypted(HEADER)),
        ([DRM, f'{KEY},KEYFORMAT="identity"', '#EXT-X-MAP:URI="init"'], encrypted(HEADER)),
    ],
    ids=["key first", "header first", "left clear", "DRM last", "DRM first"],
)
def test_a_key_covers_later_headers_and_lasts_beside_keys_of_other_formats(site, fetch, lines, header):
    site.pages |= {"/key": SECRET, "/init": header, "/1": encrypted(b"one"), "/2": b"two"}
    url = site.put("/a.m3u8", playlist(*lines, "#EXTINF:2,", "1", "#EXT-X-KEY:METHOD=NONE", "#EXTINF:2,", "2"))

    assert fetch(url) == HEADER + b"onetwo"


def test_drm_alone_is_refused_though_an_earlier_key_was_plain(site, fetch):
    site.pages |= {"/key": SECRET, "/1": encrypted(b"one"), "/2": b"two"}
    url = site.put("/a.m3u8", playlist(KEY, "#EXTINF:2,", "1", "#EXT-X-KEY:METHOD=NONE", DRM, "#EXTINF:2,", "2"))

    with pytest.raises(PermanentError, match="DRM"):
        fetch(url)


@pytest.mark.parametrize(
    "line",
    [
        '#EXT-X-MAP:URI="init",X-NEW="a,b=c"',
        "#EXT-X-START:TIME-OFFSET=0,X-NEW=1",
        "#EXT-X-SERVER-CONTROL:CAN-BLOCK-RELOAD=YES,X-NEW=1",
        "#EXT-X-PART-INF:PART-TARGET=1,X-NEW=1",
        '#EXT-X-PART:DURATION=1,URI="part",X-NEW=1',
        '#EXT-X-PRELOAD-HINT:TYPE=KEY,URI="key",METHOD=AES-128',
        '#EXT-X-RENDITION-REPORT:URI="other.m3u8"',
        "#EXT-X-KEY:METHOD=NONE,BASE-URI=1",
        "#EXT-X-KEYFRAMES:3",
        "#EXT-X-GAPLESS",
        "#EXT-X-BITRATE:1.5",
    ],
)
def test_unknown_tags_and_attributes_are_ignored(site, fetch, line):
    site.pages |= {"/init": b"(", "/1": b"one", "/a.m3u8": playlist(line, "#EXTINF:2,{$not_a_variable}", "1")}
    master = master_of("a.m3u8", '#EXT-X-SESSION-DATA:DATA-ID="a",URI="a.json",FORMAT=JSON')

    assert fetch(site.put("/master.m3u8", master)) == (b"(one" if "MAP" in line else b"one")


def test_low_latency_parts_do_not_move_the_clock():
    parts = ['#EXT-X-PART:DURATION=1,URI="part"'] * 2
    text = playlist("#EXT-X-PROGRAM-DATE-TIME:2026-03-01T12:00:00Z", *[*parts, "#EXTINF:2,", "1.ts"] * 2)

    assert [one.starts_at.second for one in parse(text.encode(), "http://127.0.0.1/", {}).segments] == [0, 2]


def test_variables_are_defined_imported_and_taken_from_the_address_even_while_it_is_live(site, fetch, follow):
    def media(end):
        defined = ['#EXT-X-DEFINE:IMPORT="token"', '#EXT-X-DEFINE:NAME="n",VALUE="1"', '#EXT-X-DEFINE:QUERYPARAM="at"']
        return playlist(*defined, KEY.replace('"key"', '"key?t={$token}"'), "#EXTINF:2,", "{$at}/{$n}.ts", end=end)

    site.put("/low/key", lambda request: SECRET if request.query == {"t": ["s3"]} else 403)
    site.put("/low/x/y/1.ts", encrypted(b"one"))
    defined = ['#EXT-X-DEFINE:QUERYPARAM="token"', '#EXT-X-DEFINE:NAME="size",VALUE="low"']
    master = site.put("/master.m3u8", master_of("{$size}/a.m3u8?at=x%2Fy", *defined))
    url = site.put("/start", lambda request: request.reply(302, Location=f"{master}?token=s3"))
    site.put("/low/a.m3u8", media(end=""))
    with pytest.raises(LiveStreamError) as live:
        fetch(url)
    site.put("/low/a.m3u8", media(end="#EXT-X-ENDLIST"))

    assert [fetch(url), *(run.data for run in follow(live.value.stream))] == [b"one", b"one"]


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (['#EXT-X-DEFINE:IMPORT="a"', "#EXTINF:2,", "{$a}.ts"], "variable a has no value"),
        ([f'#EXT-X-DEFINE:NAME="a",VALUE="{"x" * 100_000}"', "#EXTINF:2,", "{$a}" * 100_000], "too long"),
        (["#EXTINF:2,", "http://[/1.ts"], "cannot be read"),
    ],
    ids=["undefined", "huge", "no address"],
)
def test_a_playlist_that_names_no_usable_address_is_refused(site, fetch, lines, reason):
    with pytest.raises(PermanentError, match=reason):
        fetch(site.put("/a.m3u8", playlist(*lines)))


def test_a_master_playlists_cookie_opens_its_playlist_key_and_segments_for_that_video_alone(site, fetch):
    broadcast = Broadcast(site, segments("abc"), encrypted=True).air()
    broadcast.ends = True

    assert fetch(TokenAuth(site, broadcast.url).url) == b"abc"
    with pytest.raises(PermanentError, match="403"):
        fetch(broadcast.url)


def test_a_pages_cookies_go_only_to_their_paths_and_never_past_the_guard(site, fetch):
    def page(request):
        request.reply(200, b'<html><video src="/members/a.mp4"></video></html>', Set_Cookie="a=1; Path=/members")

    with Site() as inner:
        private = inner.put("/members/3.ts", b"three").replace("127.0.0.1", "localhost")
        site.pages |= {"/members/1.ts": b"one", "/adverts/2.ts": b"two"}
        names = ["1.ts", "/adverts/2.ts", private]
        site.put("/members/a.mp4", playlist(*(f"#EXTINF:2,\n{name}" for name in names)))

        with pytest.raises(PermanentError, match="private address"):
            fetch(site.put("/watch", page))

    sent = [site.asked_for(path)[0].headers["Cookie"] for path in ("/members/1.ts", "/adverts/2.ts")]
    assert (sent, inner.requests) == (["a=1", None], [])


def recorded(follow, broadcast):
    """Its stream, and the position after all that it has. It is then ready to be changed."""
    stream = Stream(url=broadcast.url, is_hls=True)
    broadcast.air().ends = True
    return stream, follow(stream)[-1].position


@pytest.mark.parametrize("first_number", [0, 700])
@pytest.mark.parametrize("letters", ["UV", "UVW", "UVWX", "UVWXYZ"])
def test_after_a_break_reused_names_are_new_sound(site, follow, first_number, letters):
    broadcast = Broadcast(site, segments("abc"), window=9, first_number=first_number)
    stream, position = recorded(follow, broadcast)
    broadcast.restart(segments(letters), first_number)
    broadcast.air()

    (run,) = follow(stream, position=position, away_s=15)

    assert (run.data.decode(), run.missed_s, run.is_splice) == (letters, None, True)


@pytest.mark.parametrize(("first_number", "letters"), [(0, "UVWX"), (700, "UVWXYZ")])
def test_a_restart_between_two_polls_is_noticed(site, follow, first_number, letters):
    broadcast = Broadcast(site, segments("abc"), window=9, first_number=first_number).air()

    def restart():
        broadcast.restart(segments(letters), first_number)
        broadcast.air().ends = True

    assert [run.data.decode() for run in follow(Stream(url=broadcast.url, is_hls=True), restart)] == ["abc", letters]


@pytest.mark.parametrize(("away_s", "missed_s"), [(6, 0), (30, None)], ids=["ran on", "restarted"])
def test_numbers_that_run_on_are_believed_only_if_they_fill_the_time(site, follow, away_s, missed_s):
    broadcast = Broadcast(site, segments("abc"), window=3)
    stream, position = recorded(follow, broadcast)
    broadcast.restart(segments("UVWXYZ"))
    broadcast.air()

    assert [(run.data, run.missed_s) for run in follow(stream, position=position, away_s=away_s)] == [
        (b"XYZ", missed_s)
    ]


@pytest.mark.parametrize("last", [b"c", 404, lambda _: str(time.time_ns())], ids=["same", "gone", "made anew"])
def test_a_break_with_no_restart_repeats_nothing(site, follow, last):
    broadcast = Broadcast(site, segments("abc"))
    stream, position = recorded(follow, broadcast)
    broadcast.restart(segments("abcde"))
    broadcast.air()
    site.put("/live/2.ts", last)

    assert [(run.data, run.missed_s) for run in follow(stream, position=position, away_s=15)] == [(b"de", 0)]


def test_a_steady_stream_is_read_once(site, follow):
    broadcast = Broadcast(site, segments("abc"), first_number=700).air(2)

    def end():
        broadcast.air().ends = True

    assert [run.data for run in follow(Stream(url=broadcast.url, is_hls=True), end)] == [b"ab", b"c"]
    assert len(site.asked_for("/live/701.ts")) == 1


def test_a_replay_in_a_streams_place_is_not_recorded_all_over_again(site, follow):
    _, position = recorded(follow, Broadcast(site, segments("abc"), first_number=95))
    replay = Broadcast(site, segments("." * 97 + "XYZ"), "/replay", window=100).air()
    replay.ends = True

    data = b"".join(run.data for run in follow(Stream(url=replay.url, is_hls=True), position=position, away_s=4))

    assert data.endswith(b"XYZ")
    assert len(data) < 30


@pytest.mark.parametrize(
    ("path", "title"),
    [
        ("/hearing/index.m3u8", "hearing"),
        ("/budget-hearing-2026/hls/720p/playlist.m3u8?token=a", "budget-hearing-2026"),
        ("/live/council.stream/chunklist_w1234_b64000.m3u8", "council"),
        ("/Senate/Master.M3U8", "Senate"),
        ("/news.isml/.m3u8", "news"),
        ("/live/tracks-v1a1/mono.m3u8", "tv.example"),
        ("/hls/3/0.m3u8", "tv.example"),
        ("/aK3x9QmZ7pLw2Rt8/index.m3u8", "tv.example"),
        ("/stream", "tv.example"),
        ("/listen.pls", "tv.example"),
        ("/", "tv.example"),
        ("/live/radio4.m3u8", "radio4"),
        ("/talks/video-3.mp4", "video-3"),
        ("/talks/17.mp3", "17"),
    ],
)
def test_a_stream_is_not_titled_as_any_stream_could_be(path, title):
    assert title_from_url(f"https://tv.example{path}") == title
