"""Every match, streamed."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from app.api.backend import BackendDep, BaseUrl
from app.api.search import Narrowed, Words
from app.search.answers import Answers, csv_heading
from app.search.document import Document
from app.search.query import parse

router = APIRouter(prefix="/v1", tags=["search"])
_CHARACTERS_A_TURN = 150_000  # About three hours of speech.


@router.get("/export", response_class=StreamingResponse)
async def export(
    backend: BackendDep, base_url: BaseUrl, filters: Narrowed, q: Words = "", format: Literal["csv", "jsonl"] = "csv"
) -> StreamingResponse:
    """Every match as of one moment: CSV with a row a moment, or JSON Lines with a line a video.

    If it cannot finish, the connection is broken off, so a short file never passes for a whole one.
    """
    query, searchers = parse(q), backend.searchers
    pages = backend.index.export(query, filters)
    async with searchers.turn():
        first = await anext(pages)  # So that a refusal is an error status, not a broken stream.

    async def content() -> AsyncIterator[bytes]:
        yield csv_heading() if format == "csv" else b""
        page: list[Document] | None = first
        while page is not None:
            for documents in _in_turns(page):
                async with searchers.turn(patient=True):
                    rendered = await searchers.call(Answers.export, query, documents, base_url, format)
                yield rendered
            async with searchers.turn(patient=True):
                page = await anext(pages, None)

    class Download(StreamingResponse):
        async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
            async with aclosing(pages):  # However the response ends.
                await super().__call__(scope, receive, send)

    headers = {"Content-Disposition": f'attachment; filename="saidwhen.{format}"'}
    return Download(content(), headers=headers, media_type="text/csv" if format == "csv" else "application/x-ndjson")


def _in_turns(page: list[Document]) -> Iterator[list[Document]]:
    """So that a search never waits long behind an export."""
    documents, characters = [], 0
    for document in page:
        documents.append(document)
        characters += len(document.words)
        if characters >= _CHARACTERS_A_TURN:
            yield documents
            documents, characters = [], 0
    if documents:
        yield documents
