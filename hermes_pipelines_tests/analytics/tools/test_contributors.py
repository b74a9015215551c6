"""Test that every published sum over filings leads to its filings."""

import math
from collections import defaultdict

import pytest

from hermes_pipelines.analytics.catalog import discover_aggregates
from hermes_pipelines.client import Client
from hermes_pipelines.errors import CheckFailedError, InvalidDataError, NotPublished
from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines.settings import SAMPLE_MARKER
from hermes_pipelines.stores.redis_connection import connect_redis
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.analytics.tools.harness import ToolHarness
from hermes_pipelines_tests.pipeline_harness import build_holding

TREND = "asset_holdings_trend"
WHERE = {"quarter": "2025Q1", "asset_type": "EC"}
SUM_AGGREGATES = [name for name, item in discover_aggregates().items() if item.breakdowns]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with ToolHarness(tmp_path_factory.mktemp("sample")) as harness:
        (harness.settings.ensure_directory() / SAMPLE_MARKER).touch()
        generator = SampleGenerator(seed=5, fund_count=14, quarter_count=2, mean_positions=30)
        paths = generator.write_all(harness.directory)
        harness.load_files(*paths)
        harness.refresh_database()
        yield harness, [path for path in paths if path.suffix in (".xml", ".txt", ".zip")]


@pytest.mark.extended
@pytest.mark.parametrize("asset", SUM_AGGREGATES)
def test_contributors_add_up_to_published_rows(sample, asset):
    harness, _ = sample
    payload = harness.refresh_aggregate(asset).payload
    tables = {table.name: table for table in discover_aggregates()[asset].tables}
    assert payload.rows
    for breakdown in discover_aggregates()[asset].breakdowns:
        rows = payload.table(breakdown.table)
        for index, measure in enumerate(breakdown.measures):
            for row in rows[len(rows) // (index + 2) :][:1]:
                where = {name: row[name] for name in tables[breakdown.table].key}
                page = harness.run_tool(
                    "contributors", asset=asset, where=where, table=breakdown.table, measure=measure
                )
                amounts = [item["value_usd"] or 0 for item in page.rows]
                assert math.fsum(amounts) == pytest.approx(row[measure], abs=0.011)
                assert not page.facts["lake_is_newer"]


@pytest.mark.extended
def test_contributors_and_holdings_match_oracle_by_fund(sample):
    harness, paths = sample
    equity, securities = defaultdict(float), defaultdict(float)
    for filing in oracle.read_current_filings(paths):
        for position in filing.positions:
            if position.asset_type == "EC":
                equity[filing.fund] += position.value or 0
            if not position.is_derivative:
                securities[filing.fund] += position.value or 0
    harness.refresh_aggregate(TREND)
    rows = harness.run_tool("contributors", asset=TREND, where={"asset_type": "EC"}).rows
    assert {row["fund_id"]: row["value_usd"] for row in rows} == pytest.approx(dict(equity))
    for fund, expected in securities.items():
        values = harness.get_values("fund_holdings", "value_usd", fund=fund)
        assert math.fsum(filter(None, values)) == pytest.approx(expected)


def test_contributors_lists_parts_of_one_report(tools, shared_data):
    tools.load_files(shared_data.parent / "cases" / "split-portfolio")
    where = tools.get_rows(TREND)[0]
    [row] = tools.run_tool("contributors", asset=TREND, where=where).rows
    assert (row["value_usd"], len(row["parts"])) == (1_000_000, 3)


def test_contributors_says_when_lake_is_newer(tools):
    path = tools.load_filing(build_holding(10), build_holding(5))
    with pytest.raises(NotPublished):
        tools.run_tool("contributors", asset=TREND, where=WHERE)
    tools.refresh_aggregate(TREND)
    with Client(tools.settings) as client:
        task = {"tool": "contributors", "params": {"asset": TREND, "where": WHERE}}
        result = client.query(**task)
        assert [(row["source_file"], row["value_usd"]) for row in result.data] == [(path.name, 15)]
        assert result.note is None
        tools.load_filing(build_holding(7), fund=2)
        result = client.query(**task)
    assert "lake is newer" in result.note
    assert (result.facts["published_usd"], result.facts["total_usd"]) == (15, 22)


def test_contributors_rejects_invalid_parameters_and_altered_value(tools):
    tools.load_filing(build_holding(15))
    tools.refresh_aggregate(TREND)
    for params, message in [
        ({"asset": "world_pe_aggregation"}, f"`asset`.*Choose from:.*{TREND}"),
        ({"where": {"quarter": "2025Q1"}}, r"`where`.*rows \(quarter, asset_type\)"),
        ({"where": WHERE | {"asset_type": "DBT"}}, r'no published row.*\["EC"\]'),
        ({"measure": "share"}, "`measure`.*Choose from: market_value_usd"),
    ]:
        with pytest.raises(InvalidDataError, match=message):
            tools.run_tool("contributors", **{"asset": TREND, "where": WHERE} | params)
    with connect_redis(tools.settings) as redis:
        key = discover_aggregates()[TREND].key
        redis.set(key, redis.get(key).replace(b'"market_value_usd":15', b'"market_value_usd":16'))
    with pytest.raises(CheckFailedError, match="add up to 15"):
        tools.run_tool("contributors", asset=TREND, where=WHERE)
