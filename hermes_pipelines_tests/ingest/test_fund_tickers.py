import json
from pathlib import Path

import pytest

from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.ingest import loader
from hermes_pipelines.ingest.fund_tickers import parse_fund_tickers
from hermes_pipelines.stores.lake.manifest import read_snapshot

FIELDS = ["cik", "seriesId", "classId", "symbol"]
VOO = [36405, "S000002839", "C000092055", "voo"]
VOT = [36405, "S000012756", "C000034427", "VOT"]


def build_document(*rows, fields=FIELDS):
    return json.dumps({"fields": fields, "data": rows})


def query_tickers(settings):
    with Workspace(read_snapshot(settings), Path(__file__)) as workspace:
        return workspace.db.execute("FROM fund_tickers ORDER BY ticker").fetchall()


def test_load_exposes_distinct_tickers_of_all_copies_in_workspace(settings, tmp_path):
    assert query_tickers(settings) == []
    directory = tmp_path / "inputs"
    directory.mkdir()
    (directory / "old.json").write_text(build_document(VOO, [1, None, None, "NONE"]))
    (directory / "new.txt").write_text(build_document(VOT, VOO), encoding="utf-16")
    (directory / "other.json").write_text("{}")
    reports = loader.load_files([directory], settings)
    assert [report.status for report in reports] == ["loaded", "loaded", "skipped"]
    assert query_tickers(settings) == [
        ("0000036405", "S000002839", "C000092055", "VOO"),
        ("0000036405", "S000012756", "C000034427", "VOT"),
    ]
    loader.unload_sources("new.txt", settings)
    assert len(query_tickers(settings)) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (build_document(VOO)[:-5], "truncated"),
        ('{"0": {"ticker": "AAPL"}}', "missing required field `fields`"),
        (build_document(VOO[:3], fields=FIELDS[:3]), "`fields` lacks symbol"),
        (build_document(VOO, VOT[1:]), "`data[1]` has 3 values for 4 fields"),
        (build_document(), "no row has a valid seriesId"),
    ],
)
def test_load_refuses_malformed_ticker_file(settings, tmp_path, content, cause):
    (tmp_path / "tickers.json").write_text(content)
    (report,) = loader.load_files([tmp_path / "tickers.json"], settings)
    assert (report.status, cause in report.reason) == ("refused", True)


def test_parse_fund_tickers_reads_real_file(shared_data):
    content = (shared_data / "tickers" / "company_tickers_mf.json").read_bytes()
    rows = parse_fund_tickers(content).to_pylist()
    assert [(row["series_id"], row["class_id"]) for row in rows] == [
        (series_id, class_id) for _, series_id, class_id, _ in json.loads(content)["data"]
    ]
    assert [row["series_id"] for row in rows if row["ticker"] == "VOO"] == ["S000002839"]
