"""The files that lie beside a recording in an archive: its subtitles, and yt-dlp's .info.json."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from app.errors import PermanentError
from app.models import clock
from app.models.addresses import public_url
from app.models.dates import Dated, dated, read_date
from app.models.languages import known_language
from app.models.recordings import INFO_ENDING, TRANSCRIPT_ENDINGS, subtitles_language
from app.models.text import MAX_DESCRIPTION, one_line, web_url
from app.text.transcripts.captions import unusable
from app.text.transcripts.formats.json_layouts import parse_json
from app.text.transcripts.reading import decoded, words_as_json

_LATEST_TIMESTAMP = 7_000_000_000


@dataclass
class Sidecars:
    fields: dict[str, object] = field(default_factory=dict)  # Of the video.
    transcript: tuple[bytes, bytes] | None = None  # The file, and its words as JSON.
    transcript_name: str = ""
    warnings: list[str] = field(default_factory=list)


def read_sidecars(files: Iterable[tuple[str, bytes]]) -> Sidecars:
    """One that cannot be used is named with the cause, and holds up neither the recording nor the others."""
    found, subtitles = Sidecars(), {}
    for name, content in files:
        if not name.lower().endswith(INFO_ENDING):
            subtitles[name] = content
            continue
        try:
            found.fields = _fields(parse_json(decoded(content)))
        except PermanentError as error:
            found.warnings.append(f"{name} was not used. {error}")
    language = known_language(str(found.fields.get("declared_language")))
    names = _in_the_spoken_language(list(subtitles), language)
    if subtitles and not names:
        why = f"The speech is in {language}." if language else "Nothing says which language is spoken."
        found.warnings.append(f"No subtitles were used, since {', '.join(subtitles)} may be translated. {why}")
    for name in names:
        try:
            found.transcript, found.transcript_name = (subtitles[name], words_as_json(subtitles[name])), name
        except PermanentError as error:
            found.warnings.append(f"{name} was not used. {error}")
            continue
        if not language and (stated := known_language(subtitles_language(name))):
            found.fields["declared_language"] = stated
        break
    return found


def _in_the_spoken_language(names: list[str], spoken: str | None) -> list[str]:
    """The best first. yt-dlp adds -orig to the captions that are not a machine's translation."""
    labels = {name: subtitles_language(name) for name in sorted(names)}
    languages = {name: known_language(label) or label for name, label in labels.items()}
    originals = [languages[name] for name, label in labels.items() if label.endswith("-orig")]
    stated = set(languages.values()) - {""}
    spoken = spoken or next(iter(originals), None)
    if len(stated) == 1 and not (spoken and known_language(min(stated))):
        spoken = min(stated)
    usable = [name for name in labels if languages[name] in ("", spoken)]
    usable.sort(key=lambda name: [not name.lower().endswith(ending) for ending in TRANSCRIPT_ENDINGS])
    return sorted(usable, key=lambda name: (name.endswith(".json"), labels[name].endswith("-orig"), labels[name]))


def published_in(info: dict[str, Any]) -> Dated | None:
    """From yt-dlp's account of a video. A broadcast or a recording may be uploaded long after it was made."""
    for time_name, day_name in (("release_timestamp", "release_date"), ("timestamp", "upload_date")):
        seconds = info.get(time_name)
        if isinstance(seconds, int | float) and 0 < seconds < _LATEST_TIMESTAMP:
            return dated(clock.from_ms(int(seconds * 1000)))
        if day := read_date(str(info.get(day_name))):
            return day
    return None


def _fields(info: object) -> dict[str, object]:
    if not isinstance(info, dict):
        raise unusable(1, "this is not yt-dlp's account of a video.")

    def text(*names: str) -> str:
        given = next((info[name] for name in names if info.get(name) and isinstance(info[name], str)), "")
        return unicodedata.normalize("NFC", given)

    page_url, published = web_url(info.get("webpage_url")), published_in(info)
    fields = {
        "title": one_line(text("title", "fulltitle")),
        "description": one_line(text("description"), MAX_DESCRIPTION),
        "channel": one_line(text("channel", "uploader")),
        "page_url": page_url and public_url(page_url),
        "declared_language": known_language(text("language")),
        **(published._asdict() if published else {}),
    }
    if not any(fields.values()):
        raise unusable(None, "It has no title, date, channel or address.")
    return {name: value for name, value in fields.items() if value}
