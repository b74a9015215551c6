import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_pipelines.analytics.projections import documents, graph
from hermes_pipelines.client import Client
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.query_metrics import read_metrics
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.query import helpers
from hermes_pipelines_tests.query.helpers import (
    ECHO_QUERY,
    NEW_TOTAL,
    OLD_TOTAL,
    TOTAL_QUERY,
    suspend_processes,
)
from hermes_pipelines_tests.servers import wait_until


def run_query(client, query=TOTAL_QUERY):
    result = client.query(query)
    return result.data, result.cached


def test_cache_is_invalidated_by_rebuild(datasets, settings, pipeline):
    shutil.copytree(datasets.old.data_dir, settings.data_dir, dirs_exist_ok=True)
    with Client(settings) as client:

        def search_fund_ids():
            matches = client.query("acme", source="couchbase").data
            return {document["fund_id"] for document in matches}

        assert [run_query(client), run_query(client)] == [(OLD_TOTAL, False), (OLD_TOTAL, True)]
        assert search_fund_ids() == {"S000000001"}
        assert graph.refresh_graph(settings).status == "unchanged"
        pipeline.load_filing(build_holding(40), fund=2)
        graph.refresh_graph(settings)
        documents.refresh_documents(settings)
        assert [run_query(client), run_query(client)] == [(NEW_TOTAL, False), (NEW_TOTAL, True)]
        assert search_fund_ids() == {"S000000001", "S000000002"}


def test_cache_survives_unchanged_refresh(client):
    client.query(TOTAL_QUERY)
    assert graph.refresh_graph(client.settings).status == "unchanged"
    assert run_query(client) == (OLD_TOTAL, True)


def test_cache_neither_joins_nor_stores_query_started_before_change(
    client, make_warm_client, datasets
):
    blocked_client, worker = make_warm_client()
    with suspend_processes(worker):
        early_handle = blocked_client.submit({"query": TOTAL_QUERY})
        wait_until(lambda: helpers.count_running_queries(client.redis))
        helpers.install_graph(client.settings, datasets.new)
        assert run_query(blocked_client) == (NEW_TOTAL, False)
        helpers.install_graph(client.settings, datasets.old)
    assert early_handle.result().ok
    assert not client.redis.keys("query_cache:*")


@pytest.mark.parametrize("flushed", [False, True])
def test_cache_stores_nothing_during_data_change(client, datasets, flushed):
    client.query(TOTAL_QUERY)
    with data_versions.invalidate_query_cache(client.settings, "graph", None):
        if flushed:
            client.redis.flushall()
        assert [run_query(client), run_query(client)] == [(OLD_TOTAL, False)] * 2
        helpers.copy_graph(client.settings, datasets.new)
        assert run_query(client) == (NEW_TOTAL, False)
    assert [run_query(client), run_query(client)] == [(NEW_TOTAL, False), (NEW_TOTAL, True)]


def test_cache_stays_disabled_after_builder_crash_until_next_run(client, datasets):
    client.query(TOTAL_QUERY)
    with (
        pytest.raises(MemoryError),
        data_versions.invalidate_query_cache(client.settings, "graph", "next"),
    ):
        helpers.copy_graph(client.settings, datasets.new)
        raise MemoryError
    assert [run_query(client), run_query(client)] == [(NEW_TOTAL, False)] * 2
    data_versions.ensure_cache_version(client.settings, "graph", None)
    assert [run_query(client), run_query(client)] == [(NEW_TOTAL, False), (NEW_TOTAL, True)]


def test_cache_rejects_entries_from_outdated_graph_copy(client):
    data_versions.ensure_cache_version(client.settings, "graph", "a version built on another host")
    assert [run_query(client), run_query(client)] == [(OLD_TOTAL, False)] * 2


def test_cache_serves_no_stale_data_after_publish(client, datasets):
    expected, stop_event = [OLD_TOTAL], threading.Event()

    def query_until_stopped():
        checked_count = 0
        while not stop_event.is_set():
            version_count = len(expected)
            data = client.query(TOTAL_QUERY).data
            assert data in (OLD_TOTAL, NEW_TOTAL)
            if len(expected) == version_count and expected[version_count - 1]:
                assert data == expected[version_count - 1]
                checked_count += 1
        return checked_count

    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(query_until_stopped) for _ in range(3)]
        try:
            for source_settings, total in [
                (datasets.new, NEW_TOTAL),
                (datasets.old, OLD_TOTAL),
            ] * 3:
                expected.append(None)
                helpers.install_graph(client.settings, source_settings)
                expected.append(total)
                hits = read_metrics(client.redis).hits
                wait_until(lambda hits=hits: read_metrics(client.redis).hits > hits + 20)
        finally:
            stop_event.set()
    assert sum(caller.result() for caller in callers) > 50


def test_cache_uses_short_ttl_for_nondeterministic_query(client):
    def pop_entry_ttl(query):
        assert client.query(query).ok
        [key] = client.redis.keys("query_cache:*")
        return client.redis.ttl(key), client.redis.delete(key)

    assert pop_entry_ttl("RETURN date() AS today")[0] <= 30
    assert pop_entry_ttl("RETURN 'date()' AS text")[0] > 24 * 3600


def test_cache_coalesces_identical_misses_across_processes(client, make_warm_client):
    (first_client, worker), second_client = make_warm_client(), client
    misses = read_metrics(client.redis).misses
    with suspend_processes(worker):
        handles = [first_client.submit({"query": TOTAL_QUERY}) for _ in range(20)]
        wait_until(lambda: helpers.count_running_queries(client.redis))
        handles += [second_client.submit({"query": TOTAL_QUERY}) for _ in range(20)]
    results = [handle.result() for handle in handles]
    assert [result.data for result in results] == [OLD_TOTAL] * 40
    assert len({result.id for result in results}) == 40
    assert sum(not result.cached for result in results) == 1
    assert read_metrics(client.redis).misses == misses + 1


def test_cancel_by_leader_does_not_fail_followers(client, make_warm_client):
    first_client, worker = make_warm_client()
    with suspend_processes(worker):
        leader = first_client.submit({"query": TOTAL_QUERY})
        wait_until(lambda: helpers.count_running_queries(client.redis))
        follower = first_client.submit({"query": TOTAL_QUERY})
        assert first_client.query(
            source="redis", method="keys"
        ).ok  # by now the follower has joined
        leader.cancel()
        assert leader.result().error_kind == "cancelled"
    assert follower.result().data == OLD_TOTAL


def test_cache_lease_passes_to_another_process_after_cancel(client, make_warm_client):
    first_client, worker = make_warm_client()
    with suspend_processes(worker):
        leader = first_client.submit({"query": TOTAL_QUERY})
        wait_until(lambda: helpers.count_running_queries(client.redis))
        follower = client.submit({"query": TOTAL_QUERY})
        leader.cancel()
        assert follower.result().data == OLD_TOTAL


def test_failed_query_is_neither_cached_nor_counted(client):
    results = [client.query("MATCH (f:Fund RETURN f") for _ in range(2)]
    assert [(result.ok, result.cached) for result in results] == [(False, False)] * 2
    assert client.redis.keys("query_cache:*") == client.redis.keys("stats:*") == []


def test_cache_evicts_least_recently_used_within_budget(make_client):
    client = make_client(query_cache_mb=1)

    def is_cached(number, size=100_000):
        return client.query(ECHO_QUERY, {"n": str(number).ljust(size)}).cached

    is_cached(0)
    for number in range(1, 25):
        assert not is_cached(number)
        assert is_cached(0)
    assert 800_000 < sum(map(client.redis.strlen, client.redis.keys("query_cache:*"))) <= 1e6
    assert (is_cached(24), is_cached(1)) == (True, False)
    oversized_query = "UNWIND range(1, 11) AS n RETURN $n AS n", {"n": "x" * 100_000}
    assert [client.query(*oversized_query).cached for _ in range(2)] == [False, False]
    assert is_cached(0)


@pytest.mark.parametrize("policy", ["allkeys-lru", "noeviction"])
def test_cache_leaves_headroom_under_redis_maxmemory(client, policy):
    redis = client.redis
    redis.set("pre_agg:notional_aggregation", "x" * 200_000)
    redis.config_set("appendonly", "no")
    redis.config_set("maxmemory-policy", policy)
    redis.config_set("maxmemory", redis.info("memory")["used_memory"] + 3_000_000)
    redis.config_resetstat()
    try:
        for number in range(100):
            assert client.query(ECHO_QUERY, {"n": str(number).ljust(60_000)}).ok
        assert redis.info("stats")["evicted_keys"] == 0
        assert redis.strlen("pre_agg:notional_aggregation") == 200_000
        assert len(redis.keys("query_cache:*")) > 5
        assert redis.set("pre_agg:asset_holdings_trend", "x" * 200_000)
    finally:
        redis.config_set("maxmemory", 0)


def test_query_succeeds_when_redis_is_full(client):
    client.query(TOTAL_QUERY)
    client.redis.config_set("maxmemory-policy", "noeviction")
    client.redis.config_set("maxmemory", 1)
    try:
        assert run_query(client) == (OLD_TOTAL, True)
        assert run_query(client, "RETURN 1 AS n") == ([{"n": 1}], False)
    finally:
        client.redis.config_set("maxmemory", 0)
