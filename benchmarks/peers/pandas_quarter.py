"""Compute three Redis keys from a quarterly zip in plain pandas: read, merge, write, group.

python -m benchmarks.peers.pandas_quarter ZIP PARQUET_FILE REDIS_URL

It follows the product's definitions and reads only the columns that it stores. It omits the
product's checks and the extra tables of the municipal payload.
"""

import argparse
import csv
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import redis

from benchmarks.peers.tables import TABLES

KEY_PREFIX = "peer:pandas:"  # Distinct from the product's keys.


def read_table(archive: zipfile.ZipFile, table: str) -> pd.DataFrame:
    with archive.open(f"{table}.tsv") as member:
        frame = pd.read_csv(
            member,
            sep="\t",
            usecols=list(TABLES[table]),
            dtype=TABLES[table],
            quoting=csv.QUOTE_NONE,
            keep_default_na=False,  # NA is Namibia
            na_values=["", "N/A"],
        )
    for column in frame.columns[frame.columns.str.endswith("_DATE")]:
        frame[column] = pd.to_datetime(frame[column], format="%d-%b-%Y", errors="coerce")
    return frame


def read_filings(archive: zipfile.ZipFile) -> pd.DataFrame:
    """Return the effective filing of each fund and period."""
    filings = read_table(archive, "SUBMISSION")
    for table in ("REGISTRANT", "FUND_REPORTED_INFO"):
        filings = filings.merge(read_table(archive, table), on="ACCESSION_NUMBER")
    filings["fund"] = filings.SERIES_ID.fillna(filings.SERIES_LEI).fillna(filings.CIK)
    filings["period"] = filings.REPORT_DATE + pd.offsets.MonthEnd(0)
    filings["quarter"] = filings.period.dt.to_period("Q")
    filings = filings.sort_values(["SUB_TYPE", "FILING_DATE", "ACCESSION_NUMBER"])
    filings = filings.drop_duplicates(["fund", "period"], keep="last")
    filings["latest"] = filings.period == filings.groupby(["fund", "quarter"]).period.transform(
        "max"
    )
    return filings


def read_holdings(archive: zipfile.ZipFile, filings: pd.DataFrame) -> pd.DataFrame:
    other_derivatives = read_table(archive, "OTHER_DERIV_NOTIONAL_AMOUNT")
    stated_notionals = pd.concat(
        [
            read_table(archive, "FUT_FWD_NONFOREIGNCUR_CONTRACT"),
            read_table(archive, "NONFOREIGN_EXCHANGE_SWAP"),
            other_derivatives.sort_values("OTHER_DERIV_NOTIONAL_AMOUNT_ID").drop_duplicates(
                "HOLDING_ID"
            ),
        ]
    ).rename(columns={"CURRENCY_CODE": "NOTIONAL_CURRENCY"})
    holdings = read_table(archive, "FUND_REPORTED_HOLDING").merge(
        filings[["ACCESSION_NUMBER", "fund", "period", "quarter", "latest", "NET_ASSETS"]]
    )
    for details in (
        read_table(archive, "IDENTIFIERS").groupby("HOLDING_ID", as_index=False).first(),
        read_table(archive, "DEBT_SECURITY"),
        stated_notionals[["HOLDING_ID", "NOTIONAL_AMOUNT", "NOTIONAL_CURRENCY"]],
        read_table(archive, "FWD_FOREIGNCUR_CONTRACT_SWAP"),
        read_table(archive, "SWAPTION_OPTION_WARNT_DERIV"),
    ):
        holdings = holdings.merge(details, on="HOLDING_ID", how="left")
    return holdings


def compute_notionals(holdings: pd.DataFrame) -> pd.Series:
    keys = ["period", "CURRENCY_CODE"]
    quoted = holdings.loc[holdings.EXCHANGE_RATE > 0, [*keys, "fund", "EXCHANGE_RATE"]]
    by_filing = quoted.groupby([*keys, "fund"]).EXCHANGE_RATE.median()
    rates = by_filing.groupby(keys).agg(["median", "size", "min", "max"])
    rates = rates[(rates["size"] != 2) | (rates["max"] <= 2 * rates["min"])]["median"]

    is_cash_position = holdings.DERIVATIVE_CAT.isna()
    cases = [
        (is_cash_position & (holdings.UNIT == "PA"), holdings.BALANCE, holdings.CURRENCY_CODE),
        (is_cash_position, holdings.CURRENCY_VALUE, "USD"),
        (holdings.DESC_CURRENCY_SOLD == "USD", holdings.CURRENCY_SOLD_AMOUNT, "USD"),
        (
            holdings.DESC_CURRENCY_PURCHASED.notna(),
            holdings.CURRENCY_PURCHASED_AMOUNT,
            holdings.DESC_CURRENCY_PURCHASED,
        ),
        (
            holdings.SHARES_CNT.notna() & holdings.ASSET_CAT.isin(["DE", "DCO"]),
            holdings.BALANCE * holdings.SHARES_CNT * holdings.EXERCISE_PRICE,
            holdings.CURRENCY_CODE,
        ),
    ]
    amount = holdings.NOTIONAL_AMOUNT.case_when([(case, amount) for case, amount, _ in cases])
    currency = holdings.NOTIONAL_CURRENCY.case_when(
        [(case, currency) for case, _, currency in cases]
    )
    rate = rates.reindex(pd.MultiIndex.from_arrays([holdings.period, currency])).to_numpy()
    dollars = amount.abs() / np.where(currency == "USD", 1, rate)
    return dollars.mask((holdings.NET_ASSETS > 0) & (dollars > 100 * holdings.NET_ASSETS))


def compute_totals(
    holdings: pd.DataFrame, by: list[str], **extra_aggregations: tuple[str, str]
) -> pd.DataFrame:
    return holdings.groupby(by, as_index=False).agg(
        funds=("fund", "nunique"),
        positions=("fund", "size"),
        market_value_usd=("value", "sum"),
        **extra_aggregations,
    )


def compute_notional_aggregation(holdings: pd.DataFrame, filings: pd.DataFrame) -> pd.DataFrame:
    rows = compute_totals(
        holdings.assign(missing=holdings.notional.isna()),
        ["period", "asset_type"],
        gross_notional_usd=("notional", "sum"),
        positions_without_notional=("missing", "sum"),
    )
    rows["funds_reporting"] = rows.period.map(filings.period.value_counts())
    return rows.assign(period_end_date=rows.pop("period").dt.strftime("%Y-%m-%d"))


def compute_asset_holdings_trend(holdings: pd.DataFrame, filings: pd.DataFrame) -> pd.DataFrame:
    keys = ["quarter", "asset_type"]
    view = holdings.loc[holdings.latest, [*keys, "fund", "value", "ISSUER_TYPE", "UNIT"]]
    view["fund_shares"] = view.value.where((view.ISSUER_TYPE == "RF") & (view.UNIT == "NS"))
    rows = compute_totals(view, keys, fund_shares_usd=("fund_shares", "sum"))
    rows["share"] = rows.market_value_usd / rows.groupby("quarter").market_value_usd.transform(
        "sum"
    )

    def shift_quarter(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(quarter=frame.quarter + 1)

    filed = filings.loc[filings.latest, ["fund", "quarter"]]
    in_both = filed.merge(shift_quarter(filed))
    by_fund = view.groupby([*keys, "fund"], as_index=False).value.sum()
    current_values = by_fund.merge(in_both).groupby(keys).value.sum()
    previous_values = shift_quarter(by_fund).merge(in_both).groupby(keys).value.sum()
    change = current_values.sub(previous_values, fill_value=0) / previous_values.abs().replace(
        0, np.nan
    )
    return add_coverage(rows.join(change.rename("like_for_like_change"), on=keys), filings)


def compute_municipal_debt_summary(holdings: pd.DataFrame, filings: pd.DataFrame) -> pd.DataFrame:
    is_debt = holdings.asset_type.isin(["DBT", "STIV"])
    municipals = holdings[holdings.latest & is_debt & (holdings.ISSUER_TYPE == "MUN")]
    municipals = municipals.assign(
        par=municipals.notional.where(municipals.UNIT == "PA"),
        distressed=municipals.value.where(municipals.distressed),
    )
    rows = compute_totals(
        municipals, ["quarter"], par_usd=("par", "sum"), distressed_value_usd=("distressed", "sum")
    )
    rows["positions_without_notional"] = rows.quarter.map(
        municipals.par.isna().groupby(municipals.quarter).sum()
    )
    years = (municipals.MATURITY_DATE - municipals.period).dt.days / 365.25
    for name, measure in {
        "avg_coupon_pct": municipals.ANNUALIZED_RATE,
        "avg_years_to_maturity": years,
    }.items():
        weight = municipals.value.where((municipals.value > 0) & measure.notna())
        average = (measure * weight).groupby(municipals.quarter).sum() / weight.groupby(
            municipals.quarter
        ).sum()
        rows[name] = rows.quarter.map(average)
    return add_coverage(rows, filings)


def add_coverage(rows: pd.DataFrame, filings: pd.DataFrame) -> pd.DataFrame:
    """Add `funds_reporting` and `complete`, treating all the filings as one data set."""
    view, fund_count = filings[filings.latest], filings.fund.nunique()
    market_fund_count = fund_count if fund_count >= 1000 else 0

    def is_complete(quarter: pd.Period) -> bool:
        span = view[view.quarter.between(quarter - 4, quarter + 4)]
        weights = span.groupby("fund").NET_ASSETS.transform("mean").clip(lower=0)
        totals = weights.groupby(span.quarter).agg(["size", "sum"])
        covers_span = (5 * totals.loc[quarter] >= 4 * totals.max()).all()
        return bool(covers_span and 5 * totals["size"][quarter] >= 4 * market_fund_count)

    rows["funds_reporting"] = rows.quarter.map(view.groupby("quarter").size())
    rows["complete"] = rows.quarter.map({key: is_complete(key) for key in rows.quarter.unique()})
    return rows.assign(quarter=rows.quarter.astype(str))


def compute_aggregates(holdings: pd.DataFrame, filings: pd.DataFrame) -> dict[str, pd.DataFrame]:
    holdings["notional"] = compute_notionals(holdings)
    holdings = holdings.rename(columns={"ASSET_CAT": "asset_type", "CURRENCY_VALUE": "value"})
    functions = (
        compute_notional_aggregation,
        compute_asset_holdings_trend,
        compute_municipal_debt_summary,
    )
    return {
        function.__name__.removeprefix("compute_"): function(holdings, filings)
        for function in functions
    }


def publish_results(results: dict[str, pd.DataFrame], client: redis.Redis) -> None:
    for name, rows in results.items():
        value = rows.to_json(orient="records", double_precision=15, date_format="iso")
        client.set(KEY_PREFIX + name, value)


def run_pipeline(zip_path: Path, parquet_path: Path, client: redis.Redis) -> None:
    with zipfile.ZipFile(zip_path) as archive:
        filings = read_filings(archive)
        holdings = read_holdings(archive, filings)
    holdings.to_parquet(parquet_path)
    flags = holdings[["IS_DEFAULT", "ARE_ANY_INTEREST_PAYMENT"]]
    holdings["distressed"] = (flags == "Y").any(axis="columns")
    publish_results(compute_aggregates(holdings, filings), client)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip", type=Path)
    parser.add_argument("parquet_file", type=Path)
    parser.add_argument("redis_url")
    arguments = parser.parse_args()
    run_pipeline(arguments.zip, arguments.parquet_file, redis.Redis.from_url(arguments.redis_url))


if __name__ == "__main__":
    main()
