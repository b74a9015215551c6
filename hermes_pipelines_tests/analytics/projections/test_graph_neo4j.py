"""Test the Neo4j writer through the official driver against a real Bolt server."""

import random
import shutil
from itertools import count
from unittest.mock import Mock

import pytest

from hermes_pipelines.analytics.projections.reconciliation import ReconciliationError
from hermes_pipelines.errors import AuthenticationError, FatalError, ServiceDown
from hermes_pipelines.ingest import loader
from hermes_pipelines.operations import approval
from hermes_pipelines.settings import SecretValue
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.graph import neo4j, neo4j_writer, schema
from hermes_pipelines.stores.graph.neo4j_diff import GraphDiff
from hermes_pipelines.stores.graph.neo4j_writer import Neo4jWriter
from hermes_pipelines.stores.graph.tables import open_graph_tables
from hermes_pipelines.stores.query_database import read_database_version
from hermes_pipelines.stores.query_database.manifest import read_manifest
from hermes_pipelines_tests.analytics.projections.graph_harness import (
    HOLDING_VALUES_QUERY,
    GraphHarness,
    generate_changes,
)
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.servers import find_free_port

pytestmark = pytest.mark.extended

NODE_COUNT_QUERY = "MATCH (n) RETURN count(n)"


@pytest.fixture
def graph(bolt, settings, tmp_path):
    return GraphHarness(bolt.build_settings(settings), tmp_path / "files")


def patch_before_commit(monkeypatch, callback):
    original_commit = Neo4jWriter._commit_statement
    monkeypatch.setattr(
        Neo4jWriter, "_commit_statement", lambda *args: callback(args[1:]) or original_commit(*args)
    )


def dump_graph(graph):
    """Return every node and relationship in the schema, with all properties."""
    queries = [
        f"MATCH (n:{node.name}) RETURN {', '.join(f'n.{name}' for name in node.columns)}"
        for node in schema.NODES
    ] + [
        f"MATCH (a)-[r:{edge.name}]->(b) RETURN a.{edge.source.key}, b.{edge.target.key}"
        + "".join(f", r.{column.name}" for column in edge.properties)
        for edge in schema.RELATIONSHIPS
    ]
    return [sorted(graph.run_query(query), key=str) for query in queries]


def build_other_holding(value, **overrides):
    defaults = {"identifiers": "", "cusip": "594918104", "lei": "N/A", "name": "Other"}
    return build_holding(value, **defaults | overrides)


def test_neo4j_refresh_writes_only_changed_filings_in_batches(graph, monkeypatch):
    monkeypatch.setattr(neo4j_writer, "BATCH_ROWS", 3)
    graph.load_files(*(graph.write_filing(build_holding(fund), fund=fund) for fund in (1, 2, 3)))
    assert "Filings written: 3." in graph.refresh_graph().detail
    graph.run_external_query("MATCH ()-[h:HOLDS]->() SET h.seen = true")

    statements = []
    patch_before_commit(monkeypatch, statements.append)
    graph.load_filing(*map(build_holding, range(10, 17)), fund=2, form="NPORT-P/A")
    assert "Filings written: 1." in graph.refresh_graph().detail
    untouched = graph.run_query("MATCH ()-[h:HOLDS]->() WHERE h.seen = true RETURN h.value_usd")
    assert sorted(untouched) == [(1,), (3,)]
    assert graph.get_holding_values() == [1, 3, *range(10, 17)]
    assert [len(rows) for cypher, rows in statements if "CREATE" in cypher] == [3, 3, 1]


def test_neo4j_refresh_deletes_large_filing_in_batches(graph, monkeypatch):
    path = graph.load_filing(*map(build_holding, range(1, 8)))
    graph.refresh_graph()
    monkeypatch.setattr(neo4j_writer, "BATCH_ROWS", 3)
    counts = []
    count_query = "MATCH ()-[h:HOLDS]->() RETURN count(h)"
    patch_before_commit(
        monkeypatch, lambda _: counts.extend(*graph.run_external_query(count_query))
    )
    loader.unload_sources(path.name, graph.settings)
    graph.refresh_graph()
    assert list(dict.fromkeys(counts)) == [7, 4, 1, 0]


def test_neo4j_refresh_reads_back_only_written_filings(graph, monkeypatch):
    graph.load_files(graph.write_filing(build_holding(1)), graph.write_filing(fund=3))
    graph.refresh_graph()
    graph.load_filing(build_holding(2), fund=2)
    read_ids, original_read = [], Neo4jWriter.read_totals
    monkeypatch.setattr(
        Neo4jWriter,
        "read_totals",
        lambda self, ids: read_ids.extend(ids) or original_read(self, ids),
    )
    graph.refresh_graph()
    assert read_ids == ["S000000002:2025-03-31"]


def test_neo4j_refresh_checks_filings_written_by_interrupted_run(graph, monkeypatch):
    graph.load_filing(build_holding(1))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Neo4jWriter, "read_totals", Mock(side_effect=KeyboardInterrupt))
        graph.refresh_graph()
    graph.run_external_query("MATCH ()-[h:HOLDS]->() SET h.value_usd = 99.0")
    with pytest.raises(ReconciliationError, match="value_usd is 99 but"):
        graph.refresh_graph()


def test_neo4j_incremental_refresh_equals_embedded_rebuild(graph, settings):
    unloaded_path = graph.load_filing(build_other_holding(5, invCountry="JP", curCd="JPY"), fund=2)
    graph.load_filing(build_holding(1), build_other_holding(2, invCountry="JP", title="Old title"))
    graph.refresh_graph()
    loader.unload_sources(unloaded_path.name, graph.settings)
    graph.load_filing(build_other_holding(3, invCountry="FR", title="N/A"), form="NPORT-P/A")
    graph.load_filing(on="2025-06-30", seriesName="Renamed")
    graph.refresh_graph()

    embedded_graph = GraphHarness(settings, graph.directory)
    shutil.rmtree(settings.data_dir / "query_database")
    embedded_graph.refresh_graph()
    assert dump_graph(graph) == dump_graph(embedded_graph)


def test_neo4j_refresh_of_changed_nodes_equals_query_database(graph, monkeypatch):
    scopes, original_init = [], GraphDiff.__init__

    def record_scope(*args, changed_only):
        scopes.append(changed_only)
        original_init(*args, changed_only=changed_only)

    monkeypatch.setattr(GraphDiff, "__init__", record_scope)
    for _ in generate_changes(graph, random.Random(3), step_count=8):
        graph.refresh_graph()
        with open_graph_tables(graph.settings, read_manifest(graph.settings)) as connection:
            assert dump_graph(graph) == [
                sorted(connection.table(element.name).select(*element.columns).fetchall(), key=str)
                for element in schema.ELEMENTS
            ]
    assert scopes[:2] == [False, False], "the first write, and new company files"
    assert set(scopes[2:]) == {True}


def test_neo4j_refresh_rejects_database_with_foreign_data(graph):
    graph.run_external_query("CREATE (:Customer {name: 'Theirs'})")
    graph.load_filing(build_holding(1))
    with pytest.raises(FatalError, match="contains data that Hermes Pipelines did not write"):
        graph.refresh_graph()
    assert graph.run_external_query(NODE_COUNT_QUERY) == [[1]]


def test_neo4j_refresh_preserves_foreign_nodes_after_unload(graph):
    path = graph.load_filing(build_holding(1))
    graph.refresh_graph()
    graph.run_external_query(
        "CREATE (:Fund {id: 'theirs'})-[:FILED]->(:Filing {id: 'too'}), (:Note)"
    )
    loader.unload_sources(path.name, graph.settings)
    graph.refresh_graph()
    assert graph.run_query("MATCH (a:Fund)-[:FILED]->(f:Filing) RETURN a.id, f.id") == [
        ("theirs", "too")
    ]
    assert graph.run_external_query(NODE_COUNT_QUERY) == [[4]]  # including the marker node


def test_neo4j_refresh_rejects_key_conflict_before_writing(graph):
    graph.load_filing(build_holding(1))
    graph.refresh_graph()
    graph.run_external_query("CREATE (:Fund {id: 'S000000002', name: 'Theirs'})")
    graph.load_filing(build_holding(2), fund=2)
    with pytest.raises(FatalError, match="'S000000002' that Hermes Pipelines did not write"):
        graph.refresh_graph()
    assert graph.get_holding_values() == [1]


def test_neo4j_refresh_from_new_data_directory_does_not_empty_shared_graph(graph, tmp_path):
    graph.load_filing(build_holding(1))
    graph.refresh_graph()
    assert graph.refresh_graph(data_dir=tmp_path / "new").status == "no input"
    assert graph.get_holding_values() == [1]


def test_neo4j_refresh_writes_no_marker_at_l1(graph):
    graph.load_filing(build_holding(1))
    approval.set_autonomy_level(graph.settings, "holdings_graph", "L1")
    assert graph.refresh_graph().status == "reported"
    assert graph.run_external_query(NODE_COUNT_QUERY) == [[0]]


def test_neo4j_refresh_never_writes_user_graph(graph, tmp_path):
    graph.load_filing(build_holding(1))
    assert graph.refresh_graph(neo4j_source_query=tmp_path / "theirs.cypher").status == "published"
    assert graph.run_external_query(NODE_COUNT_QUERY) == [[0]]


def test_neo4j_refresh_interrupted_at_any_commit_blocks_readers_and_resumes(
    graph, redis, monkeypatch
):
    graph.load_files(
        graph.write_filing(build_holding(1)), graph.write_filing(build_holding(2), fund=2)
    )
    graph.refresh_graph()
    graph.load_files(
        *(
            graph.write_filing(build_other_holding(10 * fund), fund=fund, form="NPORT-P/A")
            for fund in (1, 2)
        )
    )
    monkeypatch.setattr(neo4j_writer, "BATCH_ROWS", 1)

    def interrupt_after_more_commits_each_run(_):
        if next(commit_counter) > interrupt_count:
            raise KeyboardInterrupt

    patch_before_commit(monkeypatch, interrupt_after_more_commits_each_run)
    for interrupt_count in range(40):  # noqa: B007
        commit_counter = count()
        try:
            graph.refresh_graph()
            break
        except KeyboardInterrupt:
            with pytest.raises(ServiceDown, match="being updated"):
                graph.get_holding_values()
            assert (
                redis.hget(data_versions.get_version_key("graph"), "epoch")
                == data_versions.DISABLED_EPOCH
            )
    assert interrupt_count > 5
    assert graph.get_holding_values() == [10, 20]
    assert graph.run_query("MATCH (s:Security) RETURN s.id") == [("594918104",)]


def test_neo4j_read_is_retried_after_concurrent_write(graph):
    graph.load_filing(build_holding(1))
    graph.refresh_graph()
    graph.load_filing(build_holding(2), form="NPORT-P/A")
    with neo4j.get_query_server(graph.settings).open_session("READ") as session:

        def read_then_refresh():
            values = session.run(HOLDING_VALUES_QUERY).value("value")
            graph.refresh_graph()
            return values

        assert neo4j.read_consistent_snapshot(session, read_then_refresh, 600) == (
            [2],
            graph.refresh_graph().version,
        )


def test_neo4j_refresh_detects_and_rewrites_externally_deleted_positions(graph):
    graph.load_filing(build_holding(1))
    graph.refresh_graph()
    graph.run_external_query("MATCH ()-[h:HOLDS]->() DELETE h")
    graph.load_filing(build_holding(2), fund=2)
    with pytest.raises(ReconciliationError, match=r"queries are rejected.* positions is 0 but"):
        graph.refresh_graph()
    with pytest.raises(ServiceDown):
        graph.get_holding_values()
    assert "Filings written: 1." in graph.refresh_graph().detail
    assert graph.get_holding_values() == [1, 2]


def test_neo4j_writer_stops_when_another_writer_starts(graph, monkeypatch):
    graph.load_filing(build_holding(1))
    takeover_query = "MATCH (m:HermesGraph) SET m.writer = 'another'"
    patch_before_commit(monkeypatch, lambda _: graph.run_external_query(takeover_query))
    with pytest.raises(ServiceDown, match="Another run has started"):
        graph.refresh_graph()
    assert graph.run_external_query(NODE_COUNT_QUERY) == [[1]]


def test_neo4j_refresh_rejects_newer_format_version(graph):
    graph.load_filing(build_holding(1))
    graph.run_external_query("CREATE (:HermesGraph {id: 1, version: 'a', writer: 'b', format: 99})")
    with pytest.raises(FatalError, match="later release"):
        graph.refresh_graph()


def test_neo4j_connection_errors_do_not_leak_password(graph):
    graph.load_filing(build_holding(1))
    for error, overrides in [
        (AuthenticationError, {"neo4j_password": SecretValue("planted-wrong")}),
        (ServiceDown, {"neo4j_uri": SecretValue(f"bolt://127.0.0.1:{find_free_port()}")}),
        (
            FatalError,
            {"neo4j_uri": SecretValue(f"bolt://me:planted-inline@127.0.0.1:{find_free_port()}")},
        ),
    ]:
        with pytest.raises(error, match="NEO4J_") as raised:
            graph.refresh_graph(**overrides)
        assert "planted" not in str(raised.value)
    assert read_database_version(graph.settings), "the query database does not depend on Neo4j"


def test_lacks_current_view_until_filings_have_is_current(graph):
    def lacks_current_view():
        with neo4j.get_query_server(graph.settings).open_session("READ") as session:
            return neo4j.lacks_current_view(session)

    graph.load_filing(build_holding(1))
    graph.refresh_graph()
    assert not lacks_current_view()
    graph.run_external_query("MATCH (f:Filing) REMOVE f.is_current")
    assert lacks_current_view()
