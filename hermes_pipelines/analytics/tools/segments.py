"""Read only the segments of the query database that hold given filings.

The views `lake.positions` and `lake.holders` span all segments, so planning a query on them takes
time in proportion to the history.
"""

from typing import Literal

from hermes_pipelines.analytics.tools.framework.declaration import ToolCall
from hermes_pipelines.schemas import Row

_TABLES_QUERY = """
    SELECT positions_table, count(*) OVER (PARTITION BY period_end_date) > 1 AS shares_period
    FROM (SELECT DISTINCT positions_table, period_end_date FROM filing_lookup WHERE {})
"""
_LIVE_CONDITION = (
    "filing_key IN (SELECT filing_key FROM filing_lookup WHERE positions_table = '{}')"
)


def create_segment_view(
    call: ToolCall, table: Literal["positions", "holders"], filing_condition: str
) -> None:
    """Create `stored_<table>`, with the rows of the filings that meet `filing_condition`.

    The condition is over `filing_lookup`. The view has other filings' rows too, effective or not.
    """
    selects = []
    for row in call.fetch_rows(_TABLES_QUERY.format(filing_condition)):
        condition = "true"
        if row["shares_period"]:  # an older segment can still have the rows of a rewritten filing
            condition = _LIVE_CONDITION.format(row["positions_table"])
        selects.append(f"FROM {_get_table_name(row, table)} WHERE {condition}")
    if not selects:  # the view takes its columns from a segment
        [row] = call.fetch_rows("SELECT positions_table FROM filing_lookup LIMIT 1")
        selects.append(f"FROM {_get_table_name(row, table)} WHERE false")
    call.fetch_rows(f"CREATE OR REPLACE VIEW stored_{table} AS {' UNION ALL '.join(selects)}")


def _get_table_name(filing: Row, table: str) -> str:
    return f"{filing['positions_table'].removesuffix('positions')}{table}"
