"""Load the demo data, about 100,000 holdings, for benchmarks that do not measure scale."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.harness import SEED, create_sample_data_directory, measure_command
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import Settings

SMALL_SAMPLE = SampleGenerator(seed=SEED)


@contextmanager
def create_small_market(*assets: str, skipped_quarters: int = 0) -> Iterator[Settings]:
    """Yield a data directory with `assets` built from all but the newest `skipped_quarters`."""
    with create_sample_data_directory() as settings:
        names = SMALL_SAMPLE.quarter_names
        for quarter in names[: len(names) - skipped_quarters]:
            SMALL_SAMPLE.write_quarter(settings.ensure_directory("files"), quarter)
        SMALL_SAMPLE.write_market_files(settings.ensure_directory("files"))
        measure_command(["hermes-pipelines", "load", settings.ensure_directory("files")], settings)
        measure_command(["hermes-pipelines", "refresh", *assets], settings)
        yield settings
