"""Use Hermes Pipelines as a remote agent in Google's ADK.

    pip install google-adk
    export HERMES_API_READ_TOKEN=...    # `hermes-pipelines serve` prints its location
    python examples/adk_agent.py http://127.0.0.1:8000 "MATCH (f:Fund) RETURN count(f) AS funds"

This needs no LLM. To use it from one, pass `build_hermes_agent(...)` to an `LlmAgent`, in
`sub_agents` or wrapped in an `AgentTool`.
"""

import asyncio
import os
import sys

import httpx
from a2a.client import ClientConfig, ClientFactory
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner


def build_hermes_agent(url: str, http_client: httpx.AsyncClient) -> RemoteA2aAgent:
    return RemoteA2aAgent(
        name="hermes",
        description="Answers questions on what US funds hold.",
        agent_card=f"{url}/.well-known/agent-card.json",
        a2a_client_factory=ClientFactory(ClientConfig(httpx_client=http_client, streaming=False)),
    )


async def main(url: str, *requests: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['HERMES_API_READ_TOKEN']}"}
    async with httpx.AsyncClient(headers=headers, timeout=120) as http_client:
        runner = InMemoryRunner(build_hermes_agent(url, http_client))
        for event in await runner.run_debug(list(requests), quiet=True):
            parts = event.content and event.content.parts
            print(event.error_message or "".join(part.text or "" for part in parts or ()))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
