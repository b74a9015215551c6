"""The securities that two funds have in common."""

from hermes_pipelines.analytics.tools import columns
from hermes_pipelines.analytics.tools.framework.declaration import (
    FUND,
    LakeTool,
    ToolCall,
    ToolParameter,
)
from hermes_pipelines.schemas import Column, Table


def _compare_funds(call: ToolCall) -> None:
    call.run_script("fund_overlap_weights.sql")
    call.facts |= call.fetch_rows(
        "SELECT if(count(*) = 0, 0, fsum(overlap)) AS total_overlap FROM common_securities"
    )[0]
    if call.facts["as_of"] != call.facts["other_as_of"]:
        call.notes.append(
            f"The filings have different dates: {call.facts['as_of']} and "
            f"{call.facts['other_as_of']}."
        )


TOOL = LakeTool(
    name="fund_overlap",
    description="The securities that two funds' latest filings both hold long, by overlap.",
    parameters=(FUND, ToolParameter("other", "fund", "The fund to compare it with")),
    rows=Table(
        "rows",
        "one row per security that both funds hold long",
        (
            columns.SECURITY_ID,
            columns.ISSUER,
            columns.WEIGHT,
            Column("other_weight", "fraction", "The weight in the other fund"),
            Column("overlap", "fraction", "The lesser of the two weights"),
            Column("title", "text", "Title of the issue"),
        ),
        key=("security_id",),
    ),
    order_by="overlap DESC NULLS LAST, security_id",
    setup_files=("fund_figures.sql", "overlap_macros.sql"),
    facts=(Column("total_overlap", "fraction", "The sum of `overlap` over all securities"),),
    prepare=_compare_funds,
)
