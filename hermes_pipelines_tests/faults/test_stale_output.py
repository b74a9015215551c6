"""The staleness invariant, and the detection of sensors that have stopped."""

import os
import random
import time

import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.operations import approval, processes
from hermes_pipelines.operations.monitoring import cycle_alerts, sensor_ticks
from hermes_pipelines.operations.state.job_record import read_all_job_statuses
from hermes_pipelines_tests.operations import helpers
from hermes_pipelines_tests.operations.monitoring.test_metrics import scrape_metrics
from hermes_pipelines_tests.pipeline_harness import build_holding

HOUR_SECS = 3600


def run_job(settings, job_name="job", status="published", upstream_jobs=(), error=None):
    with helpers.run_step(settings, job_name, upstream_jobs=upstream_jobs) as attempt:
        if error:
            raise error
        if not attempt.is_paused:
            attempt.finish_run(status, "")


def list_cycle_notifications(settings):
    cycle_alerts.send_cycle_alert_changes(settings)
    messages = helpers.read_messages(settings)
    return [(item["kind"], item["title"]) for item in messages if item["title"].startswith("cycle")]


def test_stale_job_fails_status_sets_metric_and_alerts_once(pipeline, settings, cli, monkeypatch):
    pipeline.load_filing(build_holding(1))
    run_job(settings)
    helpers.advance_clock(monkeypatch, 50 * HOUR_SECS)
    pipeline.load_filing(build_holding(2), fund=2)
    helpers.advance_clock(monkeypatch, 1.9 * HOUR_SECS)
    assert (cli("status").exit_code, list_cycle_notifications(settings)) == (0, [])

    pipeline.load_filing(build_holding(3), fund=3)  # a further change does not postpone the alert
    helpers.advance_clock(monkeypatch, 0.2 * HOUR_SECS)
    status, samples = cli("status"), scrape_metrics(settings)
    assert status.exit_code == 1 and "job: stale output" in status.output
    assert samples["job_stale", "job"] == 1
    assert samples["job_lag_seconds", "job"] == pytest.approx(2.1 * HOUR_SECS, abs=120)
    for _ in range(2):
        assert list_cycle_notifications(settings) == [("alert", "cycle: stale output")]

    run_job(settings, status="unchanged")
    assert (cli("status").exit_code, scrape_metrics(settings)["job_stale", "job"]) == (0, 0)
    assert [kind for kind, _ in list_cycle_notifications(settings)] == ["alert", "recovery"]


@pytest.mark.parametrize("seed", range(3))
def test_find_stale_jobs_matches_model_over_random_history(pipeline, settings, monkeypatch, seed):
    rng, hour = random.Random(seed), 0
    missed_hours = {"first": [], "second": []}
    for job_name in missed_hours:
        run_job(settings, job_name)
    for number in range(25):
        action = rng.choice(["load", "wait", "wait", "succeed", "fail"])
        job_name = rng.choice(list(missed_hours))
        if action == "load":
            pipeline.load_filing(build_holding(1), fund=number + 1)
            for hours in missed_hours.values():
                hours.append(hour)
        elif action == "wait":
            helpers.advance_clock(monkeypatch, 1.1 * HOUR_SECS)
            hour += 1.1
        elif action == "succeed":
            run_job(settings, job_name)
            missed_hours[job_name].clear()
        else:
            run_job(settings, job_name, error=InvalidDataError("Invalid."))
        expected = [name for name, hours in missed_hours.items() if hours and hour - hours[0] > 2]
        assert cycle_alerts.find_stale_jobs(settings) == expected


def test_job_is_stale_if_lake_changed_during_its_run(pipeline, settings, monkeypatch):
    with helpers.run_step(settings, upstream_jobs=()) as attempt:
        pipeline.load_filing(build_holding(1))
        attempt.finish_run("published", "")
    helpers.advance_clock(monkeypatch, 3 * HOUR_SECS)
    assert cycle_alerts.find_stale_jobs(settings) == ["job"]


def test_job_is_stale_if_it_ran_before_its_upstream_job(pipeline, settings, monkeypatch):
    run_job(settings, "graph")
    pipeline.load_filing(build_holding(1))
    run_job(settings, "hot", upstream_jobs=["graph"])
    run_job(settings, "graph")
    helpers.advance_clock(monkeypatch, 3 * HOUR_SECS)
    assert cycle_alerts.find_stale_jobs(settings) == ["hot"]


@pytest.mark.parametrize("edit", [("idle", "paused"), ("L3", "L1")])
def test_withheld_job_is_not_stale_until_two_cycles_after(pipeline, settings, monkeypatch, edit):
    run_job(settings)
    helpers.edit_state(settings, *edit)
    pipeline.load_filing(build_holding(1))
    helpers.advance_clock(monkeypatch, 9 * HOUR_SECS)
    run_job(settings, status="reported")
    run_job(settings, "downstream", upstream_jobs=["job"])
    assert cycle_alerts.find_stale_jobs(settings) == []
    approval.resume_job(settings, "job")
    approval.set_autonomy_level(settings, "job", "L3")
    assert cycle_alerts.find_stale_jobs(settings) == []
    helpers.advance_clock(monkeypatch, 3 * HOUR_SECS)
    assert cycle_alerts.find_stale_jobs(settings) == ["job"]


def test_cycle_job_that_never_ran_is_stale(pipeline, settings, daemon, cli, monkeypatch):
    pipeline.load_filing(build_holding(1))
    helpers.advance_clock(monkeypatch, 3 * HOUR_SECS)
    assert "cycle: stale output" in cli("status").output
    daemon.run_sensor_tick("watch_sensor")
    stale_jobs = cycle_alerts.find_stale_jobs(settings)
    assert {"notional_aggregation", "hot_queries", "market_briefing"} <= set(stale_jobs)
    assert "ingest" not in stale_jobs
    assert helpers.list_notifications(settings) == [("alert", "stale output")]


@pytest.mark.extended
def test_refresh_catches_up_every_cycle_job(pipeline, settings, daemon, cli, monkeypatch):
    daemon.run_sensor_tick("watch_sensor")
    pipeline.load_filing(build_holding(1))
    assert cli("refresh").exit_code == 0
    helpers.advance_clock(monkeypatch, 3 * HOUR_SECS)
    assert cycle_alerts.find_stale_jobs(settings) == []
    pipeline.load_filing(build_holding(2), fund=2)
    helpers.advance_clock(monkeypatch, 3 * HOUR_SECS)
    expected_jobs = sorted(read_all_job_statuses(settings).keys() - {"ingest"})
    assert cycle_alerts.find_stale_jobs(settings) == expected_jobs


def age_files(age_secs, *paths):
    for path in paths:
        os.utime(path, (time.time() - age_secs,) * 2)


def record_ticks(settings, sensor_names=tuple(sensor_ticks.TICK_TIMEOUTS_SECS)):
    for sensor_name in sensor_names:
        sensor_ticks.record_tick(settings, sensor_name)


@pytest.mark.parametrize("stopped_name", sensor_ticks.TICK_TIMEOUTS_SECS)
def test_status_reports_switched_off_sensor(settings, cli, stopped_name):
    record_ticks(settings)
    for _ in range(3):
        for path in (settings.data_dir / "monitoring").glob("*.tick"):
            age_files(time.time() - path.stat().st_mtime + 60, path)
        record_ticks(settings, sensor_ticks.TICK_TIMEOUTS_SECS.keys() - {stopped_name})
    status = cli("status")
    assert status.exit_code == 1 and f"No recent tick from {stopped_name}." in status.output
    assert scrape_metrics(settings)["sensor_silent", stopped_name] == 1
    assert list_cycle_notifications(settings) == [("alert", "cycle: silent sensor")]


def test_find_silent_sensors_ignores_daemon_that_was_stopped_and_started(settings):
    record_ticks(settings)
    age_files(HOUR_SECS, *(settings.data_dir / "monitoring").glob("*.tick"))
    assert sensor_ticks.find_silent_sensors(settings) == []
    record_ticks(settings, ["cycle_sensor"])
    assert sensor_ticks.find_silent_sensors(settings) == []


def test_find_silent_sensors_reports_hung_daemon_under_up(settings):
    (marker_path := processes.get_supervisor_marker_path(settings)).touch()
    with processes.register_process(settings, "up"):
        assert sensor_ticks.find_silent_sensors(settings) == []
        age_files(200, marker_path)
        assert len(sensor_ticks.find_silent_sensors(settings)) == 3
