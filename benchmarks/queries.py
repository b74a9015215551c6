"""Benchmark the query agent: cache hit and miss overhead, cancellation and concurrent load."""

import asyncio
import multiprocessing
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count
from statistics import median
from typing import Any

import msgspec
import psutil

from benchmarks.harness import SEED, BenchmarkMeasurement
from benchmarks.small_market import create_small_market
from hermes_pipelines.client import Client
from hermes_pipelines.query.cache_lookup import CacheLookup
from hermes_pipelines.query.graph.reader import GraphReader
from hermes_pipelines.query.transport.service import run_agent_service
from hermes_pipelines.settings import Settings

_FUND_COUNT_QUERY = "MATCH (f:Fund) RETURN count(f) AS funds, $n AS n"
_SECURITIES_QUERY = "MATCH (s:Security) RETURN s.id AS id, s.title AS title ORDER BY id LIMIT {}"
# The sum depends on all 27 billion rows, so the optimizer cannot prune or factor the product.
_RUNAWAY_QUERY = """
    UNWIND range(1, 3000) AS a UNWIND range(1, 3000) AS b UNWIND range(1, 3000) AS c
    RETURN sum((a * b + c) % (a + c)) AS checksum
"""
_CALLER_COUNT, _CALLS_PER_CALLER, _BATCH_COUNT = 200, 10, 6

_counter = count()
_process_context = multiprocessing.get_context("forkserver")


def run_benchmark() -> list[BenchmarkMeasurement]:
    # Preload the baseline's imports, so that only its fork and connection are timed.
    _process_context.set_forkserver_preload([__name__, "duckdb"])
    with create_small_market("holdings_graph") as settings:
        with Client(settings) as client:
            measurements = [
                *(_measure_cache_hit(client, row_count) for row_count in (1, 1000)),
                *_measure_cache_miss(client),
            ]
        with _start_agent_process(settings) as agent, Client(settings) as client:
            return [
                *measurements,
                *_measure_cancellation(client, agent),
                *_measure_concurrent_load(client, agent),
            ]


def _measure_medians(repeats: int, *operations: Callable[[], object]) -> list[float]:
    """Return each operation's median seconds. Runs are interleaved so noise affects all equally."""
    all_durations: list[list[float]] = [[] for _ in operations]
    for _ in range(repeats):
        for operation, durations in zip(operations, all_durations, strict=True):
            start = time.perf_counter()
            operation()
            durations.append(time.perf_counter() - start)
    return [median(durations) for durations in all_durations]


def _measure_cache_hit(client: Client, row_count: int) -> BenchmarkMeasurement:
    query = _SECURITIES_QUERY.format(row_count)
    assert len(client.query(query).data) == row_count and client.query(query).cached
    key = CacheLookup(client.settings, {"query": query}).key
    client_secs, baseline_secs = _measure_medians(
        2000, lambda: client.query(query), lambda: msgspec.json.decode(client.redis.get(key))
    )
    label = f"A cache hit, {row_count:,} row{'s' * (row_count > 1)}"
    return BenchmarkMeasurement(
        label, client_secs * 1e6, "µs", "GET and decode", baseline_secs * 1e6, max_target=3
    )


def _measure_cache_miss(client: Client) -> list[BenchmarkMeasurement]:
    settings = client.settings
    with closing(GraphReader(settings)) as reader:
        baseline_secs, client_secs = _measure_medians(
            300, lambda: _query_reader(reader), lambda: _run_uncached_query(client)
        )
        [forked_secs] = _measure_medians(30, lambda: _query_in_new_process(settings))
    with _start_agent_process(settings):
        [remote_secs] = _measure_medians(300, lambda: _run_uncached_query(client))
    overhead_ms, fork_overhead_ms = (
        (client_secs - baseline_secs) * 1e3,
        (forked_secs - baseline_secs) * 1e3,
    )
    return [
        BenchmarkMeasurement(
            "Added to a miss",
            overhead_ms,
            "ms",
            "a forkserver process",
            fork_overhead_ms,
            max_target=0.2,
        ),
        BenchmarkMeasurement(
            "The Celery hop to a running agent, beyond that",
            (remote_secs - client_secs) * 1e3,
            "ms",
        ),
    ]


def _run_uncached_query(client: Client) -> None:
    result = client.query(_FUND_COUNT_QUERY, {"n": next(_counter)})
    assert result.ok and not result.cached, result


def _query_reader(reader: GraphReader) -> Any:
    limits: dict[str, Any] = {
        "row_limit": 10,
        "byte_limit": 1000,
        "timeout_secs": 30,
        "task_id": "",
    }
    return reader.run_query(_FUND_COUNT_QUERY, {"n": next(_counter)}, **limits).rows


def _query_in_new_process(settings: Settings) -> None:
    receiver, sender = _process_context.Pipe(duplex=False)
    _process_context.Process(target=_query_and_send, args=(settings, sender)).start()
    sender.close()
    assert receiver.recv()


def _query_and_send(settings: Settings, sender: Any) -> None:
    sender.send(_query_reader(GraphReader(settings)))


@contextmanager
def _start_agent_process(settings: Settings) -> Iterator[psutil.Process]:
    parent_connection, child_connection = _process_context.Pipe()
    process = _process_context.Process(target=_run_agent, args=(settings, child_connection))
    process.start()
    child_connection.close()
    parent_connection.recv()
    try:
        yield psutil.Process(process.pid)
    finally:
        parent_connection.send("stop")
        process.join()


def _run_agent(settings: Settings, parent: Any) -> None:
    async def serve_until_stopped() -> None:
        async with run_agent_service(settings):
            parent.send("ready")
            await asyncio.to_thread(parent.recv)

    asyncio.run(serve_until_stopped())


def _measure_cancellation(client: Client, agent: psutil.Process) -> list[BenchmarkMeasurement]:
    exit_durations, recovery_durations = [], []
    for _ in range(5):
        _run_uncached_query(client)
        task_handle = client.submit({"query": _RUNAWAY_QUERY})
        time.sleep(0.5)
        worker = max(agent.children(), key=lambda child: child.cpu_times().user)
        start = time.perf_counter()
        task_handle.cancel()
        assert task_handle.result().error_kind == "cancelled"
        while worker.is_running():
            assert time.perf_counter() - start < 10
            time.sleep(0.001)
        exit_durations.append(time.perf_counter() - start)
        _run_uncached_query(client)
        recovery_durations.append(time.perf_counter() - start)
    return [
        BenchmarkMeasurement(
            "From a cancel until the runaway is gone, worst of 5", max(exit_durations), max_target=1
        ),
        BenchmarkMeasurement(
            "From a cancel until the next query is answered, worst of 5", max(recovery_durations)
        ),
    ]


def _measure_concurrent_load(client: Client, agent: psutil.Process) -> list[BenchmarkMeasurement]:
    """Send a mix of calls: 60% repeat one of 20 queries, 30% are new, 10% are new and cancelled."""
    rng, incorrect_count, memory_samples_mb = random.Random(SEED), 0, []

    def is_reply_incorrect(random_value: float) -> bool:
        marker = (
            f"popular {int(random_value / 0.03)}" if random_value < 0.6 else f"new {next(_counter)}"
        )
        task_handle = client.submit({"query": _FUND_COUNT_QUERY, "params": {"n": marker}})
        if random_value > 0.9:
            task_handle.cancel()
        with suppress(TimeoutError):
            result = task_handle.result(60)
            is_correct = result.data[0]["n"] == marker if result.ok else random_value > 0.9
            return not (is_correct and result.id == task_handle.id)
        return True

    calls_per_batch, start = _CALLER_COUNT * _CALLS_PER_CALLER, time.perf_counter()
    with ThreadPoolExecutor(_CALLER_COUNT) as pool:
        for _ in range(_BATCH_COUNT):
            incorrect_count += sum(
                pool.map(is_reply_incorrect, [rng.random() for _ in range(calls_per_batch)])
            )
            memory_samples_mb.append(_measure_memory_mb(agent))
    rate = _BATCH_COUNT * calls_per_batch / (time.perf_counter() - start)
    label = f"{_CALLER_COUNT} callers, {_BATCH_COUNT * calls_per_batch:,} calls"
    return [
        BenchmarkMeasurement(
            f"{label}: lost or misrouted", incorrect_count, "replies", max_target=0
        ),
        BenchmarkMeasurement(f"{label}: throughput", rate, "calls/s"),
        BenchmarkMeasurement(
            f"{label}: memory of the client, the agent and its largest worker",
            memory_samples_mb[-1],
            "MB",
            f"after {2 * calls_per_batch:,} calls",
            memory_samples_mb[1],
            max_target=1.05,
        ),
    ]


def _measure_memory_mb(agent: psutil.Process) -> float:
    worker_rss = max(child.memory_info().rss for child in agent.children())
    return (psutil.Process().memory_info().rss + agent.memory_info().rss + worker_rss) / 1e6
