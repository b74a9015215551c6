"""What a fund bought and sold between two filings."""

from hermes_pipelines.analytics.tools import columns, trades
from hermes_pipelines.analytics.tools.framework.declaration import FUND, PERIOD, LakeTool, ToolCall
from hermes_pipelines.analytics.tools.segments import create_segment_view
from hermes_pipelines.schemas import Column, Table


def _compare_filings(call: ToolCall) -> None:
    [pair] = call.fetch_rows(
        "SELECT previous_filing_key, previous_period FROM filing_pairs "
        "WHERE filing_key = $fund_filing_key"
    )
    call.variables |= pair
    call.facts["previous_as_of"] = pair["previous_period"]
    if not pair["previous_period"]:
        call.notes.append(
            f"No filing of this fund before {call.facts['as_of']} is loaded, so there is nothing "
            "to compare it with."
        )
    create_segment_view(call, "positions", "filing_key IN ($fund_filing_key, $previous_filing_key)")
    trades.create_trades(call, "fund_changes_lots.sql")


TOOL = LakeTool(
    name="fund_changes",
    description="The securities whose balance changed since the fund's previous filing, largest "
    "trade first. Splits and changed identifiers are not trades.",
    parameters=(FUND, PERIOD),
    rows=Table(
        "rows",
        "one row per security that changed",
        (
            columns.SECURITY_ID,
            columns.ISSUER,
            Column("action", "text", "new, added, reduced, exited, matured or split"),
            Column(
                "balance_before", "number", "Balance in the previous filing; shorts are negative"
            ),
            Column("balance", "number", "Balance in this filing"),
            Column(
                "traded_usd",
                "usd",
                "Change in the split-adjusted balance at the newer price, or the older for an exit",
            ),
            Column("title", "text", "Title of the issue"),
            Column("asset_type", "text", "N-PORT asset category"),
            columns.VALUE,
            Column(
                "split_factor", "number", "Inferred new shares per old share; 1 without a split"
            ),
            Column("previous_security_id", "text", "The former identifier, if it changed"),
        ),
        key=("security_id",),
    ),
    order_by="abs(traded_usd) DESC NULLS LAST, security_id",
    setup_files=trades.SETUP_FILES,
    facts=(Column("previous_as_of", "date", "The previous filing's period; null if none"),),
    prepare=_compare_filings,
)
