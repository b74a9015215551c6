"""Check that the data directory of each release opens without loss."""

import json
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from hermes_pipelines import cli
from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.client import Client
from hermes_pipelines.operations import approval
from hermes_pipelines.operations.state.job_record import read_job_record
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.pipeline_harness import FILING_AGGREGATES, assert_rows_match
from hermes_pipelines_tests.releases import make

ARCHIVES = sorted(Path(__file__).parent.glob("*[0-9].tar.xz"))
COLUMNS_ADDED_LATER = {"municipal_debt_summary": ("positions_without_notional",)}
"""Columns that the archived payloads lack until they are recomputed."""


def drop_columns(rows, column_names):
    return [{name: row[name] for name in row.keys() - set(column_names)} for row in rows]


def test_archives_include_current_release():
    assert f"{make.version('hermes-pipelines')}.tar.xz" in [path.name for path in ARCHIVES]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_show_prints_payloads_of_released_directory(archive, settings):
    with tarfile.open(archive) as stored:
        stored.extractall(settings.ensure_directory(), filter="data")
    for name in discover_aggregates():
        for options in ([], ["--csv"]):
            result = CliRunner().invoke(cli.main, ["show", name, *options], catch_exceptions=False)
            assert result.exit_code == 0 or "Nothing is published" in result.output, result.output


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_released_directory_opens_without_loss(archive, pipeline):
    settings = pipeline.settings
    with tarfile.open(archive) as stored:
        stored.extractall(settings.ensure_directory(), filter="data")
    raw_files = [path for path in settings.data_dir.glob("raw/*/*") if path.is_file()]
    filings = [path for path in raw_files if path.suffix in (".zip", ".xml", ".txt")]
    expected_now = oracle.compute_aggregates(filings)
    expected_before = oracle.compute_aggregates(
        [path for path in filings if path.name != make.LATE_FILE]
    )

    assert len(read_snapshot(settings).manifest.sources) == len(raw_files)
    assert len(list(settings.data_dir.glob("raw/unloaded/*"))) == 1
    record = read_job_record(settings, make.PENDING_JOB)
    assert (record.state.level, record.job_status.success_count) == ("L2", 2)
    assert make.LESSON in record.state_path.read_text()

    with Client(settings) as client:
        assert client.redis.lrange(settings.agg_agent_inbox, 0, -1) == [b"notional_aggregation"]
        assert "sample" in json.loads(client.raw("market_briefing")[0])["markdown"].lower()
        assert_rows_match(
            client.aggregate(make.PENDING_JOB).rows, expected_before[make.PENDING_JOB]
        )
        approval.approve_output(settings, make.PENDING_JOB)
        for name in FILING_AGGREGATES:
            expected_rows = drop_columns(expected_now[name], COLUMNS_ADDED_LATER.get(name, ()))
            assert_rows_match(client.aggregate(name).rows, expected_rows)
        assert client.ask(make.QUESTION).data == client.aggregate("filings").rows
        assert "refresh holdings_graph" in client.ask("How many funds are there?").error

        client.redis.flushall()
        for name in set(FILING_AGGREGATES) - {make.PENDING_JOB}:  # and again, from the stored lake
            assert_rows_match(pipeline.get_rows(name), expected_now[name])
