"""Test that any sequence of loads and unloads gives the stores of a run from scratch."""

import itertools
import random
import shutil
from unittest.mock import Mock

import msgspec
import pyarrow.parquet as pq
import pytest

from hermes_pipelines.analytics.projections import database_entities, documents, graph, staging
from hermes_pipelines.ingest import READER_VERSION, batch_reader, loader
from hermes_pipelines.stores.documents import open_document_store, sqlite
from hermes_pipelines.stores.lake.manifest import LakeSnapshot, read_snapshot
from hermes_pipelines.stores.query_database.manifest import read_manifest
from hermes_pipelines_tests.analytics.projections.graph_harness import (
    GraphHarness,
    dump_database,
    generate_changes,
    query_database,
)
from hermes_pipelines_tests.pipeline_harness import FILING_AGGREGATES, build_holding
from hermes_pipelines_tests.stores.lake.test_reports import write_loans


def copy_lake(pipeline, directory):
    shutil.copytree(
        pipeline.settings.data_dir / "lake",
        directory / "lake",
        ignore=shutil.ignore_patterns("partials"),
    )
    settings = msgspec.structs.replace(pipeline.settings, data_dir=directory, redis_url=None)
    return GraphHarness(settings, directory / "files")


def dump_documents(settings):
    with open_document_store(settings) as store:
        return [store.search_documents(text, 1000) for text in ("S0", "Issuer", "2025", "Name1")]


@pytest.mark.extended
@pytest.mark.parametrize(("seed", "max_override_fraction"), [(1, 1000), (2, 0.8)])
def test_incremental_refresh_equals_refresh_from_scratch(
    settings, tmp_path, monkeypatch, seed, max_override_fraction
):
    monkeypatch.setattr(database_entities, "MAX_OVERRIDE_FRACTION", max_override_fraction)
    monkeypatch.setattr(sqlite, "_SORT_KEY_GAP", 4)
    pipeline = GraphHarness(settings, tmp_path / "files")
    layer_counts = set()

    def refresh_stores(target):
        graph.refresh_graph(target.settings)
        documents.refresh_documents(target.settings)
        payloads = [target.refresh_aggregate(name).payload for name in FILING_AGGREGATES[:2]]
        return [(payload.rows, payload.extras) for payload in payloads]

    for step in generate_changes(pipeline, random.Random(seed), step_count=8):
        aggregates = refresh_stores(pipeline)
        layer_counts.add(len(read_manifest(settings).layers))
        if step % 4 == 3:
            fresh = copy_lake(pipeline, tmp_path / f"fresh-{step}")
            assert refresh_stores(fresh) == aggregates
            assert dump_database(settings) == dump_database(fresh.settings)
            assert dump_documents(settings) == dump_documents(fresh.settings)
            assert dump_documents(settings)[0]
    assert layer_counts == {1, 2}


@pytest.mark.extended
def test_refresh_after_identity_and_company_changes_equals_refresh_from_scratch(
    settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(database_entities, "MAX_OVERRIDE_FRACTION", 1000)
    pipeline, series_lei = GraphHarness(settings, tmp_path / "files"), "5493000000000000ZZ00"
    first_lei, second_lei = "549300G6KNDK44WUN559", "HWUPKR0MPOU8FGXBT394"
    refresh_counter = itertools.count()

    def refresh_and_query(query):
        fresh = copy_lake(pipeline, tmp_path / f"fresh-{next(refresh_counter)}")
        for target in (pipeline, fresh):
            graph.refresh_graph(target.settings)
            documents.refresh_documents(target.settings)
        assert dump_database(settings) == dump_database(fresh.settings)
        assert dump_documents(settings) == dump_documents(fresh.settings)
        return query_database(settings, query)

    # Twelve funds keep the segment large enough to be retained with a masked filing.
    other_holding = build_holding(1, cusip="594918104", identifiers="", lei="N/A", name="Other")
    pipeline.load_files(
        *(pipeline.write_filing(other_holding, fund=fund) for fund in range(10, 22)),
        pipeline.write_filing(build_holding(2, lei=second_lei), fund=0),
        pipeline.write_filing(
            build_holding(3, lei=first_lei, name="Apple Inc"), fund=2, on="2025-06-30"
        ),
    )
    graph.refresh_graph(settings)
    documents.refresh_documents(settings)
    holder_query = (
        "SELECT fund_id, lei, sector FROM lake.positions JOIN lake.filings USING (filing_key) "
        "JOIN lake.issuers ON issuers._id = _issuer WHERE value_usd = 2"
    )
    identifying_path = pipeline.load_filing(
        build_holding(4, lei=second_lei), fund=1, seriesLei=series_lei, on="2024-12-31"
    )
    # Both filings are now one fund's, so the vote on the LEI is tied and the newest report wins.
    assert refresh_and_query(holder_query) == [("S000000001", first_lei, None)]
    assert len(read_manifest(settings).segments) == 4

    companies_path = pipeline.directory / "companies.csv"
    companies_path.write_text(f"name,sector,lei\nApple Inc,Energy,{first_lei}\n")
    pipeline.load_files(companies_path)
    assert refresh_and_query(holder_query) == [("S000000001", first_lei, "Energy")]
    loader.unload_sources(identifying_path.name, settings)
    assert refresh_and_query(holder_query) == [(series_lei, first_lei, "Energy")]
    loader.unload_sources(companies_path.name, settings)
    assert refresh_and_query(holder_query) == [(series_lei, first_lei, None)]


def test_refresh_after_amendment_reads_only_the_changed_filing(pipeline, monkeypatch):
    monkeypatch.setattr(LakeSnapshot, "verify_files", lambda _: None)
    pipeline.load_files(
        *(pipeline.write_filing(*[build_holding(fund)] * 3, fund=fund) for fund in range(1, 8))
    )
    stored_files = list((pipeline.settings.data_dir / "lake" / "holdings").rglob("*.parquet"))

    def refresh_stores():
        return [
            graph.refresh_graph(pipeline.settings).status,
            documents.refresh_documents(pipeline.settings).status,
            pipeline.get_column("market_value_usd", "asset_holdings_trend"),
        ]

    assert refresh_stores() == ["published", "published", [84]]
    [old_segment] = read_manifest(pipeline.settings).segments
    pipeline.load_filing(build_holding(100), fund=1, form="NPORT-P/A")
    for path in stored_files:  # keeps the schema, which views need, and removes the rows
        pq.write_table(pq.read_table(path).slice(0, 0), path)
    assert refresh_stores() == ["published", "published", [181]]
    retained_segment, new_segment = read_manifest(pipeline.settings).segments
    assert (retained_segment, new_segment.position_count) == (old_segment, 1)


def test_filing_version_of_two_parts_changes_with_reader_version(pipeline, monkeypatch):
    def read_versions():
        with staging.open_projection_workspace(read_snapshot(pipeline.settings)) as workspace:
            return workspace.rows("SELECT positions, content_version FROM filing_versions")

    pipeline.load_files(write_loans(pipeline, "123"), write_loans(pipeline, "456"))
    [old_version] = read_versions()
    for module in (loader, batch_reader):
        monkeypatch.setattr(module, "READER_VERSION", READER_VERSION + 1)
    loader.reconcile_lake(pipeline.settings)
    [new_version] = read_versions()
    assert old_version["positions"] == new_version["positions"] == 6
    assert old_version["content_version"] != new_version["content_version"]


def test_refresh_updates_source_file_of_filing_in_retained_segment(pipeline):
    path = pipeline.write_filing(build_holding(1))
    pipeline.load_files(path)
    graph.refresh_graph(pipeline.settings)
    loader.unload_sources(path.name, pipeline.settings)
    pipeline.load_files(path.rename(path.with_name("renamed.xml")))
    pipeline.load_filing(build_holding(2), on="2024-12-31")
    graph.refresh_graph(pipeline.settings)
    query = "SELECT source_file FROM lake.filings ORDER BY period_end_date DESC LIMIT 1"
    assert query_database(pipeline.settings, query) == [("renamed.xml",)]


def test_refresh_documents_with_force_rewrites_every_document(pipeline, monkeypatch):
    pipeline.load_filing(build_holding(1))
    documents.refresh_documents(pipeline.settings)
    insert_entry = Mock(wraps=sqlite._insert_entry)
    monkeypatch.setattr(sqlite, "_insert_entry", insert_entry)
    assert documents.refresh_documents(pipeline.settings, force=True).status == "published"
    assert insert_entry.call_count == 2
