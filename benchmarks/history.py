"""Benchmark a cold load and refresh of ten quarters (50 million holdings) against one."""

from benchmarks import inputs
from benchmarks.harness import (
    BenchmarkMeasurement,
    ResourceUsage,
    create_sample_data_directory,
    measure_command,
)
from hermes_pipelines.analytics.catalog import discover_aggregates


def _measure_cold_run(quarter_count: int) -> tuple[ResourceUsage, ResourceUsage, float]:
    files = [*map(inputs.ensure_quarter_zip, range(quarter_count)), *inputs.ensure_market_files()]
    with create_sample_data_directory() as settings:
        load = measure_command(["hermes-pipelines", "load", *files], settings)
        refresh = measure_command(["hermes-pipelines", "refresh", *discover_aggregates()], settings)
        stored_files = (path for path in settings.data_dir.rglob("*") if path.is_file())
        return load, refresh, sum(path.stat().st_size for path in stored_files) / 1e9


def run_benchmark() -> list[BenchmarkMeasurement]:
    (load, refresh, disk_gb), (baseline_load, baseline_refresh, baseline_disk_gb) = (
        _measure_cold_run(10),
        _measure_cold_run(1),
    )
    baseline_label, refresh_label = "one quarter", "All aggregates and the bond model"
    return [
        BenchmarkMeasurement(
            "`load`, ten quarters",
            load.duration_secs,
            "s",
            baseline_label,
            baseline_load.duration_secs,
        ),
        BenchmarkMeasurement(
            "Its peak memory",
            load.peak_gb,
            "GB",
            baseline_label,
            baseline_load.peak_gb,
            max_target=1.5,
        ),
        BenchmarkMeasurement(
            f"{refresh_label}, ten quarters",
            refresh.duration_secs,
            "s",
            baseline_label,
            baseline_refresh.duration_secs,
        ),
        BenchmarkMeasurement(
            "Its peak memory",
            refresh.peak_gb,
            "GB",
            baseline_label,
            baseline_refresh.peak_gb,
            max_target=1.5,
        ),
        BenchmarkMeasurement(
            "Raw files and lake on disk", disk_gb, "GB", baseline_label, baseline_disk_gb
        ),
    ]
