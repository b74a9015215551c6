"""Parse query parameters from the command line, and print query results."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click
import msgspec

from hermes_pipelines.cli.tool_output import describe_coverage
from hermes_pipelines.errors import HermesError
from hermes_pipelines.formatting import format_csv, format_text_table, replace_control_characters
from hermes_pipelines.query.contract import QueryResult
from hermes_pipelines.schemas import Column, Row

if TYPE_CHECKING:
    from hermes_pipelines.client import Client


def parse_params(pairs: Sequence[str], parse_json: bool) -> dict[str, Any]:
    """Parse NAME=VALUE `pairs`. With `parse_json`, `n=5` is a number and `n='"5"'` a string."""
    params: dict[str, Any] = {}
    for pair in pairs:
        name, separator, value = pair.partition("=")
        if not (name and separator):
            raise click.UsageError(
                f"--param takes NAME=VALUE, not {replace_control_characters(pair)!r}."
            )
        params[name] = _parse_value(name, value) if parse_json else value
    return params


def print_result(result: QueryResult, as_json: bool) -> None:
    data = result.data
    if result.cypher and not as_json:
        print_cypher(result.cypher, result.written_by)
    if as_json:
        click.echo(msgspec.json.encode(result))
    elif isinstance(data, list) and all(isinstance(row, dict) for row in data):
        print_rows(data)
    elif result.ok and result.source == "llm":
        click.echo(_sanitize_lines(data["text"]))
    elif result.ok:
        click.echo(_sanitize_lines(msgspec.json.format(msgspec.json.encode(data)).decode()))
    if not as_json and result.facts and (coverage := describe_coverage(result.facts)):
        click.echo(replace_control_characters(coverage), err=True)
    if result.truncated and result.total_rows:
        click.echo(
            f"Result truncated to {len(data):,} of {result.total_rows:,} rows. "
            "Use --param offset=N for more, or --csv for all.",
            err=True,
        )
    elif result.truncated:
        limit = "token" if result.source == "llm" else "row or byte"
        click.echo(f"Result truncated at the {limit} limit.", err=True)
    if result.note:
        click.echo(replace_control_characters(result.note), err=True)
    if result.error:
        click.secho(_sanitize_lines(f"Error: {result.error}"), fg="red", err=True)


def print_result_csv(result: QueryResult, requested_limit: int | None) -> None:
    """Print the rows, or raise if a limit other than `requested_limit` truncated them."""
    rows = result.data.get("rows") if isinstance(result.data, dict) else result.data
    if not (isinstance(rows, list) and all(isinstance(row, dict) for row in rows)):
        raise HermesError("The result is not a table, so --csv cannot print it. Use --json.")
    if result.truncated and len(rows) != requested_limit:
        raise HermesError(
            f"The result is truncated at {len(rows):,} rows, so no CSV was written. Raise "
            "HERMES_QUERY_ROW_LIMIT or HERMES_QUERY_BYTE_LIMIT, or pass --limit for the first rows."
        )
    if rows:
        print_csv(rows)
    if result.truncated:
        click.echo(f"Result truncated to {len(rows):,} rows by --limit.", err=True)
    if result.note:
        click.echo(replace_control_characters(result.note), err=True)


def print_tool_csv(client: "Client", tool: str, params: dict[str, Any]) -> None:
    notes: list[str] = []
    for chunk in client.stream_csv(tool, params, notes):
        click.echo(chunk.encode(), nl=False)
    for note in notes:
        click.echo(replace_control_characters(note), err=True)


def print_tools() -> None:
    from hermes_pipelines.analytics.tools.framework.catalog import discover_tools
    from hermes_pipelines.analytics.tools.framework.json_schema import describe_tool
    from hermes_pipelines.analytics.tools.framework.paging import PARAMETER_MEANINGS
    from hermes_pipelines.query.graph.tools import TOOLS

    for tool in discover_tools().values():
        click.secho(tool.name, bold=True)
        click.echo(click.wrap_text(describe_tool(tool), 100, "  ", "  "))
        for parameter in tool.parameters:
            choices = f": {', '.join(parameter.choices)}" if parameter.choices else ""
            click.echo(f"    {parameter.name:10} {parameter.meaning}{choices}")
    click.secho("Each of those also takes", bold=True)
    for name, meaning in PARAMETER_MEANINGS.items():
        click.echo(click.wrap_text(meaning, 100, f"    {name:10} ", " " * 15))
    click.echo(f"\nOn the graph: {', '.join(TOOLS)}.")


def print_cypher(cypher: str, written_by: str | None) -> None:
    origins = {"bundled": "Bundled", "user": "Written by a user"}
    origin = origins.get(str(written_by), f"Written by the model {written_by}: check it")
    click.echo(_sanitize_lines(f"// {origin}\n{cypher}\n"))


def print_rows(rows: list[Row]) -> None:
    click.echo(_format_table(rows) if rows else "No rows.")


def print_csv(rows: list[Row]) -> None:
    click.echo(format_csv(_collect_column_names(rows), _flatten_rows(rows)), nl=False)


def _sanitize_lines(text: str) -> str:
    return "\n".join(map(replace_control_characters, text.split("\n")))


def _parse_value(name: str, value: str) -> Any:
    with suppress(msgspec.DecodeError, RecursionError):
        decoded = msgspec.json.decode(value)
        # A CUSIP such as 594918104 or 46625E100 parses as a number but must stay a string.
        is_number = isinstance(decoded, int | float)
        return value if is_number and "cusip" in name.lower() else decoded
    return value


def _format_table(rows: list[Row]) -> str:
    """Format `rows` without scaling the values, because their units are unknown."""
    columns = [
        Column(name, "count" if all(_is_number(row.get(name)) for row in rows) else "text", "")
        for name in _collect_column_names(rows)
    ]
    rounded_rows = [
        {name: _round_float(value) for name, value in row.items()} for row in _flatten_rows(rows)
    ]
    return format_text_table(columns, rounded_rows)


def _round_float(value: Any) -> Any:
    """Round a float to the 15 digits that it represents reliably: 0.30000000000000004 to 0.3."""
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _collect_column_names(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _flatten_rows(rows: list[Row]) -> list[Row]:
    names = _collect_column_names(rows)
    return [{name: _encode_cell(row.get(name)) for name in names} for row in rows]


def _is_number(value: Any) -> bool:
    return value is None or type(value) in (int, float)


def _encode_cell(value: Any) -> Any:
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict | bool) else value
