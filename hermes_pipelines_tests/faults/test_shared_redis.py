"""Test two data directories on one Redis database, evicted records, and Redis Cluster."""

import json
import shutil

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from redis import Redis

from hermes_pipelines import cli
from hermes_pipelines.analytics.projections.documents import refresh_documents
from hermes_pipelines.client import Client
from hermes_pipelines.errors import FatalError
from hermes_pipelines.ingest import loader
from hermes_pipelines.operations import approval
from hermes_pipelines.operations.monitoring.maintenance import run_maintenance
from hermes_pipelines.operations.monitoring.redis_health import check_redis_health
from hermes_pipelines.settings import SecretValue, Settings
from hermes_pipelines_tests.pipeline_harness import PipelineHarness, build_holding
from hermes_pipelines_tests.server.server_process import start_server
from hermes_pipelines_tests.server.test_process import capture_startup_error
from hermes_pipelines_tests.servers import run_redis_server, wait_until

KEY = "pre_agg:notional_aggregation"


@pytest.fixture
def redis(redis_url):
    with Redis.from_url(redis_url) as client:
        yield client


@pytest.fixture
def create_pipeline(tmp_path, redis_url):
    def create_pipeline(name, value=None):
        settings = Settings(data_dir=tmp_path / name, redis_url=SecretValue(redis_url))
        pipeline = PipelineHarness(settings, tmp_path / f"{name}-files")
        if value:
            pipeline.load_filing(build_holding(value))
        return pipeline

    return create_pipeline


@pytest.fixture
def owner(create_pipeline):
    pipeline = create_pipeline("production", 24)
    pipeline.refresh_aggregate()
    return pipeline


def read_published_total(redis):
    return sum(row["market_value_usd"] for row in json.loads(redis.get(KEY))["rows"])


def run_claim(settings):
    environment = {
        "HERMES_DATA_DIR": str(settings.data_dir),
        "REDIS_URL": settings.redis_url.reveal(),
    }
    return CliRunner().invoke(cli.main, ["claim"], env=environment, catch_exceptions=False).output


def query_fund_value(settings):
    with Client(settings) as client:
        result = client.query("fund:S000000001", source="couchbase", method="get")
    assert result.ok, result.error
    return result.data["market_value_usd"], result.cached


def test_refresh_from_second_directory_is_rejected_and_changes_no_key(
    owner, create_pipeline, redis
):
    refresh_documents(owner.settings)
    other = create_pipeline("other", 1)
    expected_values = {key: redis.dump(key) for key in redis.scan_iter()}
    expected_message = r"owned by the data directory \S+production .*hermes-pipelines claim"
    with pytest.raises(FatalError, match=expected_message):
        other.refresh_aggregate()
    with pytest.raises(FatalError, match=expected_message):
        refresh_documents(other.settings)
    assert refresh_documents(create_pipeline("empty").settings).status == "no input"
    approval.set_autonomy_level(other.settings, "notional_aggregation", "L2")
    assert other.refresh_aggregate().status == "held"
    with pytest.raises(FatalError, match=expected_message):
        approval.approve_output(other.settings, "notional_aggregation")
    assert {key: redis.dump(key) for key in expected_values} == expected_values


def test_claim_transfers_ownership(owner, create_pipeline, redis):
    other = create_pipeline("other", 1)
    assert f"previous owner was the data directory {owner.settings.data_dir}" in run_claim(
        other.settings
    )
    other.refresh_aggregate()
    with pytest.raises(FatalError, match="owned by"):
        owner.refresh_aggregate()
    assert read_published_total(redis) == 1


def test_refresh_from_restored_raw_directory_needs_no_claim(owner, create_pipeline, redis):
    restored = create_pipeline("restored")
    shutil.copytree(owner.settings.data_dir / "raw", restored.settings.ensure_directory() / "raw")
    loader.reconcile_lake(restored.settings)
    restored.load_filing(build_holding(6), fund=2)
    restored.refresh_aggregate()
    assert read_published_total(redis) == 30


def test_refresh_claims_database_published_by_release_without_owner(owner, create_pipeline, redis):
    redis.delete("hermes:owner")
    (owner.settings.data_dir / "raw" / ".directory-id").unlink()
    (owner.settings.data_dir / "raw" / ".redis-claim").unlink()
    manifest_path = owner.settings.data_dir / "lake" / "manifest.json"
    manifest = json.loads(manifest_path.read_text())
    del manifest["commit_times"]
    manifest_path.write_text(json.dumps(manifest))
    assert owner.refresh_aggregate().status == "unchanged"
    with pytest.raises(FatalError, match="owned by"):
        create_pipeline("other", 1).refresh_aggregate()


def test_refresh_from_second_directory_is_rejected_after_eviction(owner, create_pipeline, redis):
    redis.delete(*redis.keys("hermes:*"))
    with pytest.raises(FatalError, match=r"published by another data directory.*claim"):
        create_pipeline("other", 1).refresh_aggregate()
    assert read_published_total(redis) == 24
    assert owner.refresh_aggregate().status == "published"


def test_run_maintenance_restores_claim_after_flush(owner, create_pipeline, redis):
    other = create_pipeline("other", 1)
    redis.flushall()
    assert run_maintenance(other.settings, [], []) == run_maintenance(owner.settings, [], []) == []
    with pytest.raises(FatalError, match=r"owned by the data directory \S+production"):
        other.refresh_aggregate()


def test_former_owner_reports_takeover_and_does_not_reclaim(owner, create_pipeline, redis):
    redis.flushall()
    create_pipeline("other", 1).refresh_aggregate()
    assert "other on " in check_redis_health(owner.settings, []).error_message
    redis.delete("hermes:owner")
    run_maintenance(owner.settings, [], [])
    with pytest.raises(FatalError, match="published by another data directory"):
        owner.refresh_aggregate()
    assert read_published_total(redis) == 1


@pytest.mark.parametrize("level", ["L2", "L3"])
def test_refresh_withdraws_key_after_eviction_of_records(owner, redis, level):
    redis.delete(*redis.keys("hermes:*"))
    approval.set_autonomy_level(owner.settings, "notional_aggregation", level)
    loader.unload_sources("filing-0.xml", owner.settings)
    owner.refresh_aggregate()
    if level == "L2":
        assert redis.exists(KEY)
        approval.approve_output(owner.settings, "notional_aggregation")
    assert not redis.exists(KEY)


@pytest.mark.extended
def test_query_shares_results_with_readers_but_not_with_second_directory(
    owner, create_pipeline, redis, redis_url
):
    other, reader = create_pipeline("other", 1), create_pipeline("reader")
    refresh_documents(owner.settings)
    refresh_documents(replace(other.settings, redis_url=None))
    with start_server(owner.settings, REDIS_URL=redis_url):
        assert query_fund_value(other.settings) == (1, False)
        assert query_fund_value(reader.settings) == (24, False)
    assert query_fund_value(reader.settings) == query_fund_value(owner.settings) == (24, True)
    assert query_fund_value(other.settings) == (1, False)
    assert "owned by" in capture_startup_error(other.settings, "--port", "0", REDIS_URL=redis_url)

    run_claim(other.settings)
    assert query_fund_value(other.settings) == (1, False)
    assert query_fund_value(reader.settings) == (1, True)

    redis.flushall()
    assert query_fund_value(other.settings) == (1, False)
    assert query_fund_value(owner.settings) == (24, False)


def test_refresh_and_health_check_reject_redis_cluster(tmp_path):
    cluster_directory = tmp_path / "cluster"
    cluster_directory.mkdir()
    with run_redis_server(cluster_directory, is_cluster=True) as url, Redis.from_url(url) as redis:
        redis.execute_command("CLUSTER", "ADDSLOTS", *range(16384))
        wait_until(lambda: b"cluster_state:ok" in redis.execute_command("CLUSTER", "INFO"))
        settings = Settings(data_dir=tmp_path / "data", redis_url=SecretValue(url))
        pipeline = PipelineHarness(settings, tmp_path / "files")
        pipeline.load_filing(build_holding(3))
        with pytest.raises(FatalError, match="Redis Cluster"):
            pipeline.refresh_aggregate()
        assert "Redis Cluster" in check_redis_health(settings, []).error_message
