import contextvars
import json

import dagster as dg
import pytest

from hermes_pipelines.defs import jobs, tags
from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines.defs.resources import build_default_resources
from hermes_pipelines.defs.sensors import watch_sensor
from hermes_pipelines.operations import triggers
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests.cli_processes import open_dagster_instance
from hermes_pipelines_tests.operations import helpers
from hermes_pipelines_tests.operations.notifier.fake_servers import run_notification_server
from hermes_pipelines_tests.servers import find_free_port

TRIGGER_SENSOR = "redis_inbox_sensor"
INBOX_KEY = "agent:aggregation_agent:inbox"


def get_asset_names(run):
    return {key.to_user_string() for key in run.asset_selection}


def read_dead_letters(redis):
    return [json.loads(dead_letter) for dead_letter in redis.lrange(f"{INBOX_KEY}:dead", 0, -1)]


@pytest.mark.parametrize(
    "message",
    [
        "notional_aggregation",
        '{"job": "notional_aggregation"}',
        ' {"job": "Notional_Aggregation", "reason": "month end"}\r\n',
        '"notional_aggregation"',
    ],
)
def test_trigger_selects_asset_and_upstream_assets(daemon, redis, message):
    redis.rpush(INBOX_KEY, message)
    [run] = daemon.run_sensor_tick(TRIGGER_SENSOR)
    assert get_asset_names(run) == {"holdings", "notional_aggregation"}


@pytest.mark.parametrize("message", ["top_funds", '{"hot_query": "top_funds"}'])
def test_hot_query_trigger_selects_only_hot_queries_asset(daemon, redis, message):
    redis.hset("stats:query_to_cypher", "top_funds", "MATCH (f:Fund) RETURN f.name")
    redis.rpush(INBOX_KEY, message)
    [run] = daemon.run_sensor_tick(TRIGGER_SENSOR)
    assert (get_asset_names(run), run.tags[tags.HOT_QUERY]) == ({"hot_queries"}, "top_funds")


def test_trigger_run_tags_name_request_sender_and_reason(daemon, redis):
    redis.rpush(INBOX_KEY, '{"job": "holdings", "sender": "desk", "reason": "late filing"}')
    [run] = daemon.run_sensor_tick(TRIGGER_SENSOR)
    tag_values = [run.tags[tag] for tag in (tags.REQUESTED, tags.SENDER, tags.REASON)]
    assert tag_values == ["holdings", "desk", "late filing"]


def test_empty_object_trigger_starts_full_cycle(daemon, redis):
    redis.rpush(INBOX_KEY, "{}")
    [run] = daemon.run_sensor_tick(TRIGGER_SENSOR)
    assert run.job_name == jobs.INGEST_STAGE.job_name


def test_trigger_sensor_reads_configured_inbox_key(daemon, redis, monkeypatch):
    monkeypatch.setenv("AGG_AGENT_INBOX", "elsewhere")
    redis.rpush(INBOX_KEY, "asset_holdings_trend")
    redis.rpush("elsewhere", "notional_aggregation")
    [run] = daemon.run_sensor_tick(TRIGGER_SENSOR)
    assert "notional_aggregation" in get_asset_names(run)


def test_triggers_run_oldest_first_in_separate_queue(daemon, redis):
    redis.rpush(INBOX_KEY, "world_pe_aggregation", "asset_holdings_trend")
    first, second = daemon.run_sensor_tick(TRIGGER_SENSOR)
    assert "world_pe_aggregation" in get_asset_names(first)
    assert "asset_holdings_trend" in get_asset_names(second)
    assert first.tags[tags.QUEUE].split()[0] not in {stage.queue for stage in jobs.CYCLE_STAGES}


def test_trigger_survives_daemon_crash_before_launch(daemon, redis):
    redis.rpush(INBOX_KEY, "notional_aggregation")
    [lost_request] = daemon.evaluate_sensor(TRIGGER_SENSOR)
    [repeated_request] = daemon.evaluate_sensor(TRIGGER_SENSOR)
    assert repeated_request.run_key == lost_request.run_key


def test_trigger_runs_once_and_is_removed_from_redis(daemon, redis):
    redis.rpush(INBOX_KEY, "notional_aggregation")
    [run] = daemon.run_sensor_tick(TRIGGER_SENSOR)
    assert daemon.evaluate_sensor(TRIGGER_SENSOR) == []
    daemon.complete_runs(run)
    assert daemon.evaluate_sensor(TRIGGER_SENSOR) == []
    assert redis.keys(f"{INBOX_KEY}*") == []


def test_trigger_with_killed_runs_is_attempted_at_most_three_times(daemon, redis):
    redis.rpush(INBOX_KEY, "notional_aggregation")
    for _ in range(3):
        [run] = daemon.run_sensor_tick(TRIGGER_SENSOR)
        daemon.kill_run(run)
    assert daemon.run_sensor_tick(TRIGGER_SENSOR) == []
    assert "interrupted 3 times" in read_dead_letters(redis)[0]["reason"]


def test_trigger_is_not_retried_after_step_failure(daemon, redis):
    redis.rpush(INBOX_KEY, "notional_aggregation")
    daemon.fail_run(*daemon.run_sensor_tick(TRIGGER_SENSOR))
    assert daemon.run_sensor_tick(TRIGGER_SENSOR) == []


def test_equal_triggers_are_coalesced_until_run_starts(daemon, redis):
    redis.rpush(INBOX_KEY, "notional_aggregation", '{"job": "notional_aggregation"}')
    [run] = daemon.run_sensor_tick(TRIGGER_SENSOR)
    redis.rpush(INBOX_KEY, "notional_aggregation")
    assert daemon.run_sensor_tick(TRIGGER_SENSOR) == []
    daemon.start_run(run)
    redis.rpush(INBOX_KEY, "notional_aggregation")
    [second] = daemon.run_sensor_tick(TRIGGER_SENSOR)
    daemon.complete_runs(run, second)
    redis.rpush(INBOX_KEY, "notional_aggregation")
    assert len(daemon.run_sensor_tick(TRIGGER_SENSOR)) == 1


def test_invalid_triggers_are_dead_lettered_without_blocking_queue(daemon, redis):
    expected_reasons = {
        b"\xff\xfe": "cannot be parsed",
        b'{"job": ': "cannot be parsed",
        b'{"job": 7}': "cannot be parsed",
        b"[" * 4000: "cannot be parsed",
        b"x" * 5000: "longer than 4096",
        b"no_such_job": "The jobs are: cycle, asset_holdings_trend",
        b'{"hot_query": "unheard_of"}': "no hot query called 'unheard_of'",
        b'{"jbo": "notional_aggregation"}': "must name either",
    }
    redis.rpush(INBOX_KEY, *expected_reasons, "notional_aggregation")
    assert len(daemon.run_sensor_tick(TRIGGER_SENSOR)) == 1
    for dead_letter, expected_reason in zip(
        read_dead_letters(redis), expected_reasons.values(), strict=True
    ):
        assert expected_reason in dead_letter["reason"]


def test_dead_letter_queue_retains_newest_messages(daemon, redis, monkeypatch):
    monkeypatch.setattr(triggers, "MAX_DEAD_LETTERS", 3)
    redis.rpush(INBOX_KEY, *(f"junk{number}" for number in range(10)))
    daemon.run_sensor_tick(TRIGGER_SENSOR)
    assert [dead_letter["message"] for dead_letter in read_dead_letters(redis)] == [
        "junk7",
        "junk8",
        "junk9",
    ]


def test_trigger_sensor_tolerates_redis_outage(daemon, monkeypatch):
    monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{find_free_port()}")
    assert daemon.run_sensor_tick(TRIGGER_SENSOR) == []


def test_trigger_sensor_tolerates_inbox_key_of_wrong_type(daemon, redis):
    redis.set(INBOX_KEY, "notional_aggregation")
    assert daemon.run_sensor_tick(TRIGGER_SENSOR) == []


def run_watch_sensor():
    return contextvars.copy_context().run(evaluate_watch_sensor)


def evaluate_watch_sensor():
    with dg.build_sensor_context(
        definitions=build_definitions(), resources=build_default_resources()
    ) as context:
        return watch_sensor.evaluate_tick(context).skip_message


def test_watch_sensor_is_running_by_default():
    sensor = build_definitions().resolve_sensor_def("watch_sensor")
    assert sensor.default_status == dg.DefaultSensorStatus.RUNNING


def test_watch_sensor_registers_agent_with_heartbeat_longer_than_tick(redis):
    run_watch_sensor()
    assert redis.hget("registry:agent:aggregation_agent", "state") == b"idle"
    assert redis.ttl("agent:aggregation_agent:heartbeat") > watch_sensor.minimum_interval_seconds


def test_watch_sensor_closes_killed_run_and_alerts_once(settings, redis):
    process = helpers.start_script("with run_step(settings): os.kill(os.getpid(), signal.SIGKILL)")
    assert process.wait() == -9
    assert "running" in helpers.get_state_path(settings).read_text()
    run_watch_sensor()
    run_watch_sensor()
    assert "**Status**: failed" in helpers.get_state_path(settings).read_text()
    assert helpers.list_notifications(settings) == [("alert", "failed (killed)")]
    assert redis.hget("registry:agent:aggregation_agent", "state") == b"failed"


def test_watch_sensor_flushes_outbox_despite_redis_outage_and_invalid_setting(monkeypatch):
    with run_notification_server() as services:
        monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{find_free_port()}")
        monkeypatch.setenv("HERMES_NOTIFY_URLS", services.urls["feishu"])
        services.scripted_responses = [(503, "", {})]
        helpers.run_successful_job(load_settings())
        monkeypatch.setenv("AGG_AGENT_HOT_LIMIT", "many")
        helpers.advance_clock(monkeypatch, 16)
        assert "cannot be reached" in run_watch_sensor()
    assert len(services.feishu_messages) == 1


def test_watch_sensor_writes_no_file_when_idle(settings):
    def get_modification_times():
        paths = [*settings.data_dir.glob("state/*"), helpers.get_state_path(settings)]
        return [path.stat().st_mtime_ns for path in paths]

    helpers.run_successful_job(settings)
    before = get_modification_times()
    run_watch_sensor()
    assert get_modification_times() == before


def test_dagster_instance_opens_despite_invalid_setting(settings, monkeypatch):
    monkeypatch.setenv("AGG_AGENT_HOT_LIMIT", "many")
    with open_dagster_instance(settings) as instance:
        assert instance.get_runs() == []
