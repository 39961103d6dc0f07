"""RSS, Atom, Media RSS and podcasts, by their own address or that of a page that links to them."""

from app.agents.discover import polling
from app.agents.discover.feeds import tags
from app.agents.discover.kinds import Kind, Recognised, SourceClient
from app.errors import JobError, PermanentError, UserError
from app.models.addresses import with_login
from app.models.text import linked_url

_FEED_TYPES = ("application/rss+xml", "application/atom+xml")
_MOST_LINKS = 5


async def recognise(url: str, client: SourceClient) -> Recognised | None:
    async with client.web.open(url) as response:
        if response.headers.get("Content-Type", "").startswith(("video/", "audio/")):
            raise UserError("That is one video, not a source of videos. Add it as a video.")
        document = await client.web.document(response, client.settings.discover.max_feed_mb * 1e6)
    try:
        feeds = [await polling.parsed(client, url, document)]
    except PermanentError:
        feeds = await _linked_feeds(document.body.decode(errors="replace"), document.url, client)
    if not feeds:
        return None
    chosen = max(feeds, key=lambda found: bool(found.feed.entries))  # Not the feed of comments.
    current, _ = await polling.follow_moves(client, chosen)
    polling.refuse_if_blocked(current.feed)
    return Recognised(chosen.url, current.feed.title, None if current is chosen else current.url)


async def _linked_feeds(page: str, page_url: str, client: SourceClient) -> list[polling.FetchedFeed]:
    links = (attributes for name, attributes, _ in tags(page) if name == "link" and "href" in attributes)
    references = [link["href"] for link in links if link.get("type", "").lower() in _FEED_TYPES]
    feeds = []
    for address in filter(None, (linked_url(page_url, reference) for reference in references[:_MOST_LINKS])):
        try:
            feeds.append(await polling.fetch_feed(client, with_login(address, page_url)))
        except JobError as error:
            if error.cause == "private_address":
                raise
    return feeds


KIND = Kind("feed", 100, recognise, polling.poll_feed, polling.older_in_feed)
