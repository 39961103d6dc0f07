"""WebSub subscriptions. Discover asks for them and the API hears from the hub, so both derive them from one secret."""

import hmac
import secrets

from app.adapters.web.client import Web
from app.runtime.services import Services

_KEY = "websub-secret"
_LEASE_S = 10 * 86400


class WebSub:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._secret: bytes | None = None

    async def _derive(self, purpose: str) -> str:
        objects = self._services.objects
        while not self._secret:
            await objects.create(_KEY, secrets.token_bytes(32))
            self._secret = await objects.get(_KEY)
        return hmac.digest(self._secret, purpose.encode(errors="replace"), "sha256").hex()[:40]

    async def _token(self, source_id: str, topic: str) -> str:
        # YouTube's hub has used its topics both with and without /xml.
        return await self._derive(f"callback {source_id} {topic.replace('/xml/feeds/', '/feeds/')}")

    async def subscribe(self, web: Web, source_id: str, hub: str, topic: str) -> None:
        api = self._services.settings.api.public_url.rstrip("/")
        form = {
            "hub.mode": "subscribe",
            "hub.topic": topic,
            "hub.callback": f"{api}/websub/{source_id}/{await self._token(source_id, topic)}",
            "hub.secret": await self._derive(f"signature {source_id}"),
            "hub.lease_seconds": str(_LEASE_S),
        }
        async with web.open(hub, method="POST", data=form):
            pass

    async def was_asked_for(self, source_id: str, token: str, topic: str) -> bool:
        return hmac.compare_digest(token.encode(), (await self._token(source_id, topic)).encode())

    async def is_signed(self, source_id: str, body: bytes, header: str) -> bool:
        algorithm, _, signature = header.strip().lower().partition("=")
        if algorithm not in ("sha1", "sha256", "sha384", "sha512"):
            return False
        expected = hmac.digest((await self._derive(f"signature {source_id}")).encode(), body, algorithm)
        return hmac.compare_digest(signature.encode(), expected.hex().encode())
