"""One video: its status, its description, another try, the end of its recording, and its removal."""

import asyncio
from contextlib import suppress

from pydantic import Field, StrictBool, field_validator

from app.catalog import state
from app.commands.backend import Backend
from app.commands.fields import Description, SubmitOptions, Tags
from app.commands.status import not_found, present_record, require_id, status_of
from app.errors import RefusedError
from app.models.messages import VideoRecord
from app.models.text import distinct_tags
from app.search.index.document import VideoStatus

_ERASURE_WAIT_S = 10


class Edit(Description):
    """A field that is left out, or null, stays as it is. An empty `published_at` takes the date away."""

    keep: StrictBool | None = None
    add_tags: Tags = Field([])
    remove_tags: Tags = Field([])

    @field_validator("title")
    @classmethod
    def _is_not_empty(cls, title: str | None) -> str | None:
        if title == "":
            raise ValueError("a title cannot be empty")
        return title

    def changed_tags(self, tags: list[str]) -> list[str]:
        unwanted = {tag.lower() for tag in self.remove_tags}
        try:
            return distinct_tags(tag for tag in (*tags, *self.add_tags) if tag.lower() not in unwanted)
        except ValueError as error:
            raise RefusedError("conflict", f"The tags were not added: {error}.") from None


async def get_video(video_id: str, backend: Backend) -> VideoStatus:
    """`done` means searchable now. A `reason` says why there are no words, or what went wrong and what to do."""
    return await status_of(backend, video_id)


async def edit_video(video_id: str, edit: Edit, backend: Backend) -> VideoStatus:
    """What is set here outlives anything that a source says later. With `keep`, a fetched original never expires."""
    require_id(video_id)
    records = backend.catalog.records
    if edit.keep:
        await _require_keepable(backend, await records.get(video_id))
    await backend.require_broker()
    change_tags = edit.changed_tags if edit.add_tags or edit.remove_tags else None
    record = await records.edit(video_id, edit.fields(), change_tags)
    if record.video is None:
        raise RefusedError("gone", "This video was removed.") if record.presence == "removed" else not_found(video_id)
    return await status_of(backend, video_id)


async def _require_keepable(backend: Backend, record: VideoRecord) -> None:
    if record.video is None or state.keeps_original(record):
        return
    original = await backend.catalog.files.original(record.id)
    if original is None and state.outcome(record) == "done":
        if record.video.stream_id:
            raise RefusedError("conflict", "Its original has expired, and a broadcast cannot be fetched again.")
        command = f"saidwhen replay fetch --force --id {record.id}"
        raise RefusedError("conflict", f"Its original has expired. An operator can fetch it again with `{command}`.")
    await backend.capacity.require_in_budget(original.size_bytes if original else 0)


async def retry_video(video_id: str, backend: Backend, options: SubmitOptions | None = None) -> VideoStatus:
    """As if it were sent again, but without the file: one that failed starts anew, and any options take effect."""
    backend.capacity.require_for_video()
    record, options = await present_record(backend, video_id), options or SubmitOptions()
    if options.keep:
        await _require_keepable(backend, record)
    await backend.require_broker()
    backend.count_if_pending(await backend.catalog.records.ask_again(video_id, options.fields_for(record)))
    return await status_of(backend, video_id)


async def stop_recording(video_id: str, backend: Backend) -> VideoStatus:
    """Stop recording the stream that this video is from, whichever hour it has reached. What it has is kept."""
    video = (await present_record(backend, video_id)).video
    if video is None or video.stream_id is None:
        raise RefusedError("conflict", "It is not being recorded from a live stream.")
    await backend.require_broker()
    if last_id := await backend.catalog.recordings.stop(video.stream_id):
        await backend.catalog.records.set_live(last_id, video.stream_id, False)
    return await status_of(backend, video_id)


async def remove_video(video_id: str, backend: Backend) -> VideoStatus:
    """Erase a video from search, the object store and the topics, and ban it. It is `removing` until search agrees."""
    accepted_at = (await status_of(backend, video_id)).accepted_at
    await backend.require_broker()
    await backend.catalog.records.remove(video_id, accepted_at)
    await backend.index_now(backend.indexer.write_all_of(video_id))
    return await status_of(backend, video_id)


async def lift_ban(video_id: str, backend: Backend) -> None:
    """Let a removed video be added again. Nothing of it comes back until then."""
    require_id(video_id)
    records = backend.catalog.records
    with suppress(TimeoutError):
        async with asyncio.timeout(_ERASURE_WAIT_S):
            while (record := await records.get(video_id)).presence == "removed" and not record.erased:
                await asyncio.sleep(0.1)
    record = await records.get(video_id)
    if record.presence != "removed":
        raise RefusedError("not_found", f"No removed video has the ID {video_id!r}.")
    if not record.erased:
        raise RefusedError("not_yet", "It is still being erased. Try again when the enrich stage has caught up.")
    await records.lift_ban(video_id)
