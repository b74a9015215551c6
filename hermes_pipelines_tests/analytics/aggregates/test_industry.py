import csv
import json
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hermes_pipelines.analytics.aggregates import industry
from hermes_pipelines.analytics.company_matching import create_sector_macros
from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.ingest import loader
from hermes_pipelines.review.facts.topics import build_payload_facts
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.analytics.aggregates.fault_injection import refresh_with_corrupted_row
from hermes_pipelines_tests.ingest.nport.builders import LEI
from hermes_pipelines_tests.pipeline_harness import build_holding

AGGREGATE_NAME = "industry_aggregation"
HEADER = "Name,Ticker,Country,ISIN,CUSIP,LEI,Sector,Industry"
# Each line matches the default holding by one key, in order of key priority.
LINES_BY_KEY_PRIORITY = [
    ("Widget A1,,,US0378331005,,", "Energy"),
    (f"Widget B2,,,,,{LEI}", "Materials"),
    ("Widget C3,,,,037833AK6,", "Utilities"),
    ("Widget D4,WDG,US,,,", "Financials"),
    ('"WIDGET, CO.",,,,,', "Industrials"),
]


def load_companies(pipeline, *lines, file_name="companies.csv", header=HEADER):
    path = pipeline.directory / file_name
    path.write_text("\n".join([header, *lines]))
    pipeline.load_files(path)


def build_named_holding(value, name, ticker=None, country="US", **overrides):
    """Build a holding that is identified only by its name and, optionally, a ticker."""
    no_identifiers = {
        "cusip": "N/A",
        "lei": "N/A",
        "identifiers": ticker and f'<ticker value="{ticker}"/>',
    }
    return build_holding(value, name=name, invCountry=country, **no_identifiers | overrides)


def sum_market_values(pipeline, *group_columns):
    totals = Counter()
    for row in pipeline.get_rows(AGGREGATE_NAME):
        totals[" / ".join(row[name] for name in group_columns or ["sector"])] += row[
            "market_value_usd"
        ]
    return totals


@pytest.mark.parametrize("first_index", range(len(LINES_BY_KEY_PRIORITY)))
def test_matching_uses_highest_priority_key(pipeline, first_index):
    pipeline.load_filing(
        build_holding(10, identifiers='<isin value="US0378331005"/><ticker value="WDG"/>')
    )
    load_companies(
        pipeline,
        *(f"{keys},{sector}," for keys, sector in reversed(LINES_BY_KEY_PRIORITY[first_index:])),
    )
    assert sum_market_values(pipeline) == {LINES_BY_KEY_PRIORITY[first_index][1]: 10}


def test_matching_prefers_isin_and_equates_us_isin_with_its_cusip(pipeline):
    pipeline.load_filing(
        build_holding(1, identifiers='<isin value="IE00B4BNMY34"/>', cusip="G1151C101"),
        build_holding(2, identifiers=None, cusip="G1151C101"),
        build_holding(4, identifiers=None),
        build_holding(8, identifiers='<isin value="US5949181045"/>', cusip="N/A"),
    )
    load_companies(
        pipeline,
        *(",,,IE00B4BNMY34,,,Energy,", ",,,,G1151C101,,Materials,"),
        *(",,,US0378331005,,,Utilities,", ",,,,594918104,,Financials,"),
    )
    assert sum_market_values(pipeline) == {
        "Energy": 1,
        "Materials": 2,
        "Utilities": 4,
        "Financials": 8,
    }


def test_matching_by_ticker_requires_same_country(pipeline):
    pipeline.load_filing(
        build_named_holding(1, "Banco Santander", "SAN", "ES"),
        build_named_holding(2, "Sanofi-Aventis", "SAN", "FR"),
        build_named_holding(4, "Banco Santander", "SAN", "US"),
        build_named_holding(8, "Berkshire Hathaway Finance Two", "BRK/B US"),
    )
    load_companies(
        pipeline,
        *("Santander,SAN,Spain,,,,Financials,", "Sanofi,SAN,France,,,,Health Care,"),
        *("Nowhere,SAN,,,,,Energy,", "Berkshire,BRK.B,US,,,,Financials,"),
    )
    assert sum_market_values(pipeline) == {"Financials": 9, "Health Care": 2, "Unclassified": 4}


def test_matching_by_name_rejects_similar_names(pipeline):
    pipeline.load_filing(
        build_named_holding(1, "APPLE INCORPORATED"),
        build_named_holding(2, "Nestle SA", country="CH"),
        build_named_holding(4, "Apple Hospitality REIT Inc"),
        build_named_holding(8, "Appel Inc"),
        build_named_holding(16, "Apple Ltd", country="GB"),
    )
    load_companies(pipeline, "Apple Inc.,,US,,,,Technology,", "Nestlé,,CH,,,,Consumer Defensive,")
    assert sum_market_values(pipeline) == {
        "Information Technology": 1,
        "Consumer Staples": 2,
        "Unclassified": 28,
    }


def test_matching_by_name_follows_spelling_rules(pipeline):
    cases = [
        ("Exxon Mobil Corp", "ExxonMobil", True),
        ("Eli Lilly & Co", "Lilly (Eli)", True),
        ("Alder Cos Inc/The", "The Alder Companies", True),
        ("Alder Corp/DE", "Alder", True),
        ("Alder.com Inc", "Alder", True),
        ("Alder Holdings Inc", "Alder", True),
        ("Alder Petroleum Corp", "Alder", True),
        ("Alder Birch Carolinas LLC", "Alder Birch", True),
        ("Alder Birch Inc", "Alder Birch Group", True),
        ("Alder Hospitality REIT Inc", "Alder", False),
        ("Alder Birch Inc", "Alder", False),
        ("Alder Holdings Co", "Alder Corp", False),
        ("Alder Corp", "Alder Holdings", False),
        ("Alder Birch Financial Co", "Alder Birch", False),
        ("ALDER BIRCH PHARMA", "Alder Birch", False),
        ("Southern Holdings Inc", "Southern", False),
        ("First American Bank", "American First Bank", False),
    ]
    # Each case has a first word of its own, so that it matches no other case's line.
    holdings, lines = [], []
    for index, (holding_name, line_name, _) in enumerate(cases):
        holding_name, line_name = (
            re.sub("(?i)alder", f"Alder{index}", name) for name in (holding_name, line_name)
        )
        holdings.append(build_named_holding(1, holding_name.replace("&", "&amp;")))
        lines.append(f"{line_name},,US,,,,Energy,Case {index}")
    pipeline.load_filing(*holdings)
    load_companies(pipeline, *lines)
    expected = Counter(
        f"Case {index}" if is_match else "Unclassified"
        for index, (_, _, is_match) in enumerate(cases)
    )
    assert sum_market_values(pipeline, "industry") == expected


def test_matching_rejects_leading_words_that_fit_two_companies(pipeline):
    pipeline.load_filing(build_named_holding(1, "Alder Birch Inc"))
    load_companies(pipeline, "Alder Birch Group,,US,,,,Energy,", "Alder Birch Foods,,US,,,,,Other")
    assert sum_market_values(pipeline) == {"Unclassified": 1}


@pytest.mark.parametrize(
    ("line_name", "expected_sector"),
    [("IBM", "Energy"), ("Intl Business Mach", "Energy"), ("International Paper", "Unclassified")],
)
def test_matching_by_identifier_requires_compatible_name(pipeline, line_name, expected_sector):
    pipeline.load_filing(build_holding(1, name="International Business Machines Corp"))
    load_companies(pipeline, f"{line_name},,US,US0378331005,,,Energy,")
    assert sum_market_values(pipeline) == {expected_sector: 1}


def test_matching_gives_each_file_one_vote(pipeline):
    pipeline.load_filing(build_holding(1))
    load_companies(pipeline, f"Widget Co,,US,US0378331005,037833100,{LEI},Energy,")
    for name in ("Widget", "Widget Co"):
        load_companies(pipeline, f"{name},,US,,,,Utilities,", file_name=f"{name}.csv")
    assert sum_market_values(pipeline) == {"Utilities": 1}


def test_matching_prefers_current_classification_and_reports_dispute(pipeline):
    pipeline.load_filing(
        build_holding(6),
        build_named_holding(1, "Unknown Inc"),
        build_named_holding(3, "UNKNOWN, INC."),
    )
    for name in ("Widget", "Widget Co"):
        load_companies(pipeline, f"{name},,US,US0378331005,,,Technology,", file_name=f"{name}.csv")
    load_companies(pipeline, "Widget,,US,,,,Financials,Transaction & Payment Processing Services")
    assert [
        list(row.values())[1:7] for row in pipeline.get_rows(AGGREGATE_NAME, "unresolved_issuers")
    ] == [
        ["unclassified", "UNKNOWN, INC.", "Unclassified", None, 2, 4],
        ["disputed", "Widget Co", "Financials", "Information Technology", 1, 6],
    ]
    assert pipeline.get_rows(AGGREGATE_NAME, "coverage_by_quarter") == [
        {"quarter": "2025Q1", "coverage": 0.6, "funds_reporting": 1, "complete": True}
    ]


def test_matching_maps_screener_sectors_by_their_industry(pipeline):
    lines = {
        "Alder,Electronic technology,Semiconductors": "Information Technology",
        "Birch,Electronic technology,Aerospace & defense": "Industrials",
        "Cedar,Finance,Real estate investment trusts": "Real Estate",
        "Dogwood,Energy minerals,": "Energy",
        "Elm,Technology services,Internet software/services": "Unclassified",
    }
    pipeline.load_filing(
        *(build_named_holding(2**index, line.split(",")[0]) for index, line in enumerate(lines))
    )
    load_companies(pipeline, *lines, header="Name,Sector,Industry")
    expected = {sector: 2**index for index, sector in enumerate(lines.values())}
    assert sum_market_values(pipeline) == expected


@pytest.mark.parametrize(("pattern", "max_unclassified"), [("*", 0.001), ("sp500_gics*", 0.05)])
def test_matching_of_real_index_fund_agrees_with_gics(
    pipeline, shared_data, pattern, max_unclassified
):
    """Check issuers that the files misclassify or abbreviate."""
    filing = shared_data / "nport" / "0000036405_S000002839_2025-06-30.xml"
    pipeline.load_files(filing, *(shared_data / "companies").glob(pattern))
    values = sum_market_values(pipeline)
    assert values["Unclassified"] < max_unclassified * values.total()
    expected_sectors = {
        "Blackstone Inc": "Financials",
        "Public Storage": "Real Estate",
        "Visa Inc": "Financials",
        "PayPal Holdings Inc": "Financials",
        "Amazon.com Inc": "Consumer Discretionary",
        "Exxon Mobil Corp": "Energy",
    }
    with Workspace(read_snapshot(pipeline.settings), Path(industry.__file__)) as workspace:
        create_sector_macros(workspace)
        rows = workspace.rows("SELECT issuer_name, sector FROM attach_sectors('holdings')")
    sectors = {row["issuer_name"]: row["sector"] for row in rows}
    assert {name: sectors[name] for name in expected_sectors} == expected_sectors


def test_matching_ignores_placeholder_identifiers(pipeline):
    pipeline.load_filing(build_named_holding(1, "Private Loan", cusip="000000000"))
    load_companies(pipeline, "Other,,US,N/A,000000000,N/A,Energy,")
    assert sum_market_values(pipeline) == {"Unclassified": 1}


@pytest.mark.parametrize("order", [1, -1])
def test_matching_counts_holding_once_and_follows_majority_of_files(pipeline, order):
    pipeline.load_filing(build_holding(10))
    for index, sector in list(enumerate(["Energy", "Technology", "Information Technology"]))[
        ::order
    ]:
        load_companies(
            pipeline, *[f"Widget Co,,US,US0378331005,,,{sector},"] * 2, file_name=f"{index}.csv"
        )
    rows = [
        (row["sector"], row["positions"], row["market_value_usd"])
        for row in pipeline.get_rows(AGGREGATE_NAME)
    ]
    assert rows == [("Information Technology", 1, 10)]


def test_matching_skips_key_with_conflicting_sectors_in_one_file(pipeline):
    pipeline.load_filing(build_holding(10))
    conflicting_lines = [",,,US0378331005,,,Energy,", ",,,US0378331005,,,Materials,"]
    load_companies(pipeline, *conflicting_lines, "Widget Co,,,,,,Utilities,")
    assert sum_market_values(pipeline) == {"Utilities": 10}


def test_matching_ignores_cusip_on_wrong_company_line(pipeline):
    """Reproduce an error in FinanceDatabase, where SnowWorld has the CUSIP of ServiceNow."""
    pipeline.load_filing(
        build_holding(1), build_holding(2, "DBT", cusip="037833AK6", identifiers=None)
    )
    mislabelled_line = "Ski Hall,SKI.AS,NL,,037833100,,Consumer Discretionary,"
    load_companies(pipeline, mislabelled_line, "Widget Co,,US,US0378331005,,,Technology,")
    load_companies(pipeline, mislabelled_line, file_name="amsterdam.csv")
    assert sum_market_values(pipeline) == {"Information Technology": 3}


def test_matching_classifies_large_companies_despite_errors_in_real_files(pipeline, shared_data):
    """Load the real files, one of which gives Microsoft's ISIN to a Saudi property fund."""
    bond = build_holding(2, "DBT", name="SERVICENOW INC", cusip="81762PAE2", identifiers=None)
    share = build_holding(
        1, name="Microsoft Corp", cusip="N/A", identifiers='<isin value="US5949181045"/>'
    )
    pipeline.load_filing(share, bond)
    pipeline.load_files(*(shared_data / "companies").glob("financedatabase*"))
    assert sum_market_values(pipeline) == {"Information Technology": 3}


def test_matching_takes_industry_only_from_line_with_same_sector(pipeline):
    pipeline.load_filing(build_holding(10))
    load_companies(
        pipeline,
        *(",,,US0378331005,,,Materials,", f",,,,,{LEI},Financials,Banks"),
        "Widget Co,,,,,,Materials,Steel",
    )
    assert sum_market_values(pipeline, "sector", "industry") == {"Materials / Steel": 10}


def test_industry_includes_only_corporate_shares_bonds_and_loans(pipeline, redis):
    included = [build_holding(10, asset) for asset in ("EC", "EP", "DBT", "LON")]
    excluded = [
        build_holding(99, "ABS-O"),
        build_holding(99, "DBT", issuerCat="MUN"),
        build_holding(99, issuerCat="RF"),
    ]
    pipeline.load_filing(
        *included,
        build_holding(-10),
        build_holding("N/A"),
        build_named_holding(10, "Unknown"),
        *excluded,
    )
    load_companies(pipeline, "Widget Co,,,,,,Energy,")
    assert [list(row.values())[:6] for row in pipeline.get_rows(AGGREGATE_NAME)] == [
        ["2025Q1", "Energy", "Unclassified", 6, 30, 0.75],
        ["2025Q1", "Unclassified", "Unclassified", 1, 10, 0.25],
    ]
    assert json.loads(redis.get(f"pre_agg:{AGGREGATE_NAME}"))["coverage"] == 0.75


def test_industry_uses_latest_effective_filing_per_fund_and_quarter(pipeline):
    pipeline.load_files(
        pipeline.write_filing(build_holding(1), on="2025-01-31"),
        pipeline.write_filing(build_holding(2), on="2025-03-31"),
        pipeline.write_filing(build_holding(4), on="2025-03-31", form="NPORT-P/A"),
        pipeline.write_filing(build_holding(8), on="2025-02-28", fund=2),
        pipeline.write_filing(build_holding(16), on="2025-04-30"),
    )
    load_companies(pipeline, "Widget Co,,,,,,Energy,")
    for table in ("rows", "by_sector"):
        rows = pipeline.get_rows(AGGREGATE_NAME, table)
        actual = [(row["quarter"], row["market_value_usd"], row["funds_reporting"]) for row in rows]
        assert actual == [("2025Q1", 12, 2), ("2025Q2", 16, 1)]
        assert [row["complete"] for row in rows] == [True, False]


def test_industry_reclassifies_after_company_file_load_or_unload(pipeline):
    pipeline.load_filing(build_holding(10))
    assert "No company table is loaded" in pipeline.refresh_aggregate(AGGREGATE_NAME).detail
    load_companies(pipeline, "Widget Co,$1B", file_name="values.csv", header="Name,Market Cap")
    publish_result = pipeline.refresh_aggregate(AGGREGATE_NAME)
    assert (publish_result.status, "Sector or Industry column" in publish_result.detail) == (
        "no input",
        True,
    )
    load_companies(pipeline, "Widget Co,,,,,,Energy,")
    assert sum_market_values(pipeline) == {"Energy": 10}
    load_companies(pipeline, ",,,US0378331005,,,Utilities,", file_name="surer.csv")
    assert sum_market_values(pipeline) == {"Utilities": 10}
    loader.unload_sources("surer.csv", pipeline.settings)
    assert sum_market_values(pipeline) == {"Energy": 10}


@pytest.mark.parametrize(
    ("table", "check_name"),
    [("rows", "reconciles_with_source"), ("by_sector", "sectors_reconcile")],
)
def test_reconciliation_fails_on_double_counted_holding(pipeline, table, check_name):
    pipeline.load_filing(build_holding(10))
    load_companies(pipeline, "Widget Co,,,,,,Energy,")
    differences = refresh_with_corrupted_row(
        pipeline, industry, {"positions": 2, "market_value_usd": 20.0}, table
    )
    assert "market_value_usd is 20 but the source has 10" in differences[check_name][1]


def test_industry_of_real_fund_matches_reference_lookup(pipeline, shared_data):
    """Reduce the company file to one line per US issuer, so that a dictionary can match it."""
    filing = shared_data / "nport" / "0000036405_S000002839_2025-06-30.xml"
    text = (shared_data / "companies" / "financedatabase_isin_sector.csv").read_text("utf-8")
    rows = [row for row in csv.DictReader(text.splitlines()) if row["isin"][:2] == "US"]
    issuers = {row["isin"][2:8]: row for row in rows if row["sector"]}
    expected = Counter()
    for position in ElementTree.fromstring(filing.read_bytes().strip()).iterfind(
        ".//{*}invstOrSec"
    ):
        if (position.findtext("{*}issuerCat"), position.findtext("{*}assetCat")) == ("CORP", "EC"):
            line = issuers.get(position.findtext("{*}cusip")[:6], {"sector": "Unclassified"})
            expected[line["sector"]] += float(position.findtext("{*}valUSD"))
    pipeline.load_files(filing)
    lines = [f"{row['isin']},{row['sector']}" for row in issuers.values()]
    load_companies(pipeline, *lines, header="ISIN,Sector")
    actual = {
        row["sector"]: row["market_value_usd"]
        for row in pipeline.get_rows(AGGREGATE_NAME, "by_sector")
    }
    assert actual == pytest.approx(expected, rel=1e-9)


def test_briefing_sectors_cover_current_view(pipeline):
    load_companies(pipeline, "Alder,,US,,,,Energy,", "Birch,,US,,,,Utilities,")
    pipeline.load_filing(build_named_holding(7e6, "Alder"), on="2024-06-30")
    pipeline.load_filing(build_named_holding(3e6, "Alder"), on="2024-09-30")
    pipeline.load_filing(build_named_holding(1e6, "Birch"), fund=2)
    pipeline.load_filing(build_named_holding(9e6, "Birch"), fund=3, isFinalFiling="Y")
    payload = pipeline.refresh_aggregate(AGGREGATE_NAME).payload
    shares = {row["sector"]: row["share"] for row in payload.table("current")}
    assert shares == {"Energy": 0.75, "Utilities": 0.25}
    expected_text = "the market value of the Energy sector was $3.0M in the latest filings"
    assert any(fact.text.startswith(expected_text) for fact in build_payload_facts(payload))
