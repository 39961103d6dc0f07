"""IDs. The same thing always gets the same one, on any machine."""

import hashlib
from urllib.parse import urlsplit, urlunsplit

ID_PATTERN = "^[0-9a-f]{20}$"


def digest(*parts: object, length: int = 20) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:length]


def upload_id(sha256: str) -> str:
    return sha256[:20]


def address_id(url: str) -> str:
    """Addresses that differ only in scheme, letter case of the host, credentials or fragment name the same thing."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return digest(urlunsplit(("", host, parts.path or "/", parts.query, "")))
