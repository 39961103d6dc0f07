"""The passages that are closest in meaning to a query. No score tells a hit from noise, so they are never counted."""

import re
from dataclasses import dataclass

from lark import Token, Tree

from app.models.tracks import MEANING
from app.search.answers.passages import MOST_PASSAGES, Scores
from app.search.index.document import PARENT, Document, track_part
from app.search.query.dsl import Json, compile_query
from app.search.query.filters import Filters
from app.search.query.parser import parse, parse_node
from app.search.query.syntax import (
    MAX_CHARACTERS,
    MAX_CLAUSES,
    QUOTATION_MARKS,
    Node,
    QueryError,
    leaves_of,
    syntax_tree,
)
from app.search.query.tree import All, Query, Speakers, Speaks, excluded_speakers, leaves_in
from app.search.reader import IndexReader

MOST_VIDEOS = 100
_PASSAGES_TO_SIFT = 100  # For those of a speaker. OpenSearch gives no more of one video.
_OF_THE_SPEECH = ("said:", "sounds:")
_NAMED_SPEAKER = re.compile(rf"(?i)(?<!\S)(?:-|(?-i:NOT) )?speaker: *(?:[{QUOTATION_MARKS}].*?[{QUOTATION_MARKS}]|\w+)")


@dataclass(frozen=True)
class Question:
    text: str  # Whose meaning is looked for.
    exact: Query | None  # None if it is prose that the query language cannot read.
    conditions: tuple[Query, ...]  # Fields and exclusions hold for passages too.
    speakers: Speakers


def question_of(text: str) -> Question:
    exact: Query | None
    try:
        exact, tree = parse(text), syntax_tree(text)
    except QueryError:
        if len(text) > MAX_CHARACTERS or not any(map(str.isalnum, text)):
            raise
        exact, words = None, _NAMED_SPEAKER.sub(" ", text).split()
        conditions = [parse(named) for named in _NAMED_SPEAKER.findall(text)[:MAX_CLAUSES]]
    else:
        parts = tree.children if isinstance(tree, Tree) and tree.data == "all" else [tree]
        words = [leaf.strip('"*') for part in parts if not _is_condition(part) for leaf in leaves_of(part)]
        conditions = [parse_node(part) for part in parts if _is_condition(part)]
    if not words:
        raise QueryError("To search by meaning, give some words besides fields and exclusions.")
    leaves = leaves_in(exact or All(tuple(conditions)))
    wanted = [
        token for leaf, is_excluded in leaves if isinstance(leaf, Speaks) and not is_excluded for token in leaf.speakers
    ]
    speakers = Speakers(tuple(wanted), sum(map(excluded_speakers, conditions), ()))
    return Question(" ".join(words), exact, tuple(one for one in conditions if not excluded_speakers(one)), speakers)


def _is_condition(node: Node) -> bool:
    if isinstance(node, Token):
        return False
    if node.data == "scoped":
        return str(node.children[0]).lower() not in _OF_THE_SPEECH
    return node.data == "negation" or all(map(_is_condition, node.children))


async def closest(
    index: IndexReader, question: Question, vector: list[int], recipe: str, filters: Filters, skip: int, count: int
) -> list[tuple[Document, Scores]]:
    """Videos that do not match exactly, each with its closest passages."""
    allowed: Json = {
        "filter": [*filters.clauses(), {"term": {"passages_by": recipe}}, *map(compile_query, question.conditions)],
        "must_not": [compile_query(question.exact)] if question.exact else [],
    }
    of_a_long_one = {"bool": {"filter": [{"bool": allowed}, {"term": {"apart": track_part(MEANING)}}]}}
    parent = {"has_parent": {"parent_type": PARENT, "query": of_a_long_one, "ignore_unmapped": True}}
    either = {"bool": {"should": [{"bool": allowed}, parent]}}
    nearest = {"vector": vector, "k": MOST_VIDEOS, "filter": either, "expand_nested_docs": True}
    passages = {
        "path": "passages",
        "score_mode": "max",
        "query": {"knn": {"passages.vector": nearest}},
        "inner_hits": {"size": _PASSAGES_TO_SIFT if question.speakers else MOST_PASSAGES, "_source": False},
        "ignore_unmapped": True,
    }
    size = min(count, MOST_VIDEOS - skip)
    body = {"query": {"nested": passages}, "from": skip, "size": size, "_source": ["id"], "track_total_hits": False}
    hits = (await index.ask(body))["hits"]["hits"]
    numbers = {hit["_source"]["id"]: _scores(hit["inner_hits"]["passages"]["hits"]["hits"]) for hit in hits}
    documents = await index.with_children(await index.get_all(list(numbers), with_speech=True), tracks=[MEANING])
    by_id = {document.id: document for document in documents}
    return [(by_id[video_id], own) for video_id, own in numbers.items() if video_id in by_id]


def _scores(passages: list[Json]) -> Scores:
    return [(one["_nested"]["offset"], one["_score"]) for one in passages]
