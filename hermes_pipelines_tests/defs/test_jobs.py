import time
from types import SimpleNamespace

import dagster as dg
import pytest
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    ScheduleInstigatorData,
)
from msgspec.structs import replace

from hermes_pipelines.defs import jobs, schedules, sensors, tags
from hermes_pipelines.ingest import inbox
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests.defs.fake_daemon import FakeDaemon
from hermes_pipelines_tests.pipeline_harness import build_holding

CYCLE_SENSOR = "cycle_sensor"


def get_job_names(runs):
    return [run.job_name for run in runs]


def start_cycle(daemon, now=0, interval_secs=3600):
    settings = replace(load_settings(), agg_agent_interval_secs=interval_secs)
    request = schedules.request_cycle_if_due(daemon.instance, settings, now)
    return daemon.launch_run(request) if isinstance(request, dg.RunRequest) else None


def finish_cycle(daemon, *runs):
    """Run the cycle to completion and return the job names launched at each tick."""
    ticks = []
    while runs:
        daemon.complete_runs(*runs)
        ticks += [get_job_names(runs)] if (runs := daemon.run_sensor_tick(CYCLE_SENSOR)) else []
    return ticks


def test_schedules_and_sensors_are_running_by_default(definitions):
    repository = definitions.get_repository_def()
    for definition in [*repository.schedule_defs, *repository.sensor_defs]:
        assert definition.default_status.value == "RUNNING", definition.name


def test_cycle_covers_every_built_in_asset_once(definitions):
    graph = definitions.resolve_asset_graph()
    covered_keys = [key for stage in jobs.CYCLE_STAGES for key in stage.assets.resolve(graph)]
    assert sorted(covered_keys) == sorted(graph.materializable_asset_keys)


def test_cycle_runs_stages_in_dependency_order(daemon):
    assert finish_cycle(daemon, start_cycle(daemon)) == [
        ["cycle_2_aggregates", "cycle_2_graph"],
        ["cycle_3_hot_queries"],
        ["cycle_4_briefing"],
    ]


def test_cycles_of_two_data_directories_on_one_instance_are_independent(
    daemon, monkeypatch, tmp_path
):
    def select_data_directory(name):
        monkeypatch.setenv("HERMES_DATA_DIR", str(tmp_path / name))

    select_data_directory("first")
    first_run = start_cycle(daemon)
    select_data_directory("second")
    second_run = start_cycle(daemon)  # in the same interval, while the first is active
    assert first_run.tags[tags.QUEUE] != second_run.tags[tags.QUEUE]
    daemon.complete_runs(first_run)
    assert daemon.run_sensor_tick(CYCLE_SENSOR) == []
    assert len(finish_cycle(daemon, second_run)) == 3
    select_data_directory("first")
    assert len(finish_cycle(daemon, *daemon.run_sensor_tick(CYCLE_SENSOR))) == 2


def test_cycle_continues_after_failed_stage(daemon):
    daemon.fail_run(start_cycle(daemon))
    aggregates, graph = daemon.run_sensor_tick(CYCLE_SENSOR)
    daemon.fail_run(graph)
    daemon.fail_run(aggregates)
    assert get_job_names(daemon.run_sensor_tick(CYCLE_SENSOR)) == ["cycle_3_hot_queries"]


def test_cycles_never_overlap_and_missed_cycles_are_coalesced(daemon):
    first_run = start_cycle(daemon, now=0)
    assert start_cycle(daemon, now=3600) is None
    daemon.complete_runs(first_run)
    assert start_cycle(daemon, now=7200) is None  # between two stages
    finish_cycle(daemon, *daemon.run_sensor_tick(CYCLE_SENSOR))
    finish_cycle(daemon, start_cycle(daemon, now=36_000))
    assert start_cycle(daemon, now=36_001) is None


@pytest.mark.parametrize("interval_secs", [7, 45, 90, 5400, 100_000])
def test_cycle_starts_once_per_interval(daemon, interval_secs):
    start_times = []
    for now in range(0, 3 * interval_secs, max(1, interval_secs // 5)):
        if run := start_cycle(daemon, now, interval_secs):
            finish_cycle(daemon, run)
            start_times.append(now)
    assert start_times == [0, interval_secs, 2 * interval_secs]


@pytest.mark.parametrize(("interval_secs", "by_schedule"), [(120, True), (45, False)])
def test_cycle_sensor_handles_intervals_that_cron_cannot(
    daemon, monkeypatch, interval_secs, by_schedule
):
    monkeypatch.setenv("AGG_AGENT_INTERVAL_SECS", str(interval_secs))
    assert len(daemon.evaluate_schedule("cycle_schedule")) == by_schedule
    assert len(daemon.evaluate_sensor(CYCLE_SENSOR)) == (not by_schedule)


@pytest.mark.parametrize(
    ("status", "secs_after_tick", "expected_count"),
    [("RUNNING", 600, 1), ("RUNNING", 30, 0), ("STOPPED", 600, 0)],
)
def test_cycle_sensor_starts_missed_cycle_once_unless_schedule_is_stopped(
    definitions, monkeypatch, status, secs_after_tick, expected_count
):
    location = RegisteredCodeLocationOrigin("hermes_pipelines")
    origin = RemoteInstigatorOrigin(
        RemoteRepositoryOrigin(location, "repository"), "cycle_schedule"
    )
    schedule_data = ScheduleInstigatorData("0 * * * *")
    now = time.time() // 3600 * 3600 + secs_after_tick
    monkeypatch.setattr(sensors, "time", SimpleNamespace(time=lambda: now))
    monkeypatch.setattr(dg.SensorEvaluationContext, "code_location_origin", location)
    with dg.instance_for_test() as instance:  # schedule state requires a persistent instance
        instance.add_instigator_state(
            InstigatorState(
                origin, InstigatorType.SCHEDULE, InstigatorStatus[status], schedule_data
            )
        )
        daemon = FakeDaemon(definitions, dg.DagsterInstance.from_ref(instance.get_ref()))
        runs = daemon.run_sensor_tick(CYCLE_SENSOR)
        assert get_job_names(runs) == ["cycle_1_ingest"] * expected_count
        assert not daemon.evaluate_sensor(CYCLE_SENSOR)


def test_cycle_refreshes_aggregates_during_long_graph_build(daemon, monkeypatch):
    monkeypatch.setattr(jobs, "_LONG_GRAPH_BUILD_SECS", -1)
    daemon.complete_runs(start_cycle(daemon))
    aggregates, graph = daemon.run_sensor_tick(CYCLE_SENSOR)
    assert aggregates.tags[tags.QUEUE] != graph.tags[tags.QUEUE]
    daemon.start_run(graph)
    daemon.complete_runs(aggregates)
    for hour in (1, 2):
        assert finish_cycle(daemon, start_cycle(daemon, now=3600 * hour)) == [
            ["cycle_2_aggregates"]
        ]
    assert finish_cycle(daemon, graph) == [
        ["cycle_2_graph"],
        ["cycle_3_hot_queries"],
        ["cycle_4_briefing"],
    ]


def test_inbox_file_starts_cycle_once_completely_written(daemon, pipeline, monkeypatch):
    monkeypatch.setattr(inbox, "MIN_FILE_AGE_SECS", 0)
    content = pipeline.write_filing(build_holding(4)).read_bytes()
    with (pipeline.settings.ensure_directory("inbox") / "dropped.xml").open(
        "wb", buffering=0
    ) as file:
        file.write(content[:100])
        assert daemon.run_sensor_tick("folder_inbox_sensor") == []
        file.write(content[100:])
    [run] = daemon.run_sensor_tick("folder_inbox_sensor")
    assert daemon.run_sensor_tick("folder_inbox_sensor") == []
    assert finish_cycle(daemon, run)[0] == ["cycle_2_aggregates", "cycle_2_graph"]


def test_sensors_request_runs_despite_invalid_setting(daemon, pipeline, redis, monkeypatch):
    monkeypatch.setattr(inbox, "MIN_FILE_AGE_SECS", 0)
    pipeline.write_filing(build_holding(4)).rename(
        pipeline.settings.ensure_directory("inbox") / "dropped.xml"
    )
    redis.rpush(pipeline.settings.agg_agent_inbox, "notional_aggregation")
    monkeypatch.setenv("AGG_AGENT_INTERVAL_SECS", "45")
    monkeypatch.setenv("AGG_AGENT_HOT_LIMIT", "many")
    for sensor in (CYCLE_SENSOR, "folder_inbox_sensor", "redis_inbox_sensor"):
        assert len(daemon.evaluate_sensor(sensor)) == 1, sensor
