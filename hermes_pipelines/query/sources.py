"""Validate each source's tasks, and build their requests and cache keys.

Keep this module light to import, because a cache hit needs it. `agent.py` runs the requests.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

import msgspec

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.contract import QueryRequest, QueryTask
from hermes_pipelines.settings import PositiveInt, SecretValue, Settings
from hermes_pipelines.stores.data_versions import StoreName, get_cache_key

MAX_REQUEST_BYTES = 1_000_000
MAX_QUESTION_LENGTH = 2000
MAX_REPAIRS = 3
CACHE_FORMAT_VERSION = 1
"""Part of every cache key. Increment it when the entry format or a task's result changes."""

_encode_canonical = msgspec.json.Encoder(order="sorted").encode


@dataclass(frozen=True)
class QuerySource:
    parse_task: Callable[[QueryTask, int], tuple[str, dict[str, Any]]]
    """Returns the request's text and parameters, given the row limit. Raises InvalidDataError."""
    store: StoreName | None = None
    """The store whose version invalidates cached results. None disables caching."""
    get_backend_address: Callable[[Settings], tuple[SecretValue | str | None, ...]] = (
        lambda settings: ()
    )
    """The settings that identify the back end, so that two back ends share no cache entry."""
    max_llm_calls: int = 0
    """Per task. Each call adds the LLM timeout to the task's timeout."""


def _parse_graph_task(task: QueryTask, row_limit: int) -> tuple[str, dict[str, Any]]:
    if task.tool and not task.query:
        from hermes_pipelines.query.graph.tools import build_tool_query

        return build_tool_query(task.tool, task.params, row_limit)
    if not task.query or task.tool:
        raise InvalidDataError("A graph task needs either a `query` or a `tool`.")
    return task.query.strip(), task.params or {}


def _parse_lake_task(task: QueryTask, _row_limit: int) -> tuple[str, dict[str, Any]]:
    from hermes_pipelines.analytics.tools.framework.arguments import parse_arguments
    from hermes_pipelines.analytics.tools.framework.catalog import get_tool

    if task.query or task.method:
        raise InvalidDataError("A lake task takes `tool` and `params`, not `query` or `method`.")
    tool = get_tool(task.tool or "")
    return tool.name, parse_arguments(tool, task.params)


def _parse_document_task(task: QueryTask, _row_limit: int) -> tuple[str, dict[str, Any]]:
    return _parse_method_call(task, {"search": "text", "get": "id", "filings": "fund_id"})


def _parse_redis_task(task: QueryTask, _row_limit: int) -> tuple[str, dict[str, Any]]:
    return _parse_method_call(task, {"get": "key", "keys": None})


def _parse_method_call(
    task: QueryTask, argument_by_method: dict[str, str | None]
) -> tuple[str, dict[str, Any]]:
    """Return the method, by default the first, and its parameters.

    The task's `query` may supply the method's single argument.
    """
    method = task.method or next(iter(argument_by_method))
    if method not in argument_by_method:
        raise InvalidDataError(
            f"The {task.source} source has only these methods: {', '.join(argument_by_method)}."
        )
    argument_name, params = argument_by_method[method], task.params or {}
    if task.query:
        params = {argument_name or "query": task.query, **params}
    expected_names = [argument_name] if argument_name else []
    if list(params) != expected_names or any(type(value) is not str for value in params.values()):
        expected_params = (
            f"one parameter, `{argument_name}`, as text" if argument_name else "no parameters"
        )
        raise InvalidDataError(f"The method `{method}` takes {expected_params}.")
    return method, params


class _PromptOptions(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    instructions: str | None = None
    max_tokens: PositiveInt | None = None


def _parse_llm_task(task: QueryTask, _row_limit: int) -> tuple[str, dict[str, Any]]:
    if not (text := (task.query or "").strip()) or task.tool or task.method:
        raise InvalidDataError(
            "The llm source takes its prompt in `query`, and no `tool` or `method`."
        )
    try:
        options = msgspec.convert(task.params or {}, _PromptOptions, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidDataError(
            f"The llm source takes `instructions` and `max_tokens`: {error}."
        ) from None
    return text, msgspec.to_builtins(options)


def _parse_question_task(task: QueryTask, _row_limit: int) -> tuple[str, dict[str, Any]]:
    text = " ".join((task.query or "").split())
    if not any(map(str.isalnum, text)) or task.tool or task.method or task.params:
        raise InvalidDataError(
            "Put the question in `query`, as natural language, with no `params`, `tool` or "
            "`method`."
        )
    if len(text) > MAX_QUESTION_LENGTH:
        raise InvalidDataError(
            f"The question exceeds {MAX_QUESTION_LENGTH:,} characters. Shorten it."
        )
    return text, {}


SOURCES = {
    "neo4j": QuerySource(
        _parse_graph_task,
        "graph",
        lambda settings: (settings.neo4j_uri, settings.neo4j_database),
    ),
    "lake": QuerySource(_parse_lake_task, "query_database"),
    "couchbase": QuerySource(
        _parse_document_task,
        "documents",
        lambda settings: (settings.couchbase_connection_string, settings.couchbase_bucket),
    ),
    "redis": QuerySource(_parse_redis_task),
    "llm": QuerySource(
        _parse_llm_task,
        "models",
        lambda settings: (settings.maker_model, settings.maker_base_url),
        max_llm_calls=1,
    ),
    "text2cypher": QuerySource(_parse_question_task, max_llm_calls=1 + MAX_REPAIRS),
}


def build_request(settings: Settings, task: QueryTask) -> QueryRequest:
    if not (source := SOURCES.get(task.source)):
        raise InvalidDataError(
            f"There is no source {task.source[:50]!r}. Choose from: {', '.join(SOURCES)}."
        )
    row_limit = min(task.limit or settings.query_row_limit, settings.query_row_limit)
    text, params = source.parse_task(task, row_limit)
    try:
        _validate_json_value(params)
        encoded_params = _encode_canonical(params)
        size_bytes = len(text.encode()) + len(encoded_params)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InvalidDataError(
            f"The query and its parameters must be plain JSON: {error}."
        ) from None
    if size_bytes > MAX_REQUEST_BYTES:
        raise InvalidDataError(f"The query and its parameters exceed {MAX_REQUEST_BYTES:,} bytes.")
    return QueryRequest(
        task.source, text, msgspec.Raw(encoded_params), row_limit, settings.query_byte_limit
    )


def _validate_json_value(value: Any) -> None:
    """Reject values that JSON encoding would alter.

    A date would reach the graph as text and NaN as null, and silently match nothing.
    """
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _validate_json_value(item)
    elif isinstance(value, date):
        raise TypeError("send a date as ISO text, and write date($name) in the query")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{value} is not a JSON number")
    elif not (value is None or isinstance(value, str | int)):
        raise TypeError(f"convert the {type(value).__name__} to a number, text or a list")


def is_cacheable(request: QueryRequest) -> bool:
    if request.source == "lake":
        from hermes_pipelines.analytics.tools.framework.catalog import get_tool

        return get_tool(request.text).is_cacheable
    return SOURCES[request.source].store is not None


def build_cache_key(settings: Settings, request: QueryRequest) -> str | None:
    """Return the cache key, which is the same in every process, or None for an uncached source."""
    source = SOURCES[request.source]
    if not (source.store and is_cacheable(request)):
        return None
    backend_address = [
        setting.reveal() if isinstance(setting, SecretValue) else setting
        for setting in source.get_backend_address(settings)
    ]
    digest = hashlib.sha256(
        _encode_canonical((CACHE_FORMAT_VERSION, request, backend_address))
    ).hexdigest()[:32]
    return get_cache_key(request.source, source.store, digest)
