"""A stretch of a video, as a citation."""

from datetime import tzinfo

from app.commands.backend import Backend
from app.commands.fields import BaseUrl, Second
from app.commands.status import spoken_document
from app.errors import RefusedError
from app.search.answers.citations import Citation, Ends, citation_of


async def get_citation(
    video_id: str,
    backend: Backend,
    base_url: BaseUrl,
    zone: tzinfo,
    start_s: Second,
    end_s: Second,
    exact: bool = False,
    move_start: int = 0,
    move_end: int = 0,
) -> Citation:
    """The sentences that are said between two times, or with `exact` just the words, with the title, date and link.

    `move_start` and `move_end` then move each end by that many words: later, or earlier if negative.
    """
    if end_s < start_s:
        raise RefusedError("invalid", "`end_s` is before `start_s`.")
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
        times_ms = round(start_s * 1000), round(end_s * 1000)
        return await backend.searchers.call(
            citation_of, document, *times_ms, base_url, zone, Ends(exact, move_start, move_end)
        )
