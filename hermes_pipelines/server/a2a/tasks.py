"""Execute skills as A2A tasks, and store the most recent tasks in memory."""

import asyncio
from contextlib import suppress
from typing import Any

from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers.default_request_handler_v2 import DefaultRequestHandlerV2
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import CancelTaskRequest, Part, SendMessageRequest, Task, TaskState, TaskStatus
from a2a.utils.errors import A2AError

from hermes_pipelines.errors import HermesError
from hermes_pipelines.query.contract import get_error_kind
from hermes_pipelines.server.a2a import messages
from hermes_pipelines.server.gateway import ClientGateway
from hermes_pipelines.server.responses import HttpStatusError
from hermes_pipelines.server.tokens import TokenRole

MAX_RETAINED_TASKS = 1000
MAX_RETAINED_BYTES = 64_000_000

_WORKING = TaskState.TASK_STATE_WORKING


class SkillExecutor(AgentExecutor):
    def __init__(self, gateway: ClientGateway) -> None:
        self._gateway = gateway

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        updater = _create_updater(context, event_queue)
        await event_queue.enqueue_event(
            Task(
                id=updater.task_id,
                context_id=updater.context_id,
                status=TaskStatus(state=_WORKING),
                history=[context.message],
            )
        )
        try:
            request_part = messages.select_request_part(context.message)
            skill, arguments = messages.parse_skill_call(request_part)
            result = await skill.handler(self._gateway, _get_role(context.call_context), arguments)
        except HermesError as error:
            error_message = updater.new_agent_message([Part(text=str(error))])
            await updater.update_status(_map_error_to_state(error), error_message)
        else:
            result_part = messages.build_result_part(result, request_part)
            await updater.add_artifact([result_part], name=skill.name, last_chunk=True)
            await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """Mark the task cancelled. The SDK then cancels `execute`, which cancels the query."""
        await _create_updater(context, event_queue).cancel()


class A2aRequestHandler(DefaultRequestHandlerV2):
    async def on_message_send(self, params: SendMessageRequest, context: ServerCallContext) -> Any:
        try:
            return await super().on_message_send(params, context)
        except asyncio.CancelledError:  # the client disconnected before receiving the task id
            with suppress(A2AError):
                await self.on_cancel_task(CancelTaskRequest(id=params.message.task_id), context)
            raise


class BoundedTaskStore(InMemoryTaskStore):
    """A task store, partitioned by token, that evicts the oldest finished tasks."""

    def __init__(self) -> None:
        super().__init__(owner_resolver=lambda context: _get_role(context).name)
        self._finished_tasks: dict[str, tuple[int, ServerCallContext]] = {}
        self._total_bytes = 0

    async def save(self, task: Task, context: ServerCallContext) -> None:
        await super().save(task, context)
        if task.status.state == _WORKING or task.id in self._finished_tasks:
            return
        self._finished_tasks[task.id] = (size_bytes := task.ByteSize()), context
        self._total_bytes += size_bytes
        while len(self._finished_tasks) > (
            1 if self._total_bytes > MAX_RETAINED_BYTES else MAX_RETAINED_TASKS
        ):
            size_bytes, owner_context = self._finished_tasks.pop(
                oldest_task_id := next(iter(self._finished_tasks))
            )
            self._total_bytes -= size_bytes
            await self.delete(oldest_task_id, owner_context)


def _get_role(context: ServerCallContext) -> TokenRole:
    role: TokenRole = context.state["auth"]
    return role


def _create_updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(queue, str(context.task_id), str(context.context_id))


def _map_error_to_state(error: HermesError) -> TaskState:
    if isinstance(error, HttpStatusError) or get_error_kind(error) == "invalid":
        return TaskState.TASK_STATE_REJECTED
    if get_error_kind(error) == "cancelled":
        return TaskState.TASK_STATE_CANCELED
    return TaskState.TASK_STATE_FAILED
