"""Load-test the server with wrk, against a baseline route that is a plain Redis GET."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx

from benchmarks.harness import BenchmarkMeasurement, measure_command
from benchmarks.inputs import create_lake
from benchmarks.protocol_clients import measure_median_ms, open_protocol_clients
from benchmarks.server_process import BenchmarkServer, LoadTestResult, start_server
from hermes_pipelines.client import Client

_SMALL_AGGREGATE, _LARGE_AGGREGATE = "asset_holdings_trend", "municipal_debt_summary"
_CYPHER = "MATCH (f:Fund) RETURN f.id AS id, f.name AS name ORDER BY id LIMIT {}"
_CONCURRENCY_LABELS = {1: "1 connection", 64: "64 connections"}
_ROUND_COUNT = 8


def run_benchmark() -> list[BenchmarkMeasurement]:
    with create_lake(1) as settings:
        measure_command(
            ["hermes-pipelines", "refresh", _SMALL_AGGREGATE, _LARGE_AGGREGATE, "holdings_graph"],
            settings,
        )
        with start_server(settings) as server:
            return [
                *_measure_aggregate_reads(server),
                *_measure_cached_queries(server),
                *asyncio.run(_measure_sequential_calls(server)),
                *_measure_during_refresh(server),
            ]


def _measure_aggregate_reads(server: BenchmarkServer) -> Iterator[BenchmarkMeasurement]:
    for name in (_SMALL_AGGREGATE, _LARGE_AGGREGATE):
        with Client(server.settings) as client:
            label = f"GET /aggregates/{name} ({len(client.raw(name)[0]) / 1e3:,.0f} kB)"
        paths = f"/aggregates/{name}", f"/bare/pre_agg:{name}"
        for connections, concurrency_label in _CONCURRENCY_LABELS.items():
            rounds = [
                [server.run_load_test(path, connections) for path in paths]
                for _ in range(_ROUND_COUNT)
            ]
            result, baseline = (max(results) for results in zip(*rounds, strict=True))
            row_label, baseline_label = f"{label}, {concurrency_label}", "bare Redis GET"
            yield BenchmarkMeasurement(
                row_label,
                result.requests_per_sec,
                "req/s",
                baseline_label,
                baseline.requests_per_sec,
                min_target=0.8,
            )
            yield from _build_latency_measurements(row_label, result)


def _measure_cached_queries(server: BenchmarkServer) -> Iterator[BenchmarkMeasurement]:
    for row_count in (10, 5000):
        task, label = (
            {"query": _CYPHER.format(row_count)},
            f"Cached POST /query ({row_count:,} rows)",
        )
        httpx.post(
            f"{server.url}/query", json=task, headers=server.headers, timeout=60
        ).raise_for_status()
        for connections, concurrency_label in _CONCURRENCY_LABELS.items():
            result = server.run_load_test("/query", connections, task)
            yield BenchmarkMeasurement(
                f"{label}, {concurrency_label}", result.requests_per_sec, "req/s"
            )
            yield from _build_latency_measurements(f"{label}, {concurrency_label}", result)


def _build_latency_measurements(label: str, result: LoadTestResult) -> list[BenchmarkMeasurement]:
    return [
        BenchmarkMeasurement(f"{label}, p50", result.p50_ms, "ms"),
        BenchmarkMeasurement(f"{label}, p99", result.p99_ms, "ms"),
    ]


def _measure_during_refresh(server: BenchmarkServer) -> Iterator[BenchmarkMeasurement]:
    """Measure the worst one-second p99 while two aggregates are computed for the first time."""
    requests = {
        f"GET /aggregates/{_SMALL_AGGREGATE}": (f"/aggregates/{_SMALL_AGGREGATE}", 64),
        "Cached POST /query (10 rows)": ("/query", 64, {"query": _CYPHER.format(10)}),
    }
    refresh = ["hermes-pipelines", "refresh", "notional_aggregation", "industry_aggregation"]
    p99_samples = []
    with ThreadPoolExecutor(1) as pool:
        refresh_future = pool.submit(measure_command, refresh, server.settings)
        while not refresh_future.done():
            p99_samples.append(
                [server.run_load_test(*request).p99_ms for request in requests.values()]
            )
        refresh_future.result()
    for label, worst_p99_ms in zip(requests, map(max, zip(*p99_samples, strict=True)), strict=True):
        yield BenchmarkMeasurement(
            f"{label}, 64 connections, p99 during a refresh", worst_p99_ms, "ms"
        )


async def _measure_sequential_calls(server: BenchmarkServer) -> list[BenchmarkMeasurement]:
    task, counter = {"query": _CYPHER.format(10)}, count()
    async with open_protocol_clients(server.url, server.headers) as clients:
        http_ms = await measure_median_ms(lambda: clients.call_http("POST", "/query", task))
        cache_miss_ms = await measure_median_ms(
            lambda: clients.call_http("POST", "/query", {"query": f"RETURN {next(counter)} AS n"})
        )
        a2a_ms = await measure_median_ms(lambda: clients.call_a2a("query", task))
        mcp_ms = await measure_median_ms(lambda: clients.call_mcp("query", task))
    label, baseline_label = "One cached query through", "POST /query by httpx"
    return [
        BenchmarkMeasurement(
            "One trivial query that is not cached", cache_miss_ms, "ms", "cached", http_ms
        ),
        BenchmarkMeasurement(f"{label} A2A", a2a_ms, "ms", baseline_label, http_ms),
        BenchmarkMeasurement(f"{label} MCP", mcp_ms, "ms", baseline_label, http_ms),
    ]
