"""Run a tool, with `sort`, `filter`, `offset` and `limit` applied in SQL."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb

from hermes_pipelines.analytics.duckdb_files import get_sql_type
from hermes_pipelines.analytics.tools.framework import paging
from hermes_pipelines.analytics.tools.framework.arguments import parse_arguments
from hermes_pipelines.analytics.tools.framework.catalog import get_tool
from hermes_pipelines.analytics.tools.framework.declaration import LakeTool, ToolCall
from hermes_pipelines.analytics.tools.framework.resolution import resolve_parameter
from hermes_pipelines.analytics.tools.framework.session import (
    ToolSession,
    execute_query,
    read_sql_file,
)
from hermes_pipelines.errors import HermesError
from hermes_pipelines.schemas import Row
from hermes_pipelines.stores.query_database.reader import report_damaged_database

_ROWS_PER_BATCH = 5000
_CURRENT_VIEW_QUERY = """
    SELECT count(*) AS current_funds, min(period_end_date) AS oldest_as_of,
        max(period_end_date) AS newest_as_of
    FROM filing_lookup WHERE is_current
"""


@dataclass(frozen=True)
class ToolPage:
    rows: list[Row]
    total_rows: int
    """The rows that match `filter`, before `offset` and `limit`."""
    facts: dict[str, Any]
    note: str | None


def run_tool(
    session: ToolSession, name: str, params: Mapping[str, Any] | None, row_limit: int | None = None
) -> ToolPage:
    """Return one page of the tool's rows: at most `row_limit`, and at most `params["limit"]`."""
    tool = get_tool(name)
    with _prepare_call(session, tool, params) as call:
        limit = min(filter(None, (row_limit, call.arguments.get("limit"))), default=None)
        offset = call.arguments.get("offset", 0)
        records = _execute_call(tool, call, limit, offset, count_rows=True).fetchall()
        # An empty page has no row to carry the count.
        counted_records = records or (
            _execute_call(tool, call, 1, 0, count_rows=True).fetchall() if offset else []
        )
        names = tool.rows.column_names
        return ToolPage(
            [dict(zip(names, record, strict=False)) for record in records],
            counted_records[0][-1] if counted_records else 0,
            call.facts,
            " ".join(call.notes) or None,
        )


def iter_row_batches(
    session: ToolSession, name: str, params: Mapping[str, Any] | None, notes: list[str]
) -> Generator[list[Row], None, None]:
    """Yield all rows from one query, in at least one batch. Append the call's notes to `notes`."""
    tool = get_tool(name)
    with _prepare_call(session, tool, params) as call:
        notes += call.notes
        limit, offset = call.arguments.get("limit"), call.arguments.get("offset", 0)
        cursor = _execute_call(tool, call, limit, offset, count_rows=bool(limit))
        names, total_rows = tool.rows.column_names, 0
        while True:
            records = cursor.fetchmany(_ROWS_PER_BATCH)
            yield [dict(zip(names, record, strict=False)) for record in records]
            if not records:
                break
            total_rows = records[0][-1] if limit else 0
        if limit and offset + limit < total_rows:
            notes.append(f"Result truncated to {limit:,} of {total_rows:,} rows by `limit`.")


@contextmanager
def _prepare_call(
    session: ToolSession, tool: LakeTool, params: Mapping[str, Any] | None
) -> Iterator[ToolCall]:
    call = ToolCall(session, parse_arguments(tool, params), read_sql_file(f"{tool.name}.sql"))
    session.close_if_outdated()
    try:
        with call.exit_stack:
            for parameter in tool.parameters:
                resolve_parameter(call, parameter)
            session.run_setup_files(*tool.setup_files)
            if tool.uses_current_view:
                call.facts |= session.fetch_rows(_CURRENT_VIEW_QUERY)[0]
            if tool.prepare:
                tool.prepare(call)
            if not call.connection:
                call.facts["data_version"] = session.database.version
            call.facts["sample"] = session.settings.is_sample
            yield call
    except duckdb.OutOfMemoryException:
        raise HermesError(f"{tool.name} ran out of memory. Raise HERMES_QUERY_MEMORY_MB.") from None
    except (duckdb.IOException, duckdb.FatalException) as error:
        session.close()
        if call.connection:
            raise
        raise report_damaged_database(session.settings, error) from None


def _execute_call(
    tool: LakeTool, call: ToolCall, limit: int | None, offset: int, *, count_rows: bool
) -> duckdb.DuckDBPyConnection:
    condition, variables = paging.compile_filter(tool.rows, call.arguments.get("filter", {}))
    casts = ", ".join(
        f'"{column.name}"::{get_sql_type(column)} AS "{column.name}"' for column in tool.rows
    )
    selected = [f'"{name}"' for name in tool.rows.column_names]
    if count_rows:
        selected.append("(SELECT count(*) FROM matching_rows)")
    order = [*paging.compile_sort(call.arguments.get("sort", [])), tool.order_by]
    query = (
        f"WITH matching_rows AS {'MATERIALIZED' if count_rows else ''} ("
        f"FROM (SELECT * REPLACE ({casts}) FROM (\n{call.sql}\n)) WHERE {condition}) "
        f"SELECT {', '.join(selected)} FROM matching_rows ORDER BY {', '.join(order)} "
        f"{f'LIMIT {limit}' if limit else ''} OFFSET {offset}"
    )
    connection = call.connection or call.session.database.connection
    return execute_query(connection, query, call.variables | variables)
