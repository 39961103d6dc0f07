"""Where hubs confirm subscriptions and push new entries."""

from typing import Annotated

from fastapi import Header, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse

from app.api.routing import Router
from app.commands.backend import Backend
from app.commands.sources import watched_source
from app.models.messages import Push
from app.runtime.logs import log

router = Router(prefix="/websub/{source_id}/{token}", include_in_schema=False)


@router.get("")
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
        is_watched = await watched_source(backend, source_id) is not None
        if mode == "subscribe" and is_watched:
            await backend.services.topics.publish(Push(source_id=source_id, lease_s=lease_s))
            return PlainTextResponse(challenge)
        if mode == "denied" or (mode == "unsubscribe" and not is_watched):
            return PlainTextResponse(challenge)
    raise HTTPException(404, "No such subscription was asked for.")


@router.post("")
async def receive(
    source_id: str, request: Request, backend: Backend, x_hub_signature: Annotated[str, Header()] = ""
) -> Response:
    body = await request.body()
    if not await backend.websub.is_signed(source_id, body, x_hub_signature):
        log.warning("ignored a push with a bad signature")
    elif await watched_source(backend, source_id) is None:
        raise HTTPException(410, "That source is no longer watched.")
    else:
        await backend.services.topics.publish(Push(source_id=source_id, body=body))
    return Response(status_code=202)
