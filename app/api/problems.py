"""Every error as RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus
from json import JSONDecodeError
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.adapters.scratch import DISK, NO_ROOM
from app.errors import DependencyDownError, JobError, Refusal, RefusedError, UserError
from app.search.query.syntax import QueryError

RETRY_SOON = {"Retry-After": "5"}
# The status, and the seconds after which to try again.
_REFUSALS: dict[Refusal, tuple[int, int]] = {
    "invalid": (400, 0),
    "not_found": (404, 0),
    "conflict": (409, 0),
    "not_yet": (409, 5),
    "gone": (410, 0),
    "too_large": (413, 0),
    "wrong_kind": (415, 0),
    "backlog": (429, 30),
    "busy": (503, 5),
    "full": (507, 0),
}
_FIELDS = {"type": "string", "title": "string", "status": "integer", "detail": "string", "position": "integer"}
_SCHEMA = {"type": "object", "properties": {name: {"type": kind} for name, kind in _FIELDS.items()}}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "default": {"description": "Problem details", "content": {"application/problem+json": {"schema": _SCHEMA}}}
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any) -> JSONResponse:
    printable = detail.encode(errors="replace").decode()
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": printable, **more}
    return JSONResponse(body, status, headers, media_type="application/problem+json")


def _answer(_: Request, error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case RequestValidationError(__cause__=JSONDecodeError() as cause):
            return problem(400, f"It is not valid JSON at line {cause.lineno}, column {cause.colno}: {cause.msg}.")
        case RequestValidationError():
            found = (f"{'.'.join(map(str, one['loc'][1:] or one['loc']))}: {one['msg']}" for one in error.errors())
            return problem(400, "; ".join(found).replace("Value error, ", ""))
        case RefusedError():
            status, retry_after_s = _REFUSALS[error.reason]
            return problem(status, str(error), {"Retry-After": str(retry_after_s)} if retry_after_s else None)
        case QueryError():
            return problem(400, str(error), position=error.position)
        case ClientDisconnect():
            return problem(400, str(error))
        case UserError():
            return problem(422, str(error))
        case JobError() if error.cause in (DISK, NO_ROOM):
            return problem(507, error.detail, RETRY_SOON)
        case DependencyDownError():
            return problem(503, error.detail, RETRY_SOON)
        case JobError():
            return problem(422, error.detail)
    return problem(500, "Something went wrong that should not have. The API's log has the details.")


def answer_errors_as_problems(api: FastAPI) -> None:
    ours = (RefusedError, QueryError, UserError, JobError)
    for kind in (*ours, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        api.add_exception_handler(kind, _answer)
