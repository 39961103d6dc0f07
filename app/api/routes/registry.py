"""For subscribers: the AsyncAPI document, and the read calls of the Schema Registry API, which stock clients use."""

import json
from importlib import metadata
from typing import Any

from fastapi import Request
from fastapi.responses import JSONResponse
from fastavro.schema import to_parsing_canonical_form

from app.adapters.codec import COMPATIBILITY, CONTENT_TYPE, SCHEMAS, schema_text
from app.api.routing import Router
from app.commands.backend import Backend
from app.commands.fields import BaseUrl
from app.operations.setup import topic_options
from app.topology import STAGES, TOPICS, Topic

router = Router(include_in_schema=False)
_AVRO = "application/vnd.apache.avro+json;version=1.9.0"
_BINDING = {"bindingVersion": "0.5.0"}
_WIRE = {
    "schemaIdLocation": "payload",
    "schemaIdPayloadEncoding": "confluent",
    "schemaLookupStrategy": "TopicNameStrategy",
}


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


@router.get("/registry/schemas/ids/{schema_id}")
async def schema_by_id(schema_id: int, backend: Backend) -> JSONResponse:
    text = await backend.services.objects.get(f"{SCHEMAS}/{schema_id}") if 0 <= schema_id < 2**32 else None
    return _answer({"schema": text.decode()}) if text else _missing(40403, "Schema")


@router.get("/registry/schemas/types")
async def schema_types() -> JSONResponse:
    return _answer(["AVRO"])


@router.get("/registry/config")
@router.get("/registry/config/{subject}")
async def compatibility() -> JSONResponse:
    return _answer({"compatibilityLevel": COMPATIBILITY})


@router.get("/registry/subjects")
async def subjects(backend: Backend) -> JSONResponse:
    return _answer(sorted(_subjects(backend)))


@router.get("/registry/subjects/{subject}/versions")
async def version_numbers(subject: str, backend: Backend) -> JSONResponse:
    versions = await _versions(backend, subject)
    return _answer([version["version"] for version in versions]) if versions else _missing(40401, "Subject")


@router.get("/registry/subjects/{subject}/versions/{number}")
@router.get("/registry/subjects/{subject}/versions/{number}/schema")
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


@router.post("/registry/subjects/{subject}")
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


@router.get("/registry/{_:path}")
async def anything_else() -> JSONResponse:
    """Newer clients first ask for a topic's associations, and use its name when told that there are none."""
    return _missing(404, "Resource")


def _channel(topic: Topic, backend: Backend) -> dict[str, Any]:
    policies = str(topic_options(topic, backend.settings.kafka)["cleanup.policy"]).split(",")
    payload = {"schemaFormat": _AVRO, "schema": json.loads(schema_text(topic.carries))}
    message = {"payload": payload, "bindings": {"kafka": {"key": {"type": "string"}, **_WIRE, **_BINDING}}}
    return {
        "address": backend.services.names.topic(topic),
        "description": topic.purpose,
        "tags": [{"name": "public" if topic.public else "internal"}],
        "bindings": {"kafka": {"topicConfiguration": {"cleanup.policy": policies}, **_BINDING}},
        "messages": {topic.carries.__name__: message},
    }


@router.get("/asyncapi.json")
async def asyncapi(backend: Backend, base_url: BaseUrl) -> dict[str, Any]:
    kafka, names = backend.settings.kafka, backend.services.names
    operations: dict[str, Any] = {}
    for stage in STAGES.values():
        group = {"kafka": {"groupId": {"type": "string", "enum": [names.group(stage.name)]}, **_BINDING}}
        sides: dict[str, Any] = {"reads": {"action": "receive", "bindings": group}, "writes": {"action": "send"}}
        for side, about in sides.items():
            for topic in getattr(stage, side):
                channel = {"$ref": f"#/channels/{topic.name}"}
                operations[f"{stage.name}.{side}.{topic.name}"] = about | {"channel": channel}
    server = {
        "host": kafka.bootstrap_servers.partition(",")[0],
        "protocol": "kafka-secure" if kafka.security_protocol.endswith("SSL") else "kafka",
        "bindings": {"kafka": {"schemaRegistryUrl": f"{base_url}/registry", **_BINDING}},
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "saidwhen", "version": metadata.version("saidwhen")},
        "servers": {"kafka": server},
        "channels": {topic.name: _channel(topic, backend) for topic in TOPICS},
        "operations": operations,
    }
