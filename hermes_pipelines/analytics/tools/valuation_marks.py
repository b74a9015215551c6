"""The prices at which funds value the same security."""

from hermes_pipelines.analytics.tools import columns
from hermes_pipelines.analytics.tools.framework.declaration import (
    ISSUER,
    SECURITY,
    LakeTool,
    ToolCall,
)
from hermes_pipelines.schemas import Column, Table


def _select_securities(call: ToolCall) -> None:
    call.fetch_rows(
        "SET VARIABLE marked_securities = (SELECT list(_id) FROM lake.securities "
        "WHERE _id = $security_node_id OR _issuer IN $issuer_node_ids::BIGINT[])"
    )


TOOL = LakeTool(
    name="valuation_marks",
    description="The price at which each fund valued a security in each period, beside the "
    "median, newest first.",
    parameters=(SECURITY, ISSUER),
    exactly_one_of=("security", "issuer"),
    rows=Table(
        "rows",
        "one row per security, period and fund",
        (
            columns.SECURITY_ID,
            columns.PERIOD_END_DATE,
            columns.FUND_ID,
            Column("price", "number", "Dollars per unit; for principal (PA), percent of par"),
            Column("median_price", "number", "The median over the period's funds, in these units"),
            Column("fair_value_level", "text", "1, 2 or 3; the highest of the fund's lots"),
            Column("deviation", "fraction", "Price over the median price, less 1"),
            columns.FUND_NAME,
            Column("title", "text", "Title of the issue"),
            Column("units", "text", "NS shares, PA principal, NC contracts, OU other"),
            Column("balance", "number", "Amount held, in `units`"),
            columns.VALUE,
        ),
        key=("security_id", "period_end_date", "fund_id"),
    ),
    order_by="period_end_date DESC, security_id, fund_id",
    setup_files=("fund_figures.sql", "position_changes.sql"),
    prepare=_select_securities,
)
