"""Benchmark the cycle's aggregates stage on one and on two Celery workers, with no cache.

Each worker is pinned to its own core, in place of its own machine: unpinned, a single job already
uses every core. Requires Linux.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from redis import Redis

from benchmarks import inputs
from benchmarks.harness import (
    BenchmarkMeasurement,
    ResourceUsage,
    measure_command,
    measure_interleaved,
    run_in_background,
    wait_until,
)
from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.defs.instance import ensure_dagster_home
from hermes_pipelines.settings import SAMPLE_MARKER, Settings
from hermes_pipelines_tests.servers import run_redis_server

_STAGE_COMMAND = (
    *("dagster", "job", "execute", "-m", "hermes_pipelines.definitions"),
    *("--job", "cycle_2_aggregates"),
)
_REPEATS = 2


@contextmanager
def _start_pinned_worker(
    settings: Settings, variables: dict[str, str], core: int
) -> Iterator[None]:
    command = ["hermes-pipelines", "worker", "--concurrency", "1"]
    with run_in_background(command, settings, variables) as process:
        os.sched_setaffinity(process.pid, {core})
        yield


def _measure_stage(worker_count: int) -> ResourceUsage:
    """Time the stage on `worker_count` workers, or in the run's own process if it is 0."""
    with inputs.create_lake(1) as settings, ExitStack() as stack:
        (settings.data_dir / SAMPLE_MARKER).unlink()  # a sample directory ignores all settings
        redis_url = stack.enter_context(run_redis_server(settings.data_dir))
        redis = stack.enter_context(Redis.from_url(redis_url))
        variables = {
            "DAGSTER_HOME": str(ensure_dagster_home(settings)),
            "REDIS_URL": redis_url,
            "HERMES_EXECUTOR": "celery" if worker_count else "in_process",
            "HERMES_JOB_CONCURRENCY": str(max(worker_count, 1)),
        }
        cores = sorted(os.sched_getaffinity(0))
        for index in range(worker_count):
            stack.enter_context(_start_pinned_worker(settings, variables, cores[index]))
        wait_until(
            lambda: sum(client["cmd"] == "brpop" for client in redis.client_list()) >= worker_count
        )
        usage = measure_command(_STAGE_COMMAND, settings, variables)
        for aggregate in discover_aggregates().values():
            if not redis.exists(aggregate.key):
                raise RuntimeError(f"The stage did not publish {aggregate.key}.")
        return usage


def run_benchmark() -> list[BenchmarkMeasurement]:
    in_process, one_worker, two_workers = measure_interleaved(
        *(partial(_measure_stage, worker_count) for worker_count in range(3)), repeats=_REPEATS
    )
    return [
        BenchmarkMeasurement(
            "Aggregates and documents, two workers of one core each",
            two_workers.duration_secs,
            "s",
            "one such worker",
            one_worker.duration_secs,
            ratio="theirs/ours",
            min_target=1.5,
        ),
        BenchmarkMeasurement("The same without workers, on all cores", in_process.duration_secs),
    ]
