"""What hosts expect of a client along a chain of redirects. Every address here is on loopback."""

import asyncio
import base64
import os
import socket
import subprocess
import sys
import time
from urllib.parse import unquote_to_bytes

import httpx
import pytest

from app.adapters.limits import Rate
from app.adapters.web.guard import Guard, GuardedBackend
from app.adapters.web.tunnel import Tunnel
from app.agents.fetch.captions import fetch_captions
from app.errors import NotYetError, PermanentError
from app.models.addresses import with_login
from app.models.messages import CaptionTrack
from tests.support import messages
from tests.support.outbound import with_client
from tests.support.site import Site
from tests.support.waiting import run

LOGIN = "Basic " + base64.b64encode(b"demo:let@me").decode()


def get(url, headers=None, **options):
    return with_client(lambda client: client.web.get(url, 1e6, headers, **options))


def to(location, status=302, **headers):
    return lambda request: request.reply(status, Location=location, **headers)


def test_a_cookie_from_one_hop_reaches_a_later_one_and_no_later_request(site):
    site.put("/file", lambda request: b"sound" if request.headers["Cookie"] == "ticket=caf\xe9" else 403)
    site.put("/between", to("/file"))
    url = site.put("/start", to("/between", Set_Cookie="ticket=caf\xe9; Path=/"))

    async def twice(client):
        return [(await client.web.get(url, 1e6)).body for _ in range(2)]

    assert with_client(twice) == [b"sound", b"sound"]
    assert [request.headers["Cookie"] for request in site.asked_for("/start")] == [None, None]


def test_a_host_may_redirect_to_the_same_address_to_set_a_cookie(site):
    url = site.put("/a", lambda request: b"sound" if request.headers["Cookie"] else to("/a", Set_Cookie="a=1")(request))

    assert get(url).body == b"sound"


def test_a_range_survives_a_long_chain_of_trackers(site):
    url = site.put("/file", b"0123456789")
    for hop, status in enumerate([301, 302, 303, 307, 308] * 4):
        url = site.put(f"/{hop}", to(url, status))

    assert get(url, {"Range": "bytes=6-"}).body == b"6789"


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        (b"/my show/part 1.mp3?by=a b", b"/my show/part 1.mp3?by=a b"),
        ("/épisode/第1話.mp3".encode(), "/épisode/第1話.mp3".encode()),
        (b"/caf\xe9.mp3", b"/caf\xe9.mp3"),
        (b"/half%20done now.mp3", b"/half done now.mp3"),
        (b"../up.mp3#t=5", b"/up.mp3"),
        (b"/e/https://media.example/a.mp3", b"/e/https://media.example/a.mp3"),
    ],
)
def test_a_location_is_followed_byte_for_byte(site, location, expected):
    url = site.put("/a/start", to(location.decode("latin-1"), Content_Disposition="inline; filename=\xe9"))

    with pytest.raises(PermanentError, match="404"):
        get(url)

    assert unquote_to_bytes(site.requests[-1].path) == expected


def test_a_password_and_given_cookies_stay_with_their_origin_though_the_chain_leaves_and_returns(site):
    with Site() as tracker:
        away = tracker.put("/count", to(site.put("/file", b"sound")))
        url = site.put("/start", to(away)).replace("//", "//demo:let%40me@")

        assert get(url, {"Cookie": "given=1"}).body == b"sound"

    def sent(server):
        return [(request.headers["Authorization"], request.headers["Cookie"]) for request in server.requests]

    assert (sent(site), sent(tracker)) == ([(LOGIN, "given=1")] * 2, [(None, None)])


@pytest.mark.parametrize(
    ("owner", "url", "gets_it"),
    [
        ("http://u:p@a.example/feed", "http://A.example:80/1", True),
        ("http://u:p@a.example/feed", "https://a.example/1", True),
        ("https://u:p@a.example/feed", "http://a.example/1", False),
        ("https://u:p@a.example/feed", "https://a.example:8443/1", False),
        ("https://u:p@a.example/feed", "https://cdn.a.example/1", False),
        ("https://u:p@a.example/feed", "https://own:login@a.example/1", False),
    ],
)
def test_a_password_is_for_one_origin(owner, url, gets_it):
    assert ("u:p@" in with_login(url, owner)) == gets_it


def test_only_the_first_run_of_permanent_redirects_is_a_move(site):
    site.put("/b", to("/c", 308))
    site.put("/c", to("/d", 307))
    site.put("/d", to(site.put("/e", b"feed"), 301))

    assert get(site.put("/a", to("/b", 301))).permanent_url == f"{site.url}/c"


@pytest.mark.parametrize("scheme", ["", "http://"])
def test_a_tracker_that_shuts_out_robots_is_passed_by_and_the_host_behind_it_is_still_obeyed(site, scheme):
    site.put("/robots.txt", "User-agent: *\nDisallow: /closed")
    site.put("/open.mp3", lambda request: b"sound" if request.query == {"from": ["rss"]} else 403)
    with Site() as tracker:
        tracker.put("/robots.txt", "User-agent: *\nDisallow: /")
        prefix = f"{tracker.url}/redirect.mp3/{scheme}127.0.0.1:{site.port}"

        assert get(f"{prefix}/open.mp3?from=rss", robots=True).body == b"sound"
        for url in (f"{prefix}/closed.mp3", f"{tracker.url}/index.php/own.mp3"):
            with pytest.raises(PermanentError, match=r"robots\.txt"):
                get(url, robots=True)

    assert {request.route for request in tracker.requests} == {"/robots.txt"}
    assert site.asked_for("/closed.mp3") == []


def test_captions_go_with_their_video_though_robots_txt_disallows_their_address(site):
    site.put("/robots.txt", "User-agent: *\nDisallow: /api/")
    track = CaptionTrack(url=site.put("/api/timedtext", "WEBVTT\n\n00:00.000 --> 00:02.000\nGood morning\n"))

    captions = with_client(lambda client: fetch_captions(client.web, [track], messages.video("Talk")))

    assert b"Good morning" in captions.cues_json


@pytest.mark.parametrize("form", ["iso", "unix", "seconds"])
def test_a_refusal_with_no_retry_after_waits_for_the_limits_reset(site, form):
    at_s = time.time() + 200
    reset = {"iso": time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(at_s)), "unix": int(at_s), "seconds": 200}
    url = site.put("/api", lambda request: request.reply(429, X_RateLimit_Reset=reset[form]))

    with pytest.raises(NotYetError) as refusal:
        get(url)

    assert 170 < refusal.value.delay_s <= 201


@pytest.mark.parametrize(("listening", "expected"), [(["::1", "127.0.0.1"], "127.0.0.1"), (["::1"], "::1")])
def test_yt_dlp_and_the_download_reach_a_dual_stack_host_from_the_same_address(listening, expected):
    class DualStack(Guard):
        async def addresses(self, host, port):
            return ["::1", "127.0.0.1"]

    async def connect_both_ways(port):
        stream = await GuardedBackend(DualStack([])).connect_tcp("localhost", port)
        await stream.aclose()
        async with (
            Tunnel(DualStack([]), Rate(0), "").opened() as proxy,
            httpx.AsyncClient(proxy=proxy, timeout=1) as client,
        ):
            with pytest.raises(httpx.ReadTimeout):  # Nothing answers. It is only the connection that matters.
                await client.get(f"http://localhost:{port}/")

    servers, port = {}, 0
    for address in listening:
        servers[address] = socket.create_server((address, port), family=socket.getaddrinfo(address, 0)[0][0])
        port = servers[address].getsockname()[1]
    try:
        run(connect_both_ways(port))
        servers[expected].settimeout(5)
        for _ in range(2):
            connection, (peer, *_) = servers[expected].accept()
            connection.close()
            assert peer == expected
    finally:
        for server in servers.values():
            server.close()


ASK_AS_A_BROWSER = """
import sys
from app.adapters.web.sites import Extractor
from yt_dlp.networking.impersonate import ImpersonateTarget
print(Extractor(sys.argv[1], "test", 10).extract(sys.argv[2], impersonate=ImpersonateTarget("chrome")).info["url"])
"""


@pytest.mark.parametrize("allowed", [["127.0.0.1"], []])
def test_curl_reads_a_page_as_a_browser_but_only_through_the_guard_whatever_no_proxy_says(site, allowed):
    url = site.put("/watch", '<html><video src="/talk.mp4"></video></html>')

    async def ask():
        async with Tunnel(Guard(allowed), Rate(0), "").opened() as proxy:
            command, env = [sys.executable, "-c", ASK_AS_A_BROWSER, proxy, url], os.environ | {"no_proxy": "127.0.0.1"}
            return await asyncio.to_thread(subprocess.run, command, env=env, capture_output=True, text=True)

    assert (f"{site.url}/talk.mp4" in run(ask()).stdout) == bool(site.requests) == bool(allowed)
