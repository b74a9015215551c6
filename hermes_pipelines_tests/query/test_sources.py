import json

import msgspec
import pytest

from hermes_pipelines.client import Client
from hermes_pipelines.stores.query_metrics import read_metrics
from hermes_pipelines_tests.pipeline_harness import PipelineHarness
from hermes_pipelines_tests.query.helpers import ECHO_QUERY, OLD_TOTAL, RANGE_QUERY, TOTAL_QUERY


def test_graph_result_has_documented_fields(client):
    result = client.query(TOTAL_QUERY, id="mine", parent_id="theirs")
    encoded_result = json.loads(msgspec.json.encode(result))
    assert encoded_result.pop("duration") > 0
    assert encoded_result.pop("ts") > 1.7e9
    assert encoded_result == {
        "id": "mine",
        "parent_id": "theirs",
        "source": "neo4j",
        "ok": True,
        "data": OLD_TOTAL,
        "cached": False,
        "truncated": False,
    }
    assert result.to_frame().total.tolist() == [60]


def test_graph_source_does_not_interpolate_parameters(client):
    text = "' }) DETACH DELETE n // é\n"
    assert client.query(ECHO_QUERY, {"n": text}).data == [{"n": text}]


def test_graph_source_returns_strict_json_on_miss_and_hit(client):
    query = "MATCH (f:Filing) RETURN f.period_end_date AS day, 0.0 / 0.0 AS nothing"
    results = [client.query(query), client.query(query)]
    assert [result.cached for result in results] == [False, True]
    assert [result.data for result in results] == [[{"day": "2025-03-31", "nothing": None}]] * 2
    [key] = client.redis.keys("query_cache:*")
    assert json.loads(client.redis.get(key), parse_constant=pytest.fail)["data"] == results[0].data


def test_graph_source_runs_tool(client):
    result = client.query(tool="currency_paths", params={"currency": "usd", "by": "fund"})
    assert [(row["fund_id"], row["value_usd"]) for row in result.data] == [("S000000001", 60)]


def test_graph_source_rejects_write(client):
    assert client.query("MATCH (f:Fund) DETACH DELETE f").error_kind == "invalid"
    assert client.query("MATCH (f:Fund) RETURN count(f) AS n").data == [{"n": 1}]


@pytest.mark.parametrize(("row_count", "truncated"), [(2, False), (3, False), (4, True)])
def test_truncated_is_set_only_if_rows_are_omitted(client, row_count, truncated):
    for cached in (False, True):
        result = client.query(RANGE_QUERY, {"n": row_count}, limit=3)
        assert [row["n"] for row in result.data] == [1, 2, 3][:row_count]
        assert (result.truncated, result.cached) == (truncated, cached)


def test_task_limit_cannot_exceed_configured_limits(make_client):
    client = make_client(query_row_limit=5, query_byte_limit=100)
    row_limited = client.query(RANGE_QUERY, {"n": 9}, limit=1000)
    byte_limited = client.query("UNWIND range(1, 4) AS n RETURN $text AS t", {"text": "x" * 35})
    assert (len(row_limited.data), row_limited.truncated) == (5, True)
    assert (len(byte_limited.data), byte_limited.truncated) == (2, True)


def test_document_source_searches_gets_and_lists(client):
    def query_documents(query, method):
        return client.query(query, source="couchbase", method=method)

    assert "fund:S000000001" in [document["id"] for document in query_documents("acme", None).data]
    assert query_documents("fund:S000000001", "get").data["name"] == "Acme Fund"
    assert [
        filing["market_value_usd"] for filing in query_documents("S000000001", "filings").data
    ] == [60]
    assert query_documents("S000000001", "filings").cached
    missing_result = query_documents("fund:none", "get")
    assert (missing_result.ok, missing_result.data) == (True, None)


def test_redis_source_reads_published_keys_uncached(client, tmp_path):
    key = "pre_agg:notional_aggregation"
    assert client.query(key, source="redis").error_kind == "no_data"
    PipelineHarness(client.settings, tmp_path).refresh_aggregate()
    assert client.query(key, source="redis").data["rows"][0]["market_value_usd"] == 60
    published_keys = client.query(source="redis", method="keys").data
    assert published_keys == [{"name": "notional_aggregation", "key": key}]
    client.redis.delete(key)
    assert client.query(key, source="redis").error_kind == "no_data"


@pytest.mark.parametrize("key", ["session:1", "stats:query_to_cypher", "pre_agg:*", "pre_agg:x"])
def test_redis_source_rejects_unpublished_keys(client, key):
    client.redis.set(key, '"private"')
    result = client.query(key, source="redis")
    assert (result.data, result.error_kind) == (None, "invalid")


def test_redis_source_names_corrupt_key(client):
    client.redis.set("pre_agg:result:text", "not JSON")
    client.redis.rpush("pre_agg:result:list", 1)
    for key in ("pre_agg:result:text", "pre_agg:result:list"):
        assert key in client.query(key, source="redis").error


def test_query_before_first_build_names_load_command(settings):
    with Client(settings) as client:
        result = client.query(TOTAL_QUERY)
    assert result.error_kind == "no_data"
    assert "hermes-pipelines load" in result.error


def test_read_metrics_reports_hit_rate_and_latency(client):
    results = [client.query(TOTAL_QUERY) for _ in range(4)]
    results += [client.query("RETURN"), client.query(source="redis", method="keys")]
    metrics = read_metrics(client.redis)
    assert (metrics.hits, metrics.misses, metrics.errors, metrics.uncached) == (3, 1, 1, 1)
    assert metrics.hit_rate == 0.75
    durations = [result.duration for result in results if not result.cached]
    assert metrics.latency_secs == pytest.approx(sum(durations), abs=1e-5)
    for bound, task_count in metrics.latency_buckets.items():
        assert task_count == sum(duration <= bound for duration in durations)
