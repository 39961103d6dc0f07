"""Messages onto the internal topics of their types."""

import asyncio
from collections.abc import Mapping, Sequence

from app.adapters.codec import Codec
from app.adapters.kafka import Publisher
from app.models.messages import Record
from app.topology import TOPIC_OF, Names, Topic, key_of

Headers = Mapping[str, str]


class Topics:
    """Each call returns once the broker has what was sent."""

    is_public = False

    def __init__(self, publisher: Publisher, codec: Codec, names: Names) -> None:
        self._publisher = publisher
        self._codec = codec
        self._names = names

    async def publish(self, message: Record, key: str | None = None, headers: Headers | None = None) -> None:
        await self._publisher.send(*await self._addressed(message, key), headers)

    async def publish_all(self, messages: Sequence[Record], headers: Headers | None = None) -> None:
        """In order, without waiting for each in turn."""
        records = [await self._addressed(message, None) for message in messages]
        await asyncio.gather(*(self._publisher.send(*record, headers) for record in records))

    async def tombstone(self, key: str, *topics: Topic) -> None:
        await asyncio.gather(*(self._publisher.send(self._name_of(topic), key.encode(), None) for topic in topics))

    async def _addressed(self, message: Record, key: str | None) -> tuple[str, bytes, bytes]:
        topic = self._name_of(TOPIC_OF[type(message)])
        return topic, (key or key_of(message)).encode(), await self._codec.encode(message, topic)

    def _name_of(self, topic: Topic) -> str:
        assert topic.public == self.is_public, "Only enrich writes the public topics."
        return self._names.topic(topic)
