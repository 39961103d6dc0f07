"""From format 2 to format 3. It runs while nothing else may touch a record, or on a backup that is being restored."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from datetime import timedelta

from confluent_kafka import KafkaException

from app.adapters.cluster import Follower, in_batches
from app.adapters.opensearch import connect, outages
from app.catalog import keys, transitions
from app.catalog.tracks import is_a_users
from app.models import clock
from app.models.addresses import public_video
from app.models.messages import Changed, Source, Transcription, VideoRecord
from app.models.tracks import NOTES, USERS_OWN, kind_of
from app.runtime import dead_letters
from app.runtime.services import Services
from app.runtime.views import View
from app.topology import TRACKS

_UPLOADING_TAKES = timedelta(hours=1)


class FromFormat2:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._objects = services.objects
        self._catalog = services.catalog
        self._sources: dict[str, Source] = {}

    async def convert_videos(self, after: str = "", sources: dict[str, Source] | None = None) -> AsyncIterator[str]:
        self._sources = await View(self._services, Source).read() if sources is None else sources
        async for video_id in self._catalog.records.for_each(self._convert, after):
            yield video_id

    async def _convert(self, video_id: str) -> None:
        record = await self._change(video_id, lambda same: same)
        if record is None or record.video is None:
            return
        tracks = [await self._catalog.tracks.get(record, name) for name in await self._catalog.tracks.names(record)]
        users = {
            track.name: bool(track.spans)
            for track in tracks
            if track and track.name != NOTES and (kind_of(track.name) is USERS_OWN or is_a_users(track))
        }
        converted = await self._change(video_id, lambda one: self._converted(one, users))
        video, finish = converted and converted.video, record.finish
        if converted and video and video.updated_at > (finish.video_updated_at if finish else record.video.updated_at):
            await self._catalog.records.announce(converted, work=False)
        listed = record.listings[0].video  # The record's own forgets an hour that was removed.
        if parent_id := listed.found_with or listed.follows:
            await self._change(parent_id, lambda parent: transitions.bring(parent, video_id))
        if record.video.corrected_at or record.video.supplied_transcript:
            await self._delete_old_words(video_id)

    def _converted(self, record: VideoRecord, user_tracks: dict[str, bool]) -> VideoRecord:
        """A token in a source's path is now a secret, and a withdrawn video that is a user's too comes back."""
        listings = []
        for listing in record.listings:
            source, video = self._sources.get(listing.source_id or ""), listing.video
            for url in (source.url, source.moved_to or "") if source else ():
                video = public_video(video, url)
            listings.append(listing.model_copy(update={"video": video}))
        return transitions.with_listings(record.model_copy(update={"user_tracks": user_tracks}), listings, clock.now())

    async def _change(self, video_id: str, change: Callable[[VideoRecord], VideoRecord]) -> VideoRecord | None:
        return await self._services.store.update(VideoRecord, keys.record(video_id), lambda one: one and change(one))

    async def _delete_old_words(self, video_id: str) -> None:
        """Each correction of a long video left a copy. The newest is on the topic."""
        stored = [found async for found in self._objects.under(keys.lasting(video_id, ""))]
        copies = [found for found in stored if found.key.startswith(keys.heard_words(video_id))]
        heard = await self._catalog.results.get(video_id, Transcription) if copies else None
        for copy in sorted(copies, key=lambda found: found.modified_at)[:-1]:
            if heard and copy.key != heard.transcript.words_object:
                await self._objects.delete(copy.key)

    async def clear_up(self) -> None:
        services, prefix = self._services, self._services.names.prefix
        noted = set()
        async for batch in in_batches(Follower(services.cluster, [services.names.topic(TRACKS)]).news()):
            noted |= {one.key[:20].decode() for one in batch if one.value and one.key and one.key.endswith(b"/notes")}
        for video_id in noted:  # Enrich answers this with a tombstone.
            about = {"video_id": video_id, "accepted_at": clock.now(), "presence": "present"}
            change = Changed.model_validate(about | {"scope": "track", "track": NOTES})
            await services.topics.publish(change, headers={dead_letters.FORCED_AT: str(clock.to_ms(clock.now()))})
        async for upload in self._objects.under(keys.KEPT):  # Failed uploads left these.
            is_old = clock.now() - upload.modified_at > _UPLOADING_TAKES
            if is_old and await self._objects.size(keys.record(keys.video_id_in(upload.key))) is None:
                await self._objects.delete(upload.key)
        with suppress(KafkaException):  # A removal no longer reaches it.
            (deleted,) = services.cluster.admin.delete_topics([f"{prefix}videos.live"]).values()
            await asyncio.to_thread(deleted.result)
        async with connect(services.settings.opensearch) as client:
            with outages():
                for name in await client.indices.get_alias(index=f"{prefix}saidwhen-alerts-*"):
                    await client.indices.delete(index=name)
