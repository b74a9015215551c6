"""Check the Cypher that is sent to Neo4j with Neo4j's own semantic analyser."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import suppress
from importlib.resources import files
from itertools import product
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from neo4j import ManagedTransaction, Session

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest import loader
from hermes_pipelines.query.graph import guard, tools
from hermes_pipelines.query.graph.neo4j_reader import Neo4jGraphReader
from hermes_pipelines.query.text2cypher import bundled
from hermes_pipelines.query.text2cypher.external_schema import ExternalGraphSchema
from hermes_pipelines.query.text2cypher.holdings_schema import HoldingsGraphSchema
from hermes_pipelines.stores.graph import neo4j
from hermes_pipelines.stores.graph.neo4j_writer import Neo4jWriter
from hermes_pipelines_tests.analytics.projections.graph_harness import GraphHarness
from hermes_pipelines_tests.bolt_server import run_bolt_server
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.query.graph import analyst_queries

NODE_MODULES = Path(sys.prefix, "cypher-lint", "node_modules")
INVALID_STATEMENTS = [
    "MATCH (n:Fund RETURN n",
    "MATCH (n:Fund) RETURN m.id",
    "MATCH (n:Fund) WHERE count(n) > 1 RETURN n",
]

pytestmark = [
    pytest.mark.extended,
    pytest.mark.skipif(
        not NODE_MODULES.is_dir(), reason="`make test-extended` installs the analyser with npm"
    ),
]


class RecordingGraphReader:
    def __init__(self, settings):
        self.settings, self.queries = settings, []

    async def fetch_rows(self, cypher, **params):
        self.queries.append(cypher)
        return []


def lint_statements(statements):
    """Return the analyser's error messages for each statement that has any."""
    process = subprocess.run(
        ["node", Path(__file__).with_name("lint_cypher.cjs")],
        input=json.dumps(statements),
        env=os.environ | {"NODE_PATH": str(NODE_MODULES)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    results = zip(statements, json.loads(process.stdout), strict=True)
    return {statement: messages for statement, messages in results if messages}


def record_driver_statements(monkeypatch):
    statements = []
    for driver_class in (Session, ManagedTransaction):

        def run_statement(self, query, *args, original_run=driver_class.run, **kwargs):
            statements.append(query)
            return original_run(self, query, *args, **kwargs)

        monkeypatch.setattr(driver_class, "run", run_statement)
    return statements


async def list_text2cypher_queries(settings):
    graph = RecordingGraphReader(settings)
    for schema in (HoldingsGraphSchema(graph), ExternalGraphSchema(graph)):
        await schema.fetch_prompt_data("Who holds AAPL?")
        for cypher in (
            "MATCH (f:Fund) WHERE f.name = 'Missing' RETURN f.id",
            "MATCH (f:`Missing Label`) RETURN f.id",
            "MATCH (f:Fund) RETURN f.missing",
            "MATCH (f:Fund)<-[:FILED]-(:Filing) RETURN f.id",
        ):
            with suppress(InvalidDataError):
                await schema.validate_cypher(cypher)
    return graph.queries


def list_predefined_queries():
    tool_queries = [
        tools.build_tool_query(tool, {"code": example, "by": grain}, 10)[0]
        for (tool, (_, _, example)), grain in product(tools.TOOLS.items(), tools._GRAINS)
    ]
    cases = [*bundled.load_questions().values(), *analyst_queries.QUERIES.values()]
    return tool_queries + [case.cypher for case in cases]


def list_cancellation_statements():
    server = MagicMock()
    Neo4jGraphReader.terminate_transactions(server, "task")
    return [call.args[0] for call in server.open_session().__enter__().run.call_args_list]


def test_neo4j_analyser_accepts_every_statement(settings, tmp_path, monkeypatch):
    statements = record_driver_statements(monkeypatch)
    with run_bolt_server(tmp_path) as bolt:
        graph = GraphHarness(bolt.build_settings(settings), tmp_path / "files")
        path = graph.load_filing(build_holding(1))
        graph.refresh_graph()
        queries = asyncio.run(list_text2cypher_queries(graph.settings)) + list_predefined_queries()
        loader.unload_sources(path.name, graph.settings)
        graph.refresh_graph()
        with neo4j.get_query_server(graph.settings).open_session("WRITE") as session:
            writer = Neo4jWriter(session)
            writer.begin_write(neo4j.read_marker(session))
            writer.invalidate_filings(["S000000001:2025-03-31"])
    statements += [guard.parse_read_only_query(query).text for query in queries]
    statements += list_cancellation_statements()
    statements.append(
        files("hermes_pipelines.ingest.neo4j_source").joinpath("example.cypher").read_text()
    )
    for keyword in ("CONSTRAINT", "MERGE", "DETACH DELETE", "db.labels", "=~", "TERMINATE"):
        assert any(keyword in statement for statement in statements), keyword

    errors = lint_statements([*dict.fromkeys(statements), *INVALID_STATEMENTS])

    assert list(errors) == INVALID_STATEMENTS, errors
