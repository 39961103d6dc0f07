"""What a client carries along one chain of redirects."""

import re
from collections.abc import Mapping
from urllib.parse import quote_from_bytes

import httpx

from app.adapters.web.cookies import Cookies
from app.errors import PermanentError
from app.models.addresses import shares_login, with_login
from app.models.text import web_url

_PERMANENT = (301, 308)
_FOR_ONE_ORIGIN = ("authorization", "cookie")
# As in https://tracker.example/redirect.mp3/media.example.org/1.mp3. With any ending, index.php would be a host.
_HOST = r"(?:[\w-]+\.)+(?:com|net|org|dev|app|audio|[a-z]{2})|\d+(?:\.\d+){3}"
_WRAPPED = re.compile(rf"/(https?://)?((?:{_HOST})(?::\d+)?)(/.+)")


class Chain:
    def __init__(self, url: str, headers: Mapping[str, str], cookies: Cookies) -> None:
        self.url = url
        self.permanent_url = url  # As far as every redirect has been a permanent one.
        self._first_url = url
        self._headers = headers
        self._cookies = cookies
        self._is_permanent = True

    def headers(self) -> dict[str, str]:
        if shares_login(self.url, self._first_url):
            return dict(self._headers)
        return {name: value for name, value in self._headers.items() if name.lower() not in _FOR_ONE_ORIGIN}

    def add_cookies(self, request: httpx.Request) -> None:
        request.headers.encoding = "latin-1"
        if cookies := "; ".join(filter(None, [self._cookies.header_for(request.url), request.headers.get("Cookie")])):
            request.headers["Cookie"] = cookies

    def follow(self, redirect: httpx.Response) -> None:
        redirect.headers.encoding = "latin-1"  # So that each byte goes back as it came.
        self._is_permanent = self._is_permanent and redirect.status_code in _PERMANENT
        self._go_to(redirect.url, _decoded(redirect.headers.get_list("Location")[0].encode("latin-1")))

    def skip_tracker(self) -> bool:
        """Goes straight to the address that this one wraps, if it wraps one."""
        here = httpx.URL(self.url)
        path, has_query, query = here.raw_path.decode().partition("?")
        wrapped = _WRAPPED.search(path)
        if wrapped is None:
            return False
        scheme, host, rest = wrapped.groups()
        self._is_permanent = False
        self._go_to(here, f"{scheme or '//'}{host}{rest}{has_query}{query}")
        return True

    def _go_to(self, base: httpx.URL, reference: str) -> None:
        try:
            url = web_url(str(base.join(reference)))
        except (httpx.InvalidURL, ValueError):
            url = None
        if url is None:
            raise PermanentError("bad_address", "It redirects to an address that is not http or https.")
        self.url = with_login(url, self._first_url)
        if self._is_permanent:
            self.permanent_url = self.url


def _decoded(location: bytes) -> str:
    """Hosts put raw file names in it, in any encoding."""
    try:
        return location.decode()
    except UnicodeDecodeError:
        return quote_from_bytes(location, safe=bytes(range(33, 127)))
