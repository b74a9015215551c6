"""Benchmark the fund tools that are about one period, on ten quarters against one."""

from benchmarks.harness import BenchmarkMeasurement
from benchmarks.tool_calls import (
    BenchmarkCall,
    list_calls,
    measure_tool_ms,
    measure_trivial_query_ms,
    open_client,
)

_SINGLE_PERIOD_TOOLS = (
    "fund_holdings",
    "fund_exposure",
    "fund_derivatives",
    "portfolio_exposure",
    "holders",
    "fund_overlap",
    "similar_funds",
)


def run_benchmark() -> list[BenchmarkMeasurement]:
    with open_client(quarter_count=1) as client:
        calls = [call for call in list_calls(client) if call.tool in _SINGLE_PERIOD_TOOLS]
        baselines_ms = [measure_tool_ms(client, call) for call in calls]
    with open_client(quarter_count=10) as client:
        measurements = [
            BenchmarkMeasurement(
                f"{call.label}, on ten quarters",
                measure_tool_ms(client, call),
                "ms",
                "one quarter",
                baseline_ms,
                max_target=1.5,
            )
            for call, baseline_ms in zip(calls, baselines_ms, strict=True)
        ]
        # `fund_changes` needs two filings, so it has no single-quarter baseline.
        changes_call = BenchmarkCall("`fund_changes`", "fund_changes", calls[0].params)
        changes = BenchmarkMeasurement(
            changes_call.label,
            measure_tool_ms(client, changes_call),
            "ms",
            "a trivial query",
            measure_trivial_query_ms(client),
            max_target=20,
        )
    return [*measurements, changes]
