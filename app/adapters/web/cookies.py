"""One visit's cookies. Each goes only where a browser would send it."""

import urllib.request
from collections.abc import Iterable
from functools import cache
from http import cookiejar

import httpx
from publicsuffixlist import PublicSuffixList

from app.models.messages import Cookie

_MOST, _MOST_CHARACTERS = 100, 4096
_LATEST_S = 2**40


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()


class _Policy(cookiejar.DefaultCookiePolicy):
    """Python's own sends a host's cookies to its subdomains too, and lets a host set them for all of co.uk."""

    def return_ok_domain(self, cookie: cookiejar.Cookie, request: urllib.request.Request) -> bool:
        host, domain = request.origin_req_host, cookie.domain.removeprefix(".")
        if domain == host or ("." not in host and domain == f"{host}.local"):  # As Python names a host with no dot.
            return True
        is_address = host.rpartition(".")[2].isdecimal()
        if is_address or not cookie.domain.startswith(".") or not host.endswith(cookie.domain):
            return False
        owner = _suffixes().privatesuffix(host)
        return owner is not None and cookie.domain.endswith(f".{owner}")


class Cookies:
    def __init__(self, cookies: Iterable[Cookie] = ()) -> None:
        self._jar = cookiejar.CookieJar(_Policy())
        self.add(cookies)

    def add(self, cookies: Iterable[Cookie]) -> None:
        for one in cookies:
            is_shared = one.domain.startswith(".")
            cookie = cookiejar.Cookie(
                *(0, one.name, one.value, None, False, one.domain, is_shared, is_shared, one.path, True),
                *(one.is_secure, one.expires_at_s, False, None, None, {}),
            )
            self._jar.set_cookie(cookie)

    def stored(self) -> list[Cookie]:
        return cookies_in(self._jar)

    def take_from(self, response: httpx.Response) -> None:
        if "Set-Cookie" not in response.headers:
            return
        headers = httpx.Headers(response.headers.raw, encoding="latin-1")  # So that each byte goes back as it came.
        httpx.Cookies(self._jar).extract_cookies(httpx.Response(200, headers=headers, request=_bare(response.url)))
        # A stream may set new ones for days. Those with the shortest paths are the likeliest to be needed.
        for place, cookie in enumerate(sorted(self._jar, key=lambda cookie: len(cookie.path))):
            if place >= _MOST or len(f"{cookie.name}{cookie.value}{cookie.path}") > _MOST_CHARACTERS:
                self._jar.clear(cookie.domain, cookie.path, cookie.name)

    def header_for(self, url: httpx.URL) -> str:
        request = _bare(url)
        httpx.Cookies(self._jar).set_cookie_header(request)
        return str(request.headers.get("Cookie", ""))


def _bare(url: httpx.URL) -> httpx.Request:
    """Python would take a login for part of the host's name."""
    request = httpx.Request("GET", url.copy_with(userinfo=b""))
    request.headers.encoding = "latin-1"
    return request


def cookies_in(jar: Iterable[cookiejar.Cookie]) -> list[Cookie]:
    return [
        Cookie(
            name=one.name,
            value=one.value,
            domain=one.domain,
            path=one.path,
            is_secure=bool(one.secure),
            expires_at_s=min(one.expires, _LATEST_S) if one.expires else None,
        )
        for one in jar
    ]
