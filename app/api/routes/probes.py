"""Health, readiness and metrics. Under `up` they speak for the workers too."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

import httpx
from fastapi import HTTPException, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from app.api.problems import problem
from app.api.routing import Router
from app.commands.backend import Backend
from app.operations.kinds import KINDS
from app.operations.store import has_ended

router = Router(tags=["operations"])


async def _ask_workers(backend: Backend, path: str) -> dict[str, str | None]:
    """By stage, what each answered, if it answered 200. A worker's address ends in #stage."""

    async def ask(client: httpx.AsyncClient, url: str) -> str | None:
        with suppress(httpx.HTTPError):
            return (await client.get(url.partition("#")[0] + path)).raise_for_status().text
        return None

    urls = backend.settings.api.worker_urls
    # Loopback HTTP needs no certificates loaded.
    async with httpx.AsyncClient(trust_env=False, timeout=3, verify=False) as client:
        answers = await asyncio.gather(*(ask(client, url) for url in urls))
    return {url.rpartition("#")[2]: answer for url, answer in zip(urls, answers, strict=True)}


@router.get("/healthz", response_class=PlainTextResponse)
async def alive() -> str:
    """200 while the process answers."""
    return "ok\n"


@router.get("/readyz", response_class=PlainTextResponse)
async def ready(backend: Backend) -> Response:
    """200 once the API has started and, under `up`, every stage is working, the data is ready and search answers."""
    if backend.settings.api.worker_urls:
        answers = await _ask_workers(backend, "/readyz")
        if idle := [stage for stage, answer in answers.items() if answer is None]:
            raise HTTPException(503, f"Not working yet: {', '.join(idle)}.")
        for operation in await backend.operations.latest():
            if not KINDS[operation.kind].cancellable and not has_ended(operation):
                return problem(503, f"The {operation.kind} is still running.", operation=operation.id)
        await backend.index.get("0")
    return PlainTextResponse("ok\n")


class _Merged(Collector):
    def __init__(self, texts: dict[str, str | None]) -> None:
        self._texts = texts

    def collect(self) -> Iterable[Metric]:
        merged: dict[str, Metric] = {}
        for process, text in self._texts.items():
            for family in text_string_to_metric_families(text or ""):
                samples = [sample._replace(labels={**sample.labels, "process": process}) for sample in family.samples]
                whole = merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                whole.samples += samples
        return merged.values()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(backend: Backend) -> Response:
    """Prometheus metrics."""
    text = generate_latest()
    if backend.settings.api.worker_urls:
        text = generate_latest(_Merged({"api": text.decode(), **await _ask_workers(backend, "/metrics")}))
    return Response(text, media_type=CONTENT_TYPE_LATEST)
