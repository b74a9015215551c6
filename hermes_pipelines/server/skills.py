"""Define the A2A skills. The read-only ones are also the MCP tools."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.analytics.tools.framework.catalog import discover_tools
from hermes_pipelines.analytics.tools.framework.json_schema import (
    build_parameters_schema,
    describe_tool,
)
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.contract import QueryError, QueryResult
from hermes_pipelines.query.sources import SOURCES
from hermes_pipelines.server import json_schemas, metadata
from hermes_pipelines.server.gateway import PRIVILEGED_TASK_FIELDS, ClientGateway
from hermes_pipelines.server.pagination import PageRequest, paginate_payload
from hermes_pipelines.server.tokens import TokenRole

T = TypeVar("T")
SkillArguments = dict[str, Any]

SERVER_INSTRUCTIONS = (
    "Checked analytics on what US funds hold, from their SEC N-PORT filings and market data. "
    "Prefer an aggregate for the whole market, and a tool such as fund_holdings or holders for one "
    "fund or company; search finds their ids. Otherwise read graph_schema, then query. "
    "An answer whose `sample` is true holds generated numbers, and one that is `truncated` "
    f"lacks rows, so do not add it up. {metadata.UNITS_NOTE}"
)

_EMPTY_SCHEMA = {"type": "object", "properties": {}}


@dataclass(frozen=True)
class SkillDefinition:
    name: str
    description: str
    input_schema: json_schemas.JsonSchema
    handler: Callable[[ClientGateway, TokenRole, SkillArguments], Awaitable[Any]]
    """Returns a value that encodes as a JSON object, or raises a HermesError."""
    examples: tuple[str, ...] = ()
    read_only: bool = True


class _NamedPageRequest(PageRequest, kw_only=True):
    name: Annotated[str, Meta(description="A name returned by list_aggregates")]


@cache
def get_skills() -> dict[str, SkillDefinition]:
    general_skills = [
        SkillDefinition(
            "list_aggregates",
            "Lists the aggregates, the briefing and the hot queries, and which are published.",
            _EMPTY_SCHEMA,
            _list_aggregates,
        ),
        SkillDefinition(
            "get_aggregate",
            "Reads anything that list_aggregates names, such as market_briefing or a hot query.",
            json_schemas.build_type_schema(_NamedPageRequest),
            _get_aggregate,
            ('{"skill": "get_aggregate", "name": "market_briefing"}',),
        ),
        SkillDefinition(
            "graph_schema",
            "The holdings graph's labels, relationships and properties, and the Cypher it accepts.",
            _EMPTY_SCHEMA,
            _get_graph_schema,
        ),
        SkillDefinition(
            "query",
            "Runs one read-only task: Cypher over the holdings graph, unless `source` names "
            f"another of {', '.join(SOURCES)}. The rows are in `data`.",
            json_schemas.build_task_schema(
                excluded_fields=[*PRIVILEGED_TASK_FIELDS, "id", "parent_id"]
            ),
            _run_query,
            ("MATCH (f:Fund) RETURN count(f) AS funds", '{"source": "couchbase", "query": "bank"}'),
        ),
        SkillDefinition(
            "trigger_aggregation",
            "Asks for a `job`, a `hot_query` or, with neither, a whole cycle. Full token only.",
            _EMPTY_SCHEMA,
            _enqueue_trigger,
            ("trigger cycle", f'{{"job": "{next(iter(discover_aggregates()))}"}}'),
            read_only=False,
        ),
    ]
    aggregate_skills = [
        SkillDefinition(
            name,
            f"{aggregate.description} {metadata.describe_tables(aggregate)}",
            json_schemas.build_type_schema(PageRequest),
            partial(_get_declared_aggregate, name),
        )
        for name, aggregate in discover_aggregates().items()
    ]
    tool_skills = [
        SkillDefinition(
            name, describe_tool(tool), build_parameters_schema(tool), partial(_run_tool, name)
        )
        for name, tool in discover_tools().items()
    ]
    return {skill.name: skill for skill in [*general_skills, *aggregate_skills, *tool_skills]}


async def _list_aggregates(gateway: ClientGateway, _: TokenRole, __: SkillArguments) -> Any:
    return {"aggregates": await metadata.list_aggregates(gateway.client)}


async def _get_aggregate(gateway: ClientGateway, _: TokenRole, arguments: SkillArguments) -> Any:
    page = _parse_arguments(arguments, _NamedPageRequest)
    return paginate_payload(
        await gateway.client.aggregate(page.name),
        await metadata.find_aggregate_spec(gateway.client, page.name),
        page,
    )


async def _get_declared_aggregate(
    name: str, gateway: ClientGateway, role: TokenRole, arguments: SkillArguments
) -> Any:
    return await _get_aggregate(gateway, role, arguments | {"name": name})


async def _get_graph_schema(_: ClientGateway, __: TokenRole, ___: SkillArguments) -> Any:
    return metadata.describe_graph_schema()


async def _run_query(
    gateway: ClientGateway, role: TokenRole, arguments: SkillArguments
) -> QueryResult:
    result = await gateway.run_query(role, arguments)
    if not result.ok:
        raise QueryError(result.error_kind or "failed", str(result.error))
    return result


async def _run_tool(
    name: str, gateway: ClientGateway, role: TokenRole, arguments: SkillArguments
) -> QueryResult:
    # Without a limit, return one page that fits in an LLM's context.
    limit = PageRequest().limit if arguments.get("limit") is None else None
    task = {"source": "lake", "tool": name, "params": arguments, "limit": limit}
    return await _run_query(gateway, role, task)


async def _enqueue_trigger(
    gateway: ClientGateway, role: TokenRole, arguments: SkillArguments
) -> Any:
    return await gateway.enqueue_trigger(role, msgspec.json.encode(arguments))


def _parse_arguments(arguments: SkillArguments, struct_type: type[T]) -> T:
    try:
        return msgspec.convert(
            {key: value for key, value in arguments.items() if value is not None}, struct_type
        )
    except msgspec.ValidationError as error:
        raise InvalidDataError(f"The arguments are not valid: {error}.") from None
