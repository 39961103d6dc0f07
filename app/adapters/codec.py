"""Avro in the Confluent wire format: a zero byte, a four-byte schema ID, then the record.

A schema's built-in ID comes from its content, so every release agrees on it with no server. Each release leaves its
schemas in the object store, which is how an older worker reads a newer one's messages, and the reverse. A registry's
IDs are left there too, so every message stays readable whichever registry is in use.
"""

import hashlib
import io
import json
from functools import cache
from typing import Any, TypeVar, cast

import fastavro
import httpx
from fastavro.schema import load_schema, to_parsing_canonical_form

from app import resources, settings
from app.adapters.objects import Objects
from app.errors import DependencyDownError, PermanentError
from app.models.ids import digest
from app.models.messages import Record, Video

R = TypeVar("R", bound=Record)
SCHEMAS = "schemas"
# A registry counts up from 1, so its IDs never reach the built-in ones.
FIRST_BUILT_IN_ID = 1 << 30
REGISTRY = "registry"
CONTENT_TYPE = "application/vnd.schemaregistry.v1+json"
COMPATIBILITY = "FULL_TRANSITIVE"  # Old records are replayed, and subscribers upgrade when they like.


async def register(config: settings.Registry, subject: str, schema: str) -> int:
    login = (config.username, config.password.get_secret_value()) if config.username else None
    async with httpx.AsyncClient(base_url=config.url, auth=login, headers={"Content-Type": CONTENT_TYPE}) as client:
        try:
            configured = await client.put(f"/config/{subject}", json={"compatibility": COMPATIBILITY})
            configured.raise_for_status()
            answer = await client.post(f"/subjects/{subject}/versions", json={"schema": schema})
            return int(answer.raise_for_status().json()["id"])
        except httpx.HTTPStatusError as error:
            refusal = error.response
            detail = f"The schema registry refused {subject} with {refusal.status_code}: {refusal.text:.200}"
            raise DependencyDownError(REGISTRY, detail) from None
        except (httpx.HTTPError, ValueError, KeyError) as error:
            raise DependencyDownError(REGISTRY, f"The schema registry is not available: {error!r:.200}") from None


@cache
def schema_of(kind: type[Record]) -> Any:
    return load_schema(str(resources.SCHEMAS / f"saidwhen.{kind.__name__}.avsc"))


def schema_text(kind: type[Record]) -> str:
    """The schema standing alone, as a registry serves it."""
    return json.dumps({name: value for name, value in schema_of(kind).items() if not name.startswith("__")})


@cache
def built_in_id(kind: type[Record]) -> int:
    fingerprint = hashlib.sha256(to_parsing_canonical_form(schema_of(kind)).encode()).digest()
    return FIRST_BUILT_IN_ID | int.from_bytes(fingerprint[:4]) % FIRST_BUILT_IN_ID


def _up_to_video(schema: Any) -> Any:
    names = [field["name"] for field in schema["fields"]]
    return schema | {"fields": schema["fields"][: names.index("video") + 1]}


class Codec:
    def __init__(self, objects: Objects, registry: settings.Registry | None = None) -> None:
        self._objects = objects
        self._registry = registry if registry and registry.url else None
        self._writers: dict[int, Any] = {}
        self._ids: dict[tuple[type[Record], str | None], int] = {}

    async def encode(self, message: Record, topic: str | None = None) -> bytes:
        """For `topic`, or else for the object store."""
        kind = type(message)
        buffer = io.BytesIO()
        buffer.write((self._ids.get((kind, topic)) or await self.announce(kind, topic)).to_bytes(5))
        fastavro.schemaless_writer(buffer, schema_of(kind), message.model_dump())
        return buffer.getvalue()

    async def announce(self, kind: type[Record], topic: str | None = None, *, afresh: bool = False) -> int:
        """The ID to write with, once anyone can look it up. `afresh` asks the registry again."""
        schema_id = built_in_id(kind)
        await self._keep(schema_id, kind)
        if self._registry and topic:
            key = f"registered/{digest(self._registry.url, topic, schema_id)}"
            schema_id = 0 if afresh else int(await self._objects.get(key) or 0)
            if not schema_id:
                schema_id = await register(self._registry, f"{topic}-value", schema_text(kind))
                await self._keep(schema_id, kind)
                await self._objects.put(key, str(schema_id).encode())
        self._ids[kind, topic] = schema_id
        return schema_id

    async def _keep(self, schema_id: int, kind: type[Record]) -> None:
        key = f"{SCHEMAS}/{schema_id}"
        kept = await self._objects.get(key)
        if kept is None:
            await self._objects.put(key, schema_text(kind).encode())
        elif to_parsing_canonical_form(json.loads(kept)) != to_parsing_canonical_form(schema_of(kind)):
            detail = f"The registry gave the ID {schema_id}, which an earlier registry gave to another schema."
            raise DependencyDownError(
                REGISTRY, f"{detail} Import the earlier registry's schemas into it, with their IDs."
            )

    async def decode(self, kind: type[R], data: bytes, *, skim: bool = False) -> R:
        """With `skim`, the result has only its fields up to `video`."""
        if len(data) < 5 or data[0] != 0:
            raise PermanentError("undecodable", "The message is not Avro in the Confluent wire format.")
        schema_id = int.from_bytes(data[:5])
        writer = None if schema_id == built_in_id(kind) else await self._writer(schema_id)
        try:
            buffer, own = io.BytesIO(data[5:]), schema_of(kind)
            if skim:
                writer, own = writer and _up_to_video(writer), _up_to_video(own)
            fields: Any = fastavro.schemaless_reader(buffer, writer or own, own if writer else None)
            if skim:
                return cast(R, kind.model_construct(**fields | {"video": Video.model_validate(fields["video"])}))
            return kind.model_validate(fields)
        except Exception as error:  # Arbitrary bytes fail in arbitrary ways.
            raise PermanentError("undecodable", f"The message is not a {kind.__name__}: {error!r:.200}") from error

    async def _writer(self, schema_id: int) -> Any:
        if schema_id not in self._writers:
            text = await self._objects.get(f"{SCHEMAS}/{schema_id}")
            if text is None:
                await self._objects.check()
                raise PermanentError("undecodable", f"The message names the unknown schema {schema_id}.")
            self._writers[schema_id] = fastavro.parse_schema(json.loads(text))
        return self._writers[schema_id]
