"""What the caller's key may do."""

from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from app.api.backend import BackendDep

router = APIRouter(prefix="/v1", tags=["operations"])


class Caller(BaseModel):
    role: Literal["read", "write", "admin"]
    has_key: bool  # False on a server that has no keys.


@router.get("/key")
async def check_key(request: Request, backend: BackendDep) -> Caller:
    """The role of the key that was sent, or 401."""
    config = backend.settings.api
    has_key = bool(config.read_keys or config.write_keys or config.admin_keys)
    return Caller(role=request.state.role.name.lower(), has_key=has_key)
