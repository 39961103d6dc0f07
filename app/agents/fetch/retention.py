"""Deletes media that can be had again. Uploads, kept originals and what an unfinished video needs all stay."""

import asyncio
import math
import time
from collections.abc import Callable

from app.adapters.scratch import DISK, Scratch
from app.catalog import state
from app.catalog.files import ExpiringFile
from app.errors import DependencyDownError, JobError
from app.media.decoder import Decoder
from app.runtime.logs import log
from app.runtime.native import Meter, NativePool
from app.runtime.services import Services


class Retention:
    def __init__(self, services: Services, scratch: Scratch, decoders: NativePool[Decoder]) -> None:
        self._catalog = services.catalog
        self._config = services.settings.store
        self._is_on_this_disk = services.objects.folder is not None
        self._scratch = scratch
        self._decoders = decoders
        self._over_budget = False

    def require_room(self) -> None:
        if self._over_budget:
            budget_gb = self._config.media_budget_gb
            raise DependencyDownError(DISK, f"Kept and unfinished videos fill the media budget of {budget_gb:g} GB.")

    async def keep_sweeping(self, is_first_worker: Callable[[], bool]) -> None:
        """Each worker must know whether the budget is spent. With no budget, one worker's listing is enough."""
        while True:
            started = time.monotonic()
            try:
                if self._config.media_budget_gb or (self._config.media_retention_days and is_first_worker()):
                    await self._sweep()
            except JobError as error:
                log.warning("could not sweep old media", detail=error.detail)
            await asyncio.sleep(max(self._config.sweep_interval_s, 10 * (time.monotonic() - started)))

    async def _sweep(self) -> None:
        config, files = self._config, await self._catalog.files.expiring()
        over_budget = -math.inf
        if config.media_budget_gb:
            total = sum(file.size_bytes for file in files) + await self._catalog.files.kept_bytes()
            over_budget = total - config.media_budget_gb * 1e9
        short_of_disk = -self._scratch.spare_bytes() if self._is_on_this_disk else 0
        freed = 0
        for file in files:
            expired = 0 < config.media_retention_days * 86400 < time.time() - file.written_at.timestamp()
            if not expired and freed >= max(over_budget, short_of_disk):
                break
            if await self._prepare_to_lose(file):
                await self._catalog.files.delete(file)
                freed += file.size_bytes
                log.info("deleted old media", video_id=file.video_id, kind=file.kind, expired=expired)
        self._over_budget = freed < over_budget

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
            await self._decoders.call(Meter(), Decoder.encode_opus, await pcm.on_disk(workspace), opus)
            await files.put_opus(video_id, opus, voice)
        await self._catalog.records.erase_again_if_removed(video_id)
