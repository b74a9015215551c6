"""Test graph refresh behaviour that is common to both engines."""

import pytest

from hermes_pipelines.analytics.projections import database_build
from hermes_pipelines.analytics.projections.reconciliation import ReconciliationError
from hermes_pipelines.ingest import loader
from hermes_pipelines.operations import approval
from hermes_pipelines.query.graph.tools import build_tool_query
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.graph import schema
from hermes_pipelines_tests.analytics.test_publishing import delete_lake_row
from hermes_pipelines_tests.pipeline_harness import (
    build_currency_xml,
    build_derivative,
    build_holding,
)

JOB_NAME = "holdings_graph"


def fail_if_built(monkeypatch):
    monkeypatch.setattr(
        database_build, "open_projection_workspace", lambda lake: pytest.fail("it was built")
    )


def test_refresh_graph_builds_nothing_without_input(graph, monkeypatch):
    fail_if_built(monkeypatch)
    result = graph.refresh_graph()
    assert (result.status, result.version) == ("no input", None)
    assert "hermes-pipelines load" in result.detail


def test_refresh_graph_rebuilds_only_when_effective_filings_change(graph, redis, monkeypatch):
    amendment = graph.load_filing(build_holding(7), form="NPORT-P/A")
    assert graph.refresh_graph().status == "published"
    cache_key = data_versions.get_cache_key("neo4j", "graph", "a-query")
    redis.set(cache_key, "7")

    graph.load_filing(build_holding(1), build_holding(2))
    with monkeypatch.context() as patch:
        fail_if_built(patch)
        assert graph.refresh_graph().status == "unchanged"
    assert (graph.get_holding_values(), redis.get(cache_key)) == ([7], b"7")

    loader.unload_sources(amendment.name, graph.settings)
    assert graph.refresh_graph().status == "published"
    assert (graph.get_holding_values(), redis.get(cache_key)) == ([1, 2], None)


def test_refresh_graph_retains_previous_version_on_failed_check_and_empties_after_unload(graph):
    first = graph.load_filing(build_holding(1))
    graph.refresh_graph()
    second = graph.load_filing(build_holding(20), build_holding(300), on="2025-06-30")
    delete_lake_row(graph.settings, "2025-06-30")
    with pytest.raises(ReconciliationError) as raised:
        graph.refresh_graph()
    assert raised.value.differences == [
        "S000000001:2025-06-30: positions is 1 but the source has 2 (off by -1)",
        "S000000001:2025-06-30: value_usd is 300 but the source has 320 (off by -20)",
    ]
    assert graph.get_holding_values() == [1]

    for path in (first, second):
        loader.unload_sources(path.name, graph.settings)
    assert graph.refresh_graph().status == "no input"
    for node in schema.NODES:
        assert graph.run_query(f"MATCH (n:{node.name}) RETURN n.{node.key}") == []


def test_graph_quarters_limits_graph_to_newest_quarters(graph):
    days = ["2024-12-31", "2025-01-31", "2025-03-31", "2025-09-30"]
    graph.load_files(
        *(graph.write_filing(build_holding(index), on=day) for index, day in enumerate(days))
    )
    graph.refresh_graph(graph_quarters=2)
    assert graph.get_holding_values() == [1, 2, 3]
    graph.load_filing(build_holding(9), on="2024-06-30")
    graph.refresh_graph(graph_quarters=2)
    assert graph.get_holding_values() == [1, 2, 3]
    graph.refresh_graph()
    assert graph.get_holding_values() == [0, 1, 2, 3, 9]
    assert graph.run_query("MATCH (f:Filing) WHERE f.is_latest RETURN f.quarter") == [("2025Q3",)]


def test_graph_marks_filings_of_current_view(graph):
    graph.load_files(
        graph.write_filing(build_holding(1), fund=1, on="2020-03-31"),
        graph.write_filing(build_holding(2), fund=2, on="2025-03-31"),
        graph.write_filing(build_holding(3), fund=3, on="2025-03-31"),
    )
    graph.refresh_graph()
    graph.load_files(
        graph.write_filing(build_holding(4), fund=2, on="2025-06-30"),
        graph.write_filing(build_holding(5), fund=3, on="2025-06-30", isFinalFiling="Y"),
    )
    graph.refresh_graph()
    rows = graph.run_query(
        "MATCH (f:Filing)-[h:HOLDS]->(:Security) RETURN h.value_usd, f.is_latest, f.is_current"
    )
    assert sorted(rows) == [
        (1, True, True),
        (2, False, False),
        (3, False, False),
        (4, True, True),
        (5, True, False),
    ]


def test_graph_assigns_security_to_lei_that_most_funds_give(graph):
    majority_lei, minority_lei = "549300G6KNDK44WUN559", "HWUPKR0MPOU8FGXBT394"
    graph.load_files(
        *(graph.write_filing(build_holding(1, lei=majority_lei), fund=fund) for fund in (1, 2)),
        *(
            graph.write_filing(*[build_holding(1, lei=minority_lei)] * 3, fund=3, on=day)
            for day in ("2025-03-31", "2025-06-30", "2025-09-30")
        ),
    )
    graph.refresh_graph()
    assert graph.run_query("MATCH (:Security)-[:ISSUED_BY]->(i) RETURN i.id") == [(majority_lei,)]


def test_refresh_graph_requires_approval_of_exact_version(graph, monkeypatch):
    graph.load_filing(build_holding(1))
    with monkeypatch.context() as patch:
        fail_if_built(patch)
        approval.set_autonomy_level(graph.settings, JOB_NAME, "L1")
        assert graph.refresh_graph().status == "reported"
        approval.set_autonomy_level(graph.settings, JOB_NAME, "L2")
        pending_result = graph.refresh_graph()
        assert pending_result.status == "held"
        assert f"approve {JOB_NAME} {pending_result.version[:12]}" in pending_result.detail

        approval.approve_output(graph.settings, JOB_NAME)
        graph.load_filing(build_holding(2), fund=2)
        assert graph.refresh_graph().status == "held"
    approval.approve_output(graph.settings, JOB_NAME)
    assert graph.refresh_graph().status == "published"
    assert graph.get_holding_values() == [1, 2]


def query_net_exposures(graph, currency):
    cypher, _ = build_tool_query("currency_paths", {"currency": currency, "by": "fund"}, 10)
    rows = graph.run_query(cypher.replace("$code", f"'{currency}'").replace("$rows", "10"))
    return {row[1]: (round(row[-2]), row[-1]) for row in rows}


def build_forward_xml(bought, bought_amount, sold, sold_amount):
    return (
        f'<fwdDeriv derivCat="FWD"><amtCurSold>{sold_amount}</amtCurSold><curSold>{sold}</curSold>'
        f"<amtCurPur>{bought_amount}</amtCurPur><curPur>{bought}</curPur></fwdDeriv>"
    )


def test_currency_paths_by_fund_nets_securities_and_directly_held_legs(graph):
    def build_contract(contract):
        return build_derivative(contract, "DFE", 7, identifiers="", cusip="N/A")

    euro_share = build_holding(1000, curCd=None).replace(
        "<valUSD>", build_currency_xml("EUR", 0.5) + "<valUSD>"
    )
    option = (
        '<optionSwaptionWarrantDeriv derivCat="OPT"><descRefInstrmnt><nestedDerivInfo>'
        f"{build_forward_xml('EUR', 9000, 'USD', 9000)}"
        "</nestedDerivInfo></descRefInstrmnt></optionSwaptionWarrantDeriv>"
    )
    graph.load_files(
        graph.write_filing(
            euro_share,
            build_contract(build_forward_xml("USD", 1200, "EUR", -600)),
            build_contract(option),
        ),
        graph.write_filing(build_contract(build_forward_xml("EUR", 40, "CHF", 50)), fund=2),
    )
    graph.refresh_graph()
    assert query_net_exposures(graph, "EUR") == {"S000000001": (-200, 0), "S000000002": (80, 0)}
    assert query_net_exposures(graph, "CHF") == {"S000000002": (0, 1)}


def test_currency_paths_by_fund_shows_real_hedged_fund_as_net_short(graph, shared_data):
    graph.load_files(shared_data / "nport")
    graph.refresh_graph()
    assert (-326_281, 0) in query_net_exposures(graph, "EUR").values()
