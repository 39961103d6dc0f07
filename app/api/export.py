"""Every match, streamed."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import StreamingResponse

from app.api.backend import BackendDep, BaseUrl
from app.api.downloads import EXPORT_TYPES, Download, named
from app.api.parameters import Narrowed, Words
from app.api.searchers import in_turns
from app.search.answers import Answers
from app.search.document import Document
from app.search.exports import MATCH_COLUMNS, Export, Form, csv_heading
from app.search.query import parse

router = APIRouter(prefix="/v1", tags=["search"])


@router.get("/export", response_class=StreamingResponse)
async def export(
    backend: BackendDep,
    base_url: BaseUrl,
    filters: Narrowed,
    q: Words = "",
    format: Form = "csv",
    transcripts: Annotated[bool, Query(description="Each video's whole transcript too. Only in JSON Lines.")] = False,
) -> StreamingResponse:
    """Every match as of one moment: CSV with a row a moment, or JSON Lines with a line a video.

    If it cannot finish, the connection is broken off, so a short file never passes for a whole one.
    """
    if transcripts and format == "csv":
        raise HTTPException(400, "Whole transcripts do not fit in a spreadsheet's cells. Ask for the format jsonl.")
    wanted, searchers = Export(parse(q), format, base_url, filters.zone, transcripts), backend.searchers
    pages = backend.index.export(wanted.query, filters)
    async with searchers.turn():
        first = await anext(pages)  # So that a refusal is an error status, not a broken stream.

    async def content() -> AsyncIterator[bytes]:
        yield csv_heading(MATCH_COLUMNS) if format == "csv" else b""
        page: list[Document] | None = first
        while page is not None:
            for documents in in_turns(page):
                async with searchers.turn(patient=True):
                    rendered = await searchers.call(Answers.export, wanted, documents)
                yield rendered
            async with searchers.turn(patient=True):
                page = await anext(pages, None)

    return Download(content(), EXPORT_TYPES[format], named(q or filters.tag, f".{format}"), pages.aclose)
