"""The AsyncAPI document, from the topology and the schemas."""

import json
from importlib.metadata import version
from typing import Any

from app.adapters.codec import schema_text
from app.api.routing import Router
from app.commands.backend import Backend
from app.commands.fields import BaseUrl
from app.operations.setup import topic_options
from app.topology import STAGES, TOPICS

router = Router(include_in_schema=False)
_BINDING = {"bindingVersion": "0.5.0"}
_WIRE = {
    "schemaIdLocation": "payload",
    "schemaIdPayloadEncoding": "confluent",
    "schemaLookupStrategy": "TopicNameStrategy",
}


@router.get("/asyncapi.json")
async def asyncapi(backend: Backend, base_url: BaseUrl) -> dict[str, Any]:
    kafka, names = backend.settings.kafka, backend.services.names
    channels = {
        topic.name: {
            "address": names.topic(topic),
            "description": topic.purpose,
            "tags": [{"name": "public" if topic.public else "internal"}],
            "bindings": {
                "kafka": {
                    "topicConfiguration": {
                        "cleanup.policy": str(topic_options(topic, kafka)["cleanup.policy"]).split(",")
                    },
                    **_BINDING,
                }
            },
            "messages": {
                topic.carries.__name__: {
                    "payload": {
                        "schemaFormat": "application/vnd.apache.avro+json;version=1.9.0",
                        "schema": json.loads(schema_text(topic.carries)),
                    },
                    "bindings": {"kafka": {"key": {"type": "string"}, **_WIRE, **_BINDING}},
                }
            },
        }
        for topic in TOPICS
    }
    operations: dict[str, Any] = {}
    for stage in STAGES.values():
        group = {"kafka": {"groupId": {"type": "string", "enum": [names.group(stage.name)]}, **_BINDING}}
        for topic in stage.reads:
            channel = {"$ref": f"#/channels/{topic.name}"}
            operations[f"{stage.name}.reads.{topic.name}"] = {
                "action": "receive",
                "channel": channel,
                "bindings": group,
            }
        for topic in stage.writes:
            channel = {"$ref": f"#/channels/{topic.name}"}
            operations[f"{stage.name}.writes.{topic.name}"] = {"action": "send", "channel": channel}
    server = {
        "host": kafka.bootstrap_servers.partition(",")[0],
        "protocol": "kafka-secure" if kafka.security_protocol.endswith("SSL") else "kafka",
        "bindings": {"kafka": {"schemaRegistryUrl": f"{base_url}/registry", **_BINDING}},
    }
    info = {"title": "saidwhen", "version": version("saidwhen")}
    return {
        "asyncapi": "3.0.0",
        "info": info,
        "servers": {"kafka": server},
        "channels": channels,
        "operations": operations,
    }
