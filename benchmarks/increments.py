"""Benchmark a run after no change, and after one new filing."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks import dagster_runs, inputs
from benchmarks.harness import (
    SEED,
    BenchmarkMeasurement,
    ResourceUsage,
    create_sample_data_directory,
    measure_command,
)
from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import Settings

_REPEATS = 3
_ALL_ASSETS = (*discover_aggregates(), "bond_risk_model")


def write_new_filings(output_directory: Path) -> list[Path]:
    """Write amendments, each of which replaces a filing in the newest quarter."""
    small_sample = dataclasses.replace(
        inputs.FULL_SIZE_SAMPLE, seed=SEED + 1, fund_count=SampleGenerator().fund_count
    )
    files = small_sample.write_xml(output_directory, small_sample.last_quarter)
    filing_paths = [path for path in files if b">NPORT-P<" in path.read_bytes()]
    for path in filing_paths:
        path.write_bytes(path.read_bytes().replace(b">NPORT-P<", b">NPORT-P/A<"))
    return filing_paths


@contextmanager
def create_lake_with_filing(quarter_count: int) -> Iterator[tuple[Settings, list[Path]]]:
    """Yield settings for `quarter_count` quarters plus one filing, and more filings to load."""
    with (
        inputs.create_lake(quarter_count)
        if quarter_count
        else create_sample_data_directory() as settings
    ):
        first_filing, *remaining_filings = write_new_filings(settings.data_dir / "new")
        measure_command(["hermes-pipelines", "load", first_filing], settings)
        yield settings, remaining_filings


def _time_load_and_refresh(
    files: list[Path], settings: Settings, assets: Sequence[str]
) -> tuple[float, float]:
    """Return the minimum durations of loading one of `files` and of the run that follows."""
    dagster_runs.materialize_assets(settings, assets)
    pairs = [
        (
            measure_command(["hermes-pipelines", "load", path], settings),
            dagster_runs.materialize_assets(settings, assets),
        )
        for path in files
    ]
    load_secs, refresh_secs = (
        min(usage.duration_secs for usage in usages) for usages in zip(*pairs, strict=True)
    )
    return load_secs, refresh_secs


def _time_empty_assets(settings: Settings, asset_count: int) -> float:
    return min(
        dagster_runs.materialize_empty_assets(settings, asset_count).duration_secs
        for _ in range(_REPEATS)
    )


def _measure_unchanged_run(settings: Settings) -> BenchmarkMeasurement:
    from hermes_pipelines.definitions import defs

    asset_count = len(defs.resolve_asset_graph().materializable_asset_keys)
    dagster_runs.materialize_assets(settings)
    duration_secs = min(
        dagster_runs.materialize_assets(settings).duration_secs for _ in range(_REPEATS)
    )
    baseline_label = f"{asset_count} empty assets"
    return BenchmarkMeasurement(
        "A run with nothing changed",
        duration_secs,
        "s",
        baseline_label,
        _time_empty_assets(settings, asset_count),
        max_target=1.5,
    )


def _time_full_refresh(run_command: Callable[..., ResourceUsage], files: list[Path]) -> float:
    """Return the minimum duration of a `refresh` of every asset after loading one of `files`."""
    run_command("refresh")
    durations = []
    for path in files:
        run_command("load", path)
        durations.append(run_command("refresh").duration_secs)
    return min(durations)


def measure_full_refresh(quarter_count: int) -> list[BenchmarkMeasurement]:
    """Compare one quarter with empty assets and 0.1.0, or a longer history with one quarter."""
    from hermes_pipelines.definitions import defs

    asset_count = len(defs.resolve_asset_graph().materializable_asset_keys)
    label, durations = "A full `refresh` after one more filing", {}
    with tempfile.TemporaryDirectory() as directory:
        files = write_new_filings(Path(directory))[:_REPEATS]
        for count in sorted({1, quarter_count}):
            with inputs.create_lake(count) as settings:
                durations[count] = _time_full_refresh(partial(_run_command, settings), files)
                empty_secs = _time_empty_assets(settings, asset_count)
        if quarter_count > 1:
            label, secs = f"{label}, on {quarter_count} quarters", durations[quarter_count]
            return [BenchmarkMeasurement(label, secs, "s", "on one", durations[1], max_target=1.5)]
        with inputs.create_baseline_lake() as run_baseline:
            baseline_secs = _time_full_refresh(run_baseline, files[:1]) if run_baseline else None
    measurements = [
        BenchmarkMeasurement(
            label, durations[1], "s", f"{asset_count} empty assets", empty_secs, max_target=3
        )
    ]
    if baseline_secs:
        measurements.append(
            BenchmarkMeasurement(
                label, durations[1], "s", "0.1.0", baseline_secs, "theirs/ours", min_target=5
            )
        )
    return measurements


def _run_command(settings: Settings, *arguments: str | Path) -> ResourceUsage:
    return measure_command(["hermes-pipelines", *arguments], settings)


def run_benchmark() -> list[BenchmarkMeasurement]:
    filing_aggregates = dagster_runs.FILING_AGGREGATES
    with inputs.create_lake(1) as settings:
        one_quarter_secs = sum(
            _time_load_and_refresh(
                write_new_filings(settings.data_dir / "new")[:_REPEATS], settings, filing_aggregates
            )
        )
        unchanged = _measure_unchanged_run(settings)
    with inputs.create_lake(10) as settings:
        files = write_new_filings(settings.data_dir / "new")
        ten_quarter_secs = sum(
            _time_load_and_refresh(files[:_REPEATS], settings, filing_aggregates)
        )
        _, all_assets_secs = _time_load_and_refresh(
            files[_REPEATS : 2 * _REPEATS], settings, _ALL_ASSETS
        )
        baseline_secs = _time_empty_assets(settings, len(_ALL_ASSETS))
    return [
        unchanged,
        *measure_full_refresh(10),
        BenchmarkMeasurement(
            "One more filing to the three keys, on ten quarters",
            ten_quarter_secs,
            baseline_label="on one quarter",
            baseline_value=one_quarter_secs,
            max_target=1.25,
        ),
        BenchmarkMeasurement(
            "All aggregates and the bond model after one new filing, on ten quarters",
            all_assets_secs,
            baseline_label=f"{len(_ALL_ASSETS)} empty assets",
            baseline_value=baseline_secs,
            max_target=3,
        ),
    ]
