"""The table of the kinds of track. Other code asks a track's kind, and never its name."""

from dataclasses import dataclass
from typing import Literal

NAME_PATTERN = "[a-z][a-z0-9_-]{0,39}"
NOTES, SPEAKERS, SCREEN, MEANING, ENTITIES = "notes", "speakers", "screen", "meaning", "entities"
UNKNOWN_SPEAKER = "unknown"
MAX_TRACKS, MAX_SPANS = 20, 10_000


@dataclass(frozen=True)
class TrackKind:
    annotates: Literal["speech", "picture"] | None = None  # The stage of its name makes it, for videos that have this.
    holds: Literal["labels", "text", "turns", "vectors", "names", "notes"] = "labels"  # How it is checked and indexed.
    users_may_write: bool = True  # With a PUT of plain spans.
    is_public: bool = True  # It is on the tracks topic.


USERS_OWN = TrackKind()
TRACK_KINDS = {
    SPEAKERS: TrackKind("speech", "turns"),
    SCREEN: TrackKind("picture", "text"),
    MEANING: TrackKind("speech", "vectors", users_may_write=False),
    ENTITIES: TrackKind("speech", "names"),
    NOTES: TrackKind(holds="notes", users_may_write=False, is_public=False),
}


def kind_of(name: str) -> TrackKind:
    return TRACK_KINDS.get(name, USERS_OWN)
