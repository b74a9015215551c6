"""Benchmark a `refresh` of every asset after one more filing, on one quarter."""

from benchmarks import increments
from benchmarks.harness import BenchmarkMeasurement


def run_benchmark() -> list[BenchmarkMeasurement]:
    return increments.measure_full_refresh(quarter_count=1)
