"""Supervise one attempt at one step of a job."""

import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

from msgspec.structs import replace

from hermes_pipelines.errors import FatalError, HermesError
from hermes_pipelines.operations import locks, logs
from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.operations.error_classification import (
    DISK_FULL,
    ClassifiedError,
    classify_error,
)
from hermes_pipelines.operations.monitoring import (
    agent_state,
    alert_deduplication,
    alerts,
    staleness,
)
from hermes_pipelines.operations.notifier.notifier import JobNotifier
from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.operations.state import run_results
from hermes_pipelines.operations.state.job_record import (
    JobRecord,
    get_disk_full_marker_path,
    open_job_record,
    validate_job_name,
)
from hermes_pipelines.operations.state.job_status import DAY_SECS, JobRun
from hermes_pipelines.settings import Settings

_MAX_MESSAGE_LENGTH = 4000
_MAX_REPORTED_SKIPS = 10
_FATAL_ERROR_REMEDY = (
    "The job is now at L1. Fix the cause, then run `hermes-pipelines resume --all`."
)


class StepFailedError(HermesError):
    """A failure that has been classified and recorded. Its message is redacted."""

    def __init__(self, message: str, classified_error: ClassifiedError, should_retry: bool) -> None:
        super().__init__(message)
        self.classified_error, self.should_retry = classified_error, should_retry


@contextmanager
def supervise_step(
    settings: Settings,
    job_name: str,
    run_id: str,
    *,
    settings_error: FatalError | None = None,
    concurrency_group: locks.ConcurrencyGroup | None = None,
    can_retry: Callable[[float], bool] = lambda wait_secs: False,
    needs_redis: bool = False,
    upstream_jobs: Collection[str] | None = None,
    log: Callable[[str], object] = lambda line: None,
) -> Iterator[StepAttempt]:
    """Supervise a step. Steps that share `run_id` form one run, wherever they execute.

    The run ends with the step that calls `finish_run`, finds the job paused, or fails without a
    retry. Errors are raised as `StepFailedError`; if its `should_retry` is set, the run stays open
    for another attempt. `settings_error` comes from `load_settings_lenient` and fails the step.
    `upstream_jobs` names the jobs whose output this one reads, or is None if the run does not bring
    the job up to date with the lake.
    """
    validate_job_name(job_name)
    run, initial_item_count = JobRun(id=run_id, started_at=time.time()), 0
    try:
        with (
            locks.acquire_concurrency_slot(settings, concurrency_group, job_name)
            if concurrency_group
            else nullcontext()
        ):
            attempt = _start_attempt(settings, job_name, run_id)
            run, initial_item_count = attempt.run, attempt.run.items_processed
            if not attempt.is_paused:
                if settings_error:
                    raise settings_error
                agent_state.update_agent_state(settings, required=needs_redis)
                if upstream_jobs is not None and run.input_commit_time is None:
                    run.input_commit_time = staleness.read_input_commit_time(
                        settings, upstream_jobs
                    )
            yield attempt
        _finish_attempt(attempt, log)
    except BaseException as error:
        classified_error = classify_error(error)
        classified_error = replace(
            classified_error,
            message=redact_secrets(classified_error.message, settings)[:_MAX_MESSAGE_LENGTH],
        )
        should_retry = classified_error.kind == "service down" and can_retry(
            classified_error.wait_secs
        )
        if should_retry:
            run.items_processed = initial_item_count  # the next attempt counts them again
        classified_error = _record_failure(
            settings, job_name, run, classified_error, should_retry, log
        )
        if not isinstance(error, Exception):
            raise
        is_fatal = classified_error.kind == "fatal"
        message = (
            f"{classified_error.message} {_FATAL_ERROR_REMEDY}"
            if is_fatal
            else classified_error.message
        )
        raise StepFailedError(message, classified_error, should_retry and not is_fatal) from None


def record_launch_failure(
    settings: Settings, job_names: Iterable[str], run_id: str, failed_at: float, cause: str
) -> None:
    """Count a run that ended before its first step as a failure of each job, with one alert."""
    message = redact_secrets(f"The run failed before its first step. {cause}", settings)
    error = ClassifiedError("killed", message[:_MAX_MESSAGE_LENGTH])
    is_alerted = False
    for job_name in job_names:
        with open_job_record(settings, job_name) as record:
            job_status = record.job_status
            if record.state.status == "paused":
                continue
            if job_status.last_run and job_status.last_run.finished_at > failed_at:
                job_status.failure_count += 1  # the later run's result remains the job's state
                continue
            run = JobRun(id=run_id, started_at=failed_at)
            record.finish_run(run, run_results.build_failure_result(error))
            job_status.is_error_shared, is_alerted = is_alerted, True
            alerts.send_alert_changes(record)


def _start_attempt(settings: Settings, job_name: str, run_id: str) -> StepAttempt:
    with open_job_record(settings, job_name, durable=False) as record:
        run = record.job_status.open_runs.get(run_id) or JobRun(id=run_id, started_at=time.time())
        if record.state.status != "paused":
            record.job_status.open_runs[run.id] = run
            locks.acquire_job_run_lock(settings, job_name, run)
            record.state.set_run_field("Last run", logs.format_timestamp(run.started_at))
            record.state.set_run_field("Current batch", run.id)
    # Defer alerts to the end of the step: a killed run needs none if this run succeeds.
    return StepAttempt(settings, job_name, run, record.state)


def _finish_attempt(attempt: StepAttempt, log: Callable[[str], object]) -> None:
    settings, job_name, run, result = (
        attempt.settings,
        attempt.job_name,
        attempt.run,
        attempt.result,
    )
    with open_job_record(settings, job_name, durable=False) as record:
        if not result:
            _suspend_run(record, run)
            return
        if not attempt.is_paused:
            _post_run_report(record, attempt, result.status)
        line = record.finish_run(run, result)
        alerts.send_alert_changes(record)
    log(line)
    if not attempt.is_paused:
        agent_state.update_agent_state(settings)


def _post_run_report(record: JobRecord, attempt: StepAttempt, status: str) -> None:
    """Post a report, unless the output and the skipped items were already reported."""
    job_status, report, skipped_items = record.job_status, attempt.report, attempt.run.skipped_items
    unpublished_output = (
        f"{status} {report.version}" if status in run_results.UNPUBLISHED_STATUSES else None
    )
    digest = zlib.crc32("".join(skipped_items).encode())
    has_changed = (
        unpublished_output != job_status.unpublished_output
        if unpublished_output
        else status not in run_results.NO_CHANGE_STATUSES
    )
    if has_changed or (skipped_items and digest != job_status.skipped_digest):
        text = "\n".join([report.text, *_format_skipped_items(skipped_items)])
        record.notifier.post_report(
            status, text, idempotency_key=report.idempotency_key, files=report.files
        )
    job_status.unpublished_output, job_status.skipped_digest = unpublished_output, digest


def _record_failure(
    settings: Settings,
    job_name: str,
    run: JobRun,
    classified_error: ClassifiedError,
    should_retry: bool,
    log: Callable[[str], object],
) -> ClassifiedError:
    try:
        with open_job_record(settings, job_name) as record:
            if should_retry:
                run.retry_count += 1
                _suspend_run(record, run)
                # Notify of an ongoing outage once, not on every run or from every job.
                if not (
                    record.job_status.error
                    or alert_deduplication.is_retry_already_notified(record, classified_error)
                ):
                    run.notified_retry_cause = classified_error.message
                    record.notifier.post_progress(
                        f"retry {run.retry_count}", classified_error.message
                    )
            else:
                log(record.finish_run(run, run_results.build_failure_result(classified_error)))
                record.job_status.is_error_shared = alert_deduplication.is_error_already_alerted(
                    record, classified_error
                )
                alerts.send_alert_changes(record)
    except (OSError, HermesError) as error:
        return _handle_unwritable_record(settings, job_name, run, classify_error(error))
    if not should_retry:
        agent_state.update_agent_state(settings)
    return classified_error


def _handle_unwritable_record(
    settings: Settings, job_name: str, run: JobRun, cause: ClassifiedError
) -> ClassifiedError:
    """Handle unwritable job state files, which is fatal regardless of the step's error."""
    message = redact_secrets(cause.message, settings)
    with suppress(OSError):
        locks.release_job_run_lock(settings, job_name, run)
    if cause == DISK_FULL:
        try:
            get_disk_full_marker_path(settings, job_name).touch(exist_ok=False)
        except FileExistsError:
            return cause  # already alerted
        except OSError:
            pass
    notifier = JobNotifier(settings, job_name)
    # Without a job status to record sent alerts, deduplicate by day.
    alerts.post_alert(
        notifier,
        alerts.build_demotion_alert(job_name, message),
        idempotency_key=f"{message} {time.time() // DAY_SECS}",
    )
    notifier.send_pending()
    return ClassifiedError("fatal", message)


def _suspend_run(record: JobRecord, run: JobRun) -> None:
    record.job_status.open_runs[run.id] = run
    locks.suspend_job_run_lock(record.settings, record.job_name, run)


def _format_skipped_items(reasons: Sequence[str]) -> list[str]:
    lines = [f"Skipped: {reason}" for reason in reasons[:_MAX_REPORTED_SKIPS]]
    omitted_count = len(reasons) - len(lines)
    return [*lines, f"and {omitted_count:,} more"] if omitted_count else lines
