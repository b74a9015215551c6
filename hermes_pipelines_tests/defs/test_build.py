import json
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest

from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines.errors import HermesError
from hermes_pipelines.ingest import inbox
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import load_settings
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.analytics.test_publishing import delete_lake_row
from hermes_pipelines_tests.pipeline_harness import (
    FILING_AGGREGATES,
    assert_rows_match,
    build_holding,
)


@pytest.fixture(scope="module")
def asset_job():
    return build_definitions().resolve_implicit_global_asset_job_def()


def execute_assets(asset_job, *asset_names):
    selection = [dg.AssetKey(name) for name in asset_names] or None
    return asset_job.execute_in_process(asset_selection=selection, raise_on_error=False)


def run_dagster_asset_materialize():
    executable = Path(sys.executable).with_name("dagster")
    arguments = ["asset", "materialize", "--select", "*", "-m", "hermes_pipelines.definitions"]
    subprocess.run([executable, *arguments], check=True, capture_output=True)


def test_dagster_cli_publishes_expected_values_from_sample_data(sample_settings, pipeline, redis):
    sample = SampleGenerator(fund_count=12, quarter_count=2, mean_positions=40)
    paths = [sample.write_quarter(pipeline.directory, name) for name in sample.quarter_names]
    pipeline.load_files(*paths)
    run_dagster_asset_materialize()

    expected = oracle.compute_aggregates(paths)
    for name in FILING_AGGREGATES:
        payload = json.loads(redis.get(f"pre_agg:{name}"))
        assert (payload["name"], payload["schema_version"], payload["sample"]) == (name, 1, True)
        assert payload["rows"]
        assert_rows_match(payload["rows"], expected[name])


def test_dagster_cli_publishes_expected_values_from_real_filings(pipeline, redis, shared_data):
    pipeline.load_files(shared_data / "nport")
    run_dagster_asset_materialize()

    expected = json.loads((shared_data / "expected" / "nport.json").read_text())
    for name in FILING_AGGREGATES:
        payload = json.loads(redis.get(f"pre_agg:{name}"))
        assert (payload["name"], payload["schema_version"], payload["sample"]) == (name, 1, False)
        assert_rows_match(payload["rows"], expected[name])


def test_asset_job_without_input_succeeds_and_publishes_nothing(asset_job, redis):
    result = execute_assets(asset_job)
    assert result.success
    assert [
        key
        for key in redis.scan_iter()
        if not key.startswith((b"hermes:", b"registry:", b"agent:"))
    ] == []
    assert not (result.get_asset_materialization_events() or result.get_asset_check_evaluations())
    [observation] = result.asset_observations_for_node("notional_aggregation")
    assert observation.metadata["status"].value == "no input"
    assert "hermes-pipelines load" in observation.metadata["detail"].value


def test_ingest_asset_loads_inbox_files(asset_job, pipeline, redis, monkeypatch):
    monkeypatch.setattr(inbox, "MIN_FILE_AGE_SECS", 0)
    pipeline.write_filing(build_holding(4)).rename(
        pipeline.settings.ensure_directory("inbox") / "dropped.xml"
    )
    (pipeline.settings.ensure_directory("inbox") / "foreign.xml").write_text("<html/>")
    result = execute_assets(asset_job, "holdings", "notional_aggregation")
    assert result.success
    assert [check.passed for check in result.get_asset_check_evaluations()] == [True] * 4
    assert json.loads(redis.get("pre_agg:notional_aggregation"))["rows"][0]["market_value_usd"] == 4


def test_asset_job_reports_difference_of_failed_check(asset_job, pipeline):
    pipeline.load_filing(build_holding(10), build_holding(20))
    delete_lake_row(pipeline.settings, "2025-03-31")
    result = execute_assets(asset_job, "asset_holdings_trend")
    assert not result.success
    assert not result.get_asset_materialization_events()
    checks = {check.check_name: check.passed for check in result.get_asset_check_evaluations()}
    assert checks == {
        "matches_schema": True,
        "reconciles_with_source": False,
        "current_view_reconciles_with_source": False,
    }
    assert "off by -10" in str(result.get_step_failure_events()[0].step_failure_data.error)


def test_build_definitions_loads_user_jobs_despite_invalid_setting(settings, monkeypatch):
    (settings.ensure_directory("jobs") / "digest.yaml").touch()
    monkeypatch.setenv("BOND_RISK_TTL", "broken")
    with pytest.raises(HermesError, match="BOND_RISK_TTL"):
        load_settings()
    assert build_definitions().resolve_asset_graph().has(dg.AssetKey("digest"))


def test_definitions_import_loads_no_heavy_module_and_creates_no_directory(monkeypatch, data_dir):
    monkeypatch.setenv("BOND_RISK_TTL", "broken")
    script = "import sys, hermes_pipelines.definitions; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "pyarrow", "duckdb", "sklearn", "neo4j", "celery"} & set(module_names)
    assert not data_dir.exists()
