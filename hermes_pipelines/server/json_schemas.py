"""Build JSON Schemas of requests and responses from types and aggregate declarations."""

from collections.abc import Collection, Iterable
from typing import Any

import msgspec

from hermes_pipelines.analytics.declaration import Aggregate
from hermes_pipelines.analytics.tools.framework.catalog import discover_tools
from hermes_pipelines.analytics.tools.framework.declaration import LakeTool
from hermes_pipelines.operations.triggers import CYCLE
from hermes_pipelines.query.contract import OUTBOX_PATTERN, QueryResult, QueryTask
from hermes_pipelines.query.graph.tools import TOOLS
from hermes_pipelines.query.sources import SOURCES
from hermes_pipelines.schemas import Column, Table

JsonSchema = dict[str, Any]

_JSON_TYPES = {
    "text": "string",
    "date": "string",
    "texts": "array",
    "flag": "boolean",
    "count": "integer",
}

_ENVELOPE_PROPERTIES: JsonSchema = {
    "name": {"type": "string"},
    "schema_version": {"type": "integer"},
    "generated_at": {"type": "string", "format": "date-time"},
    "data_version": {"type": "string"},
    "sample": {"type": "boolean", "description": "The numbers are generated, not real"},
}

_TASK_FIELD_DESCRIPTIONS = {
    "id": "Identifies the task in its result and for cancellation. Generated if omitted",
    "source": "neo4j: the graph. lake: the tools. couchbase: documents. redis: published keys",
    "query": "Read-only Cypher for the graph, a method's one argument, or a question for a model",
    "method": "For couchbase: search, get or filings. For redis: get or keys",
    "params": "Values for the $parameters of the Cypher, or a method's or a tool's arguments",
    "tool": f'In place of Cypher: {" or ".join(TOOLS)}, with params such as {{"code": "JP"}}; '
    f"or, implying the source lake: {', '.join(discover_tools())}",
    "limit": "The maximum number of rows. The result has `truncated` set if there were more",
    "name": "The name to count the query under, and to publish it under if it becomes hot",
    "outbox": f"A Redis list that also receives the result. Must match {OUTBOX_PATTERN.pattern}",
    "parent_id": "Copied to the result",
}

TRIGGER_REQUEST_SCHEMA: JsonSchema = {
    "description": "`{}` triggers a full cycle. Other fields are ignored",
    "anyOf": [
        {
            "type": "object",
            "properties": {name: {"type": ["string", "null"]} for name in ("job", "hot_query")},
        },
        {"type": "string"},
    ],
    "examples": [{}, {"job": CYCLE}],
}


def build_type_schema(struct_type: type) -> JsonSchema:
    """Build the JSON Schema of `struct_type`, which must not contain nested classes."""
    _, components = msgspec.json.schema_components([struct_type])
    (schema,) = components.values()
    return dict(schema)


def build_task_schema(excluded_fields: Collection[str] = ()) -> JsonSchema:
    fields = build_type_schema(QueryTask)["properties"]
    fields["source"] = {"type": ["string", "null"], "enum": [*SOURCES, None], "default": "neo4j"}
    fields["id"] = fields["parent_id"]  # null is equivalent to omitting the id
    properties = {
        name: field | {"description": _TASK_FIELD_DESCRIPTIONS.get(name, name)}
        for name, field in fields.items()
        if name not in excluded_fields
    }
    return {"type": "object", "properties": properties}


def build_generic_payload_schema() -> JsonSchema:
    return _build_object_schema(_ENVELOPE_PROPERTIES | {"rows": {"type": "array"}})


def build_payload_schema(aggregate: Aggregate) -> JsonSchema:
    tables = {table.name: build_table_schema(table) for table in aggregate.tables}
    return _build_object_schema(
        _ENVELOPE_PROPERTIES | tables | _build_column_schemas(aggregate.facts)
    )


def build_tool_result_schema(tool: LakeTool) -> JsonSchema:
    schema = build_type_schema(QueryResult)
    facts = {"type": "object", "properties": _build_column_schemas(tool.facts)}
    return schema | {
        "properties": schema["properties"]
        | {"data": build_table_schema(tool.rows), "facts": facts},
        "required": [*schema["required"], "data", "total_rows", "facts", "columns"],
    }


def build_table_schema(table: Table) -> JsonSchema:
    return {
        "type": "array",
        "description": table.grain,
        "items": _build_object_schema(_build_column_schemas(table)),
    }


def _build_object_schema(properties: JsonSchema) -> JsonSchema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _build_column_schemas(columns: Iterable[Column]) -> JsonSchema:
    return {column.name: _build_column_schema(column) for column in columns}


def _build_column_schema(column: Column) -> JsonSchema:
    json_type = _JSON_TYPES.get(column.kind, "number")
    keywords_by_kind: JsonSchema = {
        "date": {"format": "date"},
        "texts": {"items": {"type": "string"}},
    }
    return {
        "type": [json_type, "null"] if column.nullable else json_type,
        "description": f"{column.kind}: {column.meaning}",
        **keywords_by_kind.get(column.kind, {}),
    }
