"""IDs. The same thing always gets the same one, on any machine."""

import hashlib
import re
from urllib.parse import urlsplit, urlunsplit

ID_PATTERN = "^[0-9a-f]{20}$"
PEERTUBE_WATCH_PATH = re.compile(r"/(?:w|videos/watch|videos/embed)/([0-9a-f-]{36}|[0-9A-Za-z]{22})$")
_YOUTUBE_VIDEO = re.compile(
    r"https?://(?:youtu\.be/|(?:\w+\.)?youtube(?:-nocookie)?\.com/(?:shorts/|live/|embed/|watch\?(?:[^#]*&)?v=))([\w-]{11})"
)


def digest(*parts: object, length: int = 20) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:length]


def upload_id(sha256: str) -> str:
    return sha256[:20]


def canonical_url(url: str) -> str:
    """YouTube has many addresses for one video."""
    video = _YOUTUBE_VIDEO.match(url)
    return f"https://www.youtube.com/watch?v={video[1]}" if video else url


def is_covered(video_id: str, coverage: float) -> bool:
    """IDs are uniform hashes, so a higher coverage takes everything that a lower one does."""
    return int(video_id[:8], 16) < coverage * 2**32


def address_id(url: str) -> str:
    """Addresses that differ only in scheme, letter case of the host, credentials or fragment name the same thing."""
    parts = urlsplit(canonical_url(url))
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return digest(urlunsplit(("", host, parts.path or "/", parts.query, "")))
