"""The words that are published: a user's, or else those that were heard with known names respelt; then corrected."""

from app.catalog import Catalog, state
from app.catalog.words import lead_in_from, mended
from app.errors import NotYetError
from app.models import clock
from app.models.messages import Transcript, Video, VideoRecord, Word
from app.text.transcripts import language_of

_LEAD_IN_PATIENCE_S = 900


async def final_transcript(catalog: Catalog, record: VideoRecord, heard: Transcript) -> tuple[Transcript, list[Word]]:
    """What was heard is stored apart from this, so a copy, a correction or an edit of the title needs no model."""
    video, results = record.video, catalog.results
    assert video is not None
    if video.supplied_transcript:
        stored = await results.supplied_words(video.id, video.supplied_transcript)
        transcript = _supplied(video, stored, heard)
    else:
        transcript, stored = heard, await results.words_of(heard)
    words = await mended(record, stored, transcript.method)
    if video.follows:
        transcript = transcript.model_copy(update={"lead_in": await _lead_in(catalog, video.follows, heard)})
    if transcript is heard and words == stored:
        return heard, words
    if words:
        transcript = transcript.model_copy(update={"outcome": "speech"})
    return await results.with_words(video.id, transcript, words), words


async def _lead_in(catalog: Catalog, earlier_id: str, heard: Transcript) -> list[str]:
    """A stream's short last video can overtake the hour before it."""
    words = await lead_in_from(catalog, earlier_id)
    is_recent = (clock.now() - heard.work.finished_at).total_seconds() < _LEAD_IN_PATIENCE_S
    if words is None and is_recent and state.outcome(await catalog.records.get(earlier_id)) == "pending":
        raise NotYetError("earlier_video", "The stream's video before this one is still being transcribed.", 2)
    return words or []


def _supplied(video: Video, words: list[Word], heard: Transcript) -> Transcript:
    candidates = (video.forced_language, language_of(words), *heard.languages, video.declared_language)
    languages = [language for language in candidates if language][:1]
    return Transcript(outcome="speech", languages=languages, method="supplied", work=heard.work)
