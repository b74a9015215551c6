"""Call lake tools for a command, and print their results as text."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import click

from hermes_pipelines.errors import HermesError
from hermes_pipelines.formatting import format_text_table, format_value, replace_control_characters
from hermes_pipelines.query.contract import QueryError, QueryResult
from hermes_pipelines.schemas import Column, ColumnKind, Row

if TYPE_CHECKING:
    from hermes_pipelines.client import Client

_MAX_CELL_WIDTH, _MAX_LINE_WIDTH = 40, 100


class ToolCaller:
    """Calls tools, and raises if they do not all read one version of the data."""

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._data_version: str | None = None

    def call_tool(self, tool: str, /, **params: Any) -> QueryResult:
        result = self._client.query(source="lake", tool=tool, params=params)
        if not result.ok:
            raise QueryError(
                result.error_kind or "failed", replace_control_characters(str(result.error))
            )
        data_version = get_facts(result)["data_version"]
        if self._data_version not in (None, data_version):
            raise HermesError("The data was refreshed during this command. Run it again.")
        self._data_version = data_version
        return result

    def list_all_rows(self, tool: str, /, **params: Any) -> list[Row]:
        """Return the rows of every page."""
        rows: list[Row] = []
        while True:
            result = self.call_tool(tool, **params, offset=len(rows))
            rows += result.data
            if not result.truncated:
                return rows
            if not result.data:
                raise HermesError(f"One row of {tool} exceeds HERMES_QUERY_BYTE_LIMIT.")


@contextmanager
def open_tool_caller() -> Iterator[ToolCaller]:
    """Yield a caller, after a warning if its answers would lack the latest loads."""
    from hermes_pipelines.analytics.projections.database import find_staleness_warning
    from hermes_pipelines.client import Client
    from hermes_pipelines.stores.query_database import read_database_version

    with Client() as client:
        if warning := find_staleness_warning(
            client.settings, read_database_version(client.settings)
        ):
            click.secho(f"warning: {warning}", fg="yellow", err=True)
        yield ToolCaller(client)


def get_facts(result: QueryResult) -> dict[str, Any]:
    return result.facts or {}


def print_line(text: str, *, bold: bool = False) -> None:
    lines = textwrap.fill(
        replace_control_characters(text),
        _MAX_LINE_WIDTH,
        subsequent_indent="  ",
        break_on_hyphens=False,
    )
    click.secho(lines, bold=bold)


def print_title(title: str, result: QueryResult) -> None:
    print_line(f"{title}{'  [SAMPLE DATA]' if get_facts(result)['sample'] else ''}", bold=True)


def print_section(title: str, result: QueryResult, column_names: Sequence[str]) -> None:
    """Print the named columns of a result under `title`, which says if rows are left out."""
    if not result.data:
        return
    count = f" ({len(result.data):,} of {result.total_rows:,})" if result.truncated else ""
    kinds = result.columns or {}
    click.echo()
    print_line(title + count, bold=True)
    print_table([(name, kinds[name]) for name in column_names], result.data)


def print_table(columns: Sequence[tuple[str, str]], rows: Sequence[Row]) -> None:
    """Print `rows` in `columns`, which are pairs of a name and a kind. Long text is shortened."""
    shortened_rows = [{name: _shorten_text(row.get(name)) for name, _ in columns} for row in rows]
    table_columns = [Column(name, cast(ColumnKind, kind), "") for name, kind in columns]
    click.echo(format_text_table(table_columns, shortened_rows))


def format_figures(result: QueryResult, labels: dict[str, str]) -> str:
    """Format the first row's values that `labels` names, except for those that are null."""
    row, kinds = result.data[0], result.columns or {}
    return ", ".join(
        f"{label} {format_value(cast(ColumnKind, kinds[name]), row[name])}"
        for name, label in labels.items()
        if row[name] is not None
    )


def describe_fund(facts: dict[str, Any], prefix: str = "") -> str:
    name, fund_id, as_of = (facts[prefix + key] for key in ("fund_name", "fund_id", "as_of"))
    return f"{name} ({fund_id}), as of {as_of}"


def describe_coverage(facts: dict[str, Any]) -> str | None:
    """Return a line with the funds and the dates that a tool's facts state, if any."""
    parts = [
        describe_fund(facts, prefix) for prefix in ("", "other_") if f"{prefix}fund_id" in facts
    ]
    parts += map(describe_fund, facts.get("portfolio", ()))
    if facts.get("newest_as_of"):
        dates = " to ".join(dict.fromkeys((facts["oldest_as_of"], facts["newest_as_of"])))
        count = facts.get("current_funds")
        parts.append(f"{f'{count:,} current funds' if count else 'Filings'} as of {dates}")
    return "; ".join(parts) + "." if parts else None


def _shorten_text(value: Any) -> Any:
    if isinstance(value, str) and len(value) > _MAX_CELL_WIDTH:
        return value[: _MAX_CELL_WIDTH - 3] + "..."
    return value
