"""What a video's checkpoints add up to."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from app.catalog.results import Results
from app.models.messages import Checkpoint, Interval, Word
from app.text.transcripts import omissions

_FORGOTTEN_AFTER_S = 60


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


class LiveCheckpoints:
    """Those of the videos that are live now, so that each step reads only what is new."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._known: dict[tuple[str, str], tuple[float, list[Checkpoint]]] = {}

    async def of(self, video_id: str, name: str) -> list[Checkpoint]:
        now_s = time.monotonic()
        self._known = {key: one for key, one in self._known.items() if now_s - one[0] < _FORGOTTEN_AFTER_S}
        _, known = self._known.get((video_id, name), (0, []))
        known = known + await self._results.checkpoints(video_id, name, known[-1].end_sample if known else 0)
        self._known[video_id, name] = (now_s, known)
        return known
