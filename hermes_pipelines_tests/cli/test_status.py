"""The `status` command, and the commands that control a job."""

import json
import shutil

import jsonschema
import pytest

from hermes_pipelines.errors import AuthenticationError, FatalError, InvalidDataError
from hermes_pipelines.ingest import READER_VERSION, inbox, loader
from hermes_pipelines.operations.triggers import TriggerQueue
from hermes_pipelines_tests.operations import helpers
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.servers import find_free_port

JOB_NAME, REDIS_KEY = "notional_aggregation", "pre_agg:notional_aggregation"


def test_status_fits_one_screen_and_exits_0_when_healthy(cli, pipeline):
    pipeline.load_filing(build_holding(100))
    pipeline.refresh_aggregate()
    for number in range(12):
        helpers.run_successful_job(pipeline.settings, job_name=f"municipal_debt_summary{number}")
    result = cli("status")
    lines = result.output.splitlines()
    assert (result.exit_code, lines[-1]) == (0, "No action required.")
    assert REDIS_KEY in result.output and len(lines) <= 24 and max(map(len, lines)) <= 80


def test_status_reports_tie_until_one_file_is_unloaded(cli, pipeline):
    first = pipeline.load_filing(build_holding(100))
    second = pipeline.write_filing(build_holding(200))
    [report] = loader.load_files([second], pipeline.settings, replace_tied=True)
    raw_directory = pipeline.settings.ensure_directory("raw")
    shutil.move(raw_directory / "unloaded" / report.replaced[0].id, raw_directory)
    loader.reconcile_lake(pipeline.settings)
    result = cli("status")
    assert result.exit_code == 1 and first.name in result.output and second.name in result.output
    loader.unload_sources(first.name, pipeline.settings)
    assert second.name not in cli("status").output


def test_status_reports_file_that_newer_reader_rejects(cli, pipeline, monkeypatch):
    def reject_filing(*_):
        raise InvalidDataError("it is invalid")

    path = pipeline.load_filing(build_holding(100))
    monkeypatch.setattr(loader, "READER_VERSION", READER_VERSION + 1)
    monkeypatch.setattr("hermes_pipelines.ingest.nport.xml.read_xml_filing", reject_filing)
    loader.reconcile_lake(pipeline.settings)
    result = cli("status")
    assert result.exit_code == 1 and path.name in result.output
    assert "Its earlier rows are still used" in result.output


def test_status_reports_shared_error_once(cli, settings):
    for job_name in "ab":
        helpers.run_failing_job(
            settings, AuthenticationError("Check \x1b[31mthe password."), job_name
        )
    result = cli("status")
    assert result.exit_code == 1 and "\x1b" not in result.output
    assert result.output.count("failed (authentication)") == 1 and "- a, b: " in result.output


@pytest.mark.parametrize(
    ("name", "value", "expected_message"),
    [
        ("REDIS_URL", "redis://127.0.0.1:{port}", "cannot be reached"),
        ("AGG_AGENT_HOT_LIMIT", "many", "AGG_AGENT_HOT_LIMIT is not valid"),
        ("HERMES_NOTIFY_URLS", "tgram://nochat", "URL 1 of HERMES_NOTIFY_URLS"),
    ],
)
def test_status_exits_1_on_service_or_settings_error(
    cli, monkeypatch, name, value, expected_message
):
    monkeypatch.setenv(name, value.format(port=find_free_port()))
    result = cli("status")
    assert result.exit_code == 1 and expected_message in result.output


def test_status_exits_1_on_missing_key(cli, pipeline, redis):
    pipeline.load_filing(build_holding(100))
    pipeline.refresh_aggregate()
    redis.delete(REDIS_KEY)
    result = cli("status")
    assert result.exit_code == 1 and f"{REDIS_KEY} has expired" in result.output


def test_status_json_matches_state_schema(cli, settings, shared_data):
    directory = shared_data / "state"
    shutil.copyfile(
        directory / "daily-news-digest.STATE.md", helpers.get_state_path(settings, "real")
    )
    helpers.read_record(settings, "new")
    helpers.edit_state(settings, "## Lessons Learned\n", "## Lessons Learned\n- No date.\n", "new")
    helpers.run_failing_job(settings, FatalError("Broken."), "dropped")
    result = cli("status", "--json")
    jobs = json.loads(result.output)["jobs"]
    assert (result.exit_code, sorted(jobs)) == (1, ["dropped", "new", "real"])
    schema = json.loads((directory / "state-schema.json").read_text())
    for document in jobs.values():
        jsonschema.validate(document, schema, format_checker=jsonschema.FormatChecker())
    single_job_result = cli("status", "real", "--json")
    assert (single_job_result.exit_code, json.loads(single_job_result.output)) == (0, jobs["real"])


def test_approve_publishes_job_set_to_l2_before_first_run(cli, pipeline, redis):
    assert "is at L2" in cli("level", JOB_NAME, "l2").output
    pipeline.load_filing(build_holding(12345))
    pipeline.refresh_aggregate()
    status = cli("status")
    assert status.exit_code == 1 and f"approve {JOB_NAME}" in status.output
    assert "12345" in cli("approve", JOB_NAME, "--show").output and not redis.exists(REDIS_KEY)
    assert cli("approve", JOB_NAME).exit_code == 0 and redis.exists(REDIS_KEY)
    assert cli("status").exit_code == 0
    assert cli("approve", JOB_NAME).exit_code == 1


def test_approve_loads_inbox_file_deferred_below_l3(cli, pipeline, monkeypatch):
    monkeypatch.setattr(inbox, "MIN_FILE_AGE_SECS", 0)
    inbox_path = pipeline.write_filing(build_holding(100)).rename(
        pipeline.settings.ensure_directory("inbox") / "filing.xml"
    )
    for level, status in (("L1", "reported"), ("L2", "held")):
        cli("level", "ingest", level)
        cli("refresh", "holdings")
        assert (
            helpers.read_record(pipeline.settings, "ingest").job_status.last_run.status == status
            and inbox_path.exists()
        )
    assert "1 rows from 1 file" in cli("approve", "ingest").output
    assert cli("status").exit_code == 0


def test_resume_all_restores_demoted_jobs_and_skips_paused_jobs(cli, settings):
    for job_name in "ab":
        helpers.run_failing_job(settings, FatalError("Broken."), job_name)
    helpers.edit_state(settings, "failed", "paused", "b")
    assert cli("resume", "--all").output == "a is resumed at L3.\n"
    assert cli("resume", "b").output == "b is resumed at L3.\n"
    assert cli("status").exit_code == 0


@pytest.mark.parametrize(
    "arguments", [["resume"], ["approve", "../x"], ["level", JOB_NAME, "L4"], ["status", "typo"]]
)
def test_usage_error_exits_2_and_creates_no_job_state(cli, settings, arguments):
    assert cli(*arguments).exit_code == 2
    assert list(settings.ensure_directory("reports").iterdir()) == []


def test_status_shows_pending_triggers_and_dead_letters(cli, settings, redis):
    for job_name in ("typo", JOB_NAME):
        redis.rpush(settings.agg_agent_inbox, job_name)
    trigger_queue = TriggerQueue(redis, settings.agg_agent_inbox)
    trigger_queue.acknowledge_trigger(
        trigger_queue.claim_triggers()[0], dead_letter_reason="There is no job called 'typo'."
    )
    output = cli("status").output
    assert "Inbox: 1 waiting or running, 1 dead" in output and "no job called 'typo'" in output
