"""Where a watch page's media is."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import urljoin

from app.adapters.web.sites import Extractor, failure_of
from app.errors import NotYetError
from app.models.dates import Dated
from app.models.messages import CaptionTrack, Cookie
from app.models.text import web_url
from app.text.transcripts.sidecars import published_in

_PROTOCOLS = "[protocol~='^(https?|m3u8(_native)?|http_dash_segments)$']"
# The language comes first, because sorting by size alone picks a dub.
CHOICE = {"format": f"ba{_PROTOCOLS}/b{_PROTOCOLS}", "format_sort": ["lang", "abr:64", "+res"]}
LEGIBLE_HEIGHT = 360
_PICTURE_CHOICE = {"format": f"bv*{_PROTOCOLS}", "format_sort": [f"+res:{LEGIBLE_HEIGHT}", "+size", "+br"]}
MOST_OTHERS = 20


class Other(NamedTuple):
    url: str
    title: str | None = None


@dataclass(frozen=True)
class Located:
    """Where the media is: one address, or fragments to join."""

    urls: list[str]
    headers: dict[str, str] = field(default_factory=dict)
    cookies: list[Cookie] = field(default_factory=list)
    captions: list[CaptionTrack] = field(default_factory=list)
    piece_bytes: int | None = None
    title: str | None = None
    channel: str | None = None
    published: Dated | None = None
    by_site_rules: bool = False
    available_at_s: float = 0.0  # Before then, the site refuses it.
    others: list[Other] = field(default_factory=list)


class Locator:
    def locate(self, url: str, extractor: Extractor, picture: bool) -> Located:
        """The page's first recording. Of the others, only the addresses are wanted."""
        options: dict[str, object] = {**(_PICTURE_CHOICE if picture else CHOICE)}
        options |= {"noplaylist": True, "ignore_no_formats_error": True, "check_formats": False}
        found = extractor.extract(url, **options, extract_flat="in_playlist", playlist_items=f"1:{MOST_OTHERS + 2}")
        info, *rest = list(filter(None, found.info.get("entries") or ())) or [found.info]
        if info.get("_type") in ("url", "url_transparent"):
            found = extractor.extract(url, **options, playlist_items="1")
            info = next(iter(found.info.get("entries") or [found.info]), None) or {}
        others = {entry["url"]: entry.get("title") for entry in rest if web_url(entry.get("url"))}
        others.pop(info.get("url"), None)
        located = located_by(info, found.warning)
        return replace(located, cookies=found.cookies, others=list(map(Other._make, others.items())))


def _as_hls(info: dict[str, Any]) -> dict[str, Any]:
    """Live DASH cannot be recorded, and the choice falls on it if only DASH has the sound apart."""
    formats = [
        one for one in info.get("formats") or () if one["protocol"].startswith("m3u8") and one.get("acodec") != "none"
    ]
    if not formats:
        raise NotYetError("live", "It is live, but not as HLS. It will be fetched when it has ended.")
    best = max(reversed(formats), key=lambda one: one.get("vcodec") == "none")  # yt-dlp sorts the best last.
    return {**info, "fragments": (), "downloader_options": None, **best}


def located_by(info: dict[str, Any], warning: str = "") -> Located:
    if info.get("live_status") in ("is_upcoming", "post_live"):
        raise NotYetError("live", "It is yet to start, or is being prepared. It will be fetched when it is ready.")
    if info.get("live_status") == "is_live" and (not info.get("url") or "dash" in info.get("protocol", "")):
        info = _as_hls(info)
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
    by_site_rules = info.get("extractor_key") not in ("Generic", "HTML5MediaEmbed")
    return Located(
        urls=fragments or [info["url"]],
        headers=dict(info.get("http_headers") or {}),
        captions=sorted(captions, key=lambda track: track.language != info.get("language")),
        piece_bytes=(info.get("downloader_options") or {}).get("http_chunk_size"),
        title=info.get("title"),
        channel=info.get("channel") or info.get("uploader"),
        published=published_in(info) if by_site_rules else None,  # Otherwise it is only when the file was served.
        by_site_rules=by_site_rules,
        available_at_s=info.get("available_at") or 0.0,
    )
