"""The monthly total returns of a fund's share classes."""

from hermes_pipelines.analytics.tools import columns
from hermes_pipelines.analytics.tools.framework.declaration import FUND, LakeTool
from hermes_pipelines.schemas import Column, Table

TOOL = LakeTool(
    name="fund_returns",
    description="The total return of each of a fund's share classes, by month, oldest first.",
    parameters=(FUND,),
    rows=Table(
        "rows",
        "one row per month and share class that has a filed return",
        (
            columns.MONTH,
            Column("class_id", "text", "The share class; null for a fund without class ids"),
            Column("ticker", "text", "The class's ticker, if the SEC's ticker file is loaded"),
            Column("return_pct", "percent", "Total return, as filed"),
            columns.PERIOD_END_DATE,
        ),
        key=("month", "class_id"),
    ),
    order_by="month, class_id, return_pct",
    setup_files=("fund_figures.sql", "fund_returns_setup.sql"),
)
