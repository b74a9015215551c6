import asyncio
import json
import os
import subprocess
import sys

import pytest

from hermes_pipelines.client import AsyncClient, Client
from hermes_pipelines.errors import HermesError, NotPublished, ServiceDown
from hermes_pipelines.settings import SecretValue
from hermes_pipelines_tests.pipeline_harness import PipelineHarness
from hermes_pipelines_tests.query import helpers
from hermes_pipelines_tests.query.helpers import (
    ECHO_QUERY,
    OLD_TOTAL,
    TOTAL_QUERY,
    has_exited,
    make_uncached_task,
    suspend_processes,
)
from hermes_pipelines_tests.servers import REDIS_PASSWORD, run_redis_server, wait_until


def test_aggregate_returns_typed_payload(client, tmp_path):
    with pytest.raises(NotPublished, match="hermes-pipelines refresh"):
        client.aggregate("notional_aggregation")
    PipelineHarness(client.settings, tmp_path).refresh_aggregate()
    payload = client.aggregate("notional_aggregation")
    assert (payload.name, payload.generated_at.tzname()) == ("notional_aggregation", "UTC")
    assert payload.to_frame().market_value_usd.tolist() == [60]
    assert client.published() == {"notional_aggregation": "pre_agg:notional_aggregation"}


def test_aggregate_combines_bare_array_with_envelope(client):
    envelope = {"name": "world_pe_aggregation", "schema_version": 1, "data_version": "v"}
    envelope |= {"generated_at": "2026-01-01T00:00:00+00:00", "sample": False}
    client.redis.set("analytics:world_pe_ratios", '[{"pe": 20}]')
    client.redis.set("analytics:world_pe_ratios:meta", json.dumps(envelope))
    payload = client.aggregate("world_pe_aggregation")
    assert (payload.rows, payload.data_version) == ([{"pe": 20}], "v")


def test_aggregate_with_unknown_name_lists_assets_and_reads_no_other_key(client):
    client.redis.set("session:1", "{}")
    for name in ("notional", "session:1"):
        with pytest.raises(NotPublished, match="notional_aggregation"):
            client.aggregate(name)


def test_query_rejects_unknown_keyword(client):
    with pytest.raises(TypeError, match="limt"):
        client.query(TOTAL_QUERY, limt=1)


def test_to_frame_raises_for_failed_result(client):
    with pytest.raises(HermesError, match="either a `query` or a `tool`"):
        client.query().to_frame()


def test_trigger_appends_to_inbox(client):
    client.trigger("notional_aggregation")
    client.trigger({"hot_query": "total"})
    inbox = client.redis.lrange("agent:aggregation_agent:inbox", 0, -1)
    assert inbox == [b"notional_aggregation", b'{"hot_query":"total"}']


def test_submit_copies_task_and_continues_after_result_timeout(make_warm_client):
    client, worker = make_warm_client(query_concurrency=1)
    params = {"n": ["as submitted"]}
    with suspend_processes(worker):
        client.submit(make_uncached_task())
        handle = client.submit({"query": ECHO_QUERY, "params": params})
        params["n"][0] = "changed"
        with pytest.raises(TimeoutError):
            handle.result(0.01)
    assert handle.result().data == [{"n": ["as submitted"]}]


def test_client_reports_redis_outage_without_password(settings, tmp_path):
    with run_redis_server(tmp_path) as url:
        client = Client(helpers.override_settings(settings, redis_url=SecretValue(url)))
    for call in (
        lambda: client.query(TOTAL_QUERY),
        lambda: client.aggregate("x"),
        client.published,
    ):
        with pytest.raises(ServiceDown) as raised:
            call()
        assert REDIS_PASSWORD not in str(raised.value)
    assert not (settings.data_dir / "redis").exists()


def test_client_works_in_parent_and_child_after_fork(client):
    script = f"""if True:
        import os
        from hermes_pipelines.client import Client
        client = Client()
        def ask(n):
            assert client.query({ECHO_QUERY!r}, dict(n=n)).data == [dict(n=n)]
        ask("before")
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
            ask("parent")
        else:
            ask("child")
    """
    environment = os.environ | {"HERMES_DATA_DIR": client.settings.data_dir}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=25)


def test_async_client_mirrors_sync_client(client, tmp_path):
    assert {name for name in dir(Client) if name[0] != "_"} == {
        name for name in dir(AsyncClient) if name[0] != "_"
    }
    PipelineHarness(client.settings, tmp_path).refresh_aggregate()
    existing_workers = set(helpers.list_workers())

    async def exercise_client():
        async with AsyncClient(client.settings) as async_client:
            for cached in (False, True):
                result = await async_client.query(TOTAL_QUERY)
                assert (result.data, result.cached) == (OLD_TOTAL, cached)
            name = "notional_aggregation"
            assert await async_client.aggregate(name) == client.aggregate(name)
            assert await async_client.published() == client.published()
            assert (await async_client.query(TOTAL_QUERY, limit=0)).error_kind == "invalid"
            search = ("search", {"text": "fund"})
            chunks = [chunk async for chunk in async_client.stream_csv(*search)]
            assert chunks == list(client.stream_csv(*search))
            with await async_client.connect_lake() as connection:
                total = connection.sql("SELECT sum(value_usd) AS total FROM holdings")
                assert total.to_arrow_table().to_pylist() == OLD_TOTAL
            await async_client.trigger({})
            assert client.redis.lpop("agent:aggregation_agent:inbox") == b"{}"

            with suspend_processes(*set(helpers.list_workers()) - existing_workers) as [worker]:
                query_task = asyncio.create_task(async_client.query(**make_uncached_task()))
                await asyncio.to_thread(
                    wait_until, lambda: helpers.count_running_queries(client.redis)
                )
                query_task.cancel()
                await asyncio.to_thread(wait_until, lambda: has_exited(worker))
            handle = await async_client.submit({"query": helpers.RUNAWAY_QUERY, "id": "runaway"})
            with pytest.raises(TimeoutError):
                await handle.result(0.01)
            assert await async_client.cancel("runaway")
            assert (await handle.result()).error_kind == "cancelled"

    asyncio.run(exercise_client())
    assert set(helpers.list_workers()) <= existing_workers
