"""Benchmark bond model training on 5 million holdings per quarter, and incremental ranking."""

from benchmarks import inputs
from benchmarks.harness import BenchmarkMeasurement, measure_command
from benchmarks.increments import write_new_filings
from hermes_pipelines.analytics.aggregates.bond_risk import AGGREGATE, MODEL_ASSET
from hermes_pipelines.settings import Settings

_TRAIN_COMMAND = ("hermes-pipelines", "refresh", MODEL_ASSET)
_INCREMENT_LABEL = "One more filing to the bond ranking, on ten quarters"


def _time_incremental_refresh(settings: Settings) -> float:
    measure_command(["hermes-pipelines", "refresh", AGGREGATE.name], settings)
    durations = []
    for path in write_new_filings(settings.data_dir / "new")[:2]:
        measure_command(["hermes-pipelines", "load", path], settings)
        durations.append(
            measure_command(["hermes-pipelines", "refresh", AGGREGATE.name], settings).duration_secs
        )
    return min(durations)


def run_benchmark() -> list[BenchmarkMeasurement]:
    with inputs.create_lake(10) as eight_quarters, inputs.create_lake(10) as ten_quarters:
        for age in (8, 9):
            measure_command(
                ["hermes-pipelines", "unload", inputs.ensure_quarter_zip(age).name], eight_quarters
            )
        initial_training = measure_command(_TRAIN_COMMAND, eight_quarters)
        (eight_quarters.ensure_directory("lake") / "partials").rename(
            ten_quarters.ensure_directory("lake") / "partials"
        )
        retraining = measure_command(_TRAIN_COMMAND, ten_quarters)
        ten_quarter_secs = _time_incremental_refresh(ten_quarters)
    with inputs.create_lake(1) as one_quarter:
        one_quarter_secs = _time_incremental_refresh(one_quarter)
    return [
        BenchmarkMeasurement(
            "Training the bond model on eight quarters", initial_training.duration_secs
        ),
        BenchmarkMeasurement("Its peak memory", initial_training.peak_gb, "GB", max_target=2),
        BenchmarkMeasurement("Training again with two more quarters", retraining.duration_secs),
        BenchmarkMeasurement(
            _INCREMENT_LABEL,
            ten_quarter_secs,
            baseline_label="on one quarter",
            baseline_value=one_quarter_secs,
            max_target=1.25,
        ),
    ]
