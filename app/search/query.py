"""The query language: text to a tree. docs/search.md describes it."""

from dataclasses import dataclass
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from app.models.addresses import public_url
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
    query = _Builder().build(tree, None, 0)
    if query is None:
        raise QueryError("There are no letters or digits to search for.")
    return query


def _explained(error: UnexpectedInput, text: str) -> QueryError:
    token: Any = getattr(error, "token", None)
    if token is not None and token.type != "$END":
        hint = " NEAR joins just two things; join more with AND." if token.type == "NEAR" else ""
        problem = f"{token.value!r} cannot stand here. To search for it, put it in quotes.{hint}"
        return QueryError(problem, token.start_pos)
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
                return Not(part) if part else None
            case "near", [left, operator, right]:
                return _near(self.build(left, field, depth + 1), operator, self.build(right, field, depth + 1))
        built = [self.build(child, field, depth + 1) for child in node.children]
        parts = tuple(part for part in built if part)
        if len(parts) < 2:
            return parts[0] if parts else None
        return All(parts) if node.data == "all" else AnyOf(parts)


def _position(node: Any) -> int:
    while isinstance(node, Tree):
        node = node.children[0]
    return int(node.start_pos)


def _leaf(token: Token, field: str | None) -> Query | None:
    text = token.value.strip('"')
    position = token.start_pos or 0
    if field == "lang":
        code = known_language(text)
        if code is None:
            raise QueryError(f"{text!r} is not a language code, such as en or de.", position)
        return Is("languages", code)
    if field == "source":
        return AnyOf((Is("source", text.lower()), Is("source_kind", text.lower())))
    words = text if token.type == "PHRASE" else _without_edits(text)
    found = tuple(terms(words))
    if not found:
        return None
    fields = (field,) if field else TEXT_FIELDS
    if token.type == "PHRASE":
        return Text(found, fields, exact=True)
    if token.type == "URL":
        written = Text(found, fields, exact=True)
        if field or not web_url(text):
            return written
        address = public_url(text)  # As the index has it.
        return AnyOf((written, Is("page_url", address), Is("media_url", address)))
    last = found[-1]
    # In a script without spaces each character is a term, so a prefix adds nothing.
    is_unspaced = len(last) == 1 and last >= "\u0e00"
    if text.endswith("*") and not is_unspaced:
        if len(last) < 2 and len(found) == 1:
            raise QueryError("A prefix needs at least two characters before the *.", position)
        return Text(found, fields, prefix=True)
    if text.endswith("~"):
        return Text(found, fields, edits=_usual_edits(last))
    if text.endswith(("~1", "~2")):
        return Text(found, fields, edits=int(text[-1]))
    return Text(found, fields)


def _usual_edits(term: str) -> int:
    if len(term) < 3:
        return 0
    return 1 if len(term) < 6 else 2


def _without_edits(word: str) -> str:
    return word.rpartition("~")[0] if word.endswith(("~", "~1", "~2")) else word


def _near(left: Query | None, operator: Token, right: Query | None) -> Near:
    position = operator.start_pos or 0
    distance = int(operator.partition("/")[2] or 10)
    if distance > MAX_NEAR:
        raise QueryError(f"NEAR reaches at most {MAX_NEAR} words.", position)
    left_texts = _near_side(left, position)
    right_texts = _near_side(right, position)
    shared = set.intersection(*(set(text.fields) for text in left_texts + right_texts))
    fields = tuple(name for name in (*TEXT_FIELDS, "channel") if name in shared)
    if not fields:
        raise QueryError("Both sides of NEAR must be in the same field.", position)
    return Near(left_texts, right_texts, distance, fields)


def _near_side(side: Query | None, position: int) -> tuple[Text, ...]:
    options = side.parts if isinstance(side, AnyOf) else (side,)
    texts = tuple(option for option in options if isinstance(option, Text))
    if len(texts) != len(options):
        raise QueryError("Each side of NEAR must be a word, a phrase, or several of them joined by OR.", position)
    return texts
