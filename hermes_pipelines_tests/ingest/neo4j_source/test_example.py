"""Round-trip files through the graph on a Bolt server and the example query to a second lake."""

import re
from importlib.resources import files

import msgspec
import pytest

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.analytics.projections import graph
from hermes_pipelines.defs.assets.lake import sync_neo4j_source
from hermes_pipelines.ingest.reports import ignore_progress
from hermes_pipelines.query.graph import guard
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import SAMPLE_MARKER, Settings
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines_tests.oracle.tolerance import approximate_rows
from hermes_pipelines_tests.pipeline_harness import FUND_AGGREGATES, PipelineHarness

EXAMPLE_QUERY = files("hermes_pipelines.ingest.neo4j_source") / "example.cypher"
HOLDINGS_AGGREGATES = [
    name
    for name, aggregate in discover_aggregates().items()
    if "holdings" in aggregate.inputs and name not in FUND_AGGREGATES
]


def test_example_query_passes_read_only_validation():
    assert set(guard.parse_read_only_query(EXAMPLE_QUERY.read_text()).parameters) == {
        "first_day",
        "last_day",
    }


def get_real_files(request, directory):
    """Copy the real filings with recent dates, since only a Neo4j source retires older funds."""
    data = request.getfixturevalue("shared_data")
    copies = []
    for path in sorted(data.glob("nport*/*")):
        old_date = rb"<repPdDate>(202[0-4]-\d\d|2025-0\d)-\d\d"
        copies.append(directory / path.name)
        copies[-1].write_bytes(re.sub(old_date, b"<repPdDate>2026-01-31", path.read_bytes()))
    return copies, [data / "companies" / "sp500_gics_cik.csv"]


def generate_sample_files(request, directory):
    """Generate data with many funds per period and many bonds to rank, unlike the real files."""
    for name in ("from-files", "from-neo4j"):
        (Settings(data_dir=directory / name).ensure_directory() / SAMPLE_MARKER).touch()
    sample = SampleGenerator(fund_count=14, quarter_count=3, mean_positions=80)
    quarters = [sample.write_quarter(directory, quarter) for quarter in sample.quarter_names]
    return quarters, sample.write_market_files(directory)


@pytest.fixture(scope="module", params=[get_real_files, generate_sample_files])
def pipelines(request, bolt, tmp_path_factory):
    directory = tmp_path_factory.mktemp("example")
    filings, market_files = request.param(request, directory)
    file_settings = bolt.build_settings(Settings(data_dir=directory / "from-files"))
    neo4j_settings = msgspec.structs.replace(
        file_settings, data_dir=directory / "from-neo4j", neo4j_source_query=EXAMPLE_QUERY
    )
    harnesses = (
        PipelineHarness(file_settings, directory),
        PipelineHarness(neo4j_settings, directory),
    )
    for pipeline in harnesses:
        pipeline.load_files(*market_files)
    harnesses[0].load_files(*filings)
    graph.refresh_graph(file_settings)
    assert sync_neo4j_source(neo4j_settings, ignore_progress).problems == []
    yield harnesses
    for pipeline in harnesses:
        embedded_redis.stop_server(pipeline.settings.ensure_directory("redis"))


@pytest.mark.extended
@pytest.mark.parametrize("name", HOLDINGS_AGGREGATES)
def test_example_query_gives_same_aggregates_as_files(pipelines, name):
    from_files, from_neo4j = (pipeline.refresh_aggregate(name).payload for pipeline in pipelines)
    assert from_files.rows
    assert from_neo4j.rows == approximate_rows(from_files.rows)
    unversioned = {"model_version": None}  # a hash of the data's source
    assert from_neo4j.extras | unversioned == from_files.extras | unversioned
