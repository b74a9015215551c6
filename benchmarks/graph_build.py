"""Benchmark building the query database from 5 million holdings, and adding one filing to it."""

from benchmarks import increments, inputs
from benchmarks.harness import BenchmarkMeasurement, ResourceUsage, measure_command
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines.stores.query_database.manifest import read_manifest

_MAX_MEMORY_GB = 2
_MIN_SPEEDUP = 2.5
_MAX_TEN_QUARTER_RATIO = 11
_REFRESH_ARGUMENTS = ("refresh", "holdings_graph")


def run_benchmark(quarter_count: int = 1) -> list[BenchmarkMeasurement]:
    with inputs.create_lake(quarter_count) as settings:
        periods = read_snapshot(settings).manifest.periods.values()
        position_count = sum(period.position_count for period in periods)
        label = f"Query database of {position_count / 1e6:.0f} million holdings"
        build = _measure_refresh(settings)
        manifest = read_manifest(settings)
        assert manifest
        unchanged = _measure_refresh(settings)
        new_filing = increments.write_new_filings(settings.data_dir / "new")[0]
        measure_command(["hermes-pipelines", "load", new_filing], settings)
        increment = _measure_refresh(settings)
    size_gb = sum(file.size for file in manifest.files) / 1e9
    return [
        _compare_build(f"{label}: `refresh holdings_graph`", build.duration_secs, quarter_count),
        BenchmarkMeasurement(
            f"{label}: peak memory", build.peak_gb, "GB", max_target=_MAX_MEMORY_GB
        ),
        BenchmarkMeasurement(f"{label}: size on disk", size_gb, "GB"),
        BenchmarkMeasurement(f"{label}: nothing changed", unchanged.duration_secs),
        BenchmarkMeasurement(f"{label}: after one more filing", increment.duration_secs),
    ]


def _compare_build(label: str, duration_secs: float, quarter_count: int) -> BenchmarkMeasurement:
    if quarter_count > 1:
        with inputs.create_lake(1) as settings:
            baseline_secs = _measure_refresh(settings).duration_secs
        return BenchmarkMeasurement(
            label,
            duration_secs,
            "s",
            "on one quarter",
            baseline_secs,
            max_target=_MAX_TEN_QUARTER_RATIO,
        )
    with inputs.create_baseline_lake() as run_baseline:
        if not run_baseline:
            return BenchmarkMeasurement(label, duration_secs)
        baseline_secs = run_baseline(*_REFRESH_ARGUMENTS).duration_secs
    return BenchmarkMeasurement(
        label, duration_secs, "s", "0.1.0", baseline_secs, "theirs/ours", min_target=_MIN_SPEEDUP
    )


def _measure_refresh(settings: Settings) -> ResourceUsage:
    return measure_command(["hermes-pipelines", *_REFRESH_ARGUMENTS], settings)
