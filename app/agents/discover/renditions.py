"""Of the files that a feed offers for one video, the smallest that has the original sound."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from app.models.languages import known_language

_AUDIO_ENDINGS = {".mp3", ".m4a", ".m4b", ".aac", ".ogg", ".oga", ".opus", ".wav", ".flac", ".wma", ".aiff"}
_VIDEO_ENDINGS = {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".ogv", ".avi", ".flv", ".wmv", ".mpg", ".mpeg", ".3gp"}
_STREAM_ENDINGS = {".m3u8", ".m3u", ".ts"}
_NOT_PLAYABLE = ("image/", "bittorrent", "shockwave", "text/html", "pdf")
_SMALLEST_TRUE_SIZE = 1000  # Feeds that do not know a size write 0 or 1.


@dataclass(frozen=True)
class Rendition:
    url: str | None
    attributes: Mapping[str, str]

    def _said(self, name: str) -> str:
        return (self.attributes.get(name) or "").lower()

    def _number(self, *names: str) -> int:
        for name in names:
            said = self._said(name)
            if said.isdecimal() and len(said) < 15:
                return int(said)
        return 0

    @property
    def is_said_to_be_video(self) -> bool:
        return self._said("medium") == "video"

    @property
    def form(self) -> str | None:
        """`audio`, `video`, or None for anything else. Types lie, so the file's ending has a say."""
        kind = self._said("type")
        ending = PurePosixPath(urlsplit(self.url or "").path).suffix.lower()
        if ending in (".jpg", ".jpeg", ".png", ".gif", ".webp", ".torrent"):
            return None
        if ending in _AUDIO_ENDINGS:
            return "audio"
        if ending in _VIDEO_ENDINGS or ending in _STREAM_ENDINGS or "mpegurl" in kind:
            return "video"
        if any(sign in kind for sign in _NOT_PLAYABLE):
            return None
        for form in ("audio", "video"):
            if form in kind or self._said("medium") == form:
                return form
        return None

    def _likely_size(self) -> float:
        size = self._number("filesize", "length")
        if size >= _SMALLEST_TRUE_SIZE:
            return size
        if self.form == "audio" and not size:
            return 0
        return float("inf")

    def rank(self, original_language: str | None) -> tuple[bool, bool, float, bool, float]:
        language = known_language(self._said("lang"))
        is_dub = language is not None and original_language is not None and language != original_language
        return (
            self._said("expression") == "sample",
            is_dub,
            self._likely_size(),
            self.form != "audio",
            self._number("bitrate", "height") or float("inf"),
        )


def _is_default(rendition: Rendition) -> bool:
    return "true" in (rendition.attributes.get("isdefault"), rendition.attributes.get("default"))


def best_rendition(renditions: list[Rendition], feed_language: str | None, *, picture: bool = False) -> str | None:
    playable = [one for one in renditions if one.form == "video" or (one.form and not picture)]
    if not playable:
        return None
    # The default or first file is the original, unless it does not say and the feed does.
    main = next(filter(_is_default, playable), playable[0])
    original = known_language(main.attributes.get("lang")) or feed_language
    if not original and "lang" not in main.attributes:
        original = "und"
    return min(playable, key=lambda rendition: rendition.rank(original)).url
