"""Descriptions and metadata that the Dagster UI displays for an aggregate.

The UI shows the latest materialization, so every run rewrites the chart and the preview. Both must
stay small: the event log stores one copy per run.
"""

from base64 import b64encode
from typing import Any

import dagster as dg

from hermes_pipelines.analytics.charts import chart_svg, clipped
from hermes_pipelines.analytics.declaration import Aggregate, AggregateSpec
from hermes_pipelines.defs.assets.lineage import build_column_lineage, build_column_schema
from hermes_pipelines.defs.namespace import AssetNamespace
from hermes_pipelines.formatting import format_value
from hermes_pipelines.schemas import Column, Payload, Row, Table
from hermes_pipelines.stores.published import get_meta_key

_PREVIEW_ROW_COUNT = 8
_MAX_CELL_LENGTH = 200


def build_description(aggregate: Aggregate) -> str:
    lines = [f"**Grain:** {aggregate.rows.grain}.", f"**Redis key:** `{aggregate.key}`"]
    if aggregate.bare_array:
        lines[-1] += f", a JSON array; its envelope is at `{get_meta_key(aggregate.key)}`"
    lines.append("The **chart** and a **preview** are under Metadata, and on the Events tab.")
    extra_lines = [f"- `{table.name}`: {table.grain}" for table in aggregate.extra_tables]
    extra_lines += [f"- `{fact.name}`: {fact.meaning}" for fact in aggregate.facts]
    if extra_lines:
        lines += ["**Additional tables and values:**", "\n".join(extra_lines)]
    return "\n\n".join([aggregate.description, *lines])


def build_definition_metadata(aggregate: Aggregate, namespace: AssetNamespace) -> dict[str, Any]:
    return {
        "Redis key": aggregate.key,
        "dagster/column_schema": build_column_schema(aggregate.rows),
        "dagster/column_lineage": build_column_lineage(aggregate.rows, namespace),
    } | {f"columns of {table.name}": build_column_schema(table) for table in aggregate.extra_tables}


def build_result_metadata(aggregate: AggregateSpec, payload: Payload) -> dict[str, Any]:
    chart_base64 = b64encode(chart_svg(aggregate, payload).encode()).decode()
    metadata: dict[str, Any] = {"data": "Generated sample, not real"} if payload.sample else {}
    metadata |= {
        "dagster/row_count": len(payload.rows),
        "computed at": dg.MetadataValue.timestamp(payload.generated_at),
        "chart": dg.MetadataValue.md(
            f"![{aggregate.chart.title}](data:image/svg+xml;base64,{chart_base64})"
        ),
    }
    for table in aggregate.tables:
        rows = payload.table(table.name)
        preview_label, count_label = _get_preview_labels(table)
        metadata[count_label] = f"{min(len(rows), _PREVIEW_ROW_COUNT)} of {len(rows):,} rows"
        metadata[preview_label] = _build_preview(
            table, rows, aggregate.chart.value, aggregate.chart.label
        )
    for fact in aggregate.facts:
        value = payload.extras[fact.name]
        is_plottable = fact.kind in ("count", "number") and value is not None
        metadata[fact.name] = value if is_plottable else format_value(fact.kind, value)
    return metadata


def build_absent_metadata(aggregate: AggregateSpec) -> dict[str, Any]:
    """Return entries that hide those of the last materialization, once Redis has no value."""
    labels = ["computed at", "chart", *(fact.name for fact in aggregate.facts)]
    for table in aggregate.tables:
        labels += _get_preview_labels(table)
    return {"dagster/row_count": 0} | dict.fromkeys(labels, "Nothing is published.")


def _get_preview_labels(table: Table) -> tuple[str, str]:
    label = "preview" if table.name == "rows" else f"preview of {table.name}"
    return label, f"{label} shows"


def _build_preview(
    table: Table, rows: list[Row], sort_column: str, label_column: str
) -> dg.TableMetadataValue:
    """Return the top rows of a ranking, or the newest rows by descending `sort_column`.

    The preview is a table rather than Markdown, so that names render as plain text.
    """
    if (first_column := table.column_names[0]) in ("quarter", "period_end_date"):
        rows = sorted(
            rows, key=lambda row: (row[first_column], row.get(sort_column) or 0), reverse=True
        )
    columns = _order_columns(table, sort_column, label_column)
    return dg.MetadataValue.table(
        [
            dg.TableRecord({column.name: _format_cell(column, row) for column in columns})
            for row in rows[:_PREVIEW_ROW_COUNT]
        ],
        # The cells are formatted text. The column schemas have the declared types.
        dg.TableSchema(
            [dg.TableColumn(column.name, description=column.meaning) for column in columns]
        ),
    )


def _order_columns(table: Table, value_column: str, label_column: str) -> list[Column]:
    """Put the columns that identify a row first, then the charted value and the other figures."""
    identifying_names = {label_column, *(table.key or table.column_names[:1])}
    return sorted(
        table,
        key=lambda column: (
            column.name not in identifying_names,
            column.name != value_column,
            column.kind not in ("usd", "fraction", "percent", "number"),
            column.kind != "count",
        ),
    )


def _format_cell(column: Column, row: Row) -> str:
    """Format a cell with non-breaking characters, so that the UI wraps no name or date."""
    text = clipped(format_value(column.kind, row[column.name]), _MAX_CELL_LENGTH)
    if column.kind == "date":
        return text.replace("-", "\N{NON-BREAKING HYPHEN}")
    return text.replace(" ", "\N{NO-BREAK SPACE}")
