"""The alerts about the cycle as a whole. Each is sent once, and again when it clears."""

from contextlib import suppress
from uuid import uuid4

import msgspec
from filelock import FileLock

from hermes_pipelines.operations.monitoring import sensor_ticks, staleness
from hermes_pipelines.operations.monitoring.alerts import JobAlert, post_alert
from hermes_pipelines.operations.notifier.notifier import JobNotifier
from hermes_pipelines.operations.state.job_record import read_all_job_statuses
from hermes_pipelines.operations.triggers import CYCLE
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically

STALE_OUTPUT = "stale output"
STALE_OUTPUT_TEXT = (
    f"The lake changed over {staleness.MAX_LAG_CYCLES} cycles ago, and the output does not reflect "
    "it. Run `hermes-pipelines refresh`, and check that the daemon is running."
)


class _SentCycleAlerts(msgspec.Struct):
    names: list[str] = []
    change_id: str = msgspec.field(default_factory=lambda: uuid4().hex)
    """Idempotency key of the next change, so that it is posted once even if saving fails."""


def find_stale_jobs(settings: Settings) -> list[str]:
    lags = staleness.compute_job_lags(settings, read_all_job_statuses(settings))
    return sorted(job_name for job_name, lag in lags.items() if lag.is_stale)


def get_sensor_alert(settings: Settings) -> JobAlert | None:
    if not (sensor_names := sensor_ticks.find_silent_sensors(settings)):
        return None
    remedy = "Check on the Dagster UI's Automation page that each is switched on and succeeds."
    return JobAlert("silent sensor", f"No recent tick from {', '.join(sensor_names)}. {remedy}")


def get_cycle_alerts(settings: Settings) -> list[JobAlert]:
    active_alerts = [alert] if (alert := get_sensor_alert(settings)) else []
    if stale_jobs := find_stale_jobs(settings):
        text = f"{', '.join(stale_jobs)}: {STALE_OUTPUT_TEXT}"
        active_alerts.append(JobAlert(STALE_OUTPUT, text, urgent=True))
    return active_alerts


def send_cycle_alert_changes(settings: Settings) -> None:
    """Send the alerts that fired or cleared since the last call from any process."""
    path = settings.ensure_directory("monitoring") / "sent_alerts.json"
    notifier = JobNotifier(settings, CYCLE)
    with FileLock(settings.ensure_directory("locks") / "cycle-alerts.lock"):
        sent = _SentCycleAlerts()
        with suppress(FileNotFoundError, ValueError, msgspec.DecodeError):
            sent = msgspec.json.decode(path.read_bytes(), type=_SentCycleAlerts)
        active_alerts = {alert.name: alert for alert in get_cycle_alerts(settings)}
        for name in sorted(active_alerts.keys() - sent.names):
            post_alert(notifier, active_alerts[name], f"{sent.change_id} {name}")
        for name in sorted(set(sent.names) - active_alerts.keys()):
            notifier.post_recovery(
                name, "This alert has cleared.", idempotency_key=f"{sent.change_id} {name} cleared"
            )
        if sorted(active_alerts) != sent.names or not path.exists():
            write_atomically(path, msgspec.json.encode(_SentCycleAlerts(sorted(active_alerts))))
    notifier.send_pending()
