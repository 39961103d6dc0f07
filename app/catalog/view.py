"""The one way from the store to a video's words. The publisher, the index, the alerts and corrections all take it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from app.adapters.codec import Codec
from app.adapters.limits import Recent
from app.catalog import state
from app.catalog.records import Records
from app.catalog.results import Results
from app.catalog.spoken import LiveCheckpoints, spoken_in
from app.catalog.words import final_words
from app.models.messages import FinalTranscript, Transcript, Transcription, VideoRecord, Word, Work
from app.text.analysis import DEFAULT_LANGUAGE
from app.text.transcripts.key_phrases import key_phrases

_LEAD_IN_WORDS = 30
_SHORT_BYTES = 30_000  # Of a stored result: a few minutes of speech.
_LONG_AT_ONCE = 2  # Their words take thirty times their bytes, and working on them holds up the event loop.


@dataclass(frozen=True)
class VideoView:
    record: VideoRecord
    transcription: Transcription | None  # None while it is live.
    transcript: Transcript  # As it is published.
    key_phrases: list[str]
    revision: int  # Of its words. A count of samples while it is live, which is below any later one.
    finished_at: datetime

    @property
    def language(self) -> str | None:
        return next(iter(self.transcript.languages), None)


class Views:
    def __init__(self, records: Records, results: Results, codec: Codec) -> None:
        self._records = records
        self._results = results
        self._codec = codec
        self._long_turns = asyncio.Semaphore(_LONG_AT_ONCE)
        self._live = LiveCheckpoints(results)
        self._lead_ins = Recent[list[str]](1000)

    @asynccontextmanager
    async def of(
        self, record: VideoRecord, *, store: Literal["never", "if new", "afresh"] = "never"
    ) -> AsyncIterator[VideoView | None]:
        """None if nothing has been heard. Only the publisher stores a long video's words, and only it sees them
        before the video is finished. Work on them inside the block, where long videos take turns.
        """
        has_results = record.video and (record.finish or store != "never")
        data = await self._results.get_undecoded(record.id, Transcription) if has_results else None
        if not data:
            is_live = record.video and record.video.stream_id and store == "never"
            yield await self._while_live(record) if is_live else None
            return
        short = await self._codec.decode(Transcription, data) if len(data) < _SHORT_BYTES else None
        is_long = short is None or short.transcript.words_object or state.has_supplied_transcript(record)
        async with self._long_turns if is_long else nullcontext():
            heard = short or await self._codec.decode(Transcription, data)
            key = state.words_key(record, state.results_version(heard.media, heard.verdict, heard.transcript))
            final = await self._results.final(record.id) if is_long and store != "afresh" else None
            if final is None or final.words_key != key:
                final = await self._final(record, heard.transcript, key)
                if is_long and store != "never":
                    final = await self._results.put_final(record.id, final)
            heard_at = max(heard.verdict.work.finished_at, heard.transcript.work.finished_at)
            finish = record.finish
            revision = state.words_revision(finish) if finish else 0
            finished_at = finish.first_finished_at if finish else heard_at
            yield VideoView(record, heard, final.transcript, final.key_phrases, revision, finished_at)

    async def words(self, record: VideoRecord) -> list[Word] | None:
        async with self.of(record) as view:
            return await self._results.words_of(view.transcript) if view else None

    async def _final(self, record: VideoRecord, heard: Transcript, key: str = "") -> FinalTranscript:
        transcript, words = await final_words(self._results, record, heard)
        own = {"words": words, "words_object": None, "lead_in": await self._lead_in(record)}
        phrases = key_phrases(words, next(iter(transcript.languages), DEFAULT_LANGUAGE))
        return FinalTranscript(words_key=key, transcript=transcript.model_copy(update=own), key_phrases=phrases)

    async def _while_live(self, record: VideoRecord) -> VideoView | None:
        latest = await self._results.latest_checkpoint(record.id)
        checkpoints = await self._live.of(record.id, latest[0]) if latest else []
        if not latest or not checkpoints:
            return None
        work = Work(version="live", finished_at=latest[1], wall_s=0, compute_s=0)
        spoken = spoken_in(checkpoints)._asdict()
        heard = Transcript(**spoken, outcome="no_speech", method="model", sound_check="done", work=work)
        final = await self._final(record, heard)
        return VideoView(record, None, final.transcript, [], checkpoints[-1].end_sample, work.finished_at)

    async def _lead_in(self, record: VideoRecord) -> list[str]:
        """The last words of the video before it in its stream."""
        earlier_id = record.video and record.video.follows
        if not earlier_id or (await self._records.get(earlier_id)).presence != "present":
            return []
        if (known := self._lead_ins.get(earlier_id)) is not None:
            return known
        if stored := await self._results.get(earlier_id, Transcription):
            return self._lead_ins.put(earlier_id, _last_words(await self._results.words_of(stored.transcript)))
        latest = await self._results.latest_checkpoint(earlier_id)  # It is still being put together.
        return _last_words(spoken_in(await self._live.of(earlier_id, latest[0])).words) if latest else []


def _last_words(words: list[Word]) -> list[str]:
    return [word.text for word in words[-_LEAD_IN_WORDS:]]
