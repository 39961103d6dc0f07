"""The query language: text to a tree. docs/search.md describes it."""

from dataclasses import dataclass
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from app.models.languages import known_language
from app.models.text import web_url
from app.text.terms import terms

MAX_CHARACTERS = 1000
MAX_CLAUSES = 24
MAX_DEPTH = 10
MAX_NEAR = 100
TEXT_FIELDS = ("said", "title", "description")

_QUOTES = str.maketrans(dict.fromkeys("“”„‟«»「」『』＂″", '"') | {"（": "(", "）": ")", "−": "-"})
_PARSER = Lark(
    r"""
    ?any: all (_OR all)*
    ?all: unary (_AND? unary)*
    ?unary: NOT unary -> negation | near
    ?near: atom | atom NEAR atom
    ?atom: FIELD atom -> scoped | "(" any ")" | PHRASE | URL | WORD

    _OR.3: /(OR|\|\|?)(?![^\s("])/
    _AND.3: /AND(?![^\s("])/
    NOT.3: /NOT(?![^\s("])|-(?=[\w("])/
    NEAR.3: /(NEAR(\/[0-9]+)?|[Nn]ear\/[0-9]+)(?![^\s("])/
    FIELD.3: /(title|said|channel|source|lang):/i
    URL.2: /https?:\/\/([^\s()"]|\([^\s()"]*\))+/i
    PHRASE: /"[^"]*"?/
    WORD: /[^\s()"]+/
    %ignore /\s+/
    """,
    start="any",
    parser="lalr",
    lexer="basic",
)


class QueryError(ValueError):
    """`position` counts characters from 0."""

    def __init__(self, problem: str, position: int = 0) -> None:
        super().__init__(problem)
        self.position = position


@dataclass(frozen=True)
class Text:
    """Terms that stand next to each other."""

    terms: tuple[str, ...]
    fields: tuple[str, ...]
    exact: bool = False
    prefix: bool = False  # Of the last term.
    edits: int = 0


@dataclass(frozen=True)
class Near:
    left: tuple[Text, ...]  # Any one of them.
    right: tuple[Text, ...]
    distance: int
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Is:
    field: str
    value: str


@dataclass(frozen=True)
class All:
    parts: tuple["Query", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Query", ...]


@dataclass(frozen=True)
class Not:
    part: "Query"


Query = Text | Near | Is | All | AnyOf | Not
EVERYTHING = All(())


def parse(text: str) -> Query:
    if len(text) > MAX_CHARACTERS:
        raise QueryError(f"A query may have at most {MAX_CHARACTERS} characters.", MAX_CHARACTERS)
    if text.strip() in ("", "*"):
        return EVERYTHING
    try:
        tree = _PARSER.parse(text.translate(_QUOTES))
    except UnexpectedInput as error:
        raise _explained(error, text) from None
    if (query := _Builder().build(tree, None, 0)) is None:
        raise QueryError("There are no letters or digits to search for.")
    return query


def _explained(error: UnexpectedInput, text: str) -> QueryError:
    token: Any = getattr(error, "token", None)
    if token is not None and token.type != "$END":
        hint = " NEAR joins just two things; join more with AND." if token.type == "NEAR" else ""
        return QueryError(
            f"{token.value!r} cannot stand here. To search for it, put it in quotes.{hint}", token.start_pos
        )
    if "RPAR" in getattr(error, "accepts", ()):
        return QueryError("A bracket is never closed.", len(text))
    return QueryError("The query ends where a word was expected.", len(text))


class _Builder:
    def __init__(self) -> None:
        self._clauses = 0

    def build(self, node: Any, field: str | None, depth: int) -> Query | None:
        """None stands for punctuation alone, which is ignored."""
        if isinstance(node, Token):
            self._clauses += 1
            if self._clauses > MAX_CLAUSES:
                problem = f"A query may have at most {MAX_CLAUSES} words or phrases. A quoted passage counts as one."
                raise QueryError(problem, node.start_pos or 0)
            return _leaf(node, field)
        if depth >= MAX_DEPTH:
            raise QueryError(f"A query may be nested at most {MAX_DEPTH} deep.", _position(node))
        match node.data, node.children:
            case "scoped", [name, inner]:
                return self.build(inner, name[:-1].lower(), depth + 1)
            case "negation", [_, inner]:
                part = self.build(inner, field, depth + 1)
                return part and Not(part)
            case "near", [left, operator, right]:
                return _near(self.build(left, field, depth + 1), operator, self.build(right, field, depth + 1))
        parts = tuple(part for child in node.children if (part := self.build(child, field, depth + 1)))
        if len(parts) < 2:
            return parts[0] if parts else None
        return All(parts) if node.data == "all" else AnyOf(parts)


def _position(node: Any) -> int:
    while isinstance(node, Tree):
        node = node.children[0]
    return int(node.start_pos)


def _leaf(token: Token, field: str | None) -> Query | None:
    text, position = token.value.strip('"'), token.start_pos or 0
    if field == "lang":
        if (code := known_language(text)) is None:
            raise QueryError(f"{text!r} is not a language code, such as en or de.", position)
        return Is("languages", code)
    if field == "source":
        return AnyOf((Is("source", text.lower()), Is("source_kind", text.lower())))
    if not (found := tuple(terms(text) if token.type == "PHRASE" else terms(_without_edits(text)))):
        return None
    fields = (field,) if field else TEXT_FIELDS
    if token.type == "PHRASE":
        return Text(found, fields, exact=True)
    if token.type == "URL":
        written = Text(found, fields, exact=True)
        return written if field or not web_url(text) else AnyOf((written, Is("page_url", text), Is("media_url", text)))
    if text.endswith("*") and not (len(found[-1]) == 1 and found[-1] >= "\u0e00"):
        if len(found[-1]) < 2 and len(found) == 1:
            raise QueryError("A prefix needs at least two characters before the *.", position)
        return Text(found, fields, prefix=True)
    if _without_edits(text) != text:
        by_length = 0 if len(found[-1]) < 3 else 1 if len(found[-1]) < 6 else 2
        return Text(found, fields, edits=int(text[-1]) if text[-1] != "~" else by_length)
    return Text(found, fields)


def _without_edits(word: str) -> str:
    return word.rpartition("~")[0] if word.endswith(("~", "~1", "~2")) else word


def _near(left: Query | None, operator: Token, right: Query | None) -> Near:
    position = operator.start_pos or 0
    distance = int(operator.partition("/")[2] or 10)
    if distance > MAX_NEAR:
        raise QueryError(f"NEAR reaches at most {MAX_NEAR} words.", position)
    sides = []
    for side in (left, right):
        options = side.parts if isinstance(side, AnyOf) else (side,)
        sides.append(tuple(option for option in options if isinstance(option, Text)))
        if len(sides[-1]) != len(options):
            raise QueryError("Each side of NEAR must be a word, a phrase, or several of them joined by OR.", position)
    texts = (*sides[0], *sides[1])
    if not (fields := tuple(name for name in (*TEXT_FIELDS, "channel") if all(name in text.fields for text in texts))):
        raise QueryError("Both sides of NEAR must be in the same field.", position)
    return Near(sides[0], sides[1], distance, fields)
