"""The funds whose holdings overlap most with one fund's."""

from functools import partial

from hermes_pipelines.analytics.tools import columns
from hermes_pipelines.analytics.tools.framework.declaration import FUND, LakeTool
from hermes_pipelines.analytics.tools.segments import create_segment_view
from hermes_pipelines.schemas import Column, Table

TOOL = LakeTool(
    name="similar_funds",
    description="The other funds of the current view that share securities with a fund, most "
    "similar first.",
    parameters=(FUND,),
    rows=Table(
        "rows",
        "one row per fund in the current view that holds one of the same securities long",
        (
            columns.FUND_ID,
            columns.FUND_NAME,
            Column("overlap", "fraction", "The sum over common securities of the lesser weight"),
            Column("securities", "count", "Securities that both funds hold long"),
            columns.AS_OF,
            Column("net_assets", "usd", "The fund's net assets"),
        ),
        key=("fund_id",),
    ),
    order_by="overlap DESC NULLS LAST, fund_id",
    setup_files=("fund_figures.sql", "overlap_macros.sql"),
    prepare=partial(create_segment_view, table="holders", filing_condition="is_current"),
    uses_current_view=True,
)
