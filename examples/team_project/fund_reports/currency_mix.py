"""The team's aggregate: market value by currency, in each fund's current filing."""

from typing import TYPE_CHECKING

from hermes_pipelines.analytics import columns
from hermes_pipelines.analytics.checks import reconciles
from hermes_pipelines.analytics.declaration import Aggregate, Chart, Result
from hermes_pipelines.schemas import Column, Table

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace


def compute_currency_mix(workspace: "Workspace") -> Result:
    workspace.by_period("currency_mix_by_filing", "currency_mix_by_filing.sql")
    return {"rows": workspace.rows("currency_mix.sql")}


AGGREGATE = Aggregate(
    name="currency_mix",
    description="What funds currently hold in each currency.",
    key="pre_agg:currency_mix",
    inputs=("holdings",),
    rows=Table(
        "rows",
        "one row per currency",
        (
            Column("currency", "text", "ISO code", ("holdings.currency",), nullable=False),
            columns.POSITIONS,
            columns.MARKET_VALUE,
        ),
        key=("currency",),
    ),
    compute=compute_currency_mix,
    checks=(reconciles("FROM current_control_totals", on=()),),
    chart=Chart("Market value by currency", "ranking", "currency", "market_value_usd"),
)
