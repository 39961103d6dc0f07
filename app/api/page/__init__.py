"""The web page and the API reference: static files, with no build step and nothing from other hosts."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

FOLDER = Path(__file__).parent / "static"
router = APIRouter(include_in_schema=False)
_ALWAYS_CHECK = {"Cache-Control": "no-cache"}  # Or a browser would mix the modules of two releases.


class Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_ALWAYS_CHECK)
        return response


@router.get("/")
async def page() -> FileResponse:
    return FileResponse(FOLDER / "index.html", headers=_ALWAYS_CHECK)


@router.get("/docs")
async def reference() -> FileResponse:
    return FileResponse(FOLDER / "reference.html", headers=_ALWAYS_CHECK)
