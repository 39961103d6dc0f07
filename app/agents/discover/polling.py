"""Polling a feed document, and following it to a new address. The old one is given up only for one that works."""

import time
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass

from app.adapters.web.client import Document
from app.agents.discover.feeds import MAX_ENTRIES, Feed
from app.agents.discover.kinds import Batch, OlderPage, Reading, SourceClient
from app.errors import JobError, PermanentError, TransientError
from app.models import clock
from app.models.addresses import current_url, public_url
from app.models.ids import address_id, digest
from app.models.messages import Gap, Source

# A feed this long in which nothing is known has probably dropped entries since the last poll.
_FULL_FEED = 10
_READER_VERSION = "2"  # Raise it when more is read from a feed, so that unchanged ones are read again.
_POLLS_BETWEEN_MOVE_TRIES = 5
_MOST_MOVES = 5


@dataclass(frozen=True)
class FetchedFeed:
    url: str  # As it was asked for.
    document: Document
    feed: Feed

    @property
    def moved_to(self) -> str | None:
        if self.document.permanent_url != self.url:
            return self.document.permanent_url
        # Feeds keep the tag after they arrive, and a member's feed may name itself without the member's token.
        own_names = (address_id(self.url), address_id(public_url(self.url)))
        new_url = self.feed.new_url
        return new_url if new_url and address_id(new_url) not in own_names else None


async def parsed(client: SourceClient, url: str, document: Document, skip: int = 0) -> FetchedFeed:
    feed = await client.parse_feed(document.body, document.url, document.headers.get("Content-Type", ""), skip)
    return FetchedFeed(url, document, feed.with_login(url))


async def fetch_feed(client: SourceClient, url: str, skip: int = 0) -> FetchedFeed:
    document = await client.web.get(url, client.settings.discover.max_feed_mb * 1e6)
    return await parsed(client, url, document, skip)


async def follow_moves(client: SourceClient, start: FetchedFeed) -> tuple[FetchedFeed, str | None]:
    """The feed at its last working address, and why it went no further if it names another.

    Even a redirect's target is asked for afresh, since it may have answered only because of a cookie on the way.
    """
    current = start
    visited = {start.url}
    while target := current.moved_to:
        if target in visited or len(visited) > _MOST_MOVES:
            return start, "It says that it has moved, but its new addresses lead on without end."
        visited.add(target)
        try:
            moved = await fetch_feed(client, target)
        except JobError as error:
            return current, f"It says that it has moved, but its new address does not work. {error.detail}"
        if moved.feed.is_cut_short or (current.feed.entries and not moved.feed.entries):
            return current, "It says that it has moved, but the feed at its new address is empty or breaks off."
        current = moved
    return current, None


def refuse_if_blocked(feed: Feed) -> None:
    if feed.is_blocked:
        raise PermanentError("blocked", "The feed asks not to be indexed, with podcast:block or itunes:block.")


async def older_in_feed(source: Source, page: str, client: SourceClient) -> OlderPage:
    """RFC 5005's pages and archives. A page's name is how many entries to skip, and the document's address."""
    skipped, _, url = page.partition(" ")
    skip, url = int(skipped or 0), url or current_url(source)
    fetched = await fetch_feed(client, url, skip)
    feed = fetched.feed.with_login(current_url(source))
    refuse_if_blocked(feed)
    if feed.is_cut_short:
        raise TransientError("cut_short", "A page of the feed breaks off before its end.")
    following = f"0 {feed.next_url}" if feed.next_url and feed.next_url != url else None
    if feed.count_cut:
        following = f"{skip + MAX_ENTRIES} {url}"
    return OlderPage(feed.entries, following, _count_beyond(feed))


def _count_beyond(feed: Feed) -> int | None:
    return None if feed.next_url else feed.count_cut


async def poll_feed(reading: Reading) -> AsyncGenerator[Batch]:
    yield await read_feed(reading)


async def read_feed(reading: Reading, *, afresh: bool = False) -> Batch:
    """Unless `afresh`, the batch is empty if the feed has not changed."""
    cursor = reading.cursor
    client = reading.client
    url = current_url(cursor.source)
    position = dict(cursor.position)
    is_new_reader = position.get("reader") != _READER_VERSION
    is_move_due = time.time() > float(position.get("try_move_at") or "inf")
    document = await _get_if_changed(client, url, {} if afresh or is_new_reader or is_move_due else position)
    if document is None:
        return Batch()
    fetched, why_not_moved = await follow_moves(client, await parsed(client, url, document))
    feed = fetched.feed
    refuse_if_blocked(feed)
    if feed.is_cut_short and cursor.last_success_at is None:  # The rest would later be taken for new, without bound.
        raise PermanentError("cut_short", "The feed breaks off before its end.")

    # A feed that was cut short must be read again, even if it has not changed.
    position |= {name: "" if feed.is_cut_short else value for name, value in _validators(fetched.document).items()}
    next_try_s = time.time() + _POLLS_BETWEEN_MOVE_TRIES * client.settings.discover.interval_s
    position |= {"reader": _READER_VERSION, "try_move_at": str(next_try_s) if why_not_moved else ""}
    if feed.hub:
        position |= {"hub": feed.hub, "topic": feed.self_url or fetched.url}
    has_moved = fetched.url != url
    is_all_new = cursor.last_success_at is not None and not await reading.knows_any(feed.entries)
    is_unchanged = position["body"] == cursor.position.get("body")
    is_first_sight = is_new_reader and (is_unchanged or not cursor.videos_found)
    gap = None
    if cursor.last_success_at and is_all_new and len(feed.entries) >= _FULL_FEED and not (has_moved or is_first_sight):
        reason = "Every entry was new, so some may have been missed."
        gap = Gap(start=cursor.last_success_at, end=clock.now(), reason=reason)
    return Batch(
        feed.entries,
        feed.changes,
        position,
        gap,
        _count_beyond(feed),
        warning=" ".join(filter(None, [why_not_moved, _shortfall(feed)])) or None,
        moved_to=fetched.url if has_moved else None,
        is_first_sight=is_first_sight,
    )


def _validators(document: Document) -> dict[str, str]:
    return {
        "etag": document.headers.get("ETag", ""),
        "modified": document.headers.get("Last-Modified", ""),
        "body": digest(document.body),
        "address": digest(document.permanent_url),
    }


async def _get_if_changed(client: SourceClient, url: str, known: Mapping[str, str]) -> Document | None:
    """A new permanent redirect is a change, even to the same bytes."""
    max_bytes = client.settings.discover.max_feed_mb * 1e6
    conditions = {"If-None-Match": known.get("etag"), "If-Modified-Since": known.get("modified")}
    headers = {name: value for name, value in conditions.items() if value and value.isascii()}
    document = await client.web.get(url, max_bytes, headers)
    now = _validators(document)
    if document.status != 304 and now["body"] != known.get("body"):
        return document
    if now["address"] == known.get("address"):
        return None
    return await client.web.get(url, max_bytes)


def _shortfall(feed: Feed) -> str | None:
    if feed.is_cut_short:
        return "The feed breaks off before its end, so entries may be missing."
    if not feed.count_without_media:
        return None
    if not feed.entries:
        return "None of its entries has audio or video."
    total = len(feed.entries) + feed.count_cut + feed.count_without_media
    return f"No audio or video was found in {feed.count_without_media:,} of its {total:,} entries."
