"""Query the graph through the agent's limits and cache, without recording usage statistics."""

from typing import Any

import msgspec

from hermes_pipelines.query.contract import CacheEntry, QueryExecutor, QueryTask
from hermes_pipelines.query.sources import build_request
from hermes_pipelines.schemas import Row


class AgentGraphReader:
    def __init__(self, agent: QueryExecutor) -> None:
        self._agent = agent
        self.settings = agent.settings

    async def fetch_rows(self, cypher: str, **params: Any) -> list[Row]:
        rows: list[Row] = msgspec.json.decode((await self._fetch_cache_entry(cypher, params)).data)
        return rows

    async def is_external(self) -> bool:
        """Return whether the graph is the user's own, with a schema that this product does not
        define.
        """
        if not self.settings.neo4j_uri:
            return False
        return (await self._fetch_cache_entry("RETURN 1 AS one", {})).version is None

    async def _fetch_cache_entry(self, cypher: str, params: dict[str, Any]) -> CacheEntry:
        request = build_request(self.settings, QueryTask(query=cypher, params=params))
        return (await self._agent.get_entry(request))[0]
