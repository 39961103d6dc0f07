"""Where a watch page's media is."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urljoin

from app.adapters.web.sites import Extractor, failure_of
from app.errors import NotYetError
from app.models.dates import Dated
from app.models.messages import CaptionTrack
from app.text.sidecars import published_in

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
    published: Dated | None = None
    by_site_rules: bool = False


class Locator:
    def locate(self, url: str, extractor: Extractor) -> Located:
        found = extractor.extract(
            url, **CHOICE, noplaylist=True, playlist_items="1", ignore_no_formats_error=True, check_formats=False
        )
        info = next(iter(found.info.get("entries") or [found.info]), None) or {}
        cookies = found.cookies.get_cookie_header(info["url"]) if info.get("url") else None
        return located_by(info, cookies, found.warning)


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
    by_site_rules = info.get("extractor_key") not in ("Generic", "HTML5MediaEmbed")
    return Located(
        urls=fragments or [info["url"]],
        headers=headers,
        captions=sorted(captions, key=lambda track: track.language != info.get("language")),
        piece_bytes=(info.get("downloader_options") or {}).get("http_chunk_size"),
        title=info.get("title"),
        channel=info.get("channel") or info.get("uploader"),
        published=published_in(info) if by_site_rules else None,  # Otherwise it is only when the file was served.
        by_site_rules=by_site_rules,
    )
