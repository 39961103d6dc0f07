"""The passages that are closest in meaning to a query. No score tells a hit from noise, so they are never counted."""

from dataclasses import dataclass

from lark import Token, Tree

from app.search.document import Document
from app.search.dsl import Json, compile_query
from app.search.filters import Filters
from app.search.query import parse, parse_node
from app.search.reader import UNUSED, IndexReader, documents_in
from app.search.syntax import MAX_CHARACTERS, Node, QueryError, leaves_of, syntax_tree
from app.search.tree import Query

MOST_VIDEOS = 100
_PASSAGES_A_VIDEO = 3
_OF_THE_SPEECH = ("said:", "sounds:")


@dataclass(frozen=True)
class Question:
    text: str  # Whose meaning is looked for.
    exact: Query | None  # None if it is prose that the query language cannot read.
    conditions: tuple[Query, ...] = ()  # Fields and exclusions hold for passages too.


def question_of(text: str) -> Question:
    try:
        exact, tree = parse(text), syntax_tree(text)
    except QueryError:
        if len(text) > MAX_CHARACTERS or not any(map(str.isalnum, text)):
            raise
        return Question(text, None)
    parts = tree.children if isinstance(tree, Tree) and tree.data == "all" else [tree]
    words = [leaf.strip('"*') for part in parts if not _is_condition(part) for leaf in leaves_of(part)]
    if not words:
        raise QueryError("To search by meaning, give some words besides fields and exclusions.")
    return Question(" ".join(words), exact, tuple(parse_node(part) for part in parts if _is_condition(part)))


def _is_condition(node: Node) -> bool:
    if isinstance(node, Token):
        return False
    if node.data == "scoped":
        return str(node.children[0]).lower() not in _OF_THE_SPEECH
    return node.data == "negation" or all(map(_is_condition, node.children))


async def closest(
    index: IndexReader, question: Question, vector: list[int], recipe: str, filters: Filters, skip: int, count: int
) -> list[tuple[Document, list[int]]]:
    """Videos that do not match exactly, each with the numbers of its closest passages."""
    allowed: Json = {
        "filter": [*filters.clauses(), {"term": {"passages_by": recipe}}, *map(compile_query, question.conditions)],
        "must_not": [compile_query(question.exact)] if question.exact else [],
    }
    nearest = {"vector": vector, "k": MOST_VIDEOS, "filter": {"bool": allowed}, "expand_nested_docs": True}
    passages = {
        "path": "passages",
        "score_mode": "max",
        "query": {"knn": {"passages.vector": nearest}},
        "inner_hits": {"size": _PASSAGES_A_VIDEO, "_source": False},
        "ignore_unmapped": True,
    }
    size = min(count, MOST_VIDEOS - skip)
    body = {"query": {"nested": passages}, "from": skip, "size": size, "_source": UNUSED, "track_total_hits": False}
    reply = await index.ask(body)
    inner = (hit["inner_hits"]["passages"]["hits"]["hits"] for hit in reply["hits"]["hits"])
    return list(zip(documents_in(reply), map(_nearly_best, inner), strict=True))


def _nearly_best(passages: list[Json]) -> list[int]:
    """A video's second passage is worth showing only if it is about as close as its first."""
    return [one["_nested"]["offset"] for one in passages if one["_score"] >= passages[0]["_score"] - 0.025]
