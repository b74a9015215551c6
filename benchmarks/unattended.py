"""Measure the CPU and memory usage of an idle `up`."""

import time

import psutil

from benchmarks.harness import (
    BenchmarkMeasurement,
    create_sample_data_directory,
    run_in_background,
    wait_until,
)
from hermes_pipelines.operations.state.job_record import read_all_job_statuses
from hermes_pipelines_tests.servers import find_free_port

_IDLE_SECS = 30


def run_benchmark() -> list[BenchmarkMeasurement]:
    ports = ["--port", str(find_free_port()), "--api-port", str(find_free_port())]
    with (
        create_sample_data_directory() as settings,
        run_in_background(["hermes-pipelines", "up", *ports], settings) as up_process,
    ):
        wait_until(
            lambda: (
                (briefing := read_all_job_statuses(settings).get("market_briefing"))
                and briefing.last_run
            )
        )
        time.sleep(10)
        processes = [
            psutil.Process(up_process.pid),
            *psutil.Process(up_process.pid).children(recursive=True),
        ]
        initial_cpu_secs = sum(sum(process.cpu_times()[:4]) for process in processes)
        time.sleep(_IDLE_SECS)
        cpu_secs = sum(sum(process.cpu_times()[:4]) for process in processes) - initial_cpu_secs
        rss_bytes = sum(process.memory_info().rss for process in processes)
    return [
        BenchmarkMeasurement("Idle `up`: CPU", 100 * cpu_secs / _IDLE_SECS, "% of a core"),
        BenchmarkMeasurement("Idle `up`: resident memory, all processes", rss_bytes / 1e6, "MB"),
    ]
