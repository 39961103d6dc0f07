"""What an HLS playlist says, by RFC 8216 and its revision."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import m3u8

from app.agents.fetch.download import MAX_TEXT_BYTES, text_kind
from app.agents.fetch.watch_page import LEGIBLE_HEIGHT
from app.errors import PermanentError

_AUDIO_CODECS = ("mp4a", "ac-3", "ec-3", "opus", "flac", "mp3", "vorbis")
_TAGS = "BYTERANGE DISCONTINUITY ENDLIST GAP KEY MAP MEDIA MEDIA-SEQUENCE PLAYLIST-TYPE PROGRAM-DATE-TIME STREAM-INF"
_ATTRIBUTE = re.compile(r'[:,]\s*([\w-]+)=("[^"]*"|[^,]*)')
_VARIABLE = re.compile(r"\{\$([\w-]+)\}")
_MOST_SUBSTITUTED = 8 * MAX_TEXT_BYTES


@dataclass(frozen=True)
class Key:
    url: str
    vector: str | None
    is_drm: bool


@dataclass(frozen=True)
class ByteRange:
    url: str
    first: int = 0
    length: int | None = None
    key: Key | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Segment:
    number: int
    bytes: ByteRange
    header: ByteRange | None
    duration_s: float
    starts_at: datetime | None
    is_discontinuity: bool
    is_gap: bool


@dataclass(frozen=True)
class Playlist:
    url: str
    segments: list[Segment]
    has_ended: bool
    lacks_its_start: bool  # It is the last window of a stream that was live.
    imports: dict[str, str]  # The variables of the master playlist that led to it.


@dataclass(frozen=True)
class Master:
    """A list of streams. Its attributes are named as m3u8 has them."""

    variants: list[dict[str, Any]]
    tracks: list[dict[str, Any]]
    variables: dict[str, str]

    def sound_url(self, language: str | None) -> str:
        """Of the smallest stream that has the original sound."""

        def has_audio(variant: dict[str, Any]) -> bool:
            if variant.get("audio") or not variant.get("codecs"):
                return True
            return any(codec in variant["codecs"].lower() for codec in _AUDIO_CODECS)

        def originality(track: dict[str, Any]) -> tuple[bool, ...]:
            traits = track.get("characteristics", "")
            name = track.get("name", "").lower()
            return (
                "describes-video" not in traits and "dub" not in traits + name,
                "original" in traits + name,
                language is not None and track.get("language", "").lower().startswith(language),
                track.get("default") == "YES",
            )

        variant = min(self.variants, key=lambda variant: (not has_audio(variant), variant.get("bandwidth", 0)))
        tracks = [
            one for one in self.tracks if (one.get("type"), one.get("group_id")) == ("AUDIO", variant.get("audio"))
        ]
        best = max(tracks, key=originality, default=variant)
        return str(best["uri"] or variant["uri"])  # A track with no address is in the variant.

    def picture_url(self) -> str:
        """Of the smallest stream whose text can be read."""

        def rank(variant: dict[str, Any]) -> tuple[int, int]:
            height = min(map(int, re.findall(r"\d{1,6}", variant.get("resolution", ""))), default=0)
            return -min(height, LEGIBLE_HEIGHT), variant.get("bandwidth", 0) * (1 if height else -1)

        return str(min(self.variants, key=rank)["uri"])


def parse(text: bytes, url: str, imports: Mapping[str, str]) -> Playlist | Master:
    """It uses m3u8's plain data, since its classes refuse any attribute that they do not know."""
    try:
        if text_kind(text) != "playlist":
            raise ValueError("it does not start with #EXTM3U")
        variables: dict[str, str] = {}
        lines = _used_lines(text.decode("utf-8-sig", errors="replace"), url, imports, variables)
        parsed = m3u8.parse("\n".join(lines), custom_tags_parser=_Keys(url).read_tag)
        return _master(parsed, url, variables) if parsed["is_variant"] else _playlist(parsed, url, imports)
    except (ValueError, KeyError, TypeError, IndexError, OverflowError) as error:
        raise PermanentError("bad_playlist", f"The HLS playlist cannot be read: {error}.") from error


def _attributes(line: str) -> dict[str, str]:
    return {name.upper(): value.strip().strip("\"'") for name, value in _ATTRIBUTE.findall(line)}


def _used_lines(text: str, url: str, imports: Mapping[str, str], variables: dict[str, str]) -> Iterator[str]:
    """With their variables filled in. m3u8 goes by how a tag starts, so it would take some others for these."""
    tags, substituted = {f"#EXT-X-{name}" for name in _TAGS.split()}, 0

    def value_of(reference: re.Match[str]) -> str:
        nonlocal substituted
        if reference[1] not in variables:
            raise ValueError(f"its variable {reference[1][:40]} has no value")
        substituted += len(variables[reference[1]])
        if substituted > _MOST_SUBSTITUTED:
            raise ValueError("its variables make it too long")
        return variables[reference[1]]

    for line in map(str.strip, text.splitlines()):
        tag = line.partition(":")[0]
        if tag == "#EXT-X-DEFINE":
            variables |= _defined(_attributes(line), url, imports)
        elif tag == "#EXTINF":
            yield line
        elif tag in tags or not line.startswith("#"):
            yield _VARIABLE.sub(value_of, line)


def _defined(attributes: dict[str, str], url: str, imports: Mapping[str, str]) -> dict[str, str]:
    if name := attributes.get("NAME"):
        return {name: attributes.get("VALUE", "")}
    if name := attributes.get("IMPORT"):
        return {name: imports[name]} if name in imports else {}
    parameters = (parameter.partition("=") for parameter in urlsplit(url).query.split("&"))
    return {name: unquote(value) for name, _, value in parameters if name == attributes.get("QUERYPARAM")}


class _Keys:
    """A key lasts until the next of its format, and covers headers too. m3u8 keeps only the last, for segments."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._plain: Key | None = None  # The one whose format is not a DRM system's.

    def read_tag(self, line: str, _number: int, _data: object, state: dict[str, Any]) -> bool:
        """Whether it was one of these."""
        if line.startswith("#EXT-X-KEY"):
            state["current_key"] = self._key(_attributes(line))
        elif line.startswith("#EXT-X-MAP"):
            header = _attributes(line)
            address = urljoin(self._url, header["URI"])
            state["current_segment_map"] = _byte_range(address, header.get("BYTERANGE"), 0, state["current_key"])
        else:
            return False
        return True

    def _key(self, attributes: dict[str, str]) -> Key | None:
        method, address = attributes["METHOD"], urljoin(self._url, attributes.get("URI", ""))
        if method == "NONE":
            self._plain = None
        elif attributes.get("KEYFORMAT", "identity") == "identity":
            self._plain = Key(address, attributes.get("IV"), is_drm=method != "AES-128")
        elif self._plain is None:
            return Key(address, None, is_drm=True)
        return self._plain


def _master(parsed: dict[str, Any], url: str, variables: dict[str, str]) -> Master:
    if not parsed["playlists"]:
        raise PermanentError("bad_playlist", "The HLS playlist lists no streams.")
    variants = [one["stream_info"] | {"uri": urljoin(url, one["uri"])} for one in parsed["playlists"]]
    tracks = [one | {"uri": one.get("uri") and urljoin(url, one["uri"])} for one in parsed["media"]]
    return Master(variants, tracks, variables)


def _playlist(parsed: dict[str, Any], url: str, imports: Mapping[str, str]) -> Playlist:
    segments, range_end, first_number = [], 0, parsed["media_sequence"]
    for number, item in enumerate((item for item in parsed["segments"] if item.get("uri")), first_number):
        own = _byte_range(urljoin(url, item["uri"]), item.get("byterange"), range_end, item.get("key"))
        range_end = own.first + (own.length or 0)
        segment = Segment(
            number=number,
            bytes=own,
            header=item.get("init_section"),
            duration_s=max(0, item.get("duration", 0)),
            starts_at=_plausible(item.get("current_program_date_time")),
            is_discontinuity=item["discontinuity"],
            is_gap=bool(item["gap_tag"]),
        )
        segments.append(segment)
    kind = parsed["playlist_type"]
    return Playlist(url, segments, parsed["is_endlist"] or kind == "vod", first_number > 1 and not kind, dict(imports))


def _plausible(moment: datetime | None) -> datetime | None:
    """An encoder that was never told the time starts at 1970."""
    if moment is None or not 2000 < moment.year < 2200:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def _byte_range(url: str, stated: str | None, follows: int, key: Key | None) -> ByteRange:
    if not stated:
        return ByteRange(url, key=key)
    length, _, first = stated.strip('"').partition("@")
    if not length.isdecimal() or not (first or "0").isdecimal():
        raise PermanentError("bad_playlist", "The HLS playlist has a byte range that cannot be read.")
    return ByteRange(url, int(first) if first else follows, int(length), key)
