"""Benchmark building the query database from 50 million holdings."""

from benchmarks import graph_build
from benchmarks.harness import BenchmarkMeasurement


def run_benchmark() -> list[BenchmarkMeasurement]:
    return graph_build.run_benchmark(quarter_count=10)
