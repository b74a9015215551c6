"""Checks that a staged result must pass before it is published to Redis."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date
from typing import TYPE_CHECKING, Any

from hermes_pipelines.analytics.declaration import Aggregate, AggregateCheck, Result
from hermes_pipelines.schemas import Column, Row, Table

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

_PYTHON_TYPES = {"text": str, "texts": list, "date": date, "flag": bool, "count": int}

ComparedTotals = dict[str, float]
"""Maps labels such as `positions, source` to the grand totals that a check compared."""
_compared_totals: ContextVar[ComparedTotals | None] = ContextVar("compared_totals", default=None)


@contextmanager
def record_compared_totals() -> Iterator[ComparedTotals]:
    """Collect the totals of every call to `record_total` or `compare_totals` in the block."""
    totals: ComparedTotals = {}
    token = _compared_totals.set(totals)
    try:
        yield totals
    finally:
        _compared_totals.reset(token)


def record_total(label: str, amount: float) -> None:
    """Add `amount` to the total that the running check's result shows under `label`."""
    if (totals := _compared_totals.get()) is not None:
        totals[label] = round(totals.get(label, 0) + amount, 2)


def list_checks(aggregate: Aggregate) -> tuple[AggregateCheck, ...]:
    """Return the schema check, followed by the aggregate's declared checks."""
    schema_check = AggregateCheck(
        "matches_schema",
        "Every row has the declared columns and types, finite numbers and a unique key.",
        lambda _, result: list(_find_schema_errors(aggregate, result)),
    )
    return (schema_check, *aggregate.checks)


def reconciles(
    control: str,
    on: Sequence[str],
    amounts: Sequence[str] = ("positions", "market_value_usd"),
    table: str = "rows",
    name: str = "reconciles_with_source",
    description: str = "Positions and market value add up to the totals counted at load.",
) -> AggregateCheck:
    """Build a check that `table` and the `control` query have equal sums, grouped by `on`."""

    def find_differences(workspace: "Workspace", result: Result) -> list[str]:
        return compare_totals(result[table], workspace.rows(control), on, amounts)

    return AggregateCheck(name, description, find_differences)


def build_current_view_check() -> AggregateCheck:
    """Build a check that the table `current` has the current view's totals by asset type."""
    return reconciles(
        "FROM current_control_totals",
        on=("asset_type",),
        table="current",
        name="current_view_reconciles_with_source",
    )


def compare_totals(
    staged_rows: list[Row], source_rows: list[Row], on: Sequence[str], amounts: Sequence[str]
) -> list[str]:
    """Sum `amounts` by the columns in `on`, and describe each sum that differs between the two."""
    staged_groups, source_groups = _group_rows(staged_rows, on), _group_rows(source_rows, on)
    for amount in amounts:
        for side, side_rows in (("result", staged_rows), ("source", source_rows)):
            record_total(f"{amount}, {side}", math.fsum(row[amount] or 0 for row in side_rows))
    differences = []
    for key in sorted(staged_groups.keys() | source_groups.keys(), key=str):
        rows = staged_groups.get(key, [])
        for amount in amounts:
            actual = math.fsum(row[amount] or 0 for row in rows)
            expected = math.fsum(row[amount] or 0 for row in source_groups.get(key, []))
            # Each staged row is rounded to the cent.
            if not math.isclose(actual, expected, rel_tol=1e-9, abs_tol=0.01 + 0.005 * len(rows)):
                group_label = " ".join(map(str, key)) or "total"
                differences.append(
                    f"{group_label}: {amount} is {_format_amount(actual)} but the source has "
                    f"{_format_amount(expected)} (off by {_format_amount(actual - expected)})"
                )
    return differences


def _format_amount(number: float) -> str:
    return f"{number:,.2f}".removesuffix(".00")


def _group_rows(rows: list[Row], on: Sequence[str]) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in on), []).append(row)
    return groups


def _find_schema_errors(aggregate: Aggregate, result: Result) -> Iterator[str]:
    declared_names = {table.name for table in aggregate.tables} | {
        fact.name for fact in aggregate.facts
    }
    if result.keys() != declared_names:
        yield f"the result has {sorted(result)}, not {sorted(declared_names)}"
        return
    for table in aggregate.tables:
        record_total("rows checked", len(result[table.name]))
        yield from _find_table_errors(table, result[table.name])
    for fact in aggregate.facts:
        if error := _find_value_error(fact, result[fact.name]):
            yield error


def _find_table_errors(table: Table, rows: list[Row]) -> Iterator[str]:
    for row_number, row in enumerate(rows, start=1):
        if row.keys() != set(table.column_names):
            yield (
                f"{table.name}, row {row_number}: its columns are {list(row)}, "
                f"not {table.column_names}"
            )
            return
        for column in table:
            if error := _find_value_error(column, row[column.name]):
                yield f"{table.name}, row {row_number}: {error}"
    for key, duplicates in _group_rows(rows, table.key).items():
        if table.key and len(duplicates) > 1:
            yield f"{table.name}: {len(duplicates)} rows share the key {' '.join(map(str, key))}"


def _find_value_error(column: Column, value: Any) -> str | None:
    if value is None:
        return None if column.nullable else f"{column.name} is empty"
    if type(value) is not _PYTHON_TYPES.get(column.kind, float):
        return f"{column.name} is {value!r}, which is not of the kind '{column.kind}'"
    if isinstance(value, float) and not math.isfinite(value):
        return f"{column.name} is {value}"
    return None
