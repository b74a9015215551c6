"""Compare the graph of the real filings with a plain Python reference implementation."""

from collections import Counter
from datetime import date

import pytest

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import embedded_redis
from hermes_pipelines.stores.graph import schema
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.analytics.projections.conftest import ENGINES, build_engine_settings
from hermes_pipelines_tests.analytics.projections.graph_harness import GraphHarness
from hermes_pipelines_tests.ingest.nport.builders import build_contract_xml
from hermes_pipelines_tests.pipeline_harness import build_derivative, build_holding

SYNTHETIC_ISIN = "XS1234567890"
SYNTHETIC_LEI = "AAAABBBBCCCCDDDDEE12"


def write_synthetic_filings(pipeline):
    """Write filings with conflicting descriptions, dated before the real filings."""
    bond = {
        "identifiers": f'<isin value="{SYNTHETIC_ISIN}"/>',
        "cusip": "N/A",
        "lei": SYNTHETIC_LEI,
    }
    swap = build_contract_xml("swapDeriv", "SWP", notionalAmt=5, curCd="USD")
    counterparty = bond | {"name": "Big Bank", "lei": "N/A", "invCountry": "GB"}
    unidentified = {"identifiers": "", "cusip": "000000000", "lei": "N/A", "name": "Loner, Inc."}
    return [
        pipeline.write_filing(
            *[build_holding(1, "DBT", name="Gadget NV", invCountry="NL", **bond)] * 2,
            build_holding(1, "DBT", name="GADGET", invCountry="US", **bond),
            *[build_derivative(swap, **counterparty)] * 5,
            on="2019-12-31",
            seriesName="Old Name",
        ),
        pipeline.write_filing(
            build_holding(1, title="Loan A", **unidentified),
            build_holding(1, title="Loan B", **unidentified | {"name": "LONER INC"}),
            on="2020-03-31",
            seriesName="New Name",
        ),
    ]


@pytest.fixture(scope="module", params=ENGINES)
def built_graph(request, shared_data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("graph")
    graph = GraphHarness(
        build_engine_settings(request, Settings(data_dir=directory / "data")), directory / "files"
    )
    paths = [*(shared_data / "nport").iterdir(), *write_synthetic_filings(graph)]
    graph.load_files(*paths, shared_data / "companies" / "sp500_gics_cik.csv")
    graph.refresh_graph()
    embedded_redis.stop_server(graph.settings.ensure_directory("redis"))
    graph.expected = oracle.select_effective_filings(oracle.read_filings(paths))
    oracle.set_notionals(graph.expected)
    return graph


def test_graph_links_each_fund_to_its_filings(built_graph):
    latest_periods = {
        filing.fund: filing.period
        for filing in sorted(built_graph.expected, key=lambda filing: filing.period)
    }
    rows = built_graph.run_query(
        "MATCH (a:Fund)-[:FILED]->(f:Filing) "
        "RETURN a.id, f.period_end_date, f.quarter, f.net_assets, f.is_latest"
    )
    assert sorted(rows) == sorted(
        (
            filing.fund,
            filing.period,
            f"{filing.quarter // 4}Q{filing.quarter % 4 + 1}",
            filing.net_assets,
            filing.period == latest_periods[filing.fund],
        )
        for filing in built_graph.expected
    )


def test_graph_has_one_holds_relationship_per_position(built_graph):
    def round_to_cents(*row):
        return tuple(round(value, 2) if isinstance(value, float) else value for value in row)

    rows = built_graph.run_query(
        "MATCH (a:Fund)-[:FILED]->(f:Filing)-[h:HOLDS]->(:Security) "
        "RETURN a.id, f.period_end_date, h.value_usd, h.notional_usd, "
        "h.balance, h.units, h.asset_type, h.is_derivative"
    )
    expected = Counter(
        round_to_cents(
            filing.fund,
            filing.period,
            position.value,
            position.notional,
            position.balance,
            position.units,
            position.asset_type,
            position.is_derivative,
        )
        for filing in built_graph.expected
        for position in filing.positions
    )
    assert expected.total() > 2600
    assert Counter(round_to_cents(*row) for row in rows) == expected


def test_graph_links_share_to_issuer_country_currency_and_sector(built_graph):
    assert built_graph.run_query("""
        MATCH (s:Security {id: 'US0378331005'})-[:ISSUED_BY]->(i:Issuer)-[:IN_COUNTRY]->(c:Country),
            (s)-[:DENOMINATED_IN]->(m:Currency), (i)-[:IN_SECTOR]->(t:Sector)
        RETURN s.cusip, i.lei, c.code, c.name, m.code, t.name
    """) == [
        (
            "037833100",
            "HWUPKR0MPOU8FGXBT394",
            "US",
            "United States",
            "USD",
            "Information Technology",
        )
    ]


def test_graph_stores_bond_maturity_and_coupon(built_graph):
    [filing] = [filing for filing in built_graph.expected if filing.fund == "S000012000"]
    rows = built_graph.run_query(
        "MATCH (:Fund {id: 'S000012000'})-[:FILED]->(:Filing)-[:HOLDS]->(s:Security) "
        "RETURN s.maturity_date, s.coupon"
    )
    assert Counter(rows) == Counter(
        (position.maturity, position.coupon) for position in filing.positions
    )
    assert all(isinstance(maturity, date) for maturity, _ in rows)


@pytest.mark.parametrize("edge", schema.RELATIONSHIPS[2:], ids=lambda edge: edge.name)
def test_graph_relationships_after_holds_are_many_to_one(built_graph, edge):
    sources = built_graph.run_query(f"MATCH (a:{edge.source.name})-[:{edge.name}]->(b) RETURN a.id")
    assert max(Counter(sources).values()) == 1


def test_issuer_name_and_country_follow_majority_of_non_derivative_positions(built_graph):
    assert built_graph.run_query(
        f"MATCH (:Security {{id: '{SYNTHETIC_ISIN}'}})-[:ISSUED_BY]->(i:Issuer) "
        "MATCH (i)-[:IN_COUNTRY]->(c:Country) RETURN i.id, i.name, c.name"
    ) == [(SYNTHETIC_LEI, "Gadget NV", "Netherlands")]


def test_graph_ignores_placeholder_cusip_and_merges_issuer_spellings(built_graph):
    rows = built_graph.run_query(
        "MATCH (s:Security)-[:ISSUED_BY]->(:Issuer {id: 'LONER INC'}) RETURN s.title, s.cusip"
    )
    assert sorted(rows) == [("Loan A", None), ("Loan B", None)]


def test_graph_stores_renamed_fund_as_one_node_with_new_name(built_graph):
    assert built_graph.run_query("MATCH (f:Fund {id: 'S000000001'}) RETURN f.name, f.cik") == [
        ("New Name", "0000036405")
    ]
