"""Restored cursors, which wait here for discover: a running worker does not see writes to its tables' topics."""

from app.adapters.stored import Store
from app.catalog import keys
from app.models.messages import Bookmark


class Bookmarks:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._objects = store.objects

    async def put(self, bookmark: Bookmark) -> None:
        await self._store.put(keys.bookmark(bookmark.cursor.source.id), bookmark)

    async def get(self, source_id: str) -> Bookmark | None:
        return await self._store.get(Bookmark, keys.bookmark(source_id))

    async def delete(self, source_id: str) -> None:
        await self._objects.delete(keys.bookmark(source_id))
