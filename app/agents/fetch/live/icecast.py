"""Follows an endless response of MP3, AAC or Ogg, as Icecast serves, in runs that end where a frame does."""

import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from app.adapters.web.client import Web
from app.adapters.web.cookies import Cookies
from app.agents.fetch.live.writer import Run
from app.errors import JobError, TransientError
from app.models.ids import digest
from app.models.messages import Stream, StreamPosition

_RUN_S = 2.5
_LONGEST_RUN_BYTES = 500_000
_TELLING_BYTES = 1024  # Enough to know a place in the stream by.
_MPEG_FRAME = re.compile(rb"\xff[\xf1\xf9\xfa\xfb\xf2\xf3\xfc\xfd\xe2\xe3]")
_OGG_PAGE, _OGG_FIXED_BYTES, _BEGINS_STREAM = b"OggS", 27, 2


class _Framer:
    """Parts bytes as they come into sound that ends on a frame, and the Ogg header that it needs."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        self._header = b""
        self._is_in_header = False

    def take(self) -> list[tuple[bytes, bytes]]:
        if self._header or self.buffer.startswith(_OGG_PAGE):
            return self._take_pages()
        frames = list(_MPEG_FRAME.finditer(self.buffer, max(0, len(self.buffer) - 4096)))
        end = frames[-1].start() if frames else len(self.buffer)
        data = bytes(self.buffer[:end])
        del self.buffer[:end]
        return [(b"", data)] if data else []

    def _take_pages(self) -> list[tuple[bytes, bytes]]:
        """A new track starts a new header, whose pages have no granule position above zero."""
        taken: dict[bytes, bytes] = {}
        while page := self._next_page():
            if page[5] & _BEGINS_STREAM and not self._is_in_header:
                self._header, self._is_in_header = b"", True
            self._is_in_header &= int.from_bytes(page[6:14], "little", signed=True) <= 0
            if self._is_in_header and len(self._header) < _LONGEST_RUN_BYTES:
                self._header += page
            else:
                taken[self._header] = taken.get(self._header, b"") + page
        return list(taken.items())

    def _next_page(self) -> bytes:
        start = self.buffer.find(_OGG_PAGE)
        del self.buffer[: start if start >= 0 else -len(_OGG_PAGE)]
        if len(self.buffer) < _OGG_FIXED_BYTES:
            return b""
        table_end = _OGG_FIXED_BYTES + self.buffer[_OGG_FIXED_BYTES - 1]
        end = table_end + sum(self.buffer[_OGG_FIXED_BYTES:table_end])
        if len(self.buffer) < end:
            return b""
        page = bytes(self.buffer[:end])
        del self.buffer[:end]
        return page


async def _framed(chunks: AsyncIterator[bytes]) -> AsyncGenerator[tuple[bytes, bytes]]:
    """Every few seconds. What came before a connection broke is given too."""
    framer, taken_at, failure = _Framer(), time.monotonic(), None
    try:
        async for chunk in chunks:
            framer.buffer += chunk
            if time.monotonic() - taken_at >= _RUN_S or len(framer.buffer) >= _LONGEST_RUN_BYTES:
                for framed in framer.take():
                    yield framed
                taken_at = time.monotonic()
    except JobError as error:
        failure = error
    for framed in framer.take():
        yield framed
    if failure:
        raise failure


class IcecastFollower:
    """`tail` is the end of what is stored. `received` came before the stream was known for one, and is not."""

    def __init__(self, position: StreamPosition | None, tail: bytes, received: bytes = b"") -> None:
        self._position = position
        self._tail = tail[-_TELLING_BYTES:]
        self._received = _Framer()
        self._received.buffer += received

    async def runs(self, stream: Stream, web: Web, cookies: Cookies) -> AsyncGenerator[Run | None]:
        """It returns only if the response proves to be a file, all of which has been read."""
        headers = stream.headers | {"Accept-Encoding": "identity"}
        async with (
            web.open(stream.url, headers, robots=stream.obeys_robots, cookies=cookies) as response,
            aclosing(_framed(web.chunks(response))) as framed,
        ):
            for header, data in self._received.take():
                yield self._run(header, data, 0.0)
            to_skip, is_file = None, False
            async for header, data in framed:
                missed_s: float | None = 0.0
                if to_skip is None:
                    to_skip, is_file = self._overlap(data)
                    missed_s = 0.0 if to_skip or self._position is None else None
                new, to_skip = data[to_skip:], max(0, to_skip - len(data))
                yield self._run(header, new, missed_s) if new else None
        if not is_file:
            raise TransientError("cut_short", f"{response.url.host} closed the stream.")

    def _overlap(self, data: bytes) -> tuple[int, bool]:
        """How many of a new connection's bytes we have, and whether it starts where the first did.

        A server sends a new listener the last few seconds at once, so a short break loses nothing.
        """
        if self._position and self._position.name and self._position.name == _name(data):
            return self._position.sequence, True
        at = data.find(self._tail) if self._tail else -1
        return (at + len(self._tail) if at >= 0 else 0), False

    def _run(self, header: bytes, data: bytes, missed_s: float | None) -> Run:
        before = self._position or StreamPosition(sequence=0, name=_name(data))
        self._position = before.model_copy(update={"sequence": before.sequence + len(data)})
        self._tail = (self._tail + data)[-_TELLING_BYTES:]
        return Run(header, data, self._position, missed_s, is_splice=missed_s is None)


def _name(first_data: bytes) -> str:
    """Empty for silence, which any connection may start with."""
    start = first_data[: 4 * _TELLING_BYTES]
    return digest(start, length=12) if len(set(start)) > 100 else ""
