"""RSS, Atom, Media RSS and podcasts, by their own address or that of a page that links to them."""

from urllib.parse import urljoin

from app.agents.discover.feeds import Feed, tags
from app.agents.discover.kinds import Kind, SourceClient
from app.agents.discover.polling import fetch_feed, older_in_feed, poll_feed, refuse_if_blocked
from app.errors import JobError, PermanentError, UserError

_FEED_TYPES = ("application/rss+xml", "application/atom+xml")
_MOST_LINKS = 5


async def recognise(url: str, client: SourceClient) -> tuple[str, str] | None:
    async with client.web.open(url) as response:
        if response.headers.get("Content-Type", "").startswith(("video/", "audio/")):
            raise UserError("That is one video, not a source of videos. Add it as a video.")
        body = await client.web.body(response, client.settings.discover.max_feed_mb * 1e6)
    try:
        feeds = {url: await client.parse_feed(body, str(response.url), response.headers.get("Content-Type", ""))}
    except PermanentError:
        feeds = await _linked_feeds(body.decode(errors="replace"), str(response.url), client)
    if not feeds:
        return None
    address, feed = max(feeds.items(), key=lambda found: bool(found[1].entries))  # Not the feed of comments.
    refuse_if_blocked(feed)
    return address, feed.title


async def _linked_feeds(page: str, page_url: str, client: SourceClient) -> dict[str, Feed]:
    links = (attributes for name, attributes, _ in tags(page) if name == "link" and "href" in attributes)
    references = [link["href"] for link in links if link.get("type", "").lower() in _FEED_TYPES]
    feeds = {}
    for reference in references[:_MOST_LINKS]:
        address = urljoin(page_url, reference)
        try:
            feeds[address] = await fetch_feed(client, address)
        except JobError as error:
            if error.cause == "private_address":
                raise
    return feeds


KIND = Kind("feed", 100, recognise, poll_feed, older_in_feed)
