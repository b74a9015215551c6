"""Write the aggregation agent's state to Redis: `running <job>`, `failed` or `idle`."""

import time
from collections.abc import Collection

from redis import Redis, RedisError

from hermes_pipelines.errors import HermesError, ServiceDown
from hermes_pipelines.operations.monitoring import heartbeat
from hermes_pipelines.operations.state.job_record import read_all_job_statuses
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import (
    connect_redis,
    get_redacted_url,
    translate_redis_errors,
)

AGENT_NAME = "aggregation_agent"
_OUTAGE_CACHE_FACTOR = 5
"""An outage is cached for this multiple of its detection time, so that consecutive jobs do not each
wait for the timeout.
"""

_clients: dict[str, Redis] = {}
_cached_outages: dict[str, tuple[float, str]] = {}


def update_agent_state(settings: Settings, *, required: bool = False) -> None:
    """Write the state, ignoring errors unless Redis is down and `required` is set."""
    try:
        _write_agent_state(settings)
    except ServiceDown:
        if required:
            raise
    except (HermesError, RedisError, OSError, ValueError):
        pass  # a job that needs Redis raises its own, more specific error


def send_agent_heartbeat(settings: Settings, ttl_secs: int, trigger_jobs: Collection[str]) -> None:
    details = {
        "inbox": settings.agg_agent_inbox,
        "state": _compute_agent_state(settings),
        "jobs": " ".join(sorted(trigger_jobs)),
    }
    with translate_redis_errors(settings):
        heartbeat.send_heartbeat(_get_cached_client(settings), AGENT_NAME, ttl_secs, details)


def read_trigger_jobs(redis: Redis) -> list[str]:
    """Return the job names that the daemon last accepted in triggers."""
    return heartbeat.read_agent_detail(redis, AGENT_NAME, "jobs").split()


def _write_agent_state(settings: Settings) -> None:
    address, start_time = get_redacted_url(settings), time.monotonic()
    expires_at, message = _cached_outages.get(address, (0, ""))
    if start_time < expires_at:
        raise ServiceDown(message)
    try:
        with translate_redis_errors(settings):
            heartbeat.set_agent_state(
                _get_cached_client(settings), AGENT_NAME, _compute_agent_state(settings)
            )
    except ServiceDown as error:
        if (elapsed_secs := time.monotonic() - start_time) > 1:
            _cached_outages[address] = (
                time.monotonic() + _OUTAGE_CACHE_FACTOR * elapsed_secs,
                str(error),
            )
        raise


def _get_cached_client(settings: Settings) -> Redis:
    """Reuse one client across jobs, because connecting dominates the cost of an update."""
    address = settings.redis_url.reveal() if settings.redis_url else str(settings.data_dir)
    if address not in _clients:
        while _clients:
            _clients.popitem()[1].close()
        _clients[address] = connect_redis(settings)
    return _clients[address]


def _compute_agent_state(settings: Settings) -> str:
    job_statuses = read_all_job_statuses(settings)
    open_runs = [
        (run.started_at, job_name)
        for job_name in job_statuses
        for run in job_statuses[job_name].open_runs.values()
    ]
    if open_runs:
        return f"running {max(open_runs)[1]}"
    return "failed" if any(job_status.error for job_status in job_statuses.values()) else "idle"
