import csv
import json
import math
import statistics
import subprocess
import sys
from calendar import monthrange
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from hermes_pipelines.analytics import publishing
from hermes_pipelines.analytics.aggregates import wilshire
from hermes_pipelines.ingest import loader
from hermes_pipelines.stores import trading_sessions

AGGREGATE_NAME = "wilshire_aggregation"


def compute_expected_figures(closes, daily=True):
    days = sorted(closes)
    as_of, close = days[-1], closes[days[-1]]

    def subtract_months(count):
        year, month = divmod(as_of.year * 12 + as_of.month - 1 - count, 12)
        return date(year, month + 1, min(as_of.day, monthrange(year, month + 1)[1]))

    def compute_change_since(base_date):
        earlier_days = [day for day in days if day <= base_date]
        return close / closes[earlier_days[-1]] - 1 if earlier_days else None

    returns = [
        math.log(closes[day] / closes[previous_day])
        for previous_day, day in pairwise(days)
        if day > subtract_months(12)
    ]
    has_enough_returns = daily and len(returns) >= 126
    figures = {
        "close": close,
        "change_1d": compute_change_since(as_of - timedelta(1)) if daily else None,
        "change_1m": compute_change_since(subtract_months(1)),
        "change_ytd": compute_change_since(date(as_of.year - 1, 12, 31)),
        "change_1y": compute_change_since(subtract_months(12)),
        "drawdown": close / max(closes.values()) - 1,
        "volatility_1y": statistics.stdev(returns) * math.sqrt(252) if has_enough_returns else None,
    }
    return {"as_of": str(as_of)} | {
        name: pytest.approx(value, abs=1e-12) for name, value in figures.items()
    }


def extract_figures(row):
    return {name: value for name, value in row.items() if name not in ("index", "market_open")}


def generate_weekday_closes(last_date, count, first_close=1000.0):
    days = (date.fromisoformat(last_date) - timedelta(offset) for offset in range(count * 2 + 7))
    trading_days = [day for day in days if day.weekday() < 5][:count]
    return {
        day: first_close + index + 3 * (index % 2)
        for index, day in enumerate(reversed(trading_days))
    }


def write_index_file(pipeline, name, closes, index="Wilshire 5000"):
    path = pipeline.directory / name
    path.write_text(
        f"Date,{index}\n" + "".join(f"{day},{close:.4f}\n" for day, close in closes.items())
    )
    return path


def test_index_figures_of_real_files_match_reference(pipeline, shared_data):
    def read_closes(file, column_name):
        rows = csv.DictReader((shared_data / "indices" / file).read_text("utf-8-sig").splitlines())
        cells = ((row.get("Date") or row["DATE"], row[column_name]) for row in rows)
        return {
            date.fromisoformat(day): float(close)
            for day, close in cells
            if close not in ("null", ".", "")
        }

    world_file = "Index2018_spx_dax_ftse_nikkei.csv"
    monthly = read_closes("fred_WILL5000INDFC.csv", "WILL5000INDFC")
    pipeline.load_files(shared_data / "indices")
    assert [(row["index"], extract_figures(row)) for row in pipeline.get_rows(AGGREGATE_NAME)] == [
        ("Wilshire 5000", compute_expected_figures(read_closes("yahoo_W5000.csv", "Close"))),
        ("Wilshire 5000 Full Cap Total Return", compute_expected_figures(monthly, daily=False)),
        ("S&P 500", compute_expected_figures(read_closes(world_file, "spx"))),
        ("Russell 2000", compute_expected_figures(read_closes("yahoo_RUT.csv", "Close"))),
        ("FTSE 100", compute_expected_figures(read_closes(world_file, "ftse"))),
        ("DAX", compute_expected_figures(read_closes(world_file, "dax"))),
        ("Nikkei 225", compute_expected_figures(read_closes(world_file, "nikkei"))),
    ]


@hypothesis_settings(max_examples=8)
@given(
    last_date=st.sampled_from(["2024-02-29", "2025-03-31", "2025-01-02", "2024-12-31"]),
    count=st.integers(5, 400),
    split=st.floats(0, 1),
)
def test_index_history_split_across_files_matches_single_file(pipeline, last_date, count, split):
    closes = generate_weekday_closes(last_date, count)
    rows, split_index = list(closes.items()), 2 + int(split * (count - 3))
    reports = pipeline.load_files(
        write_index_file(pipeline, "a.csv", dict(rows[split_index:])),
        write_index_file(pipeline, "b.csv", dict(rows[:split_index])),
    )
    assert extract_figures(pipeline.get_rows(AGGREGATE_NAME)[0]) == compute_expected_figures(closes)
    for report in reports:
        loader.unload_sources(report.source.id, pipeline.settings)


def test_index_key_holds_bare_array(pipeline, redis):
    pipeline.load_files(write_index_file(pipeline, "a.csv", {date(2025, 6, 30): 100}))
    pipeline.refresh_aggregate(AGGREGATE_NAME)
    (row,) = json.loads(redis.get("analytics:world_indices"))
    assert extract_figures(row) == compute_expected_figures({date(2025, 6, 30): 100})
    assert json.loads(redis.get("analytics:world_indices:meta"))["name"] == AGGREGATE_NAME


@pytest.mark.parametrize("order", [1, -1])
def test_file_precedence_prefers_later_end_date_in_any_load_order(pipeline, order):
    closes = generate_weekday_closes("2025-07-01", 30)
    saved_during_trading = dict(list(closes.items())[:-1]) | {date(2025, 6, 30): 1020}
    files = [
        write_index_file(pipeline, "early.csv", saved_during_trading),
        write_index_file(pipeline, "late.csv", closes),
    ]
    for file in files[::order]:
        pipeline.load_files(file)
    assert extract_figures(pipeline.get_rows(AGGREGATE_NAME)[0]) == compute_expected_figures(closes)


def test_daily_series_excludes_monthly_averages(pipeline):
    daily = generate_weekday_closes("2025-06-30", 300)
    monthly = {date(2025, month, 1): 5000 + month for month in range(1, 10)}
    pipeline.load_files(
        write_index_file(pipeline, "daily.csv", daily),
        write_index_file(pipeline, "monthly.csv", monthly, "WILL5000PR"),
    )
    assert extract_figures(pipeline.get_rows(AGGREGATE_NAME)[0]) == compute_expected_figures(daily)
    used = {row["file"]: row["used"] for row in pipeline.get_rows(AGGREGATE_NAME, "files")}
    assert used == {"daily.csv": True, "monthly.csv": False}


def test_monthly_series_are_not_merged(pipeline):
    averages = {date(2025, month, 1): 100 + month for month in range(1, 7)}
    month_ends = {date(2025, month, 28): 110 + month for month in range(1, 7)}
    pipeline.load_files(
        write_index_file(pipeline, "averages.csv", averages),
        write_index_file(pipeline, "ends.csv", month_ends),
    )
    assert extract_figures(pipeline.get_rows(AGGREGATE_NAME)[0]) == compute_expected_figures(
        month_ends, daily=False
    )


def test_change_1m_compares_month_ends(pipeline):
    month_ends = [date(2024, month, monthrange(2024, month)[1]) for month in range(1, 5)]
    pipeline.load_files(
        write_index_file(pipeline, "a.csv", dict(zip(month_ends, [90, 95, 100, 110], strict=True)))
    )
    assert pipeline.get_column("change_1m", AGGREGATE_NAME) == [pytest.approx(0.1)]


def test_changes_are_null_across_multi_year_gap(pipeline):
    old, new = generate_weekday_closes("2019-12-06", 60), {date(2025, 6, 30): 2000}
    pipeline.load_files(
        write_index_file(pipeline, "old.csv", old), write_index_file(pipeline, "new.csv", new)
    )
    (row,) = pipeline.get_rows(AGGREGATE_NAME)
    assert [row[f"change_{span}"] for span in ("1d", "1m", "ytd", "1y")] == [None] * 4


def test_files_agree_check_fails_on_different_series(pipeline):
    pipeline.load_files(
        write_index_file(pipeline, "price.csv", generate_weekday_closes("2025-06-30", 20))
    )
    pipeline.load_files(
        write_index_file(
            pipeline,
            "with_dividends.csv",
            generate_weekday_closes("2025-06-30", 10, first_close=1200),
        )
    )
    (difference,) = pipeline.refresh_aggregate(AGGREGATE_NAME).differences["files_agree"]
    assert "price.csv and with_dividends.csv" in difference


@pytest.mark.parametrize("day", [date(2025, 6, 30), date(2023, 6, 30)], ids=["latest", "peak"])
def test_plausibility_check_fails_on_misplaced_digit(pipeline, day):
    pipeline.load_files(
        write_index_file(
            pipeline, "a.csv", generate_weekday_closes("2025-06-30", 600) | {day: 15_000}
        )
    )
    publish_result = pipeline.refresh_aggregate(AGGREGATE_NAME)
    assert publish_result.status == "failed"
    assert f"15,000.00 on {day}" in publish_result.detail


@pytest.mark.parametrize(
    ("corrupt_rows", "expected"),
    [(lambda rows: [], "has no row"), (lambda rows: [rows[0] | {"close": 1.0}], "no loaded file")],
)
def test_reconciliation_fails_when_result_differs_from_files(pipeline, corrupt_rows, expected):
    def compute_with_corruption(workspace):
        result = wilshire.compute(workspace)
        return result | {"rows": corrupt_rows(result["rows"])}

    compute_with_corruption.__module__ = wilshire.__name__
    pipeline.load_files(
        write_index_file(pipeline, "a.csv", generate_weekday_closes("2025-06-30", 5))
    )
    publish_result = publishing.refresh_aggregate(
        replace(wilshire.AGGREGATE, compute=compute_with_corruption), pipeline.settings
    )
    assert expected in publish_result.differences["reconciles_with_source"][0]


def test_market_open_depends_only_on_exchange_of_index(pipeline, monkeypatch):
    open_calendars = set()
    monkeypatch.setattr(
        trading_sessions, "is_exchange_open", lambda calendar, *_: calendar in open_calendars
    )
    closes = generate_weekday_closes("2025-06-30", 5)
    pipeline.load_files(
        write_index_file(pipeline, "a.csv", closes),
        write_index_file(pipeline, "b.csv", closes, "Our House Index"),
    )
    assert pipeline.get_column("market_open", AGGREGATE_NAME) == [False, None]
    open_calendars.add("XTKS")
    assert pipeline.refresh_aggregate(AGGREGATE_NAME).status == "unchanged"
    open_calendars.add("XNYS")
    assert pipeline.get_column("market_open", AGGREGATE_NAME) == [True, None]


def test_get_market_open_flags_imports_nothing_heavy_when_cached(pipeline):
    pipeline.load_files(
        write_index_file(pipeline, "a.csv", generate_weekday_closes("2025-06-30", 5))
    )
    pipeline.refresh_aggregate(AGGREGATE_NAME)
    script = (
        "import sys, hermes_pipelines.settings as s, hermes_pipelines.stores.lake.manifest as m\n"
        "from hermes_pipelines.analytics.aggregates.wilshire import get_market_open_flags\n"
        "flags = get_market_open_flags(s.load_settings(), m.read_snapshot(s.load_settings()))\n"
        "print(list(flags), {'duckdb', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "['Wilshire 5000'] set()\n"


def test_change_1m_is_null_for_yearly_series(pipeline):
    (path := pipeline.directory / "W5000.csv").write_text(
        "Date,Close\n2022-12-31,100\n2023-12-31,125\n"
    )
    pipeline.load_files(path)
    [row] = pipeline.get_rows(AGGREGATE_NAME)
    assert (row["change_1m"], row["change_1y"]) == (None, 0.25)
