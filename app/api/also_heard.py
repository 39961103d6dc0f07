"""The sound-alikes of a query that the index holds."""

from contextlib import suppress

from pydantic import BaseModel

from app.api.backend import Backend
from app.search.also_heard import MOST_OFFERED, Variant, sample_body, subjects_of
from app.search.answers import Answers
from app.search.filters import Filters
from app.search.reader import documents_in
from app.search.syntax import QueryError

_ENOUGH = 3


class AlsoHeard(BaseModel):
    text: str
    videos: int  # That pass the filters and say it.
    query: str  # The query, with this added.


async def also_heard_as(backend: Backend, query: str, filters: Filters) -> list[AlsoHeard]:
    variants: list[Variant] = []
    with suppress(QueryError):  # Too much sounds like it. The search itself stands.
        variants = [one for one in await _variants(backend, query, filters) if one.phrase not in query][:MOST_OFFERED]
    counts = await backend.index.counts({one.text: one.query() for one in variants}, filters.clauses())
    return [
        AlsoHeard(text=one.text, videos=counts[one.text], query=one.added_to(query))
        for one in variants
        if counts[one.text]
    ]


async def _variants(backend: Backend, query: str, filters: Filters) -> list[Variant]:
    """One spelling can fill a whole sample, so a second looks past what the first found."""
    subjects = subjects_of(query)
    variants: list[Variant] = []
    for _ in range(2 if subjects else 0):
        reply = await backend.index.ask(sample_body(subjects, filters, variants))
        sample = documents_in(reply)
        found = await backend.searchers.call(Answers.sound_alikes, subjects, sample) if sample else []
        variants += [
            variant for variant in found if all(variant.text.casefold() != one.text.casefold() for one in variants)
        ]
        if len(sample) == reply["hits"]["total"]["value"] or not 0 < len(variants) < _ENOUGH:
            break
    return variants
