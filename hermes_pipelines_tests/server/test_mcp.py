import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.analytics.tools.framework.catalog import discover_tools
from hermes_pipelines_tests.server.server_process import (
    ENDLESS_QUERY,
    FUND_COUNT_QUERY,
    build_command_options,
)

pytestmark = pytest.mark.anyio
parametrize_protocol_modes = pytest.mark.parametrize("mode", ["auto", "legacy"])


@asynccontextmanager
async def connect_client(server, mode="auto"):
    async with (
        server.create_client(server.token, httpx2.AsyncClient) as http_client,
        Client(
            streamable_http_client(f"{server.url}/mcp", http_client=http_client), mode=mode
        ) as client,
    ):
        yield client


async def call_tool(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def assert_all_tools_work(client):
    tools = (await client.list_tools()).tools
    general_tools = {"list_aggregates", "get_aggregate", "graph_schema", "query"}
    assert {tool.name for tool in tools} == {
        *general_tools,
        *discover_aggregates(),
        *discover_tools(),
    }
    assert all(tool.annotations.read_only_hint for tool in tools)
    assert (await call_tool(client, "query", query=FUND_COUNT_QUERY))["data"] == [{"funds": 2}]
    holdings = await call_tool(client, "fund_holdings", fund="S000000002")
    assert ([row["value_usd"] for row in holdings["data"]], holdings["total_rows"]) == ([200], 1)
    trend = await call_tool(client, "asset_holdings_trend", where={"asset_type": "EC"})
    assert [row["market_value_usd"] for row in trend["rows"]] == [300.25]
    assert "Fund" in {node["label"] for node in (await call_tool(client, "graph_schema"))["nodes"]}
    assert len((await call_tool(client, "list_aggregates"))["aggregates"]) > len(
        discover_aggregates()
    )


@parametrize_protocol_modes
async def test_tools_work_over_http(server, mode):
    async with connect_client(server, mode) as client:
        await assert_all_tools_work(client)


async def test_tools_work_over_stdio(published_settings):
    options = build_command_options(published_settings, "mcp")
    program, *arguments = options["args"]
    parameters = StdioServerParameters(command=program, args=arguments, env=options["env"])
    async with Client(parameters) as client:
        await assert_all_tools_work(client)


async def test_aggregate_tool_marks_partial_page_as_truncated(server):
    async with connect_client(server) as client:
        name = "asset_holdings_trend"
        full_table = await call_tool(client, "get_aggregate", name=name)
        page = await call_tool(client, name, offset=1, limit=1)
    assert (full_table["truncated"], page["truncated"], page["total_rows"]) == (False, True, 2)
    assert page["rows"] == full_table["rows"][1:]
    assert sorted(page["where_choices"]["asset_type"]) == ["DBT", "EC"]
    assert page["columns"]["share"].startswith("fraction")


@pytest.mark.parametrize(
    ("tool", "arguments", "expected_message"),
    [
        ("query", {"query": "CREATE (:Fund)"}, "read"),
        ("query", {"query": FUND_COUNT_QUERY, "outbox": "outbox:a"}, "outbox"),
        ("query", {"query": FUND_COUNT_QUERY, "name": "mine"}, "name"),
        ("wilshire_aggregation", {}, "Nothing is published"),
        ("asset_holdings_trend", {"table": "name"}, "only these tables"),
        ("asset_holdings_trend", {"quarter": "2025Q1"}, "unknown field"),
        ("asset_holdings_trend", {"where": {"type": "EC"}}, "asset_type"),
        ("asset_holdings_trend", {"where": {"asset_type": "equity"}}, "'EC'"),
    ],
)
async def test_tool_error_explains_invalid_argument(server, tool, arguments, expected_message):
    async with connect_client(server) as client:
        result = await client.call_tool(tool, arguments)
    assert result.is_error
    assert expected_message in result.content[0].text


async def test_trigger_tool_is_unavailable_even_with_full_token(server):
    async with connect_client(server) as client:
        with pytest.raises(MCPError, match="The tools are"):
            await client.call_tool("trigger_aggregation", {})
    assert server.drain_inbox() == []


@parametrize_protocol_modes
async def test_tool_call_cancels_query_on_disconnect(server, mode):
    wait_until_running = server.create_query_waiter()
    async with connect_client(server, mode) as client:
        call_task = asyncio.create_task(client.call_tool("query", {"query": ENDLESS_QUERY}))
        await asyncio.to_thread(wait_until_running)
        call_task.cancel()
        await asyncio.wait([call_task])
    server.assert_slot_is_free()
