"""PeerTube instances, channels and accounts, through the REST API."""

import re
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

from app.agents.discover.entries import Entry, as_broadcast, parse_date
from app.agents.discover.kinds import Batch, Kind, OlderPage, Reading, Recognised, SourceClient
from app.agents.discover.rechecks import Rechecks
from app.errors import JobError
from app.models import clock
from app.models.languages import known_language
from app.models.messages import Gap, Source
from app.models.text import MAX_DESCRIPTION, one_line, web_url

_PAGE, _OVERLAP, _MOST_PAGES = 100, 20, 5
_PUBLIC = 1
_PUBLISHED = 1  # For a live video, on the air. Public lists have no other state, and may not name it.
_OWNERS = {"c": "video-channels", "video-channels": "video-channels", "a": "accounts", "accounts": "accounts"}


async def recognise(url: str, client: SourceClient) -> Recognised | None:
    path = urlsplit(url).path.removeprefix("/api/v1").rstrip("/")
    if owner := re.fullmatch(r"/(c|video-channels|a|accounts)/([^/]+)(/videos|/video-channels)?", path):
        address, title = urljoin(url, f"/api/v1/{_OWNERS[owner[1]]}/{owner[2]}/videos"), owner[2]
    elif re.fullmatch(r"(/home|/videos(/(local|browse|recently-added|trending|overview))?)?", path):
        address, title = urljoin(url, "/api/v1/videos"), urlsplit(url).hostname or ""
    else:
        return None
    with suppress(JobError):
        match await client.web.json(f"{address}?count=1"):
            case {"data": list()}:
                return Recognised(address, title)
    return None


async def read(reading: Reading) -> AsyncGenerator[Batch]:
    cursor, rechecks = reading.cursor, Rechecks(reading)
    address = cursor.source.url
    found: dict[str, Entry] = {}
    gap = None
    for start in range(0, _PAGE * _MOST_PAGES, _PAGE):
        is_first_poll = cursor.last_success_at is None
        items, count_beyond = await _list(reading.client, address, start, counted=is_first_poll)
        page = {item["uuid"]: entry for item in items if (entry := _entry(item, address))}
        found |= page
        oldest = list(page.values())[-_OVERLAP:]
        is_before_adding = any(entry.published_at and entry.published_at < cursor.source.added_at for entry in oldest)
        if len(items) < _PAGE or is_first_poll or is_before_adding or await reading.knows_any(oldest):
            break
    else:
        reason = f"More than {_PAGE * _MOST_PAGES} videos were new."
        gap = Gap(start=cursor.last_success_at or cursor.source.added_at, end=clock.now(), reason=reason)
    for uuid, entry in reversed(found.items()):
        rechecks.listed(uuid, [entry])
    changes = await rechecks.run(urljoin(address, "/api/v1/videos"), lambda _: False)
    yield Batch(list(found.values()), changes, rechecks.position, gap, count_beyond)


async def older(source: Source, page: str, client: SourceClient) -> OlderPage:
    """Pages overlap, since a deletion moves the rest up."""
    start = int(page or 0)
    items, count_beyond = await _list(client, source.url, start, counted=True)
    entries = [entry for item in items if (entry := _entry(item, source.url))]
    return OlderPage(entries, None if count_beyond == 0 else str(start + _PAGE - _OVERLAP), count_beyond)


async def _list(client: SourceClient, address: str, start: int, *, counted: bool) -> tuple[list[Any], int | None]:
    """And how many come after them. Counting is slow on a large instance."""
    query = f"?sort=-publishedAt&start={start}&count={_PAGE}{'' if counted else '&skipCount=true'}"
    scope = "&isLocal=true" if address.endswith("/v1/videos") else ""  # Or it lists the whole federation.
    answer = await client.web.json(address + query + scope)
    items, total = answer["data"], answer.get("total")
    if len(items) < _PAGE:
        return items, 0
    return items, max(0, total - start - len(items)) if isinstance(total, int) else None


def _entry(item: Any, address: str) -> Entry | None:
    if item.get("isLive") and (item.get("state") or {}).get("id", _PUBLISHED) != _PUBLISHED:
        return None
    if item.get("privacy", {}).get("id", _PUBLIC) != _PUBLIC:
        return None
    if not re.fullmatch(r"[0-9a-fA-F-]{36}", str(item.get("uuid"))):
        return None
    here = urljoin(address, f"/videos/watch/{item['uuid']}")
    page_url = web_url(item.get("url")) or here
    entry = Entry(
        media_url=here,
        identity=page_url,
        title=one_line(item.get("name") or item["uuid"]),
        guid=item["uuid"],
        page_url=page_url,
        description=one_line(item.get("truncatedDescription") or item.get("description") or "", MAX_DESCRIPTION),
        channel=one_line((item.get("channel") or {}).get("displayName") or ""),
        language=known_language((item.get("language") or {}).get("id")),
        published_at=parse_date(item.get("publishedAt")),
    )
    return as_broadcast(entry) if item.get("isLive") else entry


KIND = Kind("peertube", 20, recognise, read, older)
