"""One video: its status, its description and its removal."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from pydantic import AfterValidator, AwareDatetime, BeforeValidator, StrictBool

from app.api.backend import BackendDep
from app.api.problems import RETRY_SOON
from app.api.status import not_found, require_id, status_of
from app.api.strict import Strict
from app.catalog import state
from app.errors import DependencyDownError
from app.models import clock
from app.models.text import MAX_DESCRIPTION, one_line
from app.search.document import VideoStatus
from app.search.filters import parse_time
from app.search.parts import update_of

router = APIRouter(prefix="/v1", tags=["videos"])
_ERASURE_WAIT_S = 10


def _title(text: str) -> str:
    if not one_line(text):
        raise ValueError("a title cannot be empty")
    return one_line(text)


def _date(text: object) -> object:
    moment = parse_time(str(text), clock.now())
    return clock.from_ms(clock.to_ms(moment))


class Edit(Strict):
    """A field that is left out, or null, stays as it is."""

    title: Annotated[str, AfterValidator(_title)] | None = None
    description: Annotated[str, AfterValidator(lambda text: one_line(text, MAX_DESCRIPTION))] | None = None
    channel: Annotated[str, AfterValidator(one_line)] | None = None
    published_at: Annotated[AwareDatetime, BeforeValidator(_date)] | None = None
    keep: StrictBool | None = None


@router.get("/videos/{video_id}")
async def get_video(video_id: str, backend: BackendDep) -> VideoStatus:
    """`done` means searchable now. A `reason` says why there are no words, or what went wrong and what to do."""
    return await status_of(backend, video_id)


@router.patch("/videos/{video_id}")
async def edit_video(video_id: str, edit: Edit, backend: BackendDep) -> VideoStatus:
    """What is set here outlives anything that a source says later. With `keep`, a fetched original never expires."""
    require_id(video_id)
    catalog = backend.catalog
    record = await catalog.records.get(video_id)
    if edit.keep and record.video and not state.keeps_original(record):
        original = await catalog.files.original(video_id)
        if original is None and state.outcome(record) == "done":
            raise HTTPException(
                409, f"Its original has expired. Run `saidwhen replay fetch --force --id {video_id}` first."
            )
        await backend.room.require_in_budget(original.size_bytes if original else 0)
    await backend.require_broker()
    record = await catalog.records.edit(video_id, edit.model_dump(exclude_none=True))
    if record.video is None:
        raise HTTPException(410, "This video was removed.") if record.presence == "removed" else not_found(video_id)
    return await status_of(backend, video_id)


@router.delete("/videos/{video_id}", status_code=202)
async def remove_video(video_id: str, backend: BackendDep) -> VideoStatus:
    """Erase a video from search, the object store and the topics, and ban it. It is `removing` until search agrees."""
    accepted_at = (await status_of(backend, video_id)).accepted_at
    await backend.require_broker()
    record = await backend.catalog.records.remove(video_id, accepted_at)
    with suppress(DependencyDownError):  # The index stage does the same, but may be behind.
        await backend.index_writer.write(update_of(state.changed(record)))
        await backend.index.refresh()
    return await status_of(backend, video_id)


@router.delete("/removals/{video_id}", status_code=204)
async def lift_ban(video_id: str, backend: BackendDep) -> Response:
    """Let a removed video be added again. Nothing of it comes back until then."""
    require_id(video_id)
    records = backend.catalog.records
    with suppress(TimeoutError):
        async with asyncio.timeout(_ERASURE_WAIT_S):
            while (record := await records.get(video_id)).presence == "removed" and not record.erased:
                await asyncio.sleep(0.1)
    record = await records.get(video_id)
    if record.presence != "removed":
        raise HTTPException(404, f"No removed video has the ID {video_id!r}.")
    if not record.erased:
        raise HTTPException(409, "It is still being erased. Try again when the enrich stage has caught up.", RETRY_SOON)
    await records.lift_ban(video_id)
    return Response(status_code=204)
