"""Small objects whose keys say that something is so of a video, and that can be listed."""

import secrets
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from app.adapters.objects import ObjectInfo, Objects
from app.catalog import keys


class Markers:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    @asynccontextmanager
    async def outbox(self, video_id: str) -> AsyncIterator[None]:
        """Around a change and its announcement, for a caller that may not try again. A failure leaves the marker."""
        key = f"{keys.OUTBOX}/{video_id}-{secrets.token_hex(4)}"
        await self._objects.put(key, b"")
        yield
        await self._objects.delete(key)

    async def unannounced(self) -> dict[str, list[ObjectInfo]]:
        """The outbox, by video."""
        markers = defaultdict(list)
        async for found in self._objects.under(keys.OUTBOX):
            markers[keys.video_id_in(found.key).partition("-")[0]].append(found)
        return markers

    async def hold(self, source_id: str, video_id: str) -> None:
        await self._objects.put(f"{keys.HELD}/{source_id}/{video_id}", b"")

    async def held_by(self, source_id: str) -> list[str]:
        return await self._objects.names_in(f"{keys.HELD}/{source_id}")

    async def unhold(self, source_id: str, video_id: str) -> None:
        await self._objects.delete(f"{keys.HELD}/{source_id}/{video_id}")

    async def add_to_digest(self, alert_id: str, video_id: str) -> None:
        await self._objects.create(f"{keys.DIGESTS}/{alert_id}/{video_id}", b"")

    async def for_digests(self) -> dict[str, dict[str, datetime]]:
        """By alert, the videos that wait to be mailed, and when each matched."""
        waiting: dict[str, dict[str, datetime]] = defaultdict(dict)
        async for found in self._objects.under(keys.DIGESTS):
            _, alert_id, video_id = found.key.split("/")
            waiting[alert_id][video_id] = found.modified_at
        return waiting

    async def drop_from_digest(self, alert_id: str, video_id: str) -> None:
        await self._objects.delete(f"{keys.DIGESTS}/{alert_id}/{video_id}")

    async def credit(self, author: str, video_id: str, source_id: str) -> None:
        """A stream is too long for a table, so its videos are found again by their author."""
        await self._objects.put(f"{keys.author(author)}/{video_id}", source_id.encode(), durable=False)

    async def credited_through(self, author: str, video_id: str) -> str | None:
        """The source that last brought the video, if it is the author's."""
        source_id = await self._objects.get(f"{keys.author(author)}/{video_id}")
        return None if source_id is None else source_id.decode()

    async def videos_by(self, author: str) -> list[str]:
        return await self._objects.names_in(keys.author(author))

    async def uncredit(self, author: str, video_id: str) -> None:
        await self._objects.delete(f"{keys.author(author)}/{video_id}")
