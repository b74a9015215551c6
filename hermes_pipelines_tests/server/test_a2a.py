import asyncio
import json
from contextlib import asynccontextmanager

import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, new_data_message, new_text_message
from a2a.server.context import ServerCallContext
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    Part,
    Role,
    SendMessageRequest,
    Task,
    TaskState,
    TaskStatus,
)
from a2a.utils.errors import TaskNotFoundError

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.query.sources import SOURCES
from hermes_pipelines.server import tokens
from hermes_pipelines.server.a2a import messages, tasks
from hermes_pipelines_tests.server.server_process import ENDLESS_QUERY, FUND_COUNT_QUERY

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def connect_client(server, token=None, streaming=False, **config):
    async with server.create_client(token or server.token, httpx.AsyncClient) as http_client:
        config = ClientConfig(httpx_client=http_client, streaming=streaming, **config)
        yield await create_client(server.url, config)


async def collect_events(client, content):
    build_message = new_text_message if isinstance(content, str) else new_data_message
    request = SendMessageRequest(message=build_message(content, role=Role.ROLE_USER))
    return [event async for event in client.send_message(request)]


async def send_message(client, content):
    (event,) = await collect_events(client, content)
    return event.task


def get_task_result(task):
    assert task.status.state == TaskState.TASK_STATE_COMPLETED, task.status
    ((part,),) = [artifact.parts for artifact in task.artifacts]
    return json.loads(part.text) if part.text else get_data_parts([part])[0]


def get_rejection_message(task):
    assert task.status.state == TaskState.TASK_STATE_REJECTED
    return task.status.message.parts[0].text


def test_agent_card_lists_aggregates_and_uses_request_url(server):
    proxy_headers = {"Host": "funds.example", "X-Forwarded-Proto": "https"}
    card = server.anonymous_client.get("/.well-known/agent-card.json", headers=proxy_headers).json()
    assert {"query", "trigger_aggregation", *discover_aggregates()} < {
        skill["id"] for skill in card["skills"]
    }
    assert card["supportedInterfaces"][0]["url"] == "https://funds.example/a2a"


async def test_query_skill_accepts_text_or_data_and_stores_task(server):
    async with connect_client(server) as client:
        for content in (
            FUND_COUNT_QUERY,
            json.dumps({"query": FUND_COUNT_QUERY}),
            {"query": FUND_COUNT_QUERY, "limit": 5},
        ):
            task = await send_message(client, content)
            assert get_task_result(task)["data"] == [{"funds": 2}]
            assert await client.get_task(GetTaskRequest(id=task.id)) == task


async def test_streaming_send_emits_task_then_artifact_then_completion(server):
    async with connect_client(server, streaming=True) as client:
        start_event, artifact_event, end_event = await collect_events(
            client, "asset_holdings_trend"
        )
    assert start_event.task.status.state == TaskState.TASK_STATE_WORKING
    rows = json.loads(artifact_event.artifact_update.artifact.parts[0].text)["rows"]
    assert sorted(row["market_value_usd"] for row in rows) == [40, 300.25]
    assert end_event.status_update.status.state == TaskState.TASK_STATE_COMPLETED


async def test_cancel_task_stops_query(server):
    wait_until_running = server.create_query_waiter()
    async with connect_client(server, polling=True) as client:
        task = await send_message(client, ENDLESS_QUERY)
        wait_until_running()
        cancelled = await client.cancel_task(CancelTaskRequest(id=task.id))
    assert cancelled.status.state == TaskState.TASK_STATE_CANCELED
    server.assert_slot_is_free()


async def test_blocking_send_cancels_query_on_disconnect(server):
    wait_until_running = server.create_query_waiter()
    async with connect_client(server) as client:
        send_task = asyncio.create_task(send_message(client, ENDLESS_QUERY))
        await asyncio.to_thread(wait_until_running)
        send_task.cancel()
        await asyncio.wait([send_task])
    server.assert_slot_is_free()


async def test_trigger_skill_enqueues_trigger(server):
    async with connect_client(server) as client:
        for content in ("trigger cycle", {"job": "cycle"}, {"skill": "trigger_aggregation"}):
            assert get_task_result(await send_message(client, content))["job"] == "cycle"
    assert server.drain_inbox() == [b'{"job":"cycle"}', b'{"job":"cycle"}', b"{}"]


async def test_read_only_token_cannot_trigger_or_read_other_tasks(server):
    async with (
        connect_client(server) as full_client,
        connect_client(server, server.read_token) as reader_client,
    ):
        for content in (
            "trigger cycle",
            {"job": "cycle"},
            {"query": FUND_COUNT_QUERY, "outbox": "outbox:a"},
        ):
            assert "read-only" in get_rejection_message(await send_message(reader_client, content))
        assert get_task_result(await send_message(reader_client, FUND_COUNT_QUERY))["data"] == [
            {"funds": 2}
        ]
        with pytest.raises(TaskNotFoundError):
            await reader_client.get_task(
                GetTaskRequest(id=(await send_message(full_client, FUND_COUNT_QUERY)).id)
            )
    assert server.drain_inbox() == []


async def test_data_part_never_rounds_large_integers(server):
    large_integer = 2**60 + 1
    async with connect_client(server) as client:
        inline_task = await send_message(client, {"query": f"RETURN {large_integer} AS n"})
        assert get_task_result(inline_task)["data"] == [{"n": str(large_integer)}]
        task = {"query": "RETURN $n AS n", "params": {"n": large_integer}}
        assert "text part" in get_rejection_message(await send_message(client, task))
        assert get_task_result(await send_message(client, json.dumps(task)))["data"] == [
            {"n": large_integer}
        ]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [([1], "object"), ({"skill": "sing"}, "graph_schema"), ("{" * 99, "nested"), (" ", "one text")],
)
async def test_send_message_rejects_invalid_message(server, content, expected_message):
    async with connect_client(server) as client:
        assert expected_message in get_rejection_message(await send_message(client, content))


@pytest.mark.parametrize(
    ("text", "is_cypher"),
    [
        (FUND_COUNT_QUERY.lower(), True),
        ("return 1 as n", True),
        ("WITH x AS y RETURN y", True),
        ("Return the ten largest funds", False),
        ("With bonds left out, who holds Japan?", False),
        ("Trigger happy funds?", False),
    ],
)
def test_parse_skill_call_routes_non_cypher_text_to_text2cypher(monkeypatch, text, is_cypher):
    monkeypatch.setitem(SOURCES, "text2cypher", None)
    skill, arguments = messages.parse_skill_call(Part(text=text))
    assert (skill.name, arguments.get("source")) == ("query", None if is_cypher else "text2cypher")


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_RETAINED_TASKS", 2), ("MAX_RETAINED_BYTES", 2500)]
)
async def test_task_store_evicts_oldest_finished_tasks(monkeypatch, limit, value):
    monkeypatch.setattr(tasks, limit, value)
    store, context = (
        tasks.BoundedTaskStore(),
        ServerCallContext(state={"auth": tokens.TokenRole.FULL}),
    )
    for name, state in zip("abcd", ["WORKING", "COMPLETED", "FAILED", "COMPLETED"], strict=True):
        status = TaskStatus(state=f"TASK_STATE_{state}")
        await store.save(Task(id=name, context_id="x" * 1000, status=status), context)
    assert [name for name in "abcd" if await store.get(name, context)] == ["a", "c", "d"]


@pytest.mark.parametrize("body", [b"", b"\xff", b'{"jsonrpc":"2.0","id":"\\ud800","method":"x"}'])
def test_rpc_endpoint_returns_parse_error_for_invalid_json(server, body):
    response = server.full_client.post("/a2a", content=body)
    assert (response.status_code, response.json()["error"]["code"]) == (400, -32700)
