"""Group positions by the parameter `by`, for the exposure of a fund or of a portfolio."""

from hermes_pipelines.analytics.tools import columns
from hermes_pipelines.analytics.tools.framework.declaration import ToolCall, ToolParameter
from hermes_pipelines.schemas import Column, Table

BY = ToolParameter(
    "by",
    "text",
    "What to group by. Sector, country and issuer cover securities alone",
    required=False,
    choices=("asset_type", "sector", "country", "issuer", "currency", "counterparty"),
    default="asset_type",
)
SETUP_FILES = (
    "fund_figures.sql",
    "conversion_macros.sql",
    "conversion_setup.sql",
    "exposure_macros.sql",
)
ORDER_BY = "notional_usd DESC NULLS LAST, value_usd DESC, key"
FACTS = (
    Column("legs_without_rate", "count", "By currency: contract legs that are left out"),
    columns.WITHOUT_NOTIONAL,
)
_OMISSION_NOTES = {
    "legs_without_rate": "Currency legs left out because they have no rate or no amount: {:,}.",
    "positions_without_notional": "Derivatives without a usable notional: {:,}.",
}


def build_table(weight: Column) -> Table:
    return Table(
        "rows",
        "one row per group",
        (
            Column("key", "text", "The group's code or id; null if the filing gives none"),
            Column("label", "text", "The group's name"),
            Column("value_usd", "usd", "Market value; by currency, net of currency contracts"),
            weight,
            Column("notional_usd", "usd", "By counterparty: gross notional"),
            *FACTS,
        ),
        key=("key",),
    )


def fill_exposures(call: ToolCall, positions_query: str) -> None:
    """Fill the table `exposures` from `positions_query`: stored positions with `scale`."""
    call.fetch_rows("DELETE FROM exposures")
    call.fetch_rows(
        f"INSERT INTO exposures BY NAME WITH held_positions AS ({positions_query}\n) "
        f"FROM compute_{call.variables['by']}_exposure(held_positions)"
    )
    sums = ", ".join(f"sum({name}) AS {name}" for name in _OMISSION_NOTES)
    [omissions] = call.fetch_rows(f"SELECT {sums} FROM exposures")
    call.facts |= omissions
    call.notes += [_OMISSION_NOTES[name].format(n) for name, n in omissions.items() if n]
