"""What every process connects to."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from datetime import datetime

from app.adapters.cluster import Cluster
from app.adapters.codec import Codec
from app.adapters.kafka import Publisher
from app.adapters.objects import Objects
from app.errors import DependencyDownError
from app.models import clock
from app.models.messages import Record, Removal
from app.runtime.archive import Archive
from app.runtime.logs import log
from app.runtime.retry import jittered
from app.settings import Settings
from app.topology import SOURCES, TOPIC_OF, Names, key_of


@dataclass(frozen=True)
class Services:
    settings: Settings
    names: Names
    publisher: Publisher
    codec: Codec
    archive: Archive

    async def publish(self, message: Record, key: str | None = None) -> None:
        """Returns once the broker has `message`, on the topic of its type."""
        await self.publisher.send(*await self._addressed(message, key))

    async def publish_all(self, messages: list[Record]) -> None:
        """In order, without waiting for each in turn."""
        if len(messages) == 1:
            await self.publish(messages[0])
        else:
            records = [await self._addressed(message) for message in messages]
            await asyncio.gather(*(self.publisher.send(*record) for record in records))

    async def _addressed(self, message: Record, key: str | None = None) -> tuple[str, bytes, bytes]:
        topic = self.names.topic(TOPIC_OF[type(message)])
        return topic, (key or key_of(message)).encode(), await self.codec.encode(message, topic)

    async def remove(self, video_id: str, reason: str, accepted_at: datetime | None = None) -> None:
        """Asks the index stage to erase a video. The mark stops every other stage from working on it again."""
        accepted_at = accepted_at or await self.archive.accept(video_id, clock.now())
        await self.publish(Removal(video_id=video_id, accepted_at=accepted_at, reason=reason, removed_at=clock.now()))
        await self.archive.mark_removed(video_id)


@asynccontextmanager
async def open_services(settings: Settings, *, send_timeout_s: float = 0) -> AsyncIterator[Services]:
    objects = Objects(settings)
    codec = Codec(objects, settings.registry)
    with closing(Publisher(settings.kafka, send_timeout_s)) as publisher:
        yield Services(settings, Names(settings.prefix), publisher, codec, Archive(objects, codec))


async def wait_for_setup(settings: Settings) -> int:
    """Waits until the topics and the object store are there. Returns the partitions of the sources topic."""
    cluster = Cluster(settings.kafka)
    while True:
        try:
            await Objects(settings).check()
            return len(await asyncio.to_thread(cluster.partitions, [Names(settings.prefix).topic(SOURCES)]))
        except DependencyDownError as error:
            log.warning("waiting to start", cause=error.cause, detail=error.detail)
            await asyncio.sleep(jittered(2))
