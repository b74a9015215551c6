"""Test queries on an external graph: a real Bolt server at NEO4J_URI that we do not write."""

import psutil
import pytest

from hermes_pipelines.client import Client
from hermes_pipelines.errors import ServiceDown
from hermes_pipelines.query.graph import reader
from hermes_pipelines.query.hot.publishing import publish_selection
from hermes_pipelines.query.hot.selection import select_hot_queries
from hermes_pipelines.query.workers import pool
from hermes_pipelines.settings import SecretValue
from hermes_pipelines.stores.graph import neo4j
from hermes_pipelines_tests.bolt_server import PASSWORD, run_bolt_server
from hermes_pipelines_tests.query import helpers
from hermes_pipelines_tests.servers import wait_until

pytestmark = pytest.mark.extended

COUNT_QUERY = "MATCH (t:Thing) RETURN count(t) AS things"


@pytest.fixture(scope="module")
def bolt(tmp_path_factory):
    with run_bolt_server(tmp_path_factory.mktemp("bolt")) as server:
        yield server


def create_node(settings):
    with neo4j.get_query_server(settings).open_session("WRITE") as session:
        session.run("CREATE (:Thing {name: 'x'})").consume()


def test_cache_uses_short_ttl_for_external_graph(bolt, settings):
    settings = bolt.build_settings(settings)
    create_node(settings)
    with Client(settings) as client:
        assert [client.query(COUNT_QUERY, name="things").cached for _ in range(2)] == [False, True]
        [key] = client.redis.keys("query_cache:*")
        assert 0 < client.redis.ttl(key) <= 30
        create_node(settings)
        assert publish_selection(select_hot_queries(settings), settings).status == "published"
        payload = client.aggregate("things")
        assert (payload.rows, payload.data_version) == ([{"things": 2}], "external")
        assert client.query(COUNT_QUERY).data == [{"things": 2}]


def test_authentication_error_names_setting_without_password(bolt, settings):
    wrong_settings = helpers.override_settings(
        bolt.build_settings(settings), neo4j_password=SecretValue(f"not-{PASSWORD}")
    )
    with Client(wrong_settings) as client:
        result = client.query(COUNT_QUERY)
    assert result.error_kind == "unavailable"
    assert "NEO4J_PASSWORD" in result.error
    assert PASSWORD not in result.error


def test_cancel_terminates_server_transaction(bolt, settings, monkeypatch):
    """Mock the termination call, because this server cannot list transactions."""
    terminated_ids = []
    monkeypatch.setattr(pool, "generate_id", lambda: "request-1")
    monkeypatch.setattr(
        reader,
        "terminate_transactions",
        lambda settings, request_id: terminated_ids.append(request_id),
    )
    with Client(bolt.build_settings(settings)) as client:
        assert client.submit(helpers.make_uncached_task()).result().ok
        assert terminated_ids == []
        with helpers.suspend_processes(psutil.Process(bolt.process.pid)):
            handle = client.submit(helpers.make_uncached_task())
            wait_until(lambda: helpers.count_running_queries(client.redis))
            handle.cancel()
            assert handle.result(10).error_kind == "cancelled"
            assert wait_until(lambda: terminated_ids) == ["request-1"]
        assert client.submit(helpers.make_uncached_task()).result().ok


def test_server_crash_fails_query_and_retains_hot_results(tmp_path, settings):
    with run_bolt_server(tmp_path) as bolt, Client(bolt.build_settings(settings)) as client:
        create_node(client.settings)
        assert client.query(COUNT_QUERY, name="things").ok
        publish_selection(select_hot_queries(client.settings), client.settings)
        with helpers.suspend_processes(psutil.Process(bolt.process.pid)):
            handle = client.submit(helpers.make_uncached_task())
            wait_until(lambda: helpers.count_running_queries(client.redis))
            bolt.process.kill()
        for result in (handle.result(20), client.submit(helpers.make_uncached_task()).result(20)):
            assert result.error_kind == "unavailable"
            assert f"Neo4j at {bolt.uri} cannot be reached" in result.error
        assert len(client.redis.keys("query_cache:*")) == 1
        with pytest.raises(ServiceDown):
            select_hot_queries(client.settings)
        assert client.aggregate("things").rows == [{"things": 1}]
