"""The title and the date that a file gives itself."""

from pathlib import Path
from typing import NamedTuple

from app.media.container import content_type, open_media
from app.models.dates import Dated, read_date
from app.models.text import one_line

# The last is only when the file was written, which an editor or a converter does anew.
_DATE_TAGS = ("date", "date_recorded", "date_released", "com.apple.quicktime.creationdate", "creation_time")
_UNSET_CLOCKS = ("1904-01-01", "1970-01-01", "2000-01-01", "2001-01-01")
_NO_TITLES = ("untitled", "unknown", "no title")


class OwnTags(NamedTuple):
    title: str
    published: Dated | None


def own_tags(path: Path) -> OwnTags:
    with open_media(path) as container:
        given = dict(container.metadata)
        if content_type(container) == "audio/ogg" and container.streams.audio:  # There they belong to a track.
            given |= container.streams.audio[0].metadata
    tags = {name.lower(): value for name, value in given.items()}
    title = one_line(tags.get("title", ""))
    dates = (read_date(tags[name]) for name in _DATE_TAGS if name in tags and not tags[name].startswith(_UNSET_CLOCKS))
    return OwnTags("" if title.lower() in _NO_TITLES else title, next(filter(None, dates), None))
