"""Discover the declared tools. Looking one up imports only its own module."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

from hermes_pipelines.analytics.tools.framework.declaration import LakeTool
from hermes_pipelines.errors import InvalidDataError

_TOOLS_DIRECTORY = Path(__file__).parents[1]
_TOOLS_PACKAGE = "hermes_pipelines.analytics.tools"


@cache
def discover_tools() -> dict[str, LakeTool]:
    return {tool.name: tool for tool in map(find_tool, _list_module_names()) if tool}


def find_tool(name: str) -> LakeTool | None:
    if name not in _list_module_names():
        return None
    return getattr(import_module(f"{_TOOLS_PACKAGE}.{name}"), "TOOL", None)


def get_tool(name: str) -> LakeTool:
    if not (tool := find_tool(name)):
        raise InvalidDataError(
            f"The source lake has no tool {name[:50]!r}. "
            f"Choose `tool` from: {', '.join(discover_tools())}."
        )
    return tool


@cache
def _list_module_names() -> tuple[str, ...]:
    modules = pkgutil.iter_modules([str(_TOOLS_DIRECTORY)])
    return tuple(module.name for module in modules if not module.ispkg)
