"""Describe the aggregates, the tools and the graph schema to clients, from their declarations."""

import asyncio
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from hermes_pipelines.analytics import catalog
from hermes_pipelines.analytics.declaration import Aggregate, AggregateSpec
from hermes_pipelines.analytics.tools.framework.catalog import discover_tools
from hermes_pipelines.analytics.tools.framework.json_schema import build_parameters_schema
from hermes_pipelines.client import AsyncClient
from hermes_pipelines.query.graph import dialect
from hermes_pipelines.query.published_keys import get_asset_keys, read_aggregate_specs
from hermes_pipelines.schemas import Column
from hermes_pipelines.stores.graph.schema import NODES, RELATIONSHIPS
from hermes_pipelines.stores.redis_connection import translate_redis_errors

UNITS_NOTE = (
    "Amounts of kind `usd` are dollars. A `fraction` of 0.05 and a `percent` of 5 are both 5%."
)


class AggregateListing(Struct):
    """An aggregate, the briefing or a hot query's result."""

    name: str
    key: str
    published: bool
    description: str | None


async def list_aggregates(client: AsyncClient) -> list[AggregateListing]:
    published_keys, declared_aggregates = (
        await client.published(),
        await asyncio.to_thread(read_aggregate_specs, client.settings),
    )
    return [
        AggregateListing(
            name, key, name in published_keys, aggregate.description if aggregate else None
        )
        for name, key in (get_asset_keys() | published_keys).items()
        for aggregate in [declared_aggregates.get(name)]
    ]


def list_tools() -> list[dict[str, Any]]:
    return [
        {
            "name": tool.name,
            "description": tool.description,
            "parameters": build_parameters_schema(tool),
            "grain": tool.rows.grain,
            "columns": describe_columns(tool.rows),
        }
        for tool in discover_tools().values()
    ]


async def find_aggregate_spec(client: AsyncClient, name: str) -> AggregateSpec | None:
    if aggregate := catalog.discover_aggregates().get(name):
        return aggregate
    with translate_redis_errors(client.settings):
        [encoded_spec] = await client.redis.mget(catalog.get_spec_key(name))
    return catalog.decode_spec(encoded_spec) if encoded_spec else None


def describe_tables(aggregate: Aggregate) -> str:
    return " ".join(f"Table `{table.name}`: {table.grain}." for table in aggregate.tables)


def describe_columns(columns: Iterable[Column]) -> dict[str, str]:
    return {column.name: f"{column.kind}: {column.meaning}" for column in columns}


def describe_graph_schema() -> dict[str, Any]:
    return {
        "nodes": [
            {
                "label": node.name,
                "meaning": node.meaning,
                "properties": describe_columns(node.properties),
            }
            for node in NODES
        ],
        "relationships": [
            {
                "pattern": edge.pattern,
                "meaning": edge.meaning,
                "properties": describe_columns(edge.properties),
            }
            for edge in RELATIONSHIPS
        ],
        "units": UNITS_NOTE,
        "cypher": dialect.get_dialect_notes(),
    }
