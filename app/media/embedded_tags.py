"""Tags that lie inside a track's own data, where a new container would not shed them."""

import mmap
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av

_ID3V1_BYTES = 128
_APE_FOOTER_BYTES = 32
ID3V2_HEADER = re.compile(rb"ID3[\x02-\x04]\x00.([\x00-\x7f]{4})", re.DOTALL)
_MP3_SYNC = re.compile(rb"\xff[\xe0-\xff]")
_EMPTY_VORBIS_COMMENTS = b"\x03vorbis" + bytes(8) + b"\x01"
_OGG_HEADERS = (b"OpusHead", b"OpusTags", b"\x01vorbis", b"\x03vorbis", b"\x05vorbis")
_START_CODE = b"\0\0\1"
_SEI_USER_DATA = 5
_SEI_HEADER = re.compile(rb"(\xff*[^\xff])(\xff*[^\xff])")  # A type and a size, each the sum of its bytes.


def after_id3(data: bytes | mmap.mmap, at: int) -> int:
    """Where an ID3v2 tag that starts there ends, which may be past the data. Each byte of its size has seven bits."""
    tag = ID3V2_HEADER.match(data, at)
    if tag is None:
        return at
    return tag.end() + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[1])))


def start_of_last_tags(data: mmap.mmap, end: int) -> int:
    """APE and ID3v1 tags are found from the end."""
    if data[max(0, end - _ID3V1_BYTES) : end].startswith(b"TAG"):
        end -= _ID3V1_BYTES
    footer = data[max(0, end - _APE_FOOTER_BYTES) : end]
    if footer.startswith(b"APETAGEX"):
        has_header = footer[23:24] >= b"\x80"
        end -= int.from_bytes(footer[12:16], "little") + has_header * _APE_FOOTER_BYTES
    return end


def end_of_sound(path: Path) -> int:
    """A demuxer may pass on the tags that end a file within its last packets."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return start_of_last_tags(data, len(data))


def only_mp3_frames(packets: Iterable["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
    """Joined MP3s have tags among their packets. A picture in a tag can look like frames, so its bytes are counted."""
    tag_bytes_left = 0
    for packet in packets:
        data = bytes(packet)
        if tag_bytes_left <= 0 and _MP3_SYNC.match(data):
            yield packet
            continue
        if header := ID3V2_HEADER.search(data, max(0, tag_bytes_left)):
            tag_bytes_left = after_id3(data, header.start())
        tag_bytes_left -= len(data)


def starts_ogg_link(packet: "av.Packet[Any]", data: bytes) -> bool:
    """Each link of a chained Ogg file has headers of its own, comments among them."""
    return data.startswith(_OGG_HEADERS) or packet.has_sidedata("new_extradata")


def without_vorbis_comments(extradata: bytes) -> bytes:
    """Vorbis has three headers: a count and two sizes, then identification, comments and setup."""
    if extradata[:2] != b"\x02\x1e":
        raise ValueError("These are not the headers of Vorbis.")
    size_end = len(extradata) - len(extradata[2:].lstrip(b"\xff")) + 1  # A size goes on while its bytes are 255.
    comments_start = size_end + extradata[1]
    comments_end = comments_start + sum(extradata[2:size_end])
    sizes = extradata[:2] + bytes([len(_EMPTY_VORBIS_COMMENTS)])
    return sizes + extradata[size_end:comments_start] + _EMPTY_VORBIS_COMMENTS + extradata[comments_end:]


def without_user_data(frame: bytes, codec: str, extradata: bytes) -> bytes:
    """A frame of H.264 or HEVC without the SEI units in which camcorders and drones write their position."""
    if extradata[:1] in (b"", b"\0"):  # A broadcast marks where each unit starts, and gives no lengths.
        units = (unit for unit in frame.split(_START_CODE)[1:] if unit)
        return b"".join(_START_CODE + unit for unit in units if _SEI_USER_DATA not in _sei_types(unit, codec))
    place = 4 if codec == "h264" else 21
    if extradata[:1] != b"\x01" or len(extradata) <= place:
        raise ValueError("The picture's units have no lengths.")
    length_bytes = (extradata[place] & 3) + 1
    kept = bytearray()
    position = 0
    while position + length_bytes < len(frame):
        start = position + length_bytes
        end = start + int.from_bytes(frame[position:start])
        if end > start and _SEI_USER_DATA not in _sei_types(frame[start:end], codec):
            kept += frame[position:end]
        position = end
    return bytes(kept)


def _sei_types(unit: bytes, codec: str) -> Iterator[int]:
    is_sei = unit[0] & 31 == 6 if codec == "h264" else unit[0] >> 1 in (39, 40)
    if is_sei:
        messages = unit[1 if codec == "h264" else 2 :].replace(b"\0\0\3", b"\0\0")
        position = 0
        while header := _SEI_HEADER.match(messages, position):
            yield sum(header[1])
            position = header.end() + sum(header[2])
