"""Polling a feed document, for each kind of source that has one."""

from collections.abc import AsyncGenerator

from app.agents.discover.feeds import Feed, newest_first
from app.agents.discover.kinds import Batch, Reading, SourceClient
from app.errors import PermanentError
from app.models import clock
from app.models.ids import digest
from app.models.messages import Gap

# A feed this long in which nothing is known has probably dropped entries since the last poll.
_FULL_FEED = 10


def refuse_if_blocked(feed: Feed) -> None:
    if feed.is_blocked:
        raise PermanentError("blocked", "The feed asks not to be indexed, with podcast:block or itunes:block.")


async def fetch_feed(client: SourceClient, url: str) -> Feed:
    document = await client.web.get(url, client.settings.discover.max_feed_mb * 1e6)
    return await client.parse_feed(document.body, document.url, document.headers.get("Content-Type", ""))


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
    yield Batch(newest_first(feed.entries), feed.changes, position, gap)
