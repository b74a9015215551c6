"""The team's assets: one reads a published aggregate, and one is partitioned by region."""

import dagster as dg
import pandas as pd

CURRENCIES_BY_REGION = {
    "americas": ["USD", "CAD", "BRL", "MXN"],
    "europe": ["EUR", "GBP", "CHF", "SEK"],
    "asia_pacific": ["JPY", "CNY", "HKD", "AUD"],
}


@dg.asset(group_name="reports")
def currency_weights(currency_mix: pd.DataFrame) -> pd.DataFrame:
    """Add each currency's share of the total market value."""
    market_values = currency_mix["market_value_usd"]
    return currency_mix.assign(weight=market_values / market_values.sum())


@dg.asset(
    group_name="reports", partitions_def=dg.StaticPartitionsDefinition([*CURRENCIES_BY_REGION])
)
def regional_weight(context: dg.AssetExecutionContext, currency_weights: pd.DataFrame) -> float:
    """Sum the weights of one region's currencies."""
    is_in_region = currency_weights["currency"].isin(CURRENCIES_BY_REGION[context.partition_key])
    return float(currency_weights.loc[is_in_region, "weight"].sum())
