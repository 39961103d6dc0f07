"""What a video's checkpoints add up to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from app.models.messages import Checkpoint, Interval, Word
from app.text import omissions


class Spoken(NamedTuple):
    words: list[Word]
    languages: list[str]
    model: str | None  # The one that heard most.
    untranscribed: list[Interval]


def most_first(seconds: Iterable[Mapping[str, float]]) -> list[str]:
    """The languages, or the models, of a video's checkpoints."""
    totals: dict[str, float] = defaultdict(float)
    for own in seconds:
        for name, speech_s in own.items():
            totals[name] += speech_s
    return sorted(totals, key=lambda name: -totals[name])


def spoken_in(checkpoints: list[Checkpoint]) -> Spoken:
    return Spoken(
        [word for one in checkpoints for word in one.words],
        most_first(one.speech_s for one in checkpoints),
        next(iter(most_first(one.model_s for one in checkpoints)), None),
        omissions.joined(gap for one in checkpoints for gap in one.untranscribed),
    )
