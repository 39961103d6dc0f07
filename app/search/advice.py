"""What a query may have been meant to say."""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from itertools import takewhile
from typing import NamedTuple

from lark import Token, Tree

from app.models.tracks import ENTITIES
from app.search.query.dsl import compile_query
from app.search.query.filters import SHOWN
from app.search.query.parser import is_plain_word, parse
from app.search.query.syntax import FIELDS, MAX_CLAUSES, Node, QueryError, leaves_of, syntax_tree
from app.search.query.tokens import speaker_token
from app.search.query.tree import Speaks
from app.search.reader import IndexReader
from app.text.scripts import plain_terms
from app.text.sounds import sound_of

_LIKE_A_FIELD = re.compile(r"([A-Za-z]{3,20}):")
_A_NAME = re.compile(r"(?i)\bentity:")
_SINGLE_QUOTES = "'‘’‚‹›`"
_LONGEST_NAME = 4  # In words.


class Advice(NamedTuple):
    reason: str = ""
    query: str = ""


async def advice_on(index: IndexReader, text: str) -> list[Advice]:
    try:
        tree = syntax_tree(text)
    except QueryError:  # It is empty, or is prose to search by meaning.
        return []
    advice = [one for leaf in leaves_of(tree) if (one := _on_a_field(text, leaf))]
    for name, following in _speakers_in(tree):
        advice += await _on_a_speaker(index, text, name, following)
    if _A_NAME.search(text):
        reason = "entity: asks for a whole name, as the facet gives it."
        advice.append(Advice(reason, _A_NAME.sub(f"track.{ENTITIES}:", text)))
    return advice or _on_words(tree)


def _on_a_field(text: str, leaf: Token) -> Advice | None:
    field = _LIKE_A_FIELD.match(leaf) if leaf.type == "WORD" else None
    if field is None:
        return None
    problem, start = f"There is no field “{field[1]}”, so it was taken for a word.", leaf.start_pos or 0
    for meant in get_close_matches(field[1].lower(), FIELDS, 1, cutoff=0.65):
        return Advice(f"{problem} Did you mean {meant}:?", f"{text[:start]}{meant}:{text[start + field.end() :]}")
    return Advice(f"{problem} The fields are {', '.join(FIELDS)} and track.NAME.")


def _speakers_in(node: Node) -> Iterator[tuple[Token, list[Token]]]:
    """Each name after `speaker:`, with the plain words that follow it."""
    siblings = node.children if isinstance(node, Tree) and node.data == "all" else [node]
    for at, one in enumerate(siblings):
        if isinstance(one, Token) or one.data == "negation":
            continue
        if one.data == "scoped" and str(one.children[0]).lower() == "speaker:":
            following = [leaf for word in takewhile(is_plain_word, siblings[at + 1 :]) for leaf in leaves_of(word)]
            names = leaves_of(one)
            yield from ((name, following if names == [name] and name.type == "WORD" else []) for name in names)
        else:
            yield from (found for child in one.children for found in _speakers_in(child))


async def _on_a_speaker(index: IndexReader, text: str, name: Token, following: list[Token]) -> list[Advice]:
    words = [name, *following[: _LONGEST_NAME - 1]]
    names = [" ".join(words[:count]).strip(f'"{_SINGLE_QUOTES}') for count in range(1, len(words) + 1)]
    if not plain_terms(name):
        return []
    counts = await index.counts({one: compile_query(Speaks((speaker_token(one),))) for one in names}, [SHOWN])
    if not counts[names[0]]:
        return [Advice(f"No speaker is called “{names[0]}”. Voices have numbers until somebody names them.")]
    last = max(at for at, one in enumerate(names) if counts[one])
    if not last:
        return []
    quoted = f'{text[: name.start_pos]}"{names[last]}"{text[words[last].end_pos :]}'
    return [Advice(f'A name of several words needs quotation marks, as in speaker:"{names[last]}".', quoted)]


def _on_words(tree: Node) -> list[Advice]:
    """Of a query that is only plain words, or only a phrase."""
    parts = tree.children if isinstance(tree, Tree) and tree.data == "all" else [tree]
    is_phrase = isinstance(tree, Token) and tree.type == "PHRASE"
    words = " ".join(leaves_of(tree)).strip(f'"{_SINGLE_QUOTES} ')
    if not (is_phrase or all(map(is_plain_word, parts))) or not re.fullmatch(r"[^\"():~]+", words):
        return []
    by_sound = [Advice(query=f'sounds:"{words}"')] if any(map(sound_of, plain_terms(words))) else []
    if not is_phrase:
        return by_sound
    loose = " ".join(
        word.lstrip("-") if word not in ("OR", "AND", "NOT", "NEAR", "DURING") else word.lower()
        for word in words.split()
    )
    reason = "Quotation marks, straight or curly, ask for just those words in that order."
    return [Advice(reason, loose if len(words.split()) <= MAX_CLAUSES else ""), *by_sound]


def at_the_same_moment(text: str) -> str | None:
    """Of words beside a track, which may lie anywhere in one video: the query that asks for them together."""
    with suppress(QueryError):
        tree = syntax_tree(text)
        parts = tree.children if isinstance(tree, Tree) and tree.data == "all" else []
        words = [part for part in parts if isinstance(part, Token)]
        others = [part.children for part in parts if isinstance(part, Tree) and part.data == "scoped"]
        if words and len(others) == len(parts) - len(words) == 1 and isinstance(others[0][1], Token):
            together = " ".join(f"{word} DURING {others[0][0]}{others[0][1]}" for word in words)
            return together if "entity:" not in together and parse(together) else None
    return None
