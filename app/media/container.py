"""Opens untrusted media so that it can reach neither files nor the network, and no picture in it is decoded unasked."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import av
from av.codec.codec import UnknownCodecError
from av.container import InputContainer

from app.errors import PermanentError
from app.media.extents.extent import WHOLE, Extent, ExtentReader

# Playlist formats, hls and concat, are left out: they name other files.
_CONTENT_TYPES = {
    "mov": "video/mp4",
    "matroska": "video/webm",
    "mpegts": "video/mp2t",
    "mpeg": "video/mpeg",
    "avi": "video/x-msvideo",
    "flv": "video/x-flv",
    "asf": "video/x-ms-asf",
    "mxf": "application/mxf",
    "ogg": "audio/ogg",
    "mp3": "audio/mpeg",
    "aac": "audio/aac",
    "ac3": "audio/ac3",
    "eac3": "audio/eac3",
    "wav": "audio/wav",
    "w64": "audio/x-w64",
    "aiff": "audio/aiff",
    "caf": "audio/x-caf",
    "flac": "audio/flac",
    "amr": "audio/amr",
    "gif": "image/gif",
}
_ENDINGS = {"mov": "mp4", "matroska": "webm", "mpegts": "ts", "mpeg": "mpg", "asf": "wmv"}  # Or the format's name.


@cache
def _guards() -> dict[str, str]:
    # Opening a file decodes a frame of each stream, however large. `max_pixels` does not reach the streams that
    # appear after the header, as in FLV and MPEG, so only sound may be decoded then.
    return {
        "format_whitelist": ",".join(_CONTENT_TYPES),
        "protocol_whitelist": "none",
        "codec_whitelist": ",".join(_sound_decoders()),
    }


def _sound_decoders() -> Iterator[str]:
    for name in av.codecs_available:
        with suppress(UnknownCodecError):  # It is only an encoder.
            if av.Codec(name, "r").type == "audio":
                yield name


@contextmanager
def open_media(path: Path, extent: Extent = WHOLE) -> Iterator[InputContainer]:
    with path.open("rb") as file:
        source = file if extent == WHOLE else ExtentReader(file, extent)
        try:
            container = av.open(source, "r", container_options=_guards(), metadata_errors="ignore")
        except (av.FFmpegError, OSError) as error:
            raise PermanentError("not_media", _why_not_media(path)) from error
        with container:
            if not container.streams.audio and not container.streams.video:
                raise PermanentError("not_media", "The file has neither sound nor picture.")
            yield container


def content_type(container: InputContainer) -> str:
    return _CONTENT_TYPES[container.format.name.partition(",")[0]]


def file_ending(content_type: str) -> str:
    name = next((name for name, known in _CONTENT_TYPES.items() if known == content_type), None)
    return "." + _ENDINGS.get(name, name) if name else ""


def _why_not_media(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(512)
    if not start:
        return "The file is empty."
    if b"<html" in start.lower() or b"<!doctype html" in start.lower():
        return "The file is a web page, not audio or video."
    if start[4:8] == b"ftyp":
        return "The MP4 file is damaged or cut short: its index cannot be read."
    return "The file is not audio or video in a known format, or is damaged at its start."
