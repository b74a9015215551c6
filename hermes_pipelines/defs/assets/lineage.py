"""Dagster column schemas and column lineage, derived from the declared tables."""

from collections.abc import Iterable
from dataclasses import replace

import dagster as dg

from hermes_pipelines.defs.namespace import AssetNamespace
from hermes_pipelines.schemas import COMPANIES, FILINGS, HOLDINGS, INDEX_CLOSES, Column, ColumnKind

HOLDINGS_ASSET_TABLE = replace(
    HOLDINGS,
    columns=HOLDINGS.columns
    + tuple(
        replace(column, meaning=f"Per filing. {column.meaning}")
        for column in FILINGS
        if column.sources and column not in HOLDINGS.columns
    ),
)
"""The asset `holdings` stands for the positions and for their filings."""
_LAKE_COLUMNS = {
    f"{table.name}.{column.name}": column
    for table in (HOLDINGS_ASSET_TABLE, COMPANIES, INDEX_CLOSES)
    for column in table
}
_TYPE_LABELS: dict[ColumnKind, str] = {
    "texts": "text list",
    "records": "struct list",
    "flag": "boolean",
    "count": "integer",
    "number": "float",
    "usd": "float, USD",
    "fraction": "float, fraction",
    "percent": "float, percent",
}
_SOURCE_LABELS = {"nport": "N-PORT", "market_files": "Market files"}


def build_column_schema(columns: Iterable[Column]) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(
                column.name,
                _TYPE_LABELS.get(column.kind, column.kind),
                "\n\n".join([column.meaning, *_format_source_fields(column)]),
                dg.TableColumnConstraints(nullable=column.nullable),
            )
            for column in columns
        ]
    )


def build_column_lineage(
    columns: Iterable[Column], namespace: AssetNamespace
) -> dg.TableColumnLineage:
    return dg.TableColumnLineage(
        {
            column.name: [_build_column_dependency(source, namespace) for source in column.sources]
            for column in columns
            if column.sources
        }
    )


def _format_source_fields(column: Column) -> list[str]:
    """List the source fields of `column` as text: open-source Dagster draws no column lineage."""
    fields_by_source: dict[str, dict[str, None]] = {}
    for source in column.sources:
        for origin in _LAKE_COLUMNS[source].sources if source in _LAKE_COLUMNS else (source,):
            table, field = origin.split(".")
            fields_by_source.setdefault(_SOURCE_LABELS.get(table, table), {})[field] = None
    return [f"*← {table}: {', '.join(names)}*" for table, names in fields_by_source.items()]


def _build_column_dependency(source: str, namespace: AssetNamespace) -> dg.TableColumnDep:
    table, column = source.split(".")
    return dg.TableColumnDep(namespace.build_key(table), column)
