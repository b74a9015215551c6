import signal
import subprocess
import sys

import psutil
import pytest

from hermes_pipelines.query.workers import pool
from hermes_pipelines_tests.query import helpers
from hermes_pipelines_tests.query.helpers import (
    RUNAWAY_QUERY,
    has_exited,
    make_uncached_task,
    suspend_processes,
)
from hermes_pipelines_tests.servers import wait_until


def can_run_query(client):
    task = make_uncached_task()
    return client.submit(task).result(60).data == [task["params"]]


def submit_and_wait_until_busy(client, worker, task):
    """Submit `task`, and wait until `worker` is using CPU on it."""
    initial_cpu_secs = worker.cpu_times().user
    handle = client.submit(task)
    wait_until(lambda: worker.cpu_times().user > initial_cpu_secs + 0.05)
    return handle


def test_pool_reuses_worker_across_queries_and_errors(make_warm_client):
    client, worker = make_warm_client()
    initial_workers = helpers.list_workers()
    for _ in range(5):
        assert can_run_query(client)
        assert not client.query("RETURN nothing").ok
    assert worker in initial_workers
    assert helpers.list_workers() == initial_workers


def test_cancel_stops_runaway_query_and_pool_recovers(make_warm_client):
    client, worker = make_warm_client()
    handle = submit_and_wait_until_busy(client, worker, {"query": RUNAWAY_QUERY, "id": "runaway"})
    assert client.cancel("runaway")
    result = handle.result(10)
    assert (result.id, result.ok, result.error_kind) == ("runaway", False, "cancelled")
    wait_until(lambda: has_exited(worker), 10)
    assert can_run_query(client)
    assert not client.cancel("runaway")


def test_pool_sends_sigkill_to_worker_that_ignores_sigterm(make_warm_client, monkeypatch):
    sent_signals, send_signal = [], pool.WorkerProcess._send_signal
    monkeypatch.setattr(
        pool.WorkerProcess,
        "_send_signal",
        lambda process, signal_number: (
            sent_signals.append(signal_number),
            send_signal(process, signal_number),
        ),
    )
    client, worker = make_warm_client()
    with suspend_processes(worker):
        handle = client.submit(make_uncached_task())
        wait_until(lambda: helpers.count_running_queries(client.redis))
        handle.cancel()
        wait_until(lambda: has_exited(worker), 10)
    assert sent_signals == [signal.SIGTERM, signal.SIGKILL]


def test_pool_stops_query_at_timeout(make_warm_client):
    client, worker = make_warm_client(query_timeout_secs=1)
    with suspend_processes(worker):
        result = client.submit(make_uncached_task()).result()
        wait_until(lambda: has_exited(worker), 10)
    assert result.error_kind == "timeout"
    assert "HERMES_QUERY_TIMEOUT_SECS" in result.error
    assert can_run_query(client)


def test_worker_crash_fails_only_its_task(make_warm_client):
    client, worker = make_warm_client(query_concurrency=1)
    crashing_handle = submit_and_wait_until_busy(client, worker, {"query": RUNAWAY_QUERY})
    queued_handles = [client.submit(make_uncached_task()) for _ in range(3)]
    worker.kill()
    assert crashing_handle.result().error_kind == "failed"
    assert "crashed (Killed" in crashing_handle.result().error
    assert [handle.result().ok for handle in queued_handles] == [True] * 3


def test_pool_replaces_dead_idle_worker(make_warm_client):
    client, worker = make_warm_client()
    worker.kill()
    wait_until(lambda: not worker.is_running())
    assert can_run_query(client)


def test_full_queue_rejects_immediately_without_blocking_hits_or_other_sources(make_warm_client):
    client, worker = make_warm_client(query_concurrency=1, query_queue_limit=2)
    cached_task = make_uncached_task()
    client.submit(cached_task).result()
    initial_workers = helpers.list_workers()
    with suspend_processes(worker):
        handles = [client.submit(make_uncached_task()) for _ in range(5)]
        wait_until(lambda: sum(handle.done() for handle in handles) == 2)
        rejected_results = [handle.result() for handle in handles if handle.done()]
        assert [result.error_kind for result in rejected_results] == ["busy"] * 2
        assert "queue for neo4j is full (2 waiting)" in rejected_results[0].error
        assert client.submit(cached_task).result().cached
        assert client.query(source="redis", method="keys").ok
        assert helpers.list_workers() == initial_workers
    assert sum(handle.result().ok for handle in handles) == 3
    assert can_run_query(client)


def test_pool_scales_up_on_demand_and_down_to_one_when_idle(make_warm_client, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_TIMEOUT_SECS", 0.3)
    existing_workers = set(helpers.list_workers())
    client, worker = make_warm_client()
    with suspend_processes(worker):
        blocked_handle = client.submit(make_uncached_task())
        wait_until(lambda: helpers.count_running_queries(client.redis))
        assert can_run_query(client)
        assert len(set(helpers.list_workers()) - existing_workers) == 2
    assert blocked_handle.result().ok
    wait_until(lambda: len(set(helpers.list_workers()) - existing_workers) == 1, 20)


def test_pool_does_not_scale_beyond_memory_limit(make_warm_client):
    _, reference_worker = make_warm_client()
    client, worker = make_warm_client(
        query_memory_mb=reference_worker.memory_info().rss // 10**6 + 100
    )
    initial_workers = helpers.list_workers()
    with suspend_processes(worker):
        handles = [client.submit(make_uncached_task()) for _ in range(3)]
        wait_until(lambda: helpers.count_running_queries(client.redis) == 3)
        assert helpers.list_workers() == initial_workers
    assert [handle.result().ok for handle in handles] == [True] * 3


@pytest.mark.parametrize(("concurrent_count", "expected_kind"), [(1, "failed"), (2, "busy")])
def test_pool_kills_largest_worker_over_memory_limit(
    make_warm_client, monkeypatch, concurrent_count, expected_kind
):
    existing_workers = set(helpers.list_workers())
    client, first_worker = make_warm_client()
    with suspend_processes(first_worker):
        handles = [
            client.submit({"query": f"{RUNAWAY_QUERY} LIMIT {n + 1}"})
            for n in range(concurrent_count)
        ]
        wait_until(lambda: len(set(helpers.list_workers()) - existing_workers) == concurrent_count)
        limit_bytes = client.settings.query_memory_mb * 10**6
        reported_bytes = limit_bytes + 1 if concurrent_count == 1 else limit_bytes - 1
        monkeypatch.setattr(
            pool.WorkerProcess,
            "get_memory_bytes",
            lambda process: reported_bytes if process.pid == first_worker.pid else 10,
        )
        [stopped_result] = wait_until(
            lambda: [handle.result() for handle in handles if handle.done()]
        )
    assert stopped_result.error_kind == expected_kind
    assert "HERMES_QUERY_MEMORY_MB" in stopped_result.error
    assert has_exited(first_worker)
    assert can_run_query(client)


def test_client_close_cancels_tasks_and_stops_workers(make_warm_client):
    existing_workers = set(helpers.list_workers())
    client, worker = make_warm_client()
    handle = submit_and_wait_until_busy(client, worker, {"query": RUNAWAY_QUERY})
    client.close()
    assert handle.result(0).error_kind == "cancelled"
    assert set(helpers.list_workers()) <= existing_workers


@pytest.mark.parametrize("exit_mode", ["exit", "kill"])
def test_worker_exits_with_parent_process(client, exit_mode):
    script = f"""if True:
        from hermes_pipelines.client import Client
        Client().submit(dict(query={RUNAWAY_QUERY!r}))
        input()
    """
    options = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = {"HERMES_DATA_DIR": client.settings.data_dir}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **options) as program:
        [worker] = wait_until(lambda: helpers.list_workers(program.pid))
        wait_until(lambda: worker.cpu_times().user > 0.5)
        if exit_mode == "kill":
            psutil.Process(program.pid).kill()
        assert program.communicate(b"\n", timeout=20)[1] == b""
    wait_until(lambda: has_exited(worker), 10)
