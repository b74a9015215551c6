"""Runs that are killed, fail to launch or lose their process, on Dagster's default launcher."""

import subprocess
import sys

import dagster as dg
import pytest
from dagster._core.test_utils import create_run_for_test

from hermes_pipelines.defs import jobs, tags
from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines.operations.state.job_record import read_all_job_statuses
from hermes_pipelines_tests.defs.fake_daemon import FakeDaemon, RunStatus
from hermes_pipelines_tests.defs.test_jobs import CYCLE_SENSOR, get_job_names, start_cycle
from hermes_pipelines_tests.operations import helpers

HOLD_LOCK_SCRIPT = """
import sys
from hermes_pipelines.operations import locks
from hermes_pipelines.settings import load_settings
print(locks.acquire_dagster_run_lock(load_settings(), sys.argv[1]), flush=True)
input()
"""


def get_run_status(daemon, run):
    return daemon.instance.get_run_by_id(run.run_id).status


def test_cycle_sensor_repeats_killed_stage_of_triggered_cycle(daemon, settings, redis):
    redis.rpush(settings.agg_agent_inbox, "cycle")
    daemon.complete_runs(*daemon.run_sensor_tick("redis_inbox_sensor"))
    aggregates, graph = daemon.run_sensor_tick(CYCLE_SENSOR)
    daemon.complete_runs(graph)
    daemon.complete_runs(*daemon.run_sensor_tick(CYCLE_SENSOR))
    daemon.start_step(aggregates)
    daemon.kill_run(aggregates)
    [retry] = daemon.run_sensor_tick(CYCLE_SENSOR)
    assert retry.job_name == "cycle_2_aggregates"
    assert daemon.run_sensor_tick(CYCLE_SENSOR) == []
    daemon.complete_runs(retry)
    assert get_job_names(daemon.run_sensor_tick(CYCLE_SENSOR)) == ["cycle_4_briefing"]


def test_cycle_sensor_counts_launch_failures_and_continues_after_three(daemon, settings):
    runs = [start_cycle(daemon)]
    for _ in range(3):
        assert get_job_names(runs) == ["cycle_1_ingest"]
        daemon.kill_run(*runs)
        runs = daemon.run_sensor_tick(CYCLE_SENSOR)
    assert get_job_names(runs) == ["cycle_2_aggregates", "cycle_2_graph"]
    assert helpers.read_record(settings, "ingest").job_status.failure_count == 3
    assert helpers.list_notifications(settings) == [("alert", "failed (killed)")]


def test_launch_failure_fails_each_job_of_run_with_one_alert(daemon, settings):
    daemon.complete_runs(start_cycle(daemon))
    aggregates, _ = daemon.run_sensor_tick(CYCLE_SENSOR)
    daemon.kill_run(aggregates)
    daemon.run_sensor_tick(CYCLE_SENSOR)
    daemon.run_sensor_tick("watch_sensor")
    job_statuses = read_all_job_statuses(settings)
    assert {"notional_aggregation", "fund_documents"} <= job_statuses.keys()
    assert "holdings_graph" not in job_statuses
    assert {job_status.failure_count for job_status in job_statuses.values()} == {1}
    [alert] = helpers.read_messages(settings)
    assert aggregates.run_id in alert["text"]


def test_launch_failure_does_not_override_later_success(daemon, settings):
    daemon.kill_run(start_cycle(daemon))
    helpers.run_successful_job(settings, job_name="ingest")
    daemon.run_sensor_tick(CYCLE_SENSOR)
    job_status = helpers.read_record(settings, "ingest").job_status
    assert (job_status.failure_count, job_status.error) == (1, None)


def test_cycle_sensor_does_not_repeat_cancelled_stage(daemon):
    daemon.instance.report_run_canceled(start_cycle(daemon))
    assert "cycle_1_ingest" not in get_job_names(daemon.run_sensor_tick(CYCLE_SENSOR))


def test_cycle_sensor_repeats_killed_scheduled_run_of_user_job(settings):
    (settings.ensure_directory("jobs") / "weekly.yaml").write_text("not: valid")
    daemon = FakeDaemon(build_definitions())
    request = dg.RunRequest(
        job_name=jobs.triggered_job.name,
        asset_selection=[dg.AssetKey("weekly")],
        tags=tags.build_daemon_run_tags("weekly"),
    )
    daemon.kill_run(daemon.launch_run(request))
    [retry] = daemon.run_sensor_tick(CYCLE_SENSOR)
    assert retry.asset_selection == {dg.AssetKey("weekly")}
    assert retry.tags[tags.QUEUE].split()[0] == "weekly"
    assert daemon.evaluate_sensor(CYCLE_SENSOR) == []
    daemon.instance.dispose()


def test_cycle_sensor_ends_run_when_its_process_dies(daemon):
    daemon.start_run(run := start_cycle(daemon))
    daemon.instance.add_run_tags(run.run_id, {tags.LOCKED: "true"})
    command = [sys.executable, "-c", HOLD_LOCK_SCRIPT, run.run_id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"True\n"
        assert daemon.run_sensor_tick(CYCLE_SENSOR) == []
        process.kill()
    assert get_job_names(daemon.run_sensor_tick(CYCLE_SENSOR)) == ["cycle_1_ingest"]
    assert get_run_status(daemon, run) == RunStatus.FAILURE


@pytest.mark.parametrize("is_started", [False, True])
def test_cycle_sensor_ends_run_that_no_process_executes(daemon, monkeypatch, is_started):
    run = start_cycle(daemon)
    if is_started:
        daemon.start_run(run)
    assert daemon.run_sensor_tick(CYCLE_SENSOR) == []
    helpers.advance_clock(monkeypatch, 181)
    assert get_job_names(daemon.run_sensor_tick(CYCLE_SENSOR)) == ["cycle_1_ingest"]
    assert get_run_status(daemon, run) == RunStatus.FAILURE


@pytest.mark.parametrize("run_tags", [{}, {tags.LOCKED: "true", tags.DATA_DIRECTORY: "other"}])
def test_cycle_sensor_ignores_run_of_other_project(daemon, monkeypatch, run_tags):
    daemon.start_run(run := create_run_for_test(daemon.instance, tags=run_tags))
    helpers.advance_clock(monkeypatch, 3600)
    daemon.run_sensor_tick(CYCLE_SENSOR)
    assert get_run_status(daemon, run) == RunStatus.STARTED
