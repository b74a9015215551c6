"""Invalidate cached query results when the graph or documents that they came from change.

A store's cache is disabled and cleared before its data changes, and re-enabled afterwards with a
new epoch. A result is cached only in the epoch in which its query began. Every cached result is
therefore current, and a hit needs no validation. If a build crashes, the cache stays disabled until
the next run.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Literal, cast, get_args

from redis import Redis

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import redis_ownership
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

if TYPE_CHECKING:
    from filelock import BaseFileLock

StoreName = Literal["graph", "query_database", "documents", "models"]
"""`models` never changes: an LLM's answer to a plain prompt does not depend on stored data."""

DISABLED_EPOCH = b""
"""The epoch of a store while its data is changing."""


def get_cache_key(source: str, store: StoreName, digest: str) -> str:
    return f"query_cache:{source}:{store}-{digest}"


def get_version_key(store: StoreName) -> str:
    """Return the key of the Redis hash with the store's `version` and `epoch`."""
    return f"hermes:data_version:{store}"


@contextmanager
def invalidate_query_cache(
    settings: Settings, store: StoreName, version: str | None
) -> Iterator[None]:
    """Disable the store's cache around a change that is visible to readers.

    `version` is the new data version, or None if the store is being deleted.
    """
    with (
        _get_version_lock(settings, store),
        translate_redis_errors(settings),
        connect_redis(settings) as redis,
    ):
        redis_ownership.acquire_ownership(settings, redis)
        _disable_cache(redis, store)
        yield
        _disable_cache(redis, store)  # another host may have enabled it after a Redis flush
        _enable_cache(redis, store, version)


def ensure_cache_version(settings: Settings, store: StoreName, version: str | None) -> None:
    """Re-enable a cache that a killed build left disabled. Call when there is nothing to build."""
    with (
        _get_version_lock(settings, store),
        translate_redis_errors(settings),
        connect_redis(settings) as redis,
    ):
        if redis_ownership.has_local_data(settings):
            redis_ownership.acquire_ownership(settings, redis)
        elif redis_ownership.read_other_owner(settings, redis):
            return
        stored_version, epoch = cast(
            list[bytes | None], redis.hmget(get_version_key(store), ["version", "epoch"])
        )
        if not epoch or stored_version != (version or "").encode():
            _disable_cache(redis, store)
            _enable_cache(redis, store, version)


@contextmanager
def reset_query_caches(redis: Redis) -> Iterator[None]:
    """Clear and disable all caches for the block, then discard their versions."""
    stores = get_args(StoreName)
    for store in stores:
        _disable_cache(redis, store)
    yield
    redis.delete(*map(get_version_key, stores))


def begin_epoch(settings: Settings, redis: Redis, store: StoreName) -> bytes:
    """Return an epoch for a store that Redis has no record of, creating one if possible.

    The record is missing after a Redis flush, or if the store was never written.
    """
    from filelock import Timeout

    with suppress(Timeout), _get_version_lock(settings, store).acquire(blocking=False):
        redis.hsetnx(get_version_key(store), "epoch", secrets.token_hex(8))
    return cast(bytes | None, redis.hget(get_version_key(store), "epoch")) or DISABLED_EPOCH


def _disable_cache(redis: Redis, store: StoreName) -> None:
    redis.hset(get_version_key(store), mapping={"epoch": DISABLED_EPOCH})
    with redis.pipeline(transaction=False) as pipeline:
        for key in redis.scan_iter(get_cache_key("*", store, "*"), count=1000):
            pipeline.unlink(key)
        pipeline.execute()


def _enable_cache(redis: Redis, store: StoreName, version: str | None) -> None:
    redis.hset(
        get_version_key(store), mapping={"version": version or "", "epoch": secrets.token_hex(8)}
    )


def _get_version_lock(settings: Settings, store: StoreName) -> "BaseFileLock":
    """Return the file lock that marks a change in progress, even if Redis is flushed."""
    from filelock import FileLock

    return FileLock(settings.ensure_directory("locks") / f"{store}-version.lock")
