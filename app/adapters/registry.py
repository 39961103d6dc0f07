"""Registers schemas in a Confluent-compatible Schema Registry."""

import httpx

from app import settings
from app.errors import DependencyDownError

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
