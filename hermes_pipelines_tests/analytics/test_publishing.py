import dataclasses
import importlib
import json
import math
import shutil

import msgspec
import pyarrow.parquet as pq
import pytest

from hermes_pipelines.analytics import publishing, versions
from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.ingest import loader
from hermes_pipelines.settings import SecretValue, Settings
from hermes_pipelines.stores.checksums import compute_checksum
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.pipeline_harness import (
    FILING_AGGREGATES,
    PipelineHarness,
    build_holding,
)

NOTIONAL = discover_aggregates()["notional_aggregation"]


def read_market_values(redis):
    return [row["market_value_usd"] for row in json.loads(redis.get(NOTIONAL.key))["rows"]]


def delete_lake_row(settings, period):
    """Drop a row and update the checksum, as a faulty writer would."""
    [path] = (settings.ensure_directory("lake") / "holdings" / period).iterdir()
    pq.write_table(pq.ParquetFile(path).read().slice(1), path)
    lake = read_snapshot(settings)
    lake.manifest.checksums[str(path.relative_to(lake.root))] = compute_checksum(path)
    (lake.root / "manifest.json").write_bytes(msgspec.json.encode(lake.manifest))


def test_refresh_recomputes_only_changed_period(pipeline):
    pipeline.load_files(
        *(
            pipeline.write_filing(build_holding(1), on=period_end)
            for period_end in ("2024-12-31", "2025-03-31", "2025-06-30")
        )
    )
    assert "Computed 3 periods and reused 0" in pipeline.refresh_aggregate().detail
    assert pipeline.refresh_aggregate().status == "unchanged"
    pipeline.load_filing(build_holding(2), fund=2)
    assert "Computed 1 periods and reused 2" in pipeline.refresh_aggregate().detail


def test_refresh_ignores_already_amended_filing(pipeline):
    pipeline.load_filing(build_holding(1), form="NPORT-P/A")
    pipeline.refresh_aggregate()
    pipeline.load_filing(build_holding(2))
    assert pipeline.refresh_aggregate().status == "unchanged"


def test_refresh_recomputes_after_sql_change(pipeline, tmp_path, monkeypatch):
    for path in versions.get_module_path(NOTIONAL.compute).parent.glob("notional*"):
        shutil.copy(path, tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    aggregate_copy = importlib.import_module("notional").AGGREGATE
    pipeline.load_filing(build_holding(4))
    publishing.refresh_aggregate(aggregate_copy, pipeline.settings)

    sql_path = tmp_path / "notional_by_filing.sql"
    sql_path.write_text(
        sql_path.read_text().replace("total(notional_usd)", "total(2 * notional_usd)")
    )
    versions.compute_code_version.cache_clear()
    assert (
        publishing.refresh_aggregate(aggregate_copy, pipeline.settings).payload.rows[0][
            "gross_notional_usd"
        ]
        == 8
    )


@pytest.mark.parametrize("corruption", ["flushall", "overwrite"])
def test_refresh_restores_flushed_or_overwritten_key(pipeline, redis, corruption):
    pipeline.load_filing(build_holding(4))
    pipeline.refresh_aggregate()
    redis.flushall() if corruption == "flushall" else redis.set(NOTIONAL.key, "{}")
    assert pipeline.refresh_aggregate().status == "published"
    assert read_market_values(redis) == [4]


@pytest.mark.parametrize("name", FILING_AGGREGATES)
def test_refresh_retains_last_valid_value_when_reconciliation_fails(pipeline, redis, name):
    municipal = {"asset": "DBT", "issuerCat": "MUN"}
    pipeline.load_filing(build_holding(4, **municipal), on="2024-12-31")
    pipeline.refresh_aggregate(name)
    valid_value = redis.get(discover_aggregates()[name].key)
    pipeline.load_filing(build_holding(10, **municipal), build_holding(20, **municipal))
    delete_lake_row(pipeline.settings, "2025-03-31")

    result = pipeline.refresh_aggregate(name)
    assert result.status == "failed"
    assert "market_value_usd is 20 but the source has 30 (off by -10)" in result.detail
    assert redis.get(discover_aggregates()[name].key) == valid_value


@pytest.mark.parametrize(
    ("corrupt_rows", "expected_message"),
    [
        (lambda rows: [rows[0] | {"gross_notional_usd": math.nan}], "gross_notional_usd is nan"),
        (lambda rows: [rows[0] | {"funds": "1"}], "not of the kind 'count'"),
        (lambda rows: [rows[0] | {"asset_label": None}], "asset_label is empty"),
        (lambda rows: [rows[0] | {"surplus": 1}], "its columns are"),
        (lambda rows: rows * 2, "2 rows share the key"),
    ],
)
def test_refresh_rejects_result_that_violates_schema(
    pipeline, redis, corrupt_rows, expected_message
):
    def compute(workspace):
        result = NOTIONAL.compute(workspace)
        return result | {"rows": corrupt_rows(result["rows"])}

    compute.__module__ = NOTIONAL.compute.__module__
    pipeline.load_filing(build_holding(4))
    result = publishing.refresh_aggregate(
        dataclasses.replace(NOTIONAL, compute=compute), pipeline.settings
    )
    assert expected_message in result.differences["matches_schema"][0]
    assert not redis.exists(NOTIONAL.key)


def test_publish_rejects_older_revision(pipeline, redis):
    pipeline.load_filing(build_holding(1))
    stale_result = publishing.prepare_aggregate(
        NOTIONAL, read_snapshot(pipeline.settings), pipeline.settings, redis
    )
    pipeline.load_filing(build_holding(2), fund=2)
    pipeline.refresh_aggregate()
    assert (
        publishing.publish_aggregate(stale_result, pipeline.settings, redis).status == "superseded"
    )
    assert read_market_values(redis) == [3]


def test_publish_rejects_stale_result_after_last_file_is_unloaded(pipeline, redis):
    path = pipeline.load_filing(build_holding(1))
    stale_result = pipeline.refresh_aggregate()
    loader.unload_sources(path.name, pipeline.settings)
    assert pipeline.refresh_aggregate().status == "no input"
    assert (
        publishing.publish_aggregate(stale_result, pipeline.settings, redis).status == "superseded"
    )
    assert redis.keys("pre_agg:*") == []


def test_refresh_publishes_from_rebuilt_lake(pipeline, redis):
    for fund in range(3):
        pipeline.load_filing(build_holding(1), fund=fund)
    pipeline.refresh_aggregate()
    shutil.rmtree(pipeline.settings.ensure_directory("lake"))
    pipeline.load_filing(build_holding(9), fund=3)
    loader.reconcile_lake(pipeline.settings)
    pipeline.refresh_aggregate()
    assert read_market_values(redis) == [12]


def test_refresh_of_empty_data_directory_preserves_shared_redis_keys(tmp_path, redis_url):
    populated, empty = (
        PipelineHarness(
            Settings(data_dir=tmp_path / name, redis_url=SecretValue(redis_url)), tmp_path / "files"
        )
        for name in ("full", "empty")
    )
    populated.load_filing(build_holding(4))
    populated.refresh_aggregate()
    assert "hermes-pipelines load" in empty.refresh_aggregate().detail
    assert read_market_values(connect_redis(populated.settings)) == [4]
