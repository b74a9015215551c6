import dataclasses
import time

import pytest

from hermes_pipelines.sample import SampleGenerator, holdings
from hermes_pipelines_tests import oracle

TINY_SAMPLE = SampleGenerator(fund_count=3, quarter_count=2, mean_positions=10)


def read_contents(paths):
    return {path.name: path.read_bytes() for path in paths}


def test_write_all_is_deterministic(tmp_path, monkeypatch):
    first = read_contents(TINY_SAMPLE.write_all(tmp_path / "first"))
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert read_contents(dataclasses.replace(TINY_SAMPLE).write_all(tmp_path / "second")) == first


def test_write_all_changes_every_file_with_seed(tmp_path):
    first = read_contents(TINY_SAMPLE.write_all(tmp_path / "first"))
    second = read_contents(dataclasses.replace(TINY_SAMPLE, seed=2).write_all(tmp_path / "second"))
    del first["company_tickers_mf.json"]  # funds' identifiers depend on their index only
    assert not set(first.values()) & set(second.values())


def test_write_all_uses_xml_only_for_latest_quarter(tmp_path):
    paths = TINY_SAMPLE.write_all(tmp_path)
    assert sorted(paths) == sorted(tmp_path.iterdir())
    assert [path.name for path in paths if path.suffix == ".zip"] == ["2026q2_nport.zip"]
    assert {path.suffix for path in paths} == {".zip", ".xml", ".txt", ".csv", ".json"}


def test_write_quarter_is_independent_of_other_quarters(sample, zip_paths, tmp_path):
    isolated_output = dataclasses.replace(sample).write_quarter(tmp_path, "2026Q2")
    assert isolated_output.read_bytes() == zip_paths[2].read_bytes()


@pytest.mark.parametrize("funds", [2, [4, 9]])
def test_write_xml_is_independent_of_other_funds(sample, xml_files, tmp_path, funds):
    isolated_output = sample.write_xml(tmp_path, sample.last_quarter, funds)
    assert len({filing.fund for filing in oracle.read_filings(isolated_output)}) == 2
    assert read_contents(isolated_output).items() <= read_contents(xml_files).items()


def test_write_quarter_is_independent_of_batch_size(sample, zip_paths, tmp_path, monkeypatch):
    monkeypatch.setattr(holdings, "_POSITIONS_PER_BATCH", 500)
    batched = sample.write_quarter(tmp_path, sample.last_quarter)
    positions = [
        [filing.positions for filing in oracle.read_filings([path])]
        for path in (batched, zip_paths[-1])
    ]
    assert positions[0] == positions[1]


@pytest.mark.parametrize("seed", [0, -1, 2**70])
def test_write_all_supports_minimal_sample(tmp_path, seed):
    minimal_sample = SampleGenerator(
        seed=seed, fund_count=1, quarter_count=1, mean_positions=1, last_quarter="2020Q1"
    )
    paths = [*minimal_sample.write_all(tmp_path), minimal_sample.write_quarter(tmp_path, "2020Q1")]
    assert {row["quarter"] for row in oracle.compute_aggregates(paths)["asset_holdings_trend"]} == {
        "2020Q1"
    }


def test_write_quarter_rejects_out_of_range_quarter(tmp_path):
    with pytest.raises(ValueError, match="runs from 2026Q2 to 2026Q3, not '2026Q1'"):
        TINY_SAMPLE.write_quarter(tmp_path, "2026Q1")


@pytest.mark.parametrize(
    "fields", [{"fund_count": 0}, {"quarter_count": 0}, {"last_quarter": "2026-09"}]
)
def test_generator_rejects_invalid_fields(fields):
    with pytest.raises(ValueError, match=r"at least 1|like 2026Q3"):
        SampleGenerator(**fields)
