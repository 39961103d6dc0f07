"""A query, once it is understood."""

from dataclasses import dataclass, replace

from app.models.tracks import SPEAKERS
from app.search.match import Pattern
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


def tracks_in(query: Query) -> set[str]:
    """The names of those that it asks about."""
    match query:
        case Text() | Near():
            return {field.removeprefix(TRACK) for field in query.fields if field.startswith(TRACK)}
        case Speaks():
            return {SPEAKERS}
        case All(parts) | AnyOf(parts):
            return set().union(*map(tracks_in, parts))
        case Not(part):
            return tracks_in(part)
        case Readings(readings):
            return tracks_in(readings[0][1])
    return set()
