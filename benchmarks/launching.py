"""Benchmark the latency from launch to updated key, per launch method and lake size."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import httpx
from dagster_graphql import DagsterGraphQLClient
from redis import Redis

from benchmarks import dagster_runs
from benchmarks.harness import BenchmarkMeasurement, measure_command, run_in_background, wait_until
from benchmarks.increments import create_lake_with_filing
from hermes_pipelines.defs.instance import ensure_dagster_home
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.servers import find_free_port, is_listening

_ASSET = "notional_aggregation"
_KEY = f"pre_agg:{_ASSET}"
_REPEATS = 4


def _time_until_key_changes(redis: Redis, key: str, launch: Callable[[], object]) -> float:
    initial_value, start = redis.get(key), time.perf_counter()
    launch()
    wait_until(lambda: redis.get(key) != initial_value)
    return time.perf_counter() - start


def _time_sensor_launch(redis: Redis, inbox: str, job_name: str, key: str) -> float:
    wait_until(lambda: not redis.exists(f"{inbox}:processing"))
    redis.rpush(inbox, "no such job")  # Synchronize: the timed push follows a sensor tick.
    wait_until(lambda: not redis.exists(inbox))
    return _time_until_key_changes(redis, key, partial(redis.rpush, inbox, job_name))


def _time_ui_launch(redis: Redis, port: int, asset: str, key: str) -> float:
    time.sleep(2)  # Let the previous run's process exit.
    client = DagsterGraphQLClient("127.0.0.1", port_number=port)
    launch = partial(client.submit_job_execution, "__ASSET_JOB", asset_selection=[asset])
    return _time_until_key_changes(redis, key, launch)


def _measure_launch_methods(
    settings: Settings, size: str, files: Iterator[Path]
) -> Iterator[BenchmarkMeasurement]:
    def time_after_load(time_launch: Callable[[], float]) -> float:
        loads = (["hermes-pipelines", "load", next(files)] for _ in range(_REPEATS))
        return min(measure_command(load, settings) and time_launch() for load in loads)

    def measure_method(
        method: str, time_asset: Callable[[], float], time_baseline: Callable[[], float]
    ) -> BenchmarkMeasurement:
        baseline_secs = min(time_baseline() for _ in range(_REPEATS))
        return BenchmarkMeasurement(
            f"{method}, {size}", time_after_load(time_asset), "s", "an empty asset", baseline_secs
        )

    def time_empty_asset() -> float:
        return dagster_runs.materialize_empty_assets(settings, 1).duration_secs

    refresh = ["hermes-pipelines", "refresh", _ASSET]
    measure_command(refresh, settings)
    yield measure_method(
        "`refresh`", lambda: measure_command(refresh, settings).duration_secs, time_empty_asset
    )
    yield measure_method(
        "Dagster's CLI",
        lambda: dagster_runs.materialize_assets(settings, [_ASSET]).duration_secs,
        time_empty_asset,
    )

    port, environment = find_free_port(), {"DAGSTER_HOME": str(ensure_dagster_home(settings))}
    dev_command = ["dagster", "dev", "-m", "benchmarks.peers.empty_trigger", "--port", str(port)]
    with run_in_background(dev_command, settings, environment), connect_redis(settings) as redis:
        wait_until(lambda: is_listening(port))
        httpx.get(f"http://127.0.0.1:{port}/server_info", timeout=60)
        time_push, time_ui = (
            partial(_time_sensor_launch, redis, settings.agg_agent_inbox),
            partial(_time_ui_launch, redis, port),
        )
        sensor = measure_method(
            "Inbox push", partial(time_push, _ASSET, _KEY), partial(time_push, "empty", "empty")
        )
        yield sensor
        overhead_secs = sensor.value - (sensor.baseline_value or 0)
        yield BenchmarkMeasurement(
            f"Inbox push, {size}: beyond the empty asset", overhead_secs, max_target=1
        )
        yield measure_method(
            "Launch in the UI", partial(time_ui, _ASSET, _KEY), partial(time_ui, "empty", "empty")
        )


def run_benchmark() -> list[BenchmarkMeasurement]:
    measurements: list[BenchmarkMeasurement] = []
    for size, quarter_count in {"a few filings": 0, "one quarter": 1, "ten quarters": 10}.items():
        with create_lake_with_filing(quarter_count) as (settings, remaining_filings):
            measurements += _measure_launch_methods(settings, size, iter(remaining_filings))
    return measurements
