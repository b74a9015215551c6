"""Test that lost or damaged files never publish partial totals, and are rebuilt or reported."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from hermes_pipelines.analytics.projections.documents import refresh_documents
from hermes_pipelines.analytics.projections.graph import refresh_graph
from hermes_pipelines.defs.run_history import verify_run_history
from hermes_pipelines.errors import CheckFailedError, FatalError, InvalidDataError
from hermes_pipelines.ingest import READER_VERSION, batch_reader, loader
from hermes_pipelines.ingest.market import reader as market_reader
from hermes_pipelines.ingest.nport import xml as xml_reader
from hermes_pipelines.operations import approval
from hermes_pipelines.operations.monitoring.health import check_health
from hermes_pipelines.operations.state.job_record import open_job_record, read_job_record
from hermes_pipelines.query.hot.selection import select_hot_queries
from hermes_pipelines.review.inputs import collect_inputs
from hermes_pipelines.review.job_config import MARKET_BRIEFING
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.documents import open_document_store
from hermes_pipelines.stores.lake.manifest import LoadOptions, read_snapshot
from hermes_pipelines.stores.lake_integrity import get_mirror_marker_path
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests.pipeline_harness import build_holding

JOB_NAME = "notional_aggregation"
COMPANY_HEADINGS = "Name,Market Cap,Currency,Earnings,Country\n"


def flip_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


DAMAGE_FUNCTIONS = {
    "deleted": lambda path: path.unlink(),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:50]),
    "flipped": flip_byte,
}
parametrize_damage = pytest.mark.parametrize(
    "damage_file", DAMAGE_FUNCTIONS.values(), ids=DAMAGE_FUNCTIONS
)


@pytest.fixture
def filing_paths(pipeline):
    """Publish $42 from two filings in different periods, and return their paths."""
    paths = [
        pipeline.load_filing(build_holding(40)),
        pipeline.load_filing(build_holding(2), fund=2, on="2025-02-28"),
    ]
    pipeline.refresh_aggregate()
    return paths


def read_published_total(settings):
    with connect_redis(settings) as redis:
        rows = json.loads(redis.get(f"pre_agg:{JOB_NAME}"))["rows"]
    return sum(row["market_value_usd"] for row in rows)


def recompute_total(pipeline):
    with connect_redis(pipeline.settings) as redis:
        redis.flushall()
    return sum(pipeline.get_column("market_value_usd"))


def read_problems(settings):
    return " ".join(problem.text for problem in check_health(settings, []).problems)


def find_file(settings, pattern):
    return max(settings.data_dir.glob(pattern))


def reject_file(*_):
    raise InvalidDataError("line 3 is invalid")


def test_refresh_rejects_lake_that_lacks_raw_files(pipeline, settings, filing_paths):
    shutil.rmtree(settings.data_dir / "lake")
    pipeline.load_filing(build_holding(100), fund=3)
    for refresh in (lambda _: pipeline.refresh_aggregate(), refresh_documents, refresh_graph):
        with pytest.raises(CheckFailedError, match="The lake lacks raw/"):
            refresh(settings)
    assert read_published_total(settings) == 42
    assert "The lake lacks raw/" in read_problems(settings)
    loader.reconcile_lake(settings)
    assert (recompute_total(pipeline), read_problems(settings)) == (142, "")


@pytest.mark.extended
def test_refresh_command_keeps_totals_while_ingest_is_at_l1(pipeline, settings, filing_paths, cli):
    approval.set_autonomy_level(settings, "ingest", "L1")
    shutil.rmtree(settings.data_dir / "lake")
    pipeline.load_filing(build_holding(100), fund=3)
    assert (cli("refresh", JOB_NAME).exit_code, read_published_total(settings)) == (1, 42)
    approval.set_autonomy_level(settings, "ingest", "L3")
    assert (cli("refresh", JOB_NAME).exit_code, read_published_total(settings)) == (0, 142)


def test_refresh_rejects_lake_that_lacks_mirrored_months(pipeline, settings, filing_paths):
    get_mirror_marker_path(settings).touch()
    assert pipeline.refresh_aggregate().status == "unchanged"
    pipeline.settings = replace(settings, neo4j_source_query=pipeline.directory / "source.cypher")
    with pytest.raises(CheckFailedError, match="NEO4J_SOURCE_QUERY"):
        pipeline.refresh_aggregate()


@pytest.mark.parametrize(("remedy", "expected_total"), [("load", 42), ("unload", 2)])
def test_rebuild_rejects_modified_raw_file(
    pipeline, settings, filing_paths, cli, remedy, expected_total
):
    raw_path = find_file(settings, "raw/*/filing-0.xml")
    raw_path.write_text(raw_path.read_text().replace(">40<", ">1039<"))
    shutil.rmtree(settings.data_dir / "lake")
    loader.reconcile_lake(settings)
    expected_message = f"{raw_path} no longer matches its content hash"
    with pytest.raises(CheckFailedError, match=re.escape(expected_message)):
        pipeline.refresh_aggregate()
    assert expected_message in read_problems(settings)
    assert expected_message in cli("files").output
    assert read_published_total(settings) == 42

    argument = filing_paths[0] if remedy == "load" else raw_path.parent.name[:12]
    assert cli(remedy, argument).exit_code == 0
    assert (recompute_total(pipeline), read_problems(settings)) == (expected_total, "")


def test_rebuild_reports_filing_that_newer_reader_rejects(
    pipeline, settings, filing_paths, monkeypatch
):
    monkeypatch.setattr(loader, "READER_VERSION", READER_VERSION + 1)
    monkeypatch.setattr(xml_reader, "read_xml_filing", reject_file)
    loader.reconcile_lake(settings)
    assert recompute_total(pipeline) == 42
    assert "line 3 is invalid. Its earlier rows are still used" in read_problems(settings)

    shutil.rmtree(settings.data_dir / "lake")
    loader.reconcile_lake(settings)
    with pytest.raises(CheckFailedError, match=r"line 3 is invalid\. The lake lacks its rows"):
        pipeline.refresh_aggregate()
    assert read_published_total(settings) == 42


def test_upgrade_stops_publishing_from_rejected_market_file(
    pipeline, settings, filing_paths, monkeypatch
):
    path, misread_path = pipeline.directory / "companies.csv", pipeline.directory / "misread.csv"
    path.write_text(f"{COMPANY_HEADINGS}Birch KK,9000000000000,JPY,900000000000,Japan\n")
    misread_path.write_text(path.read_text().replace("JPY", "USD"))
    read_market_file = market_reader.read_market_file
    with monkeypatch.context() as patch:  # an older reader, which ignores the currency
        patch.setattr(batch_reader, "READER_VERSION", READER_VERSION - 1)
        patch.setattr(
            market_reader,
            "read_market_file",
            lambda _, options: read_market_file(misread_path, options),
        )
        pipeline.load_files(path)
    assert pipeline.refresh_aggregate("world_pe_aggregation").status == "published"

    loader.reconcile_lake(settings)
    with pytest.raises(CheckFailedError, match=r"companies\.csv.*JPY.*may be wrong"):
        pipeline.refresh_aggregate("world_pe_aggregation")
    assert "JPY" in read_problems(settings)
    assert recompute_total(pipeline) == 42
    assert loader.load_files([path], settings)[0].status == "refused"
    loader.unload_sources(path.name, settings)
    assert pipeline.refresh_aggregate("world_pe_aggregation").status == "no input"
    assert read_problems(settings) == ""


@parametrize_damage
def test_load_restores_raw_file_with_its_name_and_options(pipeline, settings, damage_file):
    path = pipeline.directory / "companies.csv"
    path.write_text(f"{COMPANY_HEADINGS}Alder Inc,3000,USD,100,United States\n")
    loader.load_files([path], settings, LoadOptions(unit="millions"))
    damage_file(find_file(settings, "raw/*/companies.csv"))
    path = path.rename(path.with_name("copy.csv"))
    assert pipeline.load_files(path)[0].status == "restored"
    assert pipeline.load_files(path)[0].status == "already loaded"
    shutil.rmtree(settings.data_dir / "lake")
    [report] = loader.reconcile_lake(settings)
    assert (report.source.name, report.source.options.unit) == ("companies.csv", "millions")


def test_status_reports_lost_raw_directory_until_reloaded(pipeline, settings, filing_paths):
    shutil.rmtree(settings.data_dir / "raw")
    assert "raw/ has lost filing-0.xml" in read_problems(settings)
    assert recompute_total(pipeline) == 42
    pipeline.load_files(*filing_paths)
    assert read_problems(settings) == ""


@parametrize_damage
@pytest.mark.parametrize("pattern", ["holdings/*/*", "filings/*/*", "market/*"])
def test_reconcile_lake_replaces_damaged_file(
    pipeline, settings, filing_paths, pattern, damage_file
):
    company_path = pipeline.directory / "companies.csv"
    company_path.write_text(f"{COMPANY_HEADINGS}Alder Inc,3000000000,USD,100000000,US\n")
    pipeline.load_files(company_path)
    pipeline.refresh_aggregate()
    damage_file(path := find_file(settings, f"lake/{pattern}"))
    for use_lake in (pipeline.refresh_aggregate, lambda: pipeline.load_filing(fund=3)):
        with pytest.raises(CheckFailedError, match=f"{path.name} is missing or damaged.*refresh"):
            use_lake()
    assert len(loader.reconcile_lake(settings)) == 1
    shutil.rmtree(settings.data_dir / "lake" / "partials")
    assert recompute_total(pipeline) == 42
    assert pipeline.refresh_aggregate("world_pe_aggregation").status == "published"


def test_reconcile_lake_replaces_corrupt_manifest(pipeline, settings, filing_paths):
    flip_byte(settings.data_dir / "lake" / "manifest.json")
    assert "manifest.json is corrupt" in read_problems(settings)
    loader.reconcile_lake(settings)
    assert recompute_total(pipeline) == 42


def test_publishers_wait_for_lost_lake(pipeline, settings, filing_paths):
    approval.set_autonomy_level(settings, "notional_aggregation", "L2")
    pipeline.load_filing(build_holding(8), fund=9)
    assert pipeline.refresh_aggregate().status == "held"
    shutil.rmtree(settings.data_dir / "lake")
    with pytest.raises(CheckFailedError, match="The lake lacks"):
        approval.approve_output(settings, "notional_aggregation")
    with pytest.raises(CheckFailedError, match="The lake lacks"):
        select_hot_queries(settings)
    with connect_redis(settings) as redis, pytest.raises(CheckFailedError, match="The lake lacks"):
        collect_inputs(MARKET_BRIEFING, settings, redis, None)
    loader.reconcile_lake(settings)
    approval.approve_output(settings, "notional_aggregation")
    assert read_published_total(settings) == 50


def test_reconcile_lake_records_source_lost_from_lake_and_raw(pipeline, settings, filing_paths):
    shutil.rmtree(find_file(settings, "raw/*/filing-0.xml").parent)
    find_file(settings, "lake/holdings/2025-03-31/*").unlink()
    loader.reconcile_lake(settings)
    revision = read_snapshot(settings).revision
    with pytest.raises(CheckFailedError, match=r"filing-0\.xml.*raw file is missing"):
        pipeline.refresh_aggregate()
    loader.reconcile_lake(settings)
    assert read_snapshot(settings).revision == revision
    pipeline.load_files(filing_paths[0])
    assert recompute_total(pipeline) == 42


@parametrize_damage
def test_refresh_recomputes_damaged_partition(pipeline, settings, filing_paths, damage_file):
    for view in ("notional_by_filing", "quarter_view"):
        damage_file(find_file(settings, f"lake/partials/{view}/*.parquet"))
    with connect_redis(settings) as redis:
        redis.flushall()
    assert "Computed 1 periods" in pipeline.refresh_aggregate().detail
    assert read_published_total(settings) == 42


@parametrize_damage
def test_refresh_documents_rebuilds_damaged_store(settings, filing_paths, damage_file):
    refresh_documents(settings)
    damage_file(find_file(settings, "documents/*.sqlite"))
    assert [refresh_documents(settings).status for _ in range(2)] == ["published", "unchanged"]
    with open_document_store(settings) as store:
        assert store.get_document("fund:S000000001")["market_value_usd"] == 40


@pytest.mark.parametrize(
    ("pattern", "content"),
    [("*.incr.aof", b"garbage\n"), ("*.incr.aof", None), ("*.manifest", b"garbage\n")],
)
def test_embedded_redis_quarantines_damaged_log(pipeline, settings, filing_paths, pattern, content):
    embedded_redis.stop_server(settings.data_dir / "redis")
    path = find_file(settings, f"redis/appendonlydir/{pattern}")
    if content:
        path.write_bytes(content + path.read_bytes())
    else:
        path.unlink()
    assert pipeline.refresh_aggregate().status == "published"
    assert read_published_total(settings) == 42
    [quarantine_directory] = embedded_redis.list_damaged_logs(settings.data_dir / "redis")
    assert f"Delete {quarantine_directory}" in read_problems(settings)


def test_verify_run_history_names_damaged_file(settings):
    path = settings.ensure_directory("dagster", "history") / "runs.db"
    path.touch()
    verify_run_history(settings)
    path.write_bytes(b"garbage" * 1000)
    with pytest.raises(FatalError, match=re.escape(f"{path} is damaged")):
        verify_run_history(settings)


@pytest.mark.extended
def test_refresh_command_names_repair_of_damaged_run_history(settings, filing_paths):
    def run_refresh():
        command = [sys.executable, "-m", "hermes_pipelines", "refresh", JOB_NAME]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert run_refresh().returncode == 0
    directory = settings.data_dir / "dagster" / "history"
    path = max(directory.glob("*.db"), key=lambda path: path.stat().st_size)
    for log_path in directory.glob(f"{path.name}-*"):
        log_path.unlink()
    path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 8192)
    error_output = run_refresh().stderr
    assert f"{path} is damaged" in error_output and f"rm -r {directory}" in error_output
    assert "Traceback" not in error_output
    shutil.rmtree(directory)
    assert run_refresh().returncode == 0


def delete_job_state(settings):
    for name in ("reports", "state"):
        shutil.rmtree(settings.data_dir / name)


@pytest.mark.parametrize(
    ("level", "expected_status"), [("L1", "reported"), ("L2", "held"), ("L3", "published")]
)
def test_level_survives_loss_of_job_state(pipeline, settings, level, expected_status):
    pipeline.load_filing(build_holding(1))
    approval.set_autonomy_level(settings, JOB_NAME, "L2")
    approval.set_autonomy_level(settings, JOB_NAME, level)
    delete_job_state(settings)
    assert pipeline.refresh_aggregate().status == expected_status


def test_edited_level_and_pause_survive_loss_of_job_state(settings):
    with open_job_record(settings, JOB_NAME) as record:
        path = record.state_path
    path.write_text(path.read_text().replace("L3", "L2").replace("idle", "paused"))
    read_job_record(settings, JOB_NAME)
    delete_job_state(settings)
    state = read_job_record(settings, JOB_NAME).state
    assert (state.level, state.status) == ("L2", "paused")
