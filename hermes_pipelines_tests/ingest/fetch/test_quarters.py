"""Test fetching a quarter, including the HTTP behavior shared by all downloads."""

import os
import time
from datetime import UTC, datetime
from email.utils import formatdate

import pytest

from hermes_pipelines.ingest.fetch import fetcher, http_client
from hermes_pipelines.ingest.fetch.targets import QuarterTarget
from hermes_pipelines.ingest.nport import detection
from hermes_pipelines_tests.ingest.fetch.fake_server import ERROR_PAGE, FakeFetchResponse


@pytest.fixture
def served_zip(server, quarter_zip):
    server.add_quarter("2025q4", quarter_zip)
    return quarter_zip


def read_raw_zips(data_dir):
    return [path.read_bytes() for path in data_dir.glob("raw/*/*.zip")]


@pytest.mark.parametrize("arguments", [("quarter", "2025q4"), ("2025Q4",), ("quarter", "2025-Q4")])
def test_fetch_quarter_downloads_and_loads_zip(invoke_fetch, served_zip, data_dir, arguments):
    result = invoke_fetch(*arguments)
    assert result.exit_code == 0
    assert "loaded: 2025q4_nport.zip (1 filing" in result.output
    assert read_raw_zips(data_dir) == [served_zip]
    assert not list((data_dir / "downloads").iterdir())


def test_fetch_quarter_skips_loaded_quarter(invoke_fetch, served_zip, server):
    invoke_fetch("2025q4")
    assert "already loaded" in invoke_fetch("2025q4").output
    assert len(server.requests) == 1


def test_fetch_quarter_continues_after_unpublished_quarter(invoke_fetch, served_zip, data_dir):
    result = invoke_fetch("2025q3", "2025q4")
    assert result.exit_code == 1
    assert "2025q3_nport.zip: the SEC has not published" in result.output
    assert read_raw_zips(data_dir) == [served_zip]


@pytest.mark.parametrize("user_agent", ["", "python", "Müller data@example.com"])
def test_fetch_quarter_requires_contact_in_user_agent(
    invoke_fetch, served_zip, server, monkeypatch, user_agent
):
    monkeypatch.setenv("SEC_USER_AGENT", user_agent)
    result = invoke_fetch("2025q4")
    assert (result.exit_code, server.requests) == (1, [])
    assert "SEC_USER_AGENT" in result.output


def test_download_does_not_retry_403(invoke_fetch, served_zip, server):
    server.injected_failures = [FakeFetchResponse(403, b"<html>Request Rate Threshold Exceeded")]
    result = invoke_fetch("2025q4", "2025q3")
    assert (result.exit_code, len(server.requests)) == (1, 1)
    assert "ten minutes" in result.output


@pytest.mark.parametrize(
    "build_header", [lambda: "30", lambda: formatdate(time.time() + 30, usegmt=True)]
)
def test_download_honors_retry_after(invoke_fetch, served_zip, server, monkeypatch, build_header):
    sleep_calls = []
    monkeypatch.setattr(time, "sleep", sleep_calls.append)
    server.injected_failures = [
        FakeFetchResponse(429, headers={"Retry-After": build_header()}),
        FakeFetchResponse(503),
    ]
    assert invoke_fetch("2025q4").exit_code == 0
    assert max(sleep_calls) == pytest.approx(30, abs=10)


def test_download_aborts_on_excessive_retry_after(invoke_fetch, served_zip, server):
    server.injected_failures = [FakeFetchResponse(429, headers={"Retry-After": "3600"})]
    result = invoke_fetch("2025q4")
    assert (result.exit_code, len(server.requests)) == (1, 1)
    assert "429" in result.output


@pytest.mark.parametrize("headers", [{"Content-Type": "text/html"}, {}])
def test_download_rejects_error_page_with_status_200(
    invoke_fetch, served_zip, server, data_dir, headers
):
    server.injected_failures = [
        FakeFetchResponse(200, ERROR_PAGE, headers)
    ] * http_client.MAX_ATTEMPTS
    result = invoke_fetch("2025q4")
    assert result.exit_code == 1
    assert "error page" in result.output
    assert not list(data_dir.rglob("*2025q4*"))


def test_download_resumes_after_dropped_connection(invoke_fetch, served_zip, server, data_dir):
    server.injected_failures = [
        100,
        FakeFetchResponse(200, ERROR_PAGE, {"Content-Type": "text/html"}),
        200,
    ]
    assert invoke_fetch("2025q4").exit_code == 0
    ranges = [request.headers.get("Range") for request in server.requests]
    assert ranges == [None, "bytes=100-", "bytes=100-", "bytes=300-"]
    assert read_raw_zips(data_dir) == [served_zip]


def test_download_resumes_in_later_command(invoke_fetch, served_zip, server, data_dir):
    server.injected_failures = [10] * http_client.MAX_ATTEMPTS
    assert invoke_fetch("2025q4").exit_code == 1
    assert invoke_fetch("2025q4").exit_code == 0
    assert server.requests[-1].headers["Range"] == f"bytes={10 * http_client.MAX_ATTEMPTS}-"
    assert read_raw_zips(data_dir) == [served_zip]


def test_download_restarts_if_remote_file_changed(invoke_fetch, quarter_zip, server, data_dir):
    server.add_quarter("2025q4", b"PK an earlier edition" * 20)
    server.injected_failures = [10] * http_client.MAX_ATTEMPTS
    invoke_fetch("2025q4")
    server.add_quarter("2025q4", quarter_zip)
    assert invoke_fetch("2025q4").exit_code == 0
    assert read_raw_zips(data_dir) == [quarter_zip]


def test_download_accepts_complete_partial_file(invoke_fetch, served_zip, server, data_dir):
    server.injected_failures = [10] * http_client.MAX_ATTEMPTS
    invoke_fetch("2025q4")
    (data_dir / "downloads" / "2025q4_nport.zip.part").write_bytes(served_zip)
    assert invoke_fetch("2025q4").exit_code == 0
    assert read_raw_zips(data_dir) == [served_zip]


def test_download_restarts_if_response_was_compressed(invoke_fetch, served_zip, server, data_dir):
    server.is_gzip_enabled, server.injected_failures = True, [300]
    assert invoke_fetch("2025q4").exit_code == 0
    assert "Range" not in server.requests[1].headers
    assert read_raw_zips(data_dir) == [served_zip]


def test_download_enforces_size_limit(invoke_fetch, served_zip, monkeypatch):
    monkeypatch.setattr(detection, "MAX_DATA_SET_BYTES", 100)
    assert "over 100 bytes" in invoke_fetch("2025q4").output


def test_fetch_deletes_stale_partial_file(invoke_fetch, served_zip, settings):
    partial_file = settings.ensure_directory("downloads") / "2020q1_nport.zip.part"
    partial_file.touch()
    os.utime(partial_file, (0, 0))
    invoke_fetch("2025q4")
    assert not partial_file.exists()


def test_download_progress_reaches_one(served_zip, settings):
    progress_calls = []
    fetcher.fetch_targets(
        [QuarterTarget("2025q4")],
        settings,
        datetime.now(UTC),
        lambda *call: progress_calls.append(call),
    )
    assert ("Downloading 2025q4_nport.zip", 1) in progress_calls


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["2025q5"], "not a quarter"),
        (["quarter", "2018q1"], "start with 2019q4"),
        (["fund"], "series id or ticker"),
        (["fund", "../x"], "neither a series id"),
        (["indices", "FTSE 250"], "Choose from: Wilshire 5000"),
        (["WILL5000INDFC"], "cannot be fetched"),
    ],
)
def test_fetch_usage_error_exits_2_without_requests(
    invoke_fetch, server, arguments, expected_error
):
    result = invoke_fetch(*arguments)
    assert (result.exit_code, server.requests) == (2, [])
    assert expected_error in result.output


def test_fetch_rejects_sample_directory(invoke_fetch, sample_settings, server):
    result = invoke_fetch("indices")
    assert (result.exit_code, server.requests) == (1, [])
    assert "sample data directory never fetches" in result.output
