"""File locks for job concurrency and run liveness.

A run is alive while a process holds its liveness lock, which the operating system releases when
that process dies. Any machine that shares the data directory can test the lock. Dagster's code
server cannot be queried instead, because it forgets the runs that it started when it is reloaded.

A Dagster run holds its lock until its process exits. A job run holds its lock until it finishes;
call the `*_job_run_*` functions under the job lock.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal, Protocol
from urllib.parse import quote

from filelock import BaseFileLock, FileLock, Timeout

from hermes_pipelines.settings import Settings

ConcurrencyGroup = Literal["main", "graph"]

WORKER_QUEUE_TIMEOUT_SECS = 1800
"""How long the next step of a run may wait for a Celery worker."""
_LOCK_FILE_RETENTION_SECS = 24 * 3600
_SLOT_POLL_INTERVAL_SECS = 0.05

_liveness_locks: dict[Path, BaseFileLock] = {}
"""The liveness locks that this process holds."""


class LockableRun(Protocol):
    id: str
    next_step_deadline: float


@contextmanager
def acquire_concurrency_slot(
    settings: Settings, group: ConcurrencyGroup = "main", job_name: str | None = None
) -> Iterator[None]:
    """Block until `group` has a free slot and no other run of `job_name` holds one.

    The slots bound peak memory: `main` has HERMES_JOB_CONCURRENCY of them, and `graph` has one.
    """
    lock_directory = settings.ensure_directory("locks")
    slot_count = settings.job_concurrency if group == "main" else 1
    slot_paths = [lock_directory / f"{group}-slot-{index}.lock" for index in range(slot_count)]
    with ExitStack() as stack:
        # Acquire this first, so that a job's second run waits without occupying a slot.
        if job_name:
            stack.enter_context(FileLock(lock_directory / f"exclusive.{job_name}.lock"))
        # Hold the queue lock while waiting, so that a slot's holder cannot reacquire it first.
        with FileLock(lock_directory / f"{group}-line.lock"):
            stack.callback(_acquire_any_lock(slot_paths).release)
        yield


def _acquire_any_lock(paths: Sequence[Path]) -> BaseFileLock:
    while True:
        for path in paths:
            with suppress(Timeout):
                lock = FileLock(path, blocking=False)
                lock.acquire()
                return lock
        time.sleep(_SLOT_POLL_INTERVAL_SECS)


def acquire_dagster_run_lock(settings: Settings, run_id: str) -> bool:
    """Lock the run until this process exits, and return whether the lock was acquired.

    Dagster records a run as finished only after its last step, so no step may release the lock.
    """
    with suppress(OSError):  # the steps report a full disk
        return _acquire_liveness_lock(_get_dagster_run_lock_path(settings, run_id))
    return False


def is_dagster_run_alive(settings: Settings, run_id: str) -> bool:
    return _is_locked(_get_dagster_run_lock_path(settings, run_id))


def delete_stale_run_locks(settings: Settings) -> None:
    """Delete the unlocked files of Dagster runs that started over a day ago."""
    cutoff = time.time() - _LOCK_FILE_RETENTION_SECS
    for path in settings.ensure_directory("locks", "runs").iterdir():
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < cutoff and not _is_locked(path):
                path.unlink()


def acquire_job_run_lock(settings: Settings, job_name: str, run: LockableRun) -> None:
    """Lock the run, unless another of its steps already holds the lock."""
    run.next_step_deadline = 0.0
    _acquire_liveness_lock(_get_job_run_lock_path(settings, job_name, run))


def suspend_job_run_lock(settings: Settings, job_name: str, run: LockableRun) -> None:
    """Replace the lock with a deadline between Celery steps, because a worker outlives the run."""
    if settings.executor == "celery":
        run.next_step_deadline = time.time() + WORKER_QUEUE_TIMEOUT_SECS
        release_job_run_lock(settings, job_name, run)


def release_job_run_lock(settings: Settings, job_name: str, run: LockableRun) -> None:
    _release_liveness_lock(_get_job_run_lock_path(settings, job_name, run))


def is_job_run_alive(settings: Settings, job_name: str, run: LockableRun) -> bool:
    path = _get_job_run_lock_path(settings, job_name, run)
    return _is_locked(path) or time.time() < run.next_step_deadline


def _acquire_liveness_lock(path: Path) -> bool:
    """Acquire the lock without blocking. Return False if any process already holds it."""
    if path in _liveness_locks:
        return False
    lock = FileLock(path, thread_local=False, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        return False
    _liveness_locks[path] = lock
    return True


def _release_liveness_lock(path: Path) -> None:
    if lock := _liveness_locks.pop(path, None):
        lock.release()
    path.unlink(missing_ok=True)


def _is_locked(path: Path) -> bool:
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True


def _get_dagster_run_lock_path(settings: Settings, run_id: str) -> Path:
    return settings.ensure_directory("locks", "runs") / f"{run_id}.lock"


def _get_job_run_lock_path(settings: Settings, job_name: str, run: LockableRun) -> Path:
    return settings.ensure_directory("locks") / f"run.{job_name}.{quote(run.id, safe='')}.lock"
