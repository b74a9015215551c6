"""The funds that hold a security, or any security of an issuer."""

from hermes_pipelines.analytics.tools import columns, trades
from hermes_pipelines.analytics.tools.framework.declaration import (
    ISSUER,
    SECURITY,
    LakeTool,
    ToolCall,
)
from hermes_pipelines.analytics.tools.segments import create_segment_view
from hermes_pipelines.schemas import Column, Table


def _compare_holders(call: ToolCall) -> None:
    create_segment_view(call, "holders", "filing_key IN (SELECT stored_key FROM current_sides)")
    trades.create_trades(call, "holders_lots.sql")


TOOL = LakeTool(
    name="holders",
    description="The funds of the current view that hold a security or an issuer's securities, "
    "largest first, with what each traded since its previous filing.",
    parameters=(SECURITY, ISSUER),
    exactly_one_of=("security", "issuer"),
    rows=Table(
        "rows",
        "one row per fund in the current view",
        (
            columns.FUND_ID,
            columns.FUND_NAME,
            columns.AS_OF,
            columns.VALUE,
            columns.WEIGHT,
            Column("traded_usd", "usd", "Net purchases since `previous_as_of`; null without one"),
            Column("previous_as_of", "date", "The period of the fund's previous loaded filing"),
            Column("securities", "count", "Matching securities that the fund holds"),
            columns.ACCESSION,
            columns.SOURCE_FILE,
        ),
        key=("fund_id",),
    ),
    order_by="value_usd DESC NULLS LAST, fund_id",
    setup_files=(
        *trades.SETUP_FILES,
        "company_names.sql",
        "name_matching.sql",
        "framework/entity_lookup.sql",
        "holders_setup.sql",
    ),
    prepare=_compare_holders,
    uses_current_view=True,
)
