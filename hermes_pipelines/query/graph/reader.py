"""The entry point for graph queries, on Neo4j or the embedded graph as configured."""

from collections.abc import Mapping
from typing import Any

from hermes_pipelines.query.graph.embedded_reader import EmbeddedGraphReader
from hermes_pipelines.query.graph.neo4j_reader import Neo4jGraphReader
from hermes_pipelines.query.graph.prepared import prepare_query
from hermes_pipelines.query.graph.results import GraphQueryLimits, GraphQueryResult
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.graph import neo4j

__all__ = ["GraphQueryResult", "GraphReader", "terminate_transactions"]


class GraphReader:
    """Reuses its connection across queries. Neither thread-safe nor fork-safe."""

    def __init__(self, settings: Settings) -> None:
        server = neo4j.get_query_server(settings)
        self._engine = (
            Neo4jGraphReader(server, settings) if server else EmbeddedGraphReader(settings)
        )

    def run_query(
        self,
        cypher: str,
        params: Mapping[str, Any] | None,
        *,
        row_limit: int,
        byte_limit: int,
        timeout_secs: float,
        task_id: str,
    ) -> GraphQueryResult:
        limits = GraphQueryLimits(row_limit, byte_limit, timeout_secs)
        return self._engine.run_query(prepare_query(cypher, params or {}), limits, task_id)

    def close(self) -> None:
        self._engine.close()


def terminate_transactions(settings: Settings, task_id: str) -> None:
    """Terminate a task's transaction on the server. An embedded query ends with its process."""
    if server := neo4j.get_query_server(settings):
        Neo4jGraphReader.terminate_transactions(server, task_id)
