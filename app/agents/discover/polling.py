"""Polling a feed document, for each kind of source that has one."""

from collections.abc import AsyncGenerator

from app.agents.discover.feeds import MAX_ENTRIES, Feed, newest_first
from app.agents.discover.kinds import Batch, OlderPage, Reading, SourceClient
from app.errors import PermanentError, TransientError
from app.models import clock
from app.models.ids import digest
from app.models.messages import Gap, Source

# A feed this long in which nothing is known has probably dropped entries since the last poll.
_FULL_FEED = 10


def refuse_if_blocked(feed: Feed) -> None:
    if feed.is_blocked:
        raise PermanentError("blocked", "The feed asks not to be indexed, with podcast:block or itunes:block.")


async def fetch_feed(client: SourceClient, url: str, skip: int = 0) -> Feed:
    document = await client.web.get(url, client.settings.discover.max_feed_mb * 1e6)
    return await client.parse_feed(document.body, document.url, document.headers.get("Content-Type", ""), skip)


async def older_in_feed(source: Source, page: str, client: SourceClient) -> OlderPage:
    """RFC 5005's pages and archives. A page's name is how many entries to skip, and the document's address."""
    skipped, _, url = page.partition(" ")
    skip, url = int(skipped or 0), url or source.url
    feed = await fetch_feed(client, url, skip)
    refuse_if_blocked(feed)
    if feed.is_cut_short:
        raise TransientError("cut_short", "A page of the feed breaks off before its end.")
    following = f"0 {feed.next_url}" if feed.next_url and feed.next_url != url else None
    if feed.count_cut:
        following = f"{skip + MAX_ENTRIES} {url}"
    return OlderPage(newest_first(feed.entries), following, _count_beyond(feed))


def _count_beyond(feed: Feed) -> int | None:
    return None if feed.next_url else feed.count_cut


async def poll_feed(reading: Reading) -> AsyncGenerator[Batch]:
    cursor = reading.cursor
    client = reading.client
    position = dict(cursor.position)
    validators = {"If-None-Match": position.get("etag"), "If-Modified-Since": position.get("modified")}
    headers = {name: value for name, value in validators.items() if value and value.isascii()}
    document = await client.web.get(cursor.source.url, client.settings.discover.max_feed_mb * 1e6, headers)
    body_hash = digest(document.body)
    if document.status == 304 or body_hash == position.get("body"):
        yield Batch()
        return
    feed = await client.parse_feed(document.body, document.url, document.headers.get("Content-Type", ""))
    refuse_if_blocked(feed)
    if feed.is_cut_short and cursor.last_success_at is None:  # The rest would later be taken for new, without bound.
        raise PermanentError("cut_short", "The feed breaks off before its end.")
    kept = {"etag": document.headers.get("ETag"), "modified": document.headers.get("Last-Modified"), "body": body_hash}
    for name, value in kept.items():
        # A feed that was cut short must be read again, even if it has not changed.
        position[name] = value if value and not feed.is_cut_short else ""
    if feed.hub:
        position |= {"hub": feed.hub, "topic": feed.self_url or cursor.source.url}
    gap = None
    if cursor.last_success_at and len(feed.entries) >= _FULL_FEED and not await reading.knows_any(feed.entries):
        reason = "Every entry was new, so some may have been missed."
        gap = Gap(start=cursor.last_success_at, end=clock.now(), reason=reason)
    has_no_media = feed.count_without_media and not feed.entries
    warning = "None of its entries has audio or video." if has_no_media else None
    yield Batch(newest_first(feed.entries), feed.changes, position, gap, _count_beyond(feed), warning)
