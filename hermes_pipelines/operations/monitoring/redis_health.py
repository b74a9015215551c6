"""Read health data from Redis, for `status` and the metrics."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, cast

from redis import Redis, RedisError

from hermes_pipelines.errors import HermesError
from hermes_pipelines.operations.monitoring import heartbeat
from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.operations.triggers import DeadLetter, TriggerQueue
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import published
from hermes_pipelines.stores.query_metrics import QueryMetrics, read_metrics
from hermes_pipelines.stores.redis_connection import (
    connect_redis,
    reject_cluster,
    translate_redis_errors,
)
from hermes_pipelines.stores.redis_ownership import reject_foreign_data

_AGENT_NAMES = ("aggregation_agent", "query_agent")
_PREFIX_BYTES = 1024
"""A payload's envelope precedes its rows, so only this prefix of each value is read."""
_GENERATED_AT_PATTERN = re.compile(
    rb'"generated_at":\s*"(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d))"'
)


class PublishedKey(NamedTuple):
    job_name: str
    name: str
    generated_at: datetime | None
    """None if the key has expired, or was deleted or overwritten externally."""


def list_published_keys(redis: Redis, job_names: list[str]) -> list[PublishedKey]:
    publication_records = {
        job_name: record
        for job_name in job_names
        if (record := published.read_publication_record(redis, job_name))
    }
    job_by_key = {
        key: job_name for job_name, record in publication_records.items() for key in record.digests
    }
    with redis.pipeline() as pipeline:
        for key in job_by_key:
            pipeline.getrange(key, 0, _PREFIX_BYTES)
        replies = cast(list[bytes | Exception], pipeline.execute(raise_on_error=False))
    prefixes = {
        key: prefix
        for key, prefix in zip(job_by_key, replies, strict=True)
        if isinstance(prefix, bytes)
    }
    meta_keys = set(map(published.get_meta_key, job_by_key))
    return [
        PublishedKey(job_name, key, _parse_generated_at(key, prefixes))
        for key, job_name in sorted(job_by_key.items())
        if key not in meta_keys
    ]


def _parse_generated_at(key: str, prefixes: dict[str, bytes]) -> datetime | None:
    prefix = prefixes.get(key, b"")
    match = _GENERATED_AT_PATTERN.search(
        prefix and prefixes.get(published.get_meta_key(key), prefix)
    )
    return datetime.fromisoformat(match[1].decode()) if match else None


@dataclass(frozen=True)
class RedisHealth:
    error_message: str | None = None
    """Set if Redis could not be read, in which case the other fields are empty."""
    keys: list[PublishedKey] = field(default_factory=list)
    agents: dict[str, heartbeat.AgentStatus] = field(default_factory=dict)
    queries: QueryMetrics | None = None
    pending_trigger_count: int = 0
    dead_letter_count: int = 0
    newest_dead_letter: DeadLetter | None = None


def check_redis_health(settings: Settings, job_names: list[str]) -> RedisHealth:
    try:
        with translate_redis_errors(settings), connect_redis(settings) as redis:
            reject_cluster(redis)
            reject_foreign_data(settings, redis)
            trigger_queue = TriggerQueue(redis, settings.agg_agent_inbox)
            return RedisHealth(
                keys=list_published_keys(redis, job_names),
                agents={name: heartbeat.read_agent_status(redis, name) for name in _AGENT_NAMES},
                queries=read_metrics(redis),
                pending_trigger_count=trigger_queue.count_pending_triggers(),
                dead_letter_count=trigger_queue.count_dead_letters(),
                newest_dead_letter=trigger_queue.get_newest_dead_letter(),
            )
    except (HermesError, RedisError, OSError) as error:
        return RedisHealth(error_message=redact_secrets(str(error), settings))
