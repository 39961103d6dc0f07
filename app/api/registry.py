"""The read calls of the Schema Registry API, so that stock Kafka clients decode our topics with no other server."""

import json
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from fastavro.schema import to_parsing_canonical_form

from app.adapters.codec import SCHEMAS
from app.adapters.registry import COMPATIBILITY, CONTENT_TYPE
from app.api.backend import Backend, BackendDep
from app.topology import TOPICS

router = APIRouter(prefix="/registry", include_in_schema=False)


def _answer(body: object, status: int = 200) -> JSONResponse:
    return JSONResponse(body, status, media_type=CONTENT_TYPE)


def _missing(code: int, what: str) -> JSONResponse:
    return _answer({"error_code": code, "message": f"{what} not found."}, 404)


def _subjects(backend: Backend) -> dict[str, str]:
    return {f"{backend.services.names.topic(topic)}-value": f"saidwhen.{topic.carries.__name__}" for topic in TOPICS}


async def _versions(backend: Backend, subject: str) -> list[dict[str, Any]]:
    """Oldest first. A schema that has both a built-in ID and a registry's is one version."""
    objects, versions = backend.archive.objects, dict[str, dict[str, Any]]()
    for found in sorted([found async for found in objects.under(SCHEMAS)], key=lambda found: found.modified_at):
        text = (await objects.get(found.key) or b"{}").decode()
        if json.loads(text).get("name") == _subjects(backend).get(subject, ""):
            version = {"subject": subject, "version": len(versions) + 1, "id": int(found.key.rpartition("/")[2])}
            versions.setdefault(to_parsing_canonical_form(json.loads(text)), version | {"schema": text})
    return list(versions.values())


@router.get("/schemas/ids/{schema_id}")
async def schema_by_id(schema_id: int, backend: BackendDep) -> JSONResponse:
    text = await backend.archive.objects.get(f"{SCHEMAS}/{schema_id}") if 0 <= schema_id < 2**32 else None
    return _answer({"schema": text.decode()}) if text else _missing(40403, "Schema")


@router.get("/schemas/types")
async def schema_types() -> JSONResponse:
    return _answer(["AVRO"])


@router.get("/config")
@router.get("/config/{subject}")
async def compatibility() -> JSONResponse:
    return _answer({"compatibilityLevel": COMPATIBILITY})


@router.get("/subjects")
async def subjects(backend: BackendDep) -> JSONResponse:
    return _answer(sorted(_subjects(backend)))


@router.get("/subjects/{subject}/versions")
async def version_numbers(subject: str, backend: BackendDep) -> JSONResponse:
    versions = await _versions(backend, subject)
    return _answer([version["version"] for version in versions]) if versions else _missing(40401, "Subject")


@router.get("/subjects/{subject}/versions/{number}")
@router.get("/subjects/{subject}/versions/{number}/schema")
async def one_version(subject: str, number: str, request: Request, backend: BackendDep) -> JSONResponse:
    if not (versions := await _versions(backend, subject)):
        return _missing(40401, "Subject")
    by_number = {str(version["version"]): version for version in versions} | dict.fromkeys(
        ("latest", "-1"), versions[-1]
    )
    if (version := by_number.get(number)) is None:
        return _missing(40402, "Version")
    return _answer(json.loads(version["schema"]) if request.url.path.endswith("/schema") else version)


@router.post("/subjects/{subject}")
async def look_up(subject: str, request: Request, backend: BackendDep) -> JSONResponse:
    body = await request.body()
    try:
        wanted = to_parsing_canonical_form(json.loads(json.loads(body)["schema"]))
    except Exception:  # Arbitrary JSON fails in arbitrary ways.
        return _answer({"error_code": 42201, "message": "Invalid schema."}, 422)
    if not (versions := await _versions(backend, subject)):
        return _missing(40401, "Subject")
    same = (version for version in versions if to_parsing_canonical_form(json.loads(version["schema"])) == wanted)
    return _answer(version) if (version := next(same, None)) else _missing(40403, "Schema")


@router.get("/{_:path}")
async def anything_else() -> JSONResponse:
    """Newer clients first ask for a topic's associations, and use its name when told that there are none."""
    return _missing(404, "Resource")
