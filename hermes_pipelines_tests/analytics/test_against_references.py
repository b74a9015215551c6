"""Compare the three filing aggregates with independent reference implementations."""

import json
import random

import pytest

from hermes_pipelines.ingest import loader
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import SAMPLE_MARKER, Settings
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.pipeline_harness import (
    FILING_AGGREGATES,
    PipelineHarness,
    assert_rows_match,
)


def test_aggregates_of_real_filings_match_expected_figures(pipeline, shared_data):
    pipeline.load_files(shared_data / "nport")
    expected = json.loads((shared_data / "expected" / "nport.json").read_text())
    for name in FILING_AGGREGATES:
        assert_rows_match(pipeline.get_rows(name), expected[name])


def test_municipal_summary_infers_state_of_real_kentucky_fund(pipeline, shared_data):
    pipeline.load_files(shared_data / "nport" / "0000311101_S000012000_2022-12-31.xml")
    assert pipeline.get_column("state", "municipal_debt_summary", "by_state") == ["KY"]


def test_aggregates_of_specimens_and_trimmed_filings_match_reference(pipeline, shared_data):
    files = [*shared_data.glob("nport_trimmed/*"), *shared_data.glob("spec/specimens/*")]
    loaded_paths = [
        report.path for report in loader.load_files(files, pipeline.settings) if report.source
    ]
    assert len(loaded_paths) >= 2
    for name, expected in oracle.compute_aggregates(loaded_paths).items():
        assert_rows_match(pipeline.get_rows(name), expected)


def generate_sample_files(seed, directory):
    sample = SampleGenerator(seed=seed, fund_count=12, quarter_count=3, mean_positions=40)
    zip_paths = [sample.write_quarter(directory, quarter) for quarter in sample.quarter_names]
    return zip_paths + sample.write_xml(directory, sample.last_quarter, funds=6)


def create_sample_pipeline(directory):
    settings = Settings(data_dir=directory)
    (settings.ensure_directory() / SAMPLE_MARKER).touch()
    return PipelineHarness(settings, directory / "files")


def test_aggregates_of_generated_parts_equal_oracle(tmp_path):
    sample = SampleGenerator(fund_count=24, quarter_count=2, mean_positions=150, part_count=3)
    pipeline = create_sample_pipeline(tmp_path)
    path = sample.write_quarter(pipeline.directory, sample.last_quarter)
    pipeline.load_files(path)
    filings = oracle.read_filings([path])
    assert any(
        len(report.positions) > len(filing.positions)
        for report in oracle.select_effective_filings(filings)
        for filing in filings
        if report.accession == filing.accession
    )
    for name, expected in oracle.compute_aggregates([path]).items():
        assert_rows_match(pipeline.get_rows(name), expected)


@pytest.mark.parametrize("seed", [11, 12])
def test_incremental_refresh_equals_full_refresh_for_any_load_order(seed, tmp_path):
    files, rng = generate_sample_files(seed, tmp_path / "files"), random.Random(seed)
    batch_pipeline, incremental_pipeline = (
        create_sample_pipeline(tmp_path / "at-once"),
        create_sample_pipeline(tmp_path / "stepwise"),
    )
    batch_pipeline.load_files(*files)

    shuffled = rng.sample(files, len(files))
    incremental_pipeline.load_files(*shuffled[:5])
    for name in FILING_AGGREGATES:
        incremental_pipeline.refresh_aggregate(name)
    for path in rng.sample(shuffled[:5], 2):
        loader.unload_sources(path.name, incremental_pipeline.settings)
    incremental_pipeline.refresh_aggregate()
    incremental_pipeline.load_files(*rng.sample(files, len(files)))

    for name, expected in oracle.compute_aggregates(files).items():
        fresh, incremental = (
            batch_pipeline.refresh_aggregate(name).payload,
            incremental_pipeline.refresh_aggregate(name).payload,
        )
        assert_rows_match(fresh.rows, expected)
        assert (incremental.rows, incremental.extras) == (fresh.rows, fresh.extras)
        assert incremental.data_version == fresh.data_version
        assert fresh.sample
