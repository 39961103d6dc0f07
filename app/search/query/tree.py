"""A query, once it is understood."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from app.models.tracks import SPEAKERS
from app.search.query.match import Either, Pattern, Rule, rules_of
from app.search.query.tokens import speaker_token
from app.text.analysis import LANGUAGES, OTHER_LANGUAGE

TEXT_FIELDS = ("said", "title", "description")
TRACK = "track."  # Before a track's name, as a field.


@dataclass(frozen=True)
class Speakers:
    """Whose words count, as tokens."""

    any_of: tuple[str, ...] = ()  # With none, anybody's.
    none_of: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.any_of or self.none_of)

    def include(self, *names: str | None) -> bool:
        """Words that these people say between them."""
        said_by = " ".join(speaker_token(name or "") for name in names)
        is_wanted = not self.any_of or any(token in said_by for token in self.any_of)
        return is_wanted and not any(token in said_by for token in self.none_of)


@dataclass(frozen=True)
class Text:
    pattern: Pattern
    fields: tuple[str, ...]
    phrase: tuple[str, ...] = ()  # Its terms, if it ranks lower where a sentence ends among them.
    terms: tuple[str, ...] = ()  # As typed, if there are several, to find across the cut between a stream's videos.
    speakers: Speakers = Speakers()


@dataclass(frozen=True)
class Near:
    left: tuple[Pattern, ...]  # Any one of them.
    right: tuple[Pattern, ...]
    distance: int
    fields: tuple[str, ...]
    speakers: Speakers = Speakers()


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
class During:
    """Words that are said within a matching span of a track."""

    said: "Query"
    track: "Query"
    # The index knows only which videos have both. These have them at one time, once somebody has read them to see.
    video_ids: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Readings:
    """A query that means one thing in a video of one language and another in another, as `once` does."""

    by_languages: tuple[tuple[tuple[str, ...], "Query"], ...]

    def in_language(self, language: str) -> "Query":
        name = language if language in LANGUAGES else OTHER_LANGUAGE
        return next(query for languages, query in self.by_languages if name in languages)


Query = Text | Near | Sounds | Is | Speaks | All | AnyOf | Not | During | Readings
EVERYTHING = All(())
NOTHING = Not(EVERYTHING)


def all_of(parts: Sequence[Query]) -> Query:
    """Beside words to find, `speaker:` and `-speaker:` say whose they must be. Alone they ask who is in the video."""
    wanted = tuple(token for part in parts if isinstance(part, Speaks) for token in part.speakers)
    speakers, rest = Speakers(wanted), list(parts)
    if any("said" in text.fields for text in _sought(All(tuple(parts)))):
        speakers = Speakers(wanted, tuple(token for part in parts for token in excluded_speakers(part)))
        rest = [part for part in parts if not excluded_speakers(part)]
    rest = [_said_by(speakers, part) for part in rest] if speakers else rest
    return rest[0] if len(rest) == 1 else All(tuple(rest))


def excluded_speakers(query: Query) -> tuple[str, ...]:
    return query.part.speakers if isinstance(query, Not) and isinstance(query.part, Speaks) else ()


def _said_by(speakers: Speakers, query: Query) -> Query:
    match query:
        case Text() | Near() if "said" in query.fields:
            own = query.speakers
            both = Speakers(own.any_of or speakers.any_of, own.none_of + speakers.none_of)
            return replace(query, fields=("said",), speakers=both)
        case Sounds(exact, alike):
            return replace(query, exact=_said_by(speakers, exact), alike=_said_by(speakers, alike))  # type: ignore[arg-type]
        case All(parts) | AnyOf(parts):
            return type(query)(tuple(_said_by(speakers, part) for part in parts))
        case Not(part):
            return Not(_said_by(speakers, part))
        case During():
            return replace(query, said=_said_by(speakers, query.said))
    return query


def with_videos(query: Query, video_ids: Mapping[During, tuple[str, ...]]) -> Query:
    match query:
        case During():
            return replace(query, video_ids=video_ids[query])
        case All(parts) | AnyOf(parts):
            return type(query)(tuple(with_videos(part, video_ids) for part in parts))
        case Not(part):
            return Not(with_videos(part, video_ids))
        case Readings(readings):
            return Readings(tuple((languages, with_videos(one, video_ids)) for languages, one in readings))
    return query


def _sought(query: Query) -> list[Text | Near]:
    return [leaf for leaf, is_excluded in leaves_in(query) if isinstance(leaf, Text | Near) and not is_excluded]


def turns_asked_for(query: Query) -> tuple[str, ...]:
    """The speakers that it names with nothing beside them that has moments of its own."""
    match query:
        case Speaks(speakers):
            return speakers
        case All() if any("said" in text.fields or text.fields[0].startswith(TRACK) for text in _sought(query)):
            return ()
        case All(parts) | AnyOf(parts):
            return sum(map(turns_asked_for, parts), ())
        case Readings(readings):
            return turns_asked_for(readings[0][1])
    return ()


def leaves_in(query: Query, *, is_excluded: bool = False) -> Iterator[tuple[Query, bool]]:
    """And each Sounds and During. Each with whether it stands under a NOT."""
    parts: tuple[Query, ...]
    match query:
        case Not(part):
            parts, is_excluded = (part,), True
        case All() | AnyOf():
            parts = query.parts
        case Readings(readings):
            parts = tuple(reading for _, reading in readings)
        case During():
            yield query, is_excluded
            parts = (query.said, query.track)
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
    for leaf, is_excluded in leaves_in(query):
        speakers = leaf.speakers if isinstance(leaf, Text | Near) else Speakers()
        if only_excluded and not is_excluded and not speakers.none_of:
            continue
        if speakers or isinstance(leaf, Speaks):
            names.add(SPEAKERS)
        elif isinstance(leaf, Text | Near):
            names |= {field.removeprefix(TRACK) for field in leaf.fields if field.startswith(TRACK)}
    return names
