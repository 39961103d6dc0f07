"""The web page and the API reference: static files, with no build step and nothing from other hosts."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

FOLDER = Path(__file__).parent / "static"
router = APIRouter(include_in_schema=False)


@router.get("/")
async def page() -> FileResponse:
    return FileResponse(FOLDER / "index.html")


@router.get("/docs")
async def reference() -> FileResponse:
    return FileResponse(FOLDER / "reference.html")
