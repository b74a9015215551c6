"""Define the HTTP endpoints in one table, from which the routes and OpenAPI document derive."""

import asyncio
from dataclasses import replace
from functools import cache, partial
from typing import Any

import msgspec
from redis import RedisError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.analytics.declaration import Aggregate
from hermes_pipelines.analytics.tools.framework.catalog import discover_tools, get_tool
from hermes_pipelines.analytics.tools.framework.declaration import LakeTool
from hermes_pipelines.analytics.tools.framework.json_schema import (
    build_parameters_schema,
    describe_tool,
)
from hermes_pipelines.errors import HermesError, InvalidDataError, ServiceDown
from hermes_pipelines.operations.monitoring import metrics
from hermes_pipelines.operations.triggers import JobTrigger
from hermes_pipelines.query.contract import QueryResult
from hermes_pipelines.server import json_schemas, metadata
from hermes_pipelines.server.coalescing import CoalescingReader
from hermes_pipelines.server.csv_export import CsvExporter
from hermes_pipelines.server.disconnect import cancel_on_disconnect
from hermes_pipelines.server.gateway import ClientGateway
from hermes_pipelines.server.json_schemas import build_type_schema
from hermes_pipelines.server.limits import parse_json_object
from hermes_pipelines.server.openapi import HttpEndpoint, build_document
from hermes_pipelines.server.responses import STATUS_BY_ERROR_KIND, build_json_response

_PING_TIMEOUT_SECS = 2


class CancelResponse(msgspec.Struct):
    """`found` is true if the task was running in this server."""

    id: str
    found: bool


class _RequestHandlers:
    def __init__(self, gateway: ClientGateway) -> None:
        self._gateway = gateway
        self._client = gateway.client
        self._reader = CoalescingReader(gateway.client)
        self._exporter = CsvExporter(gateway.client.settings)

    async def list_aggregates(self, _: Request) -> Response:
        return build_json_response(await metadata.list_aggregates(self._client))

    async def get_aggregate(self, request: Request) -> Response:
        name = request.path_params["asset"]
        value, etag = await self._reader.read_value(name, _parse_envelope_parameter(request))
        headers = {"ETag": etag, "Cache-Control": "private, no-cache"}
        if_none_match = request.headers.get("if-none-match", "")
        if etag in if_none_match or if_none_match == "*":
            return Response(None, 304, headers)
        return Response(value, 200, headers, "application/json")

    async def run_query(self, request: Request) -> Response:
        return await self._run_task(request, parse_json_object(await request.body()))

    async def list_tools(self, _: Request) -> Response:
        return build_json_response(metadata.list_tools())

    async def run_tool(self, request: Request) -> Response:
        name, params = get_tool(request.path_params["tool"]).name, dict(request.query_params)
        if len(params) < len(request.query_params.multi_items()):
            raise InvalidDataError("Each parameter may be given only once.")
        match params.pop("format", "json"):
            case "json":
                await request.body()  # so that the next ASGI message is the disconnect
                task = {"source": "lake", "tool": name, "params": params}
                return await self._run_task(request, task)
            case "csv":
                return await self._exporter.start_export(name, params)
        raise InvalidDataError("The parameter `format` must be json or csv.")

    async def _run_task(self, request: Request, task: dict[str, Any]) -> Response:
        wrap_wait = partial(cancel_on_disconnect, request)
        result = await self._gateway.run_query(request.auth, task, wrap_wait)
        status = STATUS_BY_ERROR_KIND[result.error_kind] if result.error_kind else 200
        return build_json_response(result, status)

    async def cancel_task(self, request: Request) -> Response:
        task_id = request.path_params["id"]
        was_running = await self._gateway.cancel_task(request.auth, task_id)
        return build_json_response(CancelResponse(task_id, was_running))

    async def enqueue_trigger(self, request: Request) -> Response:
        trigger = await self._gateway.enqueue_trigger(request.auth, await request.body())
        return build_json_response(trigger, 202)

    async def get_graph_schema(self, _: Request) -> Response:
        return build_json_response(metadata.describe_graph_schema())

    async def check_health(self, _: Request) -> Response:
        try:
            async with asyncio.timeout(_PING_TIMEOUT_SECS):
                await self._client.redis.execute_command("PING")
        except (RedisError, HermesError, TimeoutError):
            # This endpoint is public, so omit the cause, which contains Redis's address.
            raise ServiceDown("Redis is not responding.") from None
        return build_json_response({"status": "ok"})

    async def get_metrics(self, _: Request) -> Response:
        text = await asyncio.to_thread(metrics.render_metrics, self._client.settings)
        return Response(text, media_type=metrics.CONTENT_TYPE)

    async def get_openapi_document(self, _: Request) -> Response:
        return build_json_response(build_openapi_document())


_AGGREGATE_ENDPOINT = HttpEndpoint(
    "GET",
    "/aggregates/{asset:path}",
    _RequestHandlers.get_aggregate,
    operation_id="get_aggregate",
    summary="Read an aggregate, the briefing or a hot query's result, as stored in Redis",
    response_schema={"anyOf": [json_schemas.build_generic_payload_schema(), {"type": "array"}]},
    query_parameters=(
        {
            "name": "envelope",
            "in": "query",
            "description": "Wraps a bare array of rows in a payload, with its date and version",
            "schema": {"type": "boolean", "default": False},
        },
    ),
    error_statuses=(400, 404),
    has_etag=True,
)

_TOOL_ENDPOINT = HttpEndpoint(
    "GET",
    "/tools/{tool}",
    _RequestHandlers.run_tool,
    operation_id="run_tool",
    summary="Run a lake tool, with its parameters in the query string",
    response_schema=build_type_schema(QueryResult),
    query_parameters=(
        {
            "name": "format",
            "in": "query",
            "description": "csv streams all rows of one snapshot, with no row limit",
            "schema": {"enum": ["json", "csv"], "default": "json"},
        },
    ),
    error_statuses=tuple(STATUS_BY_ERROR_KIND.values()),
    has_csv=True,
)

# The most frequently called come first, because the router matches in order.
ENDPOINTS = (
    _AGGREGATE_ENDPOINT,
    HttpEndpoint(
        "POST",
        "/query",
        _RequestHandlers.run_query,
        operation_id="query",
        summary="Run a task. Disconnecting cancels it",
        request_schema=json_schemas.build_task_schema()
        | {"examples": [{"query": "MATCH (f:Fund) RETURN count(f) AS n"}]},
        response_schema=build_type_schema(QueryResult),
        error_statuses=(403, *STATUS_BY_ERROR_KIND.values()),
    ),
    _TOOL_ENDPOINT,
    HttpEndpoint(
        "GET",
        "/tools",
        _RequestHandlers.list_tools,
        operation_id="list_tools",
        summary="List the lake tools, with their parameters and columns",
        response_schema={"type": "array", "items": {"type": "object"}},
    ),
    HttpEndpoint(
        "DELETE",
        "/query/{id:path}",
        _RequestHandlers.cancel_task,
        operation_id="cancel",
        summary="Cancel a task by its id",
        response_schema=build_type_schema(CancelResponse),
    ),
    HttpEndpoint(
        "GET",
        "/aggregates",
        _RequestHandlers.list_aggregates,
        operation_id="list_aggregates",
        summary="List the aggregates, the briefing and the hot queries",
        response_schema={"type": "array", "items": build_type_schema(metadata.AggregateListing)},
    ),
    HttpEndpoint(
        "POST",
        "/triggers",
        _RequestHandlers.enqueue_trigger,
        operation_id="trigger",
        summary="Trigger a job, a hot query or a cycle",
        request_schema=json_schemas.TRIGGER_REQUEST_SCHEMA,
        response_schema=build_type_schema(JobTrigger),
        success_status=202,
        error_statuses=(403,),
    ),
    HttpEndpoint(
        "GET",
        "/graph/schema",
        _RequestHandlers.get_graph_schema,
        operation_id="graph_schema",
        summary="Get the graph's schema",
        response_schema={"type": "object"},
    ),
    HttpEndpoint(
        "GET",
        "/healthz",
        _RequestHandlers.check_health,
        operation_id="health",
        summary="Check that the server and Redis respond",
        response_schema={"type": "object"},
        is_public=True,
    ),
    HttpEndpoint(
        "GET",
        "/metrics",
        _RequestHandlers.get_metrics,
        operation_id="metrics",
        summary="Get the Prometheus metrics",
        response_schema={"type": "string"},
        media_type="text/plain",
    ),
    HttpEndpoint(
        "GET",
        "/openapi.json",
        _RequestHandlers.get_openapi_document,
        operation_id="openapi",
        summary="Get this document",
        response_schema={"type": "object"},
    ),
)

PUBLIC_PATHS = frozenset(endpoint.path for endpoint in ENDPOINTS if endpoint.is_public)


def build_http_routes(gateway: ClientGateway) -> list[Route]:
    handlers = _RequestHandlers(gateway)
    return [
        Route(endpoint.path, partial(endpoint.handler, handlers), methods=[endpoint.method])
        for endpoint in ENDPOINTS
    ]


@cache
def build_openapi_document() -> dict[str, Any]:
    """Document `ENDPOINTS`, and each declared aggregate and tool under its own path."""
    aggregate_endpoints = map(_specialize_aggregate_endpoint, discover_aggregates().values())
    tool_endpoints = map(_specialize_tool_endpoint, discover_tools().values())
    return build_document([*ENDPOINTS, *aggregate_endpoints, *tool_endpoints])


def _specialize_tool_endpoint(tool: LakeTool) -> HttpEndpoint:
    parameters_schema = build_parameters_schema(tool)
    query_parameters = (
        {"name": name, "in": "query", "required": name in parameters_schema["required"]}
        | (
            {"schema": schema}
            if schema.get("type") in ("string", "integer")
            else {"content": {"application/json": {"schema": schema}}}
        )
        for name, schema in parameters_schema["properties"].items()
    )
    return replace(
        _TOOL_ENDPOINT,
        path=f"/tools/{tool.name}",
        operation_id=f"run_{tool.name}",
        summary=describe_tool(tool),
        response_schema=json_schemas.build_tool_result_schema(tool),
        query_parameters=(*query_parameters, *_TOOL_ENDPOINT.query_parameters),
    )


def _specialize_aggregate_endpoint(aggregate: Aggregate) -> HttpEndpoint:
    schema = json_schemas.build_payload_schema(aggregate)
    if aggregate.bare_array:
        schema = {"anyOf": [json_schemas.build_table_schema(aggregate.rows), schema]}
    return replace(
        _AGGREGATE_ENDPOINT,
        path=f"/aggregates/{aggregate.name}",
        operation_id=f"get_{aggregate.name}",
        summary=aggregate.description,
        response_schema=schema,
    )


def _parse_envelope_parameter(request: Request) -> bool:
    # Parsing even an empty query string would slow the most frequently called route.
    if not request.scope["query_string"]:
        return False
    try:
        return msgspec.convert(request.query_params.get("envelope", False), bool, strict=False)
    except msgspec.ValidationError:
        raise InvalidDataError("The parameter `envelope` must be true or false.") from None
