"""Lists, redrives and discards dead letters. A letter stays in its topic; a resolution elsewhere closes it."""

import asyncio
import base64
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from app.adapters.cluster import Cluster, Follower, Partition, Stored
from app.adapters.limits import Rate
from app.errors import PermanentError
from app.models import clock
from app.models.messages import JobEvent, Record, Resolution
from app.operations.views import View
from app.runtime import dead_letters as headers
from app.runtime.services import Services
from app.topology import STAGES, VIDEO_PATH

MAX_REDRIVES = 3


@dataclass(frozen=True, slots=True)
class Letter:
    id: str  # The same bytes failing again at the same stage are the same letter.
    stage: str
    video_id: str
    cause: str
    detail: str
    permanent: bool
    attempts: int
    redrives: int
    failed_at: datetime
    origin: str
    place: tuple[Partition, int]


@dataclass(frozen=True)
class Selection:
    stage: str | None = None
    cause: str | None = None
    ids: tuple[str, ...] = ()  # Of letters or of videos.
    since: datetime | None = None
    until: datetime | None = None

    def has(self, letter: Letter) -> bool:
        return (
            self.stage in (None, letter.stage)
            and self.cause in (None, letter.cause)
            and (not self.ids or letter.id in self.ids or letter.video_id in self.ids)
            and (self.since is None or letter.failed_at >= self.since)
            and (self.until is None or letter.failed_at < self.until)
        )


class DeadLetters:
    def __init__(self, services: Services, cluster: Cluster) -> None:
        self._services = services
        self._cluster = cluster
        self._stage_of = {services.names.dead_letters(stage): stage for stage in STAGES}
        self._follower = Follower(cluster, self._stage_of)
        self._resolutions = View(services, cluster, Resolution)
        self._letters: dict[str, Letter] = {}
        self._reading = asyncio.Lock()

    async def open(self, selection: Selection | None = None) -> list[Letter]:
        """Oldest first."""
        return [letter for letter in await asyncio.shield(self._read()) if selection is None or selection.has(letter)]

    async def _read(self) -> list[Letter]:
        async with self._reading:
            starts = await asyncio.to_thread(self._fetch)
            closed = await self._resolutions.read()
            for letter in list(self._letters.values()):
                is_closed = letter.id in closed and closed[letter.id].at >= letter.failed_at
                if is_closed or letter.video_id in closed or letter.place[1] < starts[letter.place[0]]:
                    del self._letters[letter.id]
            return sorted(self._letters.values(), key=lambda letter: letter.failed_at)

    def _fetch(self) -> dict[Partition, int]:
        for record in self._follower.news():
            letter = _letter(self._stage_of[record.partition.topic], record)
            self._letters[letter.id] = letter
        return self._cluster.starts(self._cluster.partitions(self._stage_of))

    async def _records(self, letters: Iterable[Letter]) -> dict[tuple[Partition, int], Stored]:
        places = {letter.place for letter in letters}
        starts = dict(sorted(places, reverse=True))
        ends = {partition: offset + 1 for partition, offset in sorted(places)}
        wanted = (record for record in self._cluster.read(starts, ends) if (record.partition, record.offset) in places)
        return {(record.partition, record.offset): record for record in await asyncio.to_thread(list, wanted)}

    async def _message(self, letter: Letter, record: Stored) -> Record | None:
        kinds = self._services.names.input_kinds(letter.stage)
        with suppress(PermanentError, KeyError):
            return await self._services.codec.decode(kinds[record.headers[headers.TOPIC]], record.value or b"")
        return None

    async def contents(self, letter: Letter) -> dict[str, Any]:
        record = (await self._records([letter]))[letter.place]
        message = await self._message(letter, record)
        return {
            "headers": record.headers,
            "message": None if message is None else message.model_dump(mode="json", exclude={"body"}),
            "value_base64": base64.b64encode(record.value or b"").decode(),
        }

    async def redrive(self, letters: list[Letter], per_s: float) -> None:
        """Sends the original bytes back to where they came from, and closes each letter only after that."""
        rate = Rate(per_s, burst_s=0)
        for start in range(0, len(letters), 100):
            records = await self._records(batch := letters[start : start + 100])
            for letter in batch:
                await rate.wait()
                await self._redrive(letter, records[letter.place])

    async def _redrive(self, letter: Letter, record: Stored) -> None:
        services = self._services
        video = getattr(await self._message(letter, record), "video", None)
        if video and letter.stage in VIDEO_PATH:
            if await services.archive.is_removed(video.id):
                return
            await services.archive.set_failed(video, failed=False)  # So that its media is kept while it waits.
            queued = JobEvent(
                video_id=video.id,
                accepted_at=video.accepted_at,
                video_updated_at=video.updated_at,
                state="queued",
                stage=letter.stage,
                redrives=letter.redrives + 1,
                at=clock.now(),
            )
            await services.publish(queued)
        inputs = services.names.inputs(letter.stage)
        topic = origin if (origin := record.headers.get(headers.TOPIC)) in inputs else inputs[0]
        again = {name: value for name, value in record.headers.items() if name == headers.FORCED_AT}
        await services.publisher.send(
            topic, record.key, record.value, again | {headers.REDRIVES: str(letter.redrives + 1)}
        )
        await services.publish(Resolution(action="redriven", at=letter.failed_at), key=letter.id)

    async def discard(self, letters: list[Letter]) -> None:
        for start in range(0, len(letters), 500):
            closings = (
                self._services.publish(Resolution(action="discarded", at=letter.failed_at), key=letter.id)
                for letter in letters[start : start + 500]
            )
            await asyncio.gather(*closings)


def _letter(stage: str, record: Stored) -> Letter:
    said = record.headers
    return Letter(
        id=hashlib.sha256(repr((stage, record.key, record.value)).encode()).hexdigest()[:12],
        stage=stage,
        video_id=(record.key or b"")[:64].decode(errors="replace"),
        cause=said.get(headers.CAUSE, "unknown"),
        detail=said.get(headers.DETAIL, ""),
        permanent=said.get(headers.PERMANENT) == "true",
        attempts=headers.number(said, headers.ATTEMPTS),
        redrives=headers.number(said, headers.REDRIVES),
        failed_at=clock.from_ms(record.timestamp_ms),
        origin=f"{said.get(headers.TOPIC)}[{said.get(headers.PARTITION)}]@{said.get(headers.OFFSET)}",
        place=(record.partition, record.offset),
    )
