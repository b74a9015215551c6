"""Rank bonds by spread in plain pandas, from the lake's Parquet files.

It reads only the required columns and rows, and solves all yields in one vectorized pass. It uses
each fund's latest filing as the current view and takes a bond's terms from its first holder. It
omits the product's checks, its reasons, and most rules for unusual bonds and small peer groups.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers.pandas_industry import read_quarter_view

_TERM_COLUMNS = [
    "issuer_name",
    "title",
    "isin",
    "currency",
    "maturity_date",
    "coupon_pct",
    "issuer_type",
    "asset_type",
]
_MATURITY_BUCKETS = [-np.inf, 1, 3, 5, 7, 10, 20, np.inf]


def compute_aggregates(lake_directory: Path) -> dict[str, pd.DataFrame]:
    """Return the rows by aggregate name. `lake_directory` contains `manifest.json`."""
    bonds = add_spreads(pool_positions(read_long_debt(lake_directory)))
    bonds = bonds[bonds.exposure_usd >= np.where(bonds.asset_type == "LON", 100_000, 1000)]
    flagged = bonds[bonds.flagged].nlargest(100, "market_value_usd")
    rows = pd.concat([flagged, bonds[~bonds.flagged].nlargest(1000 - len(flagged), "spread_bp")])
    return {"bond_risk_aggregation": rows.assign(rank=range(1, len(rows) + 1))}


def read_long_debt(lake_directory: Path) -> pd.DataFrame:
    periods = json.loads((lake_directory / "manifest.json").read_text())["periods"].values()
    filings = read_quarter_view([lake_directory / period["filings_file"] for period in periods])
    filings = filings[filings.quarter == filings.groupby("fund_id").quarter.transform("max")]
    filings["as_of"] = pd.to_datetime(filings.period_end_date)
    debt = pd.read_parquet(
        [
            lake_directory / file
            for period in periods
            for file, is_used in period["segments"].items()
            if is_used
        ],
        columns=[
            *_TERM_COLUMNS,
            *("filing_key", "cusip", "balance", "units", "exchange_rate", "value_usd"),
            *("coupon_kind", "is_default", "in_arrears"),
        ],
        filters=[("asset_type", "in", ["DBT", "LON"]), ("is_short", "==", False)],
        to_pandas_kwargs={"date_as_object": False},
    )
    return debt[~(debt.balance < 0)].merge(filings[["filing_key", "as_of"]], on="filing_key")


def pool_positions(debt: pd.DataFrame) -> pd.DataFrame:
    isin = debt["isin"]
    key = isin.str[2:11].where(isin.str[:2].isin(["US", "CA"]), isin).fillna(debt.cusip)
    terms = debt.loc[key.isna(), ["issuer_name", "title", "maturity_date", "currency"]]
    key = key.fillna("H-" + pd.util.hash_pandas_object(terms, index=False).astype(str))
    debt["security"], keys = pd.factorize(key)

    market = ["as_of", "currency"]
    quoted = debt.loc[debt.exchange_rate > 0, [*market, "filing_key", "exchange_rate"]]
    rates = quoted.groupby([*market, "filing_key"]).exchange_rate.median().groupby(market).median()
    rate = debt[market].join(rates, on=market).exchange_rate.mask(debt.currency == "USD", 1)
    priced = (debt.units == "PA") & (debt.balance > 0) & (debt.value_usd > 0)
    debt["par_usd"] = (debt.balance / rate).where(priced)
    debt["exposure_usd"] = np.fmax(debt.value_usd, (debt.balance / rate).where(debt.units == "PA"))
    is_newest = debt.as_of == debt.groupby("security").as_of.transform("max")
    priced &= is_newest
    by_fund = debt[priced].groupby(["security", "filing_key"])[["value_usd", "par_usd"]].sum()
    prices = (100 * by_fund.value_usd / by_fund.par_usd).replace(np.inf, np.nan)
    lacks_rate = (debt.coupon_kind == "Floating") & (debt.coupon_pct == 0)
    debt["coupon_pct"] = debt.coupon_pct.mask(debt.coupon_kind == "None", 0).mask(lacks_rate)
    debt["flagged"] = (debt.is_default | debt.in_arrears) & is_newest

    bonds = debt.groupby("security").agg(
        **{name: (name, "first") for name in _TERM_COLUMNS},
        as_of=("as_of", "max"),
        flagged=("flagged", "any"),
        funds=("filing_key", "nunique"),
        exposure_usd=("exposure_usd", "sum"),
        market_value_usd=("value_usd", "sum"),
    )
    bonds["price"] = prices.groupby("security").median()
    return bonds.assign(security_id=bonds["isin"].fillna(pd.Series(keys)))


def add_spreads(bonds: pd.DataFrame) -> pd.DataFrame:
    years = (bonds.maturity_date - bonds.as_of).dt.days / 365.25
    price = bonds.price.mask(bonds.title.str.contains("INFL|TIPS|LINKER", case=False))
    bonds["yield_pct"] = solve_yields(price, bonds.coupon_pct, 2 * years.where(years > 1 / 12))
    peers = [
        bonds.as_of.dt.to_period("Q"),
        bonds.currency,
        pd.cut(years, _MATURITY_BUCKETS, right=False),
        bonds.issuer_type == "MUN",
    ]
    median = bonds.yield_pct.mask(bonds.flagged).groupby(peers).transform("median")
    return bonds.assign(spread_bp=100 * (bonds.yield_pct - median))


def solve_yields(price: pd.Series, coupon: pd.Series, half_years: pd.Series) -> pd.Series:
    """Solve for the yields with the secant method on the log of the price."""
    coupon_count = np.ceil(half_years)
    first_period = half_years - coupon_count + 1
    target = np.log(price + coupon / 2 * (1 - first_period))

    def compute_residual(growth: pd.Series) -> pd.Series:
        coupons = coupon / 2 * np.expm1(-coupon_count * growth) / np.expm1(-growth)
        return (
            np.log(coupons + 100 * np.exp((1 - coupon_count) * growth))
            - first_period * growth
            - target
        )

    growth = pd.Series(0.025, price.index)
    for _ in range(8):
        residual = compute_residual(growth)
        growth -= residual * 1e-6 / (compute_residual(growth + 1e-6) - residual)
    return 200 * np.expm1(growth)
