"""Has finished videos checked against their sound, a few at a time, so that new ones never queue behind them."""

import math
import time

from app.catalog import state
from app.models.messages import Fetched, Transcription
from app.runtime.services import Services
from app.search.reader import IndexReader

_OVERDUE_S = 3600  # One that has failed, or is very long, then makes way for the next.
_SEND_AGAIN_AFTER_S = 86_400
_MOST_OVERDUE = 10_000


class Checks:
    """The index says which are waiting, so an upgrade, a restored backup and new subtitles need nothing else."""

    def __init__(self, services: Services, index: IndexReader) -> None:
        self._services = services
        self._index = index
        self._sent_at: dict[str, float] = {}

    async def send_next(self) -> None:
        now_s = time.monotonic()
        ages_s = {video_id: now_s - at_s for video_id, at_s in self._sent_at.items()}
        overdue = [video_id for video_id, age_s in ages_s.items() if _OVERDUE_S < age_s < _SEND_AGAIN_AFTER_S]
        count = self._services.settings.operate.checks
        waiting = await self._index.awaiting_check(count, overdue[-_MOST_OVERDUE:])
        for video_id in waiting:
            if ages_s.get(video_id, math.inf) >= _SEND_AGAIN_AFTER_S:
                await self._send(video_id)
                self._sent_at[video_id] = now_s
        self._sent_at = {video_id: self._sent_at[video_id] for video_id in (*overdue, *waiting)}

    async def _send(self, video_id: str) -> None:
        catalog = self._services.catalog
        record = await catalog.records.get(video_id)
        stored = await catalog.results.get(video_id, Transcription)
        if stored and record.video and record.presence == "present" and state.outcome(record) == "done":
            video = record.video.model_copy(update={"backfill": True})
            await self._services.topics.publish(Fetched(video=video, media=stored.media, is_check=True))
