"""Who may ask for what, how often and how much, decided before any body is read."""

import base64
import hashlib
import math
import re
import time
from contextlib import suppress
from enum import IntEnum
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import settings
from app.adapters import tracing
from app.adapters.limits import Rate
from app.api.problems import problem
from app.errors import UserError
from app.models.text import MAX_TRANSCRIPT_BYTES
from app.runtime import metrics

KEY_COOKIE = "saidwhen_key"  # For the page, whose media and picture requests cannot carry a header.
_MAX_BODY_BYTES = 900_000
FORM_OVERHEAD_BYTES = 10_000
TRANSCRIPT_TOO_LARGE = f"The limit for a transcript is {MAX_TRANSCRIPT_BYTES / 1e6:g} MB."
# These hold no data, or carry their own proof.
_PUBLIC = re.compile(r"/(|docs|openapi\.json|page/.*)")
_FROM_ANYWHERE = re.compile(r"/(healthz|readyz|websub/.*)")
_OWN_PROOF = re.compile(r"/v1/alerts/\w+/feed/\w+")
_OPERATORS = re.compile(r"/v1/(dead-letters|replays|reindex|operations|removals|backup|doctor).*")
_ERASES = re.compile(r"/v1/videos/[^/]+(/transcript)?/?")
_TAKES_MEDIA = re.compile(r"/v1/videos(/[^/]+/recording)?")
_HOLDS_FILES = re.compile(r"/v1/(videos/[^/]+/sidecars|uploads/plan|sources/lists)")
_FORWARDED = re.compile(r"forwarded|via|x-forwarded-.*|x-real-ip|x-original-.*|.*-(client|connecting)-ip")
_SAFETY = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": (
        "default-src 'self'; media-src 'self' blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
}


class Role(IntEnum):
    READ = 1
    WRITE = 2
    ADMIN = 3


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def refuse_unprotected(config: settings.Api) -> None:
    if not is_loopback(config.host) and not (config.read_keys or config.write_keys or config.admin_keys):
        raise UserError(
            f"The API will not listen on {config.host} without keys. Set SAIDWHEN_API__ADMIN_KEYS to a long random "
            "string (and __WRITE_KEYS or __READ_KEYS for others), or leave api.host at 127.0.0.1."
        )


def _needed_role(method: str, path: str) -> Role:
    if _OPERATORS.fullmatch(path):
        return Role.ADMIN
    if method in ("GET", "HEAD") or path.startswith("/registry/") or path == "/mcp":
        return Role.READ
    if path == "/v1/coverage" or (method == "DELETE" and _ERASES.fullmatch(path)):
        return Role.ADMIN
    return Role.WRITE


def require_role(request: Request, needed: Role) -> None:
    if request.state.role < needed:
        raise HTTPException(403, f"This needs a key with the {needed.name.lower()} role.")


def is_upload(request: Request) -> bool:
    """Only a form is spooled to disk as it comes. Any other body is held whole, and so must be small."""
    is_form = request.headers.get("content-type", "").lower().startswith("multipart/form-data")
    return is_form and request.method == "POST" and bool(_TAKES_MEDIA.fullmatch(request.scope["path"]))


def _hashed(key: str) -> bytes:
    """Looking up a hash takes a time that says nothing about the key."""
    return hashlib.sha256(key.encode(errors="replace")).digest()


class Access:
    def __init__(self, app: ASGIApp, config: settings.Api) -> None:
        self._app = app
        self._config = config
        by_role = {Role.READ: config.read_keys, Role.WRITE: config.write_keys, Role.ADMIN: config.admin_keys}
        self._keys = {
            _hashed(key.get_secret_value()): (role, Rate(config.requests_per_minute / 60, burst_s=60))
            for role, keys in by_role.items()
            for key in keys
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        started = time.monotonic()
        received = 0
        most, too_large = self._size_limit(request)

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > most:
                raise too_large
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SAFETY.items():
                    headers.setdefault(name, value)
                headers.setdefault("Cache-Control", "no-store")  # Or Back would show it after Sign out.
                route = getattr(scope.get("route"), "path", "other")
                metrics.REQUESTS.labels(route, message["status"]).observe(time.monotonic() - started)
            await send(message)

        try:
            self._check(request)
            if int(request.headers.get("content-length", 0)) > most:
                raise too_large
        except HTTPException as refusal:
            return await problem(refusal.status_code, refusal.detail, refusal.headers)(scope, receive, with_headers)
        if request.method in ("GET", "HEAD"):
            return await self._app(scope, counted, with_headers)
        with tracing.span("api", request.headers, {"http.request.method": request.method}):
            return await self._app(scope, counted, with_headers)

    def _size_limit(self, request: Request) -> tuple[float, HTTPException]:
        upload_mb = self._config.max_upload_mb
        if is_upload(request):
            detail = f"The limit for an upload is {upload_mb:g} MB."
            return upload_mb * 1e6 + FORM_OVERHEAD_BYTES, HTTPException(413, detail)
        if request.method == "PUT" and request.scope["path"].endswith("/transcript"):
            return MAX_TRANSCRIPT_BYTES, HTTPException(413, TRANSCRIPT_TOO_LARGE)
        most = MAX_TRANSCRIPT_BYTES if _HOLDS_FILES.fullmatch(request.scope["path"]) else _MAX_BODY_BYTES
        detail = f"The limit for this request is {most / 1e6:g} MB."
        if request.scope["path"] == "/v1/videos":
            detail += " Send a file as multipart/form-data, in a field named `file`."
        return most, HTTPException(413, detail)

    def _check(self, request: Request) -> None:
        path = request.scope["path"]
        request.state.role = Role.READ if self._keys else Role.ADMIN
        if _FROM_ANYWHERE.fullmatch(path):
            return
        self._check_browser(request)
        if not self._keys or _PUBLIC.fullmatch(path) or _OWN_PROOF.fullmatch(path):
            return
        key = _presented_key(request)
        holder = self._keys.get(_hashed(key))
        if holder is None:
            detail = "That API key is wrong." if key else "Send an API key, as `Authorization: Bearer KEY`."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        request.state.role, rate = holder
        require_role(request, _needed_role(request.method, path))
        if delay_s := rate.delay_s():
            detail = f"This key may make {self._config.requests_per_minute} requests a minute."
            raise HTTPException(429, detail, {"Retry-After": str(math.ceil(delay_s))})
        rate.spend()

    def _check_browser(self, request: Request) -> None:
        """Another site must not act through the user's browser, by a form, a script or a name that points here."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self._keys and not is_loopback(name):
            raise HTTPException(403, "Without API keys, this API answers only to localhost and loopback addresses.")
        # With its defaults, nginx adds no header and names this address, but speaks HTTP/1.0.
        is_forwarded = request.scope["http_version"] == "1.0" or any(map(_FORWARDED.fullmatch, request.headers))
        if not self._keys and is_forwarded:
            raise HTTPException(403, "Without API keys, this API does not answer through a proxy. Set api.admin_keys.")
        is_link = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
        is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link
        own_hosts = (host, urlsplit(self._config.public_url).netloc or host)
        if is_foreign or (origin is not None and origin.partition("://")[2] not in own_hosts):
            raise HTTPException(403, "Requests from other websites are refused.")


def _presented_key(request: Request) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    if scheme.lower() == "basic":  # All that most registry clients can send. The key is the password.
        with suppress(ValueError):
            return base64.b64decode(credentials).decode().partition(":")[2]
    return request.headers.get("x-api-key") or unquote(request.cookies.get(KEY_COOKIE, ""))
