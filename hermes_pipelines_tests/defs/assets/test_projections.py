import dagster as dg
import pytest

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines.operations import approval, locks
from hermes_pipelines.operations.state.job_record import read_job_record
from hermes_pipelines_tests.analytics.test_publishing import delete_lake_row
from hermes_pipelines_tests.pipeline_harness import build_holding


@pytest.fixture(scope="module")
def definitions():
    return build_definitions()


def execute_asset(definitions, name):
    asset_job = definitions.resolve_implicit_global_asset_job_def()
    return asset_job.execute_in_process(asset_selection=[dg.AssetKey(name)], raise_on_error=False)


@pytest.mark.parametrize("name", ["holdings_graph", "fund_documents"])
def test_projection_check_failure_reports_differences_without_retry(definitions, pipeline, name):
    pipeline.load_filing(build_holding(1), build_holding(2))
    delete_lake_row(pipeline.settings, "2025-03-31")
    result = execute_asset(definitions, name)
    [check] = result.get_asset_check_evaluations()
    assert not (result.success or check.passed or result.get_asset_materialization_events())
    assert "positions is 1 but the source has 2" in check.metadata["differences"].value[0]
    job_status = read_job_record(pipeline.settings, name).job_status
    assert (job_status.error.kind, job_status.retry_count) == ("check", 0)


def test_projection_pending_approval_reports_nothing_checked(definitions, pipeline):
    pipeline.load_filing(build_holding(1))
    approval.set_autonomy_level(pipeline.settings, "holdings_graph", "L2")
    with locks.acquire_concurrency_slot(pipeline.settings, "main"):  # the graph uses another lock
        result = execute_asset(definitions, "holdings_graph")
    [observation] = result.asset_observations_for_node("holdings_graph")
    assert observation.metadata["status"].value == "held"
    assert not (result.get_asset_materialization_events() or result.get_asset_check_evaluations())


def test_graph_step_starts_after_all_aggregates(definitions):
    result = definitions.resolve_implicit_global_asset_job_def().execute_in_process()
    started_steps = [event.step_key for event in result.all_events if event.is_step_start]
    assert (
        set(started_steps[: started_steps.index("holdings_graph")]) >= discover_aggregates().keys()
    )
