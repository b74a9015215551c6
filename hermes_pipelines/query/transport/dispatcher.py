"""Dispatch a client's cache misses to an agent, and track them for cancellation."""

import asyncio
import os
import selectors
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

import msgspec
from redis import RedisError

from hermes_pipelines.errors import HermesError
from hermes_pipelines.query.agent import QueryAgent
from hermes_pipelines.query.contract import QueryError, QueryResult, QueryTask
from hermes_pipelines.query.transport import replies
from hermes_pipelines.query.transport.remote import RemoteAgentClient
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.async_redis import connect_redis_async
from hermes_pipelines.stores.redis_connection import translate_redis_errors
from hermes_pipelines.stores.redis_ownership import may_share_results

T = TypeVar("T")


class TaskDispatcher:
    """Dispatches to an in-process agent. The public methods are thread-safe and non-blocking."""

    def __init__(self, agent: QueryAgent, loop: asyncio.AbstractEventLoop) -> None:
        self.pid = os.getpid()
        self._agent = agent
        self._loop = loop
        self._remote_agents = RemoteAgentClient(agent.settings, agent.redis)

    def submit_task(
        self, task: QueryTask, submission_id: str, cached_result: QueryResult | None = None
    ) -> Future[QueryResult]:
        """Schedule `task`. With a `cached_result`, only deliver that to the task's outbox."""
        future: Future[QueryResult] = Future()
        future.set_running_or_notify_cancel()  # so that only `cancel_submission` can cancel it

        async def get_result() -> QueryResult:
            with translate_redis_errors(self._agent.settings):
                return cached_result or await self._run_task(task)

        async def deliver_result(result: QueryResult) -> None:
            try:
                if task.outbox:
                    await replies.push_to_outbox(self._agent.redis, task.outbox, result)
            except (RedisError, HermesError):
                result.note = f"The result could not be pushed to the outbox {task.outbox}."
            finally:
                future.set_result(result)

        def start_task() -> None:
            self._agent.tasks.start_task(task, submission_id, get_result(), deliver_result)

        self._loop.call_soon_threadsafe(start_task)
        return future

    def cancel_submission(self, submission_id: str) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._agent.tasks.cancel_task, submission_id)

    def cancel_task_by_id(self, task_id: str) -> Future[bool]:
        """Cancel the task here or on a remote agent. The future is True if it was running here."""

        async def cancel_task() -> bool:
            if not (was_local := self._agent.tasks.cancel_task(task_id)):
                with translate_redis_errors(self._agent.settings):
                    await self._remote_agents.cancel_task(task_id)
            return was_local

        return self._schedule_coroutine(cancel_task())

    def close(self) -> None:
        """Close the remote connection. The agent's owner stops the agent and its tasks."""
        if self._loop.is_running():
            self._schedule_coroutine(self._remote_agents.close())

    async def _run_task(self, task: QueryTask) -> QueryResult:
        return await self._agent.run_task(task)

    def _schedule_coroutine(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)


class BackgroundTaskDispatcher(TaskDispatcher):
    """Dispatches from a background thread to a running agent, or else to a private one."""

    def __init__(self, settings: Settings) -> None:
        # A forked child shares its parent's epoll, and would unregister our sockets as it exits.
        loop = asyncio.SelectorEventLoop(selectors.PollSelector())
        super().__init__(QueryAgent(settings, connect_redis_async(settings)), loop)
        self._thread = threading.Thread(target=loop.run_forever, name="hermes", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Cancel the tasks in flight and wait for the workers to exit."""
        if self.pid != os.getpid():
            return  # after a fork, the thread and the workers belong to the parent
        shutdown_future = self._schedule_coroutine(self._shut_down())
        shutdown_future.add_done_callback(
            lambda _: self._loop.call_soon_threadsafe(self._loop.stop)
        )
        if threading.current_thread() is not self._thread:  # the GC may call from that thread
            self._thread.join()
            self._loop.close()

    async def _run_task(self, task: QueryTask) -> QueryResult:
        may_use_remote_agents = await may_share_results(self._agent.settings, self._agent.redis)
        if may_use_remote_agents and (result := await self._remote_agents.run_task(task)):
            return result
        result = await super()._run_task(task)
        if result.ok:
            result.data = msgspec.json.decode(result.data)
        return result

    async def _shut_down(self) -> None:
        await self._agent.tasks.stop_all_tasks(QueryError("cancelled", "The client was closed."))
        await self._remote_agents.close()
        await self._agent.close()
        await self._agent.redis.aclose()
