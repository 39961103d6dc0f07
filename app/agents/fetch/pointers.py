"""Plain playlists, M3U and PLS, which only name other addresses."""

import re
from urllib.parse import urlsplit

from app.models.text import linked_url

MAX_POINTER_BYTES = 1_000_000
_PLS_ENTRY = re.compile(r"(?i)\s*File\d+\s*=(.*)")


def pointed_to(body: bytes, url: str) -> list[str] | None:
    """None if it is no such playlist. An M3U need have no first line that says so."""
    text = body.decode("utf-8-sig", errors="replace").strip()
    is_named_so = urlsplit(url).path.lower().endswith((".m3u", ".m3u8", ".pls", ".ram"))
    says_so = text.lower().startswith(("#extm3u", "#extinf", "[playlist]", "http://", "https://"))
    if not (says_so or is_named_so) or text.startswith("<") or "\0" in text or "#EXT-X-" in text:
        return None
    lines = text.splitlines()
    if text.lower().startswith("[playlist]"):
        lines = [entry[1] for entry in map(_PLS_ENTRY.match, lines) if entry]
    names = [line.strip().replace("\\", "/").replace(" ", "%20") for line in lines]
    return list(dict.fromkeys(filter(None, (linked_url(url, name) for name in names if not name.startswith("#")))))
