"""Validate `sort`, `filter`, `offset` and `limit`, and compile them to SQL."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any

import msgspec

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.schemas import Column, Table

_COMPARISONS = {
    "eq": "{} IS NOT DISTINCT FROM {}",
    "ne": "{} IS DISTINCT FROM {}",
    "gt": "{} > {}",
    "gte": "{} >= {}",
    "lt": "{} < {}",
    "lte": "{} <= {}",
    "in": "list_contains({1}, {0})",
    "contains": "contains(lower({}), lower({}))",
}

PARAMETER_MEANINGS = {
    "sort": "Column names, separated by commas. A leading - sorts in descending order",
    "filter": "Text to find in any text column, or an object that maps columns to a value, a list "
    f'or comparisons ({", ".join(_COMPARISONS)}), as in {{"value_usd": {{"gte": 1000000}}}}',
    "offset": "The number of rows to skip",
    "limit": "The maximum number of rows. `total_rows` counts all that match",
}
MINIMUM_VALUES = {"offset": 0, "limit": 1}

_MAX_ROW_NUMBER = 2**40
_PYTHON_TYPES = {"text": str, "date": date, "flag": bool}
_SQL_TYPES = {"text": "VARCHAR", "date": "DATE", "flag": "BOOLEAN"}


def parse_page_arguments(table: Table, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the normalized paging arguments of `params`, without those that have no effect."""
    arguments = {
        "sort": _parse_sort(table, params.get("sort", [])),
        "filter": _parse_filter(table, params.get("filter", {})),
        **{name: _parse_row_number(name, params[name]) for name in params.keys() & MINIMUM_VALUES},
    }
    return {name: value for name, value in arguments.items() if value}


def compile_sort(sort: list[str]) -> list[str]:
    return [
        f'"{key.removeprefix("-")}" {"DESC" if key.startswith("-") else "ASC"} NULLS LAST'
        for key in sort
    ]


def compile_filter(table: Table, row_filter: str | dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the condition for a normalized `filter`, and the values of its variables."""
    if isinstance(row_filter, str):
        matches = (
            _COMPARISONS["contains"].format(f'"{column.name}"', "$filter_text")
            for column in table
            if column.kind == "text"
        )
        return " OR ".join(matches) or "false", {"filter_text": row_filter}
    conditions: list[str] = []
    variables = {}
    for name, comparisons in row_filter.items():
        sql_type = _SQL_TYPES.get(_get_column(table, "filter", name).kind, "DOUBLE")
        for operator, value in comparisons.items():
            variables[variable := f"filter_{len(conditions)}"] = value
            operand = f"${variable}::{sql_type}{'[]' if operator == 'in' else ''}"
            conditions.append(_COMPARISONS[operator].format(f'"{name}"', operand))
    return " AND ".join(conditions) or "true", variables


def _parse_row_number(name: str, value: Any) -> int:
    bounds = msgspec.Meta(ge=MINIMUM_VALUES[name], le=_MAX_ROW_NUMBER)
    try:
        row_number: int = msgspec.convert(value, Annotated[int, bounds], strict=False)
    except msgspec.ValidationError:
        raise InvalidDataError(
            f"`{name}` must be an integer from {MINIMUM_VALUES[name]} to {_MAX_ROW_NUMBER}."
        ) from None
    return row_number


def _parse_sort(table: Table, value: Any) -> list[str]:
    keys = value if isinstance(value, list | tuple) else str(value).split(",")
    sort = [text for key in keys if (text := str(key).strip())]
    for key in sort:
        _get_column(table, "sort", key.removeprefix("-"), " A leading - sorts in descending order.")
    return sort


def _parse_filter(table: Table, value: Any) -> str | dict[str, Any]:
    if isinstance(value, str) and not value.lstrip().startswith("{"):
        return value.strip()
    try:
        conditions = msgspec.json.decode(value) if isinstance(value, str) else value
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        conditions = None
    if not isinstance(conditions, Mapping):
        raise InvalidDataError(f"`filter` is not valid. {PARAMETER_MEANINGS['filter']}.")
    return {
        name: _parse_comparisons(_get_column(table, "filter", name), condition)
        for name, condition in conditions.items()
    }


def _parse_comparisons(column: Column, condition: Any) -> dict[str, Any]:
    if not isinstance(condition, Mapping):
        condition = {"in" if isinstance(condition, list | tuple) else "eq": condition}
    operators = [name for name in _COMPARISONS if name != "contains" or column.kind == "text"]
    if not condition or condition.keys() - operators:
        raise InvalidDataError(
            f"`filter` has an unknown comparison for {column.name}. "
            f"Choose from: {', '.join(operators)}."
        )
    return {
        operator: _parse_operand(column, operator, operand)
        for operator, operand in condition.items()
    }


def _parse_operand(column: Column, operator: str, operand: Any) -> Any:
    if operand is None and operator in ("eq", "ne"):
        return None
    operand_type: Any = _PYTHON_TYPES.get(column.kind, float)
    try:
        value = msgspec.convert(
            operand, list[operand_type] if operator == "in" else operand_type, strict=False
        )
        if isinstance(value, float) and not math.isfinite(value):
            raise msgspec.ValidationError("Expected a finite number")
    except msgspec.ValidationError as error:
        raise InvalidDataError(
            f"`filter` has an invalid value for {column.name} {operator}: {error}."
        ) from None
    return msgspec.to_builtins(value)


def _get_column(table: Table, parameter_name: str, name: Any, hint: str = "") -> Column:
    columns = {column.name: column for column in table if column.kind != "texts"}
    if name not in columns:
        raise InvalidDataError(
            f"`{parameter_name}` cannot use the column {str(name)[:50]!r}. "
            f"Choose from: {', '.join(columns)}.{hint}"
        )
    return columns[name]
