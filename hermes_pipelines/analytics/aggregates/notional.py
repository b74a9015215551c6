"""Gross notional exposure by period and asset type."""

from typing import TYPE_CHECKING

from hermes_pipelines.analytics import columns
from hermes_pipelines.analytics.checks import build_current_view_check, reconciles
from hermes_pipelines.analytics.declaration import Aggregate, Chart, FilingBreakdown, Result
from hermes_pipelines.schemas import Column, Table

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

_GROSS_NOTIONAL_COLUMN = Column(
    "gross_notional_usd",
    "usd",
    "Sum of each position's absolute notional: par for debt, value for shares",
    columns.NOTIONAL_SOURCES,
    nullable=False,
)


def _create_filing_totals(workspace: "Workspace") -> None:
    workspace.by_period("notional_by_filing", "notional_by_filing.sql")


def compute(workspace: "Workspace") -> Result:
    _create_filing_totals(workspace)
    workspace.current_view()
    return {
        "rows": workspace.rows("notional.sql"),
        "by_quarter": workspace.rows("notional_by_quarter.sql"),
        "current": workspace.rows("notional_current.sql"),
        **workspace.summarize_current_filings(),
    }


AGGREGATE = Aggregate(
    name="notional_aggregation",
    description="Market value and gross notional exposure, derivatives included, in dollars.",
    key="pre_agg:notional_aggregation",
    inputs=("holdings",),
    rows=Table(
        "rows",
        "one row per period and asset type",
        (
            Column(
                "period_end_date",
                "date",
                "Last day of the month reported on",
                ("holdings.period_end_date",),
                nullable=False,
            ),
            columns.ASSET_TYPE,
            columns.ASSET_LABEL,
            columns.FUNDS,
            columns.POSITIONS,
            columns.MARKET_VALUE,
            _GROSS_NOTIONAL_COLUMN,
            columns.WITHOUT_NOTIONAL,
            columns.FUNDS_REPORTING,
        ),
        key=("period_end_date", "asset_type"),
    ),
    extra_tables=(
        Table(
            "by_quarter",
            "one row per quarter and asset type, each fund counted once",
            (
                columns.QUARTER,
                columns.ASSET_TYPE,
                columns.ASSET_LABEL,
                columns.POSITIONS,
                columns.MARKET_VALUE,
                _GROSS_NOTIONAL_COLUMN,
                columns.WITHOUT_NOTIONAL,
                columns.FUNDS_REPORTING,
                columns.COMPLETE,
            ),
            key=("quarter", "asset_type"),
        ),
        Table(
            "current",
            "one row per asset type, as held now",
            (
                columns.ASSET_TYPE,
                columns.ASSET_LABEL,
                columns.FUNDS,
                columns.POSITIONS,
                columns.MARKET_VALUE,
                _GROSS_NOTIONAL_COLUMN,
                columns.WITHOUT_NOTIONAL,
                columns.AS_OF,
            ),
            key=("asset_type",),
        ),
    ),
    facts=columns.CURRENT_VIEW_FACTS,
    compute=compute,
    breakdowns=tuple(
        FilingBreakdown(
            table,
            f"FROM notional_by_filing {join} USING (filing_key)",
            {"market_value_usd": "market_value", "gross_notional_usd": "notional"},
            _create_filing_totals,
        )
        for table, join in (
            ("rows", "JOIN filings"),
            ("by_quarter", "JOIN quarter_view"),
            ("current", "SEMI JOIN current_view"),
        )
    ),
    checks=(
        reconciles("notional_control.sql", on=("period_end_date", "asset_type")),
        reconciles(
            "FROM quarter_control_totals",
            on=("quarter", "asset_type"),
            table="by_quarter",
            name="quarters_reconcile_with_source",
        ),
        build_current_view_check(),
    ),
    chart=Chart(
        "Gross notional by quarter",
        "quarters",
        label="quarter",
        value="gross_notional_usd",
        series="asset_label",
        table="by_quarter",
    ),
)
