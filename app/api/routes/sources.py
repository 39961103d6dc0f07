"""The places that are watched, and the coverage value."""

import asyncio

from fastapi import Request

from app.api.routing import Router
from app.commands import sources

_TEXT = {"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}}}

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
