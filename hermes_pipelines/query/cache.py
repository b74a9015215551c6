"""The query cache. `stores.data_versions` explains why an entry is never stale."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec
from redis import RedisError
from redis.asyncio import Redis

from hermes_pipelines.query import scripts
from hermes_pipelines.query.contract import CacheEntry
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.data_versions import StoreName
from hermes_pipelines.stores.redis_connection import connect_redis

SHORT_TTL_SECS = 30
LONG_TTL_SECS = 7 * 24 * 3600

_LEASE_TTL_MS = 2000
_POLL_INTERVAL_SECS = 0.02

_decode_entry = msgspec.json.Decoder(CacheEntry).decode


def build_store_arguments(
    settings: Settings, store: StoreName, epoch: bytes, entry: CacheEntry
) -> tuple[Any, ...]:
    """Build the ARGV of `store_entry.lua`, which rejects `entry` if `epoch` is outdated."""
    ttl_secs = LONG_TTL_SECS if entry.long_ttl else SHORT_TTL_SECS
    budget_bytes = settings.query_cache_mb * 1_000_000
    encoded_entry = msgspec.json.encode(entry)
    return (
        data_versions.get_version_key(store),
        epoch,
        encoded_entry,
        ttl_secs,
        budget_bytes,
        entry.version or "",
    )


class QueryCache:
    def __init__(self, settings: Settings, redis: Redis) -> None:
        self._settings = settings
        self._redis = redis

    async def get_epoch(self, store: StoreName) -> bytes:
        """Return the store's epoch. Read it before the query starts, for `get_or_compute_entry`."""
        epoch: bytes | None = await self._redis.execute_command(
            "HGET", data_versions.get_version_key(store), "epoch"
        )
        return await asyncio.to_thread(self._begin_epoch, store) if epoch is None else epoch

    async def get_entry(self, key: str) -> CacheEntry | None:
        encoded_entry = await self._redis.get(key)
        return _decode_entry(encoded_entry) if encoded_entry else None

    async def get_or_compute_entry(
        self,
        key: str,
        store: StoreName,
        epoch: bytes,
        compute_entry: Callable[[], Awaitable[CacheEntry]],
    ) -> tuple[CacheEntry, bool]:
        """Return the entry and whether it came from the cache.

        A lease in Redis ensures that only one agent computes a missing entry.
        """
        lease_key = f"hermes:cache:lease:{epoch.decode()}:{key}"
        lease_reply: Any
        while not (
            lease_reply := await scripts.ACQUIRE_LEASE.run_async(
                self._redis, key, lease_key, _LEASE_TTL_MS
            )
        ):
            await asyncio.sleep(_POLL_INTERVAL_SECS)
        if isinstance(lease_reply, bytes):
            return _decode_entry(lease_reply), True
        renewal_task = asyncio.create_task(self._renew_lease(lease_key))
        try:
            entry = await compute_entry()
            arguments = build_store_arguments(self._settings, store, epoch, entry)
            with suppress(RedisError):  # if Redis is full, the next caller recomputes the entry
                await scripts.STORE_ENTRY.run_async(self._redis, key, *arguments)
            return entry, False
        finally:
            renewal_task.cancel()
            with suppress(RedisError):
                await self._redis.delete(lease_key)

    async def _renew_lease(self, lease_key: str) -> None:
        """Renew the lease until cancelled.

        Its TTL is short, so a dead agent blocks others briefly.
        """
        while True:
            await asyncio.sleep(_LEASE_TTL_MS / 4000)
            with suppress(RedisError):
                await self._redis.pexpire(lease_key, _LEASE_TTL_MS)

    def _begin_epoch(self, store: StoreName) -> bytes:
        with suppress(RedisError), connect_redis(self._settings) as redis:
            return data_versions.begin_epoch(self._settings, redis, store)
        return data_versions.DISABLED_EPOCH
