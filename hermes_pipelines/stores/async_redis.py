"""Provide the asyncio equivalent of `redis_connection.connect_redis`."""

import asyncio
from pathlib import Path
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis, UnixDomainSocketConnection
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.redis_connection import connect_redis

_MAX_CONNECTIONS = 32


class _CancellationSafeConnection(AbstractConnection):
    """Re-raises a cancellation that redis-py loses while sending.

    redis-py uses `wait_for`, which on Python 3.11 swallows a cancellation that arrives as it ends.
    """

    async def send_packed_command(self, *args: Any, **kwargs: Any) -> None:
        task = asyncio.current_task()
        assert task
        cancel_count = task.cancelling()
        await super().send_packed_command(*args, **kwargs)
        if task.cancelling() > cancel_count:
            await self.disconnect(nowait=True)  # the reply will never be read
            raise asyncio.CancelledError


class _AsyncEmbeddedConnection(UnixDomainSocketConnection):
    def __init__(self, *, directory: Path, **options: Any) -> None:
        super().__init__(**options)
        self._directory = directory

    async def _connect(self) -> None:
        try:
            await super()._connect()
        except (FileNotFoundError, ConnectionError):
            await asyncio.to_thread(embedded_redis.start_server, self._directory)
            await super()._connect()


def connect_redis_async(settings: Settings) -> Redis:
    """Return a client for one event loop. Commands block while the pool is exhausted."""
    sync_options = connect_redis(settings).connection_pool.connection_kwargs
    options = {name: sync_options[name] for name in ("socket_connect_timeout", "socket_timeout")}
    options |= {"retry": Retry(NoBackoff(), 1), "max_connections": _MAX_CONNECTIONS}
    if settings.redis_url:
        pool = BlockingConnectionPool.from_url(settings.redis_url.reveal(), **options)
    else:
        options |= {"directory": sync_options["directory"], "path": sync_options["path"]}
        pool = BlockingConnectionPool(connection_class=_AsyncEmbeddedConnection, **options)
    pool.connection_class = type(
        "Connection", (_CancellationSafeConnection, pool.connection_class), {}
    )
    return Redis.from_pool(pool)
