"""Track the tasks in flight in one process, so that each is cancellable and gets a result."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from hermes_pipelines.errors import HermesError
from hermes_pipelines.query.contract import QueryError, QueryResult, QueryTask, build_failure_result

log = logging.getLogger(__name__)


class TaskRegistry:
    def __init__(self) -> None:
        self._ids_by_execution: dict[asyncio.Task[QueryResult], tuple[str, str]] = {}
        self._reply_tasks: set[asyncio.Task[None]] = set()
        self._stop_error: QueryError | None = None

    def __len__(self) -> int:
        return len(self._ids_by_execution)

    def has_message(self, message_id: str) -> bool:
        return any(ids[1] == message_id for ids in self._ids_by_execution.values())

    def start_task(
        self,
        task: QueryTask,
        message_id: str,
        coroutine: Coroutine[Any, Any, QueryResult],
        send_reply: Callable[[QueryResult], Awaitable[None]],
    ) -> None:
        """Run `coroutine`, and call `send_reply` exactly once, even on failure or cancellation."""
        execution = asyncio.create_task(coroutine)
        self._ids_by_execution[execution] = (task.id, message_id)
        if self._stop_error:
            execution.cancel()
        reply_task = asyncio.create_task(self._reply_when_done(task, execution, send_reply))
        self._reply_tasks.add(reply_task)
        reply_task.add_done_callback(self._reply_tasks.discard)

    def cancel_task(self, task_or_message_id: str) -> bool:
        """Cancel the tasks with this task id or message id. Return False if none is in flight."""
        matching_executions = [
            execution
            for execution, ids in self._ids_by_execution.items()
            if task_or_message_id in ids
        ]
        for execution in matching_executions:
            if not execution.cancelling():  # a second cancel would interrupt its cleanup
                execution.cancel()
        return bool(matching_executions)

    async def stop_all_tasks(self, stop_error: QueryError, grace_secs: float = 0) -> None:
        """Wait up to `grace_secs`, then fail all remaining and later tasks with `stop_error`."""
        if self._ids_by_execution:
            await asyncio.wait(self._ids_by_execution, timeout=grace_secs)
        self._stop_error = stop_error
        for _, message_id in self._ids_by_execution.values():
            self.cancel_task(message_id)
        await asyncio.gather(*self._reply_tasks)

    async def _reply_when_done(
        self,
        task: QueryTask,
        execution: asyncio.Task[QueryResult],
        send_reply: Callable[[QueryResult], Awaitable[None]],
    ) -> None:
        started_at = time.perf_counter()
        try:
            result = await execution
        except asyncio.CancelledError:
            cancel_error = self._stop_error or QueryError("cancelled", "The task was cancelled.")
            result = build_failure_result(task, started_at, cancel_error)
        except HermesError as error:
            result = build_failure_result(task, started_at, error)
        except Exception as error:
            log.exception("Task %r failed.", task.id)
            message = (
                f"The query agent failed with {type(error).__name__}. See its log for details."
            )
            result = build_failure_result(task, started_at, HermesError(message))
        del self._ids_by_execution[execution]
        await send_reply(result)
