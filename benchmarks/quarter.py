"""Benchmark the CLI from a quarterly zip of 5 million holdings to the three filing keys."""

from benchmarks import inputs
from benchmarks.dagster_runs import FILING_AGGREGATES
from benchmarks.harness import (
    BenchmarkMeasurement,
    ResourceUsage,
    create_sample_data_directory,
    measure_command,
    measure_interleaved,
)
from hermes_pipelines.stores.redis_connection import get_redis_url

_LABEL = "Quarter zip to Redis (`load`, then `refresh`)"
_REPEATS = 4


def _measure_product() -> ResourceUsage:
    with create_sample_data_directory() as settings:
        load = measure_command(["hermes-pipelines", "load", inputs.ensure_quarter_zip()], settings)
        refresh = measure_command(["hermes-pipelines", "refresh", *FILING_AGGREGATES], settings)
    return ResourceUsage(
        load.duration_secs + refresh.duration_secs, max(load.peak_gb, refresh.peak_gb)
    )


def _measure_pandas() -> ResourceUsage:
    with create_sample_data_directory() as settings:
        outputs = [settings.data_dir / "holdings.parquet", get_redis_url(settings)]
        return measure_command(
            [
                "python",
                "-m",
                "benchmarks.peers.pandas_quarter",
                inputs.ensure_quarter_zip(),
                *outputs,
            ]
        )


def _measure_arrow_baseline() -> ResourceUsage:
    return measure_command(
        ["python", "-m", "benchmarks.peers.arrow_baseline", inputs.ensure_quarter_zip()]
    )


def run_benchmark() -> list[BenchmarkMeasurement]:
    product, pandas, arrow_baseline = measure_interleaved(
        _measure_product, _measure_pandas, _measure_arrow_baseline, repeats=_REPEATS
    )
    return [
        BenchmarkMeasurement(
            _LABEL,
            product.duration_secs,
            "s",
            "pandas",
            pandas.duration_secs,
            "theirs/ours",
            min_target=2,
        ),
        BenchmarkMeasurement(
            _LABEL,
            product.duration_secs,
            "s",
            "inflate and parse",
            arrow_baseline.duration_secs,
            max_target=4,
        ),
        BenchmarkMeasurement("Its peak memory", product.peak_gb, "GB", max_target=2),
        BenchmarkMeasurement("Its peak memory", product.peak_gb, "GB", "pandas", pandas.peak_gb),
    ]
