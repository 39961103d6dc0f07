"""Search, the timeline and exports."""

from typing import Annotated

from fastapi import Query, Response

from app.api.downloads import EXPORT_TYPES, Download, named
from app.api.routing import Router
from app.commands.backend import Backend
from app.commands.fields import BaseUrl, Words
from app.commands.search import export, hits, timeline
from app.search.answers.exports import Form
from app.search.query.filters import Filters
from app.search.timeline import Interval

Compared = Annotated[list[str], Query(description="Give it up to five times, to compare.", default_factory=list)]

router = Router(prefix="/v1", tags=["search"])
router.get("/search")(hits.search)


@router.get("/videos/{video_id}/moments", response_model=hits.VideoMoments)
async def list_moments(video_id: str, backend: Backend, base_url: BaseUrl, q: Words) -> Response:
    """Every moment in one video at which something that the query asks for is said."""
    return Response(await hits.list_moments(video_id, backend, base_url, q), media_type="application/json")


@router.get("/timeline")
async def get_timeline(
    backend: Backend,
    filters: Filters,
    q: Compared,
    by: timeline.Unit = "videos",
    interval: Interval | None = None,
) -> timeline.Timeline:
    """Matching videos, or their moments, in each period from the first match to the last, or as the filters say."""
    return await timeline.timeline(backend, filters, q, by, interval)


@router.get("/export", response_class=Response)
async def get_export(
    backend: Backend,
    base_url: BaseUrl,
    filters: Filters,
    q: Compared,
    format: Form = "csv",
    transcripts: Annotated[bool, Query(description="Each video's whole transcript too. Only in JSON Lines.")] = False,
) -> Response:
    """Every match as of one moment: CSV with a row a moment, or JSON Lines with a line a video.

    If it cannot finish, the connection is broken off, so a short file never passes for a whole one.
    """
    content = export.export(backend, base_url, filters, q, format, transcripts=transcripts)
    return await Download.begun(content, EXPORT_TYPES[format], named(", ".join(q) or filters.values.tag, f".{format}"))
