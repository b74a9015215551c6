"""Declare HTTP endpoints, and derive the OpenAPI document from their declarations."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import compile_path

from hermes_pipelines.server.json_schemas import JsonSchema, build_type_schema
from hermes_pipelines.server.limits import BODY_TIMEOUT_SECS, MAX_BODY_BYTES
from hermes_pipelines.server.metadata import UNITS_NOTE
from hermes_pipelines.server.responses import ErrorResponse

_ERROR_DESCRIPTIONS = {
    400: "The request is invalid",
    401: "The token is missing or invalid",
    403: "Not permitted with the read-only token",
    404: "Nothing is published or built under that name",
    408: f"The body was not received within {BODY_TIMEOUT_SECS} s",
    409: "The task was cancelled",
    413: f"The body exceeds {MAX_BODY_BYTES:,} bytes",
    422: "The backend could not run the task",
    429: "Too many requests, or the queue is full. See Retry-After",
    503: "Redis or a backend is down, or the server is shutting down",
    504: "The task timed out",
}
_AUTHENTICATION_STATUSES = (401, 429)
_REQUEST_BODY_STATUSES = (400, 408, 413)
_STRING_SCHEMA = {"type": "string"}


@dataclass(frozen=True)
class HttpEndpoint:
    """The declaration of one route and its OpenAPI operation."""

    method: str
    path: str
    """In Starlette's syntax, as in `/query/{id:path}`."""
    handler: Callable[[Any, Request], Awaitable[Response]]
    """An unbound method of the class that holds the server's state."""
    operation_id: str
    summary: str
    response_schema: JsonSchema
    request_schema: JsonSchema | None = None
    query_parameters: tuple[JsonSchema, ...] = ()
    success_status: int = 200
    error_statuses: tuple[int, ...] = ()
    """Beyond 503 and the statuses that authentication and `request_schema` imply."""
    media_type: str = "application/json"
    has_csv: bool = False
    has_etag: bool = False
    is_public: bool = False


def build_document(endpoints: Iterable[HttpEndpoint]) -> dict[str, Any]:
    paths: dict[str, JsonSchema] = {}
    for endpoint in endpoints:
        _, path_template, path_parameters = compile_path(endpoint.path)
        operation = _build_operation(endpoint, path_parameters)
        paths.setdefault(path_template, {})[endpoint.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Hermes Pipelines",
            "version": version("hermes-pipelines"),
            "description": f"{UNITS_NOTE} The same server serves A2A at /a2a and MCP at /mcp.",
        },
        "paths": dict(sorted(paths.items())),
        "security": [{"token": []}],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Problem": build_type_schema(ErrorResponse)},
        },
    }


def _build_operation(endpoint: HttpEndpoint, path_parameters: Iterable[str]) -> JsonSchema:
    operation: JsonSchema = {
        "operationId": endpoint.operation_id,
        "summary": endpoint.summary,
        "responses": _build_success_responses(endpoint) | _build_error_responses(endpoint),
    }
    parameters = [*map(_build_path_parameter, path_parameters), *endpoint.query_parameters]
    if endpoint.has_etag:
        parameters.append({"name": "If-None-Match", "in": "header", "schema": _STRING_SCHEMA})
    if parameters:
        operation["parameters"] = parameters
    if endpoint.request_schema:
        operation["requestBody"] = {"required": True} | _build_content(endpoint.request_schema)
    if endpoint.is_public:
        operation["security"] = []
    return operation


def _build_success_responses(endpoint: HttpEndpoint) -> JsonSchema:
    content = _build_content(endpoint.response_schema, endpoint.media_type)
    if endpoint.has_csv:
        content["content"]["text/csv"] = {"schema": _STRING_SCHEMA}
    responses: JsonSchema = {
        str(endpoint.success_status): {"description": endpoint.summary} | content
    }
    if endpoint.has_etag:
        responses["304"] = {"description": "Unchanged since that ETag"}
        for response in responses.values():
            response["headers"] = {"ETag": {"required": True, "schema": _STRING_SCHEMA}}
    return responses


def _build_error_responses(endpoint: HttpEndpoint) -> JsonSchema:
    statuses = {*endpoint.error_statuses, 503}
    if not endpoint.is_public:
        statuses.update(_AUTHENTICATION_STATUSES)
    if endpoint.request_schema:
        statuses.update(_REQUEST_BODY_STATUSES)
    content = _build_content({"$ref": "#/components/schemas/Problem"})
    return {
        str(status): {"description": _ERROR_DESCRIPTIONS[status]} | content
        for status in sorted(statuses)
    }


def _build_content(schema: JsonSchema, media_type: str = "application/json") -> JsonSchema:
    return {"content": {media_type: {"schema": schema}}}


def _build_path_parameter(name: str) -> JsonSchema:
    schema = _STRING_SCHEMA | {"minLength": 1}
    return {"name": name, "in": "path", "required": True, "schema": schema}
