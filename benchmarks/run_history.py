"""Benchmark a run with nothing changed on our pooled SQLite storage and on Dagster's default."""

from functools import partial

from benchmarks.harness import (
    BenchmarkMeasurement,
    create_sample_data_directory,
    measure_command,
    measure_interleaved,
)
from hermes_pipelines.defs.instance import ensure_dagster_home

_MATERIALIZE_COMMAND = (
    *("dagster", "asset", "materialize", "-m", "hermes_pipelines.definitions"),
    *("--select", "*"),
)


def run_benchmark() -> list[BenchmarkMeasurement]:
    with create_sample_data_directory() as settings:
        measure_command(["hermes-pipelines", "demo", "--no-ui"], settings)
        homes = [ensure_dagster_home(settings), settings.ensure_directory("stock")]
        pooled, stock = measure_interleaved(
            *(
                partial(
                    measure_command, _MATERIALIZE_COMMAND, settings, {"DAGSTER_HOME": str(home)}
                )
                for home in homes
            ),
            repeats=4,
        )
    return [
        BenchmarkMeasurement(
            "A run with nothing changed, on `StorageFromSettings`",
            pooled.duration_secs,
            "s",
            "Dagster's default SQLite storage",
            stock.duration_secs,
            ratio="theirs/ours",
        )
    ]
