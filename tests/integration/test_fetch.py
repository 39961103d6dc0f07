"""Downloads from hosts that misbehave, and the guard on every way out. Every address here is on loopback."""

import asyncio
import gzip
import threading
import time

import pytest
from Cryptodome.Cipher import AES
from Cryptodome.Util.Padding import pad

from tests.support import media
from tests.support.pipeline import Pipeline
from tests.support.site import Site, item, rss

CLIP = media.encode(media.music(6), "mpegts")


@pytest.fixture(scope="module")
def own(servers):
    """Nothing here has speech, so the smallest model will do."""
    limits = {"max_media_mb": 1, "max_duration_s": 60, "idle_timeout_s": 1, "per_host_concurrency": 2, "concurrency": 8}
    with Pipeline(servers, apart=["fetch"], fetch=limits, transcribe={"model": "tiny"}) as own:
        yield own.start("discover", "fetch", "detect-language", "transcribe", "enrich", "index", "alert", "api")


def fetched(pipeline, url):
    return pipeline.finished(pipeline.submit(url))


def forever(request, chunk, pause_s=0.0):
    request.reply(200, Content_Length=None)
    while not request.server.site.closing.wait(pause_s):
        request.wfile.write(chunk)


def private(url):
    """The same server, under a name that is not allowed."""
    return url.replace("127.0.0.1", "localhost")


@pytest.mark.parametrize(
    ("page", "cause", "attempts"),
    [
        (404, "not_found", 1),
        (403, "forbidden", 1),
        (500, "server_error", 3),
        (lambda r: r.reply(200, b"<html><p>Sorry</p></html>", Content_Type="video/mp4"), "not_media", 1),
        (lambda r: r.reply(200, CLIP[:5000], Content_Length=len(CLIP)), "cut_short", 3),
        (lambda r: r.reply(200, Content_Length=10**12), "too_large", 1),
        (lambda r: forever(r, bytes(65536)), "too_large", 1),
        (lambda r: r.reply(200, gzip.compress(bytes(50_000_000)), Content_Encoding="gzip"), "too_large", 1),
        (lambda r: forever(r, b"x", 0.1), "too_slow", 3),
        (lambda r: r.server.site.closing.wait(30) and None, "stalled", 3),
        (lambda r: r.reply(302, Location="/a.mp4"), "redirect_loop", 1),
        (lambda r: r.reply(302, Location="ftp://127.0.0.1/a.mp4"), "bad_address", 1),
        (lambda _: media.encode(media.silence(70), "adts"), "too_long", 1),
    ],
    ids=["404", "403", "500", "page", "short", "announced", "endless", "bomb", "drip", "silent", "loop", "ftp", "long"],
)
def test_each_misbehaviour_gets_a_named_outcome_and_the_video_stays_findable(own, site, page, cause, attempts):
    video = own.finished(own.submit(site.put("/a.mp4", page), title=f"Unlucky {site.port}"))

    assert (video["state"], video["cause"], video["attempt"]) == ("failed", cause, attempts)
    (hit,) = own.hits(f"unlucky {site.port}")
    assert hit["reason"] == video["reason"]


def test_a_broken_download_resumes_by_range(own, site):
    def breaks_off(request):
        if "Range" in request.headers:
            return CLIP
        return request.reply(200, CLIP[:20000], Content_Length=len(CLIP), ETag='"v1"')

    video = fetched(own, site.put("/a.ts", breaks_off))

    _, second = site.asked_for("/a.ts")
    assert (second.headers["Range"], second.headers["If-Range"]) == ("bytes=20000-", '"v1"')
    assert second.headers["User-Agent"].startswith("saidwhen/")
    assert own.http.get(f"/v1/videos/{video['id']}/media").status_code == 200
    assert (own.objects / "media" / video["id"] / "original").read_bytes() == CLIP


def test_retry_after_is_honoured_and_spends_no_attempt(own, site):
    times = []

    def busy(request):
        times.append(time.monotonic())
        return CLIP if len(times) > 3 else request.reply(429, Retry_After=1)

    assert fetched(own, site.put("/a.ts", busy))["state"] == "done"
    assert times[1] - times[0] >= 1


def test_robots_txt_is_obeyed_at_every_hop(own, site):
    site.put("/robots.txt", "User-agent: saidwhen\nDisallow: /closed\n")
    closed = site.put("/closed.ts", CLIP)

    assert fetched(own, site.put("/open.ts", CLIP))["state"] == "done"
    assert fetched(own, site.put("/hop", lambda r: r.reply(302, Location=closed)))["cause"] == "robots_disallowed"
    assert (len(site.asked_for("/robots.txt")), site.asked_for("/closed.ts")) == (1, [])


def trickle(go_on):
    def page(request):
        request.reply(200, Content_Length=None)
        while not go_on.wait(0.2):
            request.wfile.write(CLIP[: 188 * 8])
        request.wfile.write(CLIP)

    return page


def test_a_slow_host_is_held_to_its_limit_and_delays_no_other(own, site):
    go_on = threading.Event()
    slow = [own.submit(site.put(f"/{n}.ts", trickle(go_on))) for n in range(12)]

    with Site() as other:
        assert fetched(own, other.put("/a.ts", CLIP))["state"] == "done"

    assert sum(request.route.endswith(".ts") for request in site.requests) == 2
    go_on.set()
    assert {own.finished(video_id)["state"] for video_id in slow} == {"done"}


def test_a_back_catalogue_does_not_starve_a_fresh_video_from_the_same_host(own, site):
    go_on = threading.Event()
    catalogue = [item("Old", site.put(f"/{n}.ts", trickle(go_on))) for n in range(12)]
    source = own.watch(site.put("/feed", rss(*catalogue)))
    own.eventually(lambda: own.source(source)["videos_found"] == 12)

    site.put("/feed", rss(item("Fresh", site.put("/fresh.ts", CLIP)), *catalogue))

    assert [hit["title"] for hit in own.eventually(lambda: own.hits(source=source, state="done"))] == ["Fresh"]
    go_on.set()
    own.idle()


def playlist(*lines, end="#EXT-X-ENDLIST"):
    return "\n".join(["#EXTM3U", "#EXT-X-TARGETDURATION:6", *lines, end])


def test_hls_takes_the_original_audio_of_the_smallest_stream(own, site):
    site.put("/original.m3u8", playlist("#EXTINF:6,", site.put("/original.ts", CLIP)))
    tracks = [
        '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="low",NAME="Dubbed",DEFAULT=YES,URI="dub.m3u8"',
        '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="low",NAME="Original",URI="original.m3u8"',
        '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="high",NAME="Original",URI="high.m3u8"',
    ]
    streams = [
        '#EXT-X-STREAM-INF:BANDWIDTH=900,AUDIO="high"',
        "big.m3u8",
        '#EXT-X-STREAM-INF:BANDWIDTH=200,AUDIO="low"',
        "small.m3u8",
    ]
    mute = ['#EXT-X-STREAM-INF:BANDWIDTH=100,CODECS="avc1.42001e"', "mute.m3u8"]

    video = fetched(own, site.put("/video.mp4", playlist(*tracks, *streams, *mute, end="")))

    assert video["duration_s"] == pytest.approx(6, abs=0.2)
    assert [request.route for request in site.requests] == [
        "/robots.txt",
        "/video.mp4",
        "/original.m3u8",
        "/original.ts",
    ]


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_hls_init_segments_and_byte_ranges(own, site, knows_ranges):
    whole = media.encode(
        media.music(6), options={"movflags": "empty_moov+default_base_moof+skip_trailer", "frag_duration": "3100000"}
    )
    first, second = whole.index(b"moof") - 4, whole.rindex(b"moof") - 4
    site.put("/all.mp4", whole if knows_ranges else lambda request: request.reply(200, whole))
    lines = [
        f'#EXT-X-MAP:URI="all.mp4",BYTERANGE="{first}@0"',
        "#EXTINF:3,",
        f"#EXT-X-BYTERANGE:{second - first}@{first}",
        "all.mp4",
    ]

    video = fetched(
        own, site.put("/a.m3u8", playlist(*lines, "#EXTINF:3,", f"#EXT-X-BYTERANGE:{len(whole) - second}", "all.mp4"))
    )

    assert (own.objects / "media" / video["id"] / "original").read_bytes() == whole
    assert video["duration_s"] == pytest.approx(6, abs=0.2)


def test_hls_gaps_keep_their_time_and_splices_and_encryption_are_followed(own, site):
    key = bytes(range(16))
    site.put("/key", key)
    site.put("/1.ts", CLIP)
    site.put("/4.ts", AES.new(key, AES.MODE_CBC, (3).to_bytes(16)).encrypt(pad(CLIP, 16)))
    site.put("/3.mp3", media.encode(media.music(6), "mp3", "libmp3lame", rate=44100))
    lines = ["#EXTINF:6,", "1.ts", "#EXT-X-GAP", "#EXTINF:20,", "2.ts", "#EXT-X-DISCONTINUITY", "#EXTINF:6,", "3.mp3"]
    lines += ["#EXT-X-DISCONTINUITY", '#EXT-X-KEY:METHOD=AES-128,URI="key"', "#EXTINF:6,", "4.ts"]

    video = fetched(own, site.put("/a.m3u8", playlist(*lines)))

    assert video["duration_s"] == pytest.approx(38, abs=0.3)
    assert (video["partial"], video["skipped_s"], site.asked_for("/2.ts")) == (True, 20, [])


def test_a_missing_hls_segment_is_a_failure_not_a_shorter_video(own, site):
    url = site.put("/a.m3u8", playlist("#EXTINF:6,", site.put("/1.ts", CLIP), "#EXTINF:6,", "missing.ts"))

    assert fetched(own, url)["cause"] == "not_found"


SITE_WITH_ADVERTS = """
from yt_dlp.extractor.common import InfoExtractor

class AdvertsIE(InfoExtractor):
    _VALID_URL = r"http://127.0.0.1:\\d+/adverts"

    def _real_extract(self, url):
        return {"id": "a", "title": "A", "formats": [self._download_json(url + ".json", "a")]}
"""


def test_a_format_is_not_asked_for_before_its_site_makes_it_available(own, site, tmp_path):
    plugins = tmp_path / "yt-dlp/plugins/test/yt_dlp_plugins/extractor"
    plugins.mkdir(parents=True)
    (plugins / "adverts.py").write_text(SITE_WITH_ADVERTS)
    own.stop("fetch")
    own.ready(own.spawn("fetch", variables={"XDG_CONFIG_HOME": str(tmp_path)}))
    offer = {"url": site.put("/a.mp4", lambda _: CLIP if time.time() >= offer["available_at"] else 403)}
    site.put("/adverts.json", lambda _: offer.update(available_at=time.time() + 3) or offer)

    assert fetched(own, site.put("/adverts", "<html></html>"))["state"] == "done"
    assert [request.status for request in site.asked_for("/a.mp4")] == [200]


def test_a_watch_page_is_resolved_and_gives_its_title(own, site):
    site.put("/file.mp4", media.encode(media.music(3)))

    video = fetched(
        own, site.put("/watch", '<html><title>Harbour at dawn</title><video src="/file.mp4"></video></html>')
    )

    assert video["duration_s"] == pytest.approx(3, abs=0.2)
    assert video["title"].startswith("Harbour at dawn")


@pytest.mark.parametrize("way", ["direct", "number", "redirect", "segment", "key", "page", "refresh"])
def test_the_guard_covers_every_way_out_of_fetch(own, site, way):
    with Site() as inner:
        secret = private(inner.put("/secret.mp4", CLIP))
        site.put("/1.ts", CLIP)
        pages = {
            "redirect": lambda request: request.reply(302, Location=secret),
            "segment": playlist("#EXTINF:6,", secret),
            "key": playlist(f'#EXT-X-KEY:METHOD=AES-128,URI="{secret}"', "#EXTINF:6,", "1.ts"),
            "page": f'<html><video src="{secret}"></video></html>',
            "refresh": f'<html><meta http-equiv="refresh" content="0;url={secret}"></html>',  # yt-dlp itself follows this.
        }
        direct = {"direct": secret, "number": secret.replace("localhost", "2130706433")}

        video = fetched(own, direct.get(way) or site.put("/way", pages[way]))

        assert (video["cause"], inner.requests) == ("private_address", [])


def test_the_guard_covers_feeds_hubs_and_captions(own, site):
    with Site() as inner:
        captions = f'<podcast:transcript url="{private(inner.url)}/a.vtt" type="text/vtt"/>'
        hub = f'<atom:link rel="hub" href="{private(inner.url)}/hub"/>'
        source = own.watch(site.put("/feed", rss(item("A", site.put("/a.ts", CLIP), extra=captions), extra=hub)))
        own.eventually(lambda: own.found(source=source, state="done"))
        assert "private address" in own.eventually(lambda: own.source(source)["last_error"])

        site.put("/feed", lambda request: request.reply(301, Location=f"{private(inner.url)}/feed"))

        own.eventually(lambda: own.source(source)["last_error"].startswith("localhost is a private address"))
        assert inner.requests == []


def test_a_connection_goes_to_the_address_that_was_checked_whatever_the_name_says_later(site):
    from app.adapters.web.guard import Guard, GuardedBackend

    class AnswersOnce(Guard):
        """The name resolves to nothing, so only the checked address can lead to the server."""

        async def addresses(self, host, port):
            return await super().addresses("127.0.0.1", port)

    async def connect():
        stream = await GuardedBackend(AnswersOnce(["127.0.0.1"])).connect_tcp("not a name", site.port)
        address = stream.get_extra_info("server_addr")
        await stream.aclose()
        return address

    assert asyncio.run(connect()) == ("127.0.0.1", site.port)


def test_an_outbound_proxy_and_the_bandwidth_cap_are_used_and_the_guard_still_holds(own, site):
    large = media.encode(media.music(12), "wav", "pcm_s16le")
    with Site() as proxy:
        proxy.put("/a.wav", large)
        proxy.put("/watch", '<html><video src="/a.wav"></video></html>')
        own.restart("fetch", fetch={"proxy": proxy.url, "bandwidth_mb_s": 0.1})

        assert fetched(own, f"{site.url}/watch")["state"] == "done"
        assert fetched(own, private(f"{site.url}/a.wav"))["cause"] == "private_address"

        assert site.requests == []
        assert {request.path.rpartition("/")[0] for request in proxy.requests} == {site.url}
        (done,) = [
            event for event in own.events("fetch", "done") if event["video_id"] == own.submit(f"{site.url}/watch")
        ][:1]
        assert done["seconds"] >= len(large) / 100_000 - 1
    own.restart("fetch")
