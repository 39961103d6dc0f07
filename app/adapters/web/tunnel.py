"""A forward proxy on loopback that puts the guard in front of a library with its own networking, such as yt-dlp."""

import asyncio
import base64
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from urllib.parse import unquote, urlsplit

from app.adapters.limits import Rate
from app.adapters.web.guard import Guard, connect_to_any
from app.errors import JobError, PermanentError

_MAX_BYTES = 100_000_000  # Pages and metadata only; the media itself comes through our own client.


class Tunnel:
    def __init__(self, guard: Guard, bandwidth: Rate, outbound_proxy: str) -> None:
        self._guard = guard
        self._bandwidth = bandwidth
        self._outbound = urlsplit(outbound_proxy) if outbound_proxy else None
        self._relayed = 0
        self._connections: set[asyncio.Task[None]] = set()
        self.refusal: JobError | None = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[str]:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._connections.add(asyncio.create_task(self._serve(reader, writer)))

        with closing(await asyncio.start_server(accept, "127.0.0.1", 0)) as server:
            try:
                yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            finally:
                for connection in self._connections:
                    connection.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            head = await reader.readuntil(b"\r\n\r\n")
            request_line, *headers = head.decode("latin-1").split("\r\n")[:-2]
            try:
                far_reader, far_writer = await self._connect(request_line, headers, writer)
            except JobError as error:
                self.refusal = error
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                return
            with closing(far_writer):
                sending = asyncio.create_task(self._relay(reader, far_writer))
                try:
                    await self._relay(far_reader, writer)
                finally:
                    sending.cancel()

    async def _connect(
        self, request_line: str, headers: list[str], client: asyncio.StreamWriter
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        method, target, _ = request_line.split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if method != "CONNECT" and url.scheme != "http":
            raise PermanentError("bad_address", "It leads to an address that is not http or https.")
        port = url.port or 80
        addresses = await self._guard.addresses(url.hostname or "", port)
        # One request a connection, or a second could go to a host that was never checked.
        headers = [line for line in headers if not line.lower().startswith(("connection:", "proxy-"))]
        if method != "CONNECT":
            headers.append("Connection: close")
        if proxy := self._outbound:
            tls = True if proxy.scheme == "https" else None
            far_reader, far_writer = await asyncio.open_connection(proxy.hostname, proxy.port or 80, ssl=tls)
            if proxy.username:
                login = unquote(f"{proxy.username}:{proxy.password}")
                headers.append(f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}")
        else:
            far_reader, far_writer = await connect_to_any(addresses, partial(asyncio.open_connection, port=port))
            if method == "CONNECT":
                client.write(b"HTTP/1.1 200 OK\r\n\r\n")
                return far_reader, far_writer
            path = url._replace(scheme="", netloc="").geturl() or "/"
            request_line = f"{method} {path} HTTP/1.1"
        far_writer.write("\r\n".join([request_line, *headers, "", ""]).encode("latin-1"))
        return far_reader, far_writer

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while self._relayed < _MAX_BYTES and (chunk := await reader.read(65536)):
                self._relayed += len(chunk)
                await self._bandwidth.wait(len(chunk))
                writer.write(chunk)
                await writer.drain()
