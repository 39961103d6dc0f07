"""A query tree to OpenSearch's JSON. Users' text only ever appears as a term's value."""

import re
from itertools import product
from math import prod
from typing import Any

from app.search.index import tracks
from app.search.index.document import CHILD, SPEECH_PART, track_part
from app.search.query.match import Either, Fuzzy, InOrder, OneOf, Pattern, Prefix, exactly
from app.search.query.sound_tokens import SOUND_MARKS
from app.search.query.tokens import ENDS_SENTENCE, ENDS_TURN, STARTS_TURN, across_cut
from app.search.query.tree import (
    TRACK,
    All,
    AnyOf,
    During,
    Is,
    Near,
    Not,
    Query,
    Readings,
    Sounds,
    Speakers,
    Speaks,
    Text,
)
from app.text.analysis import DEFAULT_LANGUAGE, LANGUAGES, OTHER_LANGUAGE

Json = dict[str, Any]
SPEAKER_FIELD = "speaker_terms"
_BOOSTS = {"title": 2.0, "description": 0.5}
_ALL_TERMS = "constant_score"  # The default rewrite keeps the 50 closest terms and silently drops the rest.
_CLOSEST_SOUNDS = "top_terms_20"  # Within a span each term is a clause, and a large index has too many sounds.
_RANKS_AFTER = 1e-4
_RANKS_FIRST = 1e4
_MOST_PHRASES = 16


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
        case Speaks(names):
            return _wherever("said", _any(list(map(_speaker, names))))
        case Readings(readings):
            return _any(
                [{"bool": {"filter": _spoken_in(names), "must": compile_query(one)}} for names, one in readings]
            )
        case Sounds(exact, alike):
            ranked = ((exact, _RANKS_FIRST), (alike, _RANKS_AFTER))
            return _any([{"bool": {"must": compile_query(part), "boost": boost}} for part, boost in ranked])
        case During(said, track, video_ids):
            known = [] if video_ids is None else [{"terms": {"id": video_ids}}]
            return {"bool": {"must": compile_query(said), "filter": [compile_query(track), *known]}}
        case Near():
            return _any([_wherever(field, _near(field, query)) for field in query.fields])
        case Text():
            return _any([_wherever(field, _text(field, query)) for field in query.fields])


def demoted(query: Json, where: Json) -> Json:
    return {"boosting": {"positive": query, "negative": where, "negative_boost": _RANKS_AFTER}}


def _wherever(field: str, query: Json) -> Json:
    """Long speech and large tracks are in children of the video's document."""
    if field == "said" or field.startswith(TRACK):
        part = SPEECH_PART if field == "said" else track_part(field.removeprefix(TRACK))
        child = {"type": CHILD, "query": query, "score_mode": "max", "ignore_unmapped": True}
        return _any([query, {"bool": {"filter": {"term": {"apart": part}}, "must": {"has_child": child}}}])
    return {"bool": {"must": query, "boost": _BOOSTS[field]}} if field in _BOOSTS else query


def _indexed(field: str, pattern: Pattern) -> tuple[str, Pattern]:
    if field.startswith(TRACK):
        return tracks.FIELD, tracks.in_track(field.removeprefix(TRACK), pattern)
    return f"{field}_terms", pattern


def _speaker(token: str) -> Json:
    return {"wildcard": {SPEAKER_FIELD: {"value": "*" + re.sub(r"[*?\\]", r"\\\g<0>", token) + "*"}}}


def _spoken_by(speakers: Speakers, said: Json, *, is_phrase: bool) -> Json:
    """A phrase that runs on into another's turn is not one person's."""

    def masked(span: Json) -> Json:
        return {"field_masking_span": {"query": span, "field": "said_terms"}}

    def any_of(tokens: tuple[str, ...]) -> Json:
        return masked(_either([{"span_multi": {"match": _speaker(token)}} for token in tokens]))

    theirs = {"span_containing": {"big": said, "little": any_of(speakers.any_of)}} if speakers.any_of else said
    if speakers.any_of and is_phrase:
        change = masked(_span(SPEAKER_FIELD, exactly((ENDS_TURN, STARTS_TURN))))
        theirs = {"span_not": {"include": theirs, "exclude": {"span_containing": {"big": said, "little": change}}}}
    return {"span_not": {"include": theirs, "exclude": any_of(speakers.none_of)}} if speakers.none_of else theirs


def _text(field: str, text: Text) -> Json:
    indexed, pattern = _indexed(field, text.pattern)
    if text.speakers:
        return _spoken_by(text.speakers, _span(indexed, pattern), is_phrase=bool(text.terms))
    found = _pattern(indexed, pattern)
    if field != "said" or not text.terms:
        return found
    if text.phrase:
        found = demoted(found, _only_across_sentences(indexed, text.phrase))
    return _any([found, _phrase("cut_terms", across_cut(text.terms))])


def _only_across_sentences(field: str, phrase: tuple[str, ...]) -> Json:
    ends = tuple(term + ENDS_SENTENCE for term in phrase[:-1])
    anywhere = _span(field, exactly(phrase))
    within = {"span_not": {"include": anywhere, "exclude": _span(field, OneOf(ends))}}
    return {"bool": {"filter": [{"terms": {field: ends}}, _phrase(field, phrase)], "must_not": within}}


def _pattern(field: str, pattern: Pattern) -> Json:
    """The cheapest kind of query that matches just what `pattern` does."""
    match pattern:
        case Either(options):
            return _any([_pattern(field, option) for option in options])
        case OneOf(forms, lesser):
            others = [{"terms": {field: lesser}}] if lesser else []
            return _any([*({"term": {field: form}} for form in forms), *others])
        case Prefix():
            return _expanding(field, pattern)
        case Fuzzy(term):
            return _any([{"term": {field: term}}, _expanding(field, pattern)])
    if _phrase_count(pattern) <= _MOST_PHRASES:
        return _any([_phrase(field, terms) for terms in _phrases(pattern)])
    return _span(field, pattern)


def _expanding(field: str, rule: Prefix | Fuzzy, rewrite: str = _ALL_TERMS) -> Json:
    if isinstance(rule, Prefix):
        return {"prefix": {field: {"value": rule.start}}}
    options = {"value": rule.term, "fuzziness": rule.edits, "prefix_length": rule.fixed, "rewrite": rewrite}
    return {"fuzzy": {field: options}}


def _phrase(field: str, terms: tuple[str, ...]) -> Json:
    return {"match_phrase": {field: " ".join(terms)}}


def _phrase_count(pattern: Pattern) -> float:
    match pattern:
        case InOrder(parts):
            return prod(map(_phrase_count, parts))
        case Either(options):
            return sum(map(_phrase_count, options))
        case OneOf(forms, lesser):
            return float(len(forms) + len(lesser))
    return float("inf")


def _phrases(pattern: Pattern) -> list[tuple[str, ...]]:
    match pattern:
        case InOrder(parts):
            return [sum(pieces, ()) for pieces in product(*map(_phrases, parts))]
        case Either(options):
            return [phrase for option in options for phrase in _phrases(option)]
    assert isinstance(pattern, OneOf)
    return [(token,) for token in (*pattern.forms, *pattern.lesser)]


def _span(field: str, pattern: Pattern) -> Json:
    """Not intervals, which Lucene multiplies out into every way through the pattern."""
    match pattern:
        case InOrder(parts):
            return _in_order([_span(field, part) for part in parts], 0)
        case Either(options):
            return _either([_span(field, option) for option in options])
        case OneOf(forms, lesser):
            return _either([*({"span_term": {field: form}} for form in forms), *_lesser(field, lesser)])
    is_a_sound = isinstance(pattern, Fuzzy) and pattern.fixed and pattern.term.startswith(SOUND_MARKS)
    return {"span_multi": {"match": _expanding(field, pattern, _CLOSEST_SOUNDS if is_a_sound else _ALL_TERMS)}}


def _lesser(field: str, tokens: tuple[str, ...]) -> list[Json]:
    """Most are stems in languages that the index lacks. This way only those that it has count as clauses."""
    literals = "|".join(f'"{token}"' for token in tokens)
    return [{"span_multi": {"match": {"regexp": {field: {"value": literals}}}}}] if tokens else []


def _near(field: str, near: Near) -> Json:
    """Lucene never looks back, so what comes first is asked for an option at a time: a long one would hide a short."""

    def side(pattern: Pattern) -> Json:
        span = _span(*_indexed(field, pattern))
        return _spoken_by(near.speakers, span, is_phrase=False) if near.speakers else span

    pairs = ((near.left, near.right), (near.right, near.left))
    sequences = [(first, Either(later)) for earlier, later in pairs for first in _by_length(earlier)]
    return _any([_in_order([side(first), side(then)], near.distance) for first, then in sequences])


def _by_length(options: tuple[Pattern, ...]) -> list[Pattern]:
    def is_one_word(option: Pattern) -> bool:
        return not isinstance(option.options[0] if isinstance(option, Either) else option, InOrder)

    words = tuple(filter(is_one_word, options))
    return [*([Either(words)] if words else []), *(option for option in options if option not in words)]


def _spoken_in(languages: tuple[str, ...]) -> Json:
    is_known = {"exists": {"field": "language"}}
    options: list[Json] = [{"terms": {"language": languages}}]
    if DEFAULT_LANGUAGE in languages:
        options.append({"bool": {"must_not": is_known}})
    if OTHER_LANGUAGE in languages:
        options.append({"bool": {"filter": is_known, "must_not": {"terms": {"language": LANGUAGES}}}})
    return _any(options)


def _in_order(spans: list[Json], gaps: int) -> Json:
    return {"span_near": {"clauses": spans, "slop": gaps, "in_order": True}}


def _either(spans: list[Json]) -> Json:
    return spans[0] if len(spans) == 1 else {"span_or": {"clauses": spans}}


def _any(queries: list[Json]) -> Json:
    return queries[0] if len(queries) == 1 else {"bool": {"should": queries}}
