"""The names that users have corrected in each source and channel, for transcription to listen for in the next video."""

import json
from functools import partial

from app.adapters.objects import Objects
from app.catalog import keys
from app.models.messages import Video, VideoRecord
from app.text.transcripts.misheard import mishearing_in

_MOST_VIDEOS = _MOST_NAMES = 200  # The latest.


def _keys_of(video: Video) -> list[str]:
    groups = {"source": video.source_id, "channel": video.channel.casefold()}
    return [keys.corrected_names(kind, name) for kind, name in groups.items() if name]


class CorrectedNames:
    """A source's or a channel's object has the names by video. A video's own object lists those that it is in."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    async def like(self, video: Video) -> list[str]:
        groups = [json.loads(await self._objects.get(key) or "{}") for key in _keys_of(video)]
        return [name for by_video in groups for names in by_video.values() for name in names][-_MOST_NAMES:]

    async def follow(self, record: VideoRecord) -> None:
        """A correction that is undone, or whose video is removed, is forgotten."""
        mishearings = filter(None, map(mishearing_in, record.corrections))
        names = list(dict.fromkeys(one.right for one in mishearings))[-_MOST_NAMES:]
        wanted = _keys_of(record.video) if record.video and names else []
        own_key = keys.lasting(record.id, "corrected-names.json")
        earlier = json.loads(await self._objects.get(own_key) or "[]")
        every_key = sorted({*wanted, *earlier})
        if every_key != earlier:
            await self._objects.put(own_key, json.dumps(every_key).encode())
        for key in every_key:
            await self._objects.update_json(key, partial(_with_names, record.id, names if key in wanted else []))


def _with_names(video_id: str, names: list[str], by_video: dict[str, list[str]]) -> dict[str, list[str]]:
    others = [pair for pair in by_video.items() if pair[0] != video_id]
    return dict([*others, *([(video_id, names)] if names else [])][-_MOST_VIDEOS:])
