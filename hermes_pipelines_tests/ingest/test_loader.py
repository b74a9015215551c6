import os
import shutil
import sys

import pytest

from hermes_pipelines.errors import CheckFailedError, InvalidDataError
from hermes_pipelines.ingest import batch_reader, discovery, loader
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.stores.lake import commit
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.ingest.nport.builders import (
    FIRST_ACCESSION,
    SECOND_ACCESSION,
    DataSetBuilder,
)
from hermes_pipelines_tests.pipeline_harness import build_holding


def get_statuses(reports):
    return [report.status for report in reports]


def list_raw_file_names(pipeline, directory="raw"):
    return [path.name for path in (pipeline.settings.data_dir / directory).glob("[0-9a-f]*/*")]


def test_load_replaces_filing_with_amendment_until_unloaded(pipeline):
    amendment = pipeline.load_filing(build_holding(5, "DBT"), form="NPORT-P/A")
    pipeline.load_filing(build_holding(1), build_holding(2))
    assert pipeline.get_column("asset_type") == ["DBT"]
    loader.unload_sources(amendment.name, pipeline.settings)
    assert pipeline.get_column("market_value_usd") == [3]
    assert list_raw_file_names(pipeline, "raw/unloaded") == [amendment.name]


def test_load_deduplicates_by_content(pipeline):
    path = pipeline.write_filing(build_holding(1))
    copy = shutil.copy(path, path.with_name("z.xml"))
    assert get_statuses(pipeline.load_files(path, copy)) == ["loaded", "already loaded"]
    assert get_statuses(pipeline.load_files(copy)) == ["already loaded"]
    assert list_raw_file_names(pipeline) == [path.name]


def test_load_counts_reloaded_file_from_shared_segment_once(pipeline):
    first, second = (
        pipeline.write_filing(build_holding(1)),
        pipeline.write_filing(build_holding(2), fund=2),
    )
    pipeline.load_files(first, second)
    loader.unload_sources(first.name, pipeline.settings)
    assert pipeline.get_column("market_value_usd") == [2]
    pipeline.load_files(first)
    assert pipeline.get_column("market_value_usd") == [3]
    assert list_raw_file_names(pipeline, "raw/unloaded") == []


def test_load_reports_invalid_files_and_loads_the_rest(pipeline):
    valid, truncated = (
        pipeline.write_filing(build_holding(1)),
        pipeline.write_filing(build_holding(2), fund=2),
    )
    truncated.write_bytes(truncated.read_bytes()[:-200])
    (pipeline.directory / "empty.xml").touch()
    (pipeline.directory / "broken.zip").write_bytes(b"PK\x03\x04 and no more")
    (pipeline.directory / "notes.md").write_text("Not data.")
    reports = loader.load_files(
        [pipeline.directory, pipeline.directory / "missing.xml"], pipeline.settings
    )

    problems_by_name = {
        report.path.name: report.problems[0] for report in reports if report.status == "refused"
    }
    assert problems_by_name.keys() == {truncated.name, "empty.xml", "broken.zip", "missing.xml"}
    assert all(name in problem for name, problem in problems_by_name.items())
    assert get_statuses(reports).count("skipped") == 1
    assert pipeline.get_column("market_value_usd") == [1]
    assert list_raw_file_names(pipeline) == [valid.name]
    assert not list(pipeline.settings.ensure_directory("raw", ".incoming").iterdir())


def test_load_rejects_file_over_size_limit(pipeline):
    path = pipeline.write_filing()
    with path.open("r+b") as file:
        file.truncate(discovery.detection.MAX_FILING_BYTES + 1)
    [report] = loader.load_files([path], pipeline.settings)
    assert "the limit" in report.problems[0]


def test_load_excludes_invalid_filing_from_data_set_directory(pipeline):
    data_set = DataSetBuilder(FIRST_ACCESSION, SECOND_ACCESSION)
    data_set.add_holding(FIRST_ACCESSION, 1, CURRENCY_VALUE="7")
    data_set.add_holding(SECOND_ACCESSION, 2, CURRENCY_VALUE="100")
    data_set.add_holding(SECOND_ACCESSION, 3, CURRENCY_VALUE="lots")
    for name, content in data_set.encode_files().items():
        (pipeline.directory / name).write_bytes(content)
    [report] = loader.load_files([pipeline.directory], pipeline.settings)
    assert SECOND_ACCESSION in report.problems[0]
    assert [(row["market_value_usd"], row["funds_reporting"]) for row in pipeline.get_rows()] == [
        (7, 1)
    ]


def test_load_reads_files_in_parallel(pipeline, monkeypatch):
    monkeypatch.setattr(batch_reader, "_MIN_PARALLEL_BYTES", 0)
    pipeline.load_files(
        *(pipeline.write_filing(build_holding(2**fund), fund=fund) for fund in range(5))
    )
    assert pipeline.get_column("market_value_usd") == [31]


def test_load_rejects_sample_files_outside_demo_directory(pipeline):
    files = SampleGenerator(fund_count=2, quarter_count=2, mean_positions=5).write_all(
        pipeline.directory
    )
    reports = loader.load_files(files, pipeline.settings)
    assert all("sample data" in report.problems[0] for report in reports)
    assert read_snapshot(pipeline.settings).revision == 0


def test_unload_resolves_duplicate_names_by_id_or_path(pipeline):
    paths = write_edgar_directory(pipeline, 1, 2, 4)
    reports = pipeline.load_files(*paths)
    with pytest.raises(InvalidDataError, match="3 loaded files are called"):
        loader.unload_sources("primary_doc.xml", pipeline.settings)
    loader.unload_sources(reports[0].source.id[:12], pipeline.settings)
    loader.unload_sources(str(paths[1]), pipeline.settings)
    assert pipeline.get_column("market_value_usd") == [4]


def test_reconcile_lake_rebuilds_deleted_lake_from_raw_files(pipeline):
    pipeline.load_filing(build_holding(1))
    loader.unload_sources(pipeline.load_filing(build_holding(2), fund=2).name, pipeline.settings)
    shutil.rmtree(pipeline.settings.ensure_directory("lake"))
    assert get_statuses(loader.reconcile_lake(pipeline.settings)) == ["loaded"]
    assert pipeline.get_column("market_value_usd") == [1]
    assert loader.reconcile_lake(pipeline.settings) == []


def test_reconcile_lake_completes_interrupted_load_and_unload(pipeline, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    unloaded_path = pipeline.load_filing(build_holding(1))
    with monkeypatch.context() as patch:
        patch.setattr(commit, "apply_plan", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            pipeline.load_filing(build_holding(2), fund=2)
        with pytest.raises(KeyboardInterrupt):
            loader.unload_sources(unloaded_path.name, pipeline.settings)
    with pytest.raises(CheckFailedError, match="The lake lacks"):
        pipeline.refresh_aggregate()
    loader.reconcile_lake(pipeline.settings)
    assert pipeline.get_column("market_value_usd") == [2]


def test_reconcile_lake_rereads_files_after_reader_upgrade(pipeline, monkeypatch):
    pipeline.load_filing(build_holding(1))
    pipeline.refresh_aggregate()
    for module in (loader, batch_reader):
        monkeypatch.setattr(module, "READER_VERSION", loader.READER_VERSION + (module is loader))
    loader.reconcile_lake(pipeline.settings)
    assert pipeline.refresh_aggregate().status == "published"
    assert pipeline.get_column("market_value_usd") == [1]


def write_edgar_directory(pipeline, *funds):
    paths = [pipeline.directory / "edgar" / str(fund) / "primary_doc.xml" for fund in funds]
    for fund, path in zip(funds, paths, strict=True):
        path.parent.mkdir(parents=True)
        pipeline.write_filing(build_holding(fund), fund=fund).rename(path)
    return paths


def test_unload_by_path_ignores_same_name_in_other_directory(pipeline):
    first, second = write_edgar_directory(pipeline, 1, 2)
    pipeline.load_files(first, second)
    loader.unload_sources(str(second), pipeline.settings)
    with pytest.raises(InvalidDataError, match="No loaded file"):
        loader.unload_sources(str(second), pipeline.settings)
    assert pipeline.get_column("market_value_usd") == [1]


def test_unload_by_path_matches_modified_file(pipeline):
    first, second = write_edgar_directory(pipeline, 1, 2)
    pipeline.load_files(first, second)
    first.write_text("edited")
    loader.unload_sources(str(first), pipeline.settings)
    assert pipeline.get_column("market_value_usd") == [2]


def test_unload_accepts_directory(pipeline):
    write_edgar_directory(pipeline, 1, 2)
    pipeline.load_files(
        pipeline.directory / "edgar", pipeline.write_filing(build_holding(4), fund=4)
    )
    assert len(loader.unload_sources(str(pipeline.directory / "edgar"), pipeline.settings)) == 2
    assert pipeline.get_column("market_value_usd") == [4]


def test_load_of_parent_directory_does_not_restore_unloaded_files(pipeline):
    pipeline.load_filing(build_holding(1))
    unloaded_path = pipeline.load_filing(build_holding(2), fund=2)
    loader.unload_sources(unloaded_path.name, pipeline.settings)
    unloaded_path.unlink()
    pipeline.load_files(pipeline.settings.data_dir.parent)
    assert pipeline.get_column("market_value_usd") == [1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems reject such a file name")
def test_load_accepts_non_utf8_file_name(pipeline):
    path = pipeline.write_filing(build_holding(1)).rename(
        pipeline.directory / os.fsdecode(b"caf\xe9.xml")
    )
    [report] = pipeline.load_files(path)
    assert str(report).startswith("loaded: caf\ufffd.xml")
    assert pipeline.get_column("market_value_usd") == [1]


def test_load_reads_table_beside_data_set_and_rejects_single_sec_table(pipeline):
    for name, content in DataSetBuilder(FIRST_ACCESSION).encode_files().items():
        (pipeline.directory / name).write_bytes(content)
    (pipeline.directory / "sectors.tsv").write_text("Name\tSector\nAcme\tEnergy\n")
    assert [report.source.table for report in pipeline.load_files(pipeline.directory)] == [
        "holdings",
        "companies",
    ]
    [single_table_report] = loader.load_files(
        [pipeline.directory / "SUBMISSION.tsv"], pipeline.settings
    )
    assert "one table of the SEC's data set" in single_table_report.reason


@pytest.mark.parametrize(("holding_ids", "status"), [((1, 2), "loaded"), ((1,), "refused")])
def test_load_refuses_only_filing_if_details_lack_holding(pipeline, holding_ids, status):
    data_set = DataSetBuilder(FIRST_ACCESSION)
    for rank, holding_id in enumerate((1, 1, 2, 2)):
        data_set.add_row("IDENTIFIERS", holding_id, rank, "US0378331005", "AAPL", "")
    for holding_id in holding_ids:
        data_set.add_holding(FIRST_ACCESSION, holding_id)
    [report] = loader.load_files([data_set.write_archive(pipeline.directory)], pipeline.settings)
    assert report.status == status
