"""Run and restart service subprocesses until this process receives a stop signal."""

import os
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

import psutil

from hermes_pipelines.errors import FatalError
from hermes_pipelines.operations import processes
from hermes_pipelines.settings import Settings

_PROCESS_NAME_PREFIX = "service "
_MIN_STABLE_UPTIME_SECS = 60
_MAX_EARLY_EXITS = 3
_STOP_TIMEOUT_SECS = 10
_MAX_SUSPENDED_SECS = 10
_CHECK_INTERVAL_SECS = 20
_MAX_FAILED_PROBES = 3


@dataclass(frozen=True)
class ServiceSpec:
    name: str
    command: Sequence[str]
    is_ready: Callable[[], bool] = lambda: True
    """Readiness probe. The next service starts only after it returns True."""
    environment: Mapping[str, str] = field(default_factory=dict)
    is_healthy: Callable[[], bool] = lambda: True
    """Liveness probe. The service is restarted after `_MAX_FAILED_PROBES` consecutive failures."""
    is_proxy: bool = False
    """If true, a subprocess does the work, and the service is restarted when it has none left."""


class _ServiceProcess:
    def __init__(self, service: ServiceSpec, settings: Settings) -> None:
        self.service = service
        self.early_exit_count = 0
        self._settings = settings
        self.start_process()

    def start_process(self) -> None:
        # In its own session, Ctrl-C reaches only the supervisor, which stops the services in order.
        self._registration = ExitStack()
        self.child = self._registration.enter_context(
            processes.start_registered_process(
                self._settings,
                _PROCESS_NAME_PREFIX + self.service.name,
                self.service.command,
                os.environ | dict(self.service.environment),
            )
        )
        self.started_at = self._resumed_at = self._probed_at = time.monotonic()
        self._failed_probe_count = 0
        self._subprocesses: list[psutil.Process] = []

    def find_failure(self) -> str | None:
        """Return why the service needs a restart, or None if it does not."""
        if self.child.poll() is not None:
            return "exited"
        if self._has_lost_subprocess():
            return "lost its subprocess"
        now = time.monotonic()
        if not processes.is_suspended(self.child.pid):
            self._resumed_at = now
        elif now - self._resumed_at > _MAX_SUSPENDED_SECS:
            return "was suspended"
        if now - self._probed_at > _CHECK_INTERVAL_SECS:
            is_healthy = self.service.is_healthy()
            self._failed_probe_count = 0 if is_healthy else self._failed_probe_count + 1
            self._probed_at = time.monotonic()
        return "stopped responding" if self._failed_probe_count >= _MAX_FAILED_PROBES else None

    def _has_lost_subprocess(self) -> bool:
        # Listing children reads the whole process table, so do it only when the known one exits.
        if not self.service.is_proxy or any(map(processes.is_alive, self._subprocesses)):
            return False
        if not self.service.is_ready():
            return False
        self._subprocesses = psutil.Process(self.child.pid).children()
        return not any(map(processes.is_alive, self._subprocesses))

    def stop_process(self) -> None:
        with self._registration:
            if self.child.poll() is None:
                processes.stop_processes([psutil.Process(self.child.pid)], _STOP_TIMEOUT_SECS)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.child.pid, signal.SIGKILL)  # children orphaned by a crash
            self.child.wait()

    def restart_process(self) -> None:
        is_early_exit = time.monotonic() - self.started_at < _MIN_STABLE_UPTIME_SECS
        self.early_exit_count = self.early_exit_count + 1 if is_early_exit else 0
        if self.early_exit_count >= _MAX_EARLY_EXITS:
            raise FatalError(
                f"The {self.service.name} keeps exiting. See the output of `up` for the cause."
            )
        self.stop_process()
        self.start_process()


def stop_orphaned_services(settings: Settings) -> None:
    """Stop the services left running by a supervisor that received SIGKILL."""
    processes.stop_processes(
        list(processes.find_running_processes(settings, f"{_PROCESS_NAME_PREFIX}*")),
        _STOP_TIMEOUT_SECS,
    )


def supervise_services(
    services: Sequence[ServiceSpec],
    settings: Settings,
    on_ready: Callable[[], object],
    on_restart: Callable[[str, str], object],
    on_check: Callable[[], object],
) -> None:
    """Start `services` in order, restart any that exits or hangs, and stop them in reverse order.

    `on_restart` receives the service's name and the cause. `on_check` is called every
    `_CHECK_INTERVAL_SECS` once all services are ready.
    """
    stop_event = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, lambda *_: stop_event.set())
    service_processes: list[_ServiceProcess] = []

    def monitor_until(condition: Callable[[], bool]) -> bool:
        while not condition():
            if stop_event.wait(0.25):
                return False
            for process in service_processes:
                if cause := process.find_failure():
                    process.restart_process()
                    on_restart(process.service.name, cause)
        return True

    with ExitStack() as stack:
        for service in services:
            service_processes.append(_ServiceProcess(service, settings))
            stack.callback(service_processes[-1].stop_process)
            if not monitor_until(service.is_ready):
                return
        on_ready()
        while monitor_until(partial(_is_past, time.monotonic() + _CHECK_INTERVAL_SECS)):
            on_check()


def _is_past(deadline: float) -> bool:
    return time.monotonic() > deadline
