"""Run the query agent as a service that consumes tasks from Redis queues."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from redis import RedisError

from hermes_pipelines.errors import HermesError, InvalidDataError
from hermes_pipelines.operations.monitoring.heartbeat import (
    AgentInstance,
    list_live_instances,
    run_heartbeat_thread,
)
from hermes_pipelines.query.agent import QueryAgent, open_query_agent
from hermes_pipelines.query.contract import (
    OUTBOX_PATTERN,
    QueryError,
    QueryResult,
    build_placeholder_task,
    parse_task,
)
from hermes_pipelines.query.sources import SOURCES
from hermes_pipelines.query.transport import broker, replies
from hermes_pipelines.query.transport.addresses import AGENT_NAME, SHARED_QUEUE, get_instance_queue
from hermes_pipelines.query.transport.broker import BrokerMessage
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import translate_redis_errors
from hermes_pipelines.stores.redis_ownership import reject_foreign_data_async

_STOP_GRACE_SECS = 2

log = logging.getLogger(__name__)


@asynccontextmanager
async def run_agent_service(settings: Settings) -> AsyncIterator[QueryAgent]:
    """Run the service for the duration of the block. On exit, every consumed task gets a reply."""
    async with AsyncExitStack() as stack:
        agent = await stack.enter_async_context(open_query_agent(settings))
        agent.is_service = True
        details = {"queue": SHARED_QUEUE, "sources": ",".join(SOURCES)}
        instance = AgentInstance(get_state=lambda: "running" if agent.tasks else "idle")
        handler = _MessageHandler(agent)
        stack.push_async_callback(handler.close)

        stop_event = threading.Event()
        consumer_thread = threading.Thread(
            target=broker.consume_messages,
            args=(settings, instance.id, handler.enqueue_message, stop_event),
            daemon=True,
        )
        stack.enter_context(run_heartbeat_thread(settings, AGENT_NAME, instance, details))
        consumer_thread.start()
        stack.push_async_callback(asyncio.to_thread, consumer_thread.join)
        stack.callback(stop_event.set)
        yield agent


class _MessageHandler:
    def __init__(self, agent: QueryAgent) -> None:
        self._agent = agent
        self._loop = asyncio.get_running_loop()
        self._tasks = agent.tasks
        self._sender = broker.MessageSender(agent.settings)
        self._background_tasks: set[asyncio.Task[None]] = set()

    def enqueue_message(self, message: BrokerMessage) -> None:
        """Pass `message` from the consumer thread to the event loop."""
        self._loop.call_soon_threadsafe(self._handle_message, message)

    def _handle_message(self, message: BrokerMessage) -> None:
        fields = message.fields
        if fields.get("payload_type") == "cancel":
            if not self._tasks.cancel_task(str(fields.get("id"))) and message.from_shared_queue:
                self._background_tasks.add(
                    broadcast_task := asyncio.create_task(self._broadcast_cancel(message))
                )
                broadcast_task.add_done_callback(self._background_tasks.discard)
            return
        if self._tasks.has_message(message.id):  # a resend of a task that is still in flight
            return
        send_reply = partial(self._send_reply, message)
        self._tasks.start_task(
            build_placeholder_task(fields), message.id, self._run_message_task(message), send_reply
        )

    async def close(self) -> None:
        stop_error = QueryError("unavailable", "The query agent is stopping. Send the task again.")
        await self._tasks.stop_all_tasks(stop_error, _STOP_GRACE_SECS)
        await asyncio.gather(*self._background_tasks)
        self._sender.close()

    async def _run_message_task(self, message: BrokerMessage) -> QueryResult:
        if message.fields.get("payload_type", "task") != "task":
            raise InvalidDataError("A message's `payload_type` must be `task` or `cancel`.")
        with translate_redis_errors(self._agent.settings):  # the owner may have changed
            await reject_foreign_data_async(self._agent.settings, self._agent.redis)
        return await self._agent.run_task(parse_task(message.fields))

    async def _send_reply(self, message: BrokerMessage, result: QueryResult) -> None:
        outbox = message.fields.get("outbox")
        try:
            if isinstance(outbox, str) and OUTBOX_PATTERN.fullmatch(outbox):
                result.message_id = message.id
                await replies.push_to_outbox(self._agent.redis, outbox, result)
            else:
                await replies.write_to_result_backend(self._agent.redis, message.id, result)
        except (RedisError, HermesError) as error:
            log.warning("The reply to %r was not delivered (%s).", result.id, type(error).__name__)

    async def _broadcast_cancel(self, cancel_message: BrokerMessage) -> None:
        """Forward a cancel to every agent, including this one: the task may still be queued."""
        try:
            for instance_id in await list_live_instances(self._agent.redis, AGENT_NAME):
                self._sender.send_message(
                    get_instance_queue(instance_id), cancel_message.id, cancel_message.fields
                )
        except (RedisError, HermesError) as error:
            log.warning("Failed to broadcast a cancel message (%s).", type(error).__name__)
