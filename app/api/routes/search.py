"""Search, passages, names, the timeline, exports and reports."""

import asyncio
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import HTMLResponse

from app.api.downloads import EXPORT_TYPES, Download, named
from app.api.routing import Router
from app.commands.backend import Backend
from app.commands.fields import BaseUrl, ContextWords, Words
from app.commands.search import entities, export, hits, passages, report, timeline
from app.search.answers.exports import Form
from app.search.answers.report import CONTENT_POLICY
from app.search.query.filters import Filters
from app.search.timeline import Interval

Compared = Annotated[list[str], Query(description="Give it up to five times, to compare.", default_factory=list)]

router = Router(prefix="/v1", tags=["search"])
router.get("/search")(hits.search)
router.get("/passages")(passages.list_passages)
router.get("/entities")(entities.list_entities)


@router.get("/videos/{video_id}/moments", response_model=hits.VideoMoments)
async def list_moments(
    video_id: str, backend: Backend, base_url: BaseUrl, q: Words, context_words: ContextWords = None
) -> Response:
    """Every moment in one video at which something that the query asks for is said."""
    return Response(
        await hits.list_moments(video_id, backend, base_url, q, context_words), media_type="application/json"
    )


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
    context_words: ContextWords = None,
) -> Response:
    """Every match as of one moment: CSV with a row a moment, or JSON Lines with a line a video.

    If it cannot finish, the connection is broken off, so a short file never passes for a whole one.
    """
    content = export.export(backend, base_url, filters, q, format, transcripts=transcripts, context_words=context_words)
    return await Download.begun(content, EXPORT_TYPES[format], named(", ".join(q) or filters.values.tag, f".{format}"))


@router.get("/report", response_class=HTMLResponse)
async def get_report(
    backend: Backend, base_url: BaseUrl, filters: Filters, q: str = "", limit: report.Limit = 20
) -> Response:
    """A page to print or send on: the best passages for `q`, or with no `q` the saved moments that have `tag`."""
    made = await report.report(backend, base_url, filters, q, limit)
    headers = named(made.title, ".html", inline=True) | {"Content-Security-Policy": CONTENT_POLICY}
    return HTMLResponse(await asyncio.to_thread(made.html), headers=headers)
