"""Dagster run tags."""

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import compute_fingerprint

UNATTENDED = "hermes/unattended"
"""The daemon launched the run, so it is not interactive."""
QUEUE = "hermes/queue"
"""Runs with the same value execute serially; see `dagster.yaml`."""
INTERVAL = "hermes/slot"
"""The id of the interval for which a cycle was started."""
UPSTREAM_RUNS = "hermes/after"
"""The ids of the upstream stages' runs that this run processes."""
TRIGGER = "hermes/trigger"
"""The id of the inbox message that requested the run."""
REQUESTED = "hermes/requested"
"""The job or hot query that the trigger names."""
SENDER = "hermes/sender"
REASON = "hermes/reason"
HOT_QUERY = "hermes/hot_query"
"""The name of the single hot query to precompute."""
LOCKED = "hermes/locked"
"""The run's process holds a run lock for its lifetime; see `operations/locks.py`."""
DATA_DIRECTORY = "hermes/data_directory"
"""The fingerprint of the path of the data directory that the run belongs to."""
ATTEMPT = "hermes/attempt"
"""The one-based attempt number of a run that repeats an interrupted one."""
RETRY_OF = "hermes/retry_of"
"""The id of the interrupted run that this run repeats."""
FAILURE_RECORDED = "hermes/failure_recorded"
"""The interrupted run has been accounted for in its jobs' state."""


def build_owner_tags(settings: Settings) -> dict[str, str]:
    """Return the tags that separate this data directory's runs from other code locations' runs."""
    return {DATA_DIRECTORY: compute_fingerprint(ascii(settings.data_dir))}


def build_daemon_run_tags(queue: str) -> dict[str, str]:
    # Triggered steps take priority over a cycle's in Celery. On Redis, lower values run first.
    priority = {"dagster-celery/run_priority": "-5"} if queue == "trigger" else {}
    return {UNATTENDED: "true", QUEUE: queue} | priority
