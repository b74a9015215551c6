"""Test the amendment that gives the benchmarks their largest fund."""

import csv
import io
import zipfile

from hermes_pipelines.sample import SampleGenerator


def read_column(zip_path, table, column):
    with zipfile.ZipFile(zip_path) as archive:
        text = io.StringIO(archive.read(f"{table}.tsv").decode())
    return [row[column] for row in csv.DictReader(text, delimiter="\t", quoting=csv.QUOTE_NONE)]


def test_write_large_amendment_enlarges_one_fund_and_leaves_quarter_unchanged(tmp_path):
    generator = SampleGenerator(fund_count=12, quarter_count=1, mean_positions=20)
    original_bytes = generator.write_quarter(tmp_path, "2026Q3").read_bytes()
    amendment_path = generator.write_large_amendment(tmp_path, "2026Q3", 500)
    quarter_path = generator.write_quarter(tmp_path, "2026Q3")
    assert quarter_path.read_bytes() == original_bytes
    assert read_column(amendment_path, "SUBMISSION", "SUB_TYPE") == ["NPORT-P/A"]
    holding_ids = set(read_column(amendment_path, "FUND_REPORTED_HOLDING", "HOLDING_ID"))
    assert 400 < len(holding_ids) <= 500
    assert holding_ids.isdisjoint(read_column(quarter_path, "FUND_REPORTED_HOLDING", "HOLDING_ID"))
