"""Kill or suspend `up`, its services and its stages during a triggered cycle.

The seeded series adds one kill per 40 of FAULT_KILLS, or FAULT_UP_KILLS kills if that is set.
"""

import os
import random
import time
from contextlib import ExitStack, suppress

import dagster as dg
import psutil
import pytest

from hermes_pipelines.defs import jobs, tags
from hermes_pipelines.operations import processes
from hermes_pipelines.operations.locks import acquire_concurrency_slot
from hermes_pipelines.operations.monitoring import staleness
from hermes_pipelines.operations.monitoring.health import check_health
from hermes_pipelines.operations.state.job_record import list_job_names, read_all_job_statuses
from hermes_pipelines_tests.cli_processes import (
    PROCESS_TIMEOUT_SECS,
    kill_process_tree,
    open_dagster_instance,
    start_up_command,
)
from hermes_pipelines_tests.faults import steps
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.servers import wait_until

KILL_COUNT = int(os.environ.get("FAULT_UP_KILLS", int(os.environ.get("FAULT_KILLS", 0)) // 40))
VICTIMS = ("stage", "code server", "up", "stage", "daemon", "all processes")

pytestmark = pytest.mark.extended


class UpDeployment:
    """A running `up` that starts a cycle only at start-up and on triggers."""

    def __init__(self, settings, log_path, stack):
        self.settings, self._log_path, self._stack = settings, log_path, stack
        self.instance = stack.enter_context(open_dagster_instance(settings))
        stack.callback(processes.stop_all_processes, settings)

    def start_up(self):
        self.process, *_ = self._stack.enter_context(start_up_command(self._log_path))

    def get_service(self, name):
        [process] = processes.find_running_processes(self.settings, f"service {name}")
        return process

    def find_stage_process(self, job_name=None):
        """Return the process that executes a started run, or None."""
        run_filter = dg.RunsFilter(job_name=job_name, statuses=[dg.DagsterRunStatus.STARTED])
        lock_names = tuple(
            f"{run.run_id}.lock"
            for run in self.instance.get_runs(run_filter)
            if tags.LOCKED in run.tags
        )
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if any(file.path.endswith(lock_names) for file in child.open_files()):
                    return child
        return None

    def kill_victim(self, victim):
        """Send SIGKILL to `victim`. Return False if no such process was running."""
        if victim == "stage":
            with suppress(psutil.NoSuchProcess):
                return bool(process := self.find_stage_process()) and not process.kill()
            return False
        if victim in ("code server", "daemon"):
            self.get_service(victim).kill()
            return True
        if victim == "up":
            self.process.kill()
            self.process.wait()
        else:
            kill_process_tree(self.process)
        self.start_up()
        return True

    def is_caught_up(self):
        time.sleep(0.5)
        job_statuses = read_all_job_statuses(self.settings)
        lags = staleness.compute_job_lags(self.settings, job_statuses).values()
        return (
            not any(lag.lag_secs for lag in lags)
            and not any(status.error or status.open_runs for status in job_statuses.values())
            and not jobs.CycleState(self.instance, self.settings).is_blocking_next_cycle()
        )


@pytest.fixture
def deployment(pipeline, redis, tmp_path, monkeypatch):
    monkeypatch.setenv("AGG_AGENT_INTERVAL_SECS", "999999937")
    redis.ping()  # start Redis from this process, so that it outlives `up`
    pipeline.load_filing(build_holding(1), fund=0)
    with ExitStack() as stack:
        yield UpDeployment(pipeline.settings, tmp_path / "up.log", stack)


def test_up_completes_cycle_after_killed_stage_and_suspended_daemon(deployment, redis):
    settings = deployment.settings
    deployment.start_up()
    ingest_filter = dg.RunsFilter(job_name="cycle_1_ingest", statuses=[dg.DagsterRunStatus.SUCCESS])
    wait_until(lambda: deployment.instance.get_runs(ingest_filter), PROCESS_TIMEOUT_SECS)
    with acquire_concurrency_slot(settings):  # blocks the stage at its first step
        wait_until(
            lambda: deployment.find_stage_process("cycle_2_aggregates"), PROCESS_TIMEOUT_SECS
        )
        (daemon_process := deployment.get_service("daemon")).suspend()
        deployment.find_stage_process("cycle_2_aggregates").kill()
    problems = check_health(settings, list_job_names(settings)).problems
    assert any("`service daemon` is suspended" in problem.text for problem in problems)
    wait_until(deployment.is_caught_up, PROCESS_TIMEOUT_SECS)
    assert not daemon_process.is_running()
    assert steps.read_published_totals(redis) == [1, 1]
    assert check_health(settings, list_job_names(settings)).problems == []


@pytest.mark.skipif(not KILL_COUNT, reason="FAULT_KILLS is under 40 and FAULT_UP_KILLS is not set")
def test_up_completes_triggered_cycle_after_random_kill(deployment, pipeline, redis):
    settings, rng = deployment.settings, random.Random(int(os.environ.get("FAULT_SEED", 1)))
    deployment.start_up()
    start_time = time.monotonic()
    wait_until(deployment.is_caught_up, PROCESS_TIMEOUT_SECS)
    cycle_secs = time.monotonic() - start_time
    total, fund_count, killed_count = 1, 1, 0
    while killed_count < KILL_COUNT:
        victim, value = VICTIMS[killed_count % len(VICTIMS)], rng.randrange(1, 10**6)
        pipeline.load_filing(build_holding(value), fund=fund_count)
        redis.rpush(settings.agg_agent_inbox, "cycle")
        time.sleep(rng.uniform(0, 0.8 * cycle_secs))
        while not (is_killed := deployment.kill_victim(victim)) and not deployment.is_caught_up():
            pass  # no stage is running yet
        killed_count += is_killed
        assert set(steps.read_published_totals(redis)) <= {total, total + value}, victim

        total, fund_count = total + value, fund_count + 1
        wait_until(deployment.is_caught_up, 2 * PROCESS_TIMEOUT_SECS)
        assert steps.read_published_totals(redis) == [total, total], victim
        assert steps.read_graph_total(settings) == total, victim
        assert not redis.exists(f"{settings.agg_agent_inbox}:dead"), victim
