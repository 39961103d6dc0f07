"""RSS, Atom, Media RSS and podcast documents to entries."""

import html
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urljoin, urlsplit

import feedparser

from app.agents.discover.entries import Entry, PresenceChange, parse_date
from app.agents.discover.renditions import Rendition, best_rendition
from app.errors import PermanentError
from app.models.ids import PEERTUBE_WATCH_PATH, address_id, canonical_url
from app.models.languages import known_language
from app.models.messages import CaptionTrack
from app.models.text import MAX_DESCRIPTION, MAX_TITLE, one_line, plain_text, title_from_url, web_url

MAX_ENTRIES = 5000
_TAG = re.compile(r"<(/?[\w:.-]++)([^<>]*+)>([^<]*)")
_ATTRIBUTE = re.compile(r"""\s([\w:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
# A short CDATA section may be a block's value. A longer one is prose, whose tags are not the feed's.
_CDATA_OR_COMMENT = re.compile(r"<!\[CDATA\[(?:(\w{2,4})|.*?)(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)", re.DOTALL)
_Elements = list[tuple[str, dict[str, str]]]  # Each one's name and attributes.
_TIMED_TYPES = ("text/vtt", "application/x-subrip", "application/srt", "text/srt", "application/json")


@dataclass(frozen=True)
class Feed:
    title: str
    entries: list[Entry]
    changes: list[PresenceChange]
    hub: str | None
    self_url: str | None
    is_blocked: bool
    is_cut_short: bool
    next_url: str | None  # Of its older entries.
    count_cut: int  # Older entries that are in this document, past the limit.
    count_without_media: int


def tags(markup: str) -> Iterator[tuple[str, dict[str, str], str]]:
    """Each tag's name, attributes and following text, however ill-formed the document."""
    for found in _TAG.finditer(markup):
        name, written, text = found.groups()
        pairs = _ATTRIBUTE.findall(written)
        attributes = {key.lower(): html.unescape(double or single) for key, double, single in pairs}
        yield name.lower(), attributes, text


@dataclass
class _Extensions:
    """The repeated and nested elements that feedparser keeps only the last of."""

    items: list[_Elements] = field(default_factory=list)
    blocks: dict[str, bool] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    is_closed: bool = False

    def read(self, text: str) -> "_Extensions":
        in_item = False
        bare = _CDATA_OR_COMMENT.sub(lambda found: found[1] or "", text)
        for name, attributes, following in tags(bare):
            local_name = name.rpartition(":")[2].lstrip("/")
            if name.startswith("/") and local_name in ("rss", "feed", "rdf"):
                self.is_closed = True
            if name in ("item", "entry", "/item", "/entry"):
                in_item = not name.startswith("/")
                if in_item:
                    self.items.append([])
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
        for scope in ("saidwhen", "all", "itunes:block"):
            if scope in self.blocks:
                return self.blocks[scope]
        return False


class FeedReader:
    def read(self, body: bytes, url: str, content_type: str = "", skip: int = 0) -> Feed:
        # A live item is no episode, and feedparser would take its title for the channel's.
        body = re.sub(rb"<podcast:liveItem\b.*?(?:</podcast:liveItem>|\Z)", b"", body, flags=re.DOTALL).lstrip()
        headers = {"content-type": content_type if "charset" in content_type else "application/xml"}
        # Given bytes, feedparser would open them as a path if they are one.
        parsed = feedparser.parse(
            io.BytesIO(body), response_headers=headers, sanitize_html=False, resolve_relative_uris=False
        )
        if not parsed.get("version") and not parsed.entries:
            raise PermanentError("not_a_feed", "The address does not give an RSS or Atom feed.")
        extensions = _Extensions().read(body.decode(parsed.get("encoding") or "utf-8", errors="replace"))
        items = extensions.items
        if len(items) != len(parsed.entries):  # There is no telling which entry each belongs to.
            items = [[]] * len(parsed.entries)
        title = _text(parsed.feed, "title", MAX_TITLE)
        language = known_language(parsed.feed.get("language"))
        found = (_entry(item, extra, url, title, language) for item, extra in zip(parsed.entries, items, strict=True))
        entries = [entry for entry in found if entry]
        count = len(entries)
        if skip or count > MAX_ENTRIES:
            entries = newest_first(entries)[skip : skip + MAX_ENTRIES]
        links = {link.get("rel"): _address(url, link.get("href")) for link in parsed.feed.get("links", ())}
        return Feed(
            title=title,
            entries=entries,
            changes=[_deletion(ref) for ref in extensions.deleted],
            hub=links.get("hub"),
            self_url=links.get("self"),
            is_blocked=extensions.is_blocked,
            is_cut_short=not extensions.is_closed,
            next_url=links.get("next") or links.get("prev-archive"),
            count_cut=max(0, count - skip - MAX_ENTRIES),
            count_without_media=len(parsed.entries) - count,
        )


def newest_first(entries: list[Entry]) -> list[Entry]:
    """By date if every entry has one, and otherwise as listed."""
    dated = [(entry.published_at, entry) for entry in entries if entry.published_at]
    if len(dated) < len(entries):
        return entries
    dated.sort(key=lambda pair: pair[0], reverse=True)
    return [entry for _, entry in dated]


def _deletion(ref: str) -> PresenceChange:
    youtube_id = ref.removeprefix("yt:video:")
    return PresenceChange(ref, address_id(_watch_url(youtube_id)))


def _watch_url(youtube_id: str) -> str:
    return f"https://www.youtube.com/watch?v={youtube_id}"


def _address(base: str, reference: str | None) -> str | None:
    reference = (reference or "").strip()
    if not reference:
        return None
    try:
        return web_url(urljoin(base, reference))
    except ValueError:
        return None


def _text(element: Any, name: str, limit: int) -> str:
    value = element.get(name) or ""
    kind = element.get(f"{name}_detail", {}).get("type", "text/html")
    return one_line(value, limit) if kind == "text/plain" else plain_text(value, limit)


def _renditions(item: Any, extra: _Elements) -> list[Rendition]:
    renditions = [Rendition(found.get("href"), found) for found in item.get("enclosures", ())]
    renditions += [Rendition(found.get("url"), found) for found in item.get("media_content", ())]
    alternative: dict[str, str] = {}
    for name, attributes in extra:
        if name == "podcast:alternateenclosure":
            alternative = attributes
        elif name == "podcast:source" and alternative.get("rel", "default") in ("default", "alternate"):
            renditions.append(Rendition(attributes.get("uri"), alternative))
    return renditions


def _captions(extra: _Elements, base: str, language: str | None) -> list[CaptionTrack]:
    tracks = []
    for name, attributes in extra:
        if name != "podcast:transcript" or attributes.get("type") not in _TIMED_TYPES:
            continue
        if address := _address(base, attributes.get("url")):
            track_language = known_language(attributes.get("language")) or language
            tracks.append(CaptionTrack(url=address, language=track_language))
    return tracks


def _entry(item: Any, extra: _Elements, base: str, channel: str, language: str | None) -> Entry | None:
    pages = (link.get("href") for link in item.get("links", ()) if link.get("rel") == "alternate")
    page_url = _address(base, next(pages, None))
    renditions = _renditions(item, extra)
    usable = []
    for rendition in renditions:
        if address := _address(base, rendition.url):
            usable.append(Rendition(address, rendition.attributes))
    has_player = "media_player" in item
    is_video = has_player or any(rendition.is_said_to_be_video for rendition in renditions)
    media_url = best_rendition(usable, language)
    if youtube_id := item.get("yt_videoid"):
        media_url = page_url = web_url(_watch_url(youtube_id))
        channel = one_line(item.get("author") or channel)
    elif page_url and PEERTUBE_WATCH_PATH.match(urlsplit(page_url).path):
        media_url = page_url  # The smallest file that its feed lists may have no sound. Its API says which do.
    elif media_url is None and is_video:
        media_url = page_url or _address(base, item.get("media_player", {}).get("url"))
    if media_url is None:
        return None
    description = _text(item, "summary", MAX_DESCRIPTION)
    if has_player:
        description = plain_text(description)  # Vimeo escapes it twice.
    return Entry(
        media_url=canonical_url(media_url),
        title=_text(item, "title", MAX_TITLE) or title_from_url(media_url),
        guid=item.get("id") or "",
        page_url=page_url,
        description=description,
        channel=channel,
        language=language,
        published_at=parse_date(dict.get(item, "published") or dict.get(item, "updated")),
        captions=_captions(extra, base, language)[:5],
    )
