"""What the object store holds for each video, and under which keys."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TypeVar

from pydantic import TypeAdapter

from app.adapters.codec import Codec
from app.adapters.objects import Objects
from app.errors import PermanentError
from app.models.clock import from_ms, to_ms
from app.models.messages import Media, Record, Transcript, Verdict, Video, Word

R = TypeVar("R", bound=Record)
Result = TypeVar("Result", Media, Verdict, Transcript)

MEDIA = "media"
# An enriched record holds the words, their text and their subtitles, and must fit Kafka's usual 1 MB.
MAX_INLINE_WORD_BYTES = 400_000
_BYTES_AROUND_A_WORD = 13
_WORDS = TypeAdapter(list[Word])


def original_key(video_id: str) -> str:
    return f"{MEDIA}/{video_id}/original"


def audio_key(video_id: str) -> str:
    return f"{MEDIA}/{video_id}/audio.s16le"


def video_key(video_id: str, name: str) -> str:
    """Something small that outlives the media."""
    return f"videos/{video_id}/{name}"


def captions_key(video_id: str) -> str:
    return video_key(video_id, "captions.json")


def thumbnail_key(video_id: str) -> str:
    return video_key(video_id, "thumbnail.jpg")


def _record_key(video_id: str, kind: type[Record]) -> str:
    return video_key(video_id, f"{kind.__name__.lower()}.avro")


class Archive:
    def __init__(self, objects: Objects, codec: Codec) -> None:
        self.objects = objects
        self._codec = codec

    async def load(self, key: str, kind: type[R]) -> R | None:
        data = await self.objects.get(key)
        return await self._codec.decode(kind, data) if data else None  # A power cut can leave an empty file.

    async def save(self, key: str, record: Record) -> None:
        await self.objects.put(key, await self._codec.encode(record))

    async def stored(self, video_id: str, kind: type[R]) -> R | None:
        return await self.load(_record_key(video_id, kind), kind)

    async def store(self, video_id: str, record: Record) -> None:
        await self.save(_record_key(video_id, type(record)), record)

    async def accept(self, video_id: str, now: datetime, *, durable: bool = True) -> datetime:
        """When anyone first accepted the video. It decides where the video is indexed, so it is written once."""
        key = f"accepted/{video_id}"
        if await self.objects.create(key, str(to_ms(now)).encode(), durable=durable):
            return now
        return from_ms(int(await self.objects.get(key) or to_ms(now)))

    async def newest(self, video: Video) -> Video:
        """Remembers `video`, unless a later description of it is known, and returns the later of the two."""
        known = await self.stored(video.id, Video)
        if known is not None and known.updated_at >= video.updated_at:
            return known
        await self.store(video.id, video)
        return video

    async def once(
        self,
        video_id: str,
        kind: type[Result],
        version: str,
        make: Callable[[], Awaitable[Result]],
        *,
        not_before: datetime | None = None,
    ) -> Result:
        """The stored result of this version, or else what `make` makes. Two that race both get the first's."""

        def usable(result: Result) -> bool:
            return result.work.version == version and (not_before is None or result.work.finished_at >= not_before)

        if (earlier := await self.stored(video_id, kind)) and usable(earlier):
            return earlier
        result = await make()
        key, data = _record_key(video_id, kind), await self._codec.encode(result)
        if not await self.objects.create(key, data):
            if (rival := await self.stored(video_id, kind)) and usable(rival):
                return rival
            await self.objects.put(key, data)
        return result

    async def media_size(self, key: str) -> int:
        if (size := await self.objects.size(key)) is None:
            await self.objects.check()
            raise PermanentError("media_expired", "The stored media is gone, as after the retention period.")
        return size

    async def with_words(self, video_id: str, transcript: Transcript, words: list[Word]) -> Transcript:
        """`transcript` holding `words`, or pointing to them if they are too many for one message."""
        if sum(len(word.text.encode()) + _BYTES_AROUND_A_WORD for word in words) <= MAX_INLINE_WORD_BYTES:
            return transcript.model_copy(update={"words": words, "words_object": None})
        key = video_key(video_id, f"words-{transcript.work.finished_at:%Y%m%dT%H%M%S%f}.json")
        await self.objects.put(key, _WORDS.dump_json(words))
        return transcript.model_copy(update={"words": [], "words_object": key})

    async def words_of(self, transcript: Transcript) -> list[Word]:
        if transcript.words_object is None:
            return transcript.words
        if (data := await self.objects.get(transcript.words_object)) is None:
            await self.objects.check()
            raise PermanentError("words_missing", f"{transcript.words_object} is not in the object store.")
        return _WORDS.validate_json(data)

    async def set_failed(self, video: Video, *, failed: bool = True) -> None:
        await self.objects.put(video_key(video.id, "failed"), str(to_ms(video.updated_at) if failed else 0).encode())

    async def has_failed(self, video: Video) -> bool:
        """Whether this submission of the video was dead-lettered, and has not been redriven."""
        return int(await self.objects.get(video_key(video.id, "failed")) or 0) >= to_ms(video.updated_at)

    async def mark_removed(self, video_id: str) -> None:
        await self.objects.put(f"removed/{video_id}", b"")

    async def is_removed(self, video_id: str) -> bool:
        return await self.objects.size(f"removed/{video_id}") is not None

    async def erase(self, video_id: str) -> None:
        await self.objects.delete_under(f"{MEDIA}/{video_id}")
        await self.objects.delete_under(video_key(video_id, "").rstrip("/"))
