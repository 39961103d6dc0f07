"""Each video's tracks. One that a user wrote or changed is no result, so no annotator writes over it."""

from collections.abc import Callable
from typing import cast

from app.adapters.stored import Store
from app.catalog import keys
from app.models import clock
from app.models.messages import Track, TrackSpan, VideoRecord
from app.models.tracks import NOTES, kind_of

DELETED = "deleted"  # As a version. The revision of a deleted track stays, so that the next one's is higher.
_MAX_INLINE_BYTES = 900_000
_BYTES_AROUND_A_SPAN = 16


def _track(record: VideoRecord, name: str, revision: int, spans: list[TrackSpan], version: str | None) -> Track:
    about = {"video_id": record.id, "accepted_at": record.accepted_at, "generation": record.generation}
    return Track.model_validate(about | {"name": name, "revision": revision, "spans": spans, "version": version})


def _notes_track(record: VideoRecord, name: str) -> Track | None:
    spans = [TrackSpan(start_ms=note.start_ms, end_ms=note.end_ms, text=note.text) for note in record.notes]
    return _track(record, name, clock.to_ms(record.noted_at), spans, None) if record.noted_at else None


def as_message(track: Track) -> Track:
    """Without its spans, if they are too many for one."""
    size_bytes = sum(len(span.text.encode()) + len(span.vector or b"") + _BYTES_AROUND_A_SPAN for span in track.spans)
    return track if size_bytes <= _MAX_INLINE_BYTES else track.model_copy(update={"spans": [], "is_too_large": True})


class Tracks:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def get(self, record: VideoRecord, name: str) -> Track | None:
        track = await self.last_written(record, name)
        return track if track and track.version != DELETED else None

    async def last_written(self, record: VideoRecord, name: str) -> Track | None:
        if kind_of(name).holds == "notes":
            return _notes_track(record, name)
        return await self._store.get(Track, keys.track(record.id, name))

    async def names(self, record: VideoRecord) -> list[str]:
        """Of deleted tracks too."""
        stored = await self._store.objects.names_in(keys.tracks(record.id))
        return [*sorted(stored), *([NOTES] if record.noted_at else [])]

    async def write(
        self, record: VideoRecord, name: str, change: Callable[[list[TrackSpan]], list[TrackSpan]]
    ) -> Track:
        """For a user."""
        return await self._update(record, name, lambda stored: change(stored.spans if stored else []), None)

    async def delete(self, record: VideoRecord, name: str) -> Track:
        return await self._update(record, name, lambda _: [], DELETED)

    async def annotate(self, record: VideoRecord, name: str, spans: list[TrackSpan], version: str) -> Track:
        return await self._update(record, name, lambda stored: None if is_a_users(stored) else spans, version)

    async def _update(
        self,
        record: VideoRecord,
        name: str,
        change: Callable[[Track | None], list[TrackSpan] | None],
        version: str | None,
    ) -> Track:
        def changed(stored: Track | None) -> Track:
            spans = change(stored)
            if stored and (spans is None or (spans, version) == (stored.spans, stored.version)):
                return stored
            revision = max(clock.to_ms(clock.now()), stored.revision + 1 if stored else 0)
            return _track(record, name, revision, spans or [], version)

        return cast(Track, await self._store.update(Track, keys.track(record.id, name), changed))


def is_a_users(track: Track | None) -> bool:
    """Emptying a track gives it back to its annotator."""
    return track is not None and track.version is None and bool(track.spans)
