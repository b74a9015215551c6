"""Provide timers, subprocess runners, temporary data directories and result tables.

A benchmark is a module that defines `run_benchmark() -> list[BenchmarkMeasurement]`.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Literal

import msgspec

from hermes_pipelines.settings import SAMPLE_MARKER, Settings, load_settings
from hermes_pipelines.stores import embedded_redis

PROJECT_ROOT = Path(__file__).parents[1]
SHARED_DATA_DIRECTORY = PROJECT_ROOT.parent / "shared" / "data"
CACHE_DIRECTORY = Path(os.environ.get("BENCHMARK_CACHE", PROJECT_ROOT / ".benchmarks"))
"""Generated inputs are cached here between runs."""
SEED = int(os.environ.get("BENCHMARK_SEED", "41"))


@dataclass(frozen=True)
class BenchmarkMeasurement:
    label: str
    value: float
    unit: str = "s"
    baseline_label: str = ""
    baseline_value: float | None = None
    """The peer's or lower bound's value, from the same run and in the same unit."""
    ratio: Literal["ours/theirs", "theirs/ours"] = "ours/theirs"
    max_target: float | None = None
    min_target: float | None = None
    """The targets apply to the ratio, or to `value` if there is no baseline."""

    def format_cells(self) -> list[str]:
        compared_value, baseline_cell, ratio = self.value, "", ""
        if self.baseline_value is not None:
            is_speedup = self.ratio == "theirs/ours"
            compared_value = (
                self.baseline_value / self.value if is_speedup else self.value / self.baseline_value
            )
            baseline_cell = (
                f"{self.baseline_label}: {_format_number(self.baseline_value)} {self.unit}"
            )
            ratio = f"{compared_value:.2f}x{' faster' if is_speedup else ''}"
        suffix = f" {self.unit}" if self.baseline_value is None else "x"
        target = ""
        if self.max_target is not None:
            status = _format_target_status(compared_value <= self.max_target)
            target = f"at most {self.max_target:g}{suffix}: {status}"
        if self.min_target is not None:
            status = _format_target_status(compared_value >= self.min_target)
            target = f"at least {self.min_target:g}{suffix}: {status}"
        return [
            self.label,
            f"{_format_number(self.value)} {self.unit}",
            baseline_cell,
            ratio,
            target,
        ]


def _format_number(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _format_target_status(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def format_markdown_table(measurements: Sequence[BenchmarkMeasurement]) -> str:
    lines = [["Work", "Ours", "Against", "Ratio", "Target"], ["---"] * 5]
    lines += [measurement.format_cells() for measurement in measurements]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def measure_min_secs(operation: Callable[[], object], repeats: int = 5) -> float:
    """Return the minimum duration, which is the best estimate because noise only adds time."""
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        operation()
        durations.append(time.perf_counter() - start)
    return min(durations)


def wait_until(condition: Callable[[], object], timeout_secs: float = 300) -> None:
    deadline = time.monotonic() + timeout_secs
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition was not met within {timeout_secs:g} s.")
        time.sleep(0.01)


@dataclass(frozen=True)
class ResourceUsage:
    duration_secs: float
    peak_gb: float


def measure_interleaved(
    *variants: Callable[[], ResourceUsage], repeats: int
) -> list[ResourceUsage]:
    """Return each variant's fastest run. Runs are interleaved so that noise affects all equally."""
    rounds = [[variant() for variant in variants] for _ in range(repeats)]
    return [
        min(usages, key=lambda usage: usage.duration_secs) for usages in zip(*rounds, strict=True)
    ]


def _start_process(
    arguments: Sequence[str | Path],
    settings: Settings | None,
    variables: Mapping[str, str] | None,
    output: IO[bytes] | int,
) -> subprocess.Popen[bytes]:
    """Start a program from this virtual environment, without the developer's settings."""
    setting_names = {field.encode_name for field in msgspec.structs.fields(Settings)} | {
        "DAGSTER_HOME"
    }
    env = {name: value for name, value in os.environ.items() if name not in setting_names}
    env |= {"HERMES_DATA_DIR": str(settings.data_dir)} if settings else {}
    program, *rest = arguments
    return subprocess.Popen(
        [Path(sys.executable).with_name(str(program)), *rest],
        cwd=PROJECT_ROOT,
        env=env | {"DAGSTER_DISABLE_TELEMETRY": "1"} | dict(variables or {}),
        stdout=output,
        stderr=output,
        # A shell's background job ignores SIGINT, and Dagster would then ignore SIGTERM too.
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    )


@contextmanager
def run_in_background(
    arguments: Sequence[str | Path], settings: Settings, variables: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    with _start_process(arguments, settings, variables, subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def measure_command(
    arguments: Sequence[str | Path],
    settings: Settings | None = None,
    variables: Mapping[str, str] | None = None,
) -> ResourceUsage:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = _start_process(arguments, settings, variables, output)
        _, status, rusage = os.wait4(process.pid, 0)
        duration_secs = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{arguments} failed:\n{output.read().decode()[-3000:]}")
    return ResourceUsage(
        duration_secs, rusage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    )


@contextmanager
def create_sample_data_directory() -> Iterator[Settings]:
    """Yield settings for a temporary, empty data directory that accepts sample data."""
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    data_directory = Path(tempfile.mkdtemp(dir=CACHE_DIRECTORY, prefix="data-"))
    (data_directory / SAMPLE_MARKER).touch()
    settings = load_settings({"HERMES_DATA_DIR": str(data_directory)})
    try:
        yield settings
    finally:
        embedded_redis.stop_server(settings.ensure_directory("redis"))
        shutil.rmtree(data_directory)
