"""Compute world P/E and index metrics in plain pandas, from the lake's Parquet files.

It follows the product's definitions, but omits its checks and payload extras. If files overlap on
an index, it uses the one with the latest end date.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

_SHORT_FORMS = {
    " THE ": " ",
    " AND ": " ",
    " INCORPORATED ": " INC ",
    " CORPORATION ": " CORP ",
    " COMPANY ": " CO ",
    " LIMITED ": " LTD ",
}
_CLASS_AFTER_LEGAL_FORM = (
    r"(\S (?:INC|CORP|CO|LTD|PLC|AB|AG|SE|SA|NV|SPA)) (?:[ABCH] |(?:PREF|PREFERRED|PFD|VZ|ADR|ADS"
    r"|GDR|SPONSORED|DEPOSITARY|AMERICAN DEPOSITARY|ORDINARY SHARES) .*)$"
)


def compute_aggregates(lake_directory: Path) -> dict[str, pd.DataFrame]:
    """Return the rows by aggregate name. `lake_directory` contains `manifest.json`."""
    return {
        "world_pe_aggregation": compute_world_pe(read_market_table(lake_directory, "companies")),
        "wilshire_aggregation": compute_indices(read_market_table(lake_directory, "index_closes")),
    }


def read_market_table(lake_directory: Path, table: str) -> pd.DataFrame:
    sources = json.loads((lake_directory / "manifest.json").read_text())["sources"].values()
    return pd.read_parquet(
        [lake_directory / source["file"] for source in sources if source["table"] == table]
    )


def normalize_company_names(names: pd.Series) -> pd.Series:
    text = names.str.normalize("NFD").str.upper()
    text = text.str.replace("[.'\u2019\u0300-\u036f]", "", regex=True)
    text = " " + text.str.replace(r"[\W_]+", " ", regex=True).str.strip() + " "
    for long_form, short_form in _SHORT_FORMS.items():
        text = text.str.replace(long_form, short_form)
    share_class = " (?:(?:CLASS|CL|SERIES|SER) [A-Z]|[A-Z] (?:SHARES|SHS)|COMMON STOCK) .*"
    text = text.str.replace(share_class, " ", regex=True)
    text = text.str.replace(_CLASS_AFTER_LEGAL_FORM, r"\1", regex=True)
    return text.str.strip().replace("", None)


def compute_world_pe(companies: pd.DataFrame) -> pd.DataFrame:
    value = companies.market_cap_usd
    from_eps = companies.eps * value / companies.price.where(companies.price > 0)
    from_pe = value / companies.pe.where(companies.pe != 0)
    listings = companies.assign(
        earnings_usd=companies.earnings_usd.fillna(from_eps).fillna(from_pe)
    )
    listings = listings[(value > 0) & listings.earnings_usd.notna()]
    listings = listings.sort_values(["market_cap_usd", "earnings_usd"], ascending=False)
    listings["name"] = normalize_company_names(listings["name"])
    is_duplicate = listings["name"].notna() & listings.duplicated(
        ["source_id", "name", "country", "lei", "cik"]
    )
    for key in ("lei", "cik", "isin", "cusip"):
        is_duplicate |= listings[key].notna() & listings.duplicated(["source_id", key])
    listings = listings[~is_duplicate]
    listings = listings[listings.source_id == listings.source_id.value_counts().idxmax()]

    listings = pd.concat([listings.assign(country="WORLD"), listings])
    rows = listings.groupby("country").agg(
        companies=("market_cap_usd", "size"),
        market_cap_usd=("market_cap_usd", "sum"),
        earnings_usd=("earnings_usd", "sum"),
    )
    rows["pe"] = rows.market_cap_usd / rows.earnings_usd.where(rows.earnings_usd > 0)
    profitable = listings[listings.earnings_usd > 0]
    groups = profitable.assign(pe=profitable.market_cap_usd / profitable.earnings_usd).groupby(
        "country"
    )
    rows["pe_profitable"] = groups.market_cap_usd.sum() / groups.earnings_usd.sum()
    rows["median_pe"] = groups.pe.median()
    return rows.sort_values("market_cap_usd", ascending=False).reset_index()


def compute_indices(closes: pd.DataFrame) -> pd.DataFrame:
    closes["date"] = pd.to_datetime(closes["date"])
    closes["ends"] = closes.groupby(["index", "source_id"])["date"].transform("max")
    closes = closes.sort_values(["date", "ends"]).drop_duplicates(["index", "date"], keep="last")
    histories = closes.set_index("date").groupby("index")["close"]
    return pd.DataFrame(
        [{"index": name} | _compute_index_metrics(history) for name, history in histories]
    )


def _compute_index_metrics(history: pd.Series) -> dict[str, object]:
    as_of, close = history.index[-1], history.iloc[-1]
    is_daily = history.index.to_series().diff().tail(30).median() <= pd.Timedelta(days=5)
    year_ago = as_of - pd.DateOffset(years=1)
    returns = np.log(history).diff()[history.index > year_ago].dropna()
    return {
        "as_of": as_of.date(),
        "close": close,
        "change_1d": close / history.iloc[-2] - 1 if is_daily else None,
        "change_1m": close / history.asof(as_of - pd.DateOffset(months=1)) - 1,
        "change_ytd": close / history.asof(pd.Timestamp(as_of.year - 1, 12, 31)) - 1,
        "change_1y": close / history.asof(year_ago) - 1,
        "drawdown": close / history.max() - 1,
        "volatility_1y": returns.std() * np.sqrt(252) if is_daily and len(returns) >= 126 else None,
    }
