"""Compare filings with their predecessors in the query database, for the tools that show trades.

The steps are separate statements, so that each scan has constant filters and skips other filings.
"""

from hermes_pipelines.analytics.tools.framework.declaration import ToolCall
from hermes_pipelines.analytics.tools.segments import create_segment_view

SETUP_FILES = ("fund_figures.sql", "position_changes.sql", "trades_setup.sql")
_CANDIDATE_PERIODS_CONDITION = (
    "period_end_date IN (SELECT unnest([period_end_date, previous_period]) FROM split_candidates)"
)


def create_trades(call: ToolCall, lots_file: str) -> None:
    """Create the view `trades`, which has the rows of `classify_changes`.

    `lots_file` must create the table `paired_positions`, with the rows of `pair_positions`.
    """
    call.run_script(lots_file)
    call.run_script("trades_changes.sql")
    if not call.fetch_rows("FROM split_candidates LIMIT 1"):
        return
    create_segment_view(call, "holders", _CANDIDATE_PERIODS_CONDITION)
    call.run_script("trades_voters.sql")
    if call.fetch_rows("FROM split_voters LIMIT 1"):
        create_segment_view(call, "positions", "filing_key IN (SELECT stored_key FROM voter_sides)")
        call.run_script("trades_splits.sql")
