"""Periodic maintenance that the daemon performs between runs."""

from collections.abc import Collection

from redis import RedisError

from hermes_pipelines.errors import HermesError
from hermes_pipelines.operations.monitoring import agent_state, alerts, cycle_alerts, staleness
from hermes_pipelines.operations.notifier.notifier import flush_outbox
from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.operations.state.job_record import list_job_names, open_job_record
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors
from hermes_pipelines.stores.redis_ownership import renew_ownership

INTERVAL_SECS = 15
HEARTBEAT_TTL_SECS = 90
"""Longer than a maintenance pass that waits for a slow channel."""


def run_maintenance(
    settings: Settings, cycle_jobs: Collection[str], trigger_jobs: Collection[str]
) -> list[str]:
    """Run each maintenance task independently, and return the redacted error messages.

    `cycle_jobs` must follow the lake. `trigger_jobs` are the names that a trigger may use.
    """
    error_messages = []
    for job_name in list_job_names(settings):
        try:
            # Opening a record finishes its killed runs and repairs its files.
            with open_job_record(settings, job_name) as record:
                alerts.send_alert_changes(record)
        except (HermesError, OSError) as error:
            error_messages.append(f"{job_name}: {error}")
    try:
        staleness.save_cycle_jobs(settings, cycle_jobs)
        cycle_alerts.send_cycle_alert_changes(settings)
    except (HermesError, OSError) as error:
        error_messages.append(f"The staleness check failed: {error}")
    try:
        agent_state.send_agent_heartbeat(settings, HEARTBEAT_TTL_SECS, trigger_jobs)
        with translate_redis_errors(settings), connect_redis(settings) as redis:
            renew_ownership(settings, redis)
    except (HermesError, OSError, RedisError) as error:
        error_messages.append(f"Heartbeat failed: {error}")
    flush_outbox(settings)
    return [redact_secrets(message, settings) for message in error_messages]
