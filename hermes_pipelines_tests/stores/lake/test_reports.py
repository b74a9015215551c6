"""Test fund identity, parts, ties, stated totals, compaction and upgrades through the loader."""

import random
import shutil
import tarfile
from pathlib import Path

import pytest

from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.ingest import loader
from hermes_pipelines.stores.lake import commit
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines.stores.lake.supersession import describe_filing_relations
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.ingest.nport.builders import LEI
from hermes_pipelines_tests.pipeline_harness import build_holding

CIK, SERIES_ID = "0000036405", "S000000001"
CIK_ONLY, LEI_ONLY = {"seriesId": None, "seriesLei": None}, {"seriesId": None}
EARLIER, RENAMED = {"on": "2024-12-31"}, {"seriesName": "Other Fund"}


def query_lake(pipeline, query):
    with Workspace(read_snapshot(pipeline.settings), Path(__file__)) as workspace:
        return workspace.db.execute(query).fetchall()


def write_loans(pipeline, loan_ids, value=100, **options):
    loans = (
        build_holding(value, cusip="N/A", identifiers=f'<other value="L{loan_id}"/>')
        for loan_id in loan_ids
    )
    path = pipeline.write_filing(*loans, net_assets=600, **options)
    path.write_text(
        path.read_text().replace("<netAssets>", "<totAssets>600</totAssets><netAssets>")
    )
    return path


@pytest.mark.parametrize(
    ("first", "second", "expected_id"),
    [
        (CIK_ONLY | EARLIER, LEI_ONLY, LEI),
        (CIK_ONLY | EARLIER | RENAMED, CIK_ONLY, CIK),
        (LEI_ONLY | EARLIER | RENAMED, {}, SERIES_ID),
        (CIK_ONLY | RENAMED, CIK_ONLY, None),
        (LEI_ONLY | RENAMED, LEI_ONLY, None),
        (CIK_ONLY | EARLIER | RENAMED, {}, None),
    ],
)
def test_load_resolves_one_fund_or_two(pipeline, first, second, expected_id):
    pipeline.load_filing(build_holding(1), **first)
    pipeline.load_filing(build_holding(2), **second)
    [(first_id,), (second_id,)] = query_lake(pipeline, "SELECT fund_id FROM filings")
    assert first_id == second_id == expected_id if expected_id else first_id != second_id


def test_period_fingerprint_follows_identity_from_another_period(pipeline):
    def get_fingerprint():
        lake = read_snapshot(pipeline.settings)
        return lake.manifest.periods[lake.periods[0]].fingerprint

    pipeline.load_filing(build_holding(1), **CIK_ONLY, **EARLIER)
    initial_fingerprint = get_fingerprint()
    path = pipeline.load_filing(build_holding(2))
    assert get_fingerprint() != initial_fingerprint
    loader.unload_sources(path.name, pipeline.settings)
    assert get_fingerprint() == initial_fingerprint


@pytest.mark.parametrize("seed", range(2))
def test_load_adds_up_amended_parts_in_any_order(pipeline, seed):
    paths = [write_loans(pipeline, loan_ids) for loan_ids in ("12", "34", "56")]
    paths.append(write_loans(pipeline, "34", value=90, form="NPORT-P/A"))
    random.Random(seed).shuffle(paths)
    for path in paths:
        pipeline.load_files(path)
    [expected] = oracle.select_effective_filings(oracle.read_filings(paths))
    assert sum(position.value for position in expected.positions) == 580
    assert query_lake(
        pipeline,
        "SELECT positions,"
        " (SELECT sum(value_usd) FROM holdings h WHERE h.filing_key = f.filing_key),"
        " (SELECT sum(value_usd) FROM control_totals c WHERE c.filing_key = f.filing_key),"
        " (SELECT count(source_name) FROM filing_parts) FROM filings f",
    ) == [(6, 580, 580, 3)]
    lake = read_snapshot(pipeline.settings)
    labels = [line.split(":")[0] for [line] in describe_filing_relations(lake).values()]
    assert (sorted(labels), lake.list_discrepancies()) == (["part"] * 3 + ["superseded"], [])


def test_load_replaces_part_that_several_amendments_restate(pipeline):
    originals = [write_loans(pipeline, ids, 600 / 9) for ids in ("123", "456789")]
    amendments = [write_loans(pipeline, ids, 60, form="NPORT-P/A") for ids in ("145", "267", "389")]
    pipeline.load_files(*originals, *amendments)
    assert query_lake(pipeline, "SELECT count(*), sum(value_usd) FROM holdings") == [(9, 540)]
    [expected] = oracle.select_effective_filings(oracle.read_filings(originals + amendments))
    assert len(expected.positions) == 9


def test_load_refuses_tie_until_replaced(pipeline):
    first, second = write_loans(pipeline, "123456"), write_loans(pipeline, "123456", value=99)
    reports = loader.load_files([first, second], pipeline.settings)
    assert [report.status for report in reports] == ["loaded", "refused"]
    assert first.name in reports[1].reason
    [report] = loader.load_files([second], pipeline.settings, replace_tied=True)
    assert [source.name for source in report.replaced] == [first.name]
    assert query_lake(pipeline, "SELECT sum(value_usd) FROM holdings") == [(594,)]

    raw_directory = pipeline.settings.ensure_directory("raw")
    shutil.move(raw_directory / "unloaded" / report.replaced[0].id, raw_directory)
    loader.reconcile_lake(pipeline.settings)
    [tie] = read_snapshot(pipeline.settings).list_ties()
    assert tie.source_ids[0] > tie.source_ids[1]


@pytest.mark.parametrize(("loan_ids", "value"), [("12", 100), ("123456", 100_000)])
def test_load_reports_positions_far_from_stated_assets(pipeline, loan_ids, value):
    pipeline.load_files(write_loans(pipeline, loan_ids, value))
    [warning] = read_snapshot(pipeline.settings).list_discrepancies()
    assert f"${len(loan_ids) * value:,}" in warning.message


def test_load_reports_no_discrepancy_for_real_filings(pipeline, shared_data):
    pipeline.load_files(shared_data / "nport")
    assert read_snapshot(pipeline.settings).list_discrepancies() == []


def test_load_compacts_segments_and_deletes_retired_files(pipeline):
    for fund in range(1, 8):
        pipeline.load_filing(build_holding(2**fund), fund=fund)
    assert len(list(pipeline.settings.ensure_directory("lake").rglob("*.parquet"))) <= 3
    assert query_lake(pipeline, "SELECT sum(value_usd) FROM holdings") == [(254,)]


def test_reconcile_lake_upgrades_format_1_in_one_revision(pipeline, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    settings = pipeline.settings
    with tarfile.open(Path(__file__).parents[2] / "releases/0.1.0.tar.xz") as archive:
        archive.extractall(settings.ensure_directory(), filter="data")
    query = "SELECT count(*), sum(value_usd::DECIMAL(20, 2)) FROM holdings"
    expected_totals, revision = query_lake(pipeline, query), read_snapshot(settings).revision
    missing, corrupt, *_ = (
        path for path in settings.data_dir.glob("raw/*/*.*") if path.suffix != ".csv"
    )
    shutil.rmtree(missing.parent)
    corrupt.write_text("truncated")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(commit, "write_atomically", raise_interrupt)
        loader.reconcile_lake(settings)
    assert query_lake(pipeline, query) == expected_totals

    loader.reconcile_lake(settings)
    lake = read_snapshot(settings)
    old_ids = {id_ for id_, source in lake.manifest.sources.items() if source.format_version == 1}
    assert (lake.revision, old_ids) == (revision + 1, {missing.parent.name, corrupt.parent.name})
    assert query_lake(pipeline, query) == expected_totals
    assert [report.name for report in loader.reconcile_lake(settings)] == [corrupt.name]
    assert read_snapshot(settings).revision == lake.revision
