"""How a file of each format starts. Each is long enough not to occur in sound by chance."""

import re

from app.media.extents.extent import Bytes

SIGNATURES = {
    kind: re.compile(pattern, re.DOTALL)
    for kind, pattern in {
        "wav": rb"R(?:IFF|F64)....WAVE",
        "w64": rb"riff\x2e\x91\xcf\x11\xa5\xd6\x28\xdb",
        "aiff": rb"FORM....AIF[FC]",
        "caf": rb"caff\0\x01\0\0desc",
        "flac": rb"fLaC[\0\x80]\0\0\x22",
        "ogg": rb"OggS\0\x02\0{8}",
        "mp4": rb"\0\0..ftyp",
        "matroska": rb"\x1a\x45\xdf\xa3.{1,48}?\x42\x82.{1,8}?(?:webm|matroska)",
        "avi": rb"RIFF....AVI ",
        "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11\xa6\xd9",
        "flv": rb"FLV\x01.\0\0\0\x09\0\0\0\0",
        "mp3": rb"\xff[\xe0-\xff]..\0{9,32}(?:Xing|Info)",
    }.items()
}


def kind_at(data: Bytes, at: int) -> str | None:
    return next((kind for kind, signature in SIGNATURES.items() if signature.match(data, at)), None)


def next_of_kind(data: Bytes, kind: str, start: int) -> int:
    """Or the end, if there is none."""
    found = SIGNATURES[kind].search(data, start)
    return found.start() if found else len(data)
