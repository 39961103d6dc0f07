"""The words that are published: a user's, or else those that were heard with known names respelt; then corrected."""

import asyncio

from app.catalog.results import Results
from app.catalog.state import corrections_in_force
from app.models.messages import Download, Transcript, Video, VideoRecord, Word
from app.text.transcripts import omissions
from app.text.transcripts.corrections import corrected
from app.text.transcripts.names import known_names
from app.text.transcripts.reading import language_of, stated_language
from app.text.transcripts.respelling import respelt
from app.text.transcripts.timing import with_true_times, without_timecode

_FEW = 300  # Respelling so few takes less than handing them to a thread.


async def final_words(results: Results, record: VideoRecord, heard: Transcript) -> tuple[Transcript, list[Word]]:
    """And what to say of them. What was heard is stored apart, so a copy, a correction or an edit needs no model."""
    video = record.video
    assert video is not None
    if video.supplied_transcript:
        words = await results.supplied_words(video.id, video.supplied_transcript)
        if download := await results.get(video.id, Download):
            words = await asyncio.to_thread(without_timecode, words, download.media)
        transcript, words = await _checked(results, await _supplied(results, video, words, heard), words, heard)
    else:
        transcript, words = heard, await results.words_of(heard)
    names = known_names(video) if transcript.method == "model" else []
    if names:
        is_quick = len(words) <= _FEW and len(names) <= _FEW
        words = respelt(words, names) if is_quick else await asyncio.to_thread(respelt, words, names)
    if corrections := corrections_in_force(record):
        words = await asyncio.to_thread(corrected, words, corrections)
        written = omissions.spans_of(word for word in words if word.correction)
        untranscribed = omissions.outside(transcript.untranscribed, written)
        transcript = transcript.model_copy(update={"untranscribed": untranscribed})
    return transcript.model_copy(update={"outcome": "speech"}) if words else transcript, words


async def _supplied(results: Results, video: Video, words: list[Word], heard: Transcript) -> Transcript:
    candidates = (video.forced_language, language_of(words), *heard.languages, video.declared_language)
    language = next(filter(None, candidates), None)
    if language is None and (file := await results.supplied_file(video.id, video.supplied_transcript or "")):
        language = await asyncio.to_thread(stated_language, file)
    return Transcript(outcome="speech", languages=[language] if language else [], method="supplied", work=heard.work)


async def _checked(
    results: Results, supplied: Transcript, words: list[Word], heard: Transcript
) -> tuple[Transcript, list[Word]]:
    """A user's words get their times from those that were heard, which also show what they leave out."""
    has_estimates = any(word.estimated for word in words)
    if heard.sound_check != "done":
        return supplied.model_copy(update={"sound_check": heard.sound_check if has_estimates else "skipped"}), words
    heard_words = await results.words_of(heard)
    if has_estimates:
        words = await asyncio.to_thread(with_true_times, words, heard_words)
    if heard.transcribed_anyway:
        words = omissions.filled(words, omissions.said_within(heard_words, heard.transcribed_anyway))
    omitted = await asyncio.to_thread(omissions.omitted_by, words, heard_words, heard.untranscribed)
    found = {"sound_check": "done", "untranscribed": omitted, "transcribed_anyway": heard.transcribed_anyway}
    return supplied.model_copy(update=found), words
