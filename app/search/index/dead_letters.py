"""The index of dead letters, from which they are listed. Like that of videos, its writes commute."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from opensearchpy import AsyncOpenSearch, ConflictError, NotFoundError
from pydantic import BaseModel

from app.adapters.opensearch import create_index, outages
from app.models import clock
from app.models.messages import DeadLetter
from app.search.query.dsl import Json

_PROPERTIES = {name: {"type": "keyword"} for name in ("id", "closed_as", "stage", "video_id", "cause")}
_BODY: Json = {
    "settings": {"number_of_shards": 1},
    "mappings": {"dynamic": False, "properties": _PROPERTIES | {"at": {"type": "date"}, "redrives": {"type": "long"}}},
}
_PAGE = 1000
_MOST_GROUPS = 1000


@dataclass(frozen=True)
class Selection:
    stage: str | None = None
    cause: str | None = None
    ids: tuple[str, ...] = ()  # Of letters or of videos.
    since: datetime | None = None
    until: datetime | None = None
    redriven_under: int | None = None

    def clauses(self) -> list[Json]:
        exact = {"stage": self.stage, "cause": self.cause}
        clauses: list[Json] = [{"term": {field: value}} for field, value in exact.items() if value is not None]
        if self.ids:
            clauses.append({"bool": {"should": [{"terms": {field: self.ids}} for field in ("id", "video_id")]}})
        if self.since:
            clauses.append(_time_range("gte", self.since))
        if self.until:
            clauses.append(_time_range("lt", self.until))
        if self.redriven_under is not None:
            clauses.append({"range": {"redrives": {"lt": self.redriven_under}}})
        return clauses


class Group(BaseModel):
    stage: str
    cause: str
    count: int
    example: str


def _time_range(side: str, moment: datetime) -> Json:
    return {"range": {"at": {side: max(0, clock.to_ms(moment)), "format": "epoch_millis"}}}


class DeadLetterIndex:
    def __init__(self, client: AsyncOpenSearch, name: str, retention_days: float) -> None:
        self._client = client
        self._alias = name
        self._retention = timedelta(days=retention_days)

    async def create(self) -> None:
        """Behind an alias, so that a write after it was deleted fails, rather than make one with no mapping."""
        body: Json = _BODY | {"aliases": {self._alias: {}}}
        with outages():
            await create_index(self._client, f"{self._alias}-1", body)

    async def write(self, letter: DeadLetter) -> None:
        """The latest wins, and a closing wins over the failure that it closes."""
        version = 2 * clock.to_ms(letter.at) + (letter.closed_as is not None)
        params = {"version": version, "version_type": "external", "require_alias": "true"}
        with outages(), suppress(ConflictError):
            await self._client.index(
                index=self._alias, id=letter.id, body=letter.model_dump(mode="json"), params=params
            )

    async def groups(self, selection: Selection) -> list[Group]:
        """Of the open letters, by stage and cause, the largest first."""
        example = {"top_hits": {"size": 1, "sort": [{"at": "desc"}], "_source": ["detail"]}}
        causes = {"terms": {"field": "cause", "size": _MOST_GROUPS}, "aggs": {"example": example}}
        aggs = {"stages": {"terms": {"field": "stage", "size": _MOST_GROUPS}, "aggs": {"causes": causes}}}
        reply = await self._search(selection, {"size": 0, "aggs": aggs}, fresh=True)
        groups = [
            Group(
                stage=stage["key"],
                cause=cause["key"],
                count=cause["doc_count"],
                example=cause["example"]["hits"]["hits"][0]["_source"]["detail"],
            )
            for stage in reply["aggregations"]["stages"]["buckets"]
            for cause in stage["causes"]["buckets"]
        ]
        return sorted(groups, key=lambda group: -group.count)

    async def listed(
        self, selection: Selection, limit: int, order: str = "desc", after: tuple[datetime, str] | None = None
    ) -> list[DeadLetter]:
        """In that order of time. `after` is the time and ID of the last letter that was seen."""
        body: Json = {"sort": [{"at": order}, {"id": "asc"}]}
        if after:
            body["search_after"] = [clock.to_ms(after[0]), after[1]]
        letters: list[DeadLetter] = []
        while len(letters) < limit:
            body["size"] = min(_PAGE, limit - len(letters))
            hits = (await self._search(selection, body, fresh=not letters))["hits"]["hits"]
            letters += [DeadLetter.model_validate(hit["_source"]) for hit in hits]
            if len(hits) < body["size"]:
                break
            body["search_after"] = hits[-1]["sort"]
        return letters

    async def forget_expired(self) -> None:
        query = _time_range("lt", clock.now() - self._retention)
        with outages(), suppress(NotFoundError):
            await self._client.delete_by_query(
                index=self._alias, body={"query": query}, params={"conflicts": "proceed"}
            )

    async def _search(self, selection: Selection, body: Json, *, fresh: bool) -> Any:
        kept = _time_range("gte", clock.now() - self._retention)
        query = {"bool": {"filter": [kept, *selection.clauses()], "must_not": {"exists": {"field": "closed_as"}}}}
        with outages():
            if fresh:
                await self._client.indices.refresh(index=self._alias)
            params = {"allow_partial_search_results": "false"}
            return await self._client.search(index=self._alias, body=body | {"query": query}, params=params)
