"""Test fetching as part of a Dagster run."""

import json
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from hermes_pipelines.defs import tags
from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines.ingest.fetch import fetch_schedule, http_client
from hermes_pipelines.reference.indices import INDICES_BY_NAME
from hermes_pipelines_tests.ingest.fetch.fake_server import FakeFetchResponse

SCHEDULED_RUN_TAGS = tags.build_daemon_run_tags("cycle")


@pytest.fixture(scope="module")
def asset_job():
    return build_definitions().resolve_implicit_global_asset_job_def()


@pytest.fixture
def materialize_closes(asset_job, redis, monkeypatch):
    """Provide a function that runs the job with given tags and returns the published closes."""
    monkeypatch.setenv("HERMES_FETCH", "wilshire")

    def run_job(run_tags):
        selection = [dg.AssetKey("index_closes"), dg.AssetKey("wilshire_aggregation")]
        assert asset_job.execute_in_process(asset_selection=selection, tags=run_tags).success
        rows = json.loads(redis.get("analytics:world_indices"))
        return {row["index"]: row["close"] for row in rows}

    return run_job


def test_schedule_skips_fetch_but_not_loaded_files_or_manual_runs(
    materialize_closes, server, pipeline
):
    server.set_chart("^W5000", {"2025-11-25": 101.0}, "2025-11-25 17:00")
    assert materialize_closes(SCHEDULED_RUN_TAGS) == {"Wilshire 5000": 101}

    now = datetime.now(UTC)
    current_record = fetch_schedule.FetchRecord(now, latest_close_date=now.date() + timedelta(1))
    fetch_schedule.save_fetch_record(
        INDICES_BY_NAME["Wilshire 5000"], current_record, pipeline.settings
    )
    server.set_chart("^W5000", {"2025-11-26": 102.0}, "2025-11-26 17:00")
    (pipeline.directory / "dax.csv").write_text("Date,Close\n2025-11-26,200\n")
    pipeline.load_files(pipeline.directory / "dax.csv")
    assert materialize_closes(SCHEDULED_RUN_TAGS) == {"Wilshire 5000": 101, "DAX": 200}
    assert materialize_closes({}) == {"Wilshire 5000": 102, "DAX": 200}


def test_run_succeeds_during_fetch_outage(materialize_closes, server, pipeline):
    server.injected_failures = [FakeFetchResponse(503)] * http_client.MAX_ATTEMPTS
    (pipeline.directory / "dax.csv").write_text("Date,Close\n2025-11-26,200\n")
    pipeline.load_files(pipeline.directory / "dax.csv")
    assert materialize_closes(SCHEDULED_RUN_TAGS) == {"DAX": 200}
    assert len(server.requests) == http_client.MAX_ATTEMPTS
