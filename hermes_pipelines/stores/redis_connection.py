"""Connect to the Redis server in `REDIS_URL`, or else to the embedded server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from hermes_pipelines.errors import AuthenticationError, FatalError, ServiceDown
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import embedded_redis

_CONNECT_TIMEOUT_SECS = 5
_REPLY_TIMEOUT_SECS = 30
_CLUSTER_ERRORS = (
    redis.exceptions.AskError,  # includes MOVED
    redis.exceptions.ClusterCrossSlotError,
    redis.exceptions.ClusterDownError,
)


class _EmbeddedConnection(redis.UnixDomainSocketConnection):
    """Starts the server on each connect, so that a long-lived client survives a restart."""

    def __init__(self, directory: Path, **options: Any) -> None:
        super().__init__(**options)
        self._directory = directory

    def _connect(self) -> Any:
        embedded_redis.start_server(self._directory)
        return super()._connect()


def connect_redis(settings: Settings) -> redis.Redis:
    """Return a thread-safe client that returns bytes and connects on its first command."""
    options: dict[str, Any] = {
        "socket_connect_timeout": _CONNECT_TIMEOUT_SECS,
        "socket_timeout": _REPLY_TIMEOUT_SECS,
        "max_connections": 2**31,  # one per thread; the library's default limit is 100
        "retry": Retry(NoBackoff(), 1),  # once, for a stale pooled connection
    }
    if not settings.redis_url:
        directory = settings.ensure_directory("redis")
        options |= {"directory": directory, "path": str(embedded_redis.get_socket_path(directory))}
        return redis.Redis.from_pool(redis.ConnectionPool(_EmbeddedConnection, **options))
    try:
        return redis.Redis.from_url(settings.redis_url.reveal(), **options)
    except ValueError:
        message = "REDIS_URL is not valid. Use the format redis://:password@host:6379/0."
        raise FatalError(message) from None


def get_redis_url(settings: Settings) -> str:
    """Return the URL for libraries that open their own connections. It may contain a password."""
    if settings.redis_url:
        return settings.redis_url.reveal()
    embedded_redis.start_server(settings.ensure_directory("redis"))
    return _get_embedded_url(settings)


def get_redacted_url(settings: Settings) -> str:
    """Return the URL without credentials, for messages."""
    if not settings.redis_url:
        return _get_embedded_url(settings)
    parts = urlsplit(settings.redis_url.reveal())
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def reject_cluster(client: redis.Redis) -> None:
    """Read keys in two hash slots, which fails on Redis Cluster. Use `translate_redis_errors`."""
    client.exists("hermes:probe:1", "hermes:probe:2")


@contextmanager
def translate_redis_errors(settings: Settings) -> Iterator[None]:
    """Translate redis-py exceptions into one-line errors that state the remedy."""
    try:
        yield
    except (redis.AuthenticationError, redis.exceptions.NoPermissionError):
        message = (
            f"Redis at {get_redacted_url(settings)} rejected the credentials. Check REDIS_URL."
        )
        raise AuthenticationError(message) from None
    except (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError):
        message = (
            f"Redis at {get_redacted_url(settings)} cannot be reached. "
            "Start it, or check REDIS_URL."
        )
        raise ServiceDown(message) from None
    except _CLUSTER_ERRORS:
        raise FatalError(
            f"Redis at {get_redacted_url(settings)} is a Redis Cluster node, which cannot update "
            "several keys in one transaction. Set REDIS_URL to a single primary."
        ) from None
    except redis.OutOfMemoryError:
        message = f"Redis at {get_redacted_url(settings)} is out of memory. Raise its maxmemory."
        raise ServiceDown(message) from None


def _get_embedded_url(settings: Settings) -> str:
    return (
        f"unix://{quote(str(embedded_redis.get_socket_path(settings.ensure_directory('redis'))))}"
    )
