"""The words that are published: a user's, or else those that were heard with known names respelt; then corrected."""

import asyncio

from app.catalog.results import Results
from app.catalog.state import corrections_in_force
from app.models.messages import Transcript, Video, VideoRecord, Word
from app.text.corrections import corrected
from app.text.names import known_names
from app.text.respelling import respelt
from app.text.transcripts import language_of

_FEW = 300  # Respelling so few takes less than handing them to a thread.


async def final_words(results: Results, record: VideoRecord, heard: Transcript) -> tuple[Transcript, list[Word]]:
    """And what to say of them. What was heard is stored apart, so a copy, a correction or an edit needs no model."""
    video = record.video
    assert video is not None
    if video.supplied_transcript:
        words = await results.supplied_words(video.id, video.supplied_transcript)
        transcript = _supplied(video, words, heard)
    else:
        transcript, words = heard, await results.words_of(heard)
    names = known_names(video) if transcript.method == "model" else []
    if names:
        is_quick = len(words) <= _FEW and len(names) <= _FEW
        words = respelt(words, names) if is_quick else await asyncio.to_thread(respelt, words, names)
    if corrections := corrections_in_force(record):
        words = await asyncio.to_thread(corrected, words, corrections)
    return transcript.model_copy(update={"outcome": "speech"}) if words else transcript, words


def _supplied(video: Video, words: list[Word], heard: Transcript) -> Transcript:
    candidates = (video.forced_language, language_of(words), *heard.languages, video.declared_language)
    languages = [language for language in candidates if language][:1]
    return Transcript(outcome="speech", languages=languages, method="supplied", work=heard.work)
