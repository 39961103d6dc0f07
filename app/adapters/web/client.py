"""The one way out to other people's servers: guarded, polite and bounded at every hop."""

import json
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx
from protego import Protego

from app import settings
from app.adapters.limits import KeyedLimits, Rate, Recent
from app.adapters.objects import Objects
from app.adapters.web.allowance import Allowance
from app.adapters.web.cookies import Cookies
from app.adapters.web.egress import EgressProbe
from app.adapters.web.guard import Guard, GuardedBackend, port_of
from app.adapters.web.redirects import Chain
from app.errors import DependencyDownError, NotYetError, PermanentError, TransientError
from app.models.text import web_url

EGRESS = "egress"
MAX_REDIRECTS = 30  # An episode may pass through a dozen trackers.
_MAX_JSON_BYTES = 8_000_000
_ROBOTS_BYTES = 512_000
_ROBOTS_LAST_S = 3600
_CONNECTION_FAULTS = {
    "certificate has expired": "its certificate has expired",
    "(Hostname|IP address) mismatch": "its certificate is for another name",
    "CERTIFICATE": "its certificate is not trusted",
    "SSL|TLS": "it does not offer a secure connection",
    "Name or service|name resolution|nodename|No address": "its name cannot be found",
}


def _answered(response: httpx.Response) -> str:
    meaning = httpx.codes.get_reason_phrase(response.status_code).lower() or "an error"
    return f"{response.url.host} answered {response.status_code} ({meaning})."


class HttpStatusError(PermanentError):
    def __init__(self, response: httpx.Response) -> None:
        cause = {404: "not_found", 410: "not_found", 401: "forbidden", 403: "forbidden"}.get(response.status_code)
        super().__init__(cause or "http_error", _answered(response))
        self.status = response.status_code


@dataclass
class _Host:
    rate: Rate
    allowance: Allowance
    robots: Protego | None = None
    robots_asked_at: float = 0.0


@dataclass(frozen=True)
class Document:
    url: str  # After redirects.
    permanent_url: str  # After those that are permanent, up to the first that is not.
    status: int
    headers: httpx.Headers
    body: bytes


class Web:
    def __init__(self, config: settings.Fetch, objects: Objects) -> None:
        self._config = config
        self.guard = Guard(config.allow_hosts)
        self.bandwidth = Rate(config.bandwidth_mb_s * 1e6)
        self._egress = EgressProbe(self.guard, objects)
        self._hosts = Recent[_Host](10_000)
        self._limits = KeyedLimits()
        self._proxy = config.proxy.get_secret_value() or None
        transport = httpx.AsyncHTTPTransport(proxy=self._proxy, limits=httpx.Limits(max_keepalive_connections=8))
        if not self._proxy:
            transport._pool._network_backend = GuardedBackend(self.guard)
        self._client = httpx.AsyncClient(
            transport=transport,
            trust_env=False,
            timeout=config.idle_timeout_s,
            headers={"User-Agent": config.user_agent, "Accept-Encoding": "gzip"},
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    @asynccontextmanager
    async def open(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        *,
        robots: bool = False,
        cookies: Cookies | None = None,
        method: str = "GET",
        **body: Any,
    ) -> AsyncIterator[httpx.Response]:
        """A 2xx or 304 response whose body is still to be read. Anything else is an error that says what to do next.

        Cookies are kept in `cookies`. Without it, they last for this one chain of redirects.
        """
        cookies = cookies or Cookies()
        chain = Chain(url, headers or {}, cookies)
        for _ in range(MAX_REDIRECTS + 1):
            request = self._request(chain, method, body)
            if robots and not await self._robots_allow(request.url):
                if chain.skip_tracker():
                    continue
                raise _disallowed(request.url)
            async with self._hop(request) as response:
                cookies.take_from(response)
                # httpx's own following would read a redirect's body to its end, however long.
                if not response.has_redirect_location or method != "GET":
                    self._check_status(response)
                    response.extensions = {**response.extensions, "permanent_url": chain.permanent_url}
                    yield response
                    return
            chain.follow(response)
        raise PermanentError("redirect_loop", f"It redirects more than {MAX_REDIRECTS} times.")

    def _request(self, chain: Chain, method: str, body: Mapping[str, Any]) -> httpx.Request:
        try:
            if web_url(chain.url) is None:
                raise httpx.InvalidURL("it is not http or https")
            request = self._client.build_request(method, chain.url, headers=chain.headers(), **body)
            chain.add_cookies(request)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise PermanentError("bad_address", f"The address cannot be fetched: {error}.") from error
        return request

    @asynccontextmanager
    async def _hop(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        url = request.url
        host = self._host(url)
        origin = (url.raw_host.decode(), port_of(url.scheme, url.port))
        async with self._limits.hold(origin, self._config.per_host_concurrency):
            rest_s = host.allowance.rest_s
            if rest_s > 0:
                raise NotYetError("rate_limited", f"{url.host} asked us to wait.", rest_s)
            await host.rate.wait()
            try:
                if self._proxy:
                    await self._check_for_proxy(*origin)
                response = await self._client.send(request, stream=True)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                if self._proxy and "CERTIFICATE" not in str(error):
                    raise DependencyDownError(EGRESS, "The outbound proxy cannot be reached.") from error
                if await self._egress.is_outage(origin, error):
                    detail = f"Neither {url.host} nor any other host can be reached."
                    raise DependencyDownError(EGRESS, detail) from error
                raise TransientError("unreachable", f"{url.host} cannot be reached: {_in_words(error)}.") from error
            except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
                raise _broke_off(url, error) from error
            try:
                host.allowance.note(response.headers)
                if not self._proxy:
                    await self._egress.saw(origin)
                yield response
            finally:
                await response.aclose()

    async def _check_for_proxy(self, host: str, port: int) -> None:
        try:
            await self.guard.addresses(host, port)
        except OSError as error:
            raise TransientError("unreachable", f"{host} cannot be reached: its name cannot be found.") from error

    def _host(self, url: httpx.URL) -> _Host:
        key = f"{url.scheme}://{url.netloc.decode()}"
        if known := self._hosts.get(key):
            return known
        per_s = self._config.per_host_requests_per_s
        rate = Rate(per_s, burst_s=max(1, 1 / per_s))
        return self._hosts.put(key, _Host(rate, Allowance(self._config.per_host_concurrency)))

    def allowance_left(self, url: str) -> float:
        """The share of its rate limit that the host still allows. 1 if it states none."""
        return self._host(httpx.URL(url)).allowance.share_left

    def _check_status(self, response: httpx.Response) -> None:
        status = response.status_code
        host = response.url.host
        if response.is_success or status == 304:
            if "," in response.headers.get("Content-Encoding", ""):
                raise PermanentError("too_large", f"{host} sent a body that is compressed twice over.")
            return
        if status == 429 or (status == 503 and "Retry-After" in response.headers):
            delay_s = self._host(response.url).allowance.refused(response.headers)
            raise NotYetError("rate_limited", f"{host} asked us to wait.", delay_s)
        if status >= 500 or status in (408, 425):
            raise TransientError("server_error", _answered(response))
        raise HttpStatusError(response)

    async def chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        """The body, under the bandwidth cap. Time spent waiting for the cap does not count against the sender."""
        waited_s = 0.0
        received = 0
        asked_at = time.monotonic()
        try:
            async for chunk in response.aiter_bytes():
                waited_s += time.monotonic() - asked_at
                received += len(chunk)
                if waited_s >= self._config.idle_timeout_s:
                    bytes_per_s = received / waited_s
                    if bytes_per_s < self._config.min_speed_kb_s * 1000:
                        detail = f"{response.url.host} sent only {bytes_per_s:.0f} bytes a second."
                        raise TransientError("too_slow", detail)
                    waited_s = 0.0
                    received = 0
                await self.bandwidth.wait(len(chunk))
                yield chunk
                asked_at = time.monotonic()
        except httpx.HTTPError as error:
            raise _broke_off(response.url, error) from error

    async def get(
        self, url: str, max_bytes: float, headers: Mapping[str, str] | None = None, *, robots: bool = False
    ) -> Document:
        async with self.open(url, headers, robots=robots) as response:
            return await self.document(response, max_bytes)

    async def document(self, response: httpx.Response, max_bytes: float) -> Document:
        body = bytearray()
        async for chunk in self.chunks(response):
            body += chunk
            if len(body) > max_bytes:
                raise PermanentError("too_large", f"The document is larger than the limit of {max_bytes / 1e6:g} MB.")
        permanent_url = response.extensions["permanent_url"]
        return Document(str(response.url), permanent_url, response.status_code, response.headers, bytes(body))

    async def json(self, url: str) -> Any:
        document = await self.get(url, _MAX_JSON_BYTES, {"Accept": "application/json"})
        try:
            return json.loads(document.body)
        except (ValueError, RecursionError) as error:
            raise PermanentError("not_json", f"The API of {httpx.URL(url).host} did not answer in JSON.") from error

    async def check_robots(self, url: str) -> None:
        if not await self._robots_allow(httpx.URL(url)):
            raise _disallowed(httpx.URL(url))

    async def _robots_allow(self, target: httpx.URL) -> bool:
        if not self._config.obey_robots:
            return True
        host = self._host(target)
        address = str(target.join("/robots.txt"))
        async with self._limits.hold(address):
            now = time.monotonic()
            if host.robots is None or now - host.robots_asked_at > _ROBOTS_LAST_S:
                host.robots = Protego.parse(await self._robots_text(address))
                host.robots_asked_at = now
        return host.robots.can_fetch(str(target), self._config.user_agent)

    async def _robots_text(self, address: str) -> str:
        """As RFC 9309 has it: a missing file allows everything, and a server error allows nothing for now."""
        text = bytearray()
        with suppress(PermanentError):
            async with self.open(address) as response:
                async for chunk in self.chunks(response):
                    text += chunk
                    if len(text) > _ROBOTS_BYTES:
                        break
        return text.decode("utf-8-sig", errors="replace")


def _disallowed(url: httpx.URL) -> PermanentError:
    return PermanentError("robots_disallowed", f"The robots.txt of {url.host} does not allow it to be fetched.")


def _broke_off(url: httpx.URL, error: Exception) -> TransientError:
    if isinstance(error, httpx.TimeoutException):
        return TransientError("stalled", f"{url.host} stopped sending.")
    return TransientError("cut_short", f"{url.host} broke off its answer.")


def _in_words(error: Exception) -> str:
    """httpx passes on OpenSSL's and the system's own messages."""
    faults = (words for sign, words in _CONNECTION_FAULTS.items() if re.search(sign, str(error)))
    return next(faults, "it does not answer")
