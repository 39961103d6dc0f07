"""Every match, as a stream."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from app.commands.backend import Backend
from app.commands.fields import BaseUrl
from app.commands.search.timeline import compared
from app.errors import RefusedError
from app.search.answers.exports import Export, Form, csv_heading
from app.search.query.filters import Filters
from app.search.query.parser import parse
from app.search.query.tree import AnyOf
from app.search.reader import matching_query


async def export(
    backend: Backend,
    base_url: BaseUrl,
    filters: Filters,
    q: list[str],
    form: Form,
    *,
    transcripts: bool,
    context_words: int | None,
) -> AsyncGenerator[bytes]:
    """One query after another. A bad one is refused before the first piece."""
    if transcripts and form == "csv":
        raise RefusedError(
            "invalid", "Whole transcripts do not fit in a spreadsheet's cells. Ask for the format jsonl."
        )
    texts, searchers = compared(q), backend.searchers
    async with searchers.turn():
        queries = [await backend.resolved(parse(text), filters) for text in texts]
        keys = (
            await backend.index.metadata_keys(matching_query(AnyOf(tuple(queries)), filters)) if form == "csv" else []
        )
    exports = [
        Export(query, form, base_url, filters.zone, transcripts, text, keys, context_words)
        for query, text in zip(queries, texts, strict=True)
    ]
    heading = csv_heading(exports[0].columns) if form == "csv" else b""
    for wanted in exports:
        async with aclosing(backend.index.export(wanted.query, filters)) as pages:
            async with searchers.turn(patient=wanted is not exports[0]):
                page = await anext(pages, None)
            yield heading
            heading = b""
            while page is not None:
                async for _, rendered in searchers.in_turns(Export.of, wanted, page):
                    yield rendered
                async with searchers.turn(patient=True):
                    page = await anext(pages, None)
