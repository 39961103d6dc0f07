"""RSS, Atom, Media RSS and podcast documents to entries."""

import html
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urljoin, urlsplit

import feedparser

from app.agents.discover.entries import Deletion, Entry, parse_date
from app.agents.discover.renditions import Rendition, best_rendition
from app.errors import PermanentError
from app.models.ids import PEERTUBE_WATCH_PATH, address_id, canonical_url
from app.models.languages import known_language
from app.models.messages import CaptionTrack
from app.models.text import MAX_DESCRIPTION, MAX_TITLE, one_line, plain_text, title_from_url, web_url

MAX_ENTRIES = 5000
_TAG = re.compile(r"<(/?[\w:.-]++)([^<>]*+)>([^<]*)")
_ATTRIBUTE = re.compile(r"""\s([\w:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_TIMED_TYPES = ("text/vtt", "application/x-subrip", "application/srt", "text/srt", "application/json")


@dataclass(frozen=True)
class Feed:
    title: str
    entries: list[Entry]
    deletions: list[Deletion]
    hub: str | None
    self_url: str | None
    is_blocked: bool
    is_cut_short: bool


def tags(markup: str) -> Iterator[tuple[str, dict[str, str], str]]:
    """Each tag's name, attributes and following text, however ill-formed the document."""
    for name, attributes, text in (found.groups() for found in _TAG.finditer(markup)):
        pairs = _ATTRIBUTE.findall(attributes)
        yield name.lower(), {key.lower(): html.unescape(double or single) for key, double, single in pairs}, text


@dataclass
class _Extensions:
    """The repeated and nested elements that feedparser keeps only the last of."""

    items: list[list[tuple[str, dict[str, str]]]] = field(default_factory=list)
    blocks: dict[str, bool] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    is_closed: bool = False

    def read(self, text: str) -> "_Extensions":
        in_item = False
        # A short CDATA section may be a block's value. A longer one is prose, whose tags are not the feed's.
        bare = re.sub(
            r"<!\[CDATA\[(?:(\w{2,4})|.*?)(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)",
            lambda found: found[1] or "",
            text,
            flags=re.DOTALL,
        )
        for name, attributes, following in tags(bare):
            self.is_closed |= name.rpartition(":")[2].lstrip("/") in ("rss", "feed", "rdf") and name.startswith("/")
            if name in ("item", "entry", "/item", "/entry"):
                in_item = not name.startswith("/")
                self.items += [[]] if in_item else []
            elif in_item and name.startswith("podcast:"):
                self.items[-1].append((name, attributes))
            elif name in ("podcast:block", "itunes:block") and not in_item:
                scope = attributes.get("id", "all") if name == "podcast:block" else "itunes:block"
                self.blocks[scope] = following.strip().lower() in ("yes", "true")
            elif name.endswith(":deleted-entry") and "ref" in attributes:
                self.deleted.append(attributes["ref"])
        return self

    @property
    def is_blocked(self) -> bool:
        return next(
            (self.blocks[scope] for scope in ("saidwhen", "all", "itunes:block") if scope in self.blocks), False
        )


class FeedReader:
    def read(self, body: bytes, url: str, content_type: str = "") -> Feed:
        # A live item is no episode, and feedparser would take its title for the channel's.
        body = re.sub(rb"<podcast:liveItem\b.*?(?:</podcast:liveItem>|\Z)", b"", body, flags=re.DOTALL).lstrip()
        # Given bytes, feedparser would open them as a path if they are one.
        headers = {"content-type": content_type if "charset" in content_type else "application/xml"}
        parsed = feedparser.parse(
            io.BytesIO(body), response_headers=headers, sanitize_html=False, resolve_relative_uris=False
        )
        if not parsed.get("version") and not parsed.entries:
            raise PermanentError("not_a_feed", "The address does not give an RSS or Atom feed.")
        extensions = _Extensions().read(body.decode(parsed.get("encoding") or "utf-8", errors="replace"))
        items = extensions.items if len(extensions.items) == len(parsed.entries) else [[]] * len(parsed.entries)
        title, language = _text(parsed.feed, "title", MAX_TITLE), known_language(parsed.feed.get("language"))
        found = (_entry(item, extra, url, title, language) for item, extra in zip(parsed.entries, items, strict=True))
        entries = [entry for entry in found if entry]
        if len(entries) > MAX_ENTRIES:
            entries = newest_first(entries)[:MAX_ENTRIES]
        links = {link.get("rel"): _address(url, link.get("href")) for link in parsed.feed.get("links", ())}
        deletions = [Deletion(ref, address_id(_watch_url(ref.removeprefix("yt:video:")))) for ref in extensions.deleted]
        return Feed(
            title,
            entries,
            deletions,
            links.get("hub"),
            links.get("self"),
            extensions.is_blocked,
            not extensions.is_closed,
        )


def newest_first(entries: list[Entry]) -> list[Entry]:
    """By date if every entry has one, and otherwise as listed."""
    dated = [(entry.published_at, entry) for entry in entries if entry.published_at]
    return (
        [entry for _, entry in sorted(dated, key=lambda pair: pair[0], reverse=True)]
        if len(dated) == len(entries)
        else entries
    )


def _watch_url(youtube_id: str) -> str:
    return f"https://www.youtube.com/watch?v={youtube_id}"


def _address(base: str, reference: str | None) -> str | None:
    try:
        return web_url(urljoin(base, reference.strip())) if reference and reference.strip() else None
    except ValueError:
        return None


def _text(element: Any, name: str, limit: int) -> str:
    value, kind = element.get(name) or "", element.get(f"{name}_detail", {}).get("type", "text/html")
    return one_line(value, limit) if kind == "text/plain" else plain_text(value, limit)


def _entry(
    item: Any, extra: list[tuple[str, dict[str, str]]], base: str, channel: str, language: str | None
) -> Entry | None:
    pages = (link.get("href") for link in item.get("links", ()) if link.get("rel") == "alternate")
    page_url = _address(base, next(pages, None))
    renditions = [Rendition(found.get("href"), found) for found in item.get("enclosures", ())]
    renditions += [Rendition(found.get("url"), found) for found in item.get("media_content", ())]
    alternative: dict[str, str] = {}
    for name, attributes in extra:
        if name == "podcast:alternateenclosure":
            alternative = attributes
        elif name == "podcast:source" and alternative.get("rel", "default") in ("default", "alternate"):
            renditions.append(Rendition(attributes.get("uri"), alternative))
    usable = [Rendition(address, found.attributes) for found in renditions if (address := _address(base, found.url))]
    media_url = best_rendition(usable, language)
    if youtube_id := item.get("yt_videoid"):
        media_url = page_url = web_url(_watch_url(youtube_id))
        channel = one_line(item.get("author") or channel)
    elif page_url and PEERTUBE_WATCH_PATH.match(urlsplit(page_url).path):
        media_url = page_url  # The smallest file that its feed lists may have no sound. Its API says which do.
    elif media_url is None and ("media_player" in item or any(found.is_said_to_be_video for found in renditions)):
        media_url = page_url or _address(base, item.get("media_player", {}).get("url"))
    if media_url is None:
        return None
    captions = [
        CaptionTrack(url=address, language=known_language(attributes.get("language")) or language)
        for name, attributes in extra
        if name == "podcast:transcript" and attributes.get("type") in _TIMED_TYPES
        if (address := _address(base, attributes.get("url")))
    ]
    description = _text(item, "summary", MAX_DESCRIPTION)
    return Entry(
        media_url=canonical_url(media_url),
        title=_text(item, "title", MAX_TITLE) or title_from_url(media_url),
        guid=item.get("id") or "",
        page_url=page_url,
        description=plain_text(description) if "media_player" in item else description,  # Vimeo escapes it twice.
        channel=channel,
        language=language,
        published_at=parse_date(dict.get(item, "published") or dict.get(item, "updated")),
        captions=captions[:5],
    )
