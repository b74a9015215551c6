"""Test fetching index closes, and the fetch schedule."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import msgspec
import pyarrow.parquet as pq
import pytest

from hermes_pipelines.ingest import loader
from hermes_pipelines.ingest.fetch import http_client
from hermes_pipelines.ingest.fetch.fetcher import fetch_due_targets
from hermes_pipelines.settings import load_settings
from hermes_pipelines.stores import trading_sessions
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.ingest.fetch.fake_server import ERROR_PAGE, NEW_YORK, FakeFetchResponse

# Thursday 2025-11-27 is Thanksgiving, and the Friday session ends at 13:00.
CLOSES_TO_TUESDAY = {"2025-11-24": 100.0, "2025-11-25": 101.0}
CLOSES_TO_WEDNESDAY = CLOSES_TO_TUESDAY | {"2025-11-26": 102.0}
CLOSES_TO_FRIDAY = CLOSES_TO_WEDNESDAY | {"2025-11-28": 103.0}


@pytest.fixture
def fetch_at(server, monkeypatch):
    """Provide a function that fetches at a local time and returns its request count."""

    def run_fetch(local_time, targets="wilshire", is_scheduled=True, zone=NEW_YORK):
        monkeypatch.setenv("HERMES_FETCH", targets)
        now = datetime.fromisoformat(local_time).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
        initial_count = len(server.requests)
        run_fetch.reports = fetch_due_targets(load_settings(), now, is_scheduled)
        return len(server.requests) - initial_count

    return run_fetch


def read_closes():
    lake = read_snapshot(load_settings())
    tables = (
        pq.read_table(lake.root / source.file) for source in lake.list_sources("index_closes")
    )
    return {str(row["date"]): row["close"] for table in tables for row in table.to_pylist()}


def test_fetch_indices_loads_and_publishes_named_indices(invoke_fetch, server, pipeline):
    server.set_chart("^W5000", CLOSES_TO_TUESDAY | {"2025-11-26": None}, "2025-11-26 17:00")
    server.set_chart("^GSPTSE", {"2025-11-25": 30_000.125}, "2025-11-25 17:00", "America/Toronto")
    assert invoke_fetch("indices", "WILL5000PR", "tsx").exit_code == 0
    assert [(row["index"], row["close"]) for row in pipeline.get_rows("wilshire_aggregation")] == [
        ("Wilshire 5000", 101),
        ("S&P/TSX Composite", 30_000.125),
    ]
    assert "example.com" not in server.requests[0].headers["User-Agent"]


def test_fetch_indices_continues_after_unknown_symbol(fetch_at, server):
    server.set_chart("^GSPC", CLOSES_TO_TUESDAY, "2025-11-25 17:00")
    fetch_at("2025-11-25 18:00", "wilshire, spx")
    assert [report.status for report in fetch_at.reports] == ["refused", "loaded"]


@pytest.mark.parametrize(
    "failure", [FakeFetchResponse(429, b"Too Many Requests"), FakeFetchResponse(200, ERROR_PAGE)]
)
def test_fetch_indices_reports_outage_once_and_retries_next_run(fetch_at, server, failure):
    server.set_chart("^W5000", CLOSES_TO_TUESDAY, "2025-11-25 17:00")
    server.injected_failures = [failure] * http_client.MAX_ATTEMPTS
    assert fetch_at("2025-11-25 18:00", "wilshire,spx") == http_client.MAX_ATTEMPTS
    assert ([report.status for report in fetch_at.reports], read_closes()) == (["refused"], {})
    assert (fetch_at("2025-11-25 18:05"), read_closes()) == (1, CLOSES_TO_TUESDAY)


def test_fetch_indices_continues_after_null_chart(fetch_at, server):
    server.set_chart("^GSPC", CLOSES_TO_TUESDAY, "2025-11-25 17:00")
    server.injected_failures = [FakeFetchResponse(200, b'{"chart": null}')]
    assert fetch_at("2025-11-25 18:00", "wilshire, spx") == 2
    assert [report.status for report in fetch_at.reports] == ["refused", "loaded"]


def test_fetch_indices_suggests_csv_download_after_persistent_429(fetch_at, server):
    server.injected_failures = [FakeFetchResponse(429)] * http_client.MAX_ATTEMPTS
    fetch_at("2025-11-25 18:00")
    assert "Download the history as CSV" in fetch_at.reports[0].reason


def test_fetch_indices_assigns_bar_at_2300_to_next_day(fetch_at, server):
    server.set_chart("^W5000", CLOSES_TO_TUESDAY, "2025-11-25 17:00", hours=(-1, 16))
    fetch_at("2025-11-25 18:00")
    assert read_closes() == CLOSES_TO_TUESDAY


def test_fetch_indices_accepts_ftw5000_as_wilshire(fetch_at, server):
    server.set_chart("^W5000", CLOSES_TO_TUESDAY, "2025-11-25 17:00")
    server.charts["^W5000"][0]["symbol"] = "^FTW5000"
    fetch_at("2025-11-25 18:00", "^FTW5000")
    assert read_closes() == CLOSES_TO_TUESDAY


@pytest.mark.parametrize("meta", [{"dataGranularity": "1mo"}, {"symbol": "^GSPC"}])
def test_fetch_indices_rejects_wrong_symbol_or_granularity(fetch_at, server, meta):
    server.set_chart("^W5000", CLOSES_TO_TUESDAY, "2025-11-25 17:00")
    server.charts["^W5000"][0].update(meta)
    fetch_at("2025-11-25 18:00")
    assert ([report.status for report in fetch_at.reports], read_closes()) == (["refused"], {})


@pytest.mark.parametrize(
    ("now", "last_quote_time", "expected"),
    [
        ("12:00", "12:00", CLOSES_TO_TUESDAY),
        ("16:05", "16:04", CLOSES_TO_TUESDAY),
        ("16:40", "15:45", CLOSES_TO_TUESDAY),
        ("16:40", "16:20", CLOSES_TO_WEDNESDAY),
    ],
    ids=["trading", "settling", "quotes behind", "final"],
)
def test_fetch_indices_never_stores_live_price(fetch_at, server, now, last_quote_time, expected):
    server.set_chart("^W5000", CLOSES_TO_WEDNESDAY, f"2025-11-26 {last_quote_time}")
    fetch_at(f"2025-11-26 {now}")
    assert read_closes() == expected


def test_fetch_indices_uses_exchange_time_zone(fetch_at, server):
    """Sydney's session opens on the previous UTC date."""
    sydney = "Australia/Sydney"
    server.set_chart("^AXJO", CLOSES_TO_TUESDAY, "2025-11-25 16:50", sydney, hours=(10, 16.2))
    fetch_at("2025-11-25 17:00", "ASX 200", zone=sydney)
    assert read_closes() == CLOSES_TO_TUESDAY
    assert fetch_at("2025-11-26 12:00", "ASX 200", zone=sydney) == 0
    assert fetch_at("2025-11-26 17:00", "ASX 200", zone=sydney) == 1


def test_schedule_respects_holiday_half_day_and_weekend(fetch_at, server):
    server.set_chart("^W5000", CLOSES_TO_WEDNESDAY, "2025-11-26 16:20")
    assert fetch_at("2025-11-26 17:00") == 1
    idle_times = ["11-26 23:00", "11-27 12:00", "11-27 17:00", "11-28 12:00", "11-28 13:10"]
    assert [fetch_at(f"2025-{local_time}") for local_time in idle_times] == [0] * 5
    server.set_chart("^W5000", CLOSES_TO_FRIDAY, "2025-11-28 13:15")
    assert (fetch_at("2025-11-28 13:35"), read_closes()) == (1, CLOSES_TO_FRIDAY)
    assert [
        fetch_at(f"2025-{local_time}")
        for local_time in ["11-28 17:00", "11-30 17:00", "12-01 15:00"]
    ] == [0] * 3


def test_schedule_retries_late_close(fetch_at, server):
    server.set_chart("^W5000", CLOSES_TO_TUESDAY | {"2025-11-26": None}, "2025-11-26 16:00")
    assert (fetch_at("2025-11-26 16:45"), read_closes()) == (1, CLOSES_TO_TUESDAY)
    server.set_chart("^W5000", CLOSES_TO_WEDNESDAY, "2025-11-26 17:15")
    assert (fetch_at("2025-11-26 17:45"), read_closes()) == (1, CLOSES_TO_WEDNESDAY)
    assert fetch_at("2025-11-26 18:45") == 0


def test_schedule_backs_off_for_missing_close(fetch_at, server):
    server.set_chart("^W5000", CLOSES_TO_WEDNESDAY, "2025-11-26 16:20")
    session_end = datetime(2025, 11, 28, 13)  # noqa: DTZ001 - `fetch_at` takes local times
    assert (
        5 < sum(fetch_at(str(session_end + timedelta(hours=hours))) for hours in range(1, 72)) < 12
    )


def test_schedule_allows_first_and_manual_runs_on_closed_day(fetch_at, server):
    server.set_chart("^W5000", CLOSES_TO_FRIDAY, "2025-11-28 13:15")
    assert fetch_at("2025-11-29 10:00") == 1
    assert fetch_at("2025-11-29 10:01") == 0
    assert fetch_at("2025-11-29 10:02", is_scheduled=False) == 1


def test_schedule_fetches_daily_without_calendar(fetch_at, server, monkeypatch):
    monkeypatch.setattr(trading_sessions, "get_sessions", lambda *_: [])
    server.set_chart("^W5000", CLOSES_TO_WEDNESDAY, "2025-11-26 12:00")
    assert (fetch_at("2025-11-26 12:00"), read_closes()) == (1, CLOSES_TO_TUESDAY)
    assert [fetch_at("2025-11-27 11:00"), fetch_at("2025-11-27 12:00")] == [0, 1]


def test_fetch_index_merges_partial_response_into_one_file(fetch_at, server, data_dir):
    server.set_chart("^W5000", {"2020-01-02": 50.0} | CLOSES_TO_TUESDAY, "2025-11-25 16:20")
    fetch_at("2025-11-25 17:00")
    server.set_chart("^W5000", {"2025-11-25": 101.5, "2025-11-26": 102.0}, "2025-11-26 16:20")
    fetch_at("2025-11-26 17:00")
    assert read_closes() == {"2020-01-02": 50} | CLOSES_TO_WEDNESDAY | {"2025-11-25": 101.5}
    assert [path.name for path in data_dir.rglob("*.csv")] == ["fetched_W5000.csv"]
    assert int(server.requests[-1].query["period1"]) > datetime(2025, 10, 1, tzinfo=UTC).timestamp()


def test_fetch_index_preserves_user_file_with_same_name(fetch_at, server, pipeline):
    user_file = pipeline.directory / "fetched_W5000.csv"
    user_file.write_text("Date,Wilshire 5000\n2019-12-06,32038.98\n")
    pipeline.load_files(user_file)
    server.set_chart("^W5000", CLOSES_TO_TUESDAY, "2025-11-25 16:20")
    fetch_at("2025-11-25 17:00")
    assert len(read_snapshot(pipeline.settings).list_sources("index_closes")) == 2


def test_schedule_polls_sec_daily_and_skips_unloaded_files(fetch_at, server, quarter_zip):
    server.add_quarter("2025q2", quarter_zip)
    assert fetch_at("2025-10-02 09:00", "quarters") == 2
    assert [report.status for report in fetch_at.reports] == ["loaded", "skipped"]
    assert fetch_at("2025-10-03 08:00", "quarters") == 0
    loader.unload_sources("2025q2_nport.zip", load_settings())
    fetch_at("2025-10-03 09:00", "quarters")
    assert [path[-16:-10] for path in server.get_request_paths()] == ["2025q2", "2025q3", "2025q3"]


def test_fetch_due_targets_is_disabled_by_default(fetch_at):
    assert fetch_at("2025-11-25 17:00", "", is_scheduled=False) == 0


def test_fetch_due_targets_skips_sample_directory(sample_settings, server):
    fetch_settings = msgspec.structs.replace(
        sample_settings, fetch="indices", index_base_url=server.url
    )
    assert (fetch_due_targets(fetch_settings, datetime.now(UTC), False), server.requests) == (
        [],
        [],
    )


def test_fetch_due_targets_reports_invalid_setting(fetch_at):
    assert fetch_at("2025-11-25 17:00", "indices,2025q5") == 0
    assert fetch_at.reports[0].problems[0].startswith("HERMES_FETCH: '2025q5' is not a quarter")


def test_fetch_due_targets_defers_heavy_imports(fetch_at, server):
    server.set_chart("^W5000", CLOSES_TO_FRIDAY, "2025-11-28 13:15")
    fetch_at("2025-11-29 10:00")
    script = (
        "import sys, datetime as dt, hermes_pipelines.settings as s\n"
        "from hermes_pipelines.ingest.fetch.fetcher import fetch_due_targets\n"
        "now = dt.datetime(2025, 11, 30, tzinfo=dt.UTC)\n"
        "reports = fetch_due_targets(s.load_settings(), now, True)\n"
        "print(reports, {'httpx', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[] set()\n"
