"""YouTube channels and playlists, through their Atom feeds and YouTube's hub."""

import re
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

from app.adapters.web.sites import guarded_extractor
from app.agents.discover.entries import Entry, newest_first
from app.agents.discover.kinds import Batch, Kind, OlderPage, Reading, Recognised, SourceClient
from app.agents.discover.playlists import PlaylistReader
from app.agents.discover.polling import fetch_feed, read_feed
from app.errors import JobError, UserError
from app.models.messages import Source
from app.runtime.native import Meter
from app.settings import Settings

_CHANNEL = r"(UC[\w-]{22})"
# A page also names the channels that it recommends, so only these places count.
_OWN_CHANNEL = re.compile(
    rf'(?:videos\.xml\?channel_id=|rel="canonical" href="[^"]*/channel/|"externalId":"){_CHANNEL}'
)
_FEED_ENTRIES = 15
_PAGE, _OVERLAP = 1000, 20  # A deletion moves the rest up.
_LONGEST_PLAYLIST = 5000  # YouTube's own limit.
_POLLS_A_LISTING = 15  # A listing costs a request for each hundred videos.
_MAX_PAGE_BYTES = 8_000_000
_DECLINE_CONSENT = {"Cookie": "SOCS=CAI"}  # Or a consent page comes in place of the channel's.


async def recognise(url: str, client: SourceClient) -> Recognised | None:
    parts = urlsplit(url)
    site = client.settings.discover.youtube_url
    bare = url.removeprefix("https://")
    is_bare_name = re.fullmatch(rf"@[\w.-]+|{_CHANNEL}", bare)
    is_on_youtube = f".{parts.hostname}".endswith((".youtube.com", ".youtu.be")) or url.startswith(f"{site}/")
    if not is_bare_name and not is_on_youtube:
        return None
    query = {name: values[0] for name, values in parse_qs(parts.query).items() if re.fullmatch(r"[\w-]+", values[0])}
    path = f"/{bare}" if is_bare_name else parts.path
    channel_path = f"/{query['channel_id']}" if "channel_id" in query else path
    if playlist := query.get("list") or query.get("playlist_id"):
        wanted = f"playlist_id={playlist}"
    elif channel := re.match(rf"(?:/channel)?/{_CHANNEL}", channel_path):
        wanted = f"channel_id={channel[1]}"
    elif "user" in query:
        wanted = f"user={query['user']}"
    elif name := re.match(r"/@[^/]+|/(?:c|user)/[^/]+", path):
        page = await client.web.get(site + name[0], _MAX_PAGE_BYTES, _DECLINE_CONSENT)
        own = _OWN_CHANNEL.search(page.body.decode(errors="replace"))
        if own is None:
            raise UserError("YouTube's page does not say which channel that is. Use its /channel/UC... address.")
        wanted = f"channel_id={own[1]}"
    else:
        raise UserError("That is not a YouTube channel or playlist. Add a single one as a video.")
    address = f"{site}/feeds/videos.xml?{wanted}"
    title = ""
    with suppress(JobError):  # Healthy channels answer 404 for hours at a time.
        title = (await fetch_feed(client, address)).feed.title
    return Recognised(address, title)


def hub(source: Source, settings: Settings) -> tuple[str, str] | None:
    """The feed does not name it."""
    config = settings.discover
    query = urlsplit(source.url).query
    if not query.startswith("channel_id="):
        return None
    return config.youtube_hub, f"{config.youtube_url}{config.youtube_topic_path}?{query}"


def _is_hand_ordered(source: Source) -> bool:
    """Such a playlist's feed has its first entries, not its newest. One of uploads, with UU in front, is by date."""
    query = urlsplit(source.url).query
    return query.startswith("playlist_id=") and not query.startswith("playlist_id=UU")


async def read(reading: Reading) -> AsyncGenerator[Batch]:
    cursor = reading.cursor
    if _is_hand_ordered(cursor.source) and time.time() >= float(cursor.position.get("list_at", 0)):
        for batch in await _read_playlist(reading):
            yield batch
    else:
        yield _from_feed(await read_feed(reading), cursor.position.get("list_warning"))


def _from_feed(batch: Batch, list_warning: str | None) -> Batch:
    count_beyond = None if len(batch.entries) >= _FEED_ENTRIES else 0
    return replace(batch, count_beyond=count_beyond, warning=list_warning or batch.warning)


async def _read_playlist(reading: Reading) -> list[Batch]:
    """The feed and the whole list. Either will do while the other fails."""
    cursor = reading.cursor
    feed = None
    with suppress(JobError):
        feed = await read_feed(reading, afresh=True)
    position = dict(feed.position if feed and feed.position else cursor.position)
    position["list_at"] = str(time.time() + _POLLS_A_LISTING * reading.client.settings.discover.interval_s)
    try:
        entries, hidden = await _whole_playlist(cursor.source, reading.client, feed.entries if feed else [])
    except JobError as error:
        if feed is None:
            raise
        position["list_warning"] = f"Only its first {_FEED_ENTRIES} videos can be seen. {error.detail}"
        return [_from_feed(replace(feed, position=position), position["list_warning"])]
    warning = f"Left out, as private or deleted: {hidden} of its videos." if hidden else None
    position |= {"listed": "yes", "list_warning": warning or ""}
    whole = Batch(entries, position=position, warning=warning, is_first_sight="listed" not in cursor.position)
    return [feed, whole] if feed and cursor.last_success_at else [whole]


async def _whole_playlist(source: Source, client: SourceClient, in_feed: list[Entry]) -> tuple[list[Entry], int]:
    """Newest first, and how many are hidden. Only the feed has dates, and those show which way the list runs."""
    listed, count = await _list(source, client, 0, _LONGEST_PLAYLIST)
    by_id = {entry.video_id: entry for entry in [*listed, *in_feed]}
    return newest_first(list(by_id.values()), grows_at_end=True), count - len(listed)


async def older(source: Source, page: str, client: SourceClient) -> OlderPage:
    if _is_hand_ordered(source):
        in_feed = []
        with suppress(JobError):
            in_feed = (await fetch_feed(client, source.url)).feed.entries
        entries, _ = await _whole_playlist(source, client, in_feed)
        return OlderPage(entries, None)
    skip = int(page or 0)
    entries, listed = await _list(source, client, skip, _PAGE)
    return OlderPage(entries, str(skip + _PAGE - _OVERLAP) if listed == _PAGE else None)


async def _list(source: Source, client: SourceClient, skip: int, count: int) -> tuple[list[Entry], int]:
    """A channel's uploads are the playlist whose ID has UU for its UC."""
    ((kind, (name,)),) = parse_qs(urlsplit(source.url).query).items()
    paths = {"playlist_id": f"playlist?list={name}", "channel_id": f"playlist?list=UU{name[2:]}"}
    url = f"{client.settings.discover.youtube_url}/{paths.get(kind, f'user/{name}/videos')}"
    async with guarded_extractor(client.web, client.settings.fetch) as extractor:
        return await client.listers.call(Meter(), PlaylistReader.read, url, extractor, skip, count)


KIND = Kind("youtube", 10, recognise, read, older, hub=hub)
