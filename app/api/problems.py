"""Every error as RFC 9457 problem details."""

import re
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
from app.errors import BannedError, DependencyDownError, JobError, Refusal, RefusedError, UserError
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
_FIELDS |= {"errors": "object", "banned": "string"}
# pydantic's words for what was given.
_JARGON = re.compile(r"^Value error, |^(String|Input|List)(?= should)| after validation")
_SCHEMA = {"type": "object", "properties": {name: {"type": kind} for name, kind in _FIELDS.items()}}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "default": {"description": "Problem details", "content": {"application/problem+json": {"schema": _SCHEMA}}}
}


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any) -> JSONResponse:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": _printable(detail)}
    return JSONResponse(body | more, status, headers, media_type="application/problem+json")


def _by_field(error: RequestValidationError) -> dict[str, str]:
    """For a form to show under its own labels. A fault of the whole request has no field's name."""
    found: dict[str, str] = {}
    for one in error.errors():
        text = _JARGON.sub(lambda jargon: "it" if jargon[1] else "", one["msg"])
        found.setdefault(_printable(str([*one["loc"], ""][1])), _printable(text))
    return found


def _answer(_: Request, error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case RequestValidationError(__cause__=JSONDecodeError() as cause):
            return problem(400, f"It is not valid JSON at line {cause.lineno}, column {cause.colno}: {cause.msg}.")
        case RequestValidationError():
            found = (f"{'.'.join(map(str, one['loc'][1:] or one['loc']))}: {one['msg']}" for one in error.errors())
            return problem(400, "; ".join(found).replace("Value error, ", ""), errors=_by_field(error))
        case BannedError():
            return problem(410, str(error), banned=error.video_id)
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
