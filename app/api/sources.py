"""The places that are watched, and the coverage value."""

import asyncio
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from pydantic import AfterValidator, BaseModel, Field

from app.api.backend import Backend, BackendDep
from app.api.strict import Strict
from app.models.addresses import public_url
from app.models.messages import Cursor, Gap, Source
from app.models.text import one_line

router = APIRouter(prefix="/v1", tags=["sources"])
_IDENTIFY_TIMEOUT_S = 60


def _distinct_names(names: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(one_line, names))))


Vocabulary = Annotated[
    list[Annotated[str, Field(max_length=60)]],
    Field(max_length=200, description="Names to be spelt this way in the videos that it finds from now on."),
    AfterValidator(_distinct_names),
]


class NewSource(Strict):
    url: str
    vocabulary: Vocabulary | None = None


class Change(Strict):
    """A field that is left out, or null, stays as it is."""

    paused: bool | None = None
    vocabulary: Vocabulary | None = None


class SourceStatus(BaseModel):
    id: str
    kind: str
    url: str
    title: str
    paused: bool
    vocabulary: list[str]
    added_at: datetime
    last_success_at: datetime | None
    last_error: str | None
    last_error_at: datetime | None
    failures: int
    videos_found: int
    gaps: list[Gap]


class Added(SourceStatus):
    is_new: bool


class Sources(BaseModel):
    sources: list[SourceStatus]


class CoverageValue(Strict):
    value: Annotated[float, Field(ge=0, le=1)]


def _status(backend: Backend, source: Source) -> SourceStatus:
    cursor = backend.cursors.last_read.get(source.id) or Cursor(source=source)
    return SourceStatus.model_validate(dict(cursor) | dict(source) | {"url": public_url(source.url)})


async def watched_source(backend: Backend, source_id: str) -> Source | None:
    source = (await backend.sources.read()).get(source_id)
    return None if source is None or source.removed else source


async def _change(backend: Backend, source_id: str, **changes: object) -> SourceStatus:
    source = await watched_source(backend, source_id)
    if source is None:
        raise HTTPException(404, f"No source has the ID {source_id[:40]!r}. `saidwhen sources list` shows them.")
    source = source.model_copy(update=changes)
    await backend.services.topics.publish(source)
    return _status(backend, source)


@router.post("/sources", status_code=201)
async def add_source(new: NewSource, backend: BackendDep) -> Added:
    """Watch an address. Its kind is worked out now, or the error says why not. Adding it again changes nothing."""
    try:
        found = await asyncio.wait_for(backend.identify(new.url), _IDENTIFY_TIMEOUT_S)
    except TimeoutError:
        raise HTTPException(422, f"The address did not finish answering in {_IDENTIFY_TIMEOUT_S} s.") from None
    known = await watched_source(backend, found.id)
    source = known.model_copy(update={"url": found.url}) if known else found
    if new.vocabulary is not None:
        source = source.model_copy(update={"vocabulary": new.vocabulary})
    await backend.services.topics.publish(source)
    return Added(**dict(_status(backend, source)), is_new=known is None)


@router.get("/sources")
async def list_sources(backend: BackendDep) -> Sources:
    """Each source with its last success, last error, videos found and gaps."""
    sources, _ = await asyncio.gather(backend.sources.read(), backend.cursors.read())
    watched = sorted((source for source in sources.values() if not source.removed), key=lambda source: source.added_at)
    return Sources(sources=[_status(backend, source) for source in watched])


@router.patch("/sources/{source_id}")
async def change_source(source_id: str, change: Change, backend: BackendDep) -> SourceStatus:
    """Pause, resume, or set its vocabulary. While it is paused, what it has queued is held."""
    return await _change(backend, source_id, **change.model_dump(exclude_none=True))


@router.delete("/sources/{source_id}", status_code=204)
async def remove_source(source_id: str, backend: BackendDep) -> Response:
    """Stop watching, and drop what it has queued. Its other videos stay."""
    await _change(backend, source_id, removed=True)
    return Response(status_code=204)


@router.get("/coverage")
async def get_coverage(backend: BackendDep) -> CoverageValue:
    """The share of discovered videos that are taken. Uploads and submitted addresses ignore it."""
    return CoverageValue(value=await backend.coverage.get())


@router.put("/coverage")
async def set_coverage(coverage: CoverageValue, backend: BackendDep) -> CoverageValue:
    """It takes effect at each source's next poll. Raising it only adds videos."""
    await backend.coverage.set(coverage.value)
    return CoverageValue(value=await backend.coverage.get())
