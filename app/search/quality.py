"""How each model and version has been doing, by the videos whose words are now its own."""

from datetime import datetime

from pydantic import BaseModel

from app.models import clock
from app.search.query.dsl import Json
from app.search.query.filters import Filters
from app.search.reader import IndexReader

_MOST = 30


class Release(BaseModel):
    model: str
    processing_version: str
    videos: int
    last_at: datetime
    confidence: float | None  # The mean of its videos'.
    words_a_minute: float | None  # Of speech.
    untranscribed_share: float | None  # Of what is speech, or may be.
    no_words_share: float  # Of its videos. The gate heard speech in all of them.


async def releases(index: IndexReader, filters: Filters) -> list[Release]:
    """The latest first."""
    measures: Json = {name: {"sum": {"field": name}} for name in ("word_count", "speech_s", "untranscribed_s")}
    measures |= {"confidence": {"avg": {"field": "confidence"}}, "last": {"max": {"field": "transcribed_at"}}}
    measures["worded"] = {"value_count": {"field": "word_count"}}
    models = {"models": {"terms": {"field": "model"}, "aggs": measures}, "last": measures["last"]}
    aggs = {"recipes": {"terms": {"field": "recipe", "size": _MOST, "order": {"last": "desc"}}, "aggs": models}}
    heard = {"bool": {"filter": [*filters.clauses(), {"term": {"method": "model"}}]}}
    reply = await index.ask({"query": heard, "size": 0, "aggs": aggs})
    recipes = reply["aggregations"]["recipes"]["buckets"]
    return [_release(recipe["key"], model) for recipe in recipes for model in recipe["models"]["buckets"]]


def _release(recipe: str, bucket: Json) -> Release:
    speech_s, confidence = bucket["speech_s"]["value"], bucket["confidence"]["value"]
    return Release(
        model=bucket["key"],
        processing_version=recipe,
        videos=bucket["doc_count"],
        last_at=clock.from_ms(int(bucket["last"]["value"])),
        confidence=confidence and round(confidence, 2),
        words_a_minute=round(60 * bucket["word_count"]["value"] / speech_s) if speech_s else None,
        untranscribed_share=round(bucket["untranscribed_s"]["value"] / speech_s, 3) if speech_s else None,
        no_words_share=round(1 - bucket["worded"]["value"] / bucket["doc_count"], 3),
    )
