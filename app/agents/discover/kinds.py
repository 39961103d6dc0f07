"""What a kind of source provides. Each module in `sources/` defines one `KIND`, and is found by being there."""

import importlib
import pkgutil
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from app.adapters.web.client import Web
from app.agents.discover import sources
from app.agents.discover.entries import Entry, PresenceChange
from app.agents.discover.feeds import Feed, FeedReader
from app.agents.discover.playlists import PlaylistReader
from app.errors import JobError, PermanentError, SourceDownError, UserError
from app.models import clock
from app.models.ids import address_id
from app.models.messages import Cursor, Gap, Source
from app.models.text import MAX_URL, one_line
from app.runtime.native import Meter, NativePool
from app.settings import Settings


@dataclass(frozen=True)
class Batch:
    """`position` is stored only once the broker has the batch's videos. None leaves it as it was."""

    entries: list[Entry] = field(default_factory=list)
    changes: list[PresenceChange] = field(default_factory=list)
    position: Mapping[str, str] | None = None
    gap: Gap | None = None
    count_beyond: int | None = 0  # How many older entries there are on further pages. None if it does not say.
    warning: str | None = None  # Why it yields less than it seems to hold. It stands until the position next changes.
    moved_to: str | None = None  # The source's address from now on.
    is_first_sight: bool = False  # It was there before and could not be seen, so it is taken as a first poll is.


class Recognised(NamedTuple):
    url: str  # The address to watch.
    title: str
    moved_to: str | None = None


@dataclass(frozen=True)
class OlderPage:
    entries: list[Entry]  # Newest first.
    following: str | None
    count_beyond: int | None = None


@dataclass(frozen=True)
class SourceClient:
    """A kind's ways out."""

    web: Web
    settings: Settings
    parsers: NativePool[FeedReader]
    listers: NativePool[PlaylistReader]

    async def parse_feed(self, body: bytes, url: str, content_type: str = "", skip: int = 0) -> Feed:
        return await self.parsers.call(Meter(), FeedReader.read, body, url, content_type, skip)


@dataclass(frozen=True)
class Reading:
    cursor: Cursor
    client: SourceClient
    knows_any: Callable[[list[Entry]], Awaitable[bool]]


@dataclass(frozen=True)
class Kind:
    name: str
    rank: int  # Kinds are asked to recognise an address in this order.
    # None if the address is of another kind.
    recognise: Callable[[str, SourceClient], Awaitable[Recognised | None]]
    # One poll's batches or, for a stream, batches for as long as it lasts.
    read: Callable[[Reading], AsyncGenerator[Batch]]
    # A page of all that it holds, by the name that the page before gave it. The first has no name.
    older: Callable[[Source, str, SourceClient], Awaitable[OlderPage]] | None = None
    is_stream: bool = False
    # Its WebSub hub and topic, where they are known with no poll.
    hub: Callable[[Source, Settings], tuple[str, str] | None] | None = None


@cache
def kinds() -> dict[str, Kind]:
    modules = pkgutil.iter_modules(sources.__path__, f"{sources.__name__}.")
    found: list[Kind] = [importlib.import_module(module.name).KIND for module in modules]
    found.sort(key=lambda kind: kind.rank)
    return {kind.name: kind for kind in found}


async def identify(typed: str, client: SourceClient) -> Source:
    """The source at an address as someone pasted it. The error says why there is none."""
    url = typed.strip().strip("<>")
    scheme, has_scheme, rest = url.partition("://")
    if len(url) > MAX_URL or not url or one_line(url, MAX_URL) != url:
        raise UserError(f"That is not an address. One has no line breaks, and at most {MAX_URL} characters.")
    if not has_scheme or scheme.lower() in ("feed", "itpc", "pcast", "podcast"):
        url = f"https://{rest or url}"
    try:
        for kind in kinds().values():
            if found := await kind.recognise(url, client):
                return Source(
                    id=address_id(found.url),
                    kind=kind.name,
                    url=found.url,
                    moved_to=found.moved_to,
                    title=one_line(found.title),
                    added_at=clock.now(),
                )
    except JobError as error:
        if kind.name == "feed" and not isinstance(error, PermanentError):
            raise SourceDownError(error.detail, url) from error
        raise UserError(error.detail) from error
    except ValueError as error:
        raise UserError(f"That is not an address: {error}.") from error
    raise UserError("That is neither a feed, nor a page that links to one, nor a site that saidwhen can watch.")
