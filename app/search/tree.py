"""A query, once it is understood."""

from dataclasses import dataclass

from app.search.match import Pattern
from app.text.analysis import LANGUAGES, OTHER_LANGUAGE

TEXT_FIELDS = ("said", "title", "description")


@dataclass(frozen=True)
class Text:
    pattern: Pattern
    fields: tuple[str, ...]
    phrase: tuple[str, ...] = ()  # Its terms, if it ranks lower where a sentence ends among them.
    terms: tuple[str, ...] = ()  # As typed, if there are several, to find across the cut between a stream's videos.


@dataclass(frozen=True)
class Near:
    left: tuple[Pattern, ...]  # Any one of them.
    right: tuple[Pattern, ...]
    distance: int
    fields: tuple[str, ...]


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


Query = Text | Near | Sounds | Is | All | AnyOf | Not | Readings
EVERYTHING = All(())
