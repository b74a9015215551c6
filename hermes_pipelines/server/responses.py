"""Build JSON responses, and map errors to HTTP status codes."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from starlette.responses import Response

from hermes_pipelines.errors import HermesError
from hermes_pipelines.query.contract import ErrorKind, get_error_kind

STATUS_BY_ERROR_KIND: dict[ErrorKind, int] = {
    "invalid": 400,
    "no_data": 404,
    "cancelled": 409,
    "failed": 422,
    "busy": 429,
    "unavailable": 503,
    "timeout": 504,
}

_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class ErrorResponse(msgspec.Struct):
    """The body of an error response. A failed task adds the other fields of its result."""

    ok: Literal[False]
    error: str


class HttpStatusError(HermesError):
    """An error specific to the server, with its HTTP status code."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def build_json_response(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    body = msgspec.json.encode(content)
    return Response(body, status, headers or _HEADERS_BY_STATUS.get(status), "application/json")


def build_error_response(error: HermesError) -> Response:
    status = (
        error.status
        if isinstance(error, HttpStatusError)
        else STATUS_BY_ERROR_KIND[get_error_kind(error)]
    )
    return build_json_response(ErrorResponse(False, str(error)), status)
