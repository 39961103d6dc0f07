"""The Bluesky firehose, through Jetstream in either of its wire formats."""

import asyncio
import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from app.adapters.web import bluesky
from app.adapters.web.guard import connection_order, port_of
from app.agents.discover.entries import Action, Entry, PresenceChange, parse_date
from app.agents.discover.kinds import Batch, Kind, Reading, Recognised, SourceClient
from app.errors import JobError, TransientError
from app.models import clock
from app.models.ids import address_id
from app.models.languages import known_language
from app.models.messages import Gap
from app.models.text import MAX_DESCRIPTION, one_line, title_from_url

_DEFAULT = "wss://jetstream.us-east.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents"
_BATCH_S = 0.5
_REWIND_US = 3_000_000  # Events are not strictly in time order.
_LOOKUP_TIMEOUT_S = 2
_OLD_US = 86_400_000_000
_TID = re.compile("[2-7ab][2-7a-z]{12}")
_TID_DIGITS = str.maketrans("234567abcdefghijklmnopqrstuvwxyz", "0123456789abcdefghijklmnopqrstuv")
_ACCOUNT_ACTIONS: dict[str, Action] = {
    "deleted": "delete",
    "takendown": "withdraw",
    "suspended": "withdraw",
    "deactivated": "withdraw",
}


async def recognise(url: str, client: SourceClient) -> Recognised | None:
    address = _DEFAULT if url.rstrip("/") in ("https://bsky.app", "https://bluesky") else url
    if not address.startswith(("ws://", "wss://")):
        return None
    parts = urlsplit(address)
    address = parts._replace(path=parts.path.rstrip("/") or "/subscribe").geturl()
    async with _connected(address, None, client):
        return Recognised(address, f"Bluesky ({parts.hostname})")


@asynccontextmanager
async def _connected(address: str, cursor_us: int | None, client: SourceClient) -> AsyncIterator[ClientConnection]:
    parts, config = urlsplit(address), client.settings.fetch
    # A time works as a cursor in both formats and on any server, where a sequence number belongs to one server.
    query = [pair for pair in parse_qsl(parts.query) if pair[0] in ("dids", "wantedDids")]
    query.append(("collections" if "/xrpc/" in parts.path else "wantedCollections", bluesky.POSTS))
    query += [("cursor", str(cursor_us))] if cursor_us else []
    port = port_of(parts.scheme, parts.port)
    try:
        checked = connection_order(await client.web.guard.addresses(parts.hostname or "", port))[0]
        proxy = config.proxy.get_secret_value() or None
        pinned: dict[str, Any] = {} if proxy else {"host": checked, "port": port}
        url = parts._replace(query=urlencode(query)).geturl()
        async with _Direct(
            url, proxy=proxy, user_agent_header=config.user_agent, max_queue=4096, close_timeout=0.2, **pinned
        ) as socket:
            yield socket
    except (OSError, WebSocketException) as error:
        detail = f"The stream at {parts.hostname} broke off: {error or 'it went silent'}."
        raise TransientError("unreachable", detail) from error


class _Direct(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """A redirect would lead to a host that the guard has not seen."""
        return exc


@dataclass
class _Events:
    newest_us: int = 0
    posts: dict[str, Entry] = field(default_factory=dict)
    changes: list[PresenceChange] = field(default_factory=list)

    def add(self, frame: Any) -> None:
        event = frame.get("payload", frame)
        if "did" not in event:
            return
        moment = None if "time_us" in event else parse_date(event.get("time"))
        time_us = clock.to_ms(moment) * 1000 if moment else int(event["time_us"])
        self.newest_us = max(self.newest_us, time_us)
        did, commit = event["did"], event.get("commit", event)
        account = event.get("account", event)
        if account.get("status") in _ACCOUNT_ACTIONS:
            self.changes.append(PresenceChange(author=did, action=_ACCOUNT_ACTIONS[account["status"]]))
        elif account.get("active") is True:
            self.changes.append(PresenceChange(author=did, action="reinstate"))
        elif commit.get("collection") == bluesky.POSTS:
            url = bluesky.post_url(did, commit["rkey"])
            if commit["operation"] == "delete":  # It does not say whether the post had a video.
                self.changes.append(PresenceChange(video_id=address_id(url), author=did))
            elif bluesky.POST_URL.fullmatch(url) and (entry := _entry(url, did, commit["record"], time_us)):
                if _is_old(commit, time_us):
                    return
                self.posts[bluesky.post_uri(did, commit["rkey"])] = entry


def _is_old(commit: Any, time_us: int) -> bool:
    """A resynchronised repository sends all its posts again, as creations.

    A post's key is usually the time when it was stored. Its own date is a client's word, so neither decides alone.
    """
    times_us = []
    if _TID.fullmatch(commit["rkey"]):
        times_us.append(int(commit["rkey"].translate(_TID_DIGITS), 32) >> 10)  # The last ten bits name a clock.
    if created_at := parse_date(commit["record"].get("createdAt")):
        times_us.append(clock.to_ms(created_at) * 1000)
    return max(times_us, default=time_us) < time_us - _OLD_US


def _entry(url: str, did: str, record: Any, time_us: int) -> Entry | None:
    embed = record.get("embed") or {}
    video = embed.get("media") or {} if embed.get("$type") == "app.bsky.embed.recordWithMedia" else embed
    if video.get("$type") != "app.bsky.embed.video" or video.get("presentation") == "gif":
        return None
    if any(label.get("val") == "!no-unauthenticated" for label in (record.get("labels") or {}).get("values", ())):
        return None
    return Entry(
        media_url=url,
        page_url=url,
        title=one_line(record.get("text") or video.get("alt") or "Video"),
        description=one_line(video.get("alt") or "", MAX_DESCRIPTION),
        language=known_language(next(iter(record.get("langs") or ()), None)),
        published_at=clock.from_ms(time_us // 1000),  # The post's own date is whatever its client says.
        author=did,
    )


async def read(reading: Reading) -> AsyncGenerator[Batch]:
    client, config = reading.client, reading.client.settings
    position_us = int(reading.cursor.position.get("time_us", 0))
    # Reading live cannot be behind, so a lag seen then is the server's own, and jumping would not help.
    servers_lag_s: float | None = 0 if position_us else None
    if not position_us or time.time() - position_us / 1e6 <= config.discover.max_lag_s:
        async with _connected(reading.cursor.source.url, position_us and position_us - _REWIND_US, client) as socket:
            while True:
                events = await _gather(socket, config.fetch.idle_timeout_s)
                position_us = max(position_us, events.newest_us)
                yield Batch(await _consenting(events.posts, client), events.changes, {"time_us": str(position_us)})
                if events.newest_us:
                    lag_s = time.time() - position_us / 1e6
                    servers_lag_s = max(0, lag_s) if servers_lag_s is None else servers_lag_s
                    if lag_s - servers_lag_s > config.discover.max_lag_s:
                        break
    gap = Gap(start=clock.from_ms(position_us // 1000), end=clock.now(), reason="Reading fell too far behind.")
    yield Batch(position={}, gap=gap)


async def _gather(socket: ClientConnection, idle_timeout_s: float) -> _Events:
    events = _Events()
    frames = [await asyncio.wait_for(socket.recv(), idle_timeout_s)]
    with suppress(TimeoutError, WebSocketException):  # A closed socket is met again at the next call.
        async with asyncio.timeout(_BATCH_S):
            while len(frames) < 20_000:
                frames.append(await socket.recv())
    for frame in frames:
        # Anyone can post anything.
        with suppress(ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
            events.add(json.loads(frame))
    return events


async def _consenting(posts: dict[str, Entry], client: SourceClient) -> list[Entry]:
    """The stream does not carry an author's labels. A post that cannot be checked now goes on without its text, and
    fetch checks it."""
    views: dict[str, Any] = {}

    async def look_up(uris: list[str]) -> None:
        with suppress(JobError, TimeoutError, KeyError, TypeError):
            async with asyncio.timeout(_LOOKUP_TIMEOUT_S):
                views.update(await bluesky.posts(client.web, client.settings.discover.bluesky_api_url, uris))

    uris, step = list(posts), bluesky.POSTS_A_CALL
    await asyncio.gather(*(look_up(uris[at : at + step]) for at in range(0, len(uris), step)))
    return [
        replace(entry, channel=one_line(views[uri]["author"].get("handle") or ""))
        if uri in views
        else replace(entry, title=title_from_url(entry.media_url), description="")
        for uri, entry in posts.items()
        if uri not in views or not bluesky.is_opted_out(views[uri])
    ]


KIND = Kind("bluesky", 0, recognise, read, is_stream=True)
