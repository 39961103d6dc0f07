"""Where a cookie goes, by RFC 6265. No request is sent."""

import httpx
import pytest

from app.adapters.web.cookies import Cookies


def set_by(url, *lines):
    cookies, headers = Cookies(), [("Set-Cookie", line) for line in lines]
    cookies.take_from(httpx.Response(200, headers=headers, request=httpx.Request("GET", url)))
    return cookies


@pytest.mark.parametrize(
    ("setter", "attributes", "url", "is_sent"),
    [
        ("https://tv.example.org/live/a", "", "https://tv.example.org:8443/live/low/1.ts", True),
        ("https://tv.example.org/live/a", "", "https://tv.example.org/lively", False),
        ("https://example.org/", "", "https://cdn.example.org/", False),
        ("https://tv.example.org/", "Domain=example.org", "https://cdn.example.org/", True),
        ("https://tv.example.org/", "Domain=example.org", "https://notexample.org/", False),
        ("https://tv.example.org/", "Domain=example.com", "https://example.com/", False),
        ("https://tv.example.co.uk/", "Domain=co.uk", "https://other.co.uk/", False),
        ("https://one.akamaized.net/", "Domain=akamaized.net", "https://two.akamaized.net/", False),
        ("https://one.akamaized.net/", "Domain=one.akamaized.net", "https://one.akamaized.net/", True),
        ("http://127.0.0.1/", "Domain=0.0.1", "http://127.0.0.1/", False),
        ("https://example.org/", "Secure", "http://example.org/", False),
        ("https://example.org/", "Max-Age=0", "https://example.org/", False),
        ("https://example.org/", f"Max-Age={10**30}", "https://example.org/", True),
        ("https://me:word@example.org/", "", "https://example.org/", True),
        ("http://encoder/", "", "http://encoder/", True),
        ("http://[::1]:81/", "", "http://[::1]:81/", True),
    ],
)
def test_a_cookie_goes_where_a_browser_would_send_it_even_after_it_is_stored(setter, attributes, url, is_sent):
    cookies = set_by(setter, f"a=1; {attributes}")

    headers = {jar.header_for(httpx.URL(url)) for jar in (cookies, Cookies(cookies.stored()))}

    assert headers == {"a=1" if is_sent else ""}


def test_a_host_cannot_fill_the_jar():
    many = (f"segment=1; Path=/live/{number}.ts" for number in range(500))

    kept = set_by("https://example.org/", "session=1", f"huge={'x' * 5000}", *many).stored()

    assert (len(kept) <= 100, {cookie.name for cookie in kept}) == (True, {"session", "segment"})
