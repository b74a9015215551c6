"""The query agent: runs tasks with caching, request coalescing and concurrency limits."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redis.asyncio import Redis

from hermes_pipelines.errors import HermesError
from hermes_pipelines.query import usage
from hermes_pipelines.query.cache import QueryCache
from hermes_pipelines.query.contract import (
    CacheEntry,
    CypherTranslation,
    QueryError,
    QueryRequest,
    QueryResult,
    QueryTask,
    build_failure_result,
    build_success_result,
)
from hermes_pipelines.query.single_flight import SingleFlight
from hermes_pipelines.query.sources import SOURCES, build_cache_key, build_request, is_cacheable
from hermes_pipelines.query.task_registry import TaskRegistry
from hermes_pipelines.query.workers.pool import WorkerPool
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.async_redis import connect_redis_async
from hermes_pipelines.stores.redis_connection import translate_redis_errors
from hermes_pipelines.stores.redis_ownership import may_share_results


def get_task_timeout_secs(settings: Settings, source: str) -> float:
    """Return a task's total timeout: queue wait, worker start-up and execution."""
    llm_timeout_secs = SOURCES[source].max_llm_calls * settings.model_timeout_secs
    return 2 * (settings.query_timeout_secs + llm_timeout_secs) + 30


def _attach_translation(result: QueryResult, translation: CypherTranslation | None) -> QueryResult:
    if translation:
        result.cypher, result.written_by = translation.cypher, translation.written_by
    return result


class QueryAgent:
    """Runs tasks on one event loop. Cancelling a `run_task` call cancels its task."""

    def __init__(self, settings: Settings, redis: Redis) -> None:
        self.settings = settings
        self.redis = redis
        self.workers = WorkerPool(settings)
        self.tasks = TaskRegistry()
        self.is_service = False
        """A service answers other processes, so it claims a Redis database that has no owner."""
        self._cache = QueryCache(settings, redis)
        self._single_flight: SingleFlight[tuple[CacheEntry, bool]] = SingleFlight()
        self._semaphores = {name: asyncio.Semaphore(settings.query_concurrency) for name in SOURCES}
        self._admitted_counts: Counter[str] = Counter()

    async def run_task(self, task: QueryTask) -> QueryResult:
        """Run `task` and record its usage. The result's `data` is undecoded `msgspec.Raw`."""
        started_at, translation = time.perf_counter(), None
        try:
            request = build_request(self.settings, task)
            if task.source == "text2cypher":
                from hermes_pipelines.query.text2cypher.source import translate_question

                translation = await translate_question(self, request)
                request = build_request(
                    self.settings, QueryTask(query=translation.cypher, limit=task.limit)
                )
            entry, cached = await self.get_entry(request)
        except HermesError as error:
            result = _attach_translation(build_failure_result(task, started_at, error), translation)
            await usage.record_usage(self.redis, result, "errors", None, ())
            return result
        cached = cached and not (translation and translation.is_new)
        result = _attach_translation(
            build_success_result(
                task, started_at, entry.data, entry.truncated, cached, entry.details
            ),
            translation,
        )
        counter_name = "hits" if cached else "misses" if is_cacheable(request) else "uncached"
        cost_secs = None if cached else entry.cost_secs
        if await usage.record_usage(
            self.redis, result, counter_name, cost_secs, usage.build_usage_arguments(task, request)
        ):
            usage.add_name_conflict_note(result, task)
        return result

    async def get_entry(self, request: QueryRequest) -> tuple[CacheEntry, bool]:
        """Return the entry for `request` and whether it came from the cache.

        Unlike `run_task`, this records no usage and raises on failure.
        """
        return await self._get_entry_with_timeout(request, build_cache_key(self.settings, request))

    async def get_coalesced_entry(self, request: QueryRequest, coalescing_key: str) -> CacheEntry:
        """Run concurrent requests with the same `coalescing_key` once, for an uncached source."""
        (entry, _), _ = await self._single_flight.run_or_join(
            (request.source, coalescing_key), lambda: self.get_entry(request)
        )
        return entry

    async def close(self) -> None:
        """Stop the workers. Call only after every `run_task` call has returned."""
        await self._single_flight.wait_for_cleanup()
        await self.workers.close()

    async def _get_entry_with_timeout(
        self, request: QueryRequest, cache_key: str | None
    ) -> tuple[CacheEntry, bool]:
        try:
            with translate_redis_errors(self.settings):
                async with asyncio.timeout(get_task_timeout_secs(self.settings, request.source)):
                    return await self._get_or_compute_entry(request, cache_key)
        except TimeoutError:
            message = f"The task timed out in the queue for {request.source}. Try again."
            raise QueryError("timeout", message) from None

    async def _get_or_compute_entry(
        self, request: QueryRequest, cache_key: str | None
    ) -> tuple[CacheEntry, bool]:
        store = SOURCES[request.source].store
        if cache_key and not await may_share_results(
            self.settings, self.redis, claim=self.is_service
        ):
            cache_key = None
        if cache_key and (entry := await self._cache.get_entry(cache_key)):
            return entry, True
        if not (cache_key and store and (epoch := await self._cache.get_epoch(store))):
            async with self._acquire_slot(request.source):
                return await self._run_request(request), False

        async def fill_cache() -> tuple[CacheEntry, bool]:
            async with self._acquire_slot(request.source):
                return await self._cache.get_or_compute_entry(
                    cache_key, store, epoch, lambda: self._run_request(request)
                )

        # The key includes the epoch, so that no caller joins a query that started on replaced data.
        (entry, cached), joined = await self._single_flight.run_or_join(
            (cache_key, epoch), fill_cache
        )
        return entry, cached or joined

    async def _run_request(self, request: QueryRequest) -> CacheEntry:
        """Run `request` on its source. The imports are deferred to shorten start-up."""
        match request.source:
            case "redis":
                from hermes_pipelines.query.published_keys import run_redis_request

                return await run_redis_request(self.settings, self.redis, request)
            case "llm":
                from hermes_pipelines.query.text2cypher.completion import answer_prompt

                return await answer_prompt(self.settings, request)
            case "text2cypher":
                from hermes_pipelines.query.text2cypher.source import generate_translation

                return await generate_translation(self, request)
        return await self.workers.run_request(request)

    @asynccontextmanager
    async def _acquire_slot(self, source: str) -> AsyncIterator[None]:
        queue_limit = self.settings.query_queue_limit
        if self._admitted_counts[source] >= self.settings.query_concurrency + queue_limit:
            raise QueryError(
                "busy",
                f"The queue for {source} is full ({queue_limit:,} waiting). "
                "Try again shortly, or raise HERMES_QUERY_QUEUE_LIMIT.",
            )
        self._admitted_counts[source] += 1
        try:
            async with self._semaphores[source]:
                yield
        finally:
            self._admitted_counts[source] -= 1


@asynccontextmanager
async def open_query_agent(settings: Settings) -> AsyncIterator[QueryAgent]:
    """Yield an agent with its own Redis connection, and close both on exit."""
    async with connect_redis_async(settings) as redis:
        agent = QueryAgent(settings, redis)
        try:
            yield agent
        finally:
            await agent.close()
