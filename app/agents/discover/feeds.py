"""RSS, Atom, Media RSS and podcast documents to entries."""

import html
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

import feedparser

from app.agents.discover.entries import Entry, PresenceChange, as_broadcast, newest_first, parse_date
from app.agents.discover.renditions import Rendition, best_rendition
from app.errors import PermanentError
from app.models.addresses import with_login
from app.models.ids import PEERTUBE_WATCH_PATH, address_id, canonical_url
from app.models.languages import known_language
from app.models.messages import CaptionTrack
from app.models.text import MAX_DESCRIPTION, MAX_TITLE, linked_url, one_line, plain_text, title_from_url, web_url

MAX_ENTRIES = 5000
_TAG = re.compile(r"<(/?[\w:.-]++)([^<>]*+)>([^<]*)")
_ATTRIBUTE = re.compile(r"""\s([\w:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
# A short CDATA section may be a block's value. A longer one is prose, whose tags are not the feed's.
_CDATA_OR_COMMENT = re.compile(r"<!\[CDATA\[(?:(\w{2,4})|.*?)(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)", re.DOTALL)
_LIVE_ITEM = re.compile(rb"<podcast:liveItem\b([^<>]*+)(?:(?<=/)>|>(.*?)(</podcast:liveItem>|\Z))", re.DOTALL)
_ON_AIR = re.compile(rb"""\sstatus\s*=\s*["']live["']""", re.IGNORECASE)
_Elements = list[tuple[str, dict[str, str]]]  # Each one's name and attributes.
_TIMED_TYPES = ("text/vtt", "application/x-subrip", "application/srt", "text/srt", "application/json")


@dataclass(frozen=True)
class Feed:
    title: str
    entries: list[Entry]  # Newest first.
    changes: list[PresenceChange]
    hub: str | None
    self_url: str | None
    is_blocked: bool
    is_cut_short: bool
    next_url: str | None  # Of its older entries.
    count_cut: int  # Older entries that are in this document, past the limit.
    count_without_media: int
    new_url: str | None  # Where it says that it has moved.

    def with_login(self, owner: str) -> "Feed":
        """With the password in `owner` on each address that is to be fetched from the same origin."""

        def signed_in(entry: Entry) -> Entry:
            captions = [track.model_copy(update={"url": with_login(track.url, owner)}) for track in entry.captions]
            is_page = entry.media_url == entry.page_url
            media_url = entry.media_url if is_page else with_login(entry.media_url, owner)
            return replace(entry, media_url=media_url, captions=captions)

        return replace(
            self,
            entries=list(map(signed_in, self.entries)),
            next_url=self.next_url and with_login(self.next_url, owner),
            new_url=self.new_url and with_login(self.new_url, owner),
        )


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
        said = (self.blocks[scope] for scope in ("saidwhen", "all", "itunes:block") if scope in self.blocks)
        return next(said, False)


class FeedReader:
    def read(self, body: bytes, url: str, content_type: str = "", skip: int = 0) -> Feed:
        body = _LIVE_ITEM.sub(_as_item_if_live, body).lstrip()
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
        live = [entry for entry in entries if entry.is_live]
        recorded = newest_first([entry for entry in entries if not entry.is_live])
        links = {link.get("rel"): linked_url(url, link.get("href")) for link in parsed.feed.get("links", ())}
        return Feed(
            title=title,
            entries=[*live, *recorded][skip : skip + MAX_ENTRIES],
            changes=[PresenceChange(ref, address_id(_watch_url(ref))) for ref in extensions.deleted],
            hub=links.get("hub"),
            self_url=links.get("self"),
            is_blocked=extensions.is_blocked,
            is_cut_short=not extensions.is_closed,
            next_url=links.get("next") or links.get("prev-archive"),
            count_cut=max(0, count - skip - MAX_ENTRIES),
            count_without_media=len(parsed.entries) - count,
            new_url=web_url(parsed.feed.get("itunes_new-feed-url") or parsed.feed.get("newlocation")),
        )


def _as_item_if_live(found: re.Match[bytes]) -> bytes:
    """feedparser knows no live items, and would take one's title for the channel's."""
    attributes, content, closing = found.groups()
    if not closing or not _ON_AIR.search(attributes):
        return b""
    return b"<item><podcast:liveItem" + attributes + b"/>" + content + b"</item>"


def _watch_url(youtube_id: str) -> str:
    return f"https://www.youtube.com/watch?v={youtube_id.removeprefix('yt:video:')}"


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


def _stray_renditions(item: Any) -> list[Rendition]:
    """Where feeds put a file that is no enclosure: a link, Atom's content, the GUID, or a player in the text."""
    contents = item.get("content", ())
    renditions = [Rendition(link.get("href"), link) for link in item.get("links", ())]
    renditions += [Rendition(content.get("src"), content) for content in contents]
    renditions.append(Rendition(web_url(item.get("id")), {}))
    for markup in (item.get("summary") or "", *(content.get("value") or "" for content in contents)):
        players = (attributes for name, attributes, _ in tags(markup) if name in ("audio", "video", "source"))
        renditions += [Rendition(player.get("src"), player) for player in players]
    return renditions


def _best(renditions: list[Rendition], base: str, language: str | None, *, picture: bool = False) -> str | None:
    usable = [Rendition(url, one.attributes) for one in renditions if (url := linked_url(base, one.url))]
    return best_rendition(usable, language, picture=picture)


def _episode(item: Any) -> tuple[int, int] | None:
    try:
        return int(item.get("itunes_season") or 0), int(item.get("itunes_episode") or "")
    except ValueError:
        return None


def _captions(extra: _Elements, base: str, language: str | None) -> list[CaptionTrack]:
    tracks = []
    for name, attributes in extra:
        if name != "podcast:transcript" or attributes.get("type") not in _TIMED_TYPES:
            continue
        if address := linked_url(base, attributes.get("url")):
            track_language = known_language(attributes.get("language")) or language
            tracks.append(CaptionTrack(url=address, language=track_language))
    return tracks


def _entry(item: Any, extra: _Elements, base: str, channel: str, language: str | None) -> Entry | None:
    pages = (link.get("href") for link in item.get("links", ()) if link.get("rel") == "alternate")
    page_url = linked_url(base, next(pages, None))
    renditions = _renditions(item, extra)
    has_player = "media_player" in item
    is_video = has_player or any(rendition.is_said_to_be_video for rendition in renditions)
    media_url = _best(renditions, base, language)
    if youtube_id := item.get("yt_videoid"):
        media_url = page_url = web_url(_watch_url(youtube_id))
        channel = one_line(item.get("author") or channel)
    elif page_url and PEERTUBE_WATCH_PATH.match(urlsplit(page_url).path):
        media_url = page_url  # The smallest file that its feed lists may have no sound. Its API says which do.
    elif media_url is None and is_video:
        media_url = page_url or linked_url(base, item.get("media_player", {}).get("url"))
    elif media_url is None and page_url and canonical_url(page_url).startswith(_watch_url("")):
        media_url = page_url
    elif media_url is None:
        media_url = _best(_stray_renditions(item), base, language)
        page_url = None if page_url == media_url else page_url
    if media_url is None:
        return None
    description = _text(item, "summary", MAX_DESCRIPTION)
    if has_player:
        description = plain_text(description)  # Vimeo escapes it twice.
    entry = Entry(
        media_url=canonical_url(media_url),
        title=_text(item, "title", MAX_TITLE) or title_from_url(media_url),
        guid=item.get("id") or "",
        page_url=page_url,
        description=description,
        channel=channel,
        language=language,
        published_at=parse_date(dict.get(item, "published") or dict.get(item, "updated")),
        captions=_captions(extra, base, language)[:5],
        episode=_episode(item),
        picture_url=_best(renditions, base, language, picture=True),
    )
    live = dict(extra).get("podcast:liveitem")
    return entry if live is None else as_broadcast(replace(entry, published_at=parse_date(live.get("start"))))
