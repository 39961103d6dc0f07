"""MCP over standard input and output, for assistants that start a program."""

import asyncio
from importlib.metadata import version
from typing import Any

from app.cli.client import ApiError, api_address, call


def mcp() -> None:
    """Serve the API's read-only MCP tools on standard input and output, for a desktop assistant."""
    asyncio.run(_relay())


async def _relay() -> None:
    import httpx2
    from mcp import Client, MCPError
    from mcp.client.streamable_http import streamable_http_client
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server
    from mcp.types import INTERNAL_ERROR

    url, headers = api_address()

    async def ask(method: str, *arguments: object) -> Any:
        """Each on a connection of its own, so that the API may restart in between."""
        direct = {"all://127.0.0.1": None, "all://localhost": None}
        try:
            async with (
                httpx2.AsyncClient(headers=headers, timeout=120, mounts=direct) as http,
                Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
            ):
                return await getattr(client, method)(*arguments)
        except Exception as error:
            raise MCPError(INTERNAL_ERROR, await asyncio.to_thread(_why, error)) from error

    server: Server[Any] = Server(
        "saidwhen",
        version=version("saidwhen"),
        on_list_tools=lambda _context, _params: ask("list_tools"),
        on_call_tool=lambda _context, params: ask("call_tool", params.name, params.arguments),
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _why(error: Exception) -> str:
    """A plain call says what is wrong with the address or the key."""
    try:
        call("GET", "/v1/videos", params={"limit": 1})
    except ApiError as refusal:
        return str(refusal)
    return f"saidwhen did not answer: {error}"
