"""Asks yt-dlp about a video site's page. It downloads nothing, and runs in a child process behind the tunnel."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from app import settings
from app.adapters.web.client import Web
from app.adapters.web.cookies import cookies_in
from app.adapters.web.tunnel import Tunnel
from app.errors import JobError, NotYetError, PermanentError, TransientError
from app.models.messages import Cookie

_THROTTLED = re.compile(r"try again later|rate.?limit|captcha|not a bot|HTTP Error 429", re.IGNORECASE)
_UPCOMING = re.compile(r"premieres? in|live event will begin|has not (yet )?(started|begun)", re.IGNORECASE)
_THROTTLE_WAIT_S = 600


@dataclass(frozen=True)
class Extracted:
    info: dict[str, Any]
    cookies: list[Cookie]
    warning: str  # When it finds no formats, this is why.


@dataclass(frozen=True)
class Extractor:
    proxy: str
    user_agent: str
    timeout_s: float

    def extract(self, url: str, **options: object) -> Extracted:
        from yt_dlp import YoutubeDL
        from yt_dlp.utils import DownloadError

        # Some sites are read by curl, which would go round the tunnel for the hosts that these name.
        for name in ("no_proxy", "NO_PROXY"):
            os.environ.pop(name, None)
        warnings = _Warnings()
        usual = {
            "proxy": self.proxy,
            "http_headers": {"User-Agent": self.user_agent},
            "socket_timeout": self.timeout_s,
            "cachedir": False,
            "extractor_retries": 0,
            "logger": warnings,
        }
        try:
            with YoutubeDL(usual | options) as downloader:
                info = downloader.extract_info(url, download=False)
                return Extracted(info, cookies_in(downloader.cookiejar), warnings.last)
        except DownloadError as error:
            raise failure_of(str(error)) from None


@asynccontextmanager
async def guarded_extractor(web: Web, config: settings.Fetch) -> AsyncIterator[Extractor]:
    tunnel = Tunnel(web.guard, web.bandwidth, config.proxy.get_secret_value())
    async with tunnel.opened() as proxy:
        try:
            yield Extractor(proxy, config.user_agent, config.idle_timeout_s)
        except JobError as error:
            raise tunnel.refusal or error from None


class _Warnings:
    """yt-dlp's logger."""

    last = ""

    def warning(self, message: str) -> None:
        is_generic = "No video formats" in message or "Requested format" in message
        if not is_generic:
            self.last = message

    def debug(self, message: str) -> None:
        pass

    error = debug


def failure_of(message: str) -> JobError:
    """yt-dlp has no classes for these. Throttling is tested first, since its message also says "not available"."""
    detail = re.sub(r"^ERROR: (\[\S+\] (\S+: )?)?|; please report.*", "", message, flags=re.DOTALL)[:300]
    if _THROTTLED.search(message):
        return NotYetError("rate_limited", "The site is limiting downloads from this address.", _THROTTLE_WAIT_S)
    if _UPCOMING.search(message):
        return NotYetError("live", "It is yet to start. It will be fetched when it has ended.")
    if "--cookies" in message:  # yt-dlp's advice, which cannot be followed here.
        return PermanentError("unavailable", "The site shows it only after a login. Download it, and upload the file.")
    if "Unsupported URL" in message:
        return PermanentError("not_media", "It is a web page with no video that can be found on it.")
    if re.search(r"HTTP Error 5|TransportError|ProxyError|timed out", message):
        return TransientError("server_error", detail)
    return PermanentError("unavailable", detail)
