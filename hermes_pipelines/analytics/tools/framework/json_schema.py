"""Describe a tool's parameters as JSON Schema, for HTTP, MCP, A2A and the Maker."""

from typing import Any

from hermes_pipelines.analytics.tools.framework import paging
from hermes_pipelines.analytics.tools.framework.declaration import LakeTool, ToolParameter

_PAGING_SCHEMAS: dict[str, dict[str, Any]] = {
    "sort": {"type": "string"},
    "filter": {"anyOf": [{"type": "object"}, {"type": "string"}]},
    **{
        name: {"type": "integer", "minimum": minimum}
        for name, minimum in paging.MINIMUM_VALUES.items()
    },
}


def build_parameters_schema(tool: LakeTool) -> dict[str, Any]:
    properties = {
        parameter.name: _build_parameter_schema(parameter) for parameter in tool.parameters
    } | {
        name: _PAGING_SCHEMAS[name] | {"description": meaning}
        for name, meaning in paging.PARAMETER_MEANINGS.items()
    }
    required = [item.name for item in tool.parameters if item.required and item.default is None]
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def describe_tool(tool: LakeTool) -> str:
    """Return the description, with the grain and the columns that `sort` and `filter` can use."""
    sentences = [
        tool.description,
        f"Returns {tool.rows.grain}: {', '.join(tool.rows.column_names)}.",
    ]
    if tool.exactly_one_of:
        sentences.append(f"Give exactly one of: {', '.join(tool.exactly_one_of)}.")
    return " ".join(sentences)


def _build_parameter_schema(parameter: ToolParameter) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": "string", "description": parameter.meaning}
    if parameter.kind in ("object", "portfolio"):
        schema["type"] = "object"
    if parameter.kind == "portfolio":
        schema["additionalProperties"] = {"type": "number", "exclusiveMinimum": 0}
    if parameter.choices:
        schema["enum"] = list(parameter.choices)
    if parameter.default is not None:
        schema["default"] = parameter.default
    return schema
