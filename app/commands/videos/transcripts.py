"""A video's transcript: reading it, and supplying one."""

from datetime import tzinfo

from app.commands.backend import Backend
from app.commands.fields import Times
from app.commands.status import present_status, require_within, spoken_document, status_of
from app.errors import PermanentError, RefusedError
from app.models.messages import Download, Interval, Media
from app.models.subtitles import WORDS
from app.search.answers.citations import Citation
from app.search.answers.transcript import Excerpt, formatted, quoted
from app.search.index.document import Document, VideoStatus
from app.search.query.tokens import speaker_token
from app.text.transcripts.reading import words_as_json
from app.text.transcripts.timing import require_fit

_SHORTEST_STRETCH_S, _MOST_STRETCHES = 0.2, 200
Supplied = tuple[bytes, bytes]  # The file as it was given, and its words as JSON.


async def read_supplied(backend: Backend, file: bytes) -> Supplied:
    try:
        async with backend.searchers.turn(patient=True):
            return file, await backend.searchers.call(words_as_json, file)
    except PermanentError as error:
        raise RefusedError("invalid", f"The transcript cannot be used. {error}") from None


def _require_fit(words_json: bytes, media: Media) -> None:
    require_fit(WORDS.validate_json(words_json), media)


async def why_misfit(backend: Backend, video_id: str, supplied: Supplied) -> str | None:
    """Until the recording has been fetched its length is not known, and fetch makes this check."""
    try:
        if download := await backend.catalog.results.get(video_id, Download):
            async with backend.searchers.turn(patient=True):
                await backend.searchers.call(_require_fit, supplied[1], download.media)
    except PermanentError as error:
        return str(error)
    return None


async def refuse_misfit(backend: Backend, video_id: str, supplied: Supplied) -> None:
    if why := await why_misfit(backend, video_id, supplied):
        raise RefusedError("invalid", f"The transcript cannot be used. {why}")


async def put_in_use(backend: Backend, video_id: str, name: str | None) -> None:
    before = await backend.catalog.records.get(video_id)
    await backend.catalog.results.forget_supplied_words(before, await backend.catalog.records.supply(video_id, name))


async def get_transcript(video_id: str, backend: Backend, form: str, excerpt: Excerpt) -> tuple[str | None, str]:
    """Its title, and its words in that form."""
    async with backend.searchers.turn():
        document = await _document_with(backend, video_id, excerpt)
        return document.title, await backend.searchers.call(formatted, document, form, excerpt)


async def get_paragraphs(
    video_id: str, backend: Backend, excerpt: Excerpt, base_url: str, zone: tzinfo, most: int
) -> tuple[VideoStatus, list[Citation]]:
    async with backend.searchers.turn():
        document = await _document_with(backend, video_id, excerpt)
        return document.status(), await backend.searchers.call(quoted, document, excerpt, base_url, zone, most)


async def _document_with(backend: Backend, video_id: str, excerpt: Excerpt) -> Document:
    if excerpt.end_s is not None and excerpt.end_s < excerpt.start_s:
        raise RefusedError("invalid", "`end_s` is before `start_s`.")
    document = await spoken_document(backend, video_id)
    speakers = list(dict.fromkeys(name for _, name in document.turns))
    if excerpt.speaker and not any(speaker_token(excerpt.speaker) in speaker_token(name) for name in speakers):
        raise RefusedError(
            "not_found", f"No speaker is called that. The video has: {', '.join(speakers) or 'none yet'}."
        )
    return document


async def supply_transcript(video_id: str, file: bytes, backend: Backend) -> VideoStatus:
    await present_status(backend, video_id)
    supplied = await read_supplied(backend, file)
    await refuse_misfit(backend, video_id, supplied)
    await backend.require_broker()
    await put_in_use(backend, video_id, await backend.catalog.results.put_supplied(video_id, *supplied))
    return await status_of(backend, video_id)


async def transcribe_anyway(video_id: str, times: Times, backend: Backend) -> VideoStatus:
    """Add whatever the model hears between two times, however doubtful. The words that are there stay."""
    video, stretch = await present_status(backend, video_id), Interval(start_s=times.start_s, end_s=times.end_s)
    require_within(video, stretch.start_s)
    if stretch.end_s - stretch.start_s < _SHORTEST_STRETCH_S:
        raise RefusedError("invalid", f"A stretch must be at least {_SHORTEST_STRETCH_S} s long.")
    if video.live or video.duration_s is None:
        raise RefusedError("conflict", "A stretch can be transcribed once all of the video's sound is stored.")
    if not await backend.catalog.files.has_sound(video_id):
        raise RefusedError("conflict", "None of its sound is stored, so there is nothing to listen to.")

    def with_it(stretches: list[Interval]) -> list[Interval]:
        if stretch not in stretches and len(stretches) >= _MOST_STRETCHES:
            raise RefusedError(
                "conflict", f"A video may have {_MOST_STRETCHES} such stretches. Correct its words instead."
            )
        return list(dict.fromkeys([*stretches, stretch]))

    backend.capacity.require_for_video()
    await backend.require_broker()
    backend.count_if_pending(await backend.catalog.records.transcribe_anyway(video_id, with_it))
    return await status_of(backend, video_id)


async def remove_supplied_transcript(video_id: str, backend: Backend) -> VideoStatus:
    """Go back to what the model hears."""
    if not (await present_status(backend, video_id)).has_recording:
        raise RefusedError(
            "conflict", "It has no recording for a model to hear. Attach one first, or remove the video."
        )
    await backend.require_broker()
    await put_in_use(backend, video_id, None)
    return await status_of(backend, video_id)
