"""Benchmark reading one aggregate through each interface, at three lake sizes."""

import asyncio

from benchmarks.harness import BenchmarkMeasurement, measure_command
from benchmarks.increments import create_lake_with_filing
from benchmarks.protocol_clients import measure_median_ms, open_protocol_clients
from benchmarks.server_process import BenchmarkServer, start_server
from hermes_pipelines.client import AsyncClient

_ASSET = "notional_aggregation"


async def _measure_interfaces(target: BenchmarkServer) -> dict[str, float]:
    async with (
        AsyncClient(target.settings) as client,
        open_protocol_clients(target.url, target.headers) as clients,
    ):
        calls = {
            "Python": lambda: client.aggregate(_ASSET),
            "HTTP": lambda: clients.call_http("GET", f"/aggregates/{_ASSET}"),
            "A2A": lambda: clients.call_a2a(_ASSET, {}),
            "MCP": lambda: clients.call_mcp(_ASSET, {}),
        }
        latencies_ms = {
            interface: await measure_median_ms(call) for interface, call in calls.items()
        }
    show_usages = (
        measure_command(["hermes-pipelines", "show", _ASSET], target.settings) for _ in range(10)
    )
    return latencies_ms | {"`show`": min(usage.duration_secs for usage in show_usages) * 1e3}


def run_benchmark() -> list[BenchmarkMeasurement]:
    latencies_ms = {}
    for size, quarter_count in {"one filing": 0, "one quarter": 1, "ten quarters": 10}.items():
        with create_lake_with_filing(quarter_count) as (settings, _):
            measure_command(["hermes-pipelines", "refresh", _ASSET], settings)
            with start_server(settings) as target:
                latencies_ms[size] = asyncio.run(_measure_interfaces(target))
    baselines = latencies_ms.pop("one filing")
    return [
        BenchmarkMeasurement(
            f"{interface}, {size}", latencies_ms[size][interface], "ms", "one filing", baseline_ms
        )
        for interface, baseline_ms in baselines.items()
        for size in latencies_ms
    ]
