"""Downloads a video once, and stores its sound, a thumbnail and any captions."""

from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from app.adapters.scratch import Scratch
from app.adapters.web.client import Web
from app.agents.fetch.acquire import Acquirer
from app.agents.fetch.download import LiveStreamError
from app.agents.fetch.ingest import RECIPE, Ingest
from app.agents.fetch.live.recorder import RecorderDeps
from app.agents.fetch.live.recorders import Recorders
from app.agents.fetch.live.writer import RecordingWriter
from app.agents.fetch.platforms import OptedOutError
from app.agents.fetch.retention import Retention
from app.catalog import Catalog, state
from app.catalog.recordings import RecordedAudio
from app.catalog.versions import is_reusable
from app.models import clock
from app.models.messages import Discovered, Download, Fetched, Record, Source, VideoRecord
from app.runtime.assignment import Assignment
from app.runtime.background import running
from app.runtime.native import DECODING, NativePool
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.views import View
from app.settings import Settings
from app.topology import DISCOVERED

_LIVE_TIMEOUT_S = 10  # A request that hangs for longer could outlast a playlist's window.
_PIECE_TIMEOUT_S = 120


@dataclass(frozen=True)
class Fetch:
    catalog: Catalog
    ingest: Ingest
    recorders: Recorders

    async def __call__(self, message: Discovered, attempt: Attempt) -> list[Record]:
        """A live video comes here twice: to begin its recording, and when that has ended."""
        record = attempt.record
        assert record is not None and record.video is not None
        stream_id = record.video.stream_id
        recorded = await self.catalog.recordings.audio(record.id) if stream_id else None
        if stream_id and recorded and recorded.recording.stream:
            await self.recorders.resume(record.id, stream_id)
            return []
        if stream_id and record.video.live:  # Whoever ended the recording has yet to say so.
            await self.catalog.records.set_live(record.id, stream_id, False)
            return []
        try:
            if recorded:
                download = await self._put_together(record, recorded, attempt)
            else:
                download = await self._download(record, attempt)
        except LiveStreamError as found:
            await self.recorders.begin(record, found)
            return []
        except OptedOutError:  # The runner passes over the error if that leaves the video removed.
            for listing in record.listings:
                if listing.source_id:
                    await self.catalog.records.unlist(message.video.id, listing.source_id)
            raise
        return [Fetched(video=record.video if stream_id else message.video, media=download.media)]

    async def _put_together(self, record: VideoRecord, recorded: RecordedAudio, attempt: Attempt) -> Download:
        """A broadcast cannot be had again, so no replay replaces it."""
        download = await self.catalog.results.get_or_compute(
            record.id, Download, lambda _: True, lambda _: self.ingest.put_together(record, recorded, attempt)
        )
        await self.catalog.recordings.delete_pieces(record.id)
        return download

    async def _download(self, record: VideoRecord, attempt: Attempt) -> Download:
        sound_lost_by = clock.now() if await self._needs_lost_sound(record) else None

        def is_usable(stored: Download) -> bool:
            not_before = sound_lost_by if stored.media.audio == "decoded" else None
            was_attached_since = record.video and record.video.has_recording and not stored.media.sha256
            return not was_attached_since and is_reusable(stored.media.work, RECIPE, not_before or attempt.forced_at)

        return await self.catalog.results.get_or_compute(
            record.id, Download, is_usable, lambda earlier: self.ingest.run(record, earlier, attempt)
        )

    async def _needs_lost_sound(self, record: VideoRecord) -> bool:
        """As when it is to be heard another way, after its audio expired with no Opus kept."""
        was_resubmitted = record.video is not None and record.video.submission > 0
        if not was_resubmitted or state.outcome(record) != "pending" or state.has_supplied_transcript(record):
            return False
        return not await self.catalog.files.has_sound(record.id)


@asynccontextmanager
async def _open(services: Services, assignment: Assignment) -> AsyncIterator[Handler]:
    config, idle_s = services.settings.fetch, services.settings.worker.unload_after_s
    scratch = Scratch(services.settings, services.objects.folder)
    await services.catalog.results.post_recipe("fetch", RECIPE)
    # Streams have their own connections and decoder, so that no download or long file holds one up.
    for_streams = {
        "idle_timeout_s": min(config.idle_timeout_s, _LIVE_TIMEOUT_S),
        "min_speed_kb_s": 0,
        "per_host_concurrency": 2 * config.max_live_streams + 1,
    }
    async with (
        aclosing(Web(config, services.objects)) as web,
        aclosing(Web(config.model_copy(update=for_streams), services.objects)) as live_web,
        aclosing(NativePool(DECODING, 1, _PIECE_TIMEOUT_S, niceness=0, idle_s=idle_s)) as live_decoders,
        NativePool(DECODING, config.decoders, config.timeout_s, idle_s=idle_s).started() as decoders,
    ):
        retention = Retention(services, scratch, decoders)
        acquirer = Acquirer(web, services.settings)
        writer = RecordingWriter(services.catalog.recordings, live_decoders, scratch, config.live_video_s)
        recorders = Recorders(
            RecorderDeps(services, live_web, acquirer, scratch, writer, View(services, Source)), assignment
        )
        async with (
            running(retention.keep_sweeping(lambda: 0 in assignment.partitions(DISCOVERED))),
            running(recorders.keep_recording()),
        ):
            yield Fetch(services.catalog, Ingest(services, web, acquirer, decoders, scratch, retention), recorders)


def stage(settings: Settings) -> Stage:
    config = settings.fetch

    def lanes(message: Discovered) -> Mapping[str, int]:
        """So that neither one slow host nor a back catalogue can fill every slot."""
        video = message.video
        host = urlsplit(video.media_url).netloc if video.media_url else None
        limits = {}
        if video.backfill:
            limits = {
                f"backfill {host}": max(1, config.per_host_concurrency // 2),
                "backfill": max(1, config.concurrency // 4),
            }
        return limits | ({host: config.per_host_concurrency} if host else {"uploads": config.decoders * 2})

    return Stage(
        "fetch",
        _open,
        config.concurrency,
        timeout_s=config.timeout_s * 3,
        lanes={Discovered: lanes},
        yields_to_sources=True,
    )
