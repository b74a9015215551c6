"""Test that the workspace's caches never change a result."""

import pytest

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.analytics.staging import plan_aggregate, stage_aggregate
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.pipeline_harness import PipelineHarness


def stage_documents(pipeline: PipelineHarness, force: bool) -> dict[str, dict]:
    lake, documents = read_snapshot(pipeline.settings), {}
    for name in ("bond_risk_aggregation", "industry_aggregation", "municipal_debt_summary"):
        plan = plan_aggregate(discover_aggregates()[name], lake, pipeline.settings)
        staged = stage_aggregate(plan, force)
        assert staged.passed
        documents[name] = staged.document | {"generated_at": None, "data_version": None}
    return documents


@pytest.mark.extended
def test_stage_aggregate_after_amendments_equals_result_without_caches(sample_settings, pipeline):
    sample = SampleGenerator(quarter_count=1, mean_positions=40)
    pipeline.load_files(
        sample.write_quarter(pipeline.directory, sample.last_quarter),
        *sample.write_market_files(pipeline.directory),
    )
    old_documents = stage_documents(pipeline, force=False)

    other_sample = SampleGenerator(seed=sample.seed + 1, quarter_count=1, mean_positions=40)
    amendment_paths = other_sample.write_xml(pipeline.directory / "xml", sample.last_quarter)[::2]
    for path in amendment_paths:
        path.write_bytes(path.read_bytes().replace(b">NPORT-P<", b">NPORT-P/A<"))
    pipeline.load_files(*amendment_paths)

    new_documents = stage_documents(pipeline, force=False)
    assert all(new_documents[name] != document for name, document in old_documents.items())
    assert new_documents == stage_documents(pipeline, force=True)
