"""Read and write a job's STATE.md and status file together, under the job lock."""

import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import msgspec
from filelock import FileLock

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.operations import locks, logs
from hermes_pipelines.operations.error_classification import DISK_FULL, RUN_KILLED, classify_error
from hermes_pipelines.operations.logs import format_timestamp
from hermes_pipelines.operations.notifier.notifier import JobNotifier
from hermes_pipelines.operations.state import operator_controls, recovery, run_results
from hermes_pipelines.operations.state.document import ExecutionStatus, StateDocument
from hermes_pipelines.operations.state.job_status import JobRun, JobStatus
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically

RUN_LOG_FILE = "runs.jsonl"


def _format_run_log_line(job_name: str, run: JobRun, status: str) -> str:
    now = time.time()
    fields = {
        "timestamp": format_timestamp(now),
        "job": job_name,
        "maker": run.maker_model,
        "checker": run.checker_model,
        "duration_ms": round((now - run.started_at) * 1000),
        "state": status,
        "items_processed": run.items_processed,
        "items_skipped": len(run.skipped_items),
        "failures": run.retry_count + (status == "failed"),
        "retries": run.retry_count,
    }
    return msgspec.json.encode(fields).decode()


_JOB_NAME_PATTERN = re.compile(r"\w[\w-]{0,99}")


def validate_job_name(job_name: str) -> None:
    if not _JOB_NAME_PATTERN.fullmatch(job_name):
        raise InvalidDataError(
            f"{job_name!r} is not a valid job name. Use letters, digits, - and _."
        )


def list_job_names(settings: Settings) -> list[str]:
    """List the jobs that have run in this data directory or have a STATE.md."""
    names_with_state = (
        path.parent.name for path in settings.ensure_directory("reports").glob("*/STATE.md")
    )
    names_with_status = (
        path.name.partition(".")[0] for path in settings.ensure_directory("state").iterdir()
    )
    return sorted(filter(_JOB_NAME_PATTERN.fullmatch, {*names_with_state, *names_with_status}))


def read_all_job_statuses(
    settings: Settings, job_names: Collection[str] | None = None
) -> dict[str, JobStatus]:
    """Read the last saved status of `job_names`, or of every job, without locking or repairs."""
    job_statuses = {}
    for path in settings.ensure_directory("state").glob("*.json"):
        if job_names is not None and path.stem not in job_names:
            continue
        with suppress(ValueError, msgspec.DecodeError):
            job_statuses[path.stem] = msgspec.json.decode(path.read_bytes(), type=JobStatus)
    return job_statuses


class JobRecord:
    def __init__(self, settings: Settings, job_name: str) -> None:
        self.settings, self.job_name = settings, job_name
        self.state_path = settings.data_dir / "reports" / job_name / "STATE.md"
        self._status_path = settings.ensure_directory("state") / f"{job_name}.json"
        self._log_lines: list[str] = []
        self.job_status = recovery.read_job_status(self._status_path)
        self.state, is_intact = recovery.read_state_document(
            self.state_path, self.job_status, self._build_initial_state
        )
        self._state_on_disk = self.state.to_text() if is_intact else None

    @cached_property
    def notifier(self) -> JobNotifier:
        """The job's notifier. Messages posted under the lock are sent after it is released."""
        return JobNotifier(self.settings, self.job_name, self.job_status.channels)

    def finish_run(self, run: JobRun, result: run_results.RunResult) -> str:
        """Record the result of `run` and return its line for `logs/runs.jsonl`."""
        locks.release_job_run_lock(self.settings, self.job_name, run)
        run_results.apply_run_result(self.job_name, self.state, self.job_status, run, result)
        self._log_lines.append(_format_run_log_line(self.job_name, run, result.status))
        return self._log_lines[-1]

    def recover_state(self) -> None:
        """Account for manual level changes, killed runs and a full disk since the last save."""
        if self.state.level != "L1":
            self.job_status.demotion = None  # an operator edited the level
        open_runs = self.job_status.open_runs.values()
        if killed_runs := [
            run
            for run in open_runs
            if not locks.is_job_run_alive(self.settings, self.job_name, run)
        ]:
            # The run may have died between the two writes, with STATE.md already counting it.
            self.state.copy_counters(StateDocument(self.job_status.last_valid_state))
        for run in killed_runs:
            self.finish_run(run, run_results.build_failure_result(RUN_KILLED))
        if get_disk_full_marker_path(self.settings, self.job_name).exists():
            self.job_status.error = DISK_FULL
            run_results.demote_job(self.job_name, self.state, self.job_status, DISK_FULL)
        self._refresh_status()

    def save_files(self, *, durable: bool = True) -> None:
        self._refresh_status()
        if self.state.to_text() != self._state_on_disk:
            if self._state_on_disk:  # editors do not lock
                recovery.merge_concurrent_edits(self.state_path, self._state_on_disk, self.state)
            self.settings.ensure_directory("reports", self.job_name)
            write_atomically(self.state_path, self.state.to_text().encode(), durable=durable)
        operator_controls.save_controls(self.settings, self.job_name, self.state, self.job_status)
        self.job_status.last_valid_state = self.state.to_text()
        content = msgspec.json.encode(self.job_status)
        if not self._status_path.exists() or content != self._status_path.read_bytes():
            write_atomically(self._status_path, content, durable=durable)
        get_disk_full_marker_path(self.settings, self.job_name).unlink(missing_ok=True)
        logs.append_log_lines(self.settings, RUN_LOG_FILE, self._log_lines)

    def reset_status(self) -> None:
        self.state.status = self._compute_status()

    def _build_initial_state(self) -> StateDocument:
        state = StateDocument.from_template(self.job_name)
        operator_controls.restore_controls(self.settings, self.job_name, state)
        return state

    def _refresh_status(self) -> None:
        if self.state.status != "paused":
            self.reset_status()

    def _compute_status(self) -> ExecutionStatus:
        return (
            "running"
            if self.job_status.open_runs
            else "failed"
            if self.job_status.error
            else "idle"
        )


def get_disk_full_marker_path(settings: Settings, job_name: str) -> Path:
    """Return the marker of a demotion to L1. It is empty, so a full disk can store it."""
    return settings.ensure_directory("state") / f"{job_name}.no-room"


@contextmanager
def open_job_record(
    settings: Settings, job_name: str, *, durable: bool = True
) -> Iterator[JobRecord]:
    """Lock and read the job's record, and save it on exit.

    The start and end of a step need not be `durable`: if a power failure loses them, the run is
    recovered as killed.
    """
    with _lock_job_record(settings, job_name) as record:
        yield record
        record.save_files(durable=durable)
    record.notifier.send_pending()


def read_job_record(settings: Settings, job_name: str) -> JobRecord:
    """Read the job's record, saving any repairs unless the disk is full."""
    with _lock_job_record(settings, job_name) as record:
        try:
            record.save_files()
        except OSError as error:
            if classify_error(error) != DISK_FULL:
                raise
        return record


@contextmanager
def _lock_job_record(settings: Settings, job_name: str) -> Iterator[JobRecord]:
    validate_job_name(job_name)
    with FileLock(settings.ensure_directory("locks") / f"job.{job_name}.lock", poll_interval=0.005):
        record = JobRecord(settings, job_name)
        record.recover_state()
        yield record
