"""Test the agent service through an external Celery app and through our client."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from hermes_pipelines.client import AsyncClient, Client
from hermes_pipelines.operations.monitoring import heartbeat
from hermes_pipelines.query.transport import remote
from hermes_pipelines.query.transport.addresses import SHARED_QUEUE
from hermes_pipelines.query.transport.service import run_agent_service
from hermes_pipelines.settings import SecretValue, Settings
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.query_metrics import read_metrics
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.query import helpers
from hermes_pipelines_tests.query.helpers import (
    OLD_TOTAL,
    RUNAWAY_QUERY,
    TOTAL_QUERY,
    has_exited,
    make_uncached_task,
    suspend_processes,
)
from hermes_pipelines_tests.servers import (
    REDIS_PASSWORD,
    find_free_port,
    run_redis_server,
    wait_until,
)

INSTANCES_KEY = "agent:query_agent:instances"


def build_settings(states, url):
    return helpers.override_settings(states.old, redis_url=SecretValue(url))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with run_redis_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture(scope="module")
def redis(datasets, url):
    with connect_redis(build_settings(datasets, url)) as redis:
        yield redis


@pytest.fixture(scope="module")
def app(url):
    return helpers.ExternalCeleryClient(url)


@pytest.fixture(scope="module")
def agent(datasets, url):
    with helpers.run_agent_thread(build_settings(datasets, url)) as workers:
        yield workers


@pytest.fixture
def workers(agent, app):
    assert app.run_task(make_uncached_task())["ok"]
    return agent()


@pytest.fixture
def client(url, agent, tmp_path):
    """Return a client with no local graph, so that only the agent can run its queries."""
    with Client(Settings(data_dir=tmp_path / "elsewhere", redis_url=SecretValue(url))) as client:
        yield client


def pop_reply(redis, outbox):
    return json.loads(redis.blpop(outbox, 20)[1])


def test_service_replies_through_celery_result_backend(agent, app):
    results = [
        app.run_task({"id": "t1", "source": "neo4j", "query": TOTAL_QUERY}) for _ in range(2)
    ]
    assert [(result["id"], result["ok"], result["data"]) for result in results] == [
        ("t1", True, OLD_TOTAL)
    ] * 2
    assert results[1]["cached"]


def test_service_accepts_task_as_keyword_arguments(agent, app):
    async_result = app.app.send_task(
        SHARED_QUEUE, kwargs={"query": TOTAL_QUERY}, queue=SHARED_QUEUE
    )
    assert async_result.get(timeout=60)["data"] == OLD_TOTAL


def test_service_replies_to_named_outbox_with_ttl(agent, app, redis):
    async_result = app.send_message(
        {"query": TOTAL_QUERY, "id": "t2", "parent_id": "p", "outbox": "agent:chat:outbox"}
    )
    wait_until(lambda: redis.ttl("agent:chat:outbox") > 0)
    reply = pop_reply(redis, "agent:chat:outbox")
    assert (reply["id"], reply["parent_id"], reply["message_id"]) == ("t2", "p", async_result.id)
    assert reply["data"] == OLD_TOTAL


def test_service_rejects_published_key_as_outbox(agent, app, redis):
    result = app.run_task({"query": TOTAL_QUERY, "outbox": "pre_agg:notional_aggregation"})
    assert result["error_kind"] == "invalid"
    assert not redis.exists("pre_agg:notional_aggregation")


@pytest.mark.parametrize(
    "message",
    [{"payload_type": "other"}, {"limit": "many"}, {"source": ["neo4j"]}, {"id": {"a": 1}}],
)
def test_service_replies_to_invalid_task(agent, app, message):
    assert app.run_task({"query": TOTAL_QUERY} | message)["error_kind"] == "invalid"


def test_service_drops_malformed_messages_and_continues(agent, app, redis):
    envelope = {"body": "e30=", "headers": {}, "properties": {"body_encoding": "base64"}}
    for malformed_message in (b"\xff", b"5", b"{}", b"[" * 100_000, json.dumps(envelope)):
        redis.lpush(SHARED_QUEUE, malformed_message)
    app.app.send_task(
        SHARED_QUEUE, [{"query": TOTAL_QUERY}], queue=SHARED_QUEUE, serializer="pickle"
    )
    app.app.send_task(SHARED_QUEUE, ["text"], queue=SHARED_QUEUE)
    app.app.send_task(
        SHARED_QUEUE, [{"query": TOTAL_QUERY}], queue=SHARED_QUEUE, compression="zlib"
    )
    assert app.run_task({"query": TOTAL_QUERY})["data"] == OLD_TOTAL
    assert not redis.exists(SHARED_QUEUE)


def test_service_does_not_retain_running_task_for_redelivery(workers, app, redis):
    with suspend_processes(*workers):
        async_result = app.send_message(make_uncached_task())
        wait_until(lambda: helpers.count_running_queries(redis))
        assert redis.keys("unacked*") == redis.keys(f"{SHARED_QUEUE}*") == []
    assert async_result.get(timeout=60)["ok"]


def test_service_registers_and_sends_heartbeats_without_password(workers, app, redis):
    registration = redis.hgetall("registry:agent:query_agent")
    assert registration[b"queue"] == b"hermes.query"
    assert {b"neo4j", b"couchbase", b"redis"} <= set(registration[b"sources"].split(b","))
    assert REDIS_PASSWORD not in str([registration, *(worker.cmdline() for worker in workers)])
    assert 0 < redis.ttl("agent:query_agent:heartbeat") <= 5
    with suspend_processes(*workers):
        app.send_message(make_uncached_task())
        wait_until(lambda: heartbeat.read_agent_status(redis, "query_agent").state == "running")
    wait_until(lambda: heartbeat.read_agent_status(redis, "query_agent").state == "idle")


def test_client_sends_cache_misses_to_running_agent(workers, client):
    before, task = helpers.list_workers(), make_uncached_task(id="t3", outbox="outbox:mine")
    results = [client.submit(task).result() for _ in range(2)]
    assert [(result.id, result.data, result.cached) for result in results] == [
        ("t3", [task["params"]], cached) for cached in (False, True)
    ]
    assert [pop_reply(client.redis, "outbox:mine")["cached"] for _ in results] == [False, True]
    assert helpers.list_workers() == before


def test_service_runs_resent_task_once(workers, client, redis, monkeypatch):
    monkeypatch.setattr(remote, "_LIVENESS_CHECK_SECS", 0.01)
    before = read_metrics(redis)
    redis.config_resetstat()
    with suspend_processes(*workers):
        handle = client.submit(make_uncached_task())
        wait_until(lambda: redis.info("commandstats").get("cmdstat_lpush", {}).get("calls", 0) > 3)
        monkeypatch.setattr(remote, "_CHECKS_PER_RESEND", 10**6)
        wait_until(lambda: not redis.keys(f"{SHARED_QUEUE}*"))
        # the agent has consumed every resend
        assert client.query(source="redis", method="keys").ok
    assert handle.result().ok
    after = read_metrics(redis)
    assert (after.misses - before.misses, after.hits - before.hits) == (1, 0)


def test_handle_cancel_spares_other_task_with_same_id(workers, client, redis):
    with suspend_processes(*workers):
        cancelled_handle = client.submit({"query": RUNAWAY_QUERY, "id": "same"})
        wait_until(lambda: helpers.count_running_queries(redis))
        surviving_handle = client.submit(make_uncached_task(id="same"))
        cancelled_handle.cancel()
        assert cancelled_handle.result().error_kind == "cancelled"
        wait_until(lambda: any(map(has_exited, workers)))
    assert surviving_handle.result().ok


def test_client_cancels_task_of_other_application(workers, client, app, redis):
    async_result = app.send_message({"query": RUNAWAY_QUERY, "id": "theirs"})
    wait_until(lambda: helpers.count_running_queries(redis))
    assert client.cancel("theirs") is False
    assert async_result.get(timeout=20)["error_kind"] == "cancelled"


def test_service_routes_replies_to_concurrent_callers(client):
    def submit_numbered_task(number):
        task = (
            make_uncached_task()
            if number % 3
            else {"query": helpers.ECHO_QUERY, "params": {"n": "shared"}}
        )
        handle = client.submit(task | {"id": str(number)})
        if number % 7 == 0:
            handle.cancel()
        result = handle.result(60)
        assert result.id == str(number)
        return result.data == [task["params"]] or (number % 7, result.error_kind) == (
            0,
            "cancelled",
        )

    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(submit_numbered_task, range(200))) == [True] * 200


@pytest.mark.parametrize("lost", ["everything", "the reply"])
def test_client_recovers_result_after_redis_flush(workers, client, redis, lost):
    task = make_uncached_task()
    with suspend_processes(*workers):
        handle = client.submit(task)
        wait_until(lambda: helpers.count_running_queries(redis))
        if lost == "everything":
            redis.flushall()
        else:  # a key of another type makes the reply fail
            outbox = client._ensure_dispatcher()._remote_agents._outbox
            redis.set(outbox, "wrong type")
    if lost == "the reply":
        wait_until(
            lambda: not helpers.count_running_queries(redis) and redis.type(outbox) == b"string"
        )
        redis.delete(outbox)
    assert handle.result(20).data == [task["params"]]
    wait_until(lambda: heartbeat.read_agent_status(redis, "query_agent").alive)


def test_client_waits_for_agent_to_reregister_after_flush(workers, client, redis):
    assert client.submit(make_uncached_task()).result().ok
    redis.flushall()
    assert client.submit(make_uncached_task()).result().ok


def test_service_broadcasts_cancel_to_agent_running_task(datasets, url, agent, app, redis):
    with helpers.run_agent_thread(build_settings(datasets, url)) as list_other_workers:
        wait_until(
            lambda: app.run_task(make_uncached_task())["ok"] and agent() and list_other_workers()
        )
        for attempt in range(3):
            with suspend_processes(*agent(), *list_other_workers()) as suspended_workers:
                async_result = app.send_message(make_uncached_task(id="target"))
                wait_until(lambda: helpers.count_running_queries(redis))
                for _ in range(attempt):  # delivery is round-robin, so this varies the receiver
                    app.send_message({"payload_type": "cancel", "id": "unknown"})
                app.send_message({"payload_type": "cancel", "id": "target"})
                assert async_result.get(timeout=20)["error_kind"] == "cancelled"
                wait_until(lambda: sum(map(has_exited, suspended_workers)) == 1)
            wait_until(
                lambda: (
                    all(app.run_task(make_uncached_task())["ok"] for _ in "ab")
                    and agent()
                    and list_other_workers()
                )
            )
    assert redis.zcard(INSTANCES_KEY) == 1
    assert heartbeat.read_agent_status(redis, "query_agent").alive


def test_client_calls_in_process_agent_directly(datasets, redis_url):
    settings, app = build_settings(datasets, redis_url), helpers.ExternalCeleryClient(redis_url)

    async def exercise_client():
        async with run_agent_service(settings) as agent:
            client = AsyncClient(settings, agent=agent)
            for cached in (False, True):
                result = await client.query(TOTAL_QUERY)
                assert (json.loads(bytes(result.data)), result.cached) == (OLD_TOTAL, cached)
            assert "cmdstat_lpush" not in await client.redis.info("commandstats")
            handle = await client.submit({"query": RUNAWAY_QUERY, "id": "runaway"})
            app.send_message({"payload_type": "cancel", "id": "runaway"})
            assert (await handle.result(20)).error_kind == "cancelled"
        assert (await client.query(RUNAWAY_QUERY)).error_kind == "unavailable"
        await client.close()

    asyncio.run(exercise_client())


def test_service_replies_to_consumed_tasks_and_deregisters_on_stop(datasets, redis_url):
    settings, app = build_settings(datasets, redis_url), helpers.ExternalCeleryClient(redis_url)
    queued_result = app.send_message(make_uncached_task())  # before any agent runs
    with connect_redis(settings) as redis, Client(settings) as client, ExitStack() as resume_stack:
        with helpers.run_agent_thread(settings) as workers:
            assert queued_result.get(timeout=60)["ok"]
            [worker] = resume_stack.enter_context(suspend_processes(*workers()))
            blocked_result = app.send_message(make_uncached_task())
            wait_until(lambda: helpers.count_running_queries(redis))
        assert blocked_result.get(timeout=1)["error_kind"] == "unavailable"
        assert has_exited(worker)
        status = heartbeat.read_agent_status(redis, "query_agent")
        assert (status.alive, status.state) == (False, "stopped")
        assert client.query(TOTAL_QUERY).data == OLD_TOTAL


def test_service_survives_redis_restart(datasets, tmp_path):
    port = find_free_port()
    with ExitStack() as stack:
        with run_redis_server(tmp_path, port) as url:
            settings = build_settings(datasets, url)
            stack.enter_context(helpers.run_agent_thread(settings))
            client = stack.enter_context(
                Client(helpers.override_settings(settings, data_dir=tmp_path / "none"))
            )
            assert client.query(TOTAL_QUERY).data == OLD_TOTAL
        with run_redis_server(tmp_path, port):
            assert client.query(TOTAL_QUERY).data == OLD_TOTAL
            assert helpers.ExternalCeleryClient(url).run_task({"query": TOTAL_QUERY})["cached"]
            stack.close()


def test_service_restarts_embedded_redis(datasets, settings):
    shutil.copytree(datasets.old.data_dir, settings.data_dir)
    with helpers.run_agent_thread(settings) as workers, Client(settings) as client:
        assert client.query(TOTAL_QUERY).data == OLD_TOTAL
        embedded_redis.stop_server(settings.ensure_directory("redis"))
        assert client.submit(make_uncached_task()).result().ok
        assert client.query(TOTAL_QUERY).cached
        assert len(workers()) == 1


@pytest.mark.extended
def test_client_resends_task_of_killed_agent(datasets, redis_url, tmp_path):
    settings, task = build_settings(datasets, redis_url), make_uncached_task()
    remote_settings = helpers.override_settings(settings, data_dir=tmp_path / "none")
    with helpers.run_agent_process(settings) as first_agent, Client(remote_settings) as client:
        assert client.query(TOTAL_QUERY).data == OLD_TOTAL
        with suspend_processes(*helpers.list_workers(first_agent.pid)) as [orphan]:
            handle = client.submit(task)
            wait_until(lambda: helpers.count_running_queries(client.redis))
            first_agent.kill()
        with helpers.run_agent_process(settings):
            assert handle.result(60).data == [task["params"]]
        wait_until(lambda: has_exited(orphan))
