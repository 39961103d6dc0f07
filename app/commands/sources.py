"""The places that are watched, and the coverage value."""

import asyncio
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, StrictInt

from app.commands.backend import Backend
from app.commands.fields import Strict
from app.errors import DependencyDownError, RefusedError, SourceDownError, UserError
from app.models import clock
from app.models.addresses import public_source_url, without_tokens
from app.models.ids import address_id
from app.models.messages import BackCatalogue, Coverage, Cursor, Gap, Source
from app.models.text import one_line
from app.runtime.views import COVERAGE_KEY, coverage_in
from app.text.source_lists import read_source_list

_IDENTIFY_TIMEOUT_S = 60
_ALL = 2**62
SourceState = Literal["new", "ok", "paused", "failing", "videos_failing", "no_media", "removed"]


def _distinct_names(names: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(one_line, names))))


Vocabulary = Annotated[
    list[Annotated[str, Field(max_length=60)]],
    Field(max_length=200, description="Names to be spelt this way in the videos that it finds from now on."),
    AfterValidator(_distinct_names),
]


Backfill = Annotated[
    Literal["all"] | Annotated[StrictInt, Field(ge=0, lt=_ALL)],
    Field(description="How many of the entries that it has already to take. None of them fires an alert."),
]
_PICTURE = "Fetch a small picture of each new video too, so that the text on screen is read."


class NewSource(Strict):
    url: str
    even_if_down: bool = Field(False, description="If it does not answer just now, watch it as a feed all the same.")
    backfill: Backfill | None = None
    vocabulary: Vocabulary | None = None
    picture: bool | None = Field(None, description=_PICTURE)


class Change(Strict):
    """A field that is left out, or null, stays as it is."""

    paused: bool | None = None
    backfill: Backfill | None = None
    vocabulary: Vocabulary | None = None
    picture: bool | None = Field(None, description=_PICTURE)


class SourceStatus(BaseModel):
    id: str
    kind: str
    url: str
    title: str
    state: SourceState
    problem: str | None
    paused: bool
    vocabulary: list[str]
    picture: bool
    added_at: datetime
    last_success_at: datetime | None
    last_error: str | None
    last_error_at: datetime | None
    failures: int
    videos_found: int
    videos_failed: int
    backfill: Literal["all"] | int | None
    older_left: int  # Entries that it had already, and that have not been taken.
    older_uncounted: bool  # It has still more of those, and does not say how many.
    gaps: list[Gap]


class Added(SourceStatus):
    is_new: bool


class Sources(BaseModel):
    sources: list[SourceStatus]


class PassedOver(BaseModel):
    line: int
    text: str


class ListedSources(BaseModel):
    addresses: list[str]
    passed_over: list[PassedOver]


class CoverageValue(Strict):
    value: Annotated[float, Field(ge=0, le=1)]


def _health(source: Source, cursor: Cursor, videos: dict[str, int]) -> tuple[SourceState, str | None]:
    if source.removed or source.paused:
        return "removed" if source.removed else "paused", None
    if cursor.failures:
        return "failing", cursor.last_error
    if videos.get("failed") and not videos.get("done"):
        return "videos_failing", "Every one of its videos has failed so far."
    if cursor.warning and not cursor.videos_found:
        return "no_media", cursor.warning
    older_error = cursor.back_catalogue and cursor.back_catalogue.error
    problem = f"Its older entries cannot be read. {older_error}" if older_error else cursor.warning
    if not cursor.last_success_at:
        return "new", problem
    has_older = cursor.back_catalogue and cursor.back_catalogue.left
    return "ok", problem or (None if cursor.videos_found or has_older else "It answers, but has given no video so far.")


def _as_now(backend: Backend, source: Source) -> Source:
    """With its latest move, which only its cursor knows."""
    cursor = backend.cursors.last_read.get(source.id)
    if cursor is None or cursor.source.url != source.url:
        return source
    return source.model_copy(update={"moved_to": cursor.source.moved_to})


async def _already_watched(backend: Backend, found: Source) -> Source | None:
    """At this address, or at one that it has moved from or to."""
    if same := await watched_source(backend, found.id):
        return same
    await backend.cursors.read()
    wanted = _address_ids(found)
    watched = (source for source in backend.sources.last_read.values() if not source.removed)
    return next((source for source in watched if wanted & _address_ids(_as_now(backend, source))), None)


def _address_ids(source: Source) -> set[str]:
    return {source.id, *(address_id(url) for url in (source.url, source.moved_to) if url)}


def _status(backend: Backend, source: Source, videos: dict[str, int] | None = None) -> SourceStatus:
    """`videos` counts those that are done and those that failed."""
    cursor = backend.cursors.last_read.get(source.id) or Cursor(source=source)
    state, problem = _health(source, cursor, videos or {})
    older = cursor.back_catalogue or BackCatalogue()
    derived = {
        "url": public_source_url(_as_now(backend, source)),
        "state": state,
        "problem": problem and without_tokens(problem, source),
        "last_error": cursor.last_error and without_tokens(cursor.last_error, source),
        "videos_failed": (videos or {}).get("failed", 0),
        "backfill": "all" if source.backfill == _ALL else source.backfill,
        "older_left": older.left,
        "older_uncounted": older.has_uncounted,
    }
    return SourceStatus.model_validate(dict(cursor) | dict(source) | derived)


async def _read_all(backend: Backend) -> tuple[dict[str, Source], dict[str, dict[str, int]]]:
    """The sources, and how many of each one's videos are done and failed."""
    sources, _ = await asyncio.gather(backend.sources.read(), backend.cursors.read())
    with suppress(DependencyDownError):  # Sources can be managed while search is down.
        return sources, await backend.index.states_by_source()
    return sources, {}


def _changed(source: Source, changes: dict[str, object]) -> Source:
    if changes.get("backfill") and source.url.startswith("ws"):
        raise UserError("A firehose has no back catalogue.")
    return source.model_copy(update=changes | ({"backfill": _ALL} if changes.get("backfill") == "all" else {}))


async def watched_source(backend: Backend, source_id: str) -> Source | None:
    source = (await backend.sources.read()).get(source_id)
    return None if source is None or source.removed else source


def _not_found(source_id: str) -> RefusedError:
    return RefusedError("not_found", f"No source has the ID {source_id[:40]!r}. `saidwhen sources list` shows them.")


async def _change(backend: Backend, source_id: str, **changes: object) -> SourceStatus:
    async def changed(source: Source | None) -> Source:
        if source is None or source.removed:
            raise _not_found(source_id)
        return _changed(source, changes)

    source = await backend.sources.change(source_id, changed)
    assert source is not None
    return _status(backend, source)


async def add_source(new: NewSource, backend: Backend) -> Added:
    """Watch an address. Its kind is worked out now, or the error says why not. Adding it again changes nothing."""
    changes = new.model_dump(exclude={"url", "even_if_down"}, exclude_none=True)
    try:
        found = await asyncio.wait_for(backend.identify(new.url), _IDENTIFY_TIMEOUT_S)
        changes |= {"url": found.url, "moved_to": found.moved_to} | ({"title": found.title} if found.title else {})
    except SourceDownError as error:
        if not new.even_if_down:
            raise
        found = Source(id=address_id(error.url), kind="feed", url=error.url, added_at=clock.now())
    except TimeoutError:
        raise UserError(f"The address did not finish answering in {_IDENTIFY_TIMEOUT_S} s.") from None
    known = await _already_watched(backend, found)

    async def added(current: Source | None) -> Source:
        return _changed(found if current is None or current.removed else current, changes)

    source = await backend.sources.change((known or found).id, added)
    assert source is not None
    return Added(**dict(_status(backend, source)), is_new=known is None)


def read_list(content: bytes) -> ListedSources:
    found = read_source_list(content, "The file")
    passed_over = [PassedOver(line=line, text=one_line(text, 80)) for line, text in found.passed_over[:1000]]
    return ListedSources(addresses=found.addresses, passed_over=passed_over)


async def list_sources(backend: Backend) -> Sources:
    """Each source with its state, last success, last error, videos, older entries left and gaps."""
    sources, videos = await _read_all(backend)
    watched = sorted((source for source in sources.values() if not source.removed), key=lambda source: source.added_at)
    return Sources(sources=[_status(backend, source, videos.get(source.id)) for source in watched])


async def get_source(source_id: str, backend: Backend) -> SourceStatus:
    """One source, even if it has been removed."""
    sources, videos = await _read_all(backend)
    if source_id not in sources:
        raise _not_found(source_id)
    return _status(backend, sources[source_id], videos.get(source_id))


async def change_source(source_id: str, change: Change, backend: Backend) -> SourceStatus:
    """Pause, resume, take older entries, or set its options. While it is paused, what it has queued is held."""
    return await _change(backend, source_id, **change.model_dump(exclude_none=True))


async def remove_source(source_id: str, backend: Backend) -> None:
    """Stop watching, and drop what it has queued. Its other videos stay."""
    await _change(backend, source_id, removed=True)


async def get_coverage(backend: Backend) -> CoverageValue:
    """The share of discovered videos that are taken. Uploads and submitted addresses ignore it."""
    return CoverageValue(value=coverage_in(await backend.coverage.read()))


async def set_coverage(coverage: CoverageValue, backend: Backend) -> CoverageValue:
    """It takes effect at each source's next poll. Raising it only adds videos."""
    await backend.services.topics.publish(Coverage(value=coverage.value), COVERAGE_KEY)
    return await get_coverage(backend)
