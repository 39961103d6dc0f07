"""The Model Context Protocol at /mcp. It keeps no session, so any API process can answer any request."""

import asyncio
import importlib

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from app.api.routing import backend_of


class Endpoint:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Its library is large, and most installations never use it.
        server = await asyncio.to_thread(importlib.import_module, "app.api.mcp.server")
        await backend_of(Request(scope))
        await server.answer(scope, receive, send)
