"""Bytes from an address into a file: counted, and resumed by range when the connection breaks."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import BinaryIO

import httpx

from app.adapters.web.client import Web
from app.adapters.web.cookies import Cookies
from app.agents.fetch.watch_page import Located
from app.errors import PermanentError, TransientError
from app.models.addresses import with_login
from app.models.messages import Stream

MAX_TEXT_BYTES = 8_000_000
_MAX_RESUMES = 20
_CONTENT_RANGE = re.compile(r"bytes (\d{1,18})-\d+/(\d{1,18}|\*)")
_STREAMED_SOUND = re.compile(r"(audio|application)/(x-)?(mpeg|mp3|aacp?|ogg|opus)\b")
_NO_NAMES = ("", "no name", "unspecified name", "unnamed server")
_TRICKLE_S = 3
_FASTEST_STREAM_BYTES_PER_S = 50_000


@dataclass(eq=False)
class LiveStreamError(Exception):
    """It has no end to download to, and must be recorded."""

    stream: Stream
    received: bytes = b""  # Of an endless response, before it was known for one.
    located: Located = field(default_factory=lambda: Located([]))


def text_kind(start: bytes) -> str | None:
    """What a body that is not media is, from its first bytes, since Content-Type lies."""
    start = start[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"#EXTM3U"):
        return "playlist"
    return "page" if re.match(rb"<[!?a-zA-Z]", start) else None


@dataclass
class Downloader:
    """Everything for one video, under one limit of size."""

    web: Web
    max_bytes: float
    reserve: Callable[[int], None]  # Disk for that many bytes in all.
    headers: Mapping[str, str] = field(default_factory=dict)
    robots: bool = True
    origin: str = ""  # The address that led here. Its password goes with any other on the same server.
    cookies: Cookies = field(default_factory=Cookies)
    received_bytes: int = 0

    async def append(
        self,
        url: str,
        file: BinaryIO,
        first: int = 0,
        length: int | None = None,
        piece: int | None = None,
        *,
        may_be_endless: bool = False,
    ) -> str:
        """Writes the resource, or `length` bytes of it from `first`, and returns its address after redirects.

        `piece` asks for that many bytes a request, for hosts that throttle longer ones.
        """
        url = with_login(url, self.origin)
        transfer = _Transfer(file, file.tell(), first, length, self._count)
        resumes = 0
        while True:
            had = transfer.written
            headers = {**self.headers, **transfer.headers(piece)}
            try:
                async with self.web.open(url, headers, robots=self.robots, cookies=self.cookies) as response:
                    transfer.begin(response)
                    self._refuse_past(self.received_bytes + (transfer.total or 0) - transfer.written)
                    pace = _Pace(response) if may_be_endless and transfer.total is None else None
                    async for chunk in self.web.chunks(response):
                        if transfer.write(chunk):
                            break
                        if pace and pace.is_a_broadcasts(len(chunk)):
                            file.seek(0)
                            received = b"" if pace.is_icecast else file.read()
                            raise LiveStreamError(self.stream_at(url, is_hls=False), received, _station(response))
                if transfer.is_whole():
                    return str(response.url)
                if transfer.written <= had:
                    raise TransientError("cut_short", f"{response.url.host} sent less than it promised.")
            except TransientError as error:
                resumes += 1
                if error.cause not in ("cut_short", "stalled") or transfer.written <= had or resumes > _MAX_RESUMES:
                    raise

    def stream_at(self, url: str, *, is_hls: bool) -> Stream:
        headers, cookies = dict(self.headers), self.cookies.stored()
        return Stream(url=url, is_hls=is_hls, headers=headers, obeys_robots=self.robots, cookies=cookies)

    def _count(self, size_bytes: int) -> None:
        self.received_bytes += size_bytes
        self._refuse_past(self.received_bytes)

    def _refuse_past(self, size_bytes: int) -> None:
        if size_bytes > self.max_bytes:
            raise PermanentError("too_large", f"It is larger than the limit of {self.max_bytes / 1e6:g} MB.")
        self.reserve(size_bytes)


def _station(response: httpx.Response) -> Located:
    name = response.headers.get("icy-name", "")
    return Located([], title=None if name.lower() in _NO_NAMES else name)


class _Pace:
    """Of a response with no length. Icecast says what it is. Any other stream shows it by coming slowly."""

    def __init__(self, response: httpx.Response) -> None:
        self._is_sound = bool(_STREAMED_SOUND.match(response.headers.get("Content-Type", "").lower()))
        self.is_icecast = any(name.startswith(("icy-", "ice-")) for name in response.headers)
        self._started_at = time.monotonic()
        self._after_burst_bytes = 0

    def is_a_broadcasts(self, size_bytes: int) -> bool:
        after_burst_s = time.monotonic() - self._started_at - _TRICKLE_S
        if after_burst_s > 0:
            self._after_burst_bytes += size_bytes
        is_slow = after_burst_s >= _TRICKLE_S and self._after_burst_bytes < after_burst_s * _FASTEST_STREAM_BYTES_PER_S
        return self._is_sound and (self.is_icecast or (is_slow and after_burst_s < 3 * _TRICKLE_S))


@dataclass
class _Transfer:
    file: BinaryIO
    file_start: int
    first: int
    length: int | None
    count: Callable[[int], None]
    written: int = 0
    total: int | None = None
    validator: str | None = None
    _to_skip: int = 0
    _is_text: bool = False

    def headers(self, piece: int | None) -> dict[str, str]:
        headers = {"Accept-Encoding": "identity"}
        start = self.first + self.written
        wanted = self.length - self.written if self.length is not None else piece
        if start or wanted:
            headers["Range"] = f"bytes={start}-{start + wanted - 1 if wanted else ''}"
        return headers | ({"If-Range": self.validator} if self.validator and self.written else {})

    def begin(self, response: httpx.Response) -> None:
        span = None
        if response.status_code == 206:
            span = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
        size = span[2] if span else response.headers.get("Content-Length", "")
        plain = response.headers.get("Content-Encoding", "identity") == "identity"
        announced = int(size) if size.isdigit() and plain else None
        total = announced if self.length is None else self.length
        if span and (int(span[1]) != self.first + self.written or self.total not in (None, total)):
            raise TransientError("changed", f"{response.url.host} changed the file in the middle of the download.")
        if not span:  # The whole file: it has changed, or the host knows nothing of ranges.
            self.file.seek(self.file_start)
            self.file.truncate()
            self.count(-self.written)
            self.written, self._to_skip = 0, self.first
        etag = response.headers.get("ETag", "W/")
        self.validator = response.headers.get("Last-Modified") if etag.startswith("W/") else etag
        self.total = total

    def write(self, chunk: bytes) -> bool:
        """Returns whether that was the last that is wanted."""
        skipped = min(self._to_skip, len(chunk))
        self._to_skip -= skipped
        chunk = chunk[skipped:][: None if self.length is None else self.length - self.written]
        if not self.written:
            self._is_text = text_kind(chunk) is not None
        self.count(len(chunk))
        self.file.write(chunk)
        self.written += len(chunk)
        if self._is_text and self.written > MAX_TEXT_BYTES:
            raise PermanentError("not_media", "It is a very long text, not audio or video.")
        return self.written == self.length

    def is_whole(self) -> bool:
        return self.total is None or self.written >= self.total
