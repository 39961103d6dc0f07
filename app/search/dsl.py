"""A query tree to OpenSearch's JSON. Users' text only ever appears as a term's value."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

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
            return _by_language(query.fields, (*query.left, *query.right), lambda language: _near(query, language))
        case Text():
            return _text(query)


def _text(text: Text) -> Json:
    def in_fields(kind: str, value_name: str, value: str, **options: object) -> Json:
        return _any([{kind: {_indexed(f): {value_name: value, "boost": _BOOSTS[f], **options}}} for f in text.fields])

    if len(text.terms) > 1 and not text.exact:
        return _by_language(text.fields, (text,), lambda language: _interval(text, language))
    if text.prefix:
        return in_fields("prefix", "value", text.terms[0])
    if text.edits:
        close = in_fields("fuzzy", "value", text.terms[0], fuzziness=text.edits, rewrite=_ALL_TERMS)
        return _any([in_fields("term", "value", text.terms[0]), close])
    if len(text.terms) > 1:
        return in_fields("match_phrase", "query", " ".join(text.terms))
    as_typed = in_fields("term", "value", text.terms[0])
    others = (
        {
            "bool": {
                "filter": _spoken_in([language]),
                "must": _any([{"terms": {_indexed(field): sorted(forms)}} for field in text.fields]),
            }
        }
        for language in plurals.LANGUAGES
        if (forms := last_forms(text, language) - {text.terms[0]})
    )
    return _any([as_typed, *others])


def last_forms(text: Text, language: str | None) -> frozenset[str]:
    """What the last term of `text` may be written as."""
    last = text.terms[-1]
    if text.exact or text.prefix or text.edits or len(last) < 2:
        return frozenset((last,))
    return plurals.forms(last, language)


def _by_language(fields: tuple[str, ...], texts: tuple[Text, ...], rule: Callable[[str], Json]) -> Json:
    """An interval rule as typed, and once more for each group of languages in which its words have other forms."""

    def in_fields(language: str) -> Json:
        return _any([{"intervals": {_indexed(field): rule(language)}} for field in fields])

    groups = defaultdict(list)
    for language in plurals.LANGUAGES:
        found = tuple(last_forms(text, language) for text in texts)
        if any(len(forms) > 1 for forms in found):
            groups[found].append(language)
    others = ({"bool": {"filter": _spoken_in(group), "must": in_fields(group[0])}} for group in groups.values())
    return _any([in_fields("und"), *others])


def _spoken_in(languages: list[str]) -> Json:
    named: Json = {"terms": {"language": languages}}
    unknown = {"bool": {"must_not": {"exists": {"field": "language"}}}}
    return _any([named, unknown]) if plurals.DEFAULT_LANGUAGE in languages else named


def _near(near: Near, language: str) -> Json:
    left, right = (_either([_interval(text, language) for text in side]) for side in (near.left, near.right))
    return _either([_in_order([left, right], near.distance), _in_order([right, left], near.distance)])


def _interval(text: Text, language: str) -> Json:
    last: Json
    if text.prefix:
        last = {"prefix": {"prefix": text.terms[-1]}}
    elif text.edits:
        last = {"fuzzy": {"term": text.terms[-1], "fuzziness": text.edits}}
    else:
        last = _either([{"match": {"query": form}} for form in sorted(last_forms(text, language))])
    return _in_order([*({"match": {"query": term}} for term in text.terms[:-1]), last], 0)


def _in_order(rules: list[Json], gaps: int) -> Json:
    return rules[0] if len(rules) == 1 else {"all_of": {"intervals": rules, "ordered": True, "max_gaps": gaps}}


def _either(rules: list[Json]) -> Json:
    return rules[0] if len(rules) == 1 else {"any_of": {"intervals": rules}}


def _any(queries: list[Json]) -> Json:
    return queries[0] if len(queries) == 1 else {"bool": {"should": queries}}


def _indexed(field: str) -> str:
    return f"{field}_terms"
