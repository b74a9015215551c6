"""The Python API for applications. The query engine is imported on the first cache miss."""

import asyncio
import os
import threading
import time
import weakref
from collections.abc import AsyncIterator, Callable, Generator, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Self, cast

import msgspec

from hermes_pipelines.analytics import catalog
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query import published_keys
from hermes_pipelines.query.cache_lookup import CacheLookup
from hermes_pipelines.query.contract import (
    QueryResult,
    QueryTask,
    build_failure_result,
    build_placeholder_task,
    generate_id,
)
from hermes_pipelines.query.scripts import READ_HIT
from hermes_pipelines.schemas import Payload
from hermes_pipelines.settings import Settings, load_settings
from hermes_pipelines.stores.async_redis import connect_redis_async
from hermes_pipelines.stores.published import decode_payload, get_meta_key
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

if TYPE_CHECKING:
    import duckdb

    from hermes_pipelines.query.agent import QueryAgent
    from hermes_pipelines.query.transport.dispatcher import TaskDispatcher

__all__ = [
    "AsyncClient",
    "AsyncTaskHandle",
    "Client",
    "Payload",
    "QueryResult",
    "QueryTask",
    "TaskHandle",
]

TaskLike = QueryTask | Mapping[str, Any]
QueryParams = Mapping[str, Any] | None


class _BaseTaskHandle:
    def __init__(
        self,
        id: str,
        result_or_future: QueryResult | Future[QueryResult],
        cancel_callback: Callable[[], None] = lambda: None,
    ) -> None:
        self.id = id
        self._result_or_future = result_or_future
        self._cancel_callback = cancel_callback

    def done(self) -> bool:
        return isinstance(self._result_or_future, QueryResult) or self._result_or_future.done()


class TaskHandle(_BaseTaskHandle):
    def result(self, timeout: float | None = None) -> QueryResult:
        """Wait for the result. After `timeout` seconds, raise TimeoutError; the task continues."""
        result_or_future = self._result_or_future
        return (
            result_or_future
            if isinstance(result_or_future, QueryResult)
            else result_or_future.result(timeout)
        )

    def cancel(self) -> None:
        """Cancel the task. Its result reports the cancellation, unless it finished first."""
        self._cancel_callback()


class AsyncTaskHandle(_BaseTaskHandle):
    async def result(self, timeout: float | None = None) -> QueryResult:
        """Wait for the result. After `timeout` seconds, raise TimeoutError; the task continues."""
        if isinstance(self._result_or_future, QueryResult):
            return self._result_or_future
        async with asyncio.timeout(timeout):
            return await asyncio.wrap_future(self._result_or_future)

    async def cancel(self) -> None:
        """Cancel the task. Its result reports the cancellation, unless it finished first."""
        self._cancel_callback()


class _BaseClient:
    def __init__(self, settings: Settings | None, agent: "QueryAgent | None" = None) -> None:
        self.settings = settings or load_settings()
        self._agent = agent
        self._lock = threading.Lock()
        self._dispatcher_and_finalizer: tuple[TaskDispatcher, Callable[[], object]] | None = None

    def _ensure_dispatcher(self) -> "TaskDispatcher":
        with self._lock:
            if (
                not self._dispatcher_and_finalizer
                or self._dispatcher_and_finalizer[0].pid != os.getpid()
            ):
                from hermes_pipelines.query.transport.dispatcher import (
                    BackgroundTaskDispatcher,
                    TaskDispatcher,
                )

                if self._agent:
                    dispatcher = TaskDispatcher(self._agent, asyncio.get_running_loop())
                else:
                    dispatcher = BackgroundTaskDispatcher(self.settings)
                self._dispatcher_and_finalizer = (
                    dispatcher,
                    weakref.finalize(self, dispatcher.close),
                )
            return self._dispatcher_and_finalizer[0]

    def _close_dispatcher(self) -> None:
        with self._lock:
            dispatcher_and_finalizer, self._dispatcher_and_finalizer = (
                self._dispatcher_and_finalizer,
                None,
            )
        if dispatcher_and_finalizer:
            dispatcher_and_finalizer[1]()

    def _dispatch_task(self, lookup: CacheLookup, cache_reply: Any) -> tuple[Any, ...]:
        """Dispatch the task if it needs an agent, and return the arguments of its handle."""
        cached_result = (
            lookup.parse_hit(cache_reply, raw=self._agent is not None) if cache_reply else None
        )
        if cached_result and not lookup.task.outbox:
            return cached_result.id, cached_result
        dispatch_id, dispatcher = generate_id(), self._ensure_dispatcher()
        future = dispatcher.submit_task(lookup.copy_task(), dispatch_id, cached_result)
        # garbage-collecting the client would cancel the task
        future.add_done_callback(lambda _: self)
        return lookup.task.id, future, lambda: dispatcher.cancel_submission(dispatch_id)


class Client(_BaseClient):
    """The synchronous, thread-safe client. Raises `errors.ServiceDown` if Redis is down."""

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__(settings)
        self.redis = connect_redis(self.settings)

    def aggregate(self, name: str) -> Payload:
        """Read an aggregate, `market_briefing` or a hot query's result, or raise `NotPublished`."""
        return decode_payload(*self.raw(name))

    def raw(self, name: str) -> tuple[bytes, bytes | None]:
        """Return the key's unparsed bytes and, for a bare array, those of its envelope."""
        key = published_keys.resolve_published_key(name)
        with translate_redis_errors(self.settings):
            *values, spec = cast(
                list[Any], self.redis.mget(key, get_meta_key(key), catalog.get_spec_key(name))
            )
            if spec and (declared_key := catalog.decode_spec(spec).key) != key:
                values = cast(list[Any], self.redis.mget(declared_key, get_meta_key(declared_key)))
        return _require_published(name, values)

    def published(self) -> dict[str, str]:
        """Map each currently published name to its Redis key."""
        return published_keys.list_published_keys(self.settings)

    def query(
        self, query: str | None = None, params: QueryParams = None, **fields: Any
    ) -> QueryResult:
        """Run a query, Cypher by default. `fields` sets the task's other fields.

        A failed query returns a result whose `ok` is false.
        """
        handle = self.submit(_build_task(query, params, fields))
        try:
            return handle.result()
        except BaseException:
            handle.cancel()
            raise

    def ask(self, question: str, **fields: Any) -> QueryResult:
        """Answer a natural-language question. The result has the rows and the `cypher` that ran."""
        return self.query(question, source="text2cypher", **fields)

    def stream_csv(
        self, tool: str, params: QueryParams = None, notes: list[str] | None = None
    ) -> Generator[str, None, None]:
        """Yield all rows of a lake tool as CSV text, from one snapshot and with no row limit.

        Runs in this process, on the data directory. Appends the result's notes to `notes`.
        """
        from hermes_pipelines.analytics.tools.framework.export import stream_csv

        return stream_csv(self.settings, tool, params, notes)

    def connect_lake(self) -> "duckdb.DuckDBPyConnection":
        """Open a DuckDB connection on one snapshot of the effective data. The caller closes it.

        docs/funds.md lists its views. Later loads and refreshes do not change what it reads.
        """
        from hermes_pipelines.analytics.lake_views import connect_lake

        return connect_lake(self.settings)

    def submit(self, task: TaskLike) -> TaskHandle:
        try:
            lookup = CacheLookup(self.settings, task)
        except InvalidDataError as error:
            return TaskHandle(*_build_rejected_result(task, error))
        with translate_redis_errors(self.settings):
            cache_reply = lookup.key and READ_HIT.run(
                self.redis, lookup.key, *lookup.script_arguments
            )
        return TaskHandle(*self._dispatch_task(lookup, cache_reply))

    def cancel(self, task_id: str) -> bool:
        """Cancel a task, and return whether this client had it.

        If not, notify the running agents.
        """
        return self._ensure_dispatcher().cancel_task_by_id(task_id).result()

    def trigger(self, job: str | Mapping[str, Any]) -> None:
        """Enqueue a trigger: a job or hot query name, or one of the inbox's JSON forms."""
        with translate_redis_errors(self.settings):
            self.redis.rpush(self.settings.agg_agent_inbox, _encode_trigger(job))

    def close(self) -> None:
        """Cancel running tasks and stop the workers. This also happens at interpreter exit."""
        self._close_dispatcher()
        self.redis.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_BaseClient):
    """The asyncio client, bound to one event loop. Cancelling `query` cancels its task.

    A process that hosts a query agent passes it as `agent`. Cache misses then go directly to it,
    and a result's `data` stays encoded, as `msgspec.Raw`, to be forwarded without parsing.
    """

    def __init__(self, settings: Settings | None = None, agent: "QueryAgent | None" = None) -> None:
        super().__init__(settings, agent)
        self.redis = connect_redis_async(self.settings)

    async def aggregate(self, name: str) -> Payload:
        return decode_payload(*await self.raw(name))

    async def raw(self, name: str) -> tuple[bytes, bytes | None]:
        key = published_keys.resolve_published_key(name)
        with translate_redis_errors(self.settings):
            *values, spec = await self.redis.mget(
                key, get_meta_key(key), catalog.get_spec_key(name)
            )
            if spec and (declared_key := catalog.decode_spec(spec).key) != key:
                values = await self.redis.mget(declared_key, get_meta_key(declared_key))
        return _require_published(name, values)

    async def published(self) -> dict[str, str]:
        return await asyncio.to_thread(published_keys.list_published_keys, self.settings)

    async def query(
        self, query: str | None = None, params: QueryParams = None, **fields: Any
    ) -> QueryResult:
        handle = await self.submit(_build_task(query, params, fields))
        try:
            return await handle.result()
        except BaseException:
            await handle.cancel()
            raise

    async def ask(self, question: str, **fields: Any) -> QueryResult:
        return await self.query(question, source="text2cypher", **fields)

    async def stream_csv(
        self, tool: str, params: QueryParams = None, notes: list[str] | None = None
    ) -> AsyncIterator[str]:
        from hermes_pipelines.analytics.tools.framework.export import stream_csv

        chunks = await asyncio.to_thread(stream_csv, self.settings, tool, params, notes)
        while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
            yield chunk

    async def connect_lake(self) -> "duckdb.DuckDBPyConnection":
        from hermes_pipelines.analytics.lake_views import connect_lake

        return await asyncio.to_thread(connect_lake, self.settings)

    async def submit(self, task: TaskLike) -> AsyncTaskHandle:
        try:
            lookup = CacheLookup(self.settings, task)
        except InvalidDataError as error:
            return AsyncTaskHandle(*_build_rejected_result(task, error))
        with translate_redis_errors(self.settings):
            cache_reply = lookup.key and await READ_HIT.run_async(
                self.redis, lookup.key, *lookup.script_arguments
            )
        return AsyncTaskHandle(*self._dispatch_task(lookup, cache_reply))

    async def cancel(self, task_id: str) -> bool:
        return await asyncio.wrap_future(self._ensure_dispatcher().cancel_task_by_id(task_id))

    async def trigger(self, job: str | Mapping[str, Any]) -> None:
        with translate_redis_errors(self.settings):
            await self.redis.execute_command(
                "RPUSH", self.settings.agg_agent_inbox, _encode_trigger(job)
            )

    async def close(self) -> None:
        await asyncio.to_thread(self._close_dispatcher)
        await self.redis.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _build_task(query: str | None, params: QueryParams, fields: dict[str, Any]) -> dict[str, Any]:
    for name in fields:
        if name not in QueryTask.__struct_fields__:
            raise TypeError(
                f"Unknown task field {name!r}. "
                f"Choose from: {', '.join(QueryTask.__struct_fields__)}."
            )
    return {"query": query, "params": params, **fields}


def _require_published(name: str, values: Any) -> tuple[bytes, bytes | None]:
    value, meta = values
    if value is None:
        raise published_keys.build_not_published_error(name)
    return value, meta if value.startswith(b"[") else None


def _build_rejected_result(task: TaskLike, error: InvalidDataError) -> tuple[str, QueryResult]:
    result = build_failure_result(build_placeholder_task(task), time.perf_counter(), error)
    return result.id, result


def _encode_trigger(job: str | Mapping[str, Any]) -> str | bytes:
    return job if isinstance(job, str) else msgspec.json.encode(dict(job))
