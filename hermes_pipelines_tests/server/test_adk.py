import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from hermes_pipelines_tests.server.server_process import FUND_COUNT_QUERY

pytestmark = pytest.mark.extended

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "adk_agent.py"


def test_adk_example_handles_multi_turn_conversation(server):
    process = subprocess.run(
        [
            sys.executable,
            EXAMPLE_PATH,
            server.url,
            FUND_COUNT_QUERY,
            "asset_holdings_trend",
            "trigger cycle",
        ],
        env=os.environ | {"HERMES_API_READ_TOKEN": server.read_token, "OTEL_SDK_DISABLED": "true"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    count_output, trend_output, error_output = process.stdout.splitlines()
    assert json.loads(count_output)["data"] == [{"funds": 2}]
    assert sorted(row["market_value_usd"] for row in json.loads(trend_output)["rows"]) == [
        40,
        300.25,
    ]
    assert "read-only" in error_output
    assert server.drain_inbox() == []


@pytest.mark.anyio
async def test_adk_sub_agent_ignores_other_agents_messages(server):
    from google.adk.agents import BaseAgent
    from google.adk.events import Event
    from google.adk.runners import InMemoryRunner
    from google.genai.types import ModelContent

    class DelegatingAgent(BaseAgent):
        async def _run_async_impl(self, context):
            yield Event(author=self.name, content=ModelContent("trigger cycle"))
            async for event in self.sub_agents[0].run_async(context):
                yield event

    async with server.create_client(server.token, httpx.AsyncClient) as http_client:
        hermes_agent = runpy.run_path(str(EXAMPLE_PATH))["build_hermes_agent"](
            server.url, http_client
        )
        runner = InMemoryRunner(DelegatingAgent(name="receptionist", sub_agents=[hermes_agent]))
        *_, last_event = await runner.run_debug(FUND_COUNT_QUERY, quiet=True)
    assert '"data":[{"funds":2}]' in last_event.content.parts[0].text
    assert server.drain_inbox() == []
