"""Deletes media that can be had again. Uploads, kept originals and what an unfinished video needs all stay."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from datetime import timedelta
from itertools import takewhile

from app.adapters.cluster import Partition, in_batches
from app.adapters.scratch import DISK, Scratch
from app.catalog import state
from app.catalog.files import ExpiringFile
from app.errors import DependencyDownError, JobError, PermanentError
from app.media.opus import encode_opus
from app.models import clock
from app.models.messages import StoredMedia
from app.runtime.logs import log
from app.runtime.native import Meter, NativePool
from app.runtime.services import Services
from app.topology import MEDIA

_STORING_TAKES = timedelta(hours=1)  # At most, from a file's announcement.
_AT_ONCE = 100


class Retention:
    def __init__(self, services: Services, scratch: Scratch, decoders: NativePool[object]) -> None:
        self._services = services
        self._catalog = services.catalog
        self._config = services.settings.store
        self._scratch = scratch
        self._decoders = decoders
        self._over_budget = False
        self._most_bytes = 0.0  # What the store held when it was last listed, and all that has come since.
        self._counted_to: int | None = None

    def require_space(self) -> None:
        if self._over_budget:
            budget_gb = self._config.media_budget_gb
            raise DependencyDownError(DISK, f"Kept and unfinished videos fill the media budget of {budget_gb:g} GB.")

    async def keep_sweeping(self, is_first_worker: Callable[[], bool]) -> None:
        """One worker expires files, but each must know whether the budget is spent."""
        while True:
            try:
                if self._config.media_budget_gb or self._config.media_retention_days:
                    await self._make_room()
                if self._config.media_retention_days and is_first_worker():
                    await self._expire_what_is_due()
            except JobError as error:
                log.warning("could not sweep old media", detail=error.detail)
            await asyncio.sleep(self._config.sweep_interval_s)

    async def _end_offset(self) -> int:
        cluster, topic = self._services.cluster, self._services.names.topic(MEDIA)
        (end,) = (await asyncio.to_thread(lambda: cluster.ends(cluster.partitions([topic])))).values()
        return end

    async def _announced(self, start: int, end: int) -> AsyncIterator[dict[int, StoredMedia]]:
        """In batches, by offset."""
        partition = Partition(self._services.names.topic(MEDIA), 0)
        async for records in in_batches(self._services.cluster.read({partition: start}, {partition: end}), _AT_ONCE):
            batch = {}
            for record in records:
                with suppress(PermanentError):  # Not one of ours.
                    batch[record.offset] = await self._services.codec.decode(StoredMedia, record.value or b"")
            yield batch

    async def _expire_what_is_due(self) -> None:
        files = self._catalog.files
        start, end = await files.expired_to(), await self._end_offset()
        if start is None or start > end:  # The store is older than the topic.
            listed = [
                StoredMedia(key=file.key, size_bytes=0, at=file.written_at, expires=True)
                for file in await files.expiring()
            ]
            for first in range(0, len(listed), _AT_ONCE):
                await self._services.topics.publish_all(listed[first : first + _AT_ONCE])
            await files.set_expired_to(end)
            return
        due_at = clock.now() - timedelta(days=self._config.media_retention_days)
        async for batch in self._announced(start, end):
            due = list(takewhile(lambda offset: batch[offset].at < due_at, batch))  # noqa: B023
            if due:
                await asyncio.gather(*(self._expire(batch[offset]) for offset in due if batch[offset].expires))
                await files.set_expired_to(due[-1] + 1)
            if len(due) < len(batch):
                return

    async def _expire(self, stored: StoredMedia) -> None:
        """A file that must stay goes to the back of the queue."""
        topics, stored_by = self._services.topics, stored.at + _STORING_TAKES
        file = await self._catalog.files.expiring_at(stored.key)
        if file is None and clock.now() < stored_by:
            await topics.publish(stored)
        elif file and (file.written_at > stored_by or not await self._delete(file, "expired")):
            await topics.publish(stored.model_copy(update={"size_bytes": 0, "at": clock.now()}))

    async def _new_bytes(self) -> float:
        """Announced since the last call. With no count to go by, any number."""
        with suppress(DependencyDownError):
            start, end = self._counted_to, await self._end_offset()
            new_bytes = 0.0 if start is not None and start <= end else math.inf
            async for batch in self._announced(end if start is None else start, end):
                new_bytes += sum(stored.size_bytes for stored in batch.values())
            self._counted_to = end
            return new_bytes
        return math.inf

    async def _make_room(self) -> None:
        """The store is listed only when it may be full."""
        budget_bytes = self._config.media_budget_gb * 1e9
        new_bytes = await self._new_bytes() if budget_bytes else 0
        self._most_bytes += new_bytes
        short_of_disk = -self._scratch.spare_bytes() if self._services.objects.folder else 0
        if short_of_disk <= 0 and not 0 < budget_bytes < self._most_bytes:
            return
        files = await self._catalog.files.expiring()
        total = sum(file.size_bytes for file in files) + await self._catalog.files.kept_bytes()
        too_much = max(total - budget_bytes if budget_bytes else 0, short_of_disk)
        freed = 0
        for file in files:
            if freed >= too_much:
                break
            if await self._delete(file, "no room"):
                freed += file.size_bytes
        self._most_bytes = total - freed + new_bytes  # The newest may have been stored too late to be listed.
        self._over_budget = 0 < budget_bytes < total - freed

    async def _delete(self, file: ExpiringFile, why: str) -> bool:
        if not await self._prepare_to_lose(file):
            return False
        await self._services.objects.delete(file.key)
        log.info("deleted old media", video_id=file.video_id, kind=file.kind, why=why)
        return True

    async def _prepare_to_lose(self, file: ExpiringFile) -> bool:
        """Whether the file can go."""
        record = await self._catalog.records.get(file.video_id)
        if record.presence == "absent":  # Its message has yet to give it a record.
            return False
        if file.kind == "original" and state.keeps_original(record):
            await self._catalog.files.place_original(record)
            return False
        if file.kind != "playable" and record.presence == "present" and state.outcome(record) == "pending":
            return False
        if file.kind == "pcm" and file.size_bytes and self._config.keep_sound and record.presence != "removed":
            await self._keep_sound(file.video_id, file.voice)
        return True

    async def _keep_sound(self, video_id: str, voice: int) -> None:
        """For a video that was fetched while sound was not being kept."""
        files = self._catalog.files
        pcm = None if await files.opus(video_id, voice) else await files.pcm(video_id, voice)
        if pcm is None:
            return
        with self._scratch.workspace() as workspace:
            opus = workspace.folder / "sound.opus"
            await self._decoders.run(Meter(), encode_opus, await pcm.on_disk(workspace), opus)
            await files.put_opus(video_id, opus, voice)
        await self._catalog.records.erase_again_if_removed(video_id)
