"""An aggregate that the server's process does not define, published by a host project."""

from dataclasses import replace

import pytest

from hermes_pipelines.analytics import catalog, publishing
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.server.test_mcp import call_tool, connect_client

NAME = "team_trend"


@pytest.fixture(scope="module", autouse=True)
def external_aggregate(published_settings):
    trend = catalog.discover_aggregates()["asset_holdings_trend"]
    aggregate = replace(trend, name=NAME, key="team:trend")
    publishing.refresh_aggregate(aggregate, published_settings)
    yield
    with connect_redis(published_settings) as redis:  # other tests share this database
        redis.delete(aggregate.key, *redis.keys(f"*{NAME}*"))


def test_http_lists_and_serves_external_aggregate(server):
    assert '"key":"team:trend"' in server.reader_client.get("/aggregates").text
    rows = server.reader_client.get(f"/aggregates/{NAME}").json()["rows"]
    assert {row["asset_type"]: row["market_value_usd"] for row in rows} == {"EC": 300.25, "DBT": 40}


@pytest.mark.anyio
async def test_mcp_lists_and_filters_external_aggregate(server):
    async with connect_client(server) as client:
        listings = (await call_tool(client, "list_aggregates"))["aggregates"]
        result = await call_tool(client, "get_aggregate", name=NAME, where={"asset_type": "EC"})
    assert NAME in {listing["name"] for listing in listings if listing["description"]}
    assert [row["market_value_usd"] for row in result["rows"]] == [300.25]
