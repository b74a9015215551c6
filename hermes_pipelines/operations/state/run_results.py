"""Apply the result of a run to STATE.md and the job status."""

import time
from bisect import bisect_left
from typing import Literal, NamedTuple

from hermes_pipelines.operations.error_classification import ClassifiedError
from hermes_pipelines.operations.state.document import (
    MAX_SKIPPED_ITEMS,
    PROGRESS_SECTION,
    StateDocument,
)
from hermes_pipelines.operations.state.job_status import (
    DAY_SECS,
    MAKER_BUCKETS_SECS,
    WEEK_SECS,
    FinishedRun,
    JobDemotion,
    JobRun,
    JobStatus,
    filter_recent,
)

DeliveryStatus = Literal["published", "held", "reported", "superseded"]

NO_CHANGE_STATUSES = frozenset({"unchanged", "no input", "superseded", "skipped", "paused"})
"""A run with one of these statuses sends no report."""
UNPUBLISHED_STATUSES = frozenset({"held", "reported"})
_MAX_VERDICTS = 20
_MAX_TIMESTAMPS = 2000


class RunResult(NamedTuple):
    status: str
    detail: str
    error: ClassifiedError | None = None


def build_failure_result(error: ClassifiedError) -> RunResult:
    return RunResult("failed", error.message, error)


def apply_run_result(
    job_name: str, state: StateDocument, job_status: JobStatus, run: JobRun, result: RunResult
) -> None:
    now = time.time()
    job_status.open_runs.pop(run.id, None)
    _record_output_revision(job_status, run, result)
    if result.status == "paused":
        return
    job_status.last_run = FinishedRun(now, now - run.started_at, result.status, result.detail)
    job_status.retry_count += run.retry_count
    job_status.last_run_retry_count = run.retry_count
    _record_llm_metrics(job_status, run)
    _update_state_document(state, run, result)
    job_status.error = error = result.error
    if not error:
        job_status.success_count += 1
        job_status.succeeded_at, job_status.notified_error = now, None
        if (
            job_status.pending_approval
            and job_status.pending_approval.written_by_job
            and result.status not in UNPUBLISHED_STATUSES
        ):
            job_status.pending_approval = None
        return
    job_status.failure_count += 1
    job_status.is_error_shared = False
    job_status.failed_at = filter_recent(DAY_SECS, [*job_status.failed_at, now])[-_MAX_TIMESTAMPS:]
    if error.escalated:
        _record_escalation(job_status)
    if error.kind == "fatal":
        demote_job(job_name, state, job_status, error)


def _record_output_revision(job_status: JobStatus, run: JobRun, result: RunResult) -> None:
    pending = job_status.pending_approval
    # `approve` publishes any other held output without a further run.
    needs_run_after_approval = result.status == "held" and pending and pending.written_by_job
    if result.status in ("paused", "reported") or needs_run_after_approval:
        job_status.withheld_at = time.time()
    elif not result.error and run.input_commit_time is not None:
        job_status.output_commit_time = run.input_commit_time


def demote_job(
    job_name: str, state: StateDocument, job_status: JobStatus, error: ClassifiedError
) -> None:
    if not job_status.demotion:
        job_status.demotion = JobDemotion(state.level, error.message)
        _record_escalation(job_status)
        state.add_lesson(
            f"Demoted to L1 until `hermes-pipelines resume {job_name}`: {error.message}"
        )
    state.level = "L1"


def _record_escalation(job_status: JobStatus) -> None:
    job_status.escalation_count += 1
    job_status.escalated_at = filter_recent(WEEK_SECS, [*job_status.escalated_at, time.time()])[
        -_MAX_TIMESTAMPS:
    ]


def _record_llm_metrics(job_status: JobStatus, run: JobRun) -> None:
    for duration_secs in run.maker_secs:
        job_status.maker_buckets[bisect_left(MAKER_BUCKETS_SECS, duration_secs)] += 1
        job_status.maker_total_secs += duration_secs
    job_status.slowest_maker_secs = max(run.maker_secs, default=job_status.slowest_maker_secs)
    job_status.verdicts = [*job_status.verdicts, *run.verdicts][-_MAX_VERDICTS:]


def _update_state_document(state: StateDocument, run: JobRun, result: RunResult) -> None:
    label = f"failed ({result.error.kind})" if result.error else result.status
    state.set_run_field("Last result", f"{label}. {result.detail}")
    state.increment_counter("Total runs")
    state.increment_counter(
        "Failures"
        if result.error
        else "Skipped"
        if result.status in NO_CHANGE_STATUSES
        else "Successes"
    )
    state.set_row(PROGRESS_SECTION, "Items processed (last run)", run.items_processed)
    state.set_row(PROGRESS_SECTION, "Items skipped (last run)", len(run.skipped_items))
    for reason in run.skipped_items[-MAX_SKIPPED_ITEMS:]:
        state.add_skipped_item(reason)


def describe_delivery(job_name: str, status: DeliveryStatus, version: str) -> str:
    return {
        "published": "",
        "held": f"Pending approval at L2. To publish it: `hermes-pipelines approve {job_name} "
        f"{version[:12]}` (`--show` prints it).",
        "reported": "Not published: the job is at L1 or paused. See `hermes-pipelines status`.",
        "superseded": "A run on newer data has already published; its result is retained.",
    }[status]
