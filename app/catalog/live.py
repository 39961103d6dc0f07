"""The words of a video that is live, and of the one before it in its stream."""

import time

from app.adapters.limits import Recent
from app.catalog import Catalog
from app.catalog.results import Results
from app.catalog.spoken import spoken_in
from app.catalog.words import final_words
from app.models.messages import Checkpoint, LiveProgress, Transcript, Transcription, Word

_LEAD_IN_WORDS = 30
_FORGOTTEN_AFTER_S = 60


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
        spoken = spoken_in(checkpoints)
        heard = Transcript(
            outcome="no_speech",
            languages=spoken.languages,
            untranscribed=spoken.untranscribed,
            sound_check="done",
            words=spoken.words,
            method="model",
            model=spoken.model or progress.model,
            lead_in=await self._lead_in(progress),
            work=progress.work,
        )
        transcript, words = await final_words(self._catalog.results, record, heard)
        return transcript.model_copy(update={"words": words})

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
