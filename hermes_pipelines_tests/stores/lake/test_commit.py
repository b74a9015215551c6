import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_pipelines.analytics import staging
from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.errors import FatalError
from hermes_pipelines.ingest import loader
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.pipeline_harness import PipelineHarness, build_holding


def test_commit_loses_and_duplicates_nothing_with_concurrent_writers(pipeline):
    shared_path = pipeline.write_filing(build_holding(1000), fund=99)
    loads = [
        (shared_path, pipeline.write_filing(build_holding(2**fund), fund=fund)) for fund in range(6)
    ]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda paths: pipeline.load_files(*paths), loads))
    assert pipeline.get_column("market_value_usd") == [1063]


def test_snapshot_stays_readable_after_later_commits(pipeline):
    path = pipeline.load_filing(build_holding(5))
    plan = staging.plan_aggregate(
        discover_aggregates()["notional_aggregation"],
        read_snapshot(pipeline.settings),
        pipeline.settings,
    )
    loader.unload_sources(path.name, pipeline.settings)
    pipeline.load_filing(build_holding(6))
    assert staging.stage_aggregate(plan).document["rows"][0]["market_value_usd"] == 5


def test_commit_deletes_only_retired_files_after_grace_period(pipeline):
    lake_root = pipeline.settings.ensure_directory("lake")
    pipeline.load_filing(build_holding(1), on="2024-12-31")
    loader.unload_sources(pipeline.load_filing(build_holding(2)).name, pipeline.settings)
    for path in lake_root.rglob("*.parquet"):
        os.utime(path, (0, 0))
    pipeline.load_filing(build_holding(4), on="2025-06-30")
    assert not list(lake_root.glob("*/2025-03-31/*"))
    assert pipeline.get_column("market_value_usd") == [1, 4]


def test_lake_with_newer_format_is_rejected_unmodified(pipeline):
    manifest = pipeline.settings.ensure_directory("lake") / "manifest.json"
    manifest.write_text('{"format_version": 99, "sources": []}')
    with pytest.raises(FatalError, match="has format 99"):
        pipeline.load_filing(build_holding(1))
    assert manifest.read_text() == '{"format_version": 99, "sources": []}'


def test_lake_accepts_special_characters_in_data_directory(tmp_path):
    settings = Settings(data_dir=tmp_path / "o'clock [1] *" / "asset_type=X")
    pipeline = PipelineHarness(settings, tmp_path / "files")
    pipeline.load_filing(build_holding(3))
    assert [(row["asset_type"], row["market_value_usd"]) for row in pipeline.get_rows()] == [
        ("EC", 3)
    ]
