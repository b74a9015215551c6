import json

import duckdb
import msgspec
import pytest

from hermes_pipelines.errors import HermesError, NotPublished
from hermes_pipelines.query.contract import QueryError
from hermes_pipelines.query.graph.reader import GraphReader
from hermes_pipelines_tests.query.graph import portfolio
from hermes_pipelines_tests.query.graph.helpers import publish_graph, query_rows, run_query

FUND_IDS_QUERY = "MATCH (f:Fund) RETURN f.id AS id ORDER BY id"


def test_reader_names_unaliased_column_by_source_text(reader):
    (row,) = query_rows(
        reader, "MATCH (f:Fund {id: 'F4'}) RETURN f.name, toUpper( f.id ), COUNT(*)"
    )
    assert list(row.items()) == [("f.name", "Empty"), ("toUpper( f.id )", "F4"), ("COUNT(*)", 1)]


def test_reader_returns_same_entity_shapes_on_both_engines(reader):
    issuer = {"labels": ["Issuer"], "properties": {"id": "I3", "name": "Tokyo Bank"}}
    country = {"labels": ["Country"], "properties": {"code": "JP", "name": "Japan"}}
    edge = {"type": "IN_COUNTRY", "properties": {}}
    path = {"nodes": [issuer, country], "relationships": [edge]}
    rows = query_rows(
        reader, "MATCH p = (i:Issuer {id: 'I3'})-[r:IN_COUNTRY]->(c) RETURN i, r, p, [c]"
    )
    assert rows == [{"i": issuer, "r": edge, "p": path, "[c]": [country]}]


def test_return_star_sorts_columns_by_name(embedded_reader):
    (row,) = query_rows(
        embedded_reader, "WITH 1 AS b, duration({months: 14, days: 3}) AS a RETURN *"
    )
    assert list(row.items()) == [("a", "P1Y2M3D"), ("b", 1)]


@pytest.mark.parametrize(("limit", "truncated"), [(5, True), (6, False)])
def test_row_limit_reports_truncation(reader, limit, truncated):
    rows = [{"id": f"F{i}"} for i in range(limit)]
    assert run_query(reader, FUND_IDS_QUERY, row_limit=limit) == (
        rows,
        truncated,
        portfolio.VERSION,
    )


@pytest.mark.parametrize(("missing_bytes", "expected_count"), [(0, 6), (1, 5), (70, 0)])
def test_byte_limit_truncates_at_row_boundary(reader, missing_bytes, expected_count):
    size_bytes = len(json.dumps([{"id": f"F{i}"} for i in range(6)], separators=(",", ":")))
    result = run_query(reader, FUND_IDS_QUERY, byte_limit=size_bytes - missing_bytes)
    assert (len(result.rows), result.truncated) == (expected_count, expected_count < 6)


def test_reader_times_out_runaway_query_and_runs_next(embedded_reader):
    runaway_query = (
        "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN sum(a * b % 7)"
    )
    with pytest.raises(QueryError, match="timed out"):
        run_query(embedded_reader, runaway_query, timeout_secs=0.05)
    assert len(query_rows(embedded_reader, FUND_IDS_QUERY)) == 6


def test_reader_without_graph_names_build_command(settings):
    with pytest.raises(NotPublished, match="refresh holdings_graph"):
        query_rows(GraphReader(settings), FUND_IDS_QUERY)


@pytest.mark.extended
def test_reader_spills_large_grouping_and_reports_unspillable_one(portfolio_settings):
    reader = GraphReader(msgspec.structs.replace(portfolio_settings, query_memory_mb=256))
    keys = "UNWIND range(1, 2000) AS a UNWIND range(1, 2000) AS b WITH a + '/' + b + $pad AS key "
    params = {"pad": "x" * 40}  # 4 million keys of 50 bytes, in 128 MiB
    with pytest.raises(HermesError, match="HERMES_QUERY_MEMORY_MB"):
        query_rows(reader, keys + "RETURN size(collect(key))", params)
    rows = query_rows(reader, keys + "WITH key, count(*) AS n RETURN sum(n) AS total", params)
    assert rows == [{"total": 4_000_000}]
    reader.close()


def test_reader_reopens_database_after_publish(settings, tmp_path):
    reader = GraphReader(settings)
    for version in ("old", "new"):
        with duckdb.connect() as connection:
            connection.execute(f"CREATE TABLE Fund AS SELECT '{version}' AS id")
            publish_graph(connection, settings, tmp_path, version)
        assert run_query(reader, FUND_IDS_QUERY) == ([{"id": version}], False, version)
    reader.close()
