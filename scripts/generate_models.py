"""Prints app/models/messages.py from the Avro schemas. `make models` runs it."""

import json
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

SCHEMAS = Path(__file__).parent.parent / "schemas" / "avro"
PRIMITIVES = {"string": "str", "long": "int", "double": "float", "boolean": "bool"} | {
    same: same for same in ("int", "float", "bytes")
}
HEADER = '''"""Generated from schemas/avro by `make models`. Edit the schemas, which document each field."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")'''


def annotation(avro: Any, needs: set[str]) -> str:
    match avro:
        case ["null", other]:
            return f"{annotation(other, needs)} | None"
        case {"logicalType": "timestamp-millis"}:
            return "datetime"
        case {"type": "array", "items": items}:
            return f"list[{annotation(items, needs)}]"
        case {"type": "map", "values": values}:
            return f"dict[str, {annotation(values, needs)}]"
        case {"type": "enum", "symbols": symbols}:
            return f"Literal{json.dumps(symbols)}"
        case str() if avro in PRIMITIVES:
            return PRIMITIVES[avro]
    needs.add(avro)
    return str(avro)


def generate() -> str:
    classes: dict[str, str] = {}
    needs: dict[str, list[str]] = {}
    for path in sorted(SCHEMAS.glob("*.avsc")):
        schema = json.loads(path.read_text())
        used: set[str] = set()
        lines = [f"class {schema['name']}(Record):", f'    """{schema["doc"]}"""', ""]
        for field in schema["fields"]:
            default = f" = {field['default']!r}".replace("'", '"') if "default" in field else ""
            lines.append(f"    {field['name']}: {annotation(field['type'], used)}{default}")
        classes[schema["name"]], needs[schema["name"]] = "\n".join(lines), sorted(used)
    return "\n\n\n".join([HEADER, *(classes[name] for name in TopologicalSorter(needs).static_order())]) + "\n"


if __name__ == "__main__":
    print(generate(), end="")
