"""A fake SEC and Yahoo Finance server, based on their documentation and sample responses."""

import gzip
import hashlib
import json
import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from zoneinfo import ZoneInfo

from hermes_pipelines_tests.ingest.nport import builders

CIK = 36405
ERROR_PAGE = b"<!DOCTYPE html><html><title>SEC.gov | File Unavailable</title></html>"
NEW_YORK = "America/New_York"


@dataclass
class RecordedFetchRequest:
    path: str
    query: dict
    headers: dict
    received_at: float


@dataclass
class FakeFetchResponse:
    status: int = 200
    body: bytes = b""
    headers: dict | None = None


class FakeMarketDataServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _MarketDataRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.files = {}
        self.feeds = {}
        self.charts = {}
        self.page_size = 100
        self.is_gzip_enabled = False
        self.injected_failures = []
        """One entry per upcoming request: a response, a byte count to truncate at, or None."""

    def get_request_paths(self, substring=""):
        return [request.path for request in self.requests if substring in request.path]

    def add_quarter(self, name, content):
        self.files[f"/files/dera/data/form-n-port-data-sets/{name}_nport.zip"] = content

    def add_filing(
        self, filer_id, number, series, report_date="2025-03-31", form="NPORT-P", text=None
    ):
        accession = f"0000000001-25-{number:06}"
        xml = builders.build_filing_xml(
            builders.build_position_xml(), form=form, seriesId=series, repPdDate=report_date
        )
        submission = builders.build_submission(xml, form).replace(
            builders.FIRST_ACCESSION, accession
        )
        submission = submission.replace(
            "<SERIES-ID>S000000077\n", f"<SERIES-ID>{series}\n" if series else ""
        )
        directory = f"/Archives/edgar/data/{CIK}/{accession.replace('-', '')}"
        self.files[f"{directory}/{accession}.txt"] = text or submission.encode()
        self.feeds.setdefault(filer_id, []).append(  # the misspelling is EDGAR's
            f'<entry><content type="text/xml"><accession-nunber>{accession}</accession-nunber>'
            f"<filing-href>https://www.sec.gov{directory}/{accession}-index.htm</filing-href>"
            f"<filing-type>{form}</filing-type></content></entry>"
        )

    def set_chart(self, symbol, closes, last_quote_time, zone=NEW_YORK, hours=(9.5, 16), **meta):
        """Set a chart. `closes` is keyed by ISO date, and `last_quote_time` is local time."""
        last_quote_time = datetime.fromisoformat(last_quote_time).replace(tzinfo=ZoneInfo(zone))

        def to_timestamp(day, hour):
            midnight = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone))
            return int((midnight + timedelta(hours=hour)).timestamp())

        regular = {
            "start": to_timestamp(last_quote_time, hours[0]),
            "end": to_timestamp(last_quote_time, hours[1]),
        }
        meta = {
            "symbol": symbol,
            "exchangeTimezoneName": zone,
            "regularMarketTime": int(last_quote_time.timestamp()),
            "currentTradingPeriod": {"regular": regular},
            "dataGranularity": "1d",
        } | meta
        bars = {
            to_timestamp(date.fromisoformat(day), hours[0]): close for day, close in closes.items()
        }
        self.charts[symbol] = (meta, bars)

    def build_response(self, request):
        if request.path.startswith("/v8/finance/chart/"):
            return self._serve_chart(request.path.rpartition("/")[2], request.query)
        if "@" not in request.headers.get("User-Agent", ""):
            return FakeFetchResponse(
                403, b"<html>Your Request Originates from an Undeclared Automated Tool"
            )
        if request.path == "/cgi-bin/browse-edgar":
            return self._serve_feed(request.query)
        if request.path in self.files:
            return self._serve_file(self.files[request.path], request.headers)
        return FakeFetchResponse(404, ERROR_PAGE)

    def _serve_file(self, body, request_headers):
        headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()}"'}
        if "Range" in request_headers and request_headers.get("If-Range") == headers["ETag"]:
            start, size = (
                int(request_headers["Range"].removeprefix("bytes=").rstrip("-")),
                len(body),
            )
            if start >= size:
                return FakeFetchResponse(
                    416, b"Unsatisfiable", {"Content-Range": f"bytes */{size}"}
                )
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
            return FakeFetchResponse(206, body[start:], headers)
        if self.is_gzip_enabled and "gzip" in request_headers.get("Accept-Encoding", ""):
            return FakeFetchResponse(
                200, gzip.compress(body), headers | {"Content-Encoding": "gzip"}
            )
        return FakeFetchResponse(200, body, headers)

    def _serve_feed(self, query):
        if query["CIK"] not in self.feeds:
            return FakeFetchResponse(200, b"<html><h1>No matching CIK.</h1></html>")
        entries, start = self.feeds[query["CIK"]], int(query["start"])
        end = start + min(self.page_size, int(query["count"]))
        next_link = (
            '<link href="https://www.sec.gov/next" rel="next"/>' if end < len(entries) else ""
        )
        feed = (
            '<?xml version="1.0" encoding="ISO-8859-1" ?>\n'
            f'<feed xmlns="http://www.w3.org/2005/Atom">{"".join(entries[start:end])}{next_link}</feed>'
        )
        return FakeFetchResponse(200, feed.encode())

    def _serve_chart(self, symbol, query):
        if symbol not in self.charts:
            error = {"code": "Not Found", "description": "No data found, symbol may be delisted"}
            return FakeFetchResponse(
                404, json.dumps({"chart": {"result": None, "error": error}}).encode()
            )
        meta, bars = self.charts[symbol]
        timestamps = [timestamp for timestamp in bars if timestamp >= int(query["period1"])]
        indicators = {"quote": [{"close": [bars[timestamp] for timestamp in timestamps]}]}
        result = {"meta": meta, "timestamp": timestamps, "indicators": indicators}
        return FakeFetchResponse(
            200, json.dumps({"chart": {"result": [result], "error": None}}).encode()
        )


class _MarketDataRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        query, now = dict(parse_qsl(url.query)), time.monotonic()
        request = RecordedFetchRequest(unquote(url.path), query, dict(self.headers), now)
        server.requests.append(request)
        failure = server.injected_failures.pop(0) if server.injected_failures else None
        response = (
            failure if isinstance(failure, FakeFetchResponse) else server.build_response(request)
        )
        self.send_response(response.status)
        for name, value in {
            "Content-Length": len(response.body),
            **(response.headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(response.body[: failure if isinstance(failure, int) else None])

    def log_message(self, *_):
        pass
