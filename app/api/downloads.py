"""Answers that are saved as files."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing
from typing import Self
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
    """Its content is closed however it ends, even if the client has gone."""

    _content: AsyncGenerator[bytes]

    @classmethod
    async def begun(cls, content: AsyncGenerator[bytes], media_type: str, headers: Mapping[str, str]) -> Self:
        """It takes the first piece at once, so that a refusal is an error status and not a broken stream."""
        first = await anext(content)

        async def pieces() -> AsyncIterator[bytes]:
            yield first
            async for piece in content:
                yield piece

        download = cls(pieces(), headers=headers, media_type=media_type)
        download._content = content
        return download

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._content):
            await super().__call__(scope, receive, send)
