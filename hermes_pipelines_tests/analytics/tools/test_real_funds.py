"""Test the fund tools against figures that were calculated independently from real filings."""

from collections import Counter
from datetime import date

import pytest

from hermes_pipelines_tests.oracle.tolerance import approximate_rows


def test_fund_summary_matches_expected_figures(real_tools, expected_funds):
    for fund, figures in expected_funds.items():
        expected = figures["fund_summary"]
        expected = expected | {"period_end_date": date.fromisoformat(expected["period_end_date"])}
        row = real_tools.run_tool("fund_summary", fund=fund).rows[0]
        assert [{name: row[name] for name in expected}] == approximate_rows([expected])


@pytest.mark.parametrize(
    ("by", "column", "figure"),
    [
        ("currency", "value_usd", "value_usd_by_currency"),
        ("counterparty", "notional_usd", "notional_usd_by_counterparty_lei"),
    ],
)
def test_fund_exposure_matches_expected_figures(real_tools, expected_funds, by, column, figure):
    for fund, expected in expected_funds.items():
        amounts = real_tools.get_mapping("fund_exposure", "key", column, fund=fund, by=by)
        amounts = {key: amount for key, amount in amounts.items() if " " not in key}  # no names
        assert amounts == pytest.approx(expected[figure], rel=1e-9, abs=0.01)


def test_fund_derivatives_sum_to_expected_notional(real_tools, expected_funds):
    for fund, expected in expected_funds.items():
        notionals = real_tools.get_values("fund_derivatives", "notional_usd", fund=fund)
        assert sum(filter(None, notionals)) == pytest.approx(
            expected["fund_summary"]["derivative_notional_usd"], rel=1e-9
        )


def test_fund_changes_does_not_infer_splits_from_inflows(real_tools, expected_funds):
    actions = real_tools.get_values("fund_changes", "action", fund="S000096625")
    assert Counter(actions) == +Counter(expected_funds["S000096625"]["change_counts"])


def test_fund_changes_explains_missing_previous_filing(real_tools):
    page = real_tools.run_tool("fund_changes", fund="VOO")
    assert (page.rows, page.facts["previous_as_of"]) == ([], None)
    assert "No filing of this fund before 2025-06-30" in page.note


def test_overlap_matches_expected_figures(real_tools, expected_funds):
    for fund, figures in expected_funds.items():
        expected = figures["overlap_by_fund"]
        overlaps = real_tools.get_mapping("similar_funds", "fund_id", "overlap", fund=fund)
        assert overlaps == pytest.approx(expected, rel=1e-9)
        for other, overlap in expected.items():
            page = real_tools.run_tool("fund_overlap", fund=fund, other=other, limit=1)
            assert page.facts["total_overlap"] == pytest.approx(overlap, rel=1e-9)


def test_holders_agrees_with_fund_changes(real_tools):
    [change] = real_tools.run_tool("fund_changes", fund="S000096625", filter="applovin").rows
    for params in ({"security": change["security_id"]}, {"issuer": "AppLovin"}):
        traded = real_tools.get_mapping("holders", "fund_id", "traded_usd", **params)
        assert traded["S000096625"] == pytest.approx(change["traded_usd"])
        prices = real_tools.get_mapping("valuation_marks", "balance", "price", **params)
        assert prices[change["balance"]] == pytest.approx(change["value_usd"] / change["balance"])


def test_tools_give_expected_results_for_shared_cases(tools, shared_data):
    cases = shared_data.parent / "cases"
    tools.load_files(cases / "stock-split", cases / "fund-of-funds")
    tools.refresh_database()
    changes = tools.run_tool("fund_changes", fund="S000000933").rows
    assert [(row["issuer"], row["action"], row["traded_usd"]) for row in changes] == [
        ("Birch Inc", "added", 210_000),
        ("Alder Inc", "split", 0),
    ]
    assert tools.get_mapping(
        "portfolio_exposure",
        "label",
        "value_usd",
        portfolio={"S000000935": 1000},
        by="issuer",
    ) == {"Alder Inc": 700, "Birch Inc": 300}
