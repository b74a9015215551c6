"""Test which notifications are sent, and when."""

import pytest

from hermes_pipelines.errors import AuthenticationError, InvalidDataError, ServiceDown
from hermes_pipelines.operations import approval
from hermes_pipelines.operations.error_classification import EscalationError
from hermes_pipelines.operations.monitoring import alerts, maintenance
from hermes_pipelines_tests.operations import helpers
from hermes_pipelines_tests.operations.helpers import (
    JOB_NAME,
    advance_clock,
    list_notifications,
    read_record,
    run_failing_job,
    run_step,
    run_successful_job,
)

pytestmark = pytest.mark.usefixtures("no_redis")


def get_active_alert_names(settings):
    return {alert.name for alert in alerts.get_active_alerts(read_record(settings))}


def test_report_is_not_sent_for_unchanged_run(settings):
    for status in ("published", "unchanged", "no input", "unchanged"):
        run_successful_job(settings, status)
    assert list_notifications(settings) == [("report", "published")]


def test_error_alert_is_sent_once_and_again_on_recovery(settings):
    for _ in range(2):
        run_failing_job(settings, AuthenticationError("Refused."))
    run_successful_job(settings, "unchanged")
    run_failing_job(settings, AuthenticationError("Refused."))
    name = "failed (authentication)"
    assert list_notifications(settings) == [("alert", name), ("recovery", name), ("alert", name)]


def test_recovery_is_not_sent_when_error_class_changes(settings):
    run_failing_job(settings, ServiceDown("Down."))
    run_failing_job(settings, AuthenticationError("Refused."))
    assert [kind for kind, _ in list_notifications(settings)] == ["alert", "alert"]


def test_skipped_items_are_recorded_and_reported_once(settings):
    for _ in range(2):
        with run_step(settings) as attempt:
            attempt.record_skipped_item("a.xml has no holdings.")
            attempt.finish_run("unchanged", "")
    [report] = helpers.read_messages(settings)
    assert "a.xml" in report["text"]
    assert read_record(settings).state.to_text().count("a.xml") == 1


def test_run_fail_alert_fires_above_three_failures_per_day(settings, monkeypatch):
    for _ in range(3):
        run_failing_job(settings, InvalidDataError("x"))
    assert "run_fail" not in get_active_alert_names(settings)
    run_failing_job(settings, InvalidDataError("x"))
    run_successful_job(settings)
    assert get_active_alert_names(settings) == {"run_fail"}
    advance_clock(monkeypatch, 86400)
    run_successful_job(settings, "unchanged")
    assert list_notifications(settings)[-1] == ("recovery", "run_fail")


@pytest.mark.parametrize(("retries", "expected"), [(3, set()), (4, {"retry_count"})])
def test_retry_count_alert_fires_above_three_retries(settings, retries, expected):
    for _ in range(retries):
        with run_step(settings, run_id="r", can_retry=lambda _: True) as attempt:
            attempt.record_processed_items(5)
            raise ServiceDown("Down.")
    with run_step(settings, run_id="r") as attempt:
        attempt.record_processed_items(5)
        attempt.finish_run("published", "")
    assert get_active_alert_names(settings) == expected
    assert len(helpers.read_messages(settings, "progress")) == retries
    [line] = helpers.read_run_log(settings)
    assert (line["retries"], line["items_processed"]) == (retries, 5)


@pytest.mark.parametrize(
    ("verdicts", "latency_secs", "expected"),
    [
        ([False, True], 300, set()),
        ([False, False, True], 1, {"checker_pass_rate"}),
        ([True], 301, {"maker_latency"}),
    ],
)
def test_llm_alerts_fire_on_low_pass_rate_and_high_latency(
    settings, verdicts, latency_secs, expected
):
    with run_step(settings) as attempt:
        for passed in verdicts:
            attempt.record_maker_call("maker", latency_secs)
            attempt.record_checker_verdict("checker", passed)
        attempt.finish_run("unchanged", "")
    assert {name for _, name in list_notifications(settings)} == expected


def test_escalation_alert_fires_on_second_escalation_in_a_week(settings, monkeypatch, tmp_path):
    (draft := tmp_path / "draft.md").write_text("The draft.")
    run_failing_job(settings, EscalationError("Three drafts failed.", [draft]))
    assert helpers.read_messages(settings)[0]["attachments"] == [
        {"path": str(draft), "text": "The draft."}
    ]
    advance_clock(monkeypatch, 7 * 86400)
    run_failing_job(settings, EscalationError("Again."))
    assert "human_escalation" not in get_active_alert_names(settings)
    run_failing_job(settings, EscalationError("And again."))
    assert "human_escalation" in get_active_alert_names(settings)


def test_resume_job_clears_alerts_without_claiming_recovery(settings):
    run_failing_job(settings, InvalidDataError("x"))
    approval.resume_job(settings, JOB_NAME)
    assert get_active_alert_names(settings) == set()
    assert "An operator resumed" in helpers.read_messages(settings, "recovery")[0]["text"]


def test_run_log_has_one_json_line_per_run(settings, monkeypatch):
    with run_step(settings) as attempt:
        attempt.record_maker_call("openai:a", 2)
        attempt.record_checker_verdict("openai:b", True)
        attempt.record_processed_items(4)
        attempt.record_skipped_item("One item.")
        advance_clock(monkeypatch, 100)
        attempt.finish_run("published", "")
    [line] = helpers.read_run_log(settings)
    assert line.pop("timestamp").endswith("+00:00") and line.pop("duration_ms") >= 100_000
    assert line == {
        "job": JOB_NAME,
        "maker": "openai:a",
        "checker": "openai:b",
        "state": "published",
        "items_processed": 4,
        "items_skipped": 1,
        "failures": 0,
        "retries": 0,
    }


def simulate_outage(settings, job_names):
    """Fail each job twice with a retry and once without, interleaved as in a cycle."""
    for can_retry in (True, True, False):
        for job_name in job_names:
            with run_step(
                settings, job_name, "r", can_retry=lambda _, can_retry=can_retry: can_retry
            ):
                raise ServiceDown("Redis is down.")


def get_titles(settings, kind):
    return [message["title"] for message in helpers.read_messages(settings, kind)]


def test_outage_alert_is_deduplicated_across_jobs(settings):
    for _ in range(4):
        simulate_outage(settings, "abc")
    assert read_record(settings, "c").job_status.failure_count == 4 and alerts.get_active_alerts(
        read_record(settings, "c")
    )
    for job_name in "abc":
        run_successful_job(settings, "unchanged", job_name)
    assert [(message["kind"], message["title"]) for message in helpers.read_messages(settings)] == [
        ("progress", "a: retry 1"),
        ("progress", "a: retry 2"),
        ("alert", "a: failed (service down)"),
        ("alert", "a: run_fail"),
        ("recovery", "a: failed (service down)"),
    ]


def test_outage_alert_is_sent_by_job_still_failing_after_first_recovers(settings):
    simulate_outage(settings, "ab")
    run_successful_job(settings, "unchanged", "a")
    simulate_outage(settings, "b")
    assert get_titles(settings, "alert") == ["a: failed (service down)", "b: failed (service down)"]


def test_outage_alert_is_not_suppressed_by_stale_alert(settings):
    simulate_outage(settings, "ab")
    run_successful_job(settings, "unchanged", "b")
    simulate_outage(settings, "b")
    assert get_titles(settings, "alert") == ["a: failed (service down)", "b: failed (service down)"]


def test_outage_alert_is_not_suppressed_by_alert_for_another_service(settings):
    run_failing_job(settings, ServiceDown("Neo4j is down."), "a")
    simulate_outage(settings, "ab")
    assert helpers.read_messages(settings, "alert")[-1]["text"] == "Redis is down."


def test_outage_alert_is_sent_to_dedicated_channels(settings):
    with run_step(settings, "b") as attempt:
        attempt.set_channels(["log"])
        attempt.finish_run("unchanged", "")
    simulate_outage(settings, "ab")
    assert len(get_titles(settings, "alert")) == 2


def test_long_run_alert_fires_while_run_hangs(settings, monkeypatch):
    with run_step(settings) as attempt:
        assert get_active_alert_names(settings) == set()
        advance_clock(monkeypatch, 7 * 3600)
        maintenance.run_maintenance(settings, cycle_jobs=(), trigger_jobs=())
        attempt.finish_run("unchanged", "")
    assert list_notifications(settings) == [("alert", "long run"), ("recovery", "long run")]
