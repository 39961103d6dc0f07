"""What the stages have computed for each video. It is a cache: a result is reused while its version is right."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Literal, TypeVar

from pydantic_core import from_json, to_json

from app.adapters.stored import Store
from app.catalog import keys
from app.errors import TransientError
from app.models import clock
from app.models.ids import digest
from app.models.messages import (
    Checkpoint,
    Cue,
    Download,
    FinalTranscript,
    Media,
    Transcribed,
    Transcript,
    Transcription,
    Verdict,
    Video,
    VideoRecord,
    Word,
    Work,
)
from app.models.subtitles import CUES, WORDS
from app.text.transcripts.reading import read_words

Result = TypeVar("Result", Download, Transcription)

# An enriched record holds the words, their text and their subtitles, and must fit Kafka's usual 1 MB.
MAX_INLINE_WORD_BYTES = 400_000
_BYTES_AROUND_A_WORD = 13
_UNHEARD = "unheard"


def _key(video_id: str, kind: type[Download | Transcription]) -> str:
    return keys.lasting(video_id, f"{kind.__name__.lower()}.avro")


def _words_object(result: Download | Transcription | None) -> str | None:
    return result.transcript.words_object if isinstance(result, Transcription) else None


def as_message(video: Video, result: Transcription) -> Transcribed:
    return Transcribed(video=video, media=result.media, verdict=result.verdict, transcript=result.transcript)


def without_recording(work: Work) -> Media:
    """Of a transcript that was added alone."""
    return Media(sha256="", size_bytes=0, content_type="", audio="absent", work=work)


class Results:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._objects = store.objects

    async def get(self, video_id: str, kind: type[Result]) -> Result | None:
        return await self._store.get(kind, _key(video_id, kind))

    async def get_undecoded(self, video_id: str, kind: type[Result]) -> bytes | None:
        return await self._objects.get(_key(video_id, kind))

    async def put(self, video_id: str, result: Download | Transcription) -> None:
        await self._store.put(_key(video_id, type(result)), result)

    async def get_or_compute(
        self,
        video_id: str,
        kind: type[Result],
        is_usable: Callable[[Result], bool],
        compute: Callable[[Result | None], Awaitable[Result]],
    ) -> Result:
        """`compute` is given the result that would not do. Two that race both get the one that was stored first."""
        key, result = _key(video_id, kind), None
        while True:
            snapshot = await self._objects.snapshot(key)
            stored = await self._store.codec.decode(kind, snapshot.content) if snapshot and snapshot.content else None
            if stored is not None and is_usable(stored):
                return stored
            result = result or await compute(stored)
            if result == stored or await self._objects.swap(key, await self._store.codec.encode(result), snapshot):
                if (replaced := _words_object(stored)) and replaced != _words_object(result):
                    await self._objects.delete(replaced)
                return result

    async def work_of(self, video_id: str, part: str) -> Work | None:
        """How the stored media, verdict or transcript was made."""
        stored = await self.get(video_id, Download) if part == "media" else await self.get(video_id, Transcription)
        return getattr(stored, part).work if stored else None

    async def with_words(self, video_id: str, transcript: Transcript, words: list[Word], key: str = "") -> Transcript:
        """`transcript` holding `words`, or pointing to them if they are too many for one message."""
        texts = "".join(f"{word.text}{word.heard or ''}{word.correction or ''}" for word in words)
        if len(texts.encode()) + _BYTES_AROUND_A_WORD * len(words) <= MAX_INLINE_WORD_BYTES:
            return transcript.model_copy(update={"words": words, "words_object": None})
        content = WORDS.dump_json(words, exclude_defaults=True)
        key = key or keys.heard_words(video_id) + f"{digest(content)}.json"
        await self._objects.put(key, content)
        return transcript.model_copy(update={"words": [], "words_object": key})

    async def final(self, video_id: str) -> FinalTranscript | None:
        return await self._store.get(FinalTranscript, keys.final(video_id))

    async def put_final(self, video_id: str, final: FinalTranscript) -> FinalTranscript:
        """Each takes the place of the last, under the same keys."""
        await self._objects.delete(keys.final(video_id))  # Or a kill could leave it pointing to the next one's words.
        transcript = final.transcript
        transcript = await self.with_words(video_id, transcript, transcript.words, keys.final_words(video_id))
        final = final.model_copy(update={"transcript": transcript})
        await self._store.put(keys.final(video_id), final)
        return final

    async def words_of(self, transcript: Transcript) -> list[Word]:
        return transcript.words if transcript.words_object is None else await self._words_at(transcript.words_object)

    async def _words_at(self, key: str) -> list[Word]:
        data = await self._objects.get(key)
        if data is None:
            await self._objects.check()
            raise TransientError("words_missing", f"{key} is not in the object store.")
        return WORDS.validate_json(data)

    async def put_supplied(self, video_id: str, file: bytes, words_json: bytes) -> str:
        """Returns its name, for the video's record. It is no result, so no stage ever writes over it."""
        name = digest(file)
        await self._objects.put(keys.supplied(video_id, name), file)
        await self._objects.put(keys.supplied_words(video_id, name), words_json)
        return name

    async def supplied_file(self, video_id: str, name: str) -> bytes | None:
        return await self._objects.get(keys.supplied(video_id, name))

    async def supplied_words(self, video_id: str, name: str) -> list[Word]:
        """They are read from the file again if an earlier release stored it, or they have been forgotten."""
        key = keys.supplied_words(video_id, name)
        if words_json := await self._objects.get(key):
            return WORDS.validate_json(words_json)
        if file := await self.supplied_file(video_id, name):
            return await asyncio.to_thread(read_words, file)
        return await self._words_at(key)

    async def forget_supplied_words(self, before: VideoRecord, after: VideoRecord) -> None:
        """Of a transcript that has been replaced. Its file, which is far smaller, stays: a backup that is under way
        may have copied the record that names it, and another user may be supplying it again just now.
        """
        name, new_name = (record.video and record.video.supplied_transcript for record in (before, after))
        if name and name != new_name:
            await self._objects.delete(keys.supplied_words(before.id, name))

    async def without_listening(self, video_id: str, media: Media) -> Transcription:
        """For a video whose transcript was supplied: whatever was heard before, or else a result with no words."""

        async def compute(stored: Transcription | None) -> Transcription:
            if stored:
                return stored.model_copy(update={"media": media})
            work = Work(version=_UNHEARD, finished_at=clock.now(), wall_s=0, compute_s=0)
            transcript = Transcript(outcome="no_speech", work=work)
            return Transcription(media=media, verdict=Verdict(confidence=0, work=work), transcript=transcript)

        return await self.get_or_compute(
            video_id, Transcription, lambda stored: stored.media.work.finished_at >= media.work.finished_at, compute
        )

    async def skip_check(self, video_id: str, media: Media) -> Transcription:
        """For a video whose sound is gone."""
        stored = await self.without_listening(video_id, media)

        async def skipped(latest: Transcription | None) -> Transcription:
            transcript = (latest or stored).transcript
            work = transcript.work.model_copy(update={"finished_at": clock.now()})
            changed = transcript.model_copy(update={"sound_check": "skipped", "work": work})
            return (latest or stored).model_copy(update={"transcript": changed})

        return await self.get_or_compute(
            video_id, Transcription, lambda one: one.transcript.sound_check != "pending", skipped
        )

    async def heard_words(self, video_id: str) -> list[Word]:
        stored = await self.get(video_id, Transcription)
        return await self.words_of(stored.transcript) if stored else []

    async def put_replayed(self, video_id: str, side: Literal["before", "after"], words: list[Word]) -> None:
        """They stay with the video, so that removing it erases them. Each replay's take the place of the last's."""
        if side == "before":
            await self._objects.delete(keys.replayed(video_id, "after"))
        await self._objects.put(keys.replayed(video_id, side), to_json([word.text for word in words]), durable=False)

    async def replayed(self, video_id: str) -> tuple[list[str] | None, list[str] | None]:
        before, after = [await self._objects.get(keys.replayed(video_id, side)) for side in ("before", "after")]
        return from_json(before or "null"), from_json(after or "null")

    async def put_captions(self, video_id: str, cues_json: bytes) -> None:
        await self._objects.put(keys.captions(video_id), cues_json)

    async def captions(self, video_id: str) -> list[Cue]:
        return CUES.validate_json(await self._objects.get(keys.captions(video_id)) or b"[]")

    async def add_checkpoint(self, video_id: str, name: str, start_sample: int, checkpoint: Checkpoint) -> bool:
        """False if another worker has stored one from there, which may end elsewhere and may have been published."""
        key = f"{keys.checkpoints(video_id)}/{name}-{start_sample}"
        return await self._objects.create(key, await self._store.codec.encode(checkpoint))

    async def checkpoints(self, video_id: str, name: str, start_sample: int = 0) -> list[Checkpoint]:
        """Each starts where the one before ends."""
        found = []
        while checkpoint := await self._store.get(Checkpoint, f"{keys.checkpoints(video_id)}/{name}-{start_sample}"):
            found.append(checkpoint)
            start_sample = checkpoint.end_sample
        return found

    async def latest_checkpoint(self, video_id: str) -> tuple[str, datetime] | None:
        """Its name, and when it was stored."""
        stored = [(found.modified_at, found.key) async for found in self._objects.under(keys.checkpoints(video_id))]
        if not stored:
            return None
        stored_at, key = max(stored)
        return key.rpartition("/")[2].rpartition("-")[0], clock.to_whole_ms(stored_at)

    async def delete_checkpoints(self, video_id: str) -> None:
        await self._objects.delete_under(keys.checkpoints(video_id))

    async def queue_webhook(self, video_id: str, alert_id: str, body: bytes) -> bool:
        """Whether it is yet to be posted. The body stays with the video, so that removing the video erases it."""
        await self._objects.create(keys.webhook_body(video_id, alert_id), body)
        return not await self._was_posted(video_id, alert_id)

    async def unposted_webhook(self, video_id: str, alert_id: str) -> bytes | None:
        if await self._was_posted(video_id, alert_id):
            return None
        return await self._objects.get(keys.webhook_body(video_id, alert_id))

    async def mark_posted(self, video_id: str, alert_id: str) -> None:
        await self._objects.put(f"{keys.webhook_body(video_id, alert_id)}.sent", b"")

    async def _was_posted(self, video_id: str, alert_id: str) -> bool:
        return await self._objects.size(f"{keys.webhook_body(video_id, alert_id)}.sent") is not None

    async def post_recipe(self, stage: str, recipe: str) -> None:
        """So that a replay's plan can tell what will be reused, without knowing any worker's settings."""
        await self._objects.put(keys.recipe(stage), recipe.encode())

    async def posted_recipe(self, stage: str) -> str:
        return (await self._objects.get(keys.recipe(stage)) or b"").decode()
