"""How a request's parameters reach a command."""

import inspect
from collections import Counter
from collections.abc import Callable
from datetime import UTC, tzinfo
from functools import partial, update_wrapper
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from app.commands.backend import Backend
from app.commands.fields import BaseUrl, Confidence, Name, Seconds, Time, checked, unknown_names
from app.search.cursors import Place
from app.search.index.document import State
from app.search.query.filters import Filters, FilterValues, parse_zone

ZoneName = Annotated[str | None, Query(description="Such as Europe/Berlin. Default: UTC.", max_length=60)]


async def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    await backend.wake()
    return backend


async def base_url_of(request: Request) -> str:
    return str(request.app.state.backend.settings.api.public_url or request.base_url).rstrip("/")


async def _filter_values(
    since: Time = None,
    until: Time = None,
    min_duration_s: Seconds | None = None,
    max_duration_s: Seconds | None = None,
    state: State | None = None,
    language: Name = None,
    source: Name = None,
    channel: Name = None,
    tag: Name = None,
    video: Annotated[Name, Query(description="One video's ID.")] = None,
    added_since: Time = None,
    added_until: Time = None,
    transcribed_since: Time = None,
    transcribed_until: Time = None,
    model: Name = None,
    processing_version: Annotated[Name, Query(description="A whole one, or its first three parts.")] = None,
    max_confidence: Confidence | None = None,
    time_zone: ZoneName = None,
) -> FilterValues:
    return FilterValues.model_validate(locals())


async def _filters(request: Request, values: Annotated[FilterValues, Depends(_filter_values)]) -> Filters:
    """Every page counts `since=24h` from the time of the first."""
    cursor = request.query_params.get("cursor")
    return checked(values, Place.decoded(cursor).began_ms if cursor else None)


async def _zone(time_zone: ZoneName = None) -> tzinfo:
    try:
        return parse_zone(time_zone) if time_zone else UTC
    except ValueError as error:
        raise HTTPException(400, str(error)) from error


_SUPPLIED: dict[Any, Callable[..., Any]] = {
    Backend: backend_of,
    BaseUrl: base_url_of,
    Filters: _filters,
    FilterValues: _filter_values,
    tzinfo: _zone,
}


class Router(APIRouter):
    """A command can be a route as it is. Its parameters of these types are supplied, and FastAPI parses the rest."""

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        def supplied(parameter: inspect.Parameter) -> inspect.Parameter:
            supply = _SUPPLIED.get(kind := parameter.annotation)
            return parameter.replace(annotation=Annotated[kind, Depends(supply)]) if supply else parameter

        signature, route = inspect.signature(endpoint), update_wrapper(partial(endpoint), endpoint)
        vars(route)["__signature__"] = signature.replace(parameters=list(map(supplied, signature.parameters.values())))
        if options.get("status_code") == 204:  # Or its empty body would be announced as JSON.
            options["response_class"] = Response
        super().add_api_route(path, route, **options)


async def refuse_unknown_parameters(request: Request) -> None:
    """Against the OpenAPI document, so a call takes just what its reference says."""
    path = request.scope["route"].path
    operation = request.app.openapi()["paths"].get(path, {}).get(request.method.lower())
    if operation is None or not path.startswith("/v1/") or "/feed/" in path:  # Feed readers add their own.
        return
    known = {one["name"]: one["schema"] for one in operation.get("parameters", ()) if one["in"] == "query"}
    given = Counter(name for name, _ in request.query_params.multi_items())
    if problem := unknown_names(given, known, "parameter"):
        raise HTTPException(400, problem)
    for name, count in given.items():
        if count > 1 and known[name].get("type") != "array":
            raise HTTPException(400, f"`{name}` is given {count} times, and takes one value.")
