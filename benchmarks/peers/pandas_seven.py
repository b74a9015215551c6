"""Compute all seven aggregates in plain pandas, from the lake's Parquet files to Redis.

python -m benchmarks.peers.pandas_seven LAKE_DIRECTORY REDIS_URL
"""

import argparse
import json
from pathlib import Path

import pandas as pd
import redis

from benchmarks.peers import pandas_bonds, pandas_industry, pandas_market, pandas_quarter
from hermes_pipelines.analytics.aggregates.municipal_states import infer_state

_ZIP_COLUMN_NAMES = {
    "filing_key": "filing_key",
    "asset_type": "ASSET_CAT",
    "issuer_type": "ISSUER_TYPE",
    "balance": "BALANCE",
    "units": "UNIT",
    "currency": "CURRENCY_CODE",
    "exchange_rate": "EXCHANGE_RATE",
    "value_usd": "CURRENCY_VALUE",
    "maturity_date": "MATURITY_DATE",
    "coupon_pct": "ANNUALIZED_RATE",
    "is_default": "is_default",
    "in_arrears": "in_arrears",
    "derivative_type": "DERIVATIVE_CAT",
    "notional_amount": "NOTIONAL_AMOUNT",
    "notional_currency": "NOTIONAL_CURRENCY",
    "bought_amount": "CURRENCY_PURCHASED_AMOUNT",
    "bought_currency": "DESC_CURRENCY_PURCHASED",
    "sold_amount": "CURRENCY_SOLD_AMOUNT",
    "sold_currency": "DESC_CURRENCY_SOLD",
    "option_shares": "SHARES_CNT",
    "exercise_price": "EXERCISE_PRICE",
}


def compute_filing_aggregates(lake_directory: Path) -> dict[str, pd.DataFrame]:
    """Compute the three filing aggregates by reusing the functions of `pandas_quarter`."""
    periods = json.loads((lake_directory / "manifest.json").read_text())["periods"].values()
    filings = pd.read_parquet(
        [lake_directory / period["filings_file"] for period in periods],
        columns=["filing_key", "fund_id", "period_end_date", "net_assets"],
        filters=[("effective", "==", True)],
    ).rename(columns={"fund_id": "fund", "net_assets": "NET_ASSETS"})
    filings["period"] = pd.to_datetime(filings.pop("period_end_date"))
    filings["quarter"] = filings.period.dt.to_period("Q")
    newest = filings.groupby(["fund", "quarter"]).period.transform("max")
    filings["latest"] = filings.period == newest

    holdings = pd.read_parquet(
        [
            lake_directory / file
            for period in periods
            for file, is_used in period["segments"].items()
            if is_used
        ],
        columns=list(_ZIP_COLUMN_NAMES),
        to_pandas_kwargs={"date_as_object": False},
    )
    holdings = holdings.rename(columns=_ZIP_COLUMN_NAMES).merge(filings, on="filing_key")
    holdings["distressed"] = holdings.is_default | holdings.in_arrears
    return pandas_quarter.compute_aggregates(holdings, filings)


def compute_municipal_rankings(lake_directory: Path) -> dict[str, pd.DataFrame]:
    """Compute the municipal payload's extra tables, parsing each distinct description once."""
    periods = json.loads((lake_directory / "manifest.json").read_text())["periods"].values()
    filings = pandas_industry.read_quarter_view(
        [lake_directory / period["filings_file"] for period in periods]
    )
    holdings = pd.read_parquet(
        [
            lake_directory / file
            for period in periods
            for file, is_used in period["segments"].items()
            if is_used
        ],
        columns=[
            *("filing_key", "period_end_date", "issuer_lei", "issuer_name"),
            *("title", "maturity_date", "value_usd"),
        ],
        filters=[("issuer_type", "==", "MUN"), ("asset_type", "in", ["DBT", "STIV"])],
        to_pandas_kwargs={"date_as_object": False},
    ).merge(filings.loc[filings.quarter == filings.quarter.max(), ["filing_key"]])

    title = holdings.title.fillna("").str.replace("[0-9][0-9./%-]*", "0", regex=True)
    descriptions = holdings.issuer_name.fillna("") + "|" + title
    years = (holdings.maturity_date - holdings.period_end_date).dt.days / 365.25
    groups = {
        "by_state": descriptions.map(
            {description: infer_state(description) for description in descriptions.unique()}
        ),
        "by_maturity": pd.cut(years, [-1e3, 1, 3, 5, 10, 20, 1e3], right=False, labels=False),
        "top_issuers": holdings.issuer_lei.fillna(holdings.issuer_name.str.upper()),
    }
    measures = {
        "funds": ("filing_key", "nunique"),
        "positions": ("filing_key", "size"),
        "market_value_usd": ("value_usd", "sum"),
    }
    tables = {
        name: holdings.groupby(by.rename("group")).agg(**measures).reset_index()
        for name, by in groups.items()
    }
    return tables | {"top_issuers": tables["top_issuers"].nlargest(25, "market_value_usd")}


def compute_aggregates(lake_directory: Path) -> dict[str, pd.DataFrame]:
    functions = [compute_filing_aggregates, compute_municipal_rankings]
    peers = (pandas_industry, pandas_market, pandas_bonds)
    functions += [peer.compute_aggregates for peer in peers]
    return {name: rows for function in functions for name, rows in function(lake_directory).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lake_directory", type=Path)
    parser.add_argument("redis_url")
    arguments = parser.parse_args()
    client = redis.Redis.from_url(arguments.redis_url)
    pandas_quarter.publish_results(compute_aggregates(arguments.lake_directory), client)


if __name__ == "__main__":
    main()
