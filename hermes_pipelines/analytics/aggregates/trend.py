"""Holdings by asset type and quarter."""

from typing import TYPE_CHECKING

from hermes_pipelines.analytics import columns
from hermes_pipelines.analytics.checks import build_current_view_check, reconciles
from hermes_pipelines.analytics.declaration import Aggregate, Chart, FilingBreakdown, Result
from hermes_pipelines.schemas import Column, Table

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

_FUND_SHARES_COLUMN = Column(
    "fund_shares_usd",
    "usd",
    "The part that is shares of other registered funds, whose holdings count twice",
    ("holdings.value_usd", "holdings.issuer_type"),
    nullable=False,
)


def _create_filing_totals(workspace: "Workspace") -> None:
    workspace.by_filing("trend_by_filing", "trend_by_filing.sql")


def compute(workspace: "Workspace") -> Result:
    _create_filing_totals(workspace)
    workspace.current_view()
    return {
        "rows": workspace.rows("trend.sql"),
        "current": workspace.rows("trend_current.sql"),
        **workspace.summarize_current_filings(),
    }


AGGREGATE = Aggregate(
    name="asset_holdings_trend",
    description="What funds hold by asset type, from each fund's latest filing in each quarter.",
    key="pre_agg:asset_holdings_trend",
    inputs=("holdings",),
    rows=Table(
        "rows",
        "one row per quarter and asset type",
        (
            columns.QUARTER,
            columns.ASSET_TYPE,
            columns.ASSET_LABEL,
            columns.FUNDS,
            columns.POSITIONS,
            columns.MARKET_VALUE,
            columns.SHARE,
            _FUND_SHARES_COLUMN,
            Column(
                "like_for_like_change",
                "fraction",
                "Change in market value on the quarter before, over the funds that filed in both",
                ("holdings.value_usd", "holdings.filing_key", "holdings.period_end_date"),
            ),
            columns.FUNDS_REPORTING,
            columns.COMPLETE,
        ),
        key=("quarter", "asset_type"),
    ),
    extra_tables=(
        Table(
            "current",
            "one row per asset type, as held now",
            (
                columns.ASSET_TYPE,
                columns.ASSET_LABEL,
                columns.FUNDS,
                columns.POSITIONS,
                columns.MARKET_VALUE,
                Column("share", "fraction", "Its part of all holdings", ("holdings.value_usd",)),
                _FUND_SHARES_COLUMN,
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
            f"FROM trend_by_filing {join} USING (filing_key)",
            {"market_value_usd": "market_value", "fund_shares_usd": "fund_shares"},
            _create_filing_totals,
        )
        for table, join in (("rows", "JOIN quarter_view"), ("current", "SEMI JOIN current_view"))
    ),
    checks=(
        reconciles("FROM quarter_control_totals", on=("quarter", "asset_type")),
        build_current_view_check(),
    ),
    chart=Chart(
        "Market value by quarter",
        "quarters",
        label="quarter",
        value="market_value_usd",
        series="asset_label",
    ),
)
