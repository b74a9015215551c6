import json
import shutil

import dagster as dg
import pytest

from hermes_pipelines.defs import tags
from hermes_pipelines.defs.assets.hot_queries import build_hot_queries_asset
from hermes_pipelines.defs.namespace import AssetNamespace
from hermes_pipelines.defs.resources import LakeResource, build_default_resources
from hermes_pipelines.operations import approval
from hermes_pipelines.query.hot.publishing import publish_selection
from hermes_pipelines.query.hot.selection import select_hot_queries
from hermes_pipelines.settings import SecretValue
from hermes_pipelines.stores.redis_connection import get_redis_url
from hermes_pipelines_tests.query import helpers
from hermes_pipelines_tests.query.helpers import (
    ECHO_QUERY,
    NEW_TOTAL,
    OLD_TOTAL,
    RUNAWAY_QUERY,
    TOTAL_QUERY,
)


@pytest.fixture(autouse=True)
def clean_state(client):
    for directory_name in ("state", "reports", "raw/.levels"):
        shutil.rmtree(client.settings.ensure_directory(directory_name))


def refresh_hot_queries(client, only_name=None, **overrides):
    settings = helpers.override_settings(client.settings, **overrides)
    return publish_selection(select_hot_queries(settings, only_name), settings).status


def register_query(redis, name, cypher, popularity=1):
    """Register a query directly in Redis, as another application does."""
    redis.zincrby("stats:hot_queries", popularity, name)
    redis.hset("stats:query_to_cypher", name, cypher)


def list_hot_names(client):
    return {key.decode().rpartition(":")[2] for key in client.redis.keys("pre_agg:result:*")}


def test_publish_warms_cache_with_results_of_new_data(client, datasets):
    tool_task = {"tool": "currency_paths", "params": {"currency": "USD", "by": "fund"}, "limit": 5}
    client.query(TOTAL_QUERY, name="total")
    client.query(**tool_task)
    assert refresh_hot_queries(client) == "published"
    old_payload = client.aggregate("total")
    helpers.install_graph(client.settings, datasets.new)
    assert refresh_hot_queries(client) == "published"

    total, exposed = client.query(TOTAL_QUERY), client.query(**tool_task)
    assert (total.cached, total.data) == (True, NEW_TOTAL)
    assert (exposed.cached, [row["value_usd"] for row in exposed.data]) == (True, [60, 40])
    new_payload = client.aggregate("total")
    assert (old_payload.rows, new_payload.rows, new_payload.extras["query"]) == (
        OLD_TOTAL,
        NEW_TOTAL,
        TOTAL_QUERY,
    )
    assert old_payload.data_version != new_payload.data_version
    assert json.loads(client.redis.get("pre_agg:result:total"))["rows"] == NEW_TOTAL


def test_selection_with_force_reuses_no_cached_result(client):
    def select_entry(force):
        [query] = select_hot_queries(client.settings, force=force).selected
        return query.entry

    client.query(TOTAL_QUERY, name="total")
    refresh_hot_queries(client)
    cached_entry = select_entry(force=False)
    assert select_entry(force=False).generated_at == cached_entry.generated_at
    assert select_entry(force=True).generated_at > cached_entry.generated_at


def test_selection_ranks_by_popularity_times_cost_and_removes_deselected(client):
    statistics_by_name = {
        "popular": (50, 0.01),
        "costly": (1, 0.9),
        "both": (10, 0.2),
        "middling": (8, 0.1),
    }
    for name, (popularity, cost) in statistics_by_name.items():
        client.query(ECHO_QUERY, {"n": name}, name=name)
        client.redis.zadd("stats:hot_queries", {name: popularity})
        client.redis.hset("stats:query_cost", name, cost)
    refresh_hot_queries(client, agg_agent_hot_limit=2)
    assert list_hot_names(client) == {"both", "costly"}
    assert client.aggregate("both").rows == [{"n": "both"}]
    client.redis.zincrby("stats:hot_queries", 50, "popular")
    assert refresh_hot_queries(client, agg_agent_hot_limit=2) == "published"
    assert list_hot_names(client) == set(client.published()) == {"both", "popular"}
    assert refresh_hot_queries(client, agg_agent_hot_limit=0) == "published"
    assert list_hot_names(client) == set()


def test_publish_reports_unchanged_and_preserves_bytes(client):
    assert refresh_hot_queries(client) == "unchanged"
    client.query(TOTAL_QUERY, name="total")
    assert refresh_hot_queries(client) == "published"
    published = client.redis.get("pre_agg:result:total")
    published = published.replace(json.loads(published)["generated_at"][:4].encode(), b"1999", 1)
    client.redis.set("pre_agg:result:total", published)
    client.redis.delete(*client.redis.keys("query_cache:*"))
    assert refresh_hot_queries(client) == "unchanged"
    assert client.redis.get("pre_agg:result:total") == published
    assert client.query(TOTAL_QUERY).cached
    client.redis.delete("pre_agg:result:total")
    assert refresh_hot_queries(client) == "published"


def test_selection_skips_invalid_queries_and_selects_next(client):
    invalid_queries = {
        "writes": "MATCH (f:Fund) DETACH DELETE f",
        "reads a file": "LOAD FROM 'funds.csv' RETURN *",
        "lacks a parameter": ECHO_QUERY,
        "not text": b"\xff",
        "bad\nname": TOTAL_QUERY,
    }
    for name, cypher in invalid_queries.items():
        register_query(client.redis, name, cypher, popularity=9)
    client.redis.zadd("stats:hot_queries", {"no cypher": 9, b"\xff": float("inf")})
    register_query(client.redis, "theirs", TOTAL_QUERY)
    settings = helpers.override_settings(client.settings, agg_agent_hot_limit=1)
    selection = select_hot_queries(settings)
    assert selection.skipped.keys() == {*invalid_queries, "no cypher", "\udcff"}
    assert publish_selection(selection, settings).status == "published"
    assert list_hot_names(client) == {"theirs"}
    assert client.aggregate("theirs").rows == OLD_TOTAL


def test_selection_does_not_retry_timed_out_query(client):
    register_query(client.redis, "runaway", RUNAWAY_QUERY)
    settings = helpers.override_settings(client.settings, query_timeout_secs=0.2)
    first_selection = select_hot_queries(settings)
    publish_selection(first_selection, settings)
    assert "took over 0.2 s" in first_selection.skipped["runaway"]
    assert "stopped last time" in select_hot_queries(settings).skipped["runaway"]


def test_selection_of_one_name_ignores_rank(client):
    client.query(TOTAL_QUERY, name="total")
    refresh_hot_queries(client)
    client.redis.hset("stats:query_to_cypher", "unasked", "RETURN 1 AS n")
    assert refresh_hot_queries(client, only_name="unasked") == "published"
    assert list_hot_names(client) == {"total", "unasked"}


def test_publish_discards_results_of_replaced_graph(client, datasets):
    client.query(TOTAL_QUERY, name="total")
    selection = select_hot_queries(client.settings)
    helpers.install_graph(client.settings, datasets.new)
    assert publish_selection(selection, client.settings).status == "superseded"
    assert list_hot_names(client) == set()
    assert client.query(TOTAL_QUERY).data == NEW_TOTAL


def test_publish_from_empty_data_directory_deletes_no_keys(client, tmp_path):
    client.query(TOTAL_QUERY, name="total")
    refresh_hot_queries(client)
    shared_url = SecretValue(get_redis_url(client.settings))
    assert (
        refresh_hot_queries(client, data_dir=tmp_path / "empty", redis_url=shared_url) == "no input"
    )
    assert list_hot_names(client) == {"total"}


def test_publish_at_l1_writes_no_keys(client):
    client.query(TOTAL_QUERY, name="total")
    approval.set_autonomy_level(client.settings, "hot_queries", "L1")
    assert refresh_hot_queries(client) == "reported"
    assert list_hot_names(client) == set()


def test_publish_at_l2_requires_approval(client, datasets):
    client.query(TOTAL_QUERY, name="total")
    refresh_hot_queries(client)
    approval.set_autonomy_level(client.settings, "hot_queries", "L2")
    assert refresh_hot_queries(client) == "unchanged"
    helpers.install_graph(client.settings, datasets.new)
    assert refresh_hot_queries(client) == "held"
    assert client.aggregate("total").rows == OLD_TOTAL
    approval.approve_output(client.settings, "hot_queries")
    assert client.aggregate("total").rows == NEW_TOTAL
    assert refresh_hot_queries(client) == "unchanged"


def test_hot_queries_asset_reports_selected_and_skipped_queries(client):
    def materialize_asset(**run_tags):
        lake = LakeResource(data_directory=str(client.settings.data_dir))
        result = dg.materialize(
            [build_hot_queries_asset(AssetNamespace())],
            resources=build_default_resources() | {"hermes_lake": lake},
            tags=run_tags,
        )
        [materialization] = result.asset_materializations_for_node("hot_queries")
        return materialization.metadata

    register_query(client.redis, "total", TOTAL_QUERY, popularity=3)
    client.redis.hset("stats:query_cost", "total", 0.5)
    register_query(client.redis, "broken", "MATCH (")
    client.redis.zadd("stats:hot_queries", {b"\xff": 1})
    metadata = materialize_asset()
    assert metadata["status"].value == "published"
    expected_record = {"name": "total", "popularity": 3, "cost_secs": 0.5, "saving_secs": 1.5}
    assert [record.data for record in metadata["chosen"].records] == [
        expected_record | {"truncated": False}
    ]
    assert "'broken': " in str(metadata["skipped"].value)
    assert (
        "broken"
        in (client.settings.ensure_directory("reports", "hot_queries") / "STATE.md").read_text()
    )
    metadata = materialize_asset(**{tags.HOT_QUERY: "total"})
    assert (metadata["status"].value, metadata["considered"].value) == ("unchanged", 1)
