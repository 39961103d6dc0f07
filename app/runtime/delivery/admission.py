"""Whether a stage is to work on a video now. Its record decides, whatever the message says."""

from typing import Literal

from app.catalog import state
from app.catalog.state import SOURCE_PAUSED, SOURCE_REMOVED
from app.models import clock
from app.models.messages import JobEvent, Source, Video, VideoRecord
from app.runtime.services import Services
from app.runtime.stage import Stage
from app.runtime.views import View

_SOURCES_LAST_S = 1


def event(
    video: Video, stage: str, job_state: Literal["queued", "processing", "retrying", "failed"], **details: object
) -> JobEvent:
    about = {"video_id": video.id, "accepted_at": video.accepted_at, "video_updated_at": video.updated_at}
    which = {"submission": video.submission, "generation": video.generation}
    return JobEvent.model_validate(about | which | {"state": job_state, "stage": stage, "at": clock.now()} | details)


class Admission:
    def __init__(self, stage: Stage, services: Services) -> None:
        self._stage = stage.name
        self._services = services
        self._catalog = services.catalog
        self._sources = View(services, Source) if stage.yields_to_sources else None

    async def current_record(self, video: Video) -> VideoRecord | None:
        """None if the video is not present, or a later submission has taken this one's place."""
        record = await self._catalog.records.of_message(video)
        if record.presence == "removed":  # This stage or the one before may have written something since the erasure.
            await self._catalog.records.announce(record)
        return record if state.is_current(record, video) else None

    async def stopped_by_sources(self, record: VideoRecord) -> bool:
        """Holds the video if its sources are paused, and drops it if they are removed."""
        stopped = await self._stopped_sources(record, _SOURCES_LAST_S)
        if record.video is None or not stopped:
            return False
        for source in stopped:
            if not source.removed:
                await self._catalog.markers.hold(source.id, record.id)
        # A source that is resumed after this second look will find its marker.
        if await self._stopped_sources(record, 0) != stopped:
            return await self.stopped_by_sources(record)
        if all(source.removed for source in stopped):
            reason = "Its source was removed before it was transcribed. Add the source or the video again to go on."
            await self._catalog.records.fail(
                event(record.video, self._stage, "failed", cause=SOURCE_REMOVED, reason=reason)
            )
        else:
            reason = "Its source is paused. It goes on when the source is resumed."
            await self._services.topics.publish(
                event(record.video, self._stage, "queued", cause=SOURCE_PAUSED, reason=reason)
            )
        return True

    async def _stopped_sources(self, record: VideoRecord, max_age_s: float) -> list[Source]:
        """All that list the video, if none of them and no person wants it now."""
        if self._sources is None or record.requested or state.outcome(record) != "pending":
            return []
        known = await self._sources.read(max_age_s)
        sources = [known.get(listing.source_id or "") for listing in record.listings if not listing.withdrawn]
        stopped = [source for source in sources if source and (source.paused or source.removed)]
        return stopped if len(stopped) == len(sources) else []
