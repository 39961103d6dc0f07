"""Every match, streamed."""

import csv
import io
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing
from dataclasses import asdict
from typing import Any, Literal

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from app.api.backend import BackendDep, BaseUrl
from app.api.search import Narrowed, Words
from app.api.videos import VideoStatus, described
from app.search.moments import Moments
from app.search.query import parse
from app.search.reader import Document

router = APIRouter(prefix="/v1", tags=["search"])
_VIDEO_COLUMNS = (
    "id",
    "title",
    "channel",
    "source_kind",
    "language",
    "published_at",
    "duration_s",
    "state",
    "copy_of",
    "page_url",
)
_MOMENT_COLUMNS = ("start_s", "end_s", "quote", "text", "confidence", "url")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")


def as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # Quoted throughout, so that a spreadsheet which splits at semicolons cannot start a cell in the middle of one.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


def _rows(video: dict[str, Any]) -> Iterator[list[object]]:
    for moment in video["moments"] or [{}]:
        yield [*(video[name] for name in _VIDEO_COLUMNS), *(moment.get(name) for name in _MOMENT_COLUMNS)]


@router.get("/export", response_class=StreamingResponse)
async def export(
    backend: BackendDep, base_url: BaseUrl, filters: Narrowed, q: Words = "", format: Literal["csv", "jsonl"] = "csv"
) -> StreamingResponse:
    """Every match as of one moment: CSV with a row a moment, or JSON Lines with a line a video.

    If it cannot finish, the connection is broken off, so a short file never passes for a whole one.
    """
    query = parse(q)
    pages = backend.index.export(query, filters)
    first = await anext(pages)  # So that a refusal is an error status, not a broken stream.

    def rendered(page: list[Document]) -> str:
        videos = [
            VideoStatus.model_validate(described(document)).model_dump(mode="json")
            | {"moments": [asdict(moment) for moment in Moments(query, document, base_url).first()]}
            for document in page
        ]
        if format == "csv":
            return _csv(row for video in videos for row in _rows(video))
        return "".join(json.dumps(video) + "\n" for video in videos)

    async def content() -> AsyncIterator[str]:
        # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
        yield ("\ufeff" + _csv([(*_VIDEO_COLUMNS, *_MOMENT_COLUMNS)]) if format == "csv" else "") + rendered(first)
        async for page in pages:
            yield rendered(page)

    class Download(StreamingResponse):
        async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
            async with aclosing(pages):  # However the response ends.
                await super().__call__(scope, receive, send)

    headers = {"Content-Disposition": f'attachment; filename="saidwhen.{format}"'}
    return Download(content(), headers=headers, media_type="text/csv" if format == "csv" else "application/x-ndjson")
