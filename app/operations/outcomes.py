"""What became of the videos that a replay or a redrive sent."""

import asyncio
import time
from typing import Literal

from pydantic import BaseModel

from app.adapters.cluster import Follower, Partition
from app.operations.following import Following
from app.runtime.services import Services
from app.text.transcripts.comparison import compared

_LOOK_EVERY_S = 0.3
_MOST_LISTED = 1000


class WordChange(BaseModel):
    """Only figures, since an operation outlasts a removal. `/v1/videos/{id}/comparison` has the words."""

    id: str
    words_before: int
    words_after: int
    changed: float  # The share of its words.


class Outcomes(BaseModel):
    finished: int = 0  # They are searchable again, or have failed.
    failed: int = 0
    failed_ids: list[str] = []
    changed: int = 0  # Those whose words are not what they were.
    changes: list[WordChange] = []  # The thousand that changed most.


class Awaited(BaseModel):
    """For a checkpoint."""

    videos: dict[str, bool] = {}  # And whether each one's words are to be compared.
    failed: set[str] = set()
    letters_at: list[tuple[Partition, int]] | None = None


class Waiting:
    def __init__(
        self, services: Services, stage: str, awaited: Awaited, outcomes: Outcomes, *, is_a_trial: bool = False
    ) -> None:
        """It blocks."""
        self._catalog, cluster = services.catalog, services.cluster
        self._awaited, self._outcomes, self._is_a_trial = awaited, outcomes, is_a_trial
        self._following = Following(cluster, services.names, stage)
        topics = self._following.letter_topics
        awaited.letters_at = awaited.letters_at or list(cluster.ends(cluster.partitions(topics)).items())
        self._letters = Follower(cluster, topics, awaited.letters_at)
        self._looked_at = 0.0

    def __len__(self) -> int:
        return len(self._awaited.videos)

    async def expect(self, video_id: str, *, is_compared: bool) -> None:
        if is_compared:
            await self._keep_words(video_id, "before")
        self._awaited.videos[video_id] = is_compared or self._awaited.videos.get(video_id, False)

    async def _keep_words(self, video_id: str, side: Literal["before", "after"]) -> None:
        results = self._catalog.results
        await results.put_replayed(video_id, side, await results.heard_words(video_id))
        await self._catalog.records.erase_again_if_removed(video_id)

    async def look(self, *, patiently: bool = False) -> None:
        """Counts those that have finished. If it is too soon for that, it waits `patiently` or else does nothing."""
        early_s = self._looked_at + _LOOK_EVERY_S - time.monotonic()
        if early_s > 0 and not patiently:
            return
        await asyncio.sleep(early_s)
        awaited = self._awaited
        unfinished = await asyncio.to_thread(self._following.unfinished, awaited.videos)
        failed = await asyncio.to_thread(lambda: {letter.id for letter in self._letters.news() if letter.value})
        awaited.failed |= failed & awaited.videos.keys()
        awaited.letters_at = list(self._letters.positions.items())
        for video_id in awaited.videos.keys() - unfinished:
            await self._count(video_id)
        self._looked_at = time.monotonic()

    async def _count(self, video_id: str) -> None:
        awaited, outcomes = self._awaited, self._outcomes
        if video_id in awaited.failed:
            outcomes.failed += 1
            outcomes.failed_ids = [*outcomes.failed_ids, video_id][:_MOST_LISTED]
        elif awaited.videos[video_id] and (change := await self._change_in(video_id)):
            outcomes.changed += 1
            outcomes.changes = sorted([*outcomes.changes, change], key=lambda one: -one.changed)[:_MOST_LISTED]
        outcomes.finished += 1
        awaited.failed.discard(video_id)
        del awaited.videos[video_id]

    async def _change_in(self, video_id: str) -> WordChange | None:
        if not self._is_a_trial:  # In a trial, transcribe has stored them.
            await self._keep_words(video_id, "after")
        before, after = await self._catalog.results.replayed(video_id)
        if before is None or after is None or before == after:
            return None
        comparison = await asyncio.to_thread(compared, before, after)
        return WordChange(id=video_id, **comparison.model_dump(exclude={"differences"})) if comparison.changed else None
