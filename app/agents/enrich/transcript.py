"""The words that are published: those that a user supplied, or else those that were heard, with known names respelt."""

import asyncio

from app.catalog.results import Results
from app.models.messages import Transcript, Video, Word
from app.text.names import known_names
from app.text.respelling import respelt
from app.text.transcripts import language_of


async def final_transcript(results: Results, video: Video, heard: Transcript) -> tuple[Transcript, list[Word]]:
    """What was heard is stored apart from this, so a copy or an edit of the title needs no model."""
    if video.supplied_transcript:
        words = await results.supplied_words(video.id, video.supplied_transcript)
        candidates = (video.forced_language, language_of(words), *heard.languages, video.declared_language)
        languages = [language for language in candidates if language][:1]
        supplied = Transcript(outcome="speech", languages=languages, method="supplied", work=heard.work)
        return await results.with_words(video.id, supplied, words), words
    words = await results.words_of(heard)
    names = known_names(video) if heard.method == "model" else []
    final = await asyncio.to_thread(respelt, words, names) if names else words
    return (heard if final == words else await results.with_words(video.id, heard, final)), final
