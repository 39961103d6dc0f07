"""The transcript as it is published."""

from app.catalog import Catalog, state
from app.catalog.live import lead_in_from
from app.catalog.words import final_words
from app.errors import NotYetError
from app.models import clock
from app.models.messages import Transcript, VideoRecord, Word

_LEAD_IN_PATIENCE_S = 900


async def final_transcript(catalog: Catalog, record: VideoRecord, heard: Transcript) -> tuple[Transcript, list[Word]]:
    assert record.video is not None
    transcript, words = await final_words(catalog.results, record, heard)
    if record.video.follows:
        transcript = transcript.model_copy(update={"lead_in": await _lead_in(catalog, record.video.follows, heard)})
    if words == transcript.words and not transcript.words_object:
        return transcript, words
    return await catalog.results.with_words(record.id, transcript, words), words


async def _lead_in(catalog: Catalog, earlier_id: str, heard: Transcript) -> list[str]:
    """A stream's short last video can overtake the hour before it."""
    words = await lead_in_from(catalog, earlier_id)
    is_recent = (clock.now() - heard.work.finished_at).total_seconds() < _LEAD_IN_PATIENCE_S
    if words is None and is_recent and state.outcome(await catalog.records.get(earlier_id)) == "pending":
        raise NotYetError("earlier_video", "The stream's video before this one is still being transcribed.", 2)
    return words or []
