"""The text that a video shows, and when."""

from app.errors import PermanentError
from app.media.pictures.screen import ScreenReader, spans_of
from app.models.messages import Enriched, TrackSpan
from app.models.tracks import SCREEN
from app.runtime.annotator import Annotation, Annotator
from app.runtime.stage import Stage
from app.settings import Settings

VERSION = 1
_STRETCH_MS = 300_000


def _input_of(record: Enriched) -> object:
    return (record.media.sha256, record.video.wants_picture) if record.media.has_thumbnail else None


async def _annotate(job: Annotation[ScreenReader]) -> list[TrackSpan]:
    services, lines = job.services, []
    picture = await services.catalog.files.picture(job.record.id)
    if picture is None:
        await services.objects.check()
        raise PermanentError("media_expired", "Its picture is no longer stored.")
    with job.scratch.workspace() as workspace:
        path = await picture.on_disk(workspace)
        for start_ms in range(0, round(services.settings.fetch.max_duration_s * 1000), _STRETCH_MS):
            reading = await job.models.call(job.attempt, ScreenReader.read, path, start_ms, start_ms + _STRETCH_MS)
            lines += reading.lines
            if not reading.has_more:
                break
            await job.attempt.progressed()
    return [TrackSpan(start_ms=cue.start_ms, end_ms=cue.end_ms, text=cue.text) for cue in spans_of(lines)]


def stage(settings: Settings) -> Stage:
    return Annotator(SCREEN, f"screen-{VERSION}", ScreenReader, _input_of, _annotate).stage(settings.screen)
