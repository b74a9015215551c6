"""The funds of the current view that rank highest on each of five measures of risk."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from hermes_pipelines.analytics import columns
from hermes_pipelines.analytics.checks import compare_totals
from hermes_pipelines.analytics.declaration import (
    Aggregate,
    AggregateCheck,
    Chart,
    FilingBreakdown,
    Result,
)
from hermes_pipelines.analytics.fund_macros import CURRENT_SELECTION, create_fund_macros
from hermes_pipelines.schemas import Column, Table

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

MIN_NET_ASSETS = 10_000_000
MAX_RANK = 200
MEASURES = ("derivative_leverage", "borrowings", "level3_weight", "top10_weight", "net_outflow")

_AMOUNT_SOURCES = (
    *columns.NOTIONAL_SOURCES,
    *columns.list_holdings_sources(
        "borrowings_usd", "fair_value_level", "issuer_type", "monthly_flows"
    ),
)
_VALUE_SOURCES = (*_AMOUNT_SOURCES, "holdings.net_assets")
_CONTROL_QUERY = """
    SELECT sum(positions) AS position_count, fsum(value_usd) AS market_value_usd
    FROM control_totals SEMI JOIN current_filings USING (filing_key)
"""


def compute(workspace: "Workspace") -> Result:
    create_fund_macros(workspace)
    periods = workspace.current_view(
        f"SELECT filing_key FROM filings WHERE net_assets >= {MIN_NET_ASSETS}"
    )
    workspace.by_period(
        "derivative_totals",
        "FROM summarize_derivatives(positions)",
        periods or workspace.lake.periods[-1:],
    )
    workspace.by_selected_filing(
        "security_totals", "fund_risk_ranking_securities.sql", CURRENT_SELECTION
    )
    workspace.create_table(
        "ranking", "fund_risk_ranking.sql", measures=list(MEASURES), max_rank=MAX_RANK
    )
    return {"rows": workspace.rows("FROM ranking"), **workspace.summarize_current_filings()}


def _compare_with_source(workspace: "Workspace", _: Result) -> list[str]:
    amounts = ("position_count", "market_value_usd")
    staged_rows = workspace.rows(f"SELECT {', '.join(amounts)} FROM security_totals")
    return compare_totals(staged_rows, workspace.rows(_CONTROL_QUERY), (), amounts)


def _find_ranking_errors(workspace: "Workspace", result: Result) -> list[str]:
    net_assets = {
        (row["fund_id"], row["period_end_date"]): row["net_assets"]
        for row in workspace.rows("SELECT fund_id, period_end_date, net_assets FROM current_view")
    }
    errors = []
    for row in result["rows"]:
        assets = net_assets.get((row["fund_id"], row["as_of"])) or 0
        if assets < MIN_NET_ASSETS or not math.isclose(row["value"] * assets, row["amount_usd"]):
            errors.append(
                f"{row['measure']} {row['fund_id']}: value {row['value']} does not match "
                f"{row['amount_usd']:,} over current net assets of {assets:,}"
            )
    return errors + [
        f"{row['measure']}: rank {row['rank']} is out of order"
        for above, row in pairwise(result["rows"])
        if row["measure"] == above["measure"]
        and (row["rank"] != above["rank"] + 1 or row["value"] > above["value"])
    ]


AGGREGATE = Aggregate(
    name="fund_risk_ranking",
    description="The funds with the most leverage, borrowings, hard-to-value holdings, "
    "concentration and outflows, relative to net assets.",
    key="pre_agg:fund_risk_ranking",
    inputs=("holdings",),
    rows=Table(
        "rows",
        f"one row per measure and rank, for the {MAX_RANK} highest funds of $10M or more",
        (
            Column("measure", "text", ", ".join(MEASURES), _AMOUNT_SOURCES, nullable=False),
            Column("rank", "count", "1 is the highest", _VALUE_SOURCES, nullable=False),
            Column("fund_id", "text", "The fund's id", ("holdings.fund_id",), nullable=False),
            Column("fund_name", "text", "The fund's name", ("holdings.fund_name",)),
            replace(columns.AS_OF, meaning="The period of the fund's current filing"),
            Column("value", "fraction", "Amount over net assets", _VALUE_SOURCES, nullable=False),
            Column("amount_usd", "usd", "The measure in dollars", _AMOUNT_SOURCES, nullable=False),
            Column("net_assets", "usd", "Net assets", ("holdings.net_assets",), nullable=False),
            replace(columns.WITHOUT_NOTIONAL, nullable=True),
        ),
        key=("measure", "rank"),
    ),
    facts=columns.CURRENT_VIEW_FACTS,
    compute=compute,
    breakdowns=(
        FilingBreakdown(
            "rows",
            "FROM ranking JOIN current_filings USING (fund_id)",
            {"amount_usd": "amount_usd"},
        ),
    ),
    checks=(
        AggregateCheck(
            "reconciles_with_source",
            "The measured positions and their market value add up to the totals counted at load.",
            _compare_with_source,
        ),
        AggregateCheck(
            "ranks_follow_values",
            "Each value is its amount over a current fund's net assets, and ranks follow values.",
            _find_ranking_errors,
        ),
    ),
    chart=Chart(
        "Highest funds by measure, over net assets",
        "ranking",
        label="fund_name",
        value="value",
        details=("measure",),
    ),
)
