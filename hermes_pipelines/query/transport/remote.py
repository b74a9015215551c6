"""The client side of the transport: send tasks to running agents and await the replies."""

import asyncio
import random
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import msgspec
from redis import RedisError
from redis.asyncio import Redis

from hermes_pipelines.errors import HermesError
from hermes_pipelines.operations.monitoring.heartbeat import (
    HEARTBEAT_INTERVAL_SECS,
    is_registered,
    list_live_instances,
)
from hermes_pipelines.query.agent import get_task_timeout_secs
from hermes_pipelines.query.contract import QueryError, QueryResult, QueryTask, generate_id
from hermes_pipelines.query.transport.addresses import AGENT_NAME, SHARED_QUEUE, get_instance_queue
from hermes_pipelines.settings import Settings

if TYPE_CHECKING:
    from hermes_pipelines.query.transport.broker import MessageSender

_LIVENESS_CHECK_SECS = 0.5
_CHECKS_PER_RESEND = 4

_decode_result = msgspec.json.Decoder(QueryResult).decode


class RemoteAgentClient:
    """Sends each task to one agent's instance queue, so that its heartbeat can be monitored."""

    def __init__(self, settings: Settings, redis: Redis) -> None:
        self._settings = settings
        self._redis = redis
        self._outbox = f"outbox:client-{generate_id()}"
        self._pending_replies: dict[str, asyncio.Future[QueryResult]] = {}
        self._listener_task: asyncio.Task[None] | None = None
        self._had_agents = False

    async def run_task(self, task: QueryTask) -> QueryResult | None:
        """Run `task` on a running agent, or return None if there is none.

        If the agent dies, the task is resent to another.
        """
        try:
            async with asyncio.timeout(get_task_timeout_secs(self._settings, task.source) + 5):
                while instance_ids := await self._list_live_instances():
                    if result := await self._run_on_instance(random.choice(instance_ids), task):
                        return result
        except TimeoutError:
            message = (
                "Timed out waiting for the query agent. See the log of `hermes-pipelines serve`."
            )
            raise QueryError("timeout", message) from None
        return None

    async def cancel_task(self, task_id: str) -> None:
        """Cancel the task, regardless of which client sent it."""
        if await self._list_live_instances():
            self._send_cancel(SHARED_QUEUE, task_id)

    async def close(self) -> None:
        if self._listener_task:
            self._listener_task.cancel()
            await asyncio.wait([self._listener_task])
        if "_sender" in vars(self):
            self._sender.close()

    @cached_property
    def _sender(self) -> "MessageSender":
        from hermes_pipelines.query.transport.broker import MessageSender

        return MessageSender(self._settings)

    async def _list_live_instances(self) -> list[str]:
        instance_ids = await list_live_instances(self._redis, AGENT_NAME)
        if (
            not instance_ids
            and self._had_agents
            and not await is_registered(self._redis, AGENT_NAME)
        ):
            await asyncio.sleep(
                2 * HEARTBEAT_INTERVAL_SECS
            )  # Redis was flushed; the agents will re-register
            instance_ids = await list_live_instances(self._redis, AGENT_NAME)
        self._had_agents = bool(instance_ids)
        return instance_ids

    async def _run_on_instance(self, instance_id: str, task: QueryTask) -> QueryResult | None:
        """Run `task` on one agent. Return None if that agent dies first."""
        queue, message_id = get_instance_queue(instance_id), generate_id()
        fields: dict[str, Any] = msgspec.to_builtins(task)
        fields |= {"payload_type": "task", "outbox": self._outbox}
        self._sender.send_message(queue, message_id, fields)
        reply_future = self._pending_replies[message_id] = (
            asyncio.get_running_loop().create_future()
        )
        if not self._listener_task or self._listener_task.done():
            self._listener_task = asyncio.create_task(self._listen_for_replies())
        try:
            check_counter = count(1)
            while not (await asyncio.wait([reply_future], timeout=_LIVENESS_CHECK_SECS))[0]:
                is_alive = instance_id in await self._list_live_instances()
                if reply_future.done():
                    break
                if not is_alive:
                    await self._redis.delete(queue)
                    return None
                # A Redis flush or restart can lose the task or its reply. Agents ignore duplicates.
                if not next(check_counter) % _CHECKS_PER_RESEND:
                    self._sender.send_message(queue, message_id, fields)
        except asyncio.CancelledError:
            with suppress(RedisError, HermesError):
                self._send_cancel(queue, message_id)
            raise
        finally:
            del self._pending_replies[message_id]
        result: QueryResult = reply_future.result()
        return msgspec.structs.replace(result, message_id=None)

    def _send_cancel(self, queue: str, task_or_message_id: str) -> None:
        self._sender.send_message(
            queue, generate_id(), {"payload_type": "cancel", "id": task_or_message_id}
        )

    async def _listen_for_replies(self) -> None:
        """Resolve pending replies.

        Exit after an idle second, so an idle client does not poll Redis.
        """
        while True:
            try:
                popped = await self._redis.execute_command("BLPOP", self._outbox, 1)
            except (RedisError, HermesError):  # each waiter detects the outage itself
                popped = None
                await asyncio.sleep(_LIVENESS_CHECK_SECS)
            if popped:
                result = _decode_result(popped[1])
                if (
                    reply_future := self._pending_replies.get(result.message_id or "")
                ) and not reply_future.done():
                    reply_future.set_result(result)
            elif not self._pending_replies:
                return
