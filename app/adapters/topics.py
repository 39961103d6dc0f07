"""Messages onto the topics of their types."""

import asyncio
from collections.abc import Mapping, Sequence

from app.adapters.codec import Codec
from app.adapters.kafka import Publisher
from app.models.messages import Record
from app.topology import TOPIC_OF, Names, Topic, is_interim, key_of

INTERIM = "saidwhen-interim"  # A header, so that a worker can tell without decoding its backlog.


class Topics:
    """Each call returns once the broker has what was sent."""

    def __init__(self, publisher: Publisher, codec: Codec, names: Names) -> None:
        self._publisher = publisher
        self._codec = codec
        self._names = names

    async def publish(self, message: Record, key: str | None = None, headers: Mapping[str, str] | None = None) -> None:
        await self._publisher.send(*await self._addressed(message, key, headers))

    async def publish_all(self, messages: Sequence[Record], headers: Mapping[str, str] | None = None) -> None:
        """In order, without waiting for each in turn."""
        if len(messages) == 1:
            await self.publish(messages[0], headers=headers)
        else:
            records = [await self._addressed(message, None, headers) for message in messages]
            await asyncio.gather(*(self._publisher.send(*record) for record in records))

    async def tombstone(self, key: str, *topics: Topic) -> None:
        await asyncio.gather(*(self._publisher.send(self._names.topic(topic), key.encode(), None) for topic in topics))

    async def _addressed(
        self, message: Record, key: str | None, headers: Mapping[str, str] | None
    ) -> tuple[str, bytes, bytes, Mapping[str, str] | None]:
        topic = self._names.topic(TOPIC_OF[type(message)])
        if is_interim(message):
            headers = {**(headers or {}), INTERIM: "1"}
        return topic, (key or key_of(message)).encode(), await self._codec.encode(message, topic), headers
