"""Check that no stored field, and no unfinished work, of a release is lost."""

import json
import tarfile
from pathlib import Path

import msgspec
import pytest

from hermes_pipelines.analytics.projections.graph import refresh_graph
from hermes_pipelines.client import Client
from hermes_pipelines.errors import NotPublished
from hermes_pipelines.operations import approval
from hermes_pipelines.operations.notifier.outbox import NotificationOutbox
from hermes_pipelines.operations.state.job_record import read_job_record
from hermes_pipelines.operations.triggers import TriggerQueue
from hermes_pipelines.query.hot import statistics
from hermes_pipelines.stores import published
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.cli_processes import start_cli_process
from hermes_pipelines_tests.releases import formats, make_pending
from hermes_pipelines_tests.releases.make import CYPHER
from hermes_pipelines_tests.servers import find_free_port, wait_until

RELEASES = Path(__file__).parent


@pytest.fixture(params=sorted(RELEASES.glob("*-pending.tar.xz")), ids=lambda path: path.name)
def restored_settings(request, settings):
    with tarfile.open(request.param) as archive:
        archive.extractall(settings.ensure_directory(), filter="data")
    return settings


def flatten_json(value, path=()):
    if isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        return {leaf for key, child in children for leaf in flatten_json(child, (*path, key))}
    return {(path, value)}


@pytest.mark.parametrize("path", sorted(RELEASES.glob("*.fields.json")), ids=lambda path: path.name)
def test_stored_types_keep_every_released_field(path):
    assert set(json.loads(path.read_text())) - set(formats.list_stored_fields()) == set()


def test_stored_files_round_trip_without_loss(restored_settings):
    for pattern, stored_type in formats.FILE_TYPES.items():
        paths = list(restored_settings.data_dir.glob(pattern))
        assert paths, pattern
        for path in paths:
            encoded = msgspec.json.encode(msgspec.json.decode(path.read_bytes(), type=stored_type))
            stored = flatten_json(json.loads(path.read_bytes()))
            assert stored - flatten_json(json.loads(encoded)) == set(), path


def test_job_state_keeps_demotion_and_load_options(restored_settings):
    assert read_job_record(restored_settings, make_pending.DEMOTED_JOB).state.level == "L1"
    assert approval.resume_job(restored_settings, make_pending.DEMOTED_JOB) == "L3"
    [source] = read_snapshot(restored_settings).list_sources("companies")
    assert (source.options.unit, source.options.country) == ("billions", "US")


def test_outbox_keeps_unsent_notifications(restored_settings):
    file_count = len(list(restored_settings.data_dir.glob("notifications/outbox/*.json")))
    messages = NotificationOutbox(restored_settings).list_pending()
    assert len(messages) == file_count
    assert any(make_pending.DEMOTION_CAUSE in message.text for message in messages)


def test_approve_publishes_restored_briefing(restored_settings):
    with Client(restored_settings) as client:
        with pytest.raises(NotPublished):
            client.aggregate(make_pending.PENDING_JOB)
        output = approval.approve_output(restored_settings, make_pending.PENDING_JOB)
        assert client.aggregate(make_pending.PENDING_JOB).data_version == output.version
    assert (restored_settings.data_dir / "reports/market_briefing/briefing.html").exists()


def test_redis_keeps_triggers_statistics_and_publication_records(restored_settings, redis):
    queue = TriggerQueue(redis, restored_settings.agg_agent_inbox)
    assert [entry.message for entry in queue.claim_triggers()] == [b"notional_aggregation"]
    assert queue.get_newest_dead_letter().message == "misspelt_job"
    [candidate] = statistics.read_candidates(redis)
    task = candidate.build_task()
    assert (candidate.name, task.query, task.limit) == ("filings", CYPHER, 5)
    version = json.loads(redis.get("pre_agg:asset_holdings_trend"))["data_version"]
    assert published.read_intact_values(redis, "asset_holdings_trend", version)


def test_agent_answers_restored_queued_task(restored_settings, redis, tmp_path):
    assert refresh_graph(restored_settings).status == "published"
    with start_cli_process(tmp_path / "serve.log", "serve", "--port", find_free_port()):
        reply = wait_until(lambda: redis.lpop(make_pending.QUEUED_TASK["outbox"]))
    assert json.loads(reply)["data"] == [{"filings": 1}]
