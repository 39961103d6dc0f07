"""Who and what is being talked about."""

import asyncio
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from app.commands.backend import Backend
from app.commands.fields import BaseUrl, Words
from app.commands.search.covers import Covers, covers_of
from app.commands.search.passages import best_passages
from app.search import entities
from app.search.answers.passages import Passage
from app.search.entities import Entity, Kind
from app.search.query.dsl import Json
from app.search.query.filters import Filters
from app.search.query.parser import parse
from app.search.query.question import Question
from app.search.query.tree import Query, Speakers
from app.search.reader import matching_query

Sort = Literal["videos", "mentions", "rising"]
_MOST_WITH_A_PASSAGE = 10


class NamedEntity(Entity):
    passage: Passage | None = None  # The best of late, for the first ten that are rising.


class Entities(BaseModel):
    entities: list[NamedEntity]
    languages: list[str]  # In which names are looked for. Empty: all.
    covers: Covers


async def list_entities(
    backend: Backend,
    base_url: BaseUrl,
    filters: Filters,
    q: Words = "",
    sort: Sort = "videos",
    kind: Kind | None = None,
    limit: Annotated[int, Field(ge=1, le=100)] = 20,
) -> Entities:
    """The people, organisations and places that the matching videos name.

    `rising` gives those that are in many more of the latest videos than of the earlier ones. There may be none.
    """
    async with backend.searchers.turn():
        query = await backend.resolved(parse(q), filters)
        matching = matching_query(query, filters)
        finding = (
            _rising(backend, matching, kind, limit)
            if sort == "rising"
            else _commonest(backend, matching, sort, kind, limit)
        )
        found, covers = await asyncio.gather(finding, covers_of(backend, filters, query))
        named = [NamedEntity(**dict(entity)) for entity in found]
        await asyncio.gather(
            *(_add_passage(backend, one, query, filters, base_url) for one in named[:_MOST_WITH_A_PASSAGE])
        )
    return Entities(entities=named, languages=list(backend.settings.entities.languages), covers=covers)


async def _commonest(backend: Backend, matching: Json, sort: Sort, kind: Kind | None, limit: int) -> list[Entity]:
    keys = await entities.commonest(backend.index, matching, kind, limit)
    found = [
        one for one in (await entities.counted(backend.index, matching, keys)).values() if kind in (None, one.kind)
    ]
    return sorted(found, key=lambda one: (-getattr(one, sort), -one.mentions, one.name))[:limit]


async def _rising(backend: Backend, matching: Json, kind: Kind | None, limit: int) -> list[Entity]:
    rises = await entities.rising(backend.index, matching)
    counted = await entities.counted(backend.index, matching, list(rises)[: None if kind else limit])
    found = (counted[key].model_copy(update={"rise": rise}) for key, rise in rises.items() if key in counted)
    return [one for one in found if kind in (None, one.kind)][:limit]


async def _add_passage(backend: Backend, entity: NamedEntity, within: Query, filters: Filters, base_url: str) -> None:
    if entity.rise:
        question = Question(entity.name, None, (parse(entity.query), within), Speakers())
        lately = replace(filters, since=entity.rise.since)
        entity.passage = next(iter(await best_passages(backend, question, lately, base_url, 1, by_meaning=False)), None)
