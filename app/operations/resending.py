"""Sending a record to a stage again, for a replay or a redrive.

An old copy would become the last on a compacted topic. So whatever the store has is sent as that is now, or as an ID.
"""

from app.adapters.cluster import Stored
from app.models.messages import Changed, Enriched, JobEvent, Record, Source
from app.runtime.definitions import Definitions
from app.runtime.services import Services
from app.topology import STAGES, LiveStep, VideoJob


class Resender:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._sources = Definitions(services, Source)

    async def send(self, stage: str, stored: Stored, message: Record | None, headers: dict[str, str]) -> None:
        """`message` is None if it cannot be decoded."""
        services, records = self._services, self._services.catalog.records
        if isinstance(message, VideoJob) and STAGES[stage].works_on_videos:
            await services.topics.publish(message, headers=headers)
        elif isinstance(message, Source):
            await self._sources.publish(message.id)
        elif isinstance(message, VideoJob | LiveStep | Enriched | Changed | JobEvent):
            video_id = message.video_id if isinstance(message, Changed | JobEvent) else message.video.id
            await records.announce(await records.get(video_id), work=False, headers=headers)
        elif services.names.input_kinds(stage).get(stored.partition.topic) not in (None, Enriched):
            await services.publisher.send(stored.partition.topic, stored.key, stored.value, headers)
