"""The staleness invariant: each job catches up with a change in the lake within two cycles.

A successful run records which lake revision its output reflects. The invariant compares that with
the lake alone, so it holds whatever has stopped the job, and needs neither Dagster nor Redis.
"""

import time
from bisect import bisect_right
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from hermes_pipelines.errors import HermesError
from hermes_pipelines.operations.state.document import StateDocument
from hermes_pipelines.operations.state.job_record import read_all_job_statuses
from hermes_pipelines.operations.state.job_status import JobStatus
from hermes_pipelines.operations.triggers import CYCLE
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically
from hermes_pipelines.stores.lake.manifest import read_snapshot

MAX_LAG_CYCLES = 2
_MIN_CYCLE_SECS = 30
"""Each stage waits for a sensor tick, so a shorter interval does not make a cycle shorter."""


class JobLag(NamedTuple):
    lag_secs: float
    """The age of the oldest change in the lake that the output lacks, or 0."""
    is_stale: bool


def read_input_commit_time(settings: Settings, upstream_jobs: Collection[str]) -> float:
    """Return the commit time of the lake revision that a run which starts now will reflect.

    A job is no more current than its `upstream_jobs`, except those that an operator holds back.
    """
    job_statuses = read_all_job_statuses(settings, upstream_jobs).values()
    upstream_commit_times = [
        job_status.output_commit_time
        for job_status in job_statuses
        if job_status.output_commit_time is not None and not _is_withheld(job_status)
    ]
    return min([max(_read_commit_times(settings), default=0.0), *upstream_commit_times])


def save_cycle_jobs(settings: Settings, job_names: Collection[str]) -> None:
    """Record the jobs that the daemon must refresh, so that one that never runs is noticed too."""
    if sorted(job_names) != _read_cycle_jobs(settings):
        settings.ensure_directory("monitoring")
        write_atomically(_get_cycle_jobs_path(settings), msgspec.json.encode(sorted(job_names)))


def compute_job_lags(
    settings: Settings, job_statuses: Mapping[str, JobStatus]
) -> dict[str, JobLag]:
    """Return the lag of each job that follows the lake, or of `cycle` if none has run yet."""
    job_names = _read_cycle_jobs(settings) or [
        job_name
        for job_name, job_status in job_statuses.items()
        if job_status.output_commit_time is not None
    ]
    commit_times, now = _read_commit_times(settings), time.time()
    max_lag_secs = MAX_LAG_CYCLES * max(settings.agg_agent_interval_secs, _MIN_CYCLE_SECS)
    lags = {}
    for job_name in job_names or [CYCLE]:
        job_status = job_statuses.get(job_name) or JobStatus()
        missed_times = commit_times[
            bisect_right(commit_times, job_status.output_commit_time or 0) :
        ]
        changed_at = min([*missed_times, now])
        is_overdue = now - max(changed_at, job_status.withheld_at) > max_lag_secs
        lags[job_name] = JobLag(now - changed_at, is_overdue and not _is_withheld(job_status))
    return lags


def _is_withheld(job_status: JobStatus) -> bool:
    """Return whether the job is paused, at L1 or waiting for approval."""
    state = StateDocument(job_status.last_valid_state)
    return state.status == "paused" or state.level == "L1" or job_status.is_awaiting_approval


def _read_commit_times(settings: Settings) -> tuple[float, ...]:
    with suppress(HermesError, OSError):  # every job that reads the lake reports these
        return read_snapshot(settings).manifest.commit_times
    return ()


def _read_cycle_jobs(settings: Settings) -> list[str]:
    with suppress(FileNotFoundError, ValueError, msgspec.DecodeError):  # the daemon rewrites it
        return msgspec.json.decode(_get_cycle_jobs_path(settings).read_bytes(), type=list[str])
    return []


def _get_cycle_jobs_path(settings: Settings) -> Path:
    return settings.data_dir / "monitoring" / "cycle_jobs.json"
