"""From the words that were heard to those that are published, for a finished video and a live one alike."""

import asyncio
import time
from collections import defaultdict

from app.adapters.limits import Recent
from app.catalog import Catalog
from app.catalog.results import Results
from app.catalog.state import corrections_in_force
from app.models.messages import Checkpoint, LiveProgress, Transcript, Transcription, VideoRecord, Word
from app.text.corrections import corrected
from app.text.names import known_names
from app.text.respelling import respelt

_LEAD_IN_WORDS = 30
_FORGOTTEN_AFTER_S = 60


async def mended(record: VideoRecord, words: list[Word], method: str | None) -> list[Word]:
    """With known names respelt, if a model wrote them, and then corrected."""
    assert record.video is not None
    names = known_names(record.video) if method == "model" else []
    if names:
        words = await asyncio.to_thread(respelt, words, names)
    if corrections := corrections_in_force(record):
        words = await asyncio.to_thread(corrected, words, corrections)
    return words


def most_spoken_first(checkpoints: list[Checkpoint]) -> list[str]:
    totals: dict[str, float] = defaultdict(float)
    for checkpoint in checkpoints:
        for language, seconds in checkpoint.speech_s.items():
            totals[language] += seconds
    return sorted(totals, key=lambda language: -totals[language])


def last_words(words: list[Word]) -> list[str]:
    return [word.text for word in words[-_LEAD_IN_WORDS:]]


async def lead_in_from(catalog: Catalog, video_id: str) -> list[str] | None:
    """The last words of the video before a cut. None until it has been heard whole."""
    record = await catalog.records.get(video_id)
    if record.presence != "present":
        return []
    stored = await catalog.results.get(video_id, Transcription)
    return last_words(await catalog.results.words_of(stored.transcript)) if stored else None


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


class LiveTranscripts:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._checkpoints = LiveCheckpoints(catalog.results)
        self._lead_ins = Recent[list[str]](1000)

    async def so_far(self, progress: LiveProgress) -> Transcript | None:
        """None if the video has gone, or has been finished since."""
        record = await self._catalog.records.get(progress.video.id)
        if record.presence != "present" or record.finish:
            return None
        checkpoints = await self._checkpoints.of(record.id, progress.checkpoints)
        checkpoints = [one for one in checkpoints if one.end_sample <= progress.end_sample]
        if not checkpoints or checkpoints[-1].end_sample < progress.end_sample:
            return None
        words = await mended(record, [word for one in checkpoints for word in one.words], "model")
        return Transcript(
            outcome="speech" if words else "no_speech",
            languages=most_spoken_first(checkpoints),
            words=words,
            method="model",
            model=progress.model,
            lead_in=await self._lead_in(progress),
            work=progress.work,
        )

    async def _lead_in(self, progress: LiveProgress) -> list[str]:
        earlier_id = progress.video.follows
        if earlier_id is None:
            return []
        if (known := self._lead_ins.get(earlier_id)) is not None:
            return known
        if (words := await lead_in_from(self._catalog, earlier_id)) is not None:
            return self._lead_ins.put(earlier_id, words)
        checkpoints = await self._checkpoints.of(earlier_id, progress.checkpoints)  # It is still being put together.
        return last_words([word for one in checkpoints for word in one.words])
