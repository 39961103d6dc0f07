"""Answers that are saved as files."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from urllib.parse import quote

from anyascii import anyascii
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

EXPORT_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson"}
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f"*/:<>?\\|%;\u202a-\u202e\u2066-\u2069\ud800-\udfff]')
_LONGEST_NAME_BYTES = 160


def named(title: str | None, ending: str, *, inline: bool = False) -> dict[str, str]:
    """The header that gives a file a name which every system allows. `ending` has its dot, and is never cut."""

    def allowed(text: str) -> str:
        short = _NOT_IN_A_NAME.sub(" ", text).encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
        return (" ".join(short.split()).strip(". ") or "saidwhen") + ending

    name = allowed(title or "")
    plain = allowed(anyascii(name.removesuffix(ending)))
    extended = "" if name == plain else f"; filename*=UTF-8''{quote(name)}"
    return {"Content-Disposition": f'{"inline" if inline else "attachment"}; filename="{plain}"{extended}'}


class Download(StreamingResponse):
    """It calls `close` however it ends, even if the client has gone."""

    def __init__(
        self,
        content: AsyncIterator[bytes],
        media_type: str,
        headers: Mapping[str, str],
        close: Callable[[], Awaitable[object]],
    ) -> None:
        super().__init__(content, headers=headers, media_type=media_type)
        self._close = close

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await self._close()
