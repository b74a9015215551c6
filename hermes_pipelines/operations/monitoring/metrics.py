"""Render metrics in the Prometheus text format.

No value is held in process memory: job metrics come from the job status files, the rest from Redis.
Every process therefore serves the same values, across restarts.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from math import inf

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from hermes_pipelines.operations.monitoring import redis_health, sensor_ticks, staleness
from hermes_pipelines.operations.monitoring.redis_health import RedisHealth
from hermes_pipelines.operations.notifier.outbox import NotificationOutbox
from hermes_pipelines.operations.state.job_record import read_all_job_statuses
from hermes_pipelines.operations.state.job_status import MAKER_BUCKETS_SECS, JobStatus
from hermes_pipelines.settings import Settings

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

_JOB_LABEL = "job_name"  # Prometheus reserves `job` for the scrape target
_MetricDefinitions = dict[str, tuple[str, Callable[[JobStatus], float | None]]]

_COUNTERS: _MetricDefinitions = {
    "run_count": ("Finished runs.", lambda status: status.success_count + status.failure_count),
    "run_success": (
        "Successful runs, whether or not the output changed.",
        lambda status: status.success_count,
    ),
    "run_fail": ("Runs that failed or were killed.", lambda status: status.failure_count),
    "retry_count": ("Step retries.", lambda status: status.retry_count),
    "state_write_corrupt": ("State files found corrupt.", lambda status: status.corruption_count),
    "human_escalation": ("Escalations to an operator.", lambda status: status.escalation_count),
}
# Inputs of the alert rules. They are exact, whereas increase() estimates, and `resume` resets them.
_GAUGES: _MetricDefinitions = {
    "run_fail_last_day": ("Failed runs in 24 hours.", lambda status: status.failures_last_day),
    "retry_count_last_run": (
        "Retries in the last run.",
        lambda status: status.last_run_retry_count,
    ),
    "checker_pass_rate": (
        "Share of the last 20 drafts that passed.",
        lambda status: status.pass_rate,
    ),
    "maker_latency_last_run_seconds": (
        "Latency of the slowest draft in the last run that produced one.",
        lambda status: status.slowest_maker_secs or None,
    ),
    "state_write_corrupt_last_day": (
        "Corrupt state files in 24 hours.",
        lambda status: status.corruptions_last_day,
    ),
    "human_escalation_last_week": (
        "Escalations in 7 days.",
        lambda status: status.escalations_last_week,
    ),
    "job_failing": ("1 from a failure until a run succeeds.", lambda status: bool(status.error)),
    "job_dropped": ("1 from a fatal error until `resume`.", lambda status: bool(status.demotion)),
    "job_held": (
        "1 while an output waits for `approve`.",
        lambda status: status.is_awaiting_approval,
    ),
    "last_success_timestamp_seconds": (
        "Time of the last successful run.",
        lambda status: status.succeeded_at,
    ),
}


class _StaticCollector(Collector):
    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


def render_metrics(settings: Settings) -> bytes:
    """Render all metrics without acquiring any job lock. Succeeds while Redis is down."""
    job_statuses = dict(sorted(read_all_job_statuses(settings).items()))
    redis = redis_health.check_redis_health(settings, list(job_statuses))
    unsent_count = len(NotificationOutbox(settings).list_pending())
    return generate_latest(
        _StaticCollector(
            [
                *_iter_job_metrics(job_statuses),
                *_iter_cycle_metrics(settings, job_statuses),
                GaugeMetricFamily(
                    "hermes_notifications_unsent", "Messages in the outbox.", unsent_count
                ),
                GaugeMetricFamily(
                    "hermes_redis_up", "1 if Redis is reachable.", not redis.error_message
                ),
                *(() if redis.error_message else _iter_redis_metrics(redis)),
            ]
        )
    )


def _iter_job_metrics(job_statuses: Mapping[str, JobStatus]) -> Iterator[Metric]:
    for family_class, definitions in (
        (CounterMetricFamily, _COUNTERS),
        (GaugeMetricFamily, _GAUGES),
    ):
        for name, (description, get_value) in definitions.items():
            values = {
                job_name: get_value(job_status) for job_name, job_status in job_statuses.items()
            }
            yield _build_metric_family(family_class, name, description, _JOB_LABEL, values)
    latency = HistogramMetricFamily(
        "hermes_maker_latency_seconds", "Latency per draft.", labels=[_JOB_LABEL]
    )
    for job_name, job_status in job_statuses.items():
        if any(job_status.maker_buckets):
            buckets = zip(MAKER_BUCKETS_SECS, accumulate(job_status.maker_buckets), strict=True)
            latency.add_metric([job_name], _format_buckets(buckets), job_status.maker_total_secs)
    yield latency


def _iter_cycle_metrics(
    settings: Settings, job_statuses: Mapping[str, JobStatus]
) -> Iterator[Metric]:
    lags = staleness.compute_job_lags(settings, job_statuses)
    silent_sensors = sensor_ticks.find_silent_sensors(settings)
    yield _build_metric_family(
        GaugeMetricFamily,
        "job_lag_seconds",
        "Age of the oldest change in the lake that the output lacks.",
        _JOB_LABEL,
        {job_name: lag.lag_secs for job_name, lag in lags.items()},
    )
    yield _build_metric_family(
        GaugeMetricFamily,
        "job_stale",
        "1 while a job that is not paused or held lags the lake by over two cycles.",
        _JOB_LABEL,
        {job_name: lag.is_stale for job_name, lag in lags.items()},
    )
    yield _build_metric_family(
        GaugeMetricFamily,
        "sensor_silent",
        "1 while a sensor or schedule that the cycle needs completes no tick.",
        "sensor",
        {name: name in silent_sensors for name in sensor_ticks.TICK_TIMEOUTS_SECS},
    )


def _iter_redis_metrics(redis: RedisHealth) -> Iterator[Metric]:
    now = time.time()
    ages = {
        key.name: now - key.generated_at.timestamp() if key.generated_at else inf
        for key in redis.keys
    }
    description = "Seconds since a published value was computed. +Inf if its key is missing."
    yield _build_metric_family(GaugeMetricFamily, "key_age_seconds", description, "key", ages)
    liveness = {name: agent.alive for name, agent in redis.agents.items()}
    yield _build_metric_family(
        GaugeMetricFamily, "agent_up", "1 while the heartbeat is live.", "agent", liveness
    )
    yield GaugeMetricFamily(
        "hermes_dead_letters", "Triggers in the dead-letter queue.", redis.dead_letter_count
    )
    if not (queries := redis.queries):
        return
    counts = {
        "hit": queries.hits,
        "miss": queries.misses,
        "uncached": queries.uncached,
        "error": queries.errors,
    }
    yield _build_metric_family(CounterMetricFamily, "queries", "Tasks by result.", "result", counts)
    if queries.hit_rate is not None:
        yield GaugeMetricFamily(
            "hermes_cache_hit_rate", "Hits / (hits + misses).", queries.hit_rate
        )
    yield HistogramMetricFamily(
        "hermes_query_latency_seconds",
        "Latency per task not served from the cache.",
        _format_buckets(queries.latency_buckets.items()),
        queries.latency_secs,
    )


def _build_metric_family(
    family_class: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    description: str,
    label: str,
    values: Mapping[str, float | None],
) -> Metric:
    family = family_class(f"hermes_{name}", description, labels=[label])
    for label_value, value in values.items():
        if value is not None:
            family.add_metric([label_value], value)
    return family


def _format_buckets(counts: Iterable[tuple[float, int]]) -> list[tuple[str, float]]:
    return [(floatToGoString(bound), count) for bound, count in counts]
