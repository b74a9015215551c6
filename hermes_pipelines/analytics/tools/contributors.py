"""The filings behind one published row of an aggregate."""

from hermes_pipelines.analytics.tools import columns
from hermes_pipelines.analytics.tools.framework.declaration import LakeTool, ToolCall, ToolParameter
from hermes_pipelines.schemas import Column, Table


def _create_contributions(call: ToolCall) -> None:
    from hermes_pipelines.analytics.contributions import open_contributions

    call.connection, summary = call.exit_stack.enter_context(
        open_contributions(
            call.session.settings,
            call.variables["asset"],
            call.variables["where"] or {},
            call.variables["table"],
            call.variables["measure"],
        )
    )
    call.facts |= summary
    if summary["lake_is_newer"]:
        call.notes.append(
            "The lake is newer than the published value, so these amounts may not add up to it. "
            f"Run `hermes-pipelines refresh {call.variables['asset']}`."
        )


TOOL = LakeTool(
    name="contributors",
    description="The filings behind a published row of an aggregate. Their amounts add up to it.",
    parameters=(
        ToolParameter("asset", "text", "The aggregate's name"),
        ToolParameter(
            "where",
            "object",
            'The key of the row, as in {"quarter": "2025Q4", "asset_type": "EC"}',
            required=False,
        ),
        ToolParameter(
            "table",
            "text",
            "The payload's table. Defaults to the one whose key `where` gives",
            required=False,
        ),
        ToolParameter(
            "measure",
            "text",
            "The row's column to break down. Defaults to its main amount",
            required=False,
        ),
    ),
    rows=Table(
        "rows",
        "one row per filing; a report filed in parts is one filing",
        (
            columns.FUND_ID,
            columns.FUND_NAME,
            columns.PERIOD_END_DATE,
            columns.ACCESSION,
            columns.SOURCE_FILE,
            Column("value_usd", "usd", "The filing's part of the row's `measure`"),
            Column("parts", "texts", "The accession or file of each part, if there are several"),
        ),
        key=("fund_id", "period_end_date"),
    ),
    order_by="value_usd DESC NULLS LAST, fund_id, period_end_date",
    facts=(
        Column("table", "text", "The table that has the row"),
        Column("measure", "text", "The column that is broken down"),
        Column("published_usd", "usd", "Its published value"),
        Column("total_usd", "usd", "The sum of `value_usd` over all filings"),
        Column("lake_is_newer", "flag", "The inputs or the code changed after publication"),
    ),
    prepare=_create_contributions,
    is_cacheable=False,
)
