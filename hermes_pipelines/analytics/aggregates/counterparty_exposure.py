"""The derivatives of the current view, by counterparty."""

from dataclasses import replace
from typing import TYPE_CHECKING

from hermes_pipelines.analytics import columns
from hermes_pipelines.analytics.checks import reconciles
from hermes_pipelines.analytics.declaration import Aggregate, Chart, FilingBreakdown, Result
from hermes_pipelines.analytics.fund_macros import CURRENT_SELECTION, create_fund_macros
from hermes_pipelines.schemas import Column, Table

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

_NAME_SOURCES = columns.list_holdings_sources("counterparty_lei", "counterparty_name")


def _create_filing_totals(workspace: "Workspace") -> None:
    create_fund_macros(workspace)
    periods = workspace.current_view() or workspace.lake.periods[-1:]
    workspace.by_period(
        "counterparties_by_filing", "FROM summarize_counterparties(positions)", periods
    )


def compute(workspace: "Workspace") -> Result:
    _create_filing_totals(workspace)
    workspace.by_selected_filing(
        "uncategorized_derivatives", "counterparty_exposure_uncategorized.sql", CURRENT_SELECTION
    )
    return {
        "rows": workspace.rows("counterparty_exposure.sql"),
        **workspace.summarize_current_filings(),
    }


AGGREGATE = Aggregate(
    name="counterparty_exposure",
    description="Who is on the other side of funds' derivatives, by notional and market value.",
    key="pre_agg:counterparty_exposure",
    inputs=("holdings",),
    rows=Table(
        "rows",
        "one row per counterparty, largest notional first",
        (
            Column(
                "counterparty_id",
                "text",
                "LEI, else normalized name; null for contracts that give neither",
                _NAME_SOURCES,
            ),
            Column(
                "counterparty",
                "text",
                "The name that most funds give",
                _NAME_SOURCES,
                nullable=False,
            ),
            columns.FUNDS,
            columns.POSITIONS,
            Column(
                "notional_usd", "usd", "Gross notional", columns.NOTIONAL_SOURCES, nullable=False
            ),
            replace(
                columns.MARKET_VALUE,
                name="value_usd",
                meaning="Net market value of the contracts to the funds, before collateral",
            ),
            columns.WITHOUT_NOTIONAL,
            columns.AS_OF,
        ),
        key=("counterparty_id",),
    ),
    facts=columns.CURRENT_VIEW_FACTS,
    compute=compute,
    breakdowns=(
        FilingBreakdown(
            "rows",
            "FROM counterparties_by_filing SEMI JOIN current_filings USING (filing_key)",
            {"value_usd": "value_usd", "notional_usd": "notional_usd"},
            _create_filing_totals,
        ),
    ),
    checks=(
        reconciles("counterparty_exposure_control.sql", on=(), amounts=("positions", "value_usd")),
    ),
    chart=Chart(
        "Derivative notional by counterparty",
        "ranking",
        label="counterparty",
        value="notional_usd",
        details=("value_usd", "funds"),
    ),
)
