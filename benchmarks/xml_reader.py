"""Benchmark parsing real XML filings on one core, against edgartools."""

from pathlib import Path

from benchmarks.harness import SHARED_DATA_DIRECTORY, BenchmarkMeasurement, measure_min_secs
from hermes_pipelines.ingest.nport.xml import read_xml_filing


def parse_with_product(paths: list[Path]) -> int:
    chunks = (chunk for path in paths for chunk in read_xml_filing(path, path.name))
    return sum(len(chunk.holdings) for chunk in chunks if chunk.holdings is not None)


def parse_with_edgartools(paths: list[Path]) -> int:
    from edgar.funds.reports import FundReport

    row_count = 0
    for path in paths:
        # edgartools accepts only bare XML, so unwrap a full submission.
        xml = path.read_text().partition("</XML>")[0].rpartition("<XML>")[2].strip()
        row_count += len(FundReport(**FundReport.parse_fund_xml(xml)).investment_data())
    return row_count


def run_benchmark() -> list[BenchmarkMeasurement]:
    paths = sorted((SHARED_DATA_DIRECTORY / "nport").iterdir())
    holding_count = parse_with_product(paths)
    if parse_with_edgartools(paths) != holding_count:
        raise RuntimeError("`read_xml` and edgartools returned different holding counts.")
    return [
        BenchmarkMeasurement(
            f"XML to a table, one core: {len(paths)} real filings, {holding_count:,} holdings",
            measure_min_secs(lambda: parse_with_product(paths), repeats=10),
            baseline_label="edgartools",
            baseline_value=measure_min_secs(lambda: parse_with_edgartools(paths), repeats=10),
            ratio="theirs/ours",
            min_target=7,
        )
    ]
