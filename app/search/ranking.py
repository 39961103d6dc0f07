"""Ranks paragraphs for a question, across videos. docs/explanation/ranking.md gives the reasons for the weights."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from app.models.tracks import MEANING
from app.search.index.document import PARENT, SPEECH_PART, track_part
from app.search.query.dsl import Json
from app.search.query.question import Question
from app.search.reader import IndexReader
from app.text.stems import stems_in_any_language

_VIDEOS, _PLACES_A_VIDEO, _MOST_PLACES_A_VIDEO = 20, 12, 100
_VIDEOS_LOOKED_AT = 100  # The search of the graph is greedy, and with fewer it misses the closest.
_A_COPY = {"exists": {"field": "copy_of"}}
_DEPTH = 60  # A score counts by how far it stands above the one at this rank.
_WORDS, _PAIR, _TITLE, _MEANING = 15, 0.2, 0.5, 25
_LEAST_COSINE = 0.25
_WORDS_NEARBY, _MEANING_NEARBY, _NEARBY_S = 0.5, 0.1, 400
# Times a place's own scores, so that one on another subject is not lifted by a good neighbour.
_MOST_FOR_WORDS, _MOST_FOR_MEANING = 4, 0.5
_ALREADY_SHOWN, _OF_A_COPY = 0.3, 0.5


@dataclass
class Place:
    """A paragraph, or a second within one."""

    video_id: str
    start_s: int
    end_s: int
    wording: int  # Equal for places that have the same words.
    by_words: float = 0
    by_meaning: float = 0
    score: float = 0

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2


@dataclass(frozen=True)
class Scope:
    allowed: list[Json]  # What a video must match.
    count: int  # Of the passages that are wanted.
    is_narrowed: bool  # If not, a re-upload's original is in scope too, and its copies must not crowd others out.
    has_few_videos: bool = False  # Or few of a video's places will do, as when they must be one speaker's.

    def videos_or_children(self, part: str, *more: Json) -> Json:
        """A long video's paragraphs and vectors are in a child document."""
        allowed = [*self.allowed, *more]
        long_ones = {"bool": {"filter": [{"term": {"apart": part}}, *allowed]}}
        parent = {"has_parent": {"parent_type": PARENT, "query": long_ones, "ignore_unmapped": True}}
        return {"bool": {"should": [{"bool": {"filter": allowed}}, parent]}}

    def nested(self, path: str, query: Json, *fields: str) -> Json:
        size = _MOST_PLACES_A_VIDEO if self.has_few_videos else _PLACES_A_VIDEO
        inner = {"size": size, "_source": False, "docvalue_fields": [f"{path}.{name}" for name in fields]}
        options = {"score_mode": "max", "inner_hits": inner, "ignore_unmapped": True}
        return {"nested": {"path": path, "query": query, **options}}

    def body(self, query: Json) -> Json:
        size = max(_VIDEOS, self.count)
        return {"query": query, "size": size, "_source": False, "docvalue_fields": ["id"], "track_total_hits": False}


async def by_words(index: IndexReader, question: Question, scope: Scope) -> list[Place]:
    keywords, terms = question.keywords, question.terms
    if not keywords:
        return []
    words = [_best_of("paragraphs.keywords", own) for own in dict.fromkeys(keywords)]
    pairs = [f"{first[0]} {second[0]}" for first, second in pairwise(keywords)]
    more: list[Json] = [{"match_phrase": {"paragraphs.keywords": {"query": one, "boost": _PAIR}}} for one in pairs]
    more += [{"term": {"paragraphs.speakers": text}} for text in {term.text for term in terms}]
    paragraph = {"bool": {"must": {"bool": {"should": words}}, "should": more}}
    in_title = [_best_of("title_terms", (term.text, *stems_in_any_language(term.lower)[:1])) for term in terms]
    title = {"bool": {"should": in_title, "boost": _TITLE}}
    long_ones = {"bool": {"must": title, "filter": {"term": {"apart": SPEECH_PART}}}}
    query = {
        "must": scope.nested("paragraphs", paragraph, "at_s", "checksum"),
        "filter": scope.videos_or_children(SPEECH_PART),
        "should": [
            title,
            {"has_parent": {"parent_type": PARENT, "query": long_ones, "score": True, "ignore_unmapped": True}},
        ],
    }
    copies = Scope([_A_COPY], 0, True).videos_or_children(SPEECH_PART)
    body = scope.body({"boosting": {"positive": {"bool": query}, "negative": copies, "negative_boost": _OF_A_COPY}})
    reply, scale = await asyncio.gather(index.ask(body, whole_index_scores=True), index.rarest_score())
    places = []
    for hit, inner in _inner_hits(reply, "paragraphs"):
        for_title = max(0, hit["_score"] - inner[0]["_score"])
        for one in inner:
            at_s, (checksum,) = one["fields"]["paragraphs.at_s"], one["fields"]["paragraphs.checksum"]
            score = (one["_score"] + for_title) / scale
            places.append(Place(hit["fields"]["id"][0], at_s[0], at_s[-1], checksum, by_words=score))
    floor = _floor([place.by_words for place in places])
    for place in places:
        place.by_words = max(0, place.by_words - floor) ** 2 * _WORDS / len(words) + place.by_words / 1000
    return places


async def by_meaning(index: IndexReader, vector: list[int], recipe: str, scope: Scope) -> list[Place]:
    originals = [] if scope.is_narrowed else [{"bool": {"must_not": _A_COPY}}]
    allowed = scope.videos_or_children(track_part(MEANING), {"term": {"passages_by": recipe}}, *originals)
    nearest = {"vector": vector, "k": max(_VIDEOS, scope.count), "filter": allowed, "expand_nested_docs": True}
    nearest["method_parameters"] = {"ef_search": _VIDEOS_LOOKED_AT}
    reply = await index.ask(
        scope.body(scope.nested("passages", {"knn": {"passages.vector": nearest}}, "at_s", "checksum"))
    )
    places = []
    for hit, inner in _inner_hits(reply, "passages"):
        for one in inner:
            (at_s,), cosine = one["fields"]["passages.at_s"], 2 * one["_score"] - 1
            (checksum,) = one["fields"]["passages.checksum"]
            places.append(Place(hit["fields"]["id"][0], at_s, at_s, checksum, by_meaning=cosine))
    floor = max(_LEAST_COSINE, _floor([place.by_meaning for place in places]))
    for place in places:
        place.by_meaning = _MEANING * max(0, place.by_meaning - floor) + (1 + place.by_meaning) / 1000
    return places


def _best_of(field: str, tokens: Sequence[str]) -> Json:
    return {"dis_max": {"queries": [{"term": {field: token}} for token in tokens]}}


def _inner_hits(reply: Json, path: str) -> Iterator[tuple[Json, list[Json]]]:
    pairs = ((hit, hit["inner_hits"][path]["hits"]["hits"]) for hit in reply["hits"]["hits"])
    return ((hit, inner) for hit, inner in pairs if inner)


def _floor(scores: list[float]) -> float:
    """A re-upload's scores are its original's, and count once."""
    distinct = sorted(set(scores), reverse=True)
    if len(distinct) >= _DEPTH:
        return distinct[_DEPTH - 1]
    return distinct[-1] * len(distinct) / _DEPTH if distinct else 0


def ranked(worded: list[Place], meant: list[Place]) -> Iterator[Place]:
    """The best first. An answer lies where much around it is on the subject, and the next is looked for elsewhere."""
    by_video: dict[str, list[Place]] = defaultdict(list)
    for place in worded:
        by_video[place.video_id].append(place)
    for place in meant:
        own = by_video[place.video_id]
        if same := next((one for one in own if one.start_s <= place.start_s <= one.end_s), None):
            same.by_meaning = max(same.by_meaning, place.by_meaning)
        else:
            own.append(place)
    places = sorted((place for own in by_video.values() for place in own), key=lambda one: (one.video_id, one.start_s))
    videos = np.unique([place.video_id for place in places], return_inverse=True)[1]
    columns = [(place.middle_s, place.by_words, place.by_meaning) for place in places]
    middles_s, by_words, by_meaning = np.array(columns).reshape(-1, 3).T

    def nearness(at: int) -> NDArray[np.float64]:
        return np.where(videos == videos[at], np.exp(-abs(middles_s - middles_s[at]) / _NEARBY_S), 0)

    lent = _WORDS_NEARBY * by_words + _MEANING_NEARBY * by_meaning
    near = list(map(nearness, range(len(places))))
    borrowed = np.array([row @ lent for row in near]) - lent
    scores = by_words + by_meaning + np.minimum(borrowed, _MOST_FOR_WORDS * by_words + _MOST_FOR_MEANING * by_meaning)
    for _ in places:
        best = int(scores.argmax())
        places[best].score = float(scores[best])
        yield places[best]
        scores *= 1 - _ALREADY_SHOWN * near[best]
        scores[best] = -np.inf
