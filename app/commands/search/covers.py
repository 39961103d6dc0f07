"""What goes with a list of videos: what it may be missing, and its facets."""

import asyncio
from datetime import datetime

from pydantic import BaseModel, Field

from app.commands.backend import Backend
from app.meaning.embedder import recipe_of
from app.models.addresses import public_source_url
from app.models.messages import Cursor
from app.models.tracks import kind_of
from app.runtime.views import coverage_in
from app.search.nothing_found import INCOMPLETE
from app.search.pages import NAME_FORMS, QUERIED_FACETS, Facets
from app.search.query.dsl import Json
from app.search.query.filters import ANNOTATED, Filters
from app.search.query.syntax import in_quotes
from app.search.query.tree import Query, tracks_in
from app.topology import stages_on

_MOST_GAPS = 100


class SourceGap(BaseModel):
    source: str
    start: datetime
    end: datetime
    reason: str


class Covers(BaseModel):
    """What an answer may be missing, so that an empty one can be trusted."""

    in_pipeline: int
    oldest_in_pipeline_s: float | None
    held: int  # Videos that wait for a paused source.
    coverage: float
    gaps: list[SourceGap]
    older_left: int  # Entries that were at their sources already, and have not been taken.
    older_uncounted: int  # Sources that have still more of those, and do not say how many.
    rebuilding: bool  # An earlier release made the index, so some forms of a word are missed until it is replaced.
    tracks: dict[str, int]  # Finished videos that pass the filters, and that each track has yet to reach.
    partly_untranscribed: int  # Those that pass them, and have sound that may be speech but has no words.
    unchecked: int  # Those whose words have not been checked against their sound, and so may have more.
    as_of: datetime

    def in_words(self) -> list[str]:
        """A sentence for each thing that may be missing."""
        videos = {
            "Videos that are not searchable yet": self.in_pipeline + self.held,
            "Videos with sound that may be speech and has no words": self.partly_untranscribed,
            "Videos whose words have not been checked against their sound": self.unchecked,
            **{f"Videos that the {name} track has yet to reach": count for name, count in self.tracks.items()},
            "Gaps at sources in this period": len(self.gaps),
            "Older entries at sources that were not taken": self.older_left,
            "Sources with older entries that they do not count": self.older_uncounted,
        }
        sentences = [f"{what}: {count:,}." for what, count in videos.items() if count]
        if self.coverage < 1:
            sentences.append(f"Only {self.coverage:.0%} of discovered videos are being taken.")
        return sentences + (["The index is being rebuilt, so some words are missed."] if self.rebuilding else [])


class FacetValue(BaseModel):
    value: str
    label: str
    count: int
    query: str | None = Field(None, exclude_if=lambda query: query is None)  # To add, where no filter takes it.


async def covers_of(backend: Backend, filters: Filters, *queries: Query) -> Covers:
    def is_asked_about(cursor: Cursor) -> bool:
        return filters.values.source in (None, cursor.source.id, cursor.source.kind)

    cursors = list(filter(is_asked_about, backend.cursors.last_read.values()))
    gaps = [
        SourceGap(source=cursor.source.id, **dict(gap))
        for cursor in cursors
        for gap in cursor.gaps
        if (filters.since is None or gap.end > filters.since) and (filters.until is None or gap.start < filters.until)
    ]
    older = [
        cursor.back_catalogue
        for cursor in cursors
        if cursor.back_catalogue and (filters.since is None or filters.since < cursor.source.added_at)
    ]
    unreached, incomplete = await asyncio.gather(
        _unreached(backend, filters, set().union(*map(tracks_in, queries))),
        backend.index.counts(INCOMPLETE, filters.clauses()),
    )
    return Covers(
        in_pipeline=backend.backlog,
        oldest_in_pipeline_s=backend.monitor.oldest_s,
        held=backend.capacity.unfinished["held"],
        coverage=coverage_in(backend.coverage.last_read),
        gaps=sorted(gaps, key=lambda gap: gap.end)[-_MOST_GAPS:],
        older_left=sum(one.left for one in older),
        older_uncounted=sum(one.has_uncounted for one in older),
        rebuilding=backend.layout.is_outdated,
        tracks=unreached,
        **incomplete,
        as_of=backend.polled_at,
    )


async def _unreached(backend: Backend, filters: Filters, named: set[str]) -> dict[str, int]:
    """For each annotator that is on, and for any track that a query names."""
    annotators = {name for name in stages_on(backend.settings) if kind_of(name).annotates}
    kinds = {}
    for name in sorted(annotators | named):
        has_it: Json = {"term": {"tracks.name": name}}
        if kind_of(name).holds == "vectors":
            has_it = {"term": {"passages_by": recipe_of(backend.settings.meaning.model)}}
        applies = [ANNOTATED[annotates]] if (annotates := kind_of(name).annotates) else []
        kinds[name] = {"bool": {"filter": [{"term": {"state": "done"}}, *applies], "must_not": has_it}}
    return await backend.index.counts(kinds, filters.clauses())


def labelled(backend: Backend, facets: Facets) -> dict[str, list[FacetValue]]:
    """A source keeps its name after it is removed."""

    def label(facet: str, value: str) -> str:
        source = backend.sources.last_read.get(value) if facet == "source" else None
        return source.title or public_source_url(source) if source else value

    forms = [form.split("\t") for form, _ in reversed(facets.get(NAME_FORMS, []))]
    names = {key: name for _, key, name in forms}
    return {
        facet: [
            _queried(facet, names.get(value, value) if facet == "entity" else value, count)
            if facet in QUERIED_FACETS
            else FacetValue(value=value, label=label(facet, value), count=count)
            for value, count in values
        ]
        for facet, values in facets.items()
        if facet != NAME_FORMS
    }


def _queried(facet: str, value: str, count: int) -> FacetValue:
    key, _, rest = value.partition(":")
    query = f"meta.{key}:{in_quotes(rest)}" if facet == "meta" else f"{facet}:{in_quotes(value)}"
    return FacetValue(value=value, label=value if facet == "entity" else f"{key}: {rest}", count=count, query=query)
