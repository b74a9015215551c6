"""Time sequential calls to the server, including the overhead of each protocol's client."""

import json
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx
import httpx2
from a2a.client import Client as A2aClient
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import Role, SendMessageRequest
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client

_CALL_COUNT = 200


@dataclass(frozen=True)
class ProtocolClients:
    """HTTP, A2A and MCP clients. Each call returns the decoded response, or raises."""

    _http_client: httpx.AsyncClient
    _a2a_client: A2aClient
    _mcp_client: McpClient

    async def call_http(self, method: str, path: str, body: object = None) -> Any:
        return (await self._http_client.request(method, path, json=body)).raise_for_status().json()

    async def call_a2a(self, skill: str, arguments: dict[str, Any]) -> Any:
        message = new_text_message(json.dumps({"skill": skill} | arguments), role=Role.ROLE_USER)
        [event] = [
            event
            async for event in self._a2a_client.send_message(SendMessageRequest(message=message))
        ]
        return json.loads(event.task.artifacts[0].parts[0].text)

    async def call_mcp(self, tool: str, arguments: dict[str, Any]) -> Any:
        result = await self._mcp_client.call_tool(tool, arguments)
        if result.is_error:
            raise RuntimeError(f"{tool} failed: {result.content}")
        return result.structured_content


@asynccontextmanager
async def open_protocol_clients(
    url: str, headers: dict[str, str]
) -> AsyncIterator[ProtocolClients]:
    async with (
        httpx.AsyncClient(base_url=url, headers=headers) as http_client,
        httpx2.AsyncClient(headers=headers) as mcp_http_client,
        McpClient(streamable_http_client(f"{url}/mcp", http_client=mcp_http_client)) as mcp_client,
    ):
        a2a_client = await create_client(
            url, ClientConfig(httpx_client=http_client, streaming=False)
        )
        yield ProtocolClients(http_client, a2a_client, mcp_client)


async def measure_median_ms(call: Callable[[], Awaitable[object]]) -> float:
    durations = []
    for _ in range(_CALL_COUNT):
        start = time.perf_counter()
        await call()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations) * 1e3
