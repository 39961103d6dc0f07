"""Every version of a schema reads what every other wrote: FULL_TRANSITIVE, by Apache Avro's own checker."""

import json

import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType
from avro.schema import parse

from app.adapters.codec import built_in_id, schema_text
from app.models.messages import Enriched
from scripts.record_schemas import HISTORY, KINDS

pytestmark = pytest.mark.filterwarnings("ignore::avro.errors.IgnoredLogicalType")


def are_compatible(one, other):
    results = (
        ReaderWriterCompatibilityChecker().get_compatibility(parse(a), parse(b))
        for a, b in ((one, other), (other, one))
    )
    return all(result.compatibility is SchemaCompatibilityType.compatible for result in results)


@pytest.mark.parametrize("kind", KINDS)
def test_the_present_schema_is_recorded_and_compatible_with_every_earlier_one(kind):
    assert (HISTORY / f"{kind.__name__}.{built_in_id(kind)}.json").exists(), "Run `make models`."
    for earlier in HISTORY.glob(f"{kind.__name__}.*.json"):
        assert are_compatible(schema_text(kind), earlier.read_text()), earlier.name


@pytest.mark.parametrize(
    ("change", "is_allowed"),
    [
        (lambda fields: [*fields, {"name": "new", "type": "string", "default": ""}], True),
        (lambda fields: [*fields, {"name": "new", "type": "string"}], False),
        (lambda fields: fields[1:], False),
        (lambda fields: [fields[0] | {"type": "long"}, *fields[1:]], False),
    ],
    ids=["field with a default", "field without", "required field dropped", "type changed"],
)
def test_the_check_tells_safe_changes_from_breaking_ones(change, is_allowed):
    schema = json.loads(schema_text(Enriched))

    assert (
        are_compatible(json.dumps(schema | {"fields": change(schema["fields"])}), schema_text(Enriched)) == is_allowed
    )
