"""Test the query database's views, publishing and recovery."""

import json
import os
import subprocess
import sys
from unittest.mock import Mock

import duckdb
import pytest

from hermes_pipelines.analytics.projections import database_build, staging
from hermes_pipelines.analytics.projections.graph import refresh_graph
from hermes_pipelines.errors import FatalError, NotPublished
from hermes_pipelines.operations import approval
from hermes_pipelines.schemas import FILINGS, HOLDINGS
from hermes_pipelines.stores import checksums
from hermes_pipelines.stores.graph import schema
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines.stores.query_database import (
    manifest,
    open_query_database,
    read_database_version,
)
from hermes_pipelines_tests.analytics.projections.graph_harness import GraphHarness, query_database
from hermes_pipelines_tests.pipeline_harness import build_holding

VALUES_QUERY = 'SELECT list(value_usd ORDER BY value_usd) FROM graph."HOLDS"'


@pytest.fixture
def graph(settings, tmp_path):
    return GraphHarness(settings, tmp_path / "files")


@pytest.fixture
def built_graph(graph):
    graph.load_filing(build_holding(1))
    graph.refresh_graph()
    return graph


def read_values(settings):
    return query_database(settings, VALUES_QUERY)[0][0]


def patch_after_build(monkeypatch, callback):
    original_build = database_build.build_database

    def build_and_call(*args, **kwargs):
        result = original_build(*args, **kwargs)
        callback()
        return result

    monkeypatch.setattr(database_build, "build_database", build_and_call)


def test_database_of_real_filings_has_declared_columns_and_lake_values(graph, shared_data):
    graph.load_files(shared_data / "nport")
    graph.refresh_graph()
    with open_query_database(graph.settings) as database:
        sql = database.connection.sql
        for node in schema.NODES:
            assert sql(f'FROM graph."{node.name}"').columns == ["_id", *node.columns]
        for edge in schema.RELATIONSHIPS:
            columns = sql(f'FROM graph."{edge.name}"').columns
            assert columns == ["_id", "_source", "_target", *edge.columns[2:]]
            for end, node in (("_source", edge.source), ("_target", edge.target)):
                dangling = f'{end} NOT IN (SELECT _id FROM graph."{node.name}")'
                assert not sql(f'FROM graph."{edge.name}" WHERE {dangling}').fetchall()
        for element in schema.ELEMENTS:
            duplicates = f'SELECT _id FROM graph."{element.name}" GROUP BY _id HAVING count(*) > 1'
            assert not sql(duplicates).fetchall()

        with staging.open_projection_workspace(read_snapshot(graph.settings)) as workspace:
            for table, columns in [
                ("filings", FILINGS.column_names),
                ("positions", [*HOLDINGS.column_names, "notional_usd", "is_derivative"]),
                ("exchange_rates", ["period_end_date", "currency", "per_dollar"]),
            ]:
                query = f"SELECT {', '.join(columns)} FROM {{}}{table} ORDER BY ALL"
                expected = workspace.db.execute(query.format("")).fetchall()
                assert sql(query.format("lake.")).fetchall() == expected != []
        holders = "SELECT _security, filing_key, balance, value_usd FROM lake.{} ORDER BY ALL"
        assert (
            sql(holders.format("holders")).fetchall() == sql(holders.format("positions")).fetchall()
        )


def test_graph_quarters_limits_graph_views_and_not_lake_views(graph):
    graph.load_files(
        graph.write_filing(build_holding(1, identifiers="", cusip="594918104"), on="2024-12-31"),
        graph.write_filing(build_holding(2)),
    )
    graph.refresh_graph(graph_quarters=1)
    assert read_values(graph.settings) == [2]
    assert query_database(graph.settings, 'SELECT id FROM graph."Security"') == [("US0378331005",)]
    assert query_database(
        graph.settings,
        "SELECT value_usd, is_latest, source_file FROM lake.positions "
        "JOIN lake.filings USING (filing_key) ORDER BY 1",
    ) == [(1, False, "filing-0.xml"), (2, True, "filing-1.xml")]


def test_database_serves_old_version_until_publish_and_to_open_readers(built_graph, monkeypatch):
    settings, values_during_build = built_graph.settings, []
    patch_after_build(monkeypatch, lambda: values_during_build.append(read_values(settings)))
    directory = manifest.get_database_directory(settings)
    old_paths = set(directory.glob("*.duckdb"))
    with open_query_database(settings) as reader:
        built_graph.load_filing(build_holding(2), build_holding(3), form="NPORT-P/A")
        built_graph.refresh_graph()
        assert (values_during_build, read_values(settings)) == ([[1]], [2, 3])
        assert not old_paths & set(directory.iterdir())
        assert reader.connection.execute(VALUES_QUERY).fetchall() == [([1],)]


def test_open_database_is_outdated_after_rebuild_of_same_version(built_graph):
    settings = built_graph.settings
    with open_query_database(settings) as reader:
        assert not reader.is_outdated(settings)
        assert refresh_graph(settings, force=True).version == reader.version
        assert reader.is_outdated(settings)


def test_database_is_not_published_after_demotion_during_build(graph, monkeypatch):
    graph.load_filing(build_holding(1))
    patch_after_build(
        monkeypatch, lambda: approval.set_autonomy_level(graph.settings, "holdings_graph", "L1")
    )
    assert graph.refresh_graph().status == "reported"
    assert read_database_version(graph.settings) is None


def test_database_connection_cannot_write_or_reach_other_files(built_graph, tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    catalog = manifest.read_manifest(built_graph.settings).catalog.alias
    with open_query_database(built_graph.settings) as database:
        for statement, message in [
            (f"FROM read_csv('{tmp_path}/other.csv')", "Permission"),
            (f"COPY (SELECT 1) TO '{tmp_path}/other.csv'", "Permission"),
            ("SET memory_limit = '1TB'", "locked"),
            (f"DELETE FROM {catalog}.filing_index", "read-only"),
        ]:
            with pytest.raises(duckdb.Error, match=message):
                database.connection.execute(statement)


@pytest.mark.parametrize("damage", ["deleted", "truncated", "overwritten"])
def test_refresh_rebuilds_damaged_file(built_graph, damage):
    settings = built_graph.settings
    file = manifest.read_manifest(settings).segments[0].file
    path = manifest.get_file_path(manifest.get_database_directory(settings), file.alias)
    path.unlink()
    if damage != "deleted":
        path.write_bytes(bytes(100 if damage == "truncated" else file.size))
    with pytest.raises(NotPublished, match=r"cannot be read .* next run rebuilds"):
        open_query_database(settings)
    assert built_graph.refresh_graph().status == "published"
    assert read_values(settings) == [1]


def test_refresh_does_not_read_files_that_previous_run_wrote(built_graph, monkeypatch):
    compute_checksum = Mock(wraps=checksums.compute_checksum)
    monkeypatch.setattr(checksums, "compute_checksum", compute_checksum)
    assert manifest.read_intact_manifest(built_graph.settings)
    compute_checksum.assert_not_called()


def test_refresh_retains_intact_file_with_new_modification_time(built_graph):
    for path in manifest.get_database_directory(built_graph.settings).glob("*.duckdb"):
        os.utime(path, (1, 1))
    assert built_graph.refresh_graph().status == "unchanged"


def test_refresh_replaces_graph_of_first_release(graph):
    old_path = graph.settings.ensure_directory("graph") / "0123.lbug"
    old_path.touch()
    graph.load_filing(build_holding(1))
    with pytest.raises(NotPublished, match=r"release 0\.1\.0.* refresh holdings_graph"):
        open_query_database(graph.settings)
    graph.refresh_graph()
    assert (read_values(graph.settings), old_path.exists()) == ([1], False)


def test_refresh_rejects_newer_format_version(graph):
    path = graph.settings.ensure_directory("query_database") / manifest.MANIFEST_FILE_NAME
    path.write_text(json.dumps({"format_version": manifest.FORMAT_VERSION + 1}))
    with pytest.raises(FatalError, match="later release"):
        graph.refresh_graph()


@pytest.mark.extended
def test_database_survives_run_killed_before_manifest_is_written(built_graph):
    built_graph.load_filing(build_holding(2), fund=2)
    script = (
        "import os; from hermes_pipelines.analytics.projections.graph import refresh_graph; "
        "from hermes_pipelines.settings import load_settings; "
        "from hermes_pipelines.stores.query_database import manifest; "
        "manifest.write_atomically = lambda *_: os._exit(9); refresh_graph(load_settings())"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert read_values(built_graph.settings) == [1]

    assert built_graph.refresh_graph().status == "published"
    assert read_values(built_graph.settings) == [1, 2]
    files = manifest.read_manifest(built_graph.settings).files
    assert {
        path.stem for path in manifest.get_database_directory(built_graph.settings).glob("[!.]*")
    } == {"manifest", *(file.alias for file in files)}
