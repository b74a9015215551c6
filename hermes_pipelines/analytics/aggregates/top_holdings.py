"""The issuers that the funds of the current view hold, bought and sold the most."""

from dataclasses import replace
from typing import TYPE_CHECKING

from hermes_pipelines.analytics import columns, fund_macros
from hermes_pipelines.analytics.checks import compare_totals
from hermes_pipelines.analytics.declaration import (
    Aggregate,
    AggregateCheck,
    Chart,
    FilingBreakdown,
    Result,
)
from hermes_pipelines.schemas import Column, Table

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace

MAX_ISSUERS = 1000
MAX_TRADED_ISSUERS = 100
MAX_GAP_MONTHS = 4
MAX_AGE_MONTHS = 6

_ISSUER_SOURCES = columns.list_holdings_sources("issuer_lei", "issuer_name")
_COLUMNS = (
    Column("issuer_id", "text", "LEI, else normalized name", _ISSUER_SOURCES, nullable=False),
    Column("issuer", "text", "The name on most positions", _ISSUER_SOURCES, nullable=False),
    columns.FUNDS,
    replace(columns.MARKET_VALUE, name="value_usd"),
    Column(
        "traded_usd",
        "usd",
        "Net purchases by the compared funds, without short-term investments; null if no holder "
        "is compared",
        columns.list_holdings_sources("balance", "value_usd", "isin", "cusip", "maturity_date"),
    ),
    replace(columns.AS_OF, nullable=True),
)
_TABLES = tuple(
    Table(name, grain, _COLUMNS, key=("issuer_id",))
    for name, grain in {
        "rows": f"one row per issuer, for the {MAX_ISSUERS:,} largest",
        "most_bought": f"one row per issuer, for the {MAX_TRADED_ISSUERS} most bought",
        "most_sold": f"one row per issuer, for the {MAX_TRADED_ISSUERS} most sold",
    }.items()
)
_REMAINDER_FACTS = tuple(
    replace(columns.MARKET_VALUE, name=name, meaning=meaning)
    for name, meaning in {
        "fund_shares_usd": "Shares of registered funds, which are left out",
        "derivatives_usd": "Market value of derivatives, which are left out",
        "other_issuers_usd": "Securities of the issuers that have no row",
    }.items()
)


def _create_issuer_totals(workspace: "Workspace") -> None:
    fund_macros.create_fund_macros(workspace)
    fund_macros.create_position_change_macros(workspace)
    workspace.current_view()
    workspace.create_table(
        "filing_pairs",
        "top_holdings_pairs.sql",
        max_gap_months=MAX_GAP_MONTHS,
        max_age_months=MAX_AGE_MONTHS,
    )
    workspace.by_selected_filing("lots", "top_holdings_lots.sql", fund_macros.CURRENT_SELECTION)
    workspace.by_selected_filing(
        "position_changes", "top_holdings_changes.sql", "FROM filing_pairs"
    )
    workspace.db.execute(workspace.read_sql("top_holdings_issuers.sql"))


def compute(workspace: "Workspace") -> Result:
    _create_issuer_totals(workspace)
    workspace.create_table(
        "rankings",
        "top_holdings.sql",
        max_issuers=MAX_ISSUERS,
        max_traded_issuers=MAX_TRADED_ISSUERS,
    )
    query = "SELECT * EXCLUDE (ranking) FROM rankings WHERE ranking = $name"
    return {
        **{table.name: workspace.rows(query, name=table.name) for table in _TABLES},
        **workspace.rows("top_holdings_facts.sql")[0],
        **workspace.summarize_current_filings(),
    }


def _compare_with_source(workspace: "Workspace", result: Result) -> list[str]:
    remainders = [{"value_usd": result[fact.name]} for fact in _REMAINDER_FACTS]
    source_rows = workspace.rows("SELECT market_value_usd AS value_usd FROM current_control_totals")
    return compare_totals(result["rows"] + remainders, source_rows, (), ("value_usd",))


AGGREGATE = Aggregate(
    name="top_holdings",
    description="The issuers that funds hold the most, and those that they bought and sold.",
    key="pre_agg:top_holdings",
    inputs=("holdings",),
    rows=_TABLES[0],
    extra_tables=_TABLES[1:],
    facts=(
        *_REMAINDER_FACTS,
        replace(
            columns.FUNDS,
            name="compared_funds",
            meaning=f"Funds whose last two filings are at most {MAX_GAP_MONTHS} months apart, and "
            f"within {MAX_AGE_MONTHS} months of the newest period",
        ),
        *columns.CURRENT_VIEW_FACTS,
    ),
    compute=compute,
    breakdowns=tuple(
        FilingBreakdown(
            table, "FROM issuer_amounts", {name: name for name in measures}, _create_issuer_totals
        )
        for table, measures in (
            ("rows", ("value_usd", "traded_usd")),
            ("most_bought", ("traded_usd", "value_usd")),
            ("most_sold", ("traded_usd", "value_usd")),
        )
    ),
    checks=(
        AggregateCheck(
            "reconciles_with_source",
            "The rows and the stated remainders add up to the market value counted at load.",
            _compare_with_source,
        ),
    ),
    chart=Chart(
        "The largest issuers", "ranking", "issuer", "value_usd", details=("traded_usd", "funds")
    ),
)
