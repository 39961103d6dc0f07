"""Avro in the Confluent wire format: a zero byte, a four-byte schema ID, then the record.

A schema's built-in ID comes from its content, so every release agrees on it with no server. Each release leaves its
schemas in the object store, which is how an older worker reads a newer one's messages, and the reverse.
"""

import hashlib
import io
import json
from functools import cache
from typing import Any, TypeVar

import fastavro
from fastavro.schema import load_schema, to_parsing_canonical_form

from app import resources
from app.adapters.objects import Objects
from app.errors import PermanentError
from app.models.messages import Record

R = TypeVar("R", bound=Record)
# A registry counts up from 1, so its IDs never reach the built-in ones.
_BUILT_IN = 1 << 30


@cache
def schema_of(kind: type[Record]) -> Any:
    return load_schema(str(resources.SCHEMAS / f"saidwhen.{kind.__name__}.avsc"))


def schema_text(kind: type[Record]) -> str:
    """The schema standing alone, as a registry serves it."""
    return json.dumps({name: value for name, value in schema_of(kind).items() if not name.startswith("__")})


@cache
def built_in_id(kind: type[Record]) -> int:
    fingerprint = hashlib.sha256(to_parsing_canonical_form(schema_of(kind)).encode()).digest()
    return _BUILT_IN | int.from_bytes(fingerprint[:4]) % _BUILT_IN


class Codec:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._writers: dict[int, Any] = {}
        self._announced: set[type[Record]] = set()

    async def encode(self, message: Record) -> bytes:
        kind = type(message)
        if kind not in self._announced:
            await self.announce(kind)
        buffer = io.BytesIO()
        buffer.write(built_in_id(kind).to_bytes(5))
        fastavro.schemaless_writer(buffer, schema_of(kind), message.model_dump())
        return buffer.getvalue()

    async def announce(self, kind: type[Record]) -> None:
        await self._objects.create(f"schemas/{built_in_id(kind)}", schema_text(kind).encode())
        self._announced.add(kind)

    async def decode(self, kind: type[R], data: bytes) -> R:
        if len(data) < 5 or data[0] != 0:
            raise PermanentError("undecodable", "The message is not Avro in the Confluent wire format.")
        schema_id = int.from_bytes(data[:5])
        writer = None if schema_id == built_in_id(kind) else await self._writer(schema_id)
        try:
            buffer = io.BytesIO(data[5:])
            fields = (
                fastavro.schemaless_reader(buffer, writer, schema_of(kind))
                if writer
                else fastavro.schemaless_reader(buffer, schema_of(kind), None)
            )
            return kind.model_validate(fields)
        except Exception as error:  # Arbitrary bytes fail in arbitrary ways.
            raise PermanentError("undecodable", f"The message is not a {kind.__name__}: {error!r:.200}") from error

    async def _writer(self, schema_id: int) -> Any:
        if schema_id not in self._writers:
            if (text := await self._objects.get(f"schemas/{schema_id}")) is None:
                await self._objects.check()
                raise PermanentError("undecodable", f"The message names the unknown schema {schema_id}.")
            self._writers[schema_id] = fastavro.parse_schema(json.loads(text))
        return self._writers[schema_id]
