"""Test `fund_holdings`, `fund_flows` and `fund_returns` against independent figures."""

import random

import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines_tests import oracle
from hermes_pipelines_tests.oracle import funds
from hermes_pipelines_tests.oracle.rules import select_effective_filings
from hermes_pipelines_tests.pipeline_harness import assert_rows_match, build_holding


def test_flows_returns_and_holdings_match_expected_figures(real_tools, expected_funds):
    for fund, expected in expected_funds.items():
        flows = real_tools.run_tool("fund_flows", fund=fund).rows
        assert {row["month"]: row["net_flow_usd"] for row in flows} == pytest.approx(
            expected["net_flow_usd_by_month"], abs=0.01
        )
        returns = real_tools.run_tool("fund_returns", fund=fund).rows
        assert {
            f"{row['month']} {row['class_id']}": row["return_pct"] for row in returns
        } == expected["return_pct_by_month_and_class"]
        top_weights = real_tools.get_values("fund_holdings", "weight", fund=fund, limit=10)
        assert sum(top_weights) == pytest.approx(expected["fund_summary"]["top10_weight"] or 0)


@pytest.mark.parametrize("fund", ["VOO", "vfiax", "C000092055", "Vanguard 500 Index Fund"])
def test_fund_resolves_by_ticker_class_and_name(real_tools, fund):
    assert real_tools.run_tool("fund_flows", fund=fund).facts["fund_id"] == "S000002839"
    assert real_tools.get_values("search", "id", text=fund)[0] == "S000002839"


def test_fund_error_explains_ticker_of_unloaded_fund(real_tools):
    with pytest.raises(InvalidDataError, match=r"'VTI' is the fund S000002848.*fetch fund"):
        real_tools.run_tool("fund_flows", fund="VTI")


def test_fund_returns_has_tickers(real_tools):
    returns = real_tools.get_values(
        "fund_returns", "return_pct", fund="VOO", filter={"ticker": "VOO"}
    )
    assert returns == [-0.67929, 6.29262, 5.08208]


def write_figures(tools, day, sales, returns):
    flows = "".join(
        f'<mon{month}Flow sales="{amount}" reinvestment="1" redemption="-4"/>'
        for month, amount in enumerate(sales, 1)
    )
    attributes = " ".join(f'rtn{month}="{value}"' for month, value in enumerate(returns, 1))
    figures = (
        f'<returnInfo><monthlyTotReturns><monthlyTotReturn classId="C000000001" {attributes}/>'
        f"</monthlyTotReturns></returnInfo>{flows}</fundInfo>"
    )
    path = tools.write_filing(on=day)
    path.write_text(path.read_text().replace("</fundInfo>", figures))
    return path


def test_flows_and_returns_prefer_later_period_and_keep_missing_values(tools):
    tools.load_files(
        write_figures(tools, "2025-04-30", (20, "N/A", 40), (2, 3, "N/A")),
        write_figures(tools, "2025-03-31", (10, 11, 12), (1, 1.1, 1.2)),
    )
    tools.refresh_database()
    fund = "S000000001"
    assert tools.get_values("fund_flows", "net_flow_usd", fund=fund) == [6, 16, None, 36]
    assert tools.get_values("fund_flows", "redemptions_usd", fund=fund) == [4] * 4
    assert tools.get_values("fund_returns", "return_pct", fund=fund) == [1, 2, 3]


def generate_figures_xml(rng):
    """Return a filing's returns and flows, with missing, zero and negative values."""

    def draw_value(limit):
        return rng.choice(["N/A", 0, *(round(rng.uniform(-limit, limit), 2) for _ in range(4))])

    returns = "".join(
        f'<monthlyTotReturn classId="C{number:09}" rtn1="{draw_value(9)}" '
        f'rtn2="{draw_value(9)}" rtn3="{draw_value(9)}"/>'
        for number in rng.sample(range(1, 4), 2)
    )
    flows = "".join(
        f'<mon{month}Flow sales="{draw_value(1e6)}" reinvestment="{draw_value(1e3)}" '
        f'redemption="{draw_value(1e6)}"/>'
        for month in (1, 2, 3)
    )
    return f"<returnInfo><monthlyTotReturns>{returns}</monthlyTotReturns></returnInfo>{flows}"


def test_flows_and_returns_match_oracle_with_amendments_and_overlapping_periods(tools):
    rng, paths = random.Random(1), []
    for fund in (1, 2, 3):
        for day in ("2024-10-31", "2025-01-31", "2025-02-28", "2025-03-31"):
            for form in ("NPORT-P", "NPORT-P/A")[: rng.randint(1, 2)]:
                path = tools.write_filing(build_holding(10), fund=fund, on=day, form=form)
                figures = generate_figures_xml(rng)
                path.write_text(path.read_text().replace("</fundInfo>", f"{figures}</fundInfo>"))
                paths.append(path)
    tools.load_files(*paths)
    tools.refresh_database()
    filings = select_effective_filings(oracle.read_filings(paths))
    assert len(paths) > len(filings) == 12
    filings.sort(key=lambda filing: filing.period, reverse=True)
    for fund in {filing.fund for filing in filings}:
        history = [filing for filing in filings if filing.fund == fund]
        assert_rows_match(
            tools.run_tool("fund_flows", fund=fund).rows, funds.compute_flows(history)
        )
        assert_rows_match(
            tools.run_tool("fund_returns", fund=fund).rows, funds.compute_returns(history)
        )
