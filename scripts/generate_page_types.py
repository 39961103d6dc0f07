"""Prints the page's types from the API's OpenAPI document. `make models` runs it."""

import json
from typing import Any

from app.api.server import create_api
from app.settings import load_settings

HEADER = "// Generated from the API by `make models`. Only the type checker reads it.\n// deno-fmt-ignore-file\n"
PRIMITIVES = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}


def type_of(schema: dict[str, Any], *, is_request: bool = False) -> str:
    """An answer has every field, even those with a default."""
    match schema:
        case {"$ref": reference}:
            return str(reference.rpartition("/")[2])
        case {"anyOf": options}:
            return " | ".join(map(type_of, options))
        case {"enum": values}:
            return " | ".join(map(json.dumps, values))
        case {"const": value}:
            return json.dumps(value)
        case {"type": "array", "items": items}:
            return f"({type_of(items)})[]"
        case {"properties": properties}:
            optional = properties.keys() - schema.get("required", ()) if is_request else ()
            fields = (f"{name}{'?' * (name in optional)}: {type_of(one)}" for name, one in properties.items())
            return "{ " + "; ".join(fields) + " }"
        case {"additionalProperties": dict(values)}:
            return f"Record<string, {type_of(values)}>"
    return PRIMITIVES.get(schema.get("type", ""), "unknown")


def call_type(operation: dict[str, Any]) -> str:
    def json_in(part: dict[str, Any]) -> str:
        schema = part.get("content", {}).get("application/json", {}).get("schema")
        return type_of(schema, is_request=True) if schema else "unknown"

    names = [json.dumps(one["name"]) for one in operation.get("parameters", ()) if one["in"] != "header"]
    answer = next(iter(operation["responses"].values()))
    body = json_in(operation.get("requestBody", {}))
    return f"{{ names: {' | '.join(names) or 'never'}; body: {body}; answer: {json_in(answer)} }}"


def generate() -> str:
    document = create_api(load_settings()).openapi()
    lines = [HEADER]
    for name, schema in document["components"]["schemas"].items():
        is_request = schema.get("additionalProperties") is False
        lines.append(f"export type {name} = {type_of(schema, is_request=is_request)};")
    lines.append("\nexport interface Calls {")
    for path, operations in document["paths"].items():
        if path.startswith("/v1/"):
            lines += [f'  "{method.upper()} {path}": {call_type(one)};' for method, one in operations.items()]
    return "\n".join([*lines, "}\n"])


if __name__ == "__main__":
    print(generate(), end="")
