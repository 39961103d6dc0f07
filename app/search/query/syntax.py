"""The query language's grammar and limits. docs/reference/queries.md describes it."""

from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from app.models.tracks import NAME_PATTERN
from app.text.scripts import UNSPACED

MAX_CHARACTERS = 1000
MAX_CLAUSES = 24
MAX_DEPTH = 10
FIELDS = ("title", "said", "sounds", "channel", "source", "lang", "tag", "speaker", "shown", "entity", "label")

QUOTATION_MARKS = '"“”„‟«»「」『』＂″'
_QUOTES = str.maketrans(dict.fromkeys(QUOTATION_MARKS, '"') | {"（": "(", "）": ")", "−": "-"})
_SPACED = rf"(?:(?![{UNSPACED}])[\p{{L}}\p{{N}}\p{{M}}])"
# Punctuation inside a word is not syntax: Hebrew's acronyms have a quotation mark, and 401(k) has brackets.
_INNER_QUOTE = rf'(?<={_SPACED})"(?=(?!OR\b|AND\b|NOT\b){_SPACED})'
_INNER_BRACKETS = rf"(?<={_SPACED})\({_SPACED}{{1,3}}\)"
_PARSER = Lark(
    rf"""
    ?any: all (_OR all)*
    ?all: unary (_AND? unary)*
    ?unary: NOT unary -> negation | near
    ?near: atom | atom NEAR atom | atom DURING atom -> during
    ?atom: FIELD atom -> scoped | "(" any ")" | PHRASE | URL | WORD

    _OR.3: /(OR|\|\|?)(?![^\s("])/
    _AND.3: /AND(?![^\s("])/
    NOT.3: /NOT(?![^\s("])|-(?=[\w("$€£])/
    NEAR.3: /(NEAR(\/[0-9]+)?|[Nn]ear\/[0-9]+)(?![^\s("])/
    DURING.3: /DURING(?![^\s("])/
    FIELD.3: /({"|".join(FIELDS)}|(track|meta)\.{NAME_PATTERN}):/i
    URL.2: /https?:\/\/([^\s()"]|\([^\s()"]*\))+/i
    PHRASE.1: /"([^"]|{_INNER_QUOTE})*("(~[0-9]*)?)?/
    WORD: /([^\s()"]|{_INNER_QUOTE}|{_INNER_BRACKETS})+/
    %ignore /\s+/
    """,
    start="any",
    parser="lalr",
    lexer="basic",
    regex=True,
)
Node = Tree[Token] | Token


class QueryError(ValueError):
    """`position` counts characters from 0."""

    def __init__(self, problem: str, position: int = 0) -> None:
        super().__init__(problem)
        self.position = position


def syntax_tree(text: str) -> Node:
    if len(text) > MAX_CHARACTERS:
        raise QueryError(f"A query may have at most {MAX_CHARACTERS} characters.", MAX_CHARACTERS)
    try:
        tree = _PARSER.parse(text.translate(_QUOTES))
    except UnexpectedInput as error:
        raise _explained(error, text) from None
    _check_depth(tree, 0)
    if excess := leaves_of(tree)[MAX_CLAUSES:]:
        problem = f"A query may have at most {MAX_CLAUSES} words or phrases. A quoted passage counts as one."
        raise QueryError(problem, position_of(excess[0]))
    return tree


def in_quotes(value: str) -> str:
    """For a field that takes a whole value. It cannot hold a quotation mark, so values are compared without any."""
    return f'"{unquoted(value)}"'


def unquoted(value: str) -> str:
    return value.translate(_QUOTES).replace('"', "")


def leaves_of(node: Node) -> list[Token]:
    if isinstance(node, Token):
        return [node] if node.type in ("WORD", "PHRASE", "URL") else []
    return [leaf for child in node.children for leaf in leaves_of(child)]


def position_of(node: Node) -> int:
    while isinstance(node, Tree):
        node = node.children[0]
    return node.start_pos or 0


def _check_depth(node: Node, depth: int) -> None:
    if isinstance(node, Token):
        return
    if depth >= MAX_DEPTH:
        raise QueryError(f"A query may be nested at most {MAX_DEPTH} deep.", position_of(node))
    for child in node.children:
        _check_depth(child, depth + 1)


def _explained(error: UnexpectedInput, text: str) -> QueryError:
    token: Any = getattr(error, "token", None)
    if token is not None and token.type != "$END":
        hint = f" {token.type} joins just two things; join more with AND." if token.type in ("NEAR", "DURING") else ""
        problem = f"{token.value!r} cannot stand here. To search for it, put it in quotes.{hint}"
        return QueryError(problem, token.start_pos)
    if "RPAR" in getattr(error, "accepts", ()):
        return QueryError("A bracket is never closed.", len(text))
    return QueryError("The query ends where a word was expected.", len(text))
