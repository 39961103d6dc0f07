"""A query, once it is understood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from app.models.tracks import SPEAKERS
from app.search.query.match import Either, Pattern, Rule, rules_of
from app.text.analysis import LANGUAGES, OTHER_LANGUAGE

TEXT_FIELDS = ("said", "title", "description")
TRACK = "track."  # Before a track's name, as a field.


@dataclass(frozen=True)
class Text:
    pattern: Pattern
    fields: tuple[str, ...]
    phrase: tuple[str, ...] = ()  # Its terms, if it ranks lower where a sentence ends among them.
    terms: tuple[str, ...] = ()  # As typed, if there are several, to find across the cut between a stream's videos.
    speakers: tuple[str, ...] = ()  # Any one of them must say it.


@dataclass(frozen=True)
class Near:
    left: tuple[Pattern, ...]  # Any one of them.
    right: tuple[Pattern, ...]
    distance: int
    fields: tuple[str, ...]
    speakers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sounds:
    """Either one matches. What only sounds alike is marked, and ranks after."""

    exact: Text | Near
    alike: Text | Near
    spelling: tuple[str, ...] = ()  # The terms that `alike` is like, if it is a Text.


@dataclass(frozen=True)
class Is:
    field: str
    value: str


@dataclass(frozen=True)
class Speaks:
    """Somebody speaks in the video. What stands beside this in a query is only what they say."""

    speakers: tuple[str, ...]  # Any one of them, as tokens.


@dataclass(frozen=True)
class All:
    parts: tuple["Query", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Query", ...]


@dataclass(frozen=True)
class Not:
    part: "Query"


@dataclass(frozen=True)
class Readings:
    """A query that means one thing in a video of one language and another in another, as `once` does."""

    by_languages: tuple[tuple[tuple[str, ...], "Query"], ...]

    def in_language(self, language: str) -> "Query":
        name = language if language in LANGUAGES else OTHER_LANGUAGE
        return next(query for languages, query in self.by_languages if name in languages)


Query = Text | Near | Sounds | Is | Speaks | All | AnyOf | Not | Readings
EVERYTHING = All(())
NOTHING = Not(EVERYTHING)


def said_by(speakers: tuple[str, ...], query: Query) -> Query:
    match query:
        case Text() | Near() if "said" in query.fields and not query.speakers:
            return replace(query, fields=("said",), speakers=speakers)
        case Sounds(exact, alike) if "said" in exact.fields:
            only = {"fields": ("said",), "speakers": speakers}
            return replace(query, exact=replace(exact, **only), alike=replace(alike, **only))  # type: ignore[arg-type]
        case All(parts) | AnyOf(parts):
            return type(query)(tuple(said_by(speakers, part) for part in parts))
        case Not(part):
            return Not(said_by(speakers, part))
    return query


def leaves_in(query: Query, *, is_excluded: bool = False) -> Iterator[tuple[Query, bool]]:
    """And each Sounds. Each with whether it stands under a NOT."""
    parts: tuple[Query, ...]
    match query:
        case Not(part):
            parts, is_excluded = (part,), True
        case All() | AnyOf():
            parts = query.parts
        case Readings(readings):
            parts = tuple(reading for _, reading in readings)
        case _:
            yield query, is_excluded
            parts = (query.exact, query.alike) if isinstance(query, Sounds) else ()
    for part in parts:
        yield from leaves_in(part, is_excluded=is_excluded)


def rules_in(query: Query) -> Iterator[Rule]:
    for leaf, _ in leaves_in(query):
        if isinstance(leaf, Text | Near):
            yield from rules_of(leaf.pattern if isinstance(leaf, Text) else Either(leaf.left + leaf.right))


def has_sounds(query: Query) -> bool:
    return any(isinstance(leaf, Sounds) for leaf, _ in leaves_in(query))


def tracks_in(query: Query, *, only_excluded: bool = False) -> set[str]:
    """The names of those that it asks about."""
    names = set()
    for leaf in (leaf for leaf, is_excluded in leaves_in(query) if is_excluded or not only_excluded):
        if isinstance(leaf, Speaks) or (isinstance(leaf, Text | Near) and leaf.speakers):
            names.add(SPEAKERS)
        elif isinstance(leaf, Text | Near):
            names |= {field.removeprefix(TRACK) for field in leaf.fields if field.startswith(TRACK)}
    return names
