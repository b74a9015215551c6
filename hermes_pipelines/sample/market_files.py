"""Write a company table and index closes that are consistent with the sample holdings."""

import csv
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hermes_pipelines.sample.instrument_kinds import is_kind
from hermes_pipelines.sample.market import SimulatedMarket
from hermes_pipelines.sample.rng import NumpyArray
from hermes_pipelines.sample.securities import SampleSecurities
from hermes_pipelines.sample.string_arrays import (
    StringArray,
    format_decimals,
    format_integers,
    take_cyclic,
)
from hermes_pipelines.sample.vocabulary import COUNTRIES, INDUSTRIES
from hermes_pipelines.schemas import SAMPLE_DATA_LABEL

_COMPANY_COVERAGE = 0.9
_INITIAL_CLOSES = {
    "Wilshire 5000": 44_000,
    "S&P 500": 4_400,
    "FTSE 100": 7_600,
    "DAX": 15_800,
    "Nikkei 225": 32_500,
}


def write_companies(path: Path, market: SimulatedMarket) -> Path:
    """Write companies as of the last month. Like a real table, it omits some held companies."""
    rng, issuers = market.rng, market.issuers
    instrument = np.flatnonzero(is_kind(market.instruments.kind, "stock", "foreign stock"))
    instrument = instrument[rng.draw_bernoulli(_COMPANY_COVERAGE, "covered", instrument)]
    stocks = SampleSecurities(market, instrument, np.full_like(instrument, market.month_count - 1))
    issuer, columns = stocks.issuer, stocks.build_columns()
    initial_market_cap = (
        np.where(stocks.country == 0, 1.5e12, 5e11) / (issuers.rank[issuer] + 2) ** 0.85
    )
    market_cap = initial_market_cap * market.share_growth[-1, issuer]
    typical_pe = np.array([country.typical_pe for country in COUNTRIES])[stocks.country]
    earnings = market_cap / typical_pe * np.exp(0.35 * rng.draw_logistic("earnings", issuer))
    earnings *= np.where(rng.draw_bernoulli(0.1, "loss", issuer), -0.4, 1)
    industry = issuers.industry[issuer]
    return _write_csv(
        path,
        {
            "Name": columns["ISSUER_NAME"],
            "Ticker": columns["IDENTIFIER_TICKER"],
            "ISIN": columns["IDENTIFIER_ISIN"],
            "Country": take_cyclic([entry.name for entry in COUNTRIES], stocks.country),
            "Sector": take_cyclic([entry.sector for entry in INDUSTRIES], industry),
            "Industry": take_cyclic([entry.name for entry in INDUSTRIES], industry),
            "Market Cap": format_integers(market_cap.astype(np.int64)),
            "Earnings": format_integers(earnings.astype(np.int64)),
        },
    )


def write_index_closes(path: Path, market: SimulatedMarket) -> Path:
    """Write weekday closes that track the same simulated stock market as the share prices."""
    month_ends = market.get_month_end(np.arange(-1, market.month_count))
    days: NumpyArray = np.arange(month_ends[0] + 1, month_ends[-1] + 1)
    days = days[np.is_busday(days)]
    day, month_end = days.astype(np.int64), month_ends.astype(np.int64)
    trend = np.interp(day, month_end, np.log(np.append(1, market.stock_market)))
    common_noise = np.cumsum(0.008 * market.rng.draw_logistic("trading", day))
    common_noise -= np.interp(day, month_end, np.interp(month_end, day, common_noise))
    columns = {"Date": take_cyclic(list(days.astype(str)), np.arange(len(days)))}
    for ordinal, (index_name, initial_close) in enumerate(_INITIAL_CLOSES.items()):
        volatility = 0.001 if ordinal < 2 else 0.005
        specific_noise = np.cumsum(volatility * market.rng.draw_logistic(index_name, day))
        columns[index_name] = format_decimals(
            initial_close * np.exp(trend + common_noise + specific_noise)
        )
    return _write_csv(path, columns)


def _write_csv(path: Path, columns: Mapping[str, StringArray]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([[SAMPLE_DATA_LABEL], list(columns)])
        writer.writerows(zip(*(column.to_pylist() for column in columns.values()), strict=True))
    return path
