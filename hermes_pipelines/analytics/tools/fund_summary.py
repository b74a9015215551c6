"""A fund's size and risk figures, filing by filing."""

from hermes_pipelines.analytics.tools import columns
from hermes_pipelines.analytics.tools.framework.declaration import FUND, LakeTool, ToolCall
from hermes_pipelines.schemas import Column, Table


def _add_filing_keys(call: ToolCall) -> None:
    call.variables |= call.fetch_rows(
        "SELECT list(filing_key) AS filing_keys, list(positions_table) AS positions_tables "
        "FROM filing_lookup WHERE fund_id = $fund_id"
    )[0]


TOOL = LakeTool(
    name="fund_summary",
    description="A fund's size, leverage, duration and concentration by filing, newest first.",
    parameters=(FUND,),
    rows=Table(
        "rows",
        "one row per effective filing",
        (
            columns.PERIOD_END_DATE,
            Column("net_assets", "usd", "The fund's net assets"),
            Column("total_assets", "usd", "The fund's total assets"),
            Column("borrowings_usd", "usd", "The eight amounts payable of Item B.2.c"),
            Column("positions", "count", "Positions as filed, derivatives included"),
            Column("derivative_notional_usd", "usd", "Gross notional of the derivatives"),
            Column("derivative_leverage", "fraction", "That notional over net assets"),
            Column("dv01_usd", "usd", "DV01 over all currencies and tenors, with its filed sign"),
            Column("duration_years", "number", "Absolute DV01 times 10,000, over net assets"),
            Column("on_loan_usd", "usd", "Value of the securities on loan"),
            Column("level3_weight", "fraction", "Fair value level 3 positions over net assets"),
            Column("restricted_weight", "fraction", "Restricted positions over net assets"),
            Column("top10_weight", "fraction", "The ten largest securities over net assets"),
            Column("is_final", "flag", "The fund expects to file no further report"),
            columns.ACCESSION,
            columns.SOURCE_FILE,
            columns.WITHOUT_NOTIONAL,
        ),
        key=("period_end_date",),
    ),
    order_by="period_end_date DESC",
    setup_files=("fund_figures.sql", "conversion_macros.sql", "conversion_setup.sql"),
    prepare=_add_filing_keys,
)
