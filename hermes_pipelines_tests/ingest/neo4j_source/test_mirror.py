"""Mirror a graph with a user-defined schema from a real Bolt server."""

import shutil
from datetime import date

import msgspec
import pytest

from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.defs.assets.lake import sync_neo4j_source
from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines.errors import CheckFailedError, InvalidDataError, ServiceDown
from hermes_pipelines.ingest import loader
from hermes_pipelines.ingest.neo4j_source import reader
from hermes_pipelines.ingest.reports import ignore_progress
from hermes_pipelines.operations import approval
from hermes_pipelines.settings import SecretValue, get_variable_name
from hermes_pipelines.stores.graph import neo4j
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.pipeline_harness import build_holding
from hermes_pipelines_tests.servers import find_free_port

pytestmark = pytest.mark.extended

QUERY = """
    MATCH (p:Position) WHERE p.day >= $first_day AND p.day <= $last_day
    RETURN p.book AS Fund_ID, p.day AS period_end_date, p.usd AS value_usd, p.kind AS asset_type,
        p.nav AS net_assets, p.cusip AS cusip, p.amended AS is_amendment;
"""
MARCH, JUNE = date(2025, 3, 31), date(2025, 6, 30)


def make_position(usd, book="alpha", day=MARCH, **overrides):
    return {"usd": usd, "book": book, "day": day, "kind": "EC"} | overrides


class SourceGraphHarness:
    def __init__(self, settings):
        self.settings = settings

    def run_cypher(self, cypher, **parameters):
        with neo4j.get_source_server(self.settings).open_session("WRITE") as session:
            return session.run(cypher, parameters).values()

    def set_positions(self, *positions):
        self.run_cypher("MATCH (p:Position) DELETE p")
        self.run_cypher("UNWIND $rows AS row CREATE (p:Position) SET p = row", rows=list(positions))

    def run_mirror(self, query=QUERY, **overrides):
        self.settings.neo4j_source_query.write_text(query, encoding="utf-8-sig", newline="\r\n")
        return sync_neo4j_source(
            msgspec.structs.replace(self.settings, **overrides), ignore_progress
        )

    def read_lake_rows(self, columns="value_usd"):
        if not (lake := read_snapshot(self.settings)).periods:
            return []
        with Workspace(lake, lake.root) as workspace:
            query = (
                f"SELECT {columns} FROM holdings JOIN filings USING (filing_key, period_end_date)"
            )
            rows = workspace.db.execute(f"{query} ORDER BY value_usd").fetchall()
        return [row[0] if len(row) == 1 else row for row in rows]


@pytest.fixture
def source_graph(bolt, settings, tmp_path):
    source_settings = msgspec.structs.replace(
        settings, neo4j_source_query=tmp_path / "holdings.cypher"
    )
    return SourceGraphHarness(bolt.build_settings(source_settings, "neo4j_source"))


def test_mirror_ignores_row_order_and_leaves_source_unchanged(source_graph, monkeypatch):
    monkeypatch.setattr(reader, "_BATCH_ROWS", 2)
    rows = [
        make_position(1),
        make_position(1),
        make_position(2, "beta"),
        make_position(4, day=JUNE),
    ]
    source_graph.set_positions(*rows)
    assert len(source_graph.run_mirror().changes) == 2
    before = read_snapshot(source_graph.settings)
    source_graph.set_positions(*reversed(rows))
    assert source_graph.run_mirror().changes == []
    assert read_snapshot(source_graph.settings).manifest == before.manifest
    assert source_graph.read_lake_rows() == [1, 1, 2, 4]
    assert source_graph.run_cypher("MATCH (n) RETURN count(n)") == [[4]]


def test_mirror_removes_deleted_rows_and_leaves_other_months_unchanged(source_graph):
    december = make_position(8, day=date(2024, 12, 31))
    source_graph.set_positions(
        make_position(1),
        make_position(1),
        make_position(2, "beta"),
        make_position(4, day=JUNE),
        december,
    )
    source_graph.run_mirror()
    before = read_snapshot(source_graph.settings)
    source_graph.set_positions(make_position(1), december)
    assert source_graph.run_mirror().changes == [
        "loaded: neo4j-2025-03 (1 filing, 1 holding, 2025-03-31)",
        "removed: neo4j-2025-06",
    ]
    after = read_snapshot(source_graph.settings)
    assert (source_graph.read_lake_rows(), after.revision) == ([1, 8], before.revision + 1)
    assert after.manifest.periods[december["day"]] == before.manifest.periods[december["day"]]

    source_graph.set_positions()
    assert "returned no rows" in source_graph.run_mirror().problems[0]
    assert source_graph.read_lake_rows() == []


def test_mirror_and_loaded_files_are_independent(source_graph, pipeline):
    pipeline.load_filing(build_holding(10))
    source_graph.set_positions(make_position(1))
    source_graph.run_mirror()
    loader.reconcile_lake(source_graph.settings)
    assert pipeline.get_column("market_value_usd") == [11]
    source_graph.set_positions(make_position(2))
    source_graph.run_mirror()
    assert pipeline.get_column("market_value_usd") == [12]
    loader.unload_sources("neo4j-2025-03", source_graph.settings)
    assert pipeline.get_column("market_value_usd") == [10]


@pytest.mark.parametrize("lost_path", ["lake", "lake/holdings"])
def test_refresh_waits_for_mirror_after_loss_of_lake_files(source_graph, pipeline, lost_path):
    pipeline.settings = source_graph.settings
    pipeline.load_filing(build_holding(10))
    source_graph.set_positions(make_position(1))
    source_graph.run_mirror()
    shutil.rmtree(pipeline.settings.data_dir / lost_path)
    loader.reconcile_lake(pipeline.settings)
    with pytest.raises(CheckFailedError, match="NEO4J_SOURCE_QUERY"):
        pipeline.refresh_aggregate()
    source_graph.run_mirror()
    assert pipeline.get_column("market_value_usd") == [11]


def test_mirror_cleans_values_like_file_readers(source_graph):
    source_graph.set_positions(
        make_position("1.5", " alpha ", date(2025, 3, 28), kind="dbt", cusip="000000000"),
        make_position(2, "alpha", date(2025, 3, 28), kind="N/A", cusip="037833100"),
        make_position(3.0, 17, nav=float("nan")),
    )
    assert source_graph.run_mirror().problems == []
    assert source_graph.read_lake_rows(
        "fund_id, period_end_date, value_usd, asset_type, cusip"
    ) == [
        ("alpha", MARCH, 1.5, "DBT", None),
        ("alpha", MARCH, 2, "OTHER", "037833100"),
        ("17", MARCH, 3, "EC", None),
    ]


def test_mirror_does_not_sum_daily_portfolios_or_amendments(source_graph):
    daily = [make_position(day, day=date(2025, 3, day)) for day in (3, 28, 14)]
    source_graph.set_positions(
        *daily, make_position(50, "beta"), make_position(60, "beta", amended=True)
    )
    source_graph.run_mirror()
    assert source_graph.read_lake_rows() == [28, 60]


def test_mirror_excludes_invalid_filing_and_reports_it_on_every_run(source_graph):
    source_graph.set_positions(
        make_position(1),
        make_position(2, "beta"),
        make_position("lots", "beta"),
        make_position(3, "gamma", nav=100),
        make_position(4, "gamma", nav=200),
    )
    for _ in range(2):
        assert source_graph.run_mirror().problems == [
            "Neo4j, 2025-03, fund beta: value_usd is 'lots', not a number",
            "Neo4j, 2025-03, fund gamma: its rows disagree about net_assets",
        ]
    assert source_graph.read_lake_rows() == [1]


def test_mirror_rejects_invalid_query_without_changing_lake(source_graph):
    source_graph.set_positions(make_position(1), make_position(2, day=JUNE))
    source_graph.run_mirror()
    before = read_snapshot(source_graph.settings)
    for old, new, cause in [
        ("AS net_assets", "AS net_asset", "unknown column `net_asset`. Write `AS net_assets`"),
        ("p.kind AS asset_type,", "", "must also return asset_type"),
        ("p.usd AS", "[p.usd] AS", "`value_usd` contains a list"),
        ("p.day <= $last_day", "$last_day IS NOT NULL", "between $first_day and $last_day"),
        ("p.usd AS", "$typo + 1 / 0 AS", ""),
    ]:
        with pytest.raises(InvalidDataError, match=r"holdings\.cypher cannot be used") as error:
            source_graph.run_mirror(QUERY.replace(old, new))
        assert cause in str(error.value)
    with pytest.raises(ServiceDown, match="NEO4J_SOURCE_URI"):
        source_graph.run_mirror(
            neo4j_source_uri=SecretValue(f"bolt://127.0.0.1:{find_free_port()}")
        )
    assert read_snapshot(source_graph.settings).manifest == before.manifest


def test_ingest_asset_mirrors_graph_except_at_l1(source_graph, monkeypatch):
    source_graph.set_positions(make_position(1))
    source_graph.settings.neo4j_source_query.write_text(QUERY)
    for name, value in msgspec.structs.asdict(source_graph.settings).items():
        if name.startswith("neo4j_source"):
            text = value.reveal() if isinstance(value, SecretValue) else str(value)
            monkeypatch.setenv(get_variable_name(name), text)
    job = build_definitions().resolve_job_def("cycle_1_ingest")
    for level, expected in (("L1", []), ("L3", [1])):
        approval.set_autonomy_level(source_graph.settings, "ingest", level)
        job.execute_in_process()
        assert source_graph.read_lake_rows() == expected
