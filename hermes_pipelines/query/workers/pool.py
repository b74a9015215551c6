"""A worker pool that scales with demand, under one memory limit for all workers."""

import asyncio
import logging
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from hermes_pipelines.errors import HermesError
from hermes_pipelines.query.contract import CacheEntry, QueryError, QueryRequest, generate_id
from hermes_pipelines.query.workers.backends import BACKENDS
from hermes_pipelines.query.workers.process import WorkerProcess
from hermes_pipelines.query.workers.protocol import WorkerRequest, WorkerResponse
from hermes_pipelines.settings import Settings

IDLE_TIMEOUT_SECS = 60.0
"""An idle worker is stopped after this long, except for one warm worker per source."""

_FINISH_GRACE_SECS = 0.05
_NEW_WORKER_BYTES = 150_000_000

log = logging.getLogger(__name__)


class WorkerPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._memory_limit_bytes = settings.query_memory_mb * 1_000_000
        self._source_by_worker: dict[WorkerProcess, str] = {}
        self._idle_workers: defaultdict[str, list[WorkerProcess]] = defaultdict(list)
        self._waiters: defaultdict[str, deque[asyncio.Future[WorkerProcess]]] = defaultdict(deque)
        self._starting_counts: Counter[str] = Counter()
        self._background_tasks: set[asyncio.Task[None]] = set()
        self._monitor_task: asyncio.Task[None] | None = None
        self._in_use = asyncio.Event()
        self._closed = False

    @property
    def pids(self) -> list[int]:
        return [worker.pid for worker in self._source_by_worker]

    async def run_request(self, request: QueryRequest) -> CacheEntry:
        """Run `request` in a worker. Cancelling the call stops the query."""
        self._monitor_task = self._monitor_task or asyncio.create_task(self._monitor_workers())
        self._in_use.set()
        worker = await self._acquire_worker(request.source)
        worker_request = WorkerRequest(generate_id(), request)
        exchange_task = asyncio.create_task(worker.send_and_receive(worker_request))
        timeout_secs = self._settings.query_timeout_secs
        try:
            async with asyncio.timeout(timeout_secs):
                response = await asyncio.shield(exchange_task)
        except TimeoutError:
            raise QueryError(
                "timeout",
                f"The query took over {timeout_secs:g} s and was stopped. "
                "Narrow it, or raise HERMES_QUERY_TIMEOUT_SECS.",
            ) from None
        finally:
            await self._release_worker(worker, worker_request, exchange_task)
        if not response.entry:
            raise QueryError(response.error_kind, response.error)
        return response.entry

    async def close(self) -> None:
        self._closed = True
        if self._monitor_task:
            self._monitor_task.cancel()
        for worker in list(self._source_by_worker):
            self._retire_worker(worker)
        while self._background_tasks:
            await asyncio.wait(self._background_tasks)

    async def _acquire_worker(self, source: str) -> WorkerProcess:
        """Return an idle worker, or wait for the first busy or new worker to become available."""
        while self._idle_workers[source]:
            if (worker := self._idle_workers[source].pop()).is_alive:
                return worker
            self._retire_worker(worker)
        waiter: asyncio.Future[WorkerProcess] = asyncio.get_running_loop().create_future()
        self._waiters[source].append(waiter)
        self._scale_up(source)
        try:
            return await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled() and not waiter.exception():
                self._make_available(waiter.result())
            with suppress(ValueError):
                self._waiters[source].remove(waiter)
            raise

    async def _release_worker(
        self,
        worker: WorkerProcess,
        worker_request: WorkerRequest,
        exchange_task: asyncio.Task[WorkerResponse],
    ) -> None:
        """Return `worker` to the pool, or replace it if its request failed or is still running."""
        try:
            # a query that is about to finish need not cost a warm worker
            if not exchange_task.done():
                await asyncio.wait([exchange_task], timeout=_FINISH_GRACE_SECS)
        finally:
            if exchange_task.done() and not exchange_task.exception():
                self._make_available(worker)
            else:
                exchange_task.cancel()
                self._retire_worker(worker)
                self._run_in_background(self._terminate_on_server(worker_request))
                self._scale_up(worker_request.request.source, keep_one=True)

    def _make_available(self, worker: WorkerProcess) -> None:
        """Give `worker` to the next waiter, or mark it idle. Retire it if it is dead."""
        if not worker.is_alive or worker not in self._source_by_worker:
            self._retire_worker(worker)
        elif waiter := self._pop_waiter(self._source_by_worker[worker]):
            waiter.set_result(worker)
        else:
            worker.idle_since = time.monotonic()
            self._idle_workers[self._source_by_worker[worker]].append(worker)

    def _pop_waiter(self, source: str) -> asyncio.Future[WorkerProcess] | None:
        while self._waiters[source]:
            if not (waiter := self._waiters[source].popleft()).done():
                return waiter
        return None

    def _scale_up(self, source: str, keep_one: bool = False) -> None:
        """Start one worker per waiter while memory allows; with `keep_one`, at least one."""
        required_count = len(self._waiters[source]) or (
            keep_one and source not in self._source_by_worker.values()
        )
        while (
            self._starting_counts[source] < required_count
            and not self._closed
            and self._has_memory_for_worker(source)
        ):
            self._starting_counts[source] += 1
            self._run_in_background(self._start_worker(source))

    def _has_memory_for_worker(self, source: str) -> bool:
        if not self._starting_counts[source] and source not in self._source_by_worker.values():
            return True
        reserved_bytes = (self._starting_counts.total() + 1) * _NEW_WORKER_BYTES
        return (
            sum(worker.get_memory_bytes() for worker in self._source_by_worker) + reserved_bytes
            <= self._memory_limit_bytes
        )

    async def _start_worker(self, source: str) -> None:
        worker = None
        try:
            worker = await WorkerProcess.spawn(source)
            self._source_by_worker[worker] = source
            if self._closed:
                self._retire_worker(worker)
            await worker.send_and_receive(self._settings)
        except (HermesError, OSError) as error:
            if waiter := self._pop_waiter(source):
                waiter.set_exception(HermesError(f"Failed to start a query worker: {error}"))
        self._starting_counts[source] -= 1
        if worker:
            self._make_available(worker)

    def _retire_worker(self, worker: WorkerProcess) -> None:
        if source := self._source_by_worker.pop(worker, None):
            with suppress(ValueError):
                self._idle_workers[source].remove(worker)
            self._run_in_background(worker.stop())
            self._scale_up(source)

    async def _terminate_on_server(self, worker_request: WorkerRequest) -> None:
        terminate_request = partial(
            BACKENDS[worker_request.request.source].terminate_request,
            self._settings,
            worker_request.id,
        )
        try:
            if threading.main_thread().is_alive():
                await asyncio.to_thread(terminate_request)
            else:  # the interpreter is exiting and cannot start threads
                terminate_request()
        except Exception as error:
            cause = error if isinstance(error, HermesError) else type(error).__name__
            log.warning(
                "Failed to terminate a query on the server; it may run until its timeout: %s", cause
            )

    async def _monitor_workers(self) -> None:
        while True:
            if (
                len(self._source_by_worker) == sum(map(len, self._idle_workers.values()))
                and not self._starting_counts.total()
            ):
                self._in_use.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(IDLE_TIMEOUT_SECS / 4):
                        await self._in_use.wait()
            await asyncio.sleep(0.05)
            self._enforce_memory_limit()
            for source, idle_workers in list(self._idle_workers.items()):
                for worker in idle_workers[:-1]:
                    if time.monotonic() - worker.idle_since > IDLE_TIMEOUT_SECS:
                        self._retire_worker(worker)
                self._scale_up(source)

    def _enforce_memory_limit(self) -> None:
        """If the limit is exceeded, stop the largest idle worker, or else the largest busy one."""
        memory_by_worker = {
            worker: worker.get_memory_bytes()
            for worker in self._source_by_worker
            if worker.is_alive
        }
        if sum(memory_by_worker.values()) <= self._memory_limit_bytes:
            return
        if idle_workers := [
            worker
            for worker in memory_by_worker
            if worker in self._idle_workers[self._source_by_worker[worker]]
        ]:
            self._retire_worker(max(idle_workers, key=memory_by_worker.__getitem__))
            return
        largest_worker = max(memory_by_worker, key=memory_by_worker.__getitem__)
        limit_description = f"the {self._settings.query_memory_mb:,} MB of HERMES_QUERY_MEMORY_MB"
        if memory_by_worker[largest_worker] > self._memory_limit_bytes:
            error = QueryError(
                "failed", f"The query exceeded {limit_description}. Narrow it, or raise the limit."
            )
        else:
            error = QueryError(
                "busy", f"Concurrent queries exceeded {limit_description}. Try again."
            )
        largest_worker.kill(error)

    def _run_in_background(self, coroutine: Coroutine[Any, Any, None]) -> None:
        background_task = asyncio.create_task(coroutine)
        self._background_tasks.add(background_task)
        background_task.add_done_callback(self._background_tasks.discard)
