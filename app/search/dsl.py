"""A query tree to OpenSearch's JSON. Users' text only ever appears as a term's value."""

from collections import defaultdict
from typing import Any

from app.search.match import AS_TYPED, Fuzzy, OneOf, Pattern, Prefix, TermRule, pattern_of
from app.search.query import All, AnyOf, Is, Near, Not, Query, Text
from app.text import plurals

Json = dict[str, Any]
_BOOSTS = {"said": 1.0, "title": 2.0, "description": 0.5, "channel": 1.0}
_ALL_TERMS = "constant_score"  # The default rewrite keeps the 50 closest terms and silently drops the rest.


def compile_query(query: Query) -> Json:
    match query:
        case All(parts):
            must = [compile_query(part) for part in parts if not isinstance(part, Not)]
            must_not = [compile_query(part.part) for part in parts if isinstance(part, Not)]
            return {"bool": {"must": must or [{"match_all": {}}], "must_not": must_not}}
        case AnyOf(parts):
            return _any([compile_query(part) for part in parts])
        case Not():
            return compile_query(All((query,)))
        case Is(field, value):
            return {"term": {field: value}}
        case Near():
            return _near(query)
        case Text():
            return _text(query)


def _text(text: Text) -> Json:
    as_typed = pattern_of(text, AS_TYPED)
    queries = [_any([_pattern(field, as_typed) for field in text.fields])]
    for (pattern,), languages in _other_patterns((text,)).items():
        if len(pattern) == 1 and isinstance(pattern[0], OneOf):  # Another form scores less than the word itself.
            others = [form for form in pattern[0].forms if form != text.terms[0]]
            matching = _any([{"terms": {_indexed(field): others}} for field in text.fields])
        else:
            matching = _any([_pattern(field, pattern) for field in text.fields])
        queries.append({"bool": {"filter": _spoken_in(languages), "must": matching}})
    return _any(queries)


def _pattern(field: str, pattern: Pattern) -> Json:
    """The cheapest kind of query that matches just what `pattern` does."""

    def scored(kind: str, **options: object) -> Json:
        return {kind: {_indexed(field): {**options, "boost": _BOOSTS[field]}}}

    match pattern:
        case [OneOf([term])]:
            return scored("term", value=term)
        case [Prefix(start)]:
            return scored("prefix", value=start)
        case [Fuzzy(term, edits)]:
            return _any([scored("term", value=term), scored("fuzzy", value=term, fuzziness=edits, rewrite=_ALL_TERMS)])
    terms = [rule.forms[0] for rule in pattern if isinstance(rule, OneOf) and len(rule.forms) == 1]
    if len(terms) == len(pattern):
        return scored("match_phrase", query=" ".join(terms))
    return {"intervals": {_indexed(field): _interval(pattern)}}


def _near(near: Near) -> Json:
    def in_fields(patterns: tuple[Pattern, ...]) -> Json:
        left = _either([_interval(pattern) for pattern in patterns[: len(near.left)]])
        right = _either([_interval(pattern) for pattern in patterns[len(near.left) :]])
        rule = _either([_in_order([left, right], near.distance), _in_order([right, left], near.distance)])
        return _any([{"intervals": {_indexed(field): rule}} for field in near.fields])

    texts = (*near.left, *near.right)
    queries = [in_fields(tuple(pattern_of(text, AS_TYPED) for text in texts))]
    for patterns, languages in _other_patterns(texts).items():
        queries.append({"bool": {"filter": _spoken_in(languages), "must": in_fields(patterns)}})
    return _any(queries)


def _other_patterns(texts: tuple[Text, ...]) -> dict[tuple[Pattern, ...], list[str]]:
    """Where the words have other forms than those typed: their patterns, and the languages that share them."""
    groups = defaultdict(list)
    for language in plurals.LANGUAGES:
        groups[tuple(pattern_of(text, language) for text in texts)].append(language)
    groups.pop(tuple(pattern_of(text, AS_TYPED) for text in texts), None)
    return groups


def _spoken_in(languages: list[str]) -> Json:
    named: Json = {"terms": {"language": languages}}
    unknown = {"bool": {"must_not": {"exists": {"field": "language"}}}}
    return _any([named, unknown]) if plurals.DEFAULT_LANGUAGE in languages else named


def _interval(pattern: Pattern) -> Json:
    return _in_order([_term_interval(rule) for rule in pattern], 0)


def _term_interval(rule: TermRule) -> Json:
    match rule:
        case OneOf(forms):
            return _either([{"match": {"query": form}} for form in forms])
        case Prefix(start):
            return {"prefix": {"prefix": start}}
        case Fuzzy(term, edits):
            return {"fuzzy": {"term": term, "fuzziness": edits}}


def _in_order(rules: list[Json], gaps: int) -> Json:
    return rules[0] if len(rules) == 1 else {"all_of": {"intervals": rules, "ordered": True, "max_gaps": gaps}}


def _either(rules: list[Json]) -> Json:
    return rules[0] if len(rules) == 1 else {"any_of": {"intervals": rules}}


def _any(queries: list[Json]) -> Json:
    return queries[0] if len(queries) == 1 else {"bool": {"should": queries}}


def _indexed(field: str) -> str:
    return f"{field}_terms"
