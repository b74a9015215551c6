"""End the Dagster runs that have no live process, on any launcher, so that they block nothing."""

import time

import dagster as dg

from hermes_pipelines.defs import tags
from hermes_pipelines.operations import locks
from hermes_pipelines.settings import Settings

_LOCK_TIMEOUT_SECS = 60
"""A run is recorded as started shortly before it acquires its lock."""
_RunStatus = dg.DagsterRunStatus
_STATUSES_WITH_PROCESS = [_RunStatus.STARTED, _RunStatus.CANCELING]
_STATUSES_BEFORE_PROCESS = [_RunStatus.NOT_STARTED, _RunStatus.STARTING]


def acquire_run_lock(settings: Settings, run_id: str) -> dict[str, str]:
    """Lock the run until this process exits. Return the tags that record its owner and lock."""
    is_locked = locks.acquire_dagster_run_lock(settings, run_id)
    return tags.build_owner_tags(settings) | ({tags.LOCKED: "true"} if is_locked else {})


def end_dead_runs(context: dg.SensorEvaluationContext, settings: Settings) -> None:
    instance = context.instance
    run_filter = dg.RunsFilter(statuses=_STATUSES_BEFORE_PROCESS + _STATUSES_WITH_PROCESS)
    for record in instance.get_run_records(run_filter):
        run = record.dagster_run
        # Only the owner can test a run's lock.
        if tags.DATA_DIRECTORY in run.tags and not is_own_run(context, settings, run):
            continue
        if not run.tags.keys() & {tags.LOCKED, tags.UNATTENDED}:
            continue
        cause = _find_cause_of_death(instance, settings, record)
        # The process may have advanced or finished the run since the query.
        if cause and instance.get_run_by_id(run.run_id) == run:
            if run.status == _RunStatus.CANCELING:
                instance.report_run_canceled(run, cause)
            else:
                instance.report_run_failed(run, cause)


def is_own_run(context: dg.SensorEvaluationContext, settings: Settings, run: dg.DagsterRun) -> bool:
    """Return False for a run of another data directory on the same instance."""
    directory_fingerprint = run.tags.get(tags.DATA_DIRECTORY)
    if directory_fingerprint == tags.build_owner_tags(settings)[tags.DATA_DIRECTORY]:
        return True
    if run.remote_job_origin and context.code_location_origin:
        return run.remote_job_origin.location_name == context.code_location_origin.location_name
    return directory_fingerprint is None


def _find_cause_of_death(
    instance: dg.DagsterInstance, settings: Settings, record: dg.RunRecord
) -> str | None:
    run = record.dagster_run
    if tags.LOCKED in run.tags:
        is_alive = locks.is_dagster_run_alive(settings, run.run_id)
        return None if is_alive else "The run's process no longer exists."
    timeout_secs = (
        instance.run_monitoring_start_timeout_seconds
        if run.status in _STATUSES_BEFORE_PROCESS
        else _LOCK_TIMEOUT_SECS
    )
    if 0 < timeout_secs < time.time() - record.update_timestamp.timestamp():
        return f"No process began to execute the run within {timeout_secs} s."
    return None
