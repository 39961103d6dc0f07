"""Deletes old media. Transcripts stay, and so does the media of any video that is not finished."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from app import settings
from app.adapters.scratch import DISK, Scratch
from app.errors import DependencyDownError, JobError
from app.models.messages import Finish, Video
from app.runtime.archive import MEDIA, Archive
from app.runtime.logs import log

_ORPHAN_AFTER_S = 3600


@dataclass(slots=True)
class _Held:
    size_bytes: int = 0
    written_at_s: float = 0.0


class Retention:
    def __init__(self, archive: Archive, scratch: Scratch, config: settings.Store) -> None:
        self._archive = archive
        self._scratch = scratch
        self._config = config
        self._over_budget = False

    def require_room(self) -> None:
        if self._over_budget:
            detail = f"Unfinished videos hold more than the media budget of {self._config.media_budget_gb:g} GB."
            raise DependencyDownError(DISK, detail)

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
        objects, config = self._archive.objects, self._config
        held: dict[str, _Held] = {}
        async for found in objects.under(MEDIA):
            media = held.setdefault(found.key.split("/")[1], _Held())
            media.size_bytes += found.size_bytes
            media.written_at_s = max(media.written_at_s, found.modified_at.timestamp())
        total = sum(media.size_bytes for media in held.values())
        over_budget = total - config.media_budget_gb * 1e9 if config.media_budget_gb else -float("inf")
        short_of_disk = self._scratch.shortfall_bytes(objects.folder) if objects.folder else 0
        freed = 0
        for video_id, media in sorted(held.items(), key=lambda item: item[1].written_at_s):
            age_s = time.time() - media.written_at_s
            expired = 0 < config.media_retention_days * 86400 < age_s
            if not expired and freed >= max(over_budget, short_of_disk):
                break
            if await self._can_go(video_id, age_s, expired=expired):
                await objects.delete_under(f"{MEDIA}/{video_id}")
                freed += media.size_bytes
                log.info("deleted old media", video_id=video_id, expired=expired)
        self._over_budget = freed < over_budget

    async def _can_go(self, video_id: str, age_s: float, *, expired: bool) -> bool:
        if (video := await self._archive.stored(video_id, Video)) is None:
            return age_s > _ORPHAN_AFTER_S  # Left by an upload that was never accepted.
        if (finish := await self._archive.stored(video_id, Finish)) and finish.video_updated_at >= video.updated_at:
            return True
        # A failed upload cannot be downloaded again, so it keeps its whole time in which to be redriven.
        may_go = expired or video.media_url is not None
        return may_go and await self._archive.has_failed(video)
