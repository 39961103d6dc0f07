"""Asks yt-dlp where a watch page's media is. It downloads nothing, and runs in a child process behind the tunnel."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urljoin

from app.errors import JobError, NotYetError, PermanentError, TransientError
from app.models.messages import CaptionTrack

_THROTTLED = re.compile(r"try again later|rate.?limit|captcha|not a bot|HTTP Error 429", re.IGNORECASE)
_UPCOMING = re.compile(r"premieres? in|live event will begin|has not (yet )?(started|begun)", re.IGNORECASE)
_THROTTLE_WAIT_S = 600
_PROTOCOLS = "[protocol~='^(https?|m3u8(_native)?|http_dash_segments)$']"
# The language comes first, because sorting by size alone picks a dub.
CHOICE = {"format": f"ba{_PROTOCOLS}/b{_PROTOCOLS}", "format_sort": ["lang", "abr:64", "+res"]}


@dataclass(frozen=True)
class Located:
    """Where the media is: one address, or fragments to join."""

    urls: list[str]
    headers: dict[str, str] = field(default_factory=dict)
    captions: list[CaptionTrack] = field(default_factory=list)
    piece_bytes: int | None = None
    title: str | None = None
    channel: str | None = None
    by_site_rules: bool = False


class Locator:
    def locate(self, url: str, proxy: str, user_agent: str, timeout_s: float) -> Located:
        from yt_dlp import YoutubeDL
        from yt_dlp.utils import DownloadError

        warnings = _Warnings()
        options = {
            "proxy": proxy,
            "http_headers": {"User-Agent": user_agent},
            "socket_timeout": timeout_s,
            **CHOICE,
            "noplaylist": True,
            "playlist_items": "1",
            "ignore_no_formats_error": True,
            "check_formats": False,
            "cachedir": False,
            "extractor_retries": 0,
            "logger": warnings,
        }
        try:
            with YoutubeDL(options) as downloader:
                info = downloader.extract_info(url, download=False)
                entries = info.get("entries") or [info]
                info = next(iter(entries), None) or {}
                cookies = downloader.cookiejar.get_cookie_header(info["url"]) if info.get("url") else None
        except DownloadError as error:
            raise failure_of(str(error)) from None
        return located_by(info, cookies, warnings.last)


class _Warnings:
    """yt-dlp's logger. When it finds no formats, the reason comes as a warning."""

    last = ""

    def warning(self, message: str) -> None:
        is_generic = "No video formats" in message or "Requested format" in message
        if not is_generic:
            self.last = message

    def debug(self, message: str) -> None:
        pass

    error = debug


def located_by(info: dict[str, Any], cookies: str | None = None, warning: str = "") -> Located:
    if info.get("live_status") in ("is_live", "is_upcoming", "post_live"):
        raise NotYetError("live", "It is live or yet to start. It will be fetched when it has ended.")
    if not info.get("url"):
        raise failure_of(warning or "It offers no format that can be downloaded.")
    fragments = [
        part.get("url") or urljoin(info["fragment_base_url"], part["path"]) for part in info.get("fragments", ())
    ]
    captions = [
        CaptionTrack(url=track["url"], language=language)
        for language, tracks in (info.get("subtitles") or {}).items()
        for track in tracks
        if track.get("ext") in ("vtt", "srt") and track.get("url")
    ]
    headers = dict(info.get("http_headers") or {})
    if cookies:
        headers["Cookie"] = cookies
    return Located(
        urls=fragments or [info["url"]],
        headers=headers,
        captions=sorted(captions, key=lambda track: track.language != info.get("language")),
        piece_bytes=(info.get("downloader_options") or {}).get("http_chunk_size"),
        title=info.get("title"),
        channel=info.get("channel") or info.get("uploader"),
        by_site_rules=info.get("extractor_key") not in ("Generic", "HTML5MediaEmbed"),
    )


def failure_of(message: str) -> JobError:
    """yt-dlp has no classes for these. Throttling is tested first, since its message also says "not available"."""
    detail = re.sub(r"^ERROR: (\[\S+\] (\S+: )?)?|; please report.*", "", message, flags=re.DOTALL)[:300]
    if _THROTTLED.search(message):
        return NotYetError("rate_limited", "The site is limiting downloads from this address.", _THROTTLE_WAIT_S)
    if _UPCOMING.search(message):
        return NotYetError("live", "It is yet to start. It will be fetched when it has ended.")
    if "Unsupported URL" in message:
        return PermanentError("not_media", "It is a web page with no video that can be found on it.")
    if re.search(r"HTTP Error 5|TransportError|ProxyError|timed out", message):
        return TransientError("server_error", detail)
    return PermanentError("unavailable", detail)
