"""Record each task's usage: popularity for hot queries, and the query metrics."""

import hashlib
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct
from redis import RedisError
from redis.asyncio import Redis as AsyncRedis

from hermes_pipelines.query import scripts
from hermes_pipelines.query.contract import QueryRequest, QueryResult, QueryTask
from hermes_pipelines.query.sources import is_cacheable
from hermes_pipelines.stores import query_metrics

_MAX_TRACKED_QUERY_BYTES = 32_000


class QueryArguments(Struct, frozen=True, omit_defaults=True):
    """What is stored with a named query's Cypher, or with the name of its lake tool."""

    params: Raw
    limit: int | None = None
    source: str = "neo4j"


def build_usage_arguments(task: QueryTask, request: QueryRequest) -> tuple[Any, ...]:
    """Build the arguments of `count_use` in `usage.lua`; empty for an untracked query."""
    if (
        request.source not in ("neo4j", "lake")
        or not is_cacheable(request)
        or len(request.text) + len(request.params) > _MAX_TRACKED_QUERY_BYTES
    ):
        return ()
    cypher = request.text.encode()
    arguments = msgspec.json.encode(QueryArguments(request.params, task.limit, request.source))
    usage_arguments = (
        f"q_{hashlib.sha256(arguments + cypher).hexdigest()[:16]}",
        cypher,
        arguments,
    )
    return (*usage_arguments, task.name) if task.name else usage_arguments


def add_name_conflict_note(result: QueryResult, task: QueryTask) -> None:
    result.note = (f"{result.note} " if result.note else "") + (
        f"The name {task.name!r} already refers to another query or other parameters. This query "
        "was run, and counted under an automatic name."
    )


async def record_usage(
    redis: AsyncRedis,
    result: QueryResult,
    counter_name: str,
    cost_secs: float | None,
    usage_arguments: tuple[Any, ...],
) -> bool:
    """Record a task that reached the agent. Return True if its name belongs to another query."""
    latency_bucket = "" if result.cached else query_metrics.get_bucket_field(result.duration)
    metric_arguments = (
        counter_name,
        latency_bucket,
        f"{result.duration:.6f}",
        "" if cost_secs is None else cost_secs,
    )
    with suppress(RedisError):  # a failure to record usage must not fail the task
        return bool(
            await scripts.RECORD_USAGE.run_async(
                redis, query_metrics.METRICS_KEY, *metric_arguments, *usage_arguments
            )
        )
    return False
