"""The search index is one OpenSearch index a period, all behind one alias.

A video lives in the period in which it was accepted. That time never changes and every message carries it, so an update
finds its document however late it comes. Each period also has an alias of its own, which is what writers name.
"""

import asyncio
import re
import secrets
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from opensearchpy import AsyncOpenSearch, NotFoundError

from app.adapters.opensearch import create_index, outage, outages
from app.models import clock
from app.search.index.mapping import INDEX_FORMAT, has_knn_plugin, index_body, layouts_of
from app.settings import OpenSearch

_PERIOD_DAYS = 7


class Periods:
    def __init__(self, client: AsyncOpenSearch, alias: str, settings: OpenSearch) -> None:
        self._client = client
        self._alias = alias
        self._settings = settings
        self._known: dict[date, str] = {}
        self._looking = asyncio.Lock()

    async def begin(self, set_name: str) -> None:
        layout = {"set": set_name, "period_days": self._settings.period_days or _PERIOD_DAYS, "format": INDEX_FORMAT}
        layout["has_vectors"] = await has_knn_plugin(self._client)
        await self._open(layout, clock.now().date())

    async def home(self, accepted_at: datetime) -> str:
        """The alias to write a video to. The first video of a period creates its index."""
        day = accepted_at.date()
        if day not in self._known:
            async with self._looking:
                if day not in self._known:
                    with outages():
                        layouts = await layouts_of(self._client, self._alias)
                        self._known[day] = await self._open(layouts[-1], day)
        return self._known[day]

    def forget(self) -> None:
        """After a write found its alias gone, as when a rebuild has changed the length of a period."""
        self._known.clear()

    async def _open(self, layout: dict[str, Any], day: date) -> str:
        # Day 1 was a Monday, so periods of whole weeks start on one.
        first_day = date.fromordinal(day.toordinal() - (day.toordinal() - 1) % layout["period_days"])
        own = f"{self._alias}-from-{first_day}"
        if not await self._client.indices.exists_alias(name=own):
            index = f"{layout['set']}-{first_day}"
            await self._create(index, layout)
            await self._client.indices.update_aliases(body={"actions": _naming(index, self._alias, own)})
        return own

    async def _create(self, index: str, layout: dict[str, Any]) -> None:
        """Returns once its shards answer. If it had the alias before that, every search would fail meanwhile."""
        body = index_body(self._settings, has_vectors=layout.get("has_vectors", False))
        body["mappings"]["_meta"] = layout
        await create_index(self._client, index, body, self._settings.replicas)
        await self._client.cluster.health(
            index=index, params={"wait_for_status": "yellow", "wait_for_no_initializing_shards": "true"}
        )


def new_set_name(alias: str) -> str:
    """What the names of one build's indexes begin with. Later ones sort later."""
    return f"{alias}-{clock.now():%Y%m%dt%H%M%S}{secrets.token_hex(2)}"


def building_alias(set_name: str) -> str:
    """Each build has its own, so that no other can write to its indexes or put them in use."""
    return f"{set_name}-building"


async def alias_of_set(client: AsyncOpenSearch, alias: str, set_name: str) -> str | None:
    """`alias` if the set is in use, its building alias if it is being built, and None if it is neither."""
    aliases = await _aliases(client, alias)
    names = {name for index, names in aliases.items() if index.startswith(set_name) for name in names}
    return next((name for name in (alias, building_alias(set_name)) if name in names), None)


async def swap_in(client: AsyncOpenSearch, set_name: str, alias: str) -> None:
    """Gives the set's indexes the names of those behind `alias`, in one step."""
    building = building_alias(set_name)
    aliases = await _aliases(client, alias)
    if not any(building in names for names in aliases.values()):
        raise outage("the new index was deleted while it was being built")
    actions: list[dict[str, Any]] = []
    for index, names in aliases.items():
        if alias in names or building in names:
            actions.append({"remove": {"index": index, "aliases": _ours(names, alias)}})
        if building in names:
            (own,) = _ours(names, f"{building}-from-")
            actions += _naming(index, alias, own.replace(building, alias))
    await client.indices.update_aliases(body={"actions": actions})


async def delete_unused(client: AsyncOpenSearch, alias: str, set_name: str) -> None:
    """What has been replaced, and what builds up to `set_name` left unfinished. A later build is left alone."""
    for index, names in (await _aliases(client, alias)).items():
        is_being_built = bool(_ours(names, alias)) and index[: len(set_name)] > set_name
        if alias not in names and not is_being_built:
            with suppress(NotFoundError):
                await client.indices.delete(index=index)


def _naming(index: str, alias: str, own: str) -> list[dict[str, Any]]:
    """OpenSearch refuses a second write index, so no period can get two."""
    return [{"add": {"index": index, "alias": alias}}, {"add": {"index": index, "alias": own, "is_write_index": True}}]


def _ours(names: list[str], start: str) -> list[str]:
    return [name for name in names if name.startswith(start)]


async def _aliases(client: AsyncOpenSearch, stem: str) -> dict[str, list[str]]:
    """Of each index that is named as ours are. An operator's restored snapshot may have a name that is only similar."""
    ours = re.compile(rf"{re.escape(stem)}-\d{{8}}t[0-9a-f]{{10}}-[0-9-]{{10}}")
    found = await client.indices.get_alias(index=f"{stem}-*")
    return {index: list(about["aliases"]) for index, about in found.items() if ours.fullmatch(index)}
