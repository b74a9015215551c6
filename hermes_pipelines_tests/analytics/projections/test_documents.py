from collections import Counter

import pytest

from hermes_pipelines.analytics.projections import documents
from hermes_pipelines.analytics.projections.reconciliation import ReconciliationError
from hermes_pipelines.errors import NotPublished
from hermes_pipelines.ingest import loader
from hermes_pipelines.operations import approval
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.documents import open_document_store
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.analytics.test_publishing import delete_lake_row
from hermes_pipelines_tests.pipeline_harness import build_holding

FUND_DOCUMENT_ID = "fund:S000000001"


@pytest.fixture
def store(settings):
    with open_document_store(settings) as document_store:
        yield document_store


def test_filing_summaries_match_real_filings(pipeline, store, shared_data):
    paths = list((shared_data / "nport").iterdir())
    pipeline.load_files(*paths)
    documents.refresh_documents(pipeline.settings)
    for filing in oracle.select_effective_filings(oracle.read_filings(paths)):
        summary = store.get_document(f"filing:{filing.fund}:{filing.period}")
        value_by_type = Counter()
        for position in filing.positions:
            value_by_type[position.asset_type] += position.value
        non_derivative_values = [
            position.value for position in filing.positions if not position.is_derivative
        ]
        assert summary["net_assets"] == filing.net_assets
        assert summary["positions"] == len(filing.positions)
        assert summary["market_value_usd"] == pytest.approx(value_by_type.total(), abs=0.01)
        assert {
            entry["asset_type"]: entry["market_value_usd"] for entry in summary["asset_types"]
        } == pytest.approx(value_by_type, abs=0.01)
        top_values = [entry["market_value_usd"] for entry in summary["top_positions"]]
        assert top_values == sorted(non_derivative_values, reverse=True)[:10]
    assert store.search_documents("500 index", 1)[0]["id"] == "fund:S000002839"


def test_fund_profile_uses_latest_filing_and_is_searchable_by_former_name(pipeline, store):
    pipeline.load_filing(build_holding(1), on="2024-12-31", seriesName="Old Name")
    pipeline.load_filing(build_holding(2), build_holding(3, name="Gizmo"), seriesName="New Name")
    documents.refresh_documents(pipeline.settings)
    profile = store.get_document(FUND_DOCUMENT_ID)
    assert (profile["name"], profile["former_names"]) == ("New Name", ["Old Name"])
    assert (profile["as_of"], profile["filings"], profile["market_value_usd"]) == (
        "2025-03-31",
        2,
        5,
    )
    assert store.search_documents("old name", 1) == store.search_documents("gizmo", 9) == [profile]
    assert [entry["quarter"] for entry in store.list_filings("S000000001", 9)] == [
        "2025Q1",
        "2024Q4",
    ]


def test_refresh_documents_invalidates_cache_only_on_change_and_empties_after_unload(
    pipeline, store, redis
):
    path = pipeline.load_filing(build_holding(1))
    documents.refresh_documents(pipeline.settings)
    cache_key = data_versions.get_cache_key("couchbase", "documents", "a-call")
    redis.set(cache_key, "1")
    assert documents.refresh_documents(pipeline.settings).status == "unchanged"
    assert redis.exists(cache_key)
    loader.unload_sources(path.name, pipeline.settings)
    documents.refresh_documents(pipeline.settings)
    assert (store.get_document(FUND_DOCUMENT_ID), redis.get(cache_key)) == (None, None)


def test_refresh_documents_retains_previous_version_on_failed_check(pipeline, store):
    pipeline.load_filing(build_holding(1))
    documents.refresh_documents(pipeline.settings)
    pipeline.load_filing(build_holding(2), build_holding(3), on="2025-06-30")
    delete_lake_row(pipeline.settings, "2025-06-30")
    with pytest.raises(ReconciliationError, match="positions is 1 but the source has 2"):
        documents.refresh_documents(pipeline.settings)
    assert store.get_document(FUND_DOCUMENT_ID)["as_of"] == "2025-03-31"


def test_refresh_documents_writes_nothing_at_l1_or_before_l2_approval(pipeline, store):
    pipeline.load_filing(build_holding(1))
    for level, status in (("L1", "reported"), ("L2", "held")):
        approval.set_autonomy_level(pipeline.settings, "fund_documents", level)
        assert documents.refresh_documents(pipeline.settings).status == status
        assert store.get_version() is None
    approval.approve_output(pipeline.settings, "fund_documents")
    assert documents.refresh_documents(pipeline.settings).version == store.get_version() is not None


def test_document_store_names_corrupt_file_and_is_rebuilt(pipeline, store):
    pipeline.load_filing(build_holding(1))
    documents.refresh_documents(pipeline.settings)
    [path] = pipeline.settings.ensure_directory("documents").glob("*.sqlite")
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(NotPublished, match=path.name):
        store.get_document(FUND_DOCUMENT_ID)
    assert documents.refresh_documents(pipeline.settings).status == "published"
    assert store.get_document(FUND_DOCUMENT_ID)["positions"] == 1
