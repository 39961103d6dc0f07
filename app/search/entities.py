"""The names in many videos, counted: the commonest, and those that are said much more lately than before."""

import math
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise
from typing import Literal, NamedTuple

from pydantic import BaseModel

from app.models import clock
from app.search.query.dsl import Json
from app.search.query.syntax import in_quotes
from app.search.reader import IndexReader

Kind = Literal["person", "organisation", "place"]
_KEYS, _FORMS, _MENTIONS = "tracks.entities", "tracks.entity_forms", "tracks.entity_mentions"
_KEYS_A_PATTERN = 12  # OpenSearch allows a pattern 1,000 characters.
_LATEST_PERCENTS = (0.1, 0.5, 2, 6, 15, 35)  # Nobody can say how long "lately" is, so each of these is tried.
_CANDIDATES, _PERIODS = 25, 24
_FEWEST_VIDEOS, _LEAST_RISE, _LEAST_SURPRISE = 3, 3, 4
# Videos with the same words count once.
_DISTINCT = {"distinct": {"cardinality": {"field": "said_digest", "precision_threshold": 1000}}}


class Count(BaseModel):
    start: datetime
    videos: int


class Rise(BaseModel):
    since: datetime
    videos: int  # Since then. Neither count has re-uploads.
    videos_before: int
    timeline: list[Count] = []


class Entity(BaseModel):
    name: str
    kind: Kind
    videos: int
    mentions: int
    query: str  # That finds them.
    rise: Rise | None = None


async def _aggregated(index: IndexReader, scope: Json, aggs: Json) -> Json:
    reply = await index.ask({"query": scope, "size": 0, "aggs": aggs, "track_total_hits": False})
    return dict(reply["aggregations"])


async def commonest(index: IndexReader, scope: Json, kind: Kind | None, count: int) -> list[str]:
    """The keys of those in the most videos, and of those that any one video names most."""
    of_kind = f"{kind or '[a-z]*'}\t.*"
    aggs: Json = {
        "widest": {"terms": {"field": _FORMS, "size": 2 * count}},
        "most": {"terms": {"field": _MENTIONS, "size": 2 * count, "order": {"_key": "desc"}}},
    }
    if kind:
        aggs["widest"]["terms"]["include"], aggs["most"]["terms"]["include"] = of_kind, f"[0-9]+\t{of_kind}"
    found = await _aggregated(index, scope, aggs)
    return list(dict.fromkeys(bucket["key"].split("\t")[-2] for name in aggs for bucket in found[name]["buckets"]))


async def counted(index: IndexReader, scope: Json, keys: list[str]) -> dict[str, Entity]:
    """Each under the spelling and kind that most of its mentions have."""
    aggs = {}
    for start in range(0, len(keys), _KEYS_A_PATTERN):
        some = "|".join(map(in_quotes, keys[start : start + _KEYS_A_PATTERN]))
        aggs[str(start)] = {"terms": {"field": _MENTIONS, "size": 5000, "include": f"[0-9]+\t[a-z]*\t({some})\t.*"}}
    within = {"bool": {"filter": [scope, {"terms": {_KEYS: keys}}]}}
    videos, forms = Counter[str](), defaultdict[str, Counter[tuple[str, str]]](Counter)
    for found in (await _aggregated(index, within, aggs)).values() if keys else ():
        for bucket in found["buckets"]:
            mentions, kind, key, name = bucket["key"].split("\t")
            videos[key] += bucket["doc_count"]
            forms[key][kind, name] += int(mentions) * bucket["doc_count"]
    entities = {}
    for key, own in forms.items():
        kind, name = own.most_common(1)[0][0]
        counts = {"videos": videos[key], "mentions": own.total(), "query": f"entity:{in_quotes(name)}"}
        entities[key] = Entity.model_validate({"name": name, "kind": kind or "organisation", **counts})
    return entities


class _Window(NamedTuple):
    since_ms: int
    share: float  # Of all the videos.

    def surprise(self, lately: int, before: int) -> float:
        """The log of how much likelier these counts are if the name has risen. 0 if it has not risen much."""
        has_risen = lately / self.share >= _LEAST_RISE * before / (1 - self.share)
        if lately < _FEWEST_VIDEOS or not has_risen:
            return 0
        counts = ((lately, self.share), (before, 1 - self.share))
        return sum(count * math.log(count / (lately + before) / share) for count, share in counts if count)


async def rising(index: IndexReader, matching: Json) -> dict[str, Rise]:
    """By key, the steepest first. It counts videos and not mentions, so that one talkative video is no trend."""
    annotated = [matching, {"exists": {"field": _KEYS}}]
    scope: Json = {"bool": {"filter": annotated, "must_not": {"exists": {"field": "copy_of"}}}}
    percents = [0, 2, 100, *(100 - percent for percent in _LATEST_PERCENTS)]
    asked = {"dates": {"percentiles": {"field": "date", "percents": percents, "keyed": False}}}
    dates = {one["key"]: one["value"] for one in (await _aggregated(index, scope, asked))["dates"]["values"]}
    if dates[0] is None:
        return {}
    starts = sorted({int(dates[100 - percent]) for percent in _LATEST_PERCENTS} - {int(dates[0])})
    windows, keys = await _candidates(index, scope, starts) if starts else ([], [])
    if not keys:
        return {}
    first_ms, step_ms = int(dates[2]), (int(dates[100]) - int(dates[2])) // _PERIODS + 1
    periods = [
        {"from": start, "to": end} for start, end in pairwise(first_ms + step_ms * n for n in range(_PERIODS + 1))
    ]
    for_each = {
        "lately": {
            "range": {"field": "date", "ranges": [{"from": one.since_ms} for one in windows]},
            "aggs": _DISTINCT,
        },
        "periods": {"range": {"field": "date", "ranges": periods}},
        **_DISTINCT,
    }
    names = {"names": {"terms": {"field": _KEYS, "include": keys, "size": len(keys)}, "aggs": for_each}}
    found = await _aggregated(index, {"bool": {"filter": [scope, {"terms": {_KEYS: keys}}]}}, names)
    rated = ((*_steepest(bucket, windows), bucket["key"]) for bucket in found["names"]["buckets"])
    return {key: rise for surprise, rise, key in sorted(rated, key=lambda one: -one[0]) if surprise >= _LEAST_SURPRISE}


async def _candidates(index: IndexReader, scope: Json, starts: list[int]) -> tuple[list[_Window], list[str]]:
    unusual = {"field": _KEYS, "size": _CANDIDATES, "min_doc_count": _FEWEST_VIDEOS, "background_filter": scope}
    names = {"names": {"significant_terms": unusual | {"chi_square": {}}}}
    # Not as the buckets of one range, in which OpenSearch's significant_terms can fail.
    aggs = {str(start): {"filter": {"range": {"date": {"gte": start}}}, "aggs": names} for start in starts}
    found = await _aggregated(index, scope, aggs | {"all": {"value_count": {"field": "date"}}})
    shares = {start: found[str(start)]["doc_count"] / found["all"]["value"] for start in starts}
    windows = [_Window(start, share) for start, share in shares.items() if 0 < share <= 0.5]
    return windows, sorted({name["key"] for one in windows for name in found[str(one.since_ms)]["names"]["buckets"]})


def _steepest(name: Json, windows: list[_Window]) -> tuple[float, Rise]:
    total, recent = name["distinct"]["value"], (bucket["distinct"]["value"] for bucket in name["lately"]["buckets"])
    surprise, lately, window = max(
        (window.surprise(lately, max(0, total - lately)), lately, window)
        for window, lately in zip(windows, recent, strict=True)
    )
    timeline = [
        Count(start=clock.from_ms(int(one["from"])), videos=one["doc_count"]) for one in name["periods"]["buckets"]
    ]
    since = clock.from_ms(window.since_ms)
    return surprise, Rise(since=since, videos=lately, videos_before=max(0, total - lately), timeline=timeline)
