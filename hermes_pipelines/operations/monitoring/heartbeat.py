"""Agent registration, heartbeats and state in Redis."""

import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, cast

from redis import Redis, RedisError
from redis.asyncio import Redis as AsyncRedis

from hermes_pipelines.errors import HermesError
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

HEARTBEAT_INTERVAL_SECS = 1
_TTL_SECS = 5

# Instances expire by the Redis server's clock, because the agents' clocks may be skewed.
_REMOVE_EXPIRED_SCRIPT = """
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now)
"""
_RENEW_INSTANCE_SCRIPT = (
    _REMOVE_EXPIRED_SCRIPT + "redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[1])"
)
_LIST_INSTANCES_SCRIPT = _REMOVE_EXPIRED_SCRIPT + "return redis.call('ZRANGE', KEYS[1], 0, -1)"
_DEREGISTER_INSTANCE_SCRIPT = f"""{_REMOVE_EXPIRED_SCRIPT}
redis.call('ZREM', KEYS[1], ARGV[1])
if redis.call('EXISTS', KEYS[1]) == 0 then
    redis.call('DEL', KEYS[2])
    redis.call('HSET', KEYS[3], 'state', 'stopped')
end
"""


@dataclass(frozen=True)
class AgentStatus:
    alive: bool
    state: str | None
    """The last reported state, even if the agent has since died. None if it never registered."""
    last_beat: datetime | None


@dataclass
class AgentInstance:
    """One of the processes that serve under an agent name."""

    get_state: Callable[[], str]
    """Called on each heartbeat."""
    id: str = field(default_factory=lambda: secrets.token_hex(8))


def send_heartbeat(
    redis: Redis, agent_name: str, ttl_secs: int, details: Mapping[str, str] | None = None
) -> None:
    """Renew the heartbeat and re-register, to survive a flush. The reported state is preserved."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    registration = {
        "name": agent_name,
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "last_beat": now,
    }
    with redis.pipeline() as pipeline:
        pipeline.hset(
            _get_registry_key(agent_name), mapping=cast(Any, {**registration, **(details or {})})
        )
        pipeline.hsetnx(_get_registry_key(agent_name), "state", "idle")
        pipeline.set(_get_heartbeat_key(agent_name), now, ex=ttl_secs)
        pipeline.execute()


def set_agent_state(redis: Redis, agent_name: str, state: str) -> None:
    """Set the state to `idle`, `running <job>` or `failed`. Callable from any process."""
    redis.hset(_get_registry_key(agent_name), "state", state)


def read_agent_detail(redis: Redis, agent_name: str, name: str) -> str:
    value = cast(bytes | None, redis.hget(_get_registry_key(agent_name), name))
    return (value or b"").decode(errors="replace")


def read_agent_status(redis: Redis, agent_name: str) -> AgentStatus:
    state, last_heartbeat = cast(
        list[bytes | None], redis.hmget(_get_registry_key(agent_name), ["state", "last_beat"])
    )
    return AgentStatus(
        alive=bool(redis.exists(_get_heartbeat_key(agent_name))),
        state=state.decode() if state else None,
        last_beat=datetime.fromisoformat(last_heartbeat.decode()) if last_heartbeat else None,
    )


@contextmanager
def run_heartbeat_thread(
    settings: Settings, agent_name: str, instance: AgentInstance, details: Mapping[str, str]
) -> Iterator[None]:
    """Send heartbeats from a thread for the duration of the block, tolerating Redis outages."""
    keys = (
        _get_instances_key(agent_name),
        _get_heartbeat_key(agent_name),
        _get_registry_key(agent_name),
    )
    stop_event = threading.Event()

    def renew_instance() -> None:
        redis.eval(_RENEW_INSTANCE_SCRIPT, 1, keys[0], instance.id, _TTL_SECS)
        send_heartbeat(redis, agent_name, _TTL_SECS, {**details, "state": instance.get_state()})

    def renew_until_stopped() -> None:
        while not stop_event.wait(HEARTBEAT_INTERVAL_SECS):
            with suppress(RedisError, HermesError):
                renew_instance()

    with connect_redis(settings) as redis:
        with translate_redis_errors(settings):
            renew_instance()
        thread = threading.Thread(target=renew_until_stopped, name=agent_name, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()
            with suppress(RedisError, HermesError):  # the keys expire regardless
                redis.eval(_DEREGISTER_INSTANCE_SCRIPT, len(keys), *keys, instance.id)


async def list_live_instances(redis: AsyncRedis, agent_name: str) -> list[str]:
    instance_ids = await redis.execute_command(
        "EVAL", _LIST_INSTANCES_SCRIPT, 1, _get_instances_key(agent_name)
    )
    return [instance_id.decode() for instance_id in instance_ids]


async def is_registered(redis: AsyncRedis, agent_name: str) -> bool:
    """Return whether an agent has registered under `agent_name` since Redis was last flushed."""
    return bool(await redis.exists(_get_registry_key(agent_name)))


def _get_registry_key(agent_name: str) -> str:
    return f"registry:agent:{agent_name}"


def _get_heartbeat_key(agent_name: str) -> str:
    return f"agent:{agent_name}:heartbeat"


def _get_instances_key(agent_name: str) -> str:
    return f"agent:{agent_name}:instances"
