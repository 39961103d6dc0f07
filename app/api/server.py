"""The API as a process."""

import os
import tempfile
from importlib.metadata import version

import uvicorn
from fastapi import Depends, FastAPI
from prometheus_client import start_http_server
from starlette.routing import Route

from app.api import mcp, page
from app.api.access import Access, refuse_unprotected
from app.api.problems import DOCUMENTED, answer_errors_as_problems
from app.api.routes import alerts, backup, media, operations, probes, registry, search, sources, tracks, uploads, videos
from app.api.routing import refuse_unknown_parameters
from app.commands.backend import OpenIdentifier, open_backend
from app.runtime.services import wait_for_setup
from app.settings import Settings

# Longer than an ALB's or nginx's 60 s, or they would now and then reuse a connection as it closes, and answer 502.
KEEP_ALIVE_S = 75


def create_api(settings: Settings) -> FastAPI:
    api = FastAPI(
        title="saidwhen",
        version=version("saidwhen"),
        docs_url=None,
        redoc_url=None,
        responses=DOCUMENTED,
        dependencies=[Depends(refuse_unknown_parameters)],
    )
    for module in (search, uploads, videos, tracks, media, alerts, sources, operations, backup, registry, probes, page):
        api.include_router(module.router)
    api.include_router(sources.hubs)
    api.router.routes.append(Route("/mcp", mcp.Endpoint()))
    api.mount("/page", page.Files(directory=page.FOLDER))
    answer_errors_as_problems(api)
    api.add_middleware(Access, config=settings.api)
    return api


async def serve(settings: Settings, open_identifier: OpenIdentifier) -> None:
    refuse_unprotected(settings.api)
    await wait_for_setup(settings)
    api = create_api(settings)
    if settings.worker.port:
        start_http_server(settings.worker.port, settings.worker.host)
    async with open_backend(settings, open_identifier) as backend:
        api.state.backend = backend
        # Uploads are spooled there, not in a /tmp that may be memory.
        tempfile.tempdir = os.fspath(backend.scratch.root)
        api.openapi()  # Every request consults it, and the first must not wait for it to be made.
        config = uvicorn.Config(
            api,
            settings.api.host,
            settings.api.port,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=KEEP_ALIVE_S,
            timeout_graceful_shutdown=int(settings.worker.drain_s) or 1,
        )
        await uvicorn.Server(config).serve()
