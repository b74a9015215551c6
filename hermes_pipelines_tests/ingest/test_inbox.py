import pytest

from hermes_pipelines.ingest import inbox, loader
from hermes_pipelines_tests.pipeline_harness import build_holding


@pytest.fixture
def inbox_directory(pipeline, monkeypatch):
    monkeypatch.setattr(inbox, "MIN_FILE_AGE_SECS", 0.05)
    return pipeline.settings.ensure_directory("inbox")


def test_inbox_loads_and_removes_file(pipeline, inbox_directory):
    pipeline.write_filing(build_holding(4)).rename(inbox_directory / "dropped.xml")
    (inbox_directory / "next.xml.part").write_text("<edgar")
    assert [report.status for report in inbox.load_pending_files(pipeline.settings)] == ["loaded"]
    assert [path.name for path in inbox_directory.iterdir()] == ["next.xml.part"]
    assert pipeline.get_column("market_value_usd") == [4]


def test_inbox_skips_file_open_for_writing(pipeline, inbox_directory):
    with (inbox_directory / "slow.xml").open("w") as file:
        file.write(pipeline.write_filing(build_holding(4)).read_text())
        file.flush()
        assert inbox.load_pending_files(pipeline.settings) == []
    assert len(inbox.load_pending_files(pipeline.settings)) == 1


def test_inbox_retains_rejected_file_with_reason_until_it_changes(pipeline, inbox_directory):
    content = pipeline.write_filing(build_holding(4)).read_text()
    (inbox_directory / "cut.xml").write_text(content[:-100])
    [report] = inbox.load_pending_files(pipeline.settings)
    assert report.problems[0] in (inbox_directory / "cut.xml.refused").read_text()
    assert inbox.load_pending_files(pipeline.settings) == []

    (inbox_directory / "cut.xml").write_text(content)
    assert [report.status for report in inbox.load_pending_files(pipeline.settings)] == ["loaded"]
    assert not list(inbox_directory.iterdir())


def test_inbox_unloads_file_that_changed_during_load(pipeline, inbox_directory, monkeypatch):
    path, original_load = (
        pipeline.write_filing(build_holding(4)).rename(inbox_directory / "growing.xml"),
        loader.load_files,
    )

    def load_then_append(*arguments, **options):
        reports = original_load(*arguments, **options)
        path.write_text(path.read_text() + "\n")
        return reports

    monkeypatch.setattr(loader, "load_files", load_then_append)
    inbox.load_pending_files(pipeline.settings)
    assert path.exists()
    assert pipeline.refresh_aggregate().status == "no input"


def test_inbox_writes_rejection_file_for_top_level_tables(pipeline, inbox_directory):
    (inbox_directory / "SUBMISSION.tsv").write_text("ACCESSION_NUMBER\n")
    [report] = inbox.load_pending_files(pipeline.settings)
    assert report.problems[0] in (inbox_directory / "data-set.refused").read_text()
    assert inbox.load_pending_files(pipeline.settings) == []
