"""For operators: status, dead letters and long operations."""

from typing import Annotated, Any, Literal

from fastapi import Header, HTTPException, Query, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from app.api.routing import Router
from app.commands import dead_letters, operations
from app.commands.backend import Backend
from app.operations.dead_letters import Outcome
from app.operations.reindex import Rebuilt
from app.operations.replay import Plan

Prefer = Annotated[str, Header(description="With respond-async, the answer is a 202 with the operation.")]
_OR_ACCEPTED: dict[int | str, dict[str, Any]] = {202: {"model": operations.OperationStatus}}

router = Router(prefix="/v1", tags=["operations"])
router.get("/status")(operations.get_status)
router.get("/quality")(operations.get_quality)
router.get("/doctor")(operations.doctor)
router.get("/operations")(operations.list_operations)
router.get("/operations/{operation_id}")(operations.get_operation)
router.delete("/operations/{operation_id}")(operations.cancel_operation)
router.get("/dead-letters/{letter_id}")(dead_letters.show_dead_letter)


class Caller(BaseModel):
    role: Literal["read", "write", "admin"]
    has_key: bool  # False on a server that has no keys.


@router.get("/key")
async def check_key(request: Request, backend: Backend) -> Caller:
    """The role of the key that was sent, or 401."""
    config = backend.settings.api
    has_key = bool(config.read_keys or config.write_keys or config.admin_keys)
    return Caller(role=request.state.role.name.lower(), has_key=has_key)


async def _result(backend: Backend, prefer: str, kind: str, request: BaseModel | None = None) -> JSONResponse:
    """The operation goes on whether or not the client waits."""
    operation = await operations.start(backend, kind, request)
    headers = {"Location": f"/v1/operations/{operation.id}"}
    if "respond-async" in prefer.lower():
        return JSONResponse(operation.model_dump(mode="json"), 202, headers)
    operation = await operations.ended(backend, operation)
    if operation.state == "cancelled":
        raise HTTPException(409, "The operation was cancelled.", headers)
    if operation.state == "failed":
        raise HTTPException(500, f"The operation failed. {operation.error}", headers)
    return JSONResponse(operation.result, headers=headers)


@router.post("/replays", response_model=Plan, responses=_OR_ACCEPTED)
async def replay(asked: operations.ReplayRequest, backend: Backend, prefer: Prefer = "") -> JSONResponse:
    """The plan for running a stage again. It acts only with `execute`, and then says what changed."""
    return await _result(backend, prefer, "replay", asked.scope())


@router.post("/reindex", response_model=Rebuilt, responses=_OR_ACCEPTED)
async def reindex(backend: Backend, prefer: Prefer = "") -> JSONResponse:
    """Build a new index from the store and switch to it. Search stays up. Two run in turn."""
    return await _result(backend, prefer, "reindex")


@router.get("/dead-letters")
async def list_dead_letters(which: Annotated[dead_letters.Listing, Query()], backend: Backend) -> dead_letters.Letters:
    """Those that are still open, grouped by stage and cause, and the newest `limit` of them."""
    return await dead_letters.list_dead_letters(which, backend)


@router.post("/dead-letters/redrive", response_model=Outcome, responses=_OR_ACCEPTED)
async def redrive_dead_letters(asked: dead_letters.Redrive, backend: Backend, prefer: Prefer = "") -> JSONResponse:
    """Send the letters that are open now back to their stage. One that has come back three times needs `force`."""
    return await _result(backend, prefer, "redrive", asked.action())


@router.post("/dead-letters/discard", response_model=Outcome, responses=_OR_ACCEPTED)
async def discard_dead_letters(asked: dead_letters.Discard, backend: Backend, prefer: Prefer = "") -> JSONResponse:
    """Close letters without running them. Their videos stay failed."""
    return await _result(backend, prefer, "discard", asked.action())
