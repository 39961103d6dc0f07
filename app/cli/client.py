"""The API, as the commands use it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar
from urllib.parse import quote

import httpx

from app.cli.output import errors
from app.errors import UserError
from app.models.addresses import public_url
from app.settings import load_settings

T = TypeVar("T")
P = ParamSpec("P")
_OUTAGE_PATIENCE_S = 120
_KEY_HINTS = {False: " Set SAIDWHEN_API_KEY.", True: " Check SAIDWHEN_API_KEY, or `api_key` in the settings."}


class ApiError(UserError):
    """`status` is 0 when there was no answer."""

    def __init__(self, detail: str, status: int = 0, retry_after_s: float = 2) -> None:
        super().__init__(detail)
        self.status, self.retry_after_s = status, retry_after_s


def api_address() -> tuple[str, dict[str, str]]:
    """And the headers that present the key."""
    settings = load_settings()
    key = settings.api_key.get_secret_value().strip()
    if not key.isascii() or not key.isprintable():
        raise UserError("That API key is wrong: it has a character that no key has." + _KEY_HINTS[True])
    url = settings.url if "://" in settings.url else f"http://{settings.url}"
    return url.rstrip("/"), {"Authorization": f"Bearer {key}"} if key else {}


@cache
def _client() -> httpx.Client:
    url, headers = api_address()
    return httpx.Client(
        base_url=url,
        headers=headers,
        timeout=httpx.Timeout(None, connect=10),  # Storing a large upload can take minutes.
        mounts={"all://127.0.0.1": None, "all://localhost": None},  # Never through a proxy.
    )


def segment(text: str) -> str:
    return quote(text.strip(), safe="").replace(".", "%2E") or "%20"


def video_path(video_id: str, *rest: str) -> str:
    return "/".join(["/v1/videos", *map(segment, (video_id, *rest))])


@contextmanager
def stream(method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
    for name in ("params", "json", "data"):
        if name in options:
            options[name] = {key: value for key, value in options[name].items() if value is not None}
    url = public_url(str(_client().base_url))
    try:
        with _client().stream(method, path, **options) as response:
            if not response.is_success:
                response.read()
                problem = response.json() if "problem+json" in response.headers.get("Content-Type", "") else {}
                detail = problem.get("detail", f"{url} answered {response.status_code}. Is that saidwhen's address?")
                if response.status_code == 401:
                    detail += _KEY_HINTS["Authorization" in _client().headers]
                query = options.get("params", {}).get("q", options.get("json", {}).get("query"))
                if "position" in problem and isinstance(query, str):
                    detail += f"\n  {query}\n  {' ' * problem['position']}^"
                wait = response.headers.get("Retry-After", "")
                raise ApiError(detail, response.status_code, int(wait) if wait.isdecimal() else 2)
            yield response
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise ApiError(f"Nothing answers at {url}. Start it with `saidwhen up`, or set SAIDWHEN_URL.") from error
    except httpx.HTTPError as error:
        raise ApiError(f"The answer from {url} broke off, and is incomplete: {error}") from error


def call(method: str, path: str, **options: Any) -> Any:
    with stream(method, path, **options) as response:
        return response.json() if response.read() else None


def patiently(request: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Waits out each 429, for commands that make many calls."""
    while True:
        try:
            return request(*args, **kwargs)
        except ApiError as error:
            if error.status != 429:
                raise
            errors.print(f"{error} Trying again in {error.retry_after_s:g} s.")
            time.sleep(error.retry_after_s)


def print_download(path: str, params: dict[str, Any]) -> None:
    with stream("GET", path, params=params) as response:
        for chunk in response.iter_bytes():
            sys.stdout.buffer.write(chunk)


def poll(path: str) -> Iterator[Any]:
    """Its answer again and again, through an outage of up to two minutes."""
    answered_at, pause_s = time.monotonic(), 0.05
    while True:
        try:
            yield call("GET", path)
            answered_at = time.monotonic()
        except ApiError as error:
            if error.status not in (0, 429, 503) or time.monotonic() - answered_at > _OUTAGE_PATIENCE_S:
                raise
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.25)


def read_at_most(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > most_bytes:
        raise UserError(f"{path} is larger than the limit of {most_bytes // 1_000_000} MB.")
    return content
