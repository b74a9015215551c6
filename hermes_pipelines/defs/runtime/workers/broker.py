"""Celery config and Redis keys shared by runs and workers. The password stays in memory."""

import ssl
from typing import Any

from hermes_pipelines.errors import FatalError
from hermes_pipelines.settings import Settings

QUEUED = b"queued"
"""A step's heartbeat value until a worker receives it and starts writing random values."""
HEARTBEAT_INTERVAL_SECS = 2
HEARTBEAT_TIMEOUT_SECS = 30
"""A worker is considered lost if the step's heartbeat is unchanged for this long."""
KEY_TTL_SECS = 24 * 3600


def get_heartbeat_key(task_id: str) -> str:
    return f"hermes:step:{task_id}"


def get_revoked_key(task_id: str) -> str:
    """Return the key that is set when the run is cancelled or resubmits the step."""
    return f"hermes:step:{task_id}:withdrawn"


def build_executor_options(settings: Settings) -> dict[str, Any]:
    """Return the keyword arguments of `CeleryExecutor`."""
    if not settings.redis_url:
        raise FatalError(
            "Celery workers require REDIS_URL. Set it to a Redis server that all workers can reach."
        )
    url = settings.redis_url.reveal().replace("unix://", "redis+socket://", 1)
    # By default Celery does not verify the server's certificate.
    tls_options = {"ssl_cert_reqs": ssl.CERT_REQUIRED} if url.startswith("rediss:") else None
    config = {
        "broker_use_ssl": tls_options,
        "redis_backend_use_ssl": tls_options,
        "result_expires": KEY_TTL_SECS,
        "worker_disable_prefetch": True,  # a step must not wait behind a long one
        "worker_max_tasks_per_child": 1,  # free the step's memory when it ends
        "worker_redirect_stdouts": False,
        "broker_transport_options": {"max_retries": 3, "visibility_timeout": 60},
    }
    return {"broker": url, "backend": url, "config_source": config}
