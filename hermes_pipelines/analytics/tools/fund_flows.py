"""A fund's monthly sales and redemptions."""

from hermes_pipelines.analytics.tools import columns
from hermes_pipelines.analytics.tools.framework.declaration import FUND, LakeTool
from hermes_pipelines.schemas import Column, Table

TOOL = LakeTool(
    name="fund_flows",
    description="A fund's sales and redemptions of its own shares, by month, oldest first.",
    parameters=(FUND,),
    rows=Table(
        "rows",
        "one row per month",
        (
            columns.MONTH,
            Column("sales_usd", "usd", "Shares sold"),
            Column("reinvestment_usd", "usd", "Distributions reinvested, which are not new money"),
            Column("redemptions_usd", "usd", "Shares redeemed, as a positive amount"),
            Column("net_flow_usd", "usd", "Sales less redemptions; null if either is missing"),
            columns.PERIOD_END_DATE,
        ),
        key=("month",),
    ),
    order_by="month",
    setup_files=("fund_figures.sql", "fund_flows_setup.sql"),
)
