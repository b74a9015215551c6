"""Define the alert rules. Each alert is sent once, and again when it clears."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from hermes_pipelines.operations.notifier.notifier import JobNotifier
from hermes_pipelines.operations.state.job_record import JobRecord
from hermes_pipelines.operations.state.job_status import JobStatus

MAX_FAILURES_PER_DAY = 3
MAX_RETRIES_PER_RUN = 3
MIN_PASS_RATE = 0.5
MAX_MAKER_SECS = 300
MAX_ESCALATIONS_PER_WEEK = 1
MAX_RUN_HOURS = 6


class JobAlert(NamedTuple):
    name: str
    text: str
    urgent: bool = False
    files: tuple[str, ...] = ()


def get_active_alerts(record: JobRecord) -> list[JobAlert]:
    return [
        *_iter_error_alerts(record.job_name, record.job_status),
        *_iter_threshold_alerts(record.job_status),
    ]


def send_alert_changes(record: JobRecord, recovery_text: str = "This alert has cleared.") -> None:
    """Post the alerts that fired or cleared since the last call. `record` must be open."""
    active_alerts, sent_names = (
        {alert.name: alert for alert in get_active_alerts(record)},
        set(record.job_status.sent_alerts),
    )
    cleared_names = sent_names - active_alerts.keys()
    if record.job_status.is_error_shared:
        duplicate_names = {
            name for name in active_alerts if name.startswith(("failed", "run_fail"))
        } - sent_names
        active_alerts = {
            name: alert for name, alert in active_alerts.items() if name not in duplicate_names
        }
    if record.job_status.error:  # one error replacing another is not a recovery
        cleared_names = {name for name in cleared_names if not name.startswith("failed")}
    if not (cleared_names or active_alerts.keys() - sent_names):
        return
    change_id = record.job_status.alert_change_id
    for name, alert in active_alerts.items():
        if name not in sent_names:
            post_alert(record.notifier, alert, idempotency_key=f"{change_id} {name}")
            if name.startswith("failed"):
                record.job_status.notified_error = alert.text
    for name in sorted(cleared_names):
        record.notifier.post_recovery(
            name, recovery_text, idempotency_key=f"{change_id} {name} cleared"
        )
    record.job_status.sent_alerts = sorted({*sent_names, *active_alerts} - cleared_names)
    record.job_status.alert_change_id = uuid4().hex


def post_alert(notifier: JobNotifier, alert: JobAlert, idempotency_key: str) -> None:
    attachment_paths = [Path(file) for file in alert.files]
    notifier.post_alert(
        alert.name,
        alert.text,
        urgent=alert.urgent,
        files=attachment_paths,
        idempotency_key=idempotency_key,
    )


def build_demotion_alert(job_name: str, cause: str) -> JobAlert:
    remedy = f"The job is at L1 and publishes nothing until `hermes-pipelines resume {job_name}`."
    return JobAlert("dropped to L1", f"{cause} {remedy}", urgent=True)


def _iter_error_alerts(job_name: str, job_status: JobStatus) -> Iterator[JobAlert]:
    if job_status.demotion:
        yield build_demotion_alert(job_name, job_status.demotion.cause)
    if (error := job_status.error) and error.kind != "fatal":
        yield JobAlert(f"failed ({error.kind})", error.message, files=error.files)
    if any(
        time.time() - run.started_at > MAX_RUN_HOURS * 3600 for run in job_status.open_runs.values()
    ):
        remedy = "Other jobs are blocked by it. If it is stuck, terminate it in the Dagster UI."
        yield JobAlert("long run", f"A run started over {MAX_RUN_HOURS} hours ago. {remedy}")


def _iter_threshold_alerts(job_status: JobStatus) -> Iterator[JobAlert]:
    if (count := job_status.failures_last_day) > MAX_FAILURES_PER_DAY:
        yield JobAlert("run_fail", f"{count} runs failed in the last day.")
    if job_status.last_run_retry_count > MAX_RETRIES_PER_RUN:
        yield JobAlert(
            "retry_count", f"The last run took {job_status.last_run_retry_count} retries."
        )
    if (pass_rate := job_status.pass_rate) is not None and pass_rate < MIN_PASS_RATE:
        pass_summary = f"{sum(job_status.verdicts)} of the last {len(job_status.verdicts)}"
        yield JobAlert("checker_pass_rate", f"The Checker passed {pass_summary} drafts.")
    if job_status.slowest_maker_secs > MAX_MAKER_SECS:
        yield JobAlert(
            "maker_latency", f"The Maker took {job_status.slowest_maker_secs:.0f} seconds."
        )
    recent_corruptions = job_status.corrupt_files[
        len(job_status.corrupt_files) - job_status.corruptions_last_day :
    ]
    for number, (_, text) in enumerate(
        recent_corruptions, job_status.corruption_count - len(recent_corruptions) + 1
    ):
        yield JobAlert(f"state_write_corrupt #{number}", text)
    if (count := job_status.escalations_last_week) > MAX_ESCALATIONS_PER_WEEK:
        yield JobAlert(
            "human_escalation", f"The job escalated to an operator {count} times in the last week."
        )
