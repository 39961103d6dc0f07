"""The places that are watched, the coverage value, and where hubs confirm subscriptions and push new entries."""

import asyncio
from typing import Annotated

from fastapi import Header, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse

from app.api.routing import Router
from app.commands import sources
from app.commands.backend import Backend
from app.models.messages import Push
from app.runtime.logs import log

_TEXT = {"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}}}

hubs = Router(prefix="/websub/{source_id}/{token}", include_in_schema=False)
router = Router(prefix="/v1", tags=["sources"])
router.post("/sources", status_code=201)(sources.add_source)
router.get("/sources")(sources.list_sources)
router.get("/sources/{source_id}")(sources.get_source)
router.patch("/sources/{source_id}")(sources.change_source)
router.delete("/sources/{source_id}", status_code=204)(sources.remove_source)
router.get("/coverage")(sources.get_coverage)
router.put("/coverage")(sources.set_coverage)


@router.post("/sources/lists", openapi_extra=_TEXT)
async def read_list(request: Request) -> sources.ListedSources:
    """The addresses in an OPML file, a YouTube Takeout CSV or any list. Nothing is added: send each to /v1/sources."""
    return await asyncio.to_thread(sources.read_list, await request.body())


@hubs.get("")
async def confirm(
    source_id: str,
    token: str,
    backend: Backend,
    mode: Annotated[str, Query(alias="hub.mode")],
    topic: Annotated[str, Query(alias="hub.topic")],
    challenge: Annotated[str, Query(alias="hub.challenge")] = "",
    lease_s: Annotated[int, Query(alias="hub.lease_seconds", ge=1, lt=2**31)] = 86400,
) -> Response:
    if await backend.websub.was_asked_for(source_id, token, topic):
        is_watched = await sources.watched_source(backend, source_id) is not None
        if mode == "subscribe" and is_watched:
            await backend.services.topics.publish(Push(source_id=source_id, lease_s=lease_s))
            return PlainTextResponse(challenge)
        if mode == "denied" or (mode == "unsubscribe" and not is_watched):
            return PlainTextResponse(challenge)
    raise HTTPException(404, "No such subscription was asked for.")


@hubs.post("")
async def receive(
    source_id: str, request: Request, backend: Backend, x_hub_signature: Annotated[str, Header()] = ""
) -> Response:
    body = await request.body()
    if not await backend.websub.is_signed(source_id, body, x_hub_signature):
        log.warning("ignored a push with a bad signature")
    elif await sources.watched_source(backend, source_id) is None:
        raise HTTPException(410, "That source is no longer watched.")
    else:
        await backend.services.topics.publish(Push(source_id=source_id, body=body))
    return Response(status_code=202)
