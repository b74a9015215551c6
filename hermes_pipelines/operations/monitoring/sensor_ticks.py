"""Record when the sensors and the schedule that a cycle needs last completed a tick.

One that is switched off, one that fails and one whose daemon hangs all stop recording ticks.
"""

import time
from contextlib import suppress
from pathlib import Path

from hermes_pipelines.operations import processes
from hermes_pipelines.settings import Settings

TICK_TIMEOUTS_SECS = {"cycle_sensor": 90, "watch_sensor": 90, "cycle_schedule": 150}
_RESUMED = "resumed"
"""The file that records the first tick after a period without any."""


def record_tick(settings: Settings, sensor_name: str) -> None:
    with suppress(OSError):  # the jobs report a full disk
        settings.ensure_directory("monitoring")
        if not has_recent_tick(settings):
            _get_tick_path(settings, _RESUMED).touch()
        _get_tick_path(settings, sensor_name).touch()


def has_recent_tick(settings: Settings) -> bool:
    return time.time() - _read_latest_tick_time(settings) < min(TICK_TIMEOUTS_SECS.values())


def find_silent_sensors(settings: Settings) -> list[str]:
    """Return the names of those that are overdue although the daemon should be running."""
    expected_since = _read_modification_time(_get_tick_path(settings, _RESUMED))
    up_ready_at = _read_modification_time(processes.get_supervisor_marker_path(settings))
    if up_ready_at and processes.find_running_processes(settings, "up"):
        expected_since, checked_at = max(expected_since, up_ready_at), time.time()
    elif has_recent_tick(settings):
        # Another daemon may have been stopped on purpose, so compare its sensors with each other.
        checked_at = _read_latest_tick_time(settings)
    else:
        return []
    return [
        name
        for name, timeout_secs in TICK_TIMEOUTS_SECS.items()
        if checked_at - max(expected_since, _read_modification_time(_get_tick_path(settings, name)))
        > timeout_secs
        and (name != "cycle_schedule" or settings.agg_agent_interval_secs % 60 == 0)
    ]


def _read_latest_tick_time(settings: Settings) -> float:
    return max(
        _read_modification_time(_get_tick_path(settings, name)) for name in TICK_TIMEOUTS_SECS
    )


def _read_modification_time(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0.0


def _get_tick_path(settings: Settings, name: str) -> Path:
    return settings.data_dir / "monitoring" / f"{name}.tick"
