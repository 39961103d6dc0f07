"""Fetches a feed, and follows it to its new address. The old one is given up only for one that works."""

from dataclasses import dataclass

from app.adapters.web.client import Document
from app.agents.discover.feeds import Feed
from app.agents.discover.kinds import SourceClient
from app.errors import JobError
from app.models.addresses import public_url
from app.models.ids import address_id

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
