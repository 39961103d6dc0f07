"""Restored cursors, which wait here for discover: a running worker does not see writes to its tables' topics."""

from app.adapters.codec import Codec
from app.adapters.objects import Objects
from app.catalog import keys
from app.models.messages import Bookmark


class Bookmarks:
    def __init__(self, objects: Objects, codec: Codec) -> None:
        self._objects = objects
        self._codec = codec

    async def put(self, bookmark: Bookmark) -> None:
        await self._objects.put(keys.bookmark(bookmark.cursor.source.id), await self._codec.encode(bookmark))

    async def get(self, source_id: str) -> Bookmark | None:
        data = await self._objects.get(keys.bookmark(source_id))
        return await self._codec.decode(Bookmark, data) if data else None

    async def delete(self, source_id: str) -> None:
        await self._objects.delete(keys.bookmark(source_id))
