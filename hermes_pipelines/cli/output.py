"""Console output shared by several commands: load progress, reports and payloads."""

import os
from collections import Counter
from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

import click

from hermes_pipelines.analytics.declaration import AggregateSpec
from hermes_pipelines.formatting import format_text_table, format_value, replace_control_characters
from hermes_pipelines.schemas import Payload

if TYPE_CHECKING:
    from hermes_pipelines.defs.materialize import AssetReport
    from hermes_pipelines.ingest.reports import LoadReport
    from hermes_pipelines.stores.lake.manifest import LakeSnapshot

_MAX_FILES_LISTED = 50
_SUMMARY_ROW_COUNT = 6


def print_load_reports(reports: Sequence["LoadReport"]) -> bool:
    """Print `reports` and return whether everything was loaded."""
    name_counts = Counter(report.name for report in reports)
    for report in reports:
        if report.status != "refused" and len(reports) <= _MAX_FILES_LISTED:
            click.echo(replace_control_characters(str(report)))
        for note in report.source.notes if report.source and report.status == "loaded" else ():
            click.echo(replace_control_characters(f"note: {report.name}: {note}"))
        for source in report.replaced:
            click.echo(replace_control_characters(f"unloaded: {source.label}, now replaced"))
        for problem in report.problems:
            label = "refused" if report.status == "refused" else "excluded"
            directory = f"{report.path.parent}{os.sep}" if name_counts[report.name] > 1 else ""
            click.secho(
                replace_control_characters(f"{label}: {directory}{problem}"), fg="red", err=True
            )
    if len(reports) > 1:
        status_counts = Counter(report.status for report in reports)
        click.echo(
            ", ".join(f"{count:,} {status}" for status, count in status_counts.items()) + "."
        )
    return not any(report.problems for report in reports)


def print_earlier_versions(reports: Sequence["LoadReport"], lake: "LakeSnapshot") -> None:
    """Warn about earlier versions of a table, which stay loaded and may take precedence."""
    new_sources = [
        report.source for report in reports if report.source and report.status == "loaded"
    ]
    tables = {(source.table, source.name) for source in new_sources if source.table != "holdings"}
    new_ids = {source.id for source in new_sources}
    for source in lake.manifest.sources.values():
        if (source.table, source.name) in tables and source.id not in new_ids:
            hint = f"If this one replaces it, run `hermes-pipelines unload {source.id[:12]}`"
            click.echo(
                replace_control_characters(
                    f"note: an earlier {source.name} is still loaded. {hint}"
                )
            )


def print_filing_warnings(reports: Sequence["LoadReport"], lake: "LakeSnapshot") -> None:
    """Print the ties and the contradicted totals that concern the files of `reports`."""
    names = {report.source.id: report.name for report in reports if report.source}
    for warning in [*lake.list_ties(), *lake.list_discrepancies()]:
        if name := next(filter(None, map(names.get, warning.source_ids)), None):
            line = replace_control_characters(f"warning: {name}: {warning.message}")
            click.secho(line, fg="yellow", err=True)


def print_asset_reports(reports: Sequence["AssetReport"]) -> bool:
    """Print `reports`, grouping failures by cause, and return whether none failed."""
    width = max((len(report.name) for report in reports), default=0)
    failures: dict[str, list[str]] = {}
    for report in reports:
        if report.status == "failed":
            failures.setdefault(report.detail, []).append(report.name)
        else:
            click.echo(
                replace_control_characters(
                    f"{report.name:{width}}  {report.status:9}  {report.detail}"
                )
            )
    for cause, asset_names in failures.items():
        click.secho(
            replace_control_characters(f"Error: {cause} (Failed: {', '.join(asset_names)}.)"),
            fg="red",
            err=True,
        )
    return not failures


def print_payload(aggregate: AggregateSpec, payload: Payload, limit: int | None = None) -> None:
    _print_heading(aggregate, payload)
    # A payload that an earlier release published lacks the newer facts, tables and columns.
    for fact in (fact for fact in aggregate.facts if fact.name in payload.extras):
        click.echo(f"{fact.name}: {format_value(fact.kind, payload.extras[fact.name])}")
    for table in (table for table in aggregate.tables if table.name in {"rows", *payload.extras}):
        rows = payload.table(table.name)
        columns = [column for column in table.columns if not rows or column.name in rows[0]]
        shown_rows = rows[:limit]
        count_label = (
            f"{len(shown_rows):,} of {len(rows):,}"
            if len(shown_rows) < len(rows)
            else f"{len(rows):,}"
        )
        click.echo(f"\n{table.name} ({count_label}): {table.grain}")
        click.echo(format_text_table(columns, shown_rows))


def print_summary(aggregate: AggregateSpec, payload: Payload) -> None:
    """Print the top rows of a ranking, or the rows of the newest quarter."""
    chart = aggregate.chart
    table = next(table for table in aggregate.tables if table.name == chart.table)
    rows = payload.table(table.name)
    if chart.kind == "quarters":
        rows = sorted(rows, key=itemgetter(chart.label, chart.value), reverse=True)
    _print_heading(aggregate, payload)
    click.echo(format_text_table(table.columns, rows[:_SUMMARY_ROW_COUNT]))


def _print_heading(aggregate: AggregateSpec, payload: Payload) -> None:
    click.secho(f"{aggregate.name}{'  [SAMPLE DATA]' if payload.sample else ''}", bold=True)
    click.echo(f"{aggregate.description} Generated {payload.generated_at:%Y-%m-%d %H:%M} UTC.")
