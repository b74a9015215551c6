"""The derivative contracts of one filing."""

from hermes_pipelines.analytics.tools import columns
from hermes_pipelines.analytics.tools.framework.declaration import FUND, PERIOD, LakeTool
from hermes_pipelines.schemas import Column, Table

TOOL = LakeTool(
    name="fund_derivatives",
    description="A fund's derivative contracts, largest notional first.",
    parameters=(FUND, PERIOD),
    rows=Table(
        "rows",
        "one row per contract",
        (
            Column("derivative_type", "text", "FWD, FUT, SWP, OPT, SWO, WAR or OTH"),
            Column("underlying", "text", "The reference index, issue or issuer"),
            Column("direction", "text", "long (or purchased), short (or written), or null"),
            Column("put_or_call", "text", "An option's type"),
            Column("expiry_date", "date", "Expiry, settlement or termination date"),
            Column("counterparty", "text", "The contract's first counterparty"),
            Column("notional_usd", "usd", "Absolute notional; null if none is usable"),
            columns.VALUE,
            Column("title", "text", "Title of the position"),
            Column("asset_type", "text", "N-PORT asset category"),
            Column("counterparty_id", "text", "The counterparty's LEI, else its normalized name"),
            Column("bought_currency", "text", "Currency of a currency contract's leg bought"),
            Column("sold_currency", "text", "Currency of its leg sold"),
        ),
    ),
    order_by="notional_usd DESC NULLS LAST, value_usd DESC NULLS LAST, COLUMNS(*)",
    setup_files=("conversion_macros.sql", "conversion_setup.sql"),
)
