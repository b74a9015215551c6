"""Benchmark the fund tools on one quarter, against DuckDB over Parquet and a trivial query."""

import re
from functools import partial

import duckdb

from benchmarks.harness import BenchmarkMeasurement, measure_min_secs
from benchmarks.inputs import SEED_DIRECTORY, ensure_large_fund_zip, ensure_quarter_zip
from benchmarks.peers.duckdb_tools import connect_peer, read_peer_queries
from benchmarks.tool_calls import (
    REPEAT_COUNT,
    BenchmarkCall,
    list_calls,
    measure_tool_ms,
    measure_trivial_query_ms,
    open_client,
)


def run_benchmark() -> list[BenchmarkMeasurement]:
    with open_client(quarter_count=1) as client:
        calls = list_calls(client)
        durations_ms = [measure_tool_ms(client, call) for call in calls]
        trivial_ms = measure_trivial_query_ms(client)
    measurements = []
    zip_paths = [ensure_quarter_zip(), ensure_large_fund_zip()]
    with connect_peer(zip_paths, SEED_DIRECTORY / "parquet") as peer:
        for call, duration_ms in zip(calls, durations_ms, strict=True):
            peer_ms = 1000 * measure_min_secs(partial(_run_peer, peer, call), REPEAT_COUNT)
            compare = partial(BenchmarkMeasurement, call.label, duration_ms, "ms")
            measurements.append(compare("DuckDB", peer_ms, "theirs/ours", min_target=2))
            if call.tool == "search" or (
                call.tool.startswith("fund_") and "other" not in call.params
            ):
                measurements.append(compare("a trivial query", trivial_ms, max_target=20))
    return measurements


def _run_peer(connection: duckdb.DuckDBPyConnection, call: BenchmarkCall) -> None:
    query = read_peer_queries()[call.tool]
    variables = {name: call.params[name] for name in re.findall(r"\$(\w+)", query)}
    assert connection.execute(query, variables).fetchall(), call
