"""Limits on the text, tags and addresses that arrive from outside."""

import html
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from urllib.parse import unquote, urljoin, urlsplit

from app.models.tracks import NAME_PATTERN

MAX_TITLE = 500
MAX_DESCRIPTION = 2000
MAX_URL = 4096
MAX_TRANSCRIPT_BYTES = 20_000_000

# Controls, and the colours that they start, would drive a terminal. Lone surrogates cannot be encoded.
_UNPRINTABLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
MAX_TAGS, MAX_TAG_CHARACTERS = 50, 60
MAX_METADATA, MAX_METADATA_CHARACTERS = 30, 200
_PLAYLIST_ENDINGS = (".m3u8", ".m3u", ".pls", ".mpd")
_PACKAGERS_WORDS = """
aac abr aud audio chunklist chunks dash default dvr event fmp hd hi high hls index isml kbps listen live
livestream llhls lo low main manifest master media medium mono mp multi out output play playlist prog sd smil
source stereo stream streaming streams track tracks ts variant video videos vod
"""
_NAMELESS = frozenset(_PACKAGERS_WORDS.split())
# No more than words, since a folder's name may be a token.
_FOLDER_NAME = re.compile(
    r"(?:(?:[^\W\d_A-Z]{1,14}|[A-Z][^\W\d_A-Z]{1,14}|[A-Z]{1,5})\d{0,2}(?:[ _-]|$)|\d{1,4}(?:[ _-]|$))+"
)


def one_line(text: str, limit: int = MAX_TITLE) -> str:
    return " ".join(_UNPRINTABLE.sub(" ", text[: limit * 4]).split())[:limit]


def plain_text(markup: str, limit: int = MAX_DESCRIPTION) -> str:
    spaced = re.sub(r"</?(?:p|br|div|li|h\d|tr|td)\b[^<>]*>", " ", markup[: limit * 20], flags=re.IGNORECASE)
    return one_line(html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", "", spaced)), limit)


def web_url(text: object) -> str | None:
    """`text` trimmed, if it is an http(s) address."""
    if not isinstance(text, str) or len(text) > MAX_URL:
        return None
    text = text.strip()
    if _UNPRINTABLE.search(text):
        return None
    try:
        parts = urlsplit(text)
        return text if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 else None
    except ValueError:
        return None


def linked_url(base: str, reference: str | None) -> str | None:
    """Where a link in the document at `base` leads, if that is an http(s) address."""
    reference = (reference or "").strip()
    try:
        return web_url(urljoin(base, reference)) if reference else None
    except ValueError:
        return None


def _is_nameless(name: str) -> bool:
    """Such as index, master_720p or chunklist_w1234, which any stream may be called."""
    return all(word in _NAMELESS or len(word) == 1 for word in re.findall(r"[^\W\d_]+", name.lower()))


def title_from_url(url: str) -> str:
    """The file's name. If that says nothing, as a stream's seldom does, then its folder's, or else the host's."""
    parts = urlsplit(url)
    path = PurePosixPath(unquote(parts.path))
    is_playlist = path.name.lower().endswith(_PLAYLIST_ENDINGS)
    if path.stem and not (_is_nameless(path.stem) if is_playlist else path.stem.lower() in _NAMELESS):
        return one_line(path.stem)
    folders = (PurePosixPath(folder).stem for folder in reversed(path.parent.parts))
    named = (name for name in folders if _FOLDER_NAME.fullmatch(name) and not _is_nameless(name))
    return one_line(next(named, parts.hostname or ""))


def tag_of(typed: str) -> str:
    return one_line(unicodedata.normalize("NFC", typed))


def distinct_tags(typed: Iterable[str]) -> list[str]:
    """Each as it was first written. Raises ValueError past a limit."""
    tags: dict[str, str] = {}
    for tag in (tag_of(piece) for text in typed for piece in text.split(",")):
        if len(tag) > MAX_TAG_CHARACTERS:
            raise ValueError(f"a tag may have at most {MAX_TAG_CHARACTERS} characters")
        if tag:
            tags.setdefault(tag.lower(), tag)
        if len(tags) > MAX_TAGS:
            raise ValueError(f"there may be at most {MAX_TAGS} tags")
    return list(tags.values())


def checked_metadata(given: Mapping[str, str]) -> dict[str, str]:
    """With its keys in lower case. Raises ValueError past a limit."""
    metadata = {key.strip().lower(): tag_of(value) for key, value in given.items()}
    if wrong := [key for key in metadata if not re.fullmatch(NAME_PATTERN, key)]:
        raise ValueError(f"the key {wrong[0][:40]!r} must start with a letter, and have only letters, digits, - and _")
    if len(metadata) > MAX_METADATA or any(len(value) > MAX_METADATA_CHARACTERS for value in metadata.values()):
        raise ValueError(f"there may be {MAX_METADATA} keys, each with at most {MAX_METADATA_CHARACTERS} characters")
    return metadata
