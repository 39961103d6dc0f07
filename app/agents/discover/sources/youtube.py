"""YouTube channels and playlists, through their Atom feeds and YouTube's hub."""

import re
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

from app.adapters.web.sites import guarded_extractor
from app.agents.discover.kinds import Batch, Kind, OlderPage, Reading, SourceClient
from app.agents.discover.playlists import PlaylistReader
from app.agents.discover.polling import fetch_feed, poll_feed
from app.errors import JobError, UserError
from app.models.messages import Source
from app.runtime.native import Meter

_CHANNEL = r"(UC[\w-]{22})"
# A page also names the channels that it recommends, so only these places count.
_OWN_CHANNEL = re.compile(
    rf'(?:videos\.xml\?channel_id=|rel="canonical" href="[^"]*/channel/|"externalId":"){_CHANNEL}'
)
_FEED_ENTRIES = 15
_PAGE, _OVERLAP = 1000, 20  # A deletion moves the rest up.
_MAX_PAGE_BYTES = 8_000_000
_DECLINE_CONSENT = {"Cookie": "SOCS=CAI"}  # Or a consent page comes in place of the channel's.


async def recognise(url: str, client: SourceClient) -> tuple[str, str] | None:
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
        title = (await fetch_feed(client, address)).title
    return address, title


async def read(reading: Reading) -> AsyncGenerator[Batch]:
    config = reading.client.settings.discover
    query = urlsplit(reading.cursor.source.url).query
    async for batch in poll_feed(reading):
        if batch.position is not None and query.startswith("channel_id="):  # The feed does not name its hub.
            hub = {"hub": config.youtube_hub, "topic": f"{config.youtube_url}{config.youtube_topic_path}?{query}"}
            batch = replace(batch, position={**batch.position, **hub})
        yield replace(batch, count_beyond=None) if len(batch.entries) >= _FEED_ENTRIES else batch


async def older(source: Source, page: str, client: SourceClient) -> OlderPage:
    """A channel's uploads are the playlist whose ID has UU for its UC."""
    ((kind, (name,)),) = parse_qs(urlsplit(source.url).query).items()
    paths = {"playlist_id": f"playlist?list={name}", "channel_id": f"playlist?list=UU{name[2:]}"}
    url = f"{client.settings.discover.youtube_url}/{paths.get(kind, f'user/{name}/videos')}"
    skip = int(page or 0)
    async with guarded_extractor(client.web, client.settings.fetch) as extractor:
        entries, listed = await client.listers.call(Meter(), PlaylistReader.read, url, extractor, skip, _PAGE)
    return OlderPage(entries, str(skip + _PAGE - _OVERLAP) if listed == _PAGE else None)


KIND = Kind("youtube", 10, recognise, read, older)
