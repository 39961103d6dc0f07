"""Whether there is room for what people send: in the pipeline, in the media budget and on the disk."""

import math
import time
from contextlib import suppress

from app.adapters.scratch import Scratch
from app.catalog.state import SOURCE_PAUSED
from app.errors import DependencyDownError, RefusedError
from app.runtime import metrics
from app.runtime.services import Services
from app.search.query.dsl import Json
from app.search.query.filters import SHOWN
from app.search.reader import IndexReader

_MOST_IDS_A_POLL = 10_000
_UNFINISHED: list[Json] = [SHOWN, {"terms": {"state": ["queued", "processing", "retrying"]}}]
_AT_TRANSCRIBE = [
    *_UNFINISHED,
    {"term": {"stage": "transcribe"}},
    {"bool": {"must_not": {"term": {"cause": SOURCE_PAUSED}}}},
]
_LENGTH = {"length": {"sum": {"field": "duration_s"}}}
_KINDS: Json = {"sent": {"terms": {"source_kind": ["upload", "url"]}}, "held": {"term": {"cause": SOURCE_PAUSED}}}


class Capacity:
    """People's videos are counted apart from discovered ones, so that no feed can lock people out."""

    def __init__(self, services: Services, index: IndexReader, scratch: Scratch) -> None:
        self._settings = services.settings
        self._files = services.catalog.files
        self._index = index
        self._scratch = scratch
        self.unfinished = dict.fromkeys(_KINDS, 0)
        self._not_yet_indexed: dict[str, None] = {}
        self._kept_bytes = 0
        self._measured_at = -math.inf

    async def poll(self) -> None:
        with suppress(DependencyDownError):
            waiting = list(self._not_yet_indexed)[:_MOST_IDS_A_POLL]
            indexed = await self._index.indexed(waiting) if waiting else set()
            self.unfinished = await self._index.counts(_KINDS, _UNFINISHED)
            seconds = {"query": {"bool": {"filter": _AT_TRANSCRIBE}}, "size": 0, "aggs": _LENGTH}
            metrics.AUDIO_WAITING.set((await self._index.ask(seconds))["aggregations"]["length"]["value"])
            for video_id in indexed:
                self._not_yet_indexed.pop(video_id, None)

    def count_video(self, video_id: str) -> None:
        self._not_yet_indexed[video_id] = None

    def count_bytes(self, size_bytes: int) -> None:
        self._kept_bytes += size_bytes

    def require_for_video(self) -> None:
        waiting = self.unfinished["sent"] + len(self._not_yet_indexed)
        if waiting >= self._settings.api.max_backlog:
            raise RefusedError("backlog", f"{waiting} videos are waiting already. Send this one later.")

    async def require_for_upload(self, size_bytes: int) -> None:
        self.require_within_limit(size_bytes)
        await self.require_in_budget(size_bytes)
        self._scratch.require_space(size_bytes)

    def require_within_limit(self, size_bytes: int) -> None:
        if size_bytes > self._settings.api.max_upload_mb * 1e6:
            raise RefusedError("too_large", f"The limit for an upload is {self._settings.api.max_upload_mb:g} MB.")

    async def require_in_budget(self, size_bytes: int) -> None:
        """Nothing that a user gave is deleted to make room."""
        store = self._settings.store
        if not store.media_budget_gb:
            return
        most_bytes = store.media_budget_gb * 1e9 - size_bytes
        # Near the limit it is measured afresh, since other processes add and remove too.
        if self._kept_bytes > most_bytes / 2 or time.monotonic() - self._measured_at > store.sweep_interval_s:
            self._kept_bytes = await self._files.kept_bytes()
            self._measured_at = time.monotonic()
        if self._kept_bytes > most_bytes:
            detail = f"It does not fit beside the kept originals in the media budget of {store.media_budget_gb:g} GB."
            raise RefusedError("full", f"{detail} Remove some videos, or raise store.media_budget_gb.")
