"""Generate and cache inputs of the same size as the SEC's data sets."""

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import (
    CACHE_DIRECTORY,
    SEED,
    ResourceUsage,
    create_sample_data_directory,
    measure_command,
)
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import Settings

FULL_SIZE_SAMPLE = SampleGenerator(
    seed=SEED, fund_count=13_000, quarter_count=10, mean_positions=400
)
SEED_DIRECTORY = CACHE_DIRECTORY / f"seed-{SEED}"


def ensure_quarter_zip(age: int = 0) -> Path:
    """Return a zip of about 13,000 filings and 5 million holdings.

    `age` 0 is the newest quarter.
    """
    quarter = FULL_SIZE_SAMPLE.quarter_names[-1 - age]
    return _ensure_generated_files(quarter, "write_quarter", quarter)[0]


def ensure_large_fund_zip() -> Path:
    """Return an amendment that gives one fund of the newest quarter about 200,000 positions."""
    quarter = FULL_SIZE_SAMPLE.quarter_names[-1]
    # The generator drops about 7% of an amendment's positions.
    return _ensure_generated_files("large-fund", "write_large_amendment", quarter, 216_000)[0]


def ensure_market_files() -> list[Path]:
    return _ensure_generated_files("market", "write_market_files")


@contextmanager
def create_lake(quarter_count: int) -> Iterator[Settings]:
    """Yield a temporary data directory with the newest quarters and the market files loaded."""
    cached_lake = SEED_DIRECTORY / f"lake-{quarter_count}"
    if not cached_lake.exists():
        files = [*map(ensure_quarter_zip, range(quarter_count)), *ensure_market_files()]
        with create_sample_data_directory() as settings:
            measure_command(["hermes-pipelines", "load", *files], settings)
            shutil.copytree(settings.data_dir, cached_lake, copy_function=os.link)
    with create_sample_data_directory() as settings:
        for subdirectory in ("raw", "lake"):  # These files are immutable, so hard links are safe.
            shutil.copytree(
                cached_lake / subdirectory, settings.data_dir / subdirectory, copy_function=os.link
            )
        yield settings


@contextmanager
def create_baseline_lake() -> Iterator[Callable[..., ResourceUsage] | None]:
    """Load one quarter with release 0.1.0, and yield a function that times its commands.

    Yields None unless BENCHMARK_BASELINE names a checkout of that release, whose dependencies must
    be installed.
    """
    if not (checkout := os.environ.get("BENCHMARK_BASELINE")):
        yield None
        return
    with create_sample_data_directory() as settings:

        def run_command(*arguments: str | Path, script: Path | None = None) -> ResourceUsage:
            program = [str(script)] if script else ["-m", "hermes_pipelines"]
            command = ["python", "-P", *program, *arguments]
            return measure_command(command, settings, {"PYTHONPATH": checkout})

        run_command("load", ensure_quarter_zip(), *ensure_market_files())
        yield run_command


def _ensure_generated_files(name: str, method: str, *arguments: str | int) -> list[Path]:
    output_directory, staging_directory = SEED_DIRECTORY / name, SEED_DIRECTORY / f"{name}.part"
    if not output_directory.exists():
        staging_directory.mkdir(parents=True, exist_ok=True)
        # Generate in a subprocess: measured children would inherit this process's peak memory.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(getattr(FULL_SIZE_SAMPLE, method), staging_directory, *arguments).result()
        staging_directory.rename(output_directory)
    return sorted(output_directory.iterdir())
