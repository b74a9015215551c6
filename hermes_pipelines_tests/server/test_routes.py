import json
import socket
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines_tests.server.server_process import ENDLESS_QUERY, FUND_COUNT_QUERY

TREND_PATH = "/aggregates/asset_holdings_trend"
ENVELOPE = {
    "name": "world_pe_aggregation",
    "schema_version": 1,
    "generated_at": "2026-01-02T03:04:05+00:00",
    "data_version": "v1",
    "sample": False,
}


def test_get_aggregate_returns_redis_bytes(server, server_redis):
    response = server.reader_client.get(TREND_PATH)
    assert response.content == server_redis.get("pre_agg:asset_holdings_trend")
    values = {row["asset_type"]: row["market_value_usd"] for row in response.json()["rows"]}
    assert values == {"EC": 300.25, "DBT": 40}


def test_get_aggregate_returns_304_until_value_changes(server, server_redis):
    path, key = "/aggregates/top/10 é", "pre_agg:result:top/10 é"
    server_redis.set(key, '{"rows": [1]}')
    etag = server.reader_client.get(path).headers["etag"]
    for if_none_match in (etag, f'"other", W/{etag}', "*"):
        response = server.reader_client.get(path, headers={"If-None-Match": if_none_match})
        assert (response.status_code, response.content, response.headers["etag"]) == (
            304,
            b"",
            etag,
        )
    server_redis.set(key, '{"rows": [2]}')
    assert server.reader_client.get(path, headers={"If-None-Match": etag}).json() == {"rows": [2]}
    server_redis.delete(key)


def test_get_aggregate_wraps_bare_array_in_envelope_on_request(server, server_redis):
    path, key = "/aggregates/world_pe_aggregation", "analytics:world_pe_ratios"
    server_redis.set(key, '[{"pe": 12.5}]')
    assert server.reader_client.get(f"{path}?envelope=true").status_code == 404
    server_redis.set(f"{key}:meta", json.dumps(ENVELOPE))
    assert server.reader_client.get(path).content == b'[{"pe": 12.5}]'
    assert server.reader_client.get(f"{path}?envelope=true").json() == ENVELOPE | {
        "rows": [{"pe": 12.5}]
    }
    assert server.reader_client.get(f"{path}?envelope=perhaps").status_code == 400
    server_redis.delete(key, f"{key}:meta")


def test_list_aggregates_reports_publication_status(server):
    listing = {entry["name"]: entry for entry in server.reader_client.get("/aggregates").json()}
    assert listing.keys() == {*discover_aggregates(), "market_briefing"}
    assert listing["asset_holdings_trend"]["published"]
    assert not listing["wilshire_aggregation"]["published"]


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("wilshire_aggregation", "refresh"),
        ("nonsense", "notional"),
        ("private", "neither a published hot query"),
    ],
)
def test_get_aggregate_returns_404_with_remedy_if_unpublished(
    server, server_redis, name, expected_message
):
    server_redis.set("private", "another application's")
    response = server.full_client.get(f"/aggregates/{name}")
    assert response.status_code == 404
    assert expected_message in response.json()["error"]


def test_query_returns_rows_and_caches_them(server):
    task = {"id": "mine", "query": f"{FUND_COUNT_QUERY}, $n AS n", "params": {"n": 2**62 + 1}}
    first, second = (server.reader_client.post("/query", json=task).json() for _ in range(2))
    assert first["data"] == second["data"] == [{"funds": 2, "n": 2**62 + 1}]
    assert (first["id"], first["cached"], second["cached"]) == ("mine", False, True)


def test_query_supports_redis_source(server):
    task = {"source": "redis", "query": "pre_agg:asset_holdings_trend", "limit": 1}
    result = server.reader_client.post("/query", json=task).json()
    assert (len(result["data"]["rows"]), result["truncated"]) == (1, True)


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        (b"", "JSON object"),
        (b"[]", "JSON object"),
        (b'{"query": "\xff"}', "UTF-8"),
        (b'{"query": "\\ud800"}', "JSON object"),
        (b'{"query": "RETURN 1", "limit": 0}', "limit"),
        (b'{"query": "RETURN 1", "source": "oracle"}', "neo4j"),
        (b'{"query": "MATCH (f:Fund) DETACH DELETE f"}', "read"),
        (b'{"query": "MATCH (f:Fnud) RETURN f"}', "Fnud"),
    ],
)
def test_query_returns_400_for_invalid_task(server, body, expected_message):
    response = server.full_client.post("/query", content=body)
    assert response.status_code == 400
    assert expected_message in response.json()["error"]


def test_query_accepts_body_with_bom(server):
    body = (
        json.dumps({"query": FUND_COUNT_QUERY}, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert server.full_client.post("/query", content=body).json()["data"] == [{"funds": 2}]


def test_query_is_cancelled_on_disconnect(server):
    wait_until_running, body = server.create_query_waiter(), json.dumps({"query": ENDLESS_QUERY})
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        headers = f"Authorization: Bearer {server.token}\r\nContent-Length: {len(body)}"
        connection.sendall(
            f"POST /query HTTP/1.1\r\nHost: here\r\n{headers}\r\n\r\n{body}".encode()
        )
        wait_until_running()
    server.assert_slot_is_free()


@pytest.mark.parametrize("owner", ["full_client", "reader_client"])
def test_cancel_stops_query_unless_reader_does_not_own_it(server, owner):
    wait_until_running, owner_client = server.create_query_waiter(), getattr(server, owner)
    with ThreadPoolExecutor(1) as pool:
        response_future = pool.submit(
            owner_client.post, "/query", json={"id": "a/1", "query": ENDLESS_QUERY}
        )
        wait_until_running()
        if owner == "full_client":
            assert server.reader_client.delete("/query/a/1").json() == {"id": "a/1", "found": False}
        assert owner_client.delete("/query/a/1").json() == {"id": "a/1", "found": True}
    assert (
        response_future.result().status_code,
        response_future.result().json()["error_kind"],
    ) == (409, "cancelled")
    server.assert_slot_is_free()


@pytest.mark.parametrize(
    ("body", "job", "hot_query"),
    [
        (b"{}", "cycle", None),
        (b"Notional_Aggregation", "notional_aggregation", None),
        (b'{"job": "holdings_graph", "sender": "ci"}', "holdings_graph", None),
        (b'{"hot_query": "top"}', "hot_queries", "top"),
    ],
)
def test_trigger_is_enqueued_in_inbox(server, server_redis, body, job, hot_query):
    server_redis.hset("stats:query_to_cypher", "top", FUND_COUNT_QUERY)
    response = server.full_client.post("/triggers", content=body)
    assert (response.status_code, response.json()) == (202, {"job": job, "hot_query": hot_query})
    assert server.drain_inbox() == [body]


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        (b"notional", "notional_aggregation"),
        (b"{", "cannot be parsed"),
        (b"x" * 5000, "4096"),
        (b"", "jobs"),
    ],
)
def test_trigger_returns_400_for_invalid_message(server, body, expected_message):
    response = server.full_client.post("/triggers", content=body)
    assert response.status_code == 400
    assert expected_message in response.json()["error"]
    assert server.drain_inbox() == []


def test_metrics_include_query_counters(server):
    server.assert_slot_is_free()
    response = server.reader_client.get("/metrics")
    assert response.headers["content-type"].startswith("text/plain")
    assert "hermes_query" in response.text


def test_responses_match_openapi_schemas(server):
    paths = server.reader_client.get("/openapi.json").json()["paths"]
    assert {f"/aggregates/{name}" for name in discover_aggregates()} < paths.keys()
    for path in (TREND_PATH, "/aggregates/notional_aggregation", "/aggregates", "/graph/schema"):
        schema = paths[path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(server.reader_client.get(path).json(), schema)


def test_trigger_returns_503_if_inbox_has_wrong_redis_type(server, server_redis):
    server_redis.set(server.settings.agg_agent_inbox, "not a list")
    response = server.full_client.post("/triggers", json={})
    server_redis.delete(server.settings.agg_agent_inbox)
    assert (response.status_code, "WRONGTYPE" in response.json()["error"]) == (503, True)
