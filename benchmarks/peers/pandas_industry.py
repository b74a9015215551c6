"""Sum corporate holdings by sector and industry in plain pandas, from the lake's Parquet files.

It reads only the required columns and rows, and matches each security once, using the product's
keys in the same order. If company files disagree on a key it takes the first, with no vote.
"""

import json
from pathlib import Path

import pandas as pd

from benchmarks.peers.pandas_market import normalize_company_names, read_market_table

_IDENTIFIER_COLUMNS = ["isin", "cusip", "lei", "ticker", "country", "name"]
_LEGAL_FORMS = "(?: (?:INC|CORP|CO|LTD|PLC|LLC|LP|SA|SE|AG|NV|AB|ASA|SPA|OYJ|KGAA))+$"


def compute_aggregates(lake_directory: Path) -> dict[str, pd.DataFrame]:
    """Return the rows by aggregate name. `lake_directory` contains `manifest.json`."""
    periods = json.loads((lake_directory / "manifest.json").read_text())["periods"].values()
    filings = read_quarter_view([lake_directory / period["filings_file"] for period in periods])
    holdings = pd.read_parquet(
        [
            lake_directory / file
            for period in periods
            for file, is_used in period["segments"].items()
            if is_used
        ],
        columns=[
            *("filing_key", "value_usd", "isin", "cusip"),
            *("issuer_lei", "ticker", "country", "issuer_name"),
        ],
        filters=[("issuer_type", "==", "CORP"), ("asset_type", "in", ["EC", "EP", "DBT", "LON"])],
    ).rename(columns={"issuer_lei": "lei", "issuer_name": "name"})
    holdings = holdings.merge(filings[["filing_key", "quarter"]], on="filing_key")

    grouped_values = holdings.groupby(
        ["quarter", *_IDENTIFIER_COLUMNS], dropna=False, sort=False
    ).value_usd
    securities = grouped_values.agg(positions="size", market_value_usd="sum").reset_index()
    securities = securities.join(
        classify_securities(securities, read_market_table(lake_directory, "companies"))
    )
    amounts = ["positions", "market_value_usd"]
    rows = securities.groupby(["quarter", "sector", "industry"])[amounts].sum().reset_index()
    rows["share"] = rows.market_value_usd / rows.groupby("quarter").market_value_usd.transform(
        "sum"
    )
    rows["funds_reporting"] = rows.quarter.map(filings.quarter.value_counts())
    return {"industry_aggregation": rows.astype({"quarter": str})}


def read_quarter_view(files: list[Path]) -> pd.DataFrame:
    columns = ["filing_key", "fund_id", "period_end_date"]
    filings = pd.read_parquet(files, columns=columns, filters=[("effective", "==", True)])
    filings["quarter"] = pd.to_datetime(filings.period_end_date).dt.to_period("Q")
    filings = filings.sort_values("period_end_date")
    return filings.drop_duplicates(["fund_id", "quarter"], keep="last")


def classify_securities(securities: pd.DataFrame, companies: pd.DataFrame) -> pd.DataFrame:
    companies = companies[companies.sector.notna()]
    classification = pd.DataFrame(
        index=securities.index, columns=["sector", "industry"], dtype="str"
    )
    for security_keys, company_keys in zip(
        build_match_keys(securities), build_match_keys(companies), strict=True
    ):
        lookup = companies[["sector", "industry"]].assign(key=company_keys).dropna(subset="key")
        lookup = lookup[lookup.groupby("key").sector.transform("nunique") == 1]
        lookup = lookup.drop_duplicates("key").set_index("key")
        unmatched = security_keys[classification.sector.isna()].dropna()
        classification.loc[unmatched.index] = lookup.reindex(unmatched).set_axis(unmatched.index)
    return classification.fillna("Unclassified")


def build_match_keys(table: pd.DataFrame) -> list[pd.Series]:
    isin = table["isin"]
    embedded_cusip = isin.str[2:11].where(isin.str[:2].isin(["US", "CA"]))
    cusip = table.cusip.fillna(embedded_cusip)
    ticker = table.ticker.str.upper().str.replace(" [A-Z]{2}(?: EQUITY)?$", "", regex=True)
    ticker = ticker.str.replace("[-./ ]([ABC])$", r"\1", regex=True)
    names = table["name"].drop_duplicates()
    name = table["name"].map(normalize_company_names(names).set_axis(names))
    return [
        embedded_cusip.fillna(isin),
        cusip,
        table.lei,
        cusip.str[:6],
        table.country + " " + ticker,
        name,
        table.country + " " + name.str.replace(_LEGAL_FORMS, "", regex=True),
    ]
