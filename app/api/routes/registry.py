"""The read calls of the Schema Registry API, so that stock Kafka clients decode our topics with no other server."""

import json
from typing import Any

from fastapi import Request
from fastapi.responses import JSONResponse
from fastavro.schema import to_parsing_canonical_form

from app.adapters.codec import SCHEMAS
from app.adapters.registry import COMPATIBILITY, CONTENT_TYPE
from app.api.routing import Router
from app.commands.backend import Backend
from app.topology import TOPICS

router = Router(prefix="/registry", include_in_schema=False)


def _answer(body: object, status: int = 200) -> JSONResponse:
    return JSONResponse(body, status, media_type=CONTENT_TYPE)


def _missing(code: int, what: str) -> JSONResponse:
    return _answer({"error_code": code, "message": f"{what} not found."}, 404)


def _subjects(backend: Backend) -> dict[str, str]:
    return {f"{backend.services.names.topic(topic)}-value": f"saidwhen.{topic.carries.__name__}" for topic in TOPICS}


async def _versions(backend: Backend, subject: str) -> list[dict[str, Any]]:
    """Oldest first. A schema that has both a built-in ID and a registry's is one version."""
    objects = backend.services.objects
    record_name = _subjects(backend).get(subject, "")
    stored = [found async for found in objects.under(SCHEMAS)]
    versions: dict[str, dict[str, Any]] = {}
    for found in sorted(stored, key=lambda found: found.modified_at):
        text = (await objects.get(found.key) or b"{}").decode()
        schema = json.loads(text)
        if schema.get("name") == record_name:
            schema_id = int(found.key.rpartition("/")[2])
            version = {"subject": subject, "version": len(versions) + 1, "id": schema_id, "schema": text}
            versions.setdefault(to_parsing_canonical_form(schema), version)
    return list(versions.values())


@router.get("/schemas/ids/{schema_id}")
async def schema_by_id(schema_id: int, backend: Backend) -> JSONResponse:
    text = await backend.services.objects.get(f"{SCHEMAS}/{schema_id}") if 0 <= schema_id < 2**32 else None
    return _answer({"schema": text.decode()}) if text else _missing(40403, "Schema")


@router.get("/schemas/types")
async def schema_types() -> JSONResponse:
    return _answer(["AVRO"])


@router.get("/config")
@router.get("/config/{subject}")
async def compatibility() -> JSONResponse:
    return _answer({"compatibilityLevel": COMPATIBILITY})


@router.get("/subjects")
async def subjects(backend: Backend) -> JSONResponse:
    return _answer(sorted(_subjects(backend)))


@router.get("/subjects/{subject}/versions")
async def version_numbers(subject: str, backend: Backend) -> JSONResponse:
    versions = await _versions(backend, subject)
    return _answer([version["version"] for version in versions]) if versions else _missing(40401, "Subject")


@router.get("/subjects/{subject}/versions/{number}")
@router.get("/subjects/{subject}/versions/{number}/schema")
async def one_version(subject: str, number: str, request: Request, backend: Backend) -> JSONResponse:
    versions = await _versions(backend, subject)
    if not versions:
        return _missing(40401, "Subject")
    by_number = {str(version["version"]): version for version in versions}
    version = versions[-1] if number in ("latest", "-1") else by_number.get(number)
    if version is None:
        return _missing(40402, "Version")
    if request.url.path.endswith("/schema"):
        return _answer(json.loads(version["schema"]))
    return _answer(version)


@router.post("/subjects/{subject}")
async def look_up(subject: str, request: Request, backend: Backend) -> JSONResponse:
    body = await request.body()
    try:
        wanted = to_parsing_canonical_form(json.loads(json.loads(body)["schema"]))
    except Exception:  # Arbitrary JSON fails in arbitrary ways.
        return _answer({"error_code": 42201, "message": "Invalid schema."}, 422)
    versions = await _versions(backend, subject)
    if not versions:
        return _missing(40401, "Subject")
    for version in versions:
        if to_parsing_canonical_form(json.loads(version["schema"])) == wanted:
            return _answer(version)
    return _missing(40403, "Schema")


@router.get("/{_:path}")
async def anything_else() -> JSONResponse:
    """Newer clients first ask for a topic's associations, and use its name when told that there are none."""
    return _missing(404, "Resource")
