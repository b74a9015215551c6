"""The handling of each error class in a real Dagster run."""

import errno
import os

import dagster as dg
import pytest

from hermes_pipelines.defs import tags
from hermes_pipelines.defs.resources import build_default_resources
from hermes_pipelines.defs.runtime import supervision
from hermes_pipelines.errors import AuthenticationError, FatalError, InvalidDataError, ServiceDown
from hermes_pipelines.operations.monitoring import heartbeat
from hermes_pipelines_tests.operations import helpers
from hermes_pipelines_tests.operations.helpers import list_notifications, read_record

FAST_RETRY_POLICY = supervision.RETRY_POLICY._replace(delay=0.001)


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    interactive_policy = supervision.INTERACTIVE_RETRY_POLICY._replace(delay=0.001)
    monkeypatch.setattr(supervision, "INTERACTIVE_RETRY_POLICY", interactive_policy)
    monkeypatch.setattr(supervision, "RETRY_POLICY", FAST_RETRY_POLICY)


def materialize_steps(*steps, unattended=True, other_assets=()):
    """Run `job` with one of `steps` per attempt: an error to raise or a function to call."""
    remaining_steps = list(steps)

    @dg.asset(retry_policy=FAST_RETRY_POLICY, output_required=False)
    @supervision.supervise_asset(needs_redis=False)
    def job(context, attempt):
        if isinstance(step := remaining_steps.pop(0), BaseException):
            raise step
        step(attempt)
        yield dg.MaterializeResult()

    result = dg.materialize(
        [job, *other_assets],
        resources=build_default_resources(),
        tags=tags.build_daemon_run_tags("test") if unattended else {},
        raise_on_error=False,
    )
    return result, len(steps) - len(remaining_steps)


def finish_as_published(attempt):
    attempt.finish_run("published", "")


def get_retry_delays(result):
    retries = [event for event in result.all_events if event.is_step_up_for_retry]
    return [event.step_retry_data.seconds_to_wait for event in retries]


@dg.asset(deps=["job"])
def downstream():
    pass


@dg.asset
def unrelated():
    pass


def test_outage_is_retried_with_backoff_and_recovers_in_next_run(settings):
    result, attempt_count = materialize_steps(
        *[TimeoutError("No answer.")] * 9, other_assets=[unrelated]
    )
    assert (result.success, attempt_count) == (False, 4)
    assert get_retry_delays(result) == pytest.approx([0.001, 0.003, 0.007])
    assert result.asset_materializations_for_node("unrelated")
    assert (read_record(settings).state.status, read_record(settings).state.level) == (
        "failed",
        "L3",
    )
    assert materialize_steps(ServiceDown("Down."), finish_as_published)[0].success
    kinds = [kind for kind, _ in list_notifications(settings)]
    assert kinds == ["progress"] * 3 + ["alert", "report", "recovery"]
    assert [line["retries"] for line in helpers.read_run_log(settings)] == [3, 1]


def test_outage_is_retried_fewer_times_in_interactive_run(settings):
    assert materialize_steps(*[ServiceDown("Down.")] * 9, unattended=False)[1] == 3
    assert read_record(settings).job_status.error.kind == "service down"


def test_rate_limit_sets_retry_delay_unless_too_long():
    short_limit, long_limit = ServiceDown("Slow down."), ServiceDown("Come back tomorrow.")
    short_limit.wait_secs, long_limit.wait_secs = 0.05, 86400
    result, attempt_count = materialize_steps(short_limit, long_limit, finish_as_published)
    assert (get_retry_delays(result), attempt_count) == ([0.05], 2)


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (AuthenticationError("No."), "authentication"),
        (InvalidDataError("No."), "bad data"),
        (KeyError(), "unknown"),
    ],
)
def test_non_retryable_error_is_recorded_and_alerted(settings, redis, error, kind):
    result, attempt_count = materialize_steps(error, finish_as_published)
    assert (result.success, attempt_count) == (False, 1)
    assert list_notifications(settings) == [("alert", f"failed ({kind})")]
    assert f"failed ({kind})" in helpers.get_state_path(settings).read_text()
    assert heartbeat.read_agent_status(redis, "aggregation_agent").state == "failed"


def test_skipped_item_is_recorded_and_run_succeeds(settings, redis):
    def load_with_skipped_item(attempt):
        attempt.record_skipped_item("b.xml is cut off.")
        attempt.record_processed_items(2)
        attempt.finish_run("loaded", heartbeat.read_agent_status(redis, "aggregation_agent").state)

    assert materialize_steps(load_with_skipped_item)[0].success
    assert "b.xml is cut off." in helpers.get_state_path(settings).read_text()
    assert read_record(settings).job_status.last_run.detail == "running job"
    assert heartbeat.read_agent_status(redis, "aggregation_agent").state == "idle"


@pytest.mark.parametrize(
    "error", [FatalError("No."), OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))]
)
def test_fatal_error_demotes_job_with_urgent_alert(settings, error):
    assert materialize_steps(error, finish_as_published)[1] == 1
    [alert] = helpers.read_messages(settings)
    assert (read_record(settings).state.level, alert["urgent"]) == ("L1", True)


def test_invalid_setting_is_fatal(settings, monkeypatch):
    monkeypatch.setenv("AGG_AGENT_HOT_LIMIT", "many")
    assert materialize_steps(finish_as_published)[1] == 0
    assert read_record(settings).state.level == "L1"
    assert "AGG_AGENT_HOT_LIMIT" in helpers.read_messages(settings)[0]["text"]


def test_paused_job_is_skipped_without_blocking_downstream_assets(settings):
    read_record(settings)
    helpers.edit_state(settings, "idle", "paused")
    result, attempt_count = materialize_steps(finish_as_published, other_assets=[downstream])
    assert (result.success, attempt_count) == (True, 0)
    assert result.asset_materializations_for_node("downstream")
    assert not result.asset_materializations_for_node("job")


def test_interrupt_is_not_retried_and_closes_run(settings):
    assert materialize_steps(dg.DagsterExecutionInterruptedError(), finish_as_published)[1] == 1
    assert read_record(settings).job_status.error.kind == "killed"
