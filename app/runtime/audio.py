"""A video's audio for a stage that listens. If the decoded copy has expired, it is made again from the kept Opus."""

from typing import Any

from app.adapters.scratch import Scratch
from app.catalog.files import StoredAudio
from app.catalog.recordings import Audio
from app.errors import PermanentError
from app.media.opus import decode_opus
from app.media.pcm import BYTES_PER_S
from app.models.messages import Media, Video
from app.runtime.native import Meter, NativePool
from app.runtime.services import Services


class AudioReader:
    """`first_samples` are read at once, which for most videos is the only request."""

    def __init__(self, services: Services, decoders: NativePool[Any], first_samples: int) -> None:
        self._objects = services.objects
        self._files = services.catalog.files
        self._recordings = services.catalog.recordings
        self._scratch = Scratch(services.settings, services.objects.folder)
        self._decoders = decoders
        self._first_samples = first_samples

    async def open_live(self, video: Video) -> Audio:
        """All that has been recorded by now, which may be more than the message tells of."""
        return await self._recordings.audio(video.id) or StoredAudio(self._objects)

    async def open(self, video_id: str, media: Media, meter: Meter, voice: int = 0) -> StoredAudio:
        if not media.duration_s:
            return StoredAudio(self._objects)
        while True:
            if audio := await self._files.open_pcm(video_id, self._first_samples, voice):
                return audio
            await self._restore(video_id, media.duration_s, meter, voice)

    async def _restore(self, video_id: str, duration_s: float, meter: Meter, voice: int) -> None:
        opus = await self._files.opus(video_id, voice)
        if opus is None:
            await self._objects.check()
            raise PermanentError("media_expired", "The stored media is gone, as after the retention period.")
        with self._scratch.workspace() as workspace:
            workspace.reserve(duration_s * BYTES_PER_S)
            pcm = workspace.folder / "audio"
            await self._decoders.run(meter, decode_opus, await opus.on_disk(workspace), pcm)
            await self._files.put_pcm(video_id, pcm, voice)
