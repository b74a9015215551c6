"""Authorize client calls by role. All three protocols use this gateway."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from hermes_pipelines.client import AsyncClient, AsyncTaskHandle, QueryResult
from hermes_pipelines.operations.triggers import JobTrigger
from hermes_pipelines.server.limits import TRIGGER_BURST, TRIGGERS_PER_SECOND, TokenBucket
from hermes_pipelines.server.tokens import TokenRole
from hermes_pipelines.server.trigger_validation import TriggerValidator

WaitWrapper = Callable[[Coroutine[Any, Any, QueryResult]], Awaitable[QueryResult]]

PRIVILEGED_TASK_FIELDS = {
    "outbox": "name an `outbox`, since another agent would act on it",
    "name": "give a query a `name`, since its result may be published under it",
}
"""Task fields with side effects, each mapped to the action that its 403 message names."""


class ClientGateway:
    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self._trigger_validator = TriggerValidator(client.settings)
        self._trigger_rate_limiter = TokenBucket("triggers", TRIGGERS_PER_SECOND, TRIGGER_BURST)
        self._reader_tasks: set[AsyncTaskHandle] = set()

    async def run_query(
        self,
        role: TokenRole,
        task: dict[str, Any],
        wrap_wait: WaitWrapper = lambda pending: pending,
    ) -> QueryResult:
        """Submit `task` and return its result.

        On a cache miss, `wrap_wait` wraps the wait for the result. If the wait raises or is
        cancelled, the task is cancelled.
        """
        for field, action in PRIVILEGED_TASK_FIELDS.items():
            if task.get(field) is not None:
                role.require_full_access(action)
        handle = await self.client.submit(task)
        if handle.done():
            return await handle.result()
        if role is TokenRole.READER:
            self._reader_tasks.add(handle)
        try:
            return await wrap_wait(handle.result())
        except BaseException:
            await handle.cancel()
            raise
        finally:
            self._reader_tasks.discard(handle)

    async def cancel_task(self, role: TokenRole, task_id: str) -> bool:
        """Cancel a task, and return whether it was running in this server.

        The read-only token can cancel only tasks that were submitted with it.
        """
        if role is TokenRole.FULL:
            return await self.client.cancel(task_id)
        handles = [handle for handle in self._reader_tasks if handle.id == task_id]
        for handle in handles:
            await handle.cancel()
        return bool(handles)

    async def enqueue_trigger(self, role: TokenRole, message: bytes) -> JobTrigger:
        role.require_full_access("send triggers")
        self._trigger_rate_limiter.consume_token()
        trigger = await self._trigger_validator.validate_trigger(message)
        await self.client.trigger(message.decode("utf-8-sig").strip())
        return trigger
