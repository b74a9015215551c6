import pytest

from hermes_pipelines.ingest.nport.detection import is_filing, list_data_set_files
from hermes_pipelines_tests.ingest.nport.builders import build_filing_xml, build_submission


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\n" + build_filing_xml(), True),
        (build_submission(build_filing_xml()), True),
        ("<!DOCTYPE html><html>", True),
        ("Date,Close\n2025-01-02,<1\n", False),
        ("<TICKER>,<DATE>,<CLOSE>\n", False),
        ("", False),
    ],
    ids=["xml", "submission", "web page", "csv", "stooq", "empty"],
)
def test_is_filing_distinguishes_markup_from_tables(text, expected, encoding):
    assert is_filing(text.encode(encoding)) is expected


def test_list_data_set_files_accepts_partial_data_set_and_ignores_other_files(tmp_path):
    for name in ("prices.tsv", "nport_readme.htm"):
        (tmp_path / name).touch()
    assert list_data_set_files(tmp_path) == []
    (tmp_path / "submission.TSV").touch()
    assert [path.name for path in list_data_set_files(tmp_path)] == [
        "submission.TSV",
        "nport_readme.htm",
    ]
