"""Track the long-lived processes of a data directory, so that `down` stops only those.

A process is registered while it holds its PID file open. A reused PID and a copy of the data
directory therefore match no process, and the system clock has no effect.
"""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import embedded_redis

_STOP_TIMEOUT_SECS = 40


@contextmanager
def register_process(settings: Settings, name: str) -> Iterator[None]:
    """Register this process under `name` for the duration of the block."""
    with _create_pid_file(settings, name, os.getpid()):
        yield


@contextmanager
def start_registered_process(
    settings: Settings, name: str, command: Sequence[str], environment: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """Start `command` in a new session, registered under `name` even if this process is killed."""
    with _create_pid_file(settings, name, "starting") as pid_file:
        child = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            pass_fds=[pid_file.fileno()],
        )
        pid_path = Path(pid_file.name).rename(Path(pid_file.name).with_suffix(f".{child.pid}"))
    try:
        yield child
    finally:
        pid_path.unlink(missing_ok=True)


def find_running_processes(settings: Settings, pattern: str = "*") -> dict[psutil.Process, str]:
    names_by_process = {}
    for pid_path in _get_pid_directory(settings).resolve().glob(f"{pattern}.*"):
        with suppress(psutil.Error, OSError, ValueError):
            process = psutil.Process(int(pid_path.suffix[1:]))
            if any(file.path == str(pid_path) for file in process.open_files()):
                names_by_process[process] = pid_path.stem
    return names_by_process


def is_suspended(pid: int) -> bool:
    """Return whether a signal such as SIGSTOP has suspended the process."""
    try:
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    except psutil.NoSuchProcess:
        return False


def get_supervisor_marker_path(settings: Settings) -> Path:
    """Return the marker file that exists from when `up` is ready until an operator stops it."""
    return _get_pid_directory(settings) / "meant-to-be-up"


def has_supervisor_crashed(settings: Settings) -> bool:
    return (
        not find_running_processes(settings, "up") and get_supervisor_marker_path(settings).exists()
    )


def stop_processes(
    processes: list[psutil.Process], timeout_secs: float = _STOP_TIMEOUT_SECS
) -> None:
    """Send SIGTERM, wait up to `timeout_secs`, then kill the remaining processes and children."""
    children = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            children += process.children(recursive=True)
            process.send_signal(signal.SIGTERM)
            process.resume()  # a suspended process cannot handle the signal
    deadline = time.monotonic() + timeout_secs
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in [*processes, *children]:
        with suppress(psutil.NoSuchProcess):
            if not _is_redis_server(process):
                process.kill()


def stop_all_processes(settings: Settings) -> list[str]:
    """Stop every registered process and the embedded Redis, and return their names."""
    stopped_names: list[str] = []
    for pattern in ("up", "*"):  # `up` first, or it would restart its services
        names_by_process = find_running_processes(settings, pattern)
        stop_processes(list(names_by_process))
        stopped_names += names_by_process.values()
    get_supervisor_marker_path(settings).unlink(missing_ok=True)
    return stopped_names + (
        ["embedded Redis"] if embedded_redis.stop_server(settings.ensure_directory("redis")) else []
    )


@contextmanager
def _create_pid_file(settings: Settings, name: str, suffix: int | str) -> Iterator[BinaryIO]:
    pid_path = _get_pid_directory(settings) / f"{name}.{suffix}"
    try:
        with pid_path.open("wb") as pid_file:
            yield pid_file
    finally:
        pid_path.unlink(missing_ok=True)


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _is_redis_server(process: psutil.Process) -> bool:
    """Identify the embedded server, which must outlive whichever process started it."""
    return process.name() in ("redis-server", "valkey-server")


def _get_pid_directory(settings: Settings) -> Path:
    return settings.ensure_directory("processes", os.uname().nodename)
