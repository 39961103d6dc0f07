"""A query's text to its meaning."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, pairwise

from lark import Token

from app.models.addresses import public_url
from app.models.languages import known_language
from app.models.text import tag_of, web_url
from app.models.tracks import ENTITIES, NAME_PATTERN, SCREEN
from app.search.index.tracks import whole_token
from app.search.query.match import OneOf, Pattern, Prefix, either, in_order
from app.search.query.patterns import USUAL_EDITS, Wording, compounds
from app.search.query.syntax import Node, QueryError, leaves_of, position_of, syntax_tree, unquoted
from app.search.query.tokens import speaker_token
from app.search.query.tree import (
    EVERYTHING,
    TEXT_FIELDS,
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
    Speaks,
    Text,
    all_of,
)
from app.text.analysis import LANGUAGES, OTHER_LANGUAGE, analyse
from app.text.scripts import is_unspaced, plain_terms
from app.text.spoken import with_disfluencies_asked_for
from app.text.term import Term

MAX_NEAR = 100
METADATA = "meta."  # Before a key, as a field.
_CLAUSES_A_FIELD = 240  # Of OpenSearch's 1,024. There are three fields, and ranking takes about as much as another.
_FUZZY_END = re.compile(r"~([0-9]*)$")


@lru_cache(maxsize=1024)
def parse(text: str, field: str | None = None) -> Query:
    """`field` is where to look for whatever names no field of its own."""
    if text.strip() in ("", "*"):
        return EVERYTHING
    return parse_node(syntax_tree(text), field)


def parse_node(tree: Node, field: str | None = None) -> Query:
    most_clauses = _CLAUSES_A_FIELD // len(leaves_of(tree))
    readings = _readings(tree, field, most_clauses)
    if len(readings) > 1:
        readings = _readings(tree, field, most_clauses // len(readings))
    if len(readings) == 1:
        return next(iter(readings))
    return Readings(tuple((tuple(languages), query) for query, languages in readings.items()))


def parse_saved(text: str) -> Query:
    """An alert may be older than `sounds:` and than the refusal of `~3`, which were both taken for words."""
    try:
        return parse(text)
    except QueryError:
        return parse(re.sub(r"~[0-9]+|(?<=sounds):", " ", text, flags=re.IGNORECASE))


def _readings(tree: Node, field: str | None, most_clauses: int) -> dict[Query, list[str]]:
    readings = defaultdict(list)
    for language in (*LANGUAGES, OTHER_LANGUAGE):
        query = _Reader(language, most_clauses).read(tree, field)
        if query is None:
            raise QueryError("There are no letters or digits to search for.")
        readings[query].append(language)
    return readings


def is_plain_word(node: Node) -> bool:
    is_word = isinstance(node, Token) and node.type == "WORD"
    return is_word and not str(node).endswith("*") and not _FUZZY_END.search(str(node))


@dataclass(frozen=True)
class _Reader:
    language: str
    most_clauses: int  # For each word or phrase.

    def read(self, node: Node, field: str | None) -> Query | None:
        """None stands for punctuation alone, which is ignored."""
        if isinstance(node, Token):
            return self._leaf(node, field)
        match node.data, node.children:
            case "scoped", [name, inner]:
                scope = str(name)[:-1].lower()
                return self.read(inner, TRACK + SCREEN if scope == "shown" else scope)
            case "negation", [_, inner]:
                part = self.read(inner, field)
                return Not(part) if part else None
            case "near", [left, Token() as operator, right]:
                side = replace(self, most_clauses=self.most_clauses // 3)  # Each is asked for in both orders.
                return _near(side.read(left, field), operator, side.read(right, field))
            case "during", [left, Token() as operator, right]:
                return _during(self.read(left, field or "said"), operator, self.read(right, field or "said"))
            case "any", children:
                options = [self.read(child, field) for child in children]
                named = [option.speakers for option in options if isinstance(option, Speaks)]
                return Speaks(sum(named, ())) if len(named) == len(options) else _joined(AnyOf, options)
        parts: list[Query | None] = []
        for are_words, children_in_a_row in groupby(node.children, is_plain_word):
            if are_words and not _takes_values(field):
                parts += self._words(list(map(str, children_in_a_row)), field)
            else:
                parts += [self.read(child, field) for child in children_in_a_row]
        return all_of([part for part in parts if part]) if any(parts) else None

    def _leaf(self, token: Token, field: str | None) -> Query | None:
        edits, text = _edits(token)
        text = text.strip('"')
        if field == "lang":
            code = known_language(text)
            if code is None:
                raise QueryError(f"{text!r} is not a language code, such as en or de.", position_of(token))
            return Is("languages", code)
        if field == "tag":
            return Is("tags", tag_of(text))
        if field and field.startswith(METADATA):
            return Is("metadata_terms", f"{field.removeprefix(METADATA)}:{unquoted(tag_of(text))}".lower())
        if field in ("entity", "label"):
            return _whole_span(token, *((ENTITIES, text) if field == "entity" else text.partition(":")[::2]))
        if field == "speaker":
            return Speaks((speaker_token(text),)) if plain_terms(text) else None
        if field == "source":
            return AnyOf((Is("source", text.lower()), Is("source_kind", text.lower())))
        if is_plain_word(token):
            return _joined(All, self._words([text], field))
        if token.type == "WORD" and text.endswith("*"):
            return self._prefix(text, field, position_of(token))
        terms, is_cased = self._terms(text.split())
        wording = Wording(with_disfluencies_asked_for(terms), is_cased, self.language, edits=edits) if terms else None
        written = self._text(wording, field) if wording else None
        if token.type != "URL" or field or not web_url(text) or not written:
            return written
        address = public_url(text)  # As the index has it.
        return AnyOf((written, Is("page_url", address), Is("media_url", address)))

    def _terms(self, words: Sequence[str]) -> tuple[list[Term], bool]:
        """And whether their capitals mean something. Those of a lone word do, and those of a shouted phrase do not."""
        if not any(map(str.isalnum, "".join(words))):
            return [], False
        terms, fillers, is_cased = analyse(words, self.language)
        return terms or fillers[:1], is_cased or (len(terms) == 1 and terms[0].case != "lower")

    def _words(self, words: Sequence[str], field: str | None) -> list[Query | None]:
        """They are read together, since "nine point six" is one thing, but each thing may be anywhere in the video."""
        terms, is_cased = self._terms([word for word in words if any(map(str.isalnum, word)) or word in "%$€£"])
        groups: list[list[Term]] = []
        for term in terms:
            if not groups or term.first > groups[-1][-1].last:
                groups.append([])
            groups[-1].append(term)
        between = [
            compounds(left[0], right[0]) if len(left) == len(right) == 1 else () for left, right in pairwise(groups)
        ]
        with_neighbours = [before + after for before, after in pairwise([(), *between, ()])]
        return [
            self._text(Wording(group, is_cased, self.language, inflects=True), field, with_neighbours[at])
            for at, group in enumerate(groups)
        ]

    def _text(self, wording: Wording, field: str | None, with_neighbours: tuple[str, ...] = ()) -> Text | Sounds:
        pattern = wording.pattern(self.most_clauses)
        if with_neighbours:
            pattern = either(pattern, OneOf((), with_neighbours))
        is_one_sentence = all(term.stop != "." for term in wording.terms[:-1])
        is_ranked = not wording.inflects and is_one_sentence and 1 < len(wording.terms) <= self.most_clauses // 2
        terms = wording.spelling if len(wording.terms) > 1 else ()
        exact = Text(pattern, _fields(field), terms if is_ranked else (), terms)
        alike = wording.by_sound() if field == "sounds" else None
        return Sounds(exact, Text(alike, ("said",)), wording.spelling) if alike else exact

    def _prefix(self, text: str, field: str | None, position: int) -> Query | None:
        pieces = plain_terms(text)
        if not pieces or is_unspaced(pieces[-1]) or not pieces[-1][0].isalnum():
            return _joined(All, self._words([text], field))  # Where each character is a term, a prefix adds nothing.
        if len(pieces) == 1 and len(pieces[0]) < 2:
            raise QueryError("A prefix needs at least two characters before the *.", position)
        leading, _ = self._terms(pieces[:-1])
        before = [Wording(leading, False, self.language).as_typed()] if leading else []
        return Text(in_order(*before, Prefix(pieces[-1])), _fields(field))


def _takes_values(field: str | None) -> bool:
    """And not words, which are read together."""
    return field in ("lang", "source", "tag", "speaker", "entity", "label") or (field or "").startswith(METADATA)


def _whole_span(token: Token, track: str, text: str) -> Text:
    whole = (
        whole_token(track.lower(), text) if re.fullmatch(NAME_PATTERN, track.lower()) and plain_terms(text) else None
    )
    if whole is None:
        problem = 'Write a name as entity:"Bank of England", and a track\'s label as label:"sentiment:negative".'
        raise QueryError(problem, position_of(token))
    return Text(OneOf((whole,)), (TRACK + track.lower(),))


def _during(left: Query | None, operator: Token, right: Query | None) -> During:
    def places_of(side: Query | None) -> set[str]:
        options = side.parts if isinstance(side, AnyOf) else [side]
        texts = [option.exact if isinstance(option, Sounds) else option for option in options]
        return {text.fields[0].partition(".")[0] if isinstance(text, Text | Near) else "" for text in texts}

    for said, track in ((left, right), (right, left)):
        if said and track and (places_of(said), places_of(track)) == ({"said"}, {"track"}):
            return During(said, track)
    problem = 'DURING joins a word or a phrase to a track, as in "supply chain" DURING track.sentiment:negative.'
    raise QueryError(problem, position_of(operator))


def _fields(field: str | None) -> tuple[str, ...]:
    return TEXT_FIELDS if field in (None, "sounds") else (field,)


def _edits(token: Token) -> tuple[int, str]:
    """How many it asks for, and its text without that."""
    asked = _FUZZY_END.search(token) if token.type != "URL" else None
    if asked is None or (token.type == "PHRASE" and not token[1 : asked.start()].endswith('"')):
        return 0, str(token)
    if asked[1] not in ("", "0", "1", "2"):
        problem = "After ~ comes the number of edits in a word, 1 or 2. For words that are close together, use NEAR."
        raise QueryError(problem, position_of(token) + asked.start())
    return int(asked[1] or USUAL_EDITS), token[: asked.start()]


def _joined(kind: type[All | AnyOf], built: Sequence[Query | None]) -> Query | None:
    parts = tuple(part for part in built if part)
    if len(parts) < 2:
        return parts[0] if parts else None
    return kind(parts)


def _near(left: Query | None, operator: Token, right: Query | None) -> Near | Sounds:
    position = position_of(operator)
    distance = int(operator.partition("/")[2] or 10)
    if distance > MAX_NEAR:
        raise QueryError(f"NEAR reaches at most {MAX_NEAR} words.", position)
    sides = [_near_side(side, position) for side in (left, right)]
    exact = [[option.exact if isinstance(option, Sounds) else option for option in side] for side in sides]
    shared = set.intersection(*(set(text.fields) for side in exact for text in side))
    fields = tuple(name for name in exact[0][0].fields if name in shared)
    if not fields:
        raise QueryError("Both sides of NEAR must be in the same field.", position)
    alike = [[option.alike for option in side if isinstance(option, Sounds)] for side in sides]
    near = Near(_patterns(exact[0]), _patterns(exact[1]), distance, fields)
    if not any(alike) or "said" not in fields:
        return near
    return Sounds(near, Near(near.left + _patterns(alike[0]), near.right + _patterns(alike[1]), distance, ("said",)))


def _patterns(texts: Sequence[Text | Near]) -> tuple[Pattern, ...]:
    return tuple(text.pattern for text in texts if isinstance(text, Text))


def _near_side(side: Query | None, position: int) -> list[Text | Sounds]:
    options = side.parts if isinstance(side, AnyOf) else (side,)
    texts = [
        one for one in options if isinstance(one, Text) or (isinstance(one, Sounds) and isinstance(one.exact, Text))
    ]
    if len(texts) != len(options):
        raise QueryError("Each side of NEAR must be a word, a phrase, or several of them joined by OR.", position)
    return texts
