import json
import subprocess
import sys
from datetime import date

import pyarrow.parquet as pq

from hermes_pipelines.ingest.fetch import http_client
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines.stores.raw_files import RawFileStore
from hermes_pipelines_tests.ingest.fetch.fake_server import CIK, ERROR_PAGE, FakeFetchResponse

FUND, SIBLING = "S000002839", "S000012756"


def read_filings(settings, *columns):
    lake = read_snapshot(settings)
    rows = [
        row
        for file in lake.list_filings_files(lake.periods)
        for row in pq.read_table(file).to_pylist()
    ]
    return sorted(tuple(row[column] for column in columns) for row in rows)


def add_ticker_files(server):
    funds = {
        "fields": ["cik", "seriesId", "classId", "symbol"],
        "data": [[CIK, SIBLING, "C000034427", "VOT"], [CIK, FUND, "C000092055", "VOO"]],
    }
    companies = {"0": {"cik_str": CIK, "ticker": "SPY", "title": "A unit trust"}}
    server.files["/files/company_tickers_mf.json"] = json.dumps(funds).encode()
    server.files["/files/company_tickers.json"] = json.dumps(companies).encode()


def test_fetch_fund_preserves_accession_and_filing_date(
    invoke_fetch, server, settings, shared_data
):
    real_submission = shared_data / "nport" / "0000036405_S000012756_2025-03-31.txt"
    server.add_filing(SIBLING, 1, SIBLING, text=real_submission.read_bytes())
    server.is_gzip_enabled = True
    assert invoke_fetch("fund", SIBLING).exit_code == 0
    assert read_filings(settings, "fund_id", "accession", "filed_on") == [
        (SIBLING, "0001752724-25-126276", date(2025, 5, 28))
    ]


def test_fetch_fund_resolves_ticker_to_series_not_trust(invoke_fetch, server, settings):
    add_ticker_files(server)
    server.add_filing(FUND, 1, FUND)
    server.add_filing(SIBLING, 2, SIBLING)
    assert invoke_fetch("voo").exit_code == 0
    assert read_filings(settings, "fund_id") == [(FUND,)]


def test_fetch_fund_keeps_only_newest_ticker_file(invoke_fetch, server, settings):
    add_ticker_files(server)
    server.add_filing(FUND, 1, FUND)
    assert "2 fund tickers" in invoke_fetch("voo").output
    assert "fund tickers" not in invoke_fetch("voo").output
    path = "/files/company_tickers_mf.json"
    server.files[path] = server.files[path].replace(b"VOT", b"VMGMX")
    assert invoke_fetch("voo").exit_code == 0
    (source,) = read_snapshot(settings).list_sources("fund_tickers")
    assert RawFileStore(settings).get_file(source.id).path.read_bytes() == server.files[path]


def test_fetch_fund_skips_listed_filing_of_sibling_series(invoke_fetch, server, settings):
    server.add_filing(FUND, 1, SIBLING)
    server.add_filing(FUND, 2, FUND)
    assert "another fund" in invoke_fetch(FUND).output
    assert read_filings(settings, "fund_id") == [(FUND,)]


def test_fetch_fund_uses_cik_for_fund_without_series(invoke_fetch, server, settings):
    add_ticker_files(server)
    server.add_filing(f"{CIK:010}", 1, None)
    server.add_filing(f"{CIK:010}", 2, SIBLING)
    assert invoke_fetch("fund", "SPY").exit_code == 0
    assert read_filings(settings, "accession") == [("0000000001-25-000001",)]


def test_fetch_fund_paginates_and_filters_form_types(invoke_fetch, server, settings):
    server.page_size = 2
    for number, form in enumerate(["NPORT-P", "NPORT-EX", "NPORT-P/A", "NPORT-P", "NPORT-P"]):
        server.add_filing(FUND, number, FUND, report_date=f"2025-0{number + 1}-28", form=form)
    assert invoke_fetch(FUND).exit_code == 0
    assert [accession[-1] for (accession,) in read_filings(settings, "accession")] == list("0234")


def test_fetch_fund_downloads_only_new_filings(invoke_fetch, server):
    server.add_filing(FUND, 1, FUND)
    invoke_fetch(FUND)
    server.add_filing(FUND, 2, FUND, report_date="2025-06-30")
    assert "1 already loaded, 1 loaded" in invoke_fetch(FUND).output
    assert len(server.get_request_paths("/Archives/")) == 2


def test_fetch_fund_retries_error_page_for_feed_and_filing(invoke_fetch, server, settings):
    server.add_filing(FUND, 1, FUND)
    server.injected_failures = [
        FakeFetchResponse(200, ERROR_PAGE),
        None,
        FakeFetchResponse(200, ERROR_PAGE),
    ]
    assert invoke_fetch(FUND).exit_code == 0
    assert read_filings(settings, "fund_id") == [(FUND,)]


def test_fetch_fund_loads_filings_downloaded_before_outage(invoke_fetch, server, settings):
    server.add_filing(FUND, 1, FUND)
    server.add_filing(FUND, 2, FUND, report_date="2025-06-30")
    server.injected_failures = [None, None, *[FakeFetchResponse(503)] * http_client.MAX_ATTEMPTS]
    result = invoke_fetch(FUND)
    assert result.exit_code == 1
    assert "503" in result.output
    assert read_filings(settings, "accession") == [("0000000001-25-000001",)]


def test_fetch_fund_reports_unknown_funds(invoke_fetch, server):
    add_ticker_files(server)
    server.feeds[FUND] = []
    result = invoke_fetch("fund", "S000000404", "NOPE", FUND)
    assert result.exit_code == 1
    assert "S000000404: EDGAR has no such fund" in result.output
    assert "NOPE: The SEC lists no such ticker" in result.output
    assert f"{FUND}: EDGAR lists no N-PORT filing" in result.output


def test_rate_limit_applies_across_processes(server):
    unknown_series = [f"S{number:09}" for number in range(1, 9)]
    command = [sys.executable, "-m", "hermes_pipelines", "fetch", *unknown_series]
    for process in [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]:
        process.wait()
    timestamps = sorted(request.received_at for request in server.requests)
    assert len(timestamps) == 16
    assert all(
        later - earlier >= 1 for earlier, later in zip(timestamps, timestamps[10:], strict=False)
    )
