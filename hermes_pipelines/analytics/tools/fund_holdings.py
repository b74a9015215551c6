"""The securities of one filing."""

from hermes_pipelines.analytics.tools import columns
from hermes_pipelines.analytics.tools.framework.declaration import FUND, PERIOD, LakeTool
from hermes_pipelines.schemas import Column, Table

TOOL = LakeTool(
    name="fund_holdings",
    description="A fund's securities, largest first. Lots are summed, and derivatives excluded.",
    parameters=(FUND, PERIOD),
    rows=Table(
        "rows",
        "one row per security",
        (
            columns.SECURITY_ID,
            columns.ISSUER,
            Column("title", "text", "Title of the issue, as this fund filed it"),
            Column("asset_type", "text", "N-PORT asset category"),
            Column("balance", "number", "Amount held, in `units`; null if the lots' units differ"),
            columns.VALUE,
            columns.WEIGHT,
            Column("units", "text", "NS shares, PA principal, NC contracts, OU other"),
            Column("issuer_id", "text", "The issuer's LEI, else its normalized name"),
        ),
        key=("security_id",),
    ),
    order_by="value_usd DESC NULLS LAST, security_id",
    setup_files=("fund_figures.sql",),
)
