"""Compare the fund tools and the fund aggregates with the oracle, on a generated market."""

import pytest

from hermes_pipelines_tests.analytics.tools.generated_market import (
    PERIODS,
    MarketGenerator,
    build_lei,
    get_bond_cusip,
    get_stock_cusip,
)
from hermes_pipelines_tests.analytics.tools.harness import ToolHarness
from hermes_pipelines_tests.oracle import fund_tables, funds
from hermes_pipelines_tests.oracle.coverage import select_current_filings
from hermes_pipelines_tests.pipeline_harness import assert_rows_match

pytestmark = pytest.mark.extended
GROUPINGS = ("asset_type", "sector", "country", "issuer", "currency", "counterparty")


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    with ToolHarness(tmp_path_factory.mktemp("market")) as harness:
        generator = MarketGenerator(harness, seed=1)
        harness.load_files(*generator.paths)
        harness.refresh_database()
        yield harness, generator.build_oracle()


def approximate(amounts):
    return pytest.approx(amounts, rel=1e-9, abs=0.01)


def test_fund_summary_and_derivatives_match_oracle(generated):
    tools, market = generated
    for filing in select_current_filings(market.filings):
        assert_rows_match(
            tools.run_tool("fund_summary", fund=filing.fund).rows,
            list(map(funds.compute_summary, market.get_history(filing.fund))),
        )
        assert_rows_match(
            tools.run_tool("fund_derivatives", fund=filing.fund, sort="value_usd").rows,
            [
                {
                    "counterparty_id": funds.get_counterparty(position),
                    "notional_usd": position.notional,
                    "value_usd": position.value,
                }
                for position in sorted(funds.list_derivatives(filing), key=lambda item: item.value)
            ],
        )


@pytest.mark.parametrize("by", GROUPINGS)
def test_fund_exposure_matches_oracle(generated, by):
    tools, market = generated
    for filing in market.filings[::4]:
        assert tools.get_mapping(
            "fund_exposure", "key", "value_usd", fund=filing.fund, period=filing.period, by=by
        ) == approximate(market.compute_exposure(filing, by))


def test_fund_exposure_counts_legs_without_rate(generated):
    page = generated[0].run_tool("fund_exposure", fund="Fund 2", by="currency")
    assert page.facts["legs_without_rate"] == 1
    assert "no rate or no amount: 1." in page.note


@pytest.mark.parametrize("by", GROUPINGS)
def test_portfolio_exposure_matches_oracle_despite_cycle(generated, by):
    tools, market = generated
    portfolio = {"S000000007": 5e6, "S000000008": 2e6, "S000000001": 1e6}
    expected = funds.sum_by_key(
        pair
        for fund, amount in portfolio.items()
        for pair in market.compute_look_through(fund, amount, by).items()
    )
    assert tools.get_mapping(
        "portfolio_exposure", "key", "value_usd", portfolio=portfolio, by=by
    ) == approximate(expected)


def test_fund_changes_matches_oracle(generated):
    tools, market = generated
    actions = set()
    for filing in market.filings:
        if filing.period == PERIODS[0]:
            continue
        params = {"fund": filing.fund, "period": filing.period, "sort": "security_id"}
        rows = tools.run_tool("fund_changes", **params).rows
        expected = [
            {"security_id": cusip, "action": change["action"], "traded_usd": change["traded_usd"]}
            for cusip, change in sorted(market.compute_changes(filing).items())
        ]
        assert_rows_match(rows, expected)
        actions |= {row["action"] for row in rows}
    assert actions == {"new", "added", "reduced", "exited", "matured", "split"}


@pytest.mark.parametrize("index", range(7))
def test_holders_matches_oracle(generated, index):
    tools, market = generated
    cusip = get_stock_cusip(index, is_renamed=True)
    issuer = market.issuers[cusip]
    issuer_cusips = {key for key, value in market.issuers.items() if value == issuer}
    for params, cusips in (({"security": cusip}, {cusip}), ({"issuer": issuer}, issuer_cusips)):
        expected = []
        for filing in select_current_filings(market.filings):
            securities, changes = funds.list_securities(filing), market.compute_changes(filing)
            if values := [securities[key].value for key in cusips & securities.keys()]:
                traded = sum((changes[key]["traded_usd"] for key in cusips & changes.keys()), 0.0)
                expected.append(
                    {
                        "fund_id": filing.fund,
                        "value_usd": sum(values),
                        "weight": sum(values) / filing.net_assets,
                        "traded_usd": traded if market.get_previous(filing) else None,
                    }
                )
        assert expected
        expected.sort(key=lambda row: -row["value_usd"])
        assert_rows_match(tools.run_tool("holders", **params).rows, expected)


@pytest.mark.parametrize("cusip", [get_stock_cusip(0), get_stock_cusip(5), get_bond_cusip(1)])
def test_valuation_marks_matches_oracle(generated, cusip):
    tools, market = generated
    assert {
        (row["period_end_date"], row["fund_id"]): pytest.approx((row["price"], row["median_price"]))
        for row in tools.run_tool("valuation_marks", security=cusip).rows
    } == market.compute_marks(cusip)


def test_fund_overlap_and_similar_funds_match_oracle(generated):
    tools, market = generated
    [filing, *_] = market.get_history("S000000006")
    overlaps = {
        other.fund: funds.compute_overlaps(filing, other)
        for other in select_current_filings(market.filings)
        if other is not filing
    }
    for other, expected in overlaps.items():
        assert tools.get_mapping(
            "fund_overlap", "security_id", "overlap", fund=filing.fund, other=other
        ) == pytest.approx(expected)
    assert tools.get_mapping(
        "similar_funds", "fund_id", "overlap", fund=filing.fund
    ) == pytest.approx({other: sum(values.values()) for other, values in overlaps.items()})


@pytest.mark.parametrize(
    ("name", "compute_rows"),
    [
        ("fund_flow_trend", fund_tables.compute_flow_rows),
        ("counterparty_exposure", fund_tables.compute_counterparty_rows),
        ("fund_risk_ranking", fund_tables.compute_risk_rows),
    ],
)
def test_aggregate_matches_oracle(generated, name, compute_rows):
    tools, market = generated
    expected = compute_rows(market)
    assert expected
    assert_rows_match(tools.get_rows(name), expected)


def test_top_holdings_matches_oracle(generated):
    tools, market = generated
    payload = tools.refresh_aggregate("top_holdings").payload
    values = fund_tables.compute_issuer_values(market)
    assert {row["issuer_id"]: row["value_usd"] for row in payload.rows} == approximate(
        {issuer: value for issuer, value in values.items() if value > 0}
    )
    trades = fund_tables.compute_issuer_trades(market)
    for table, sign in (("most_bought", 1), ("most_sold", -1)):
        assert {row["issuer_id"]: row["traded_usd"] for row in payload.table(table)} == approximate(
            {issuer: amount for issuer, amount in trades.items() if sign * amount > 0.005}
        )


def test_contributors_add_up_to_traded_amount(generated):
    tools, market = generated
    tools.refresh_aggregate("top_holdings")
    where = {"issuer_id": build_lei(20)}
    amounts = tools.get_values(
        "contributors", "value_usd", asset="top_holdings", where=where, measure="traded_usd"
    )
    expected = fund_tables.compute_issuer_trades(market)[build_lei(20)]
    assert sum(filter(None, amounts)) == approximate(expected)
