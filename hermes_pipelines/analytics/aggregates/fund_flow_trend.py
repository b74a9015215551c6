"""Sales and redemptions of funds' own shares, by month and fund category."""

from dataclasses import replace
from typing import TYPE_CHECKING

from hermes_pipelines.analytics import columns
from hermes_pipelines.analytics.checks import reconciles
from hermes_pipelines.analytics.declaration import Aggregate, Chart, FilingBreakdown, Result
from hermes_pipelines.analytics.fund_macros import create_fund_macros
from hermes_pipelines.schemas import Column, Table

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

_FLOW_SOURCES = ("holdings.monthly_flows",)
_AMOUNTS = ("net_flow_usd", "sales_usd", "redemptions_usd")


def _create_flows(workspace: "Workspace") -> None:
    create_fund_macros(workspace)
    workspace.create_table("flows", "fund_flow_trend_by_filing.sql")


def compute(workspace: "Workspace") -> Result:
    _create_flows(workspace)
    return {"rows": workspace.rows("fund_flow_trend.sql")}


AGGREGATE = Aggregate(
    name="fund_flow_trend",
    description="Money into and out of funds, by month and fund category.",
    key="pre_agg:fund_flow_trend",
    inputs=("holdings",),
    rows=Table(
        "rows",
        "one row per month and fund category",
        (
            Column("month", "text", "Calendar month, as 2026-03", _FLOW_SOURCES, nullable=False),
            Column(
                "fund_category",
                "text",
                "equity, bond, municipal, fund of funds or mixed, by the fund's holdings",
                columns.list_holdings_sources("asset_type", "issuer_type", "value_usd"),
                nullable=False,
            ),
            replace(columns.FUNDS, meaning="Funds that state sales or redemptions for the month"),
            Column("sales_usd", "usd", "Shares sold, without reinvestment", _FLOW_SOURCES),
            Column("redemptions_usd", "usd", "Shares redeemed", _FLOW_SOURCES),
            Column(
                "net_flow_usd",
                "usd",
                "Sales less redemptions, over the funds that state both",
                _FLOW_SOURCES,
            ),
            replace(
                columns.COMPLETE,
                meaning="The month has 95% of the funds of the fullest month within a year",
            ),
            replace(columns.FUNDS_REPORTING, meaning="Funds whose filings cover the month"),
        ),
        key=("month", "fund_category"),
    ),
    compute=compute,
    breakdowns=(
        FilingBreakdown("rows", "FROM flows", {name: name for name in _AMOUNTS}, _create_flows),
    ),
    checks=(
        reconciles(
            "fund_flow_trend_control.sql",
            on=("month",),
            amounts=("funds", *_AMOUNTS),
            description="Each month's categories add up to the filed flows, each fund once.",
        ),
    ),
    chart=Chart(
        "Net flows by month",
        "quarters",
        label="month",
        value="net_flow_usd",
        series="fund_category",
    ),
)
