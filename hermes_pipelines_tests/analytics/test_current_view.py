"""Test the current view and the completeness of quarters and months."""

import calendar
import random
from datetime import date
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from hermes_pipelines import analytics
from hermes_pipelines.analytics.projections.documents import refresh_documents
from hermes_pipelines.analytics.projections.graph import refresh_graph
from hermes_pipelines.client import Client
from hermes_pipelines.formatting import format_money
from hermes_pipelines.review.facts.topics import build_payload_facts
from hermes_pipelines.stores.documents import open_document_store
from hermes_pipelines.stores.lake.manifest import MIN_MARKET_WIDE_FUNDS
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.ingest.nport.builders import DataSetBuilder
from hermes_pipelines_tests.oracle import coverage
from hermes_pipelines_tests.oracle.model import OracleFiling
from hermes_pipelines_tests.oracle.rules import group_by_quarter
from hermes_pipelines_tests.oracle.tables import compute_current_rows
from hermes_pipelines_tests.pipeline_harness import (
    FILING_AGGREGATES,
    assert_rows_match,
    build_holding,
)

TREND = "asset_holdings_trend"
SQL_DIRECTORY = Path(analytics.__file__).with_name("sql")


def make_filing(fund, month_index, source="xml", net_assets=100.0, is_final=False):
    """Build a filing for the month that is `month_index` months after January 2024."""
    year, month = 2024 + month_index // 12, month_index % 12 + 1
    return OracleFiling(
        fund=str(fund),
        report_date=date(year, month, calendar.monthrange(year, month)[1]),
        is_amendment=False,
        filed_on=date.min,
        accession="",
        content_hash=source,
        is_xml=source == "xml",
        net_assets=net_assets,
        is_final=is_final,
        is_from_neo4j=source == "neo4j",
    )


def generate_filings(rng):
    """Generate data sets on both sides of 1,000 funds, a user's graph and single filings."""
    filings = []
    for first_month in rng.sample(range(0, 30, 3), rng.randint(0, 3)):
        stagger = rng.randint(0, 2)
        for fund in rng.sample(range(1300), rng.choice([999, 1000, 1250])):
            lag = rng.randint(1, 9) if rng.random() < 0.02 else 0
            month_index = first_month + stagger + fund % 3 - lag
            filings.append(make_filing(fund, month_index, f"zip-{first_month}"))
    filings += [
        make_filing(
            rng.choice([*range(12), *range(2000, 2012)]),
            rng.randrange(-6, 36),
            rng.choice(["xml", "neo4j"]),
            rng.choice([None, -5.0, 100.0, 300.0, 1e5]),
            is_final=rng.random() < 0.1,
        )
        for _ in range(rng.randint(5, 80))
    ]
    return list({(filing.fund, filing.period): filing for filing in filings}.values())


def connect_views(filings):
    """Create the shared views over `filings`, with no files. They must all be effective."""
    db = duckdb.connect(config={"threads": 1})
    rows = [
        {
            "filing_key": index,
            "source_id": filing.content_hash,
            "origin": "xml" if filing.is_xml else "neo4j" if filing.is_from_neo4j else "bulk",
            "fund_id": filing.fund,
            "period_end_date": filing.period,
            "net_assets": filing.net_assets,
            "is_final": filing.is_final,
        }
        for index, filing in enumerate(filings)
    ]
    db.from_arrow(pa.Table.from_pylist(rows)).to_table("filings")
    db.execute(f"""
        CREATE VIEW stored_filings AS FROM filings;
        CREATE VIEW source_names AS
        SELECT source_id, count(DISTINCT fund_id) >= {MIN_MARKET_WIDE_FUNDS} AS is_market_wide
        FROM filings WHERE origin = 'bulk' GROUP BY source_id;
        CREATE TABLE control_totals (
            filing_key INT, asset_type TEXT, issuer_type TEXT, positions INT, value_usd DOUBLE
        )
    """)
    for name in ("macros", "data_sets", "quarters", "current_view"):
        db.execute((SQL_DIRECTORY / f"{name}.sql").read_text())
    return db


@pytest.mark.parametrize("seed", range(12))
def test_views_match_oracle_on_random_filings(seed):
    filings = generate_filings(random.Random(seed))
    data_sets, quarters = coverage.find_market_data_sets(filings), group_by_quarter(filings)
    with connect_views(filings) as db:
        assert dict(db.sql("SELECT fund_id, period_end_date FROM current_view").fetchall()) == {
            filing.fund: filing.period
            for filing in coverage.select_current_filings(filings, data_sets)
        }
        assert dict(db.sql("SELECT quarter_number - 1, complete FROM quarters").fetchall()) == {
            quarter: coverage.is_quarter_complete(quarter, quarters, data_sets)
            for quarter in quarters
        }
        month_rows = db.sql("SELECT month, funds_reporting, complete FROM months").fetchall()
        assert {
            (day.year, day.month): (fund_count, is_complete)
            for day, fund_count, is_complete in month_rows
        } == coverage.compute_month_coverage(filings)


def test_current_view_retires_only_neo4j_funds_six_months_behind():
    filings = [
        make_filing("newest", 12, "neo4j"),
        make_filing("five months behind", 7, "neo4j"),
        make_filing("six months behind", 6, "neo4j"),
        make_filing("old file", 0),
        make_filing("new file", 30),
    ]
    with connect_views(filings) as db:
        retired = db.sql("SELECT fund_id FROM filings EXCEPT SELECT fund_id FROM current_view")
        assert retired.fetchall() == [("six months behind",)]


@pytest.mark.parametrize(
    ("later_net_assets", "expected"),
    [([600, 6, 6, 6, 6], True), ([1000, 10, 10, 10, None], True), ([None, 10, 10, 10, 10], False)],
    ids=["market fall", "small fund missing", "large fund missing"],
)
def test_quarters_weigh_funds_by_mean_net_assets(later_net_assets, expected):
    filings = [
        make_filing(fund, month_index, net_assets=amount)
        for month_index, amounts in {2: [1000, 10, 10, 10, 10], 5: later_net_assets}.items()
        for fund, amount in enumerate(amounts)
        if amount
    ]
    with connect_views(filings) as db:
        flags = db.sql("SELECT complete FROM quarters ORDER BY quarter").fetchall()
        assert flags == [(True,), (expected,)]


def test_market_wide_data_set_retires_missing_fund_and_has_no_complete_quarter(pipeline):
    data_set = DataSetBuilder()
    for fund in range(1000):
        accession = f"0000000001-26-{fund:06}"
        report_date = ("30-NOV-2025", "31-DEC-2025", "31-JAN-2026")[fund % 3]
        data_set.add_row("SUBMISSION", accession, "20-FEB-2026", "NPORT-P", "", report_date)
        data_set.add_row("REGISTRANT", accession, "36405", "Acme Trust", "Malvern")
        data_set.add_row("FUND_REPORTED_INFO", accession, "Fund", f"S{fund + 1:09}", "", "1")
        data_set.add_holding(accession, fund + 1, CURRENCY_VALUE="1")
    pipeline.load_files(
        data_set.write_archive(pipeline.directory),
        pipeline.write_filing(build_holding(50_000), fund=5000, on="2025-10-31", seriesLei="N/A"),
        pipeline.write_filing(build_holding(7000), fund=5001, on="2025-11-30", seriesLei="N/A"),
    )
    payload = pipeline.refresh_aggregate(TREND).payload
    assert [row["complete"] for row in payload.rows] == [False, False]
    assert [row["market_value_usd"] for row in payload.table("current")] == [8000]
    assert [payload.extras[name] for name in ("current_funds", "oldest_as_of", "newest_as_of")] == [
        1001,
        "2025-11-30",
        "2026-01-31",
    ]


def test_final_filing_removes_fund_from_current_view_but_not_from_its_quarter(pipeline):
    pipeline.load_files(
        pipeline.write_filing(build_holding(1), fund=1),
        pipeline.write_filing(build_holding(20), fund=2, on="2024-12-31"),
        pipeline.write_filing(build_holding(300), fund=2, isFinalFiling="Y"),
    )
    assert pipeline.get_column("market_value_usd", TREND) == [20, 301]
    assert pipeline.get_column("market_value_usd", TREND, "current") == [1]
    refresh_documents(pipeline.settings)
    with open_document_store(pipeline.settings) as store:
        flags = [store.get_document(f"fund:S00000000{fund}")["is_current"] for fund in (1, 2)]
    assert flags == [True, False]


@pytest.mark.extended
def test_aggregates_briefing_and_ask_agree_on_real_filings(pipeline, shared_data):
    paths = sorted((shared_data / "nport").iterdir())
    pipeline.load_files(*paths)
    current_filings = oracle.read_current_filings(paths)
    expected_rows = compute_current_rows(current_filings)
    expected_total = sum(row["market_value_usd"] for row in expected_rows)
    notional, trend, municipal = (
        pipeline.refresh_aggregate(name).payload for name in FILING_AGGREGATES
    )
    assert_rows_match(notional.table("current"), expected_rows)

    [lead_fact] = [fact for fact in build_payload_facts(trend) if fact.placement == "lead"]
    assert lead_fact.text == (
        f"the market value of all holdings was {format_money(expected_total)} in the latest "
        "filings, to 2026-03-31 (7 funds, the oldest as of 2022-12-31)"
    )

    refresh_graph(pipeline.settings)
    with Client(settings=pipeline.settings) as client:
        [answer] = client.ask("What is the total market value of all holdings?").data
    assert (answer["value_usd"], answer["funds"]) == (pytest.approx(expected_total), 7)

    states = municipal.table("by_state")
    expected_municipal_value = sum(
        position.value
        for filing in current_filings
        for position in filing.positions
        if position.issuer_type == "MUN" and position.asset_type in ("DBT", "STIV")
    )
    assert states[0]["state"] == "KY"
    assert sum(row["market_value_usd"] for row in states) == pytest.approx(expected_municipal_value)
    assert build_payload_facts(municipal)[0].value == pytest.approx(expected_municipal_value)
