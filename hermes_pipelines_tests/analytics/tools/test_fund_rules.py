"""Test the inference of splits and changed identifiers, and the limits of look-through."""

import json
import random

import pytest

from hermes_pipelines_tests.analytics.tools.harness import ToolHarness, build_security

# By name: each holder's ratio of balances, the ratio of prices, and the true factor.
SPLIT_CASES = {
    "two for one": ([2], 0.53, 2),
    "three for two": ([1.5], 0.66, 1.5),
    "ten for one with a sale": ([9.2], 0.11, 10),
    "fifty for one": ([50.4], 0.022, 50),
    "reverse": ([0.05], 17, 0.05),
    "one holder sold most": ([4, 4.03, 3.98, 0.9], 0.26, 4),
    "doubled at the same price": ([2], 1.05, 1),
    "bought after a fall": ([1.45], 0.6, 1),
    "trimmed after a rise": ([0.75], 1.5, 1),
    "one holder doubled after a crash": ([2, 1, 1.01], 0.5, 1),
}


def build_shares(name, cusip, balance, price, **overrides):
    return build_security(name, balance * price, cusip, balance=balance, **overrides)


def build_pool(cusip, balance):
    debt = "<debtSec><maturityDt>2050-01-01</maturityDt></debtSec>"
    return build_shares("Pool", cusip, balance, 1, asset="DBT", units="PA", extra=debt)


@pytest.fixture(scope="module")
def split_tools(tmp_path_factory):
    with ToolHarness(tmp_path_factory.mktemp("splits")) as tools:
        paths = []
        for fund in range(4):
            before, after = [], []
            for index in range(20):
                holding = (f"Stable {index}", f"{index + 50}000A101", 1000)
                before.append(build_shares(*holding, 10))
                after.append(build_shares(*holding, random.Random(index).uniform(9, 11)))
            for index, (name, (ratios, price_ratio, _)) in enumerate(SPLIT_CASES.items()):
                for ratio in ratios[fund : fund + 1]:
                    cusip = f"{index + 10}000A101"
                    before.append(build_shares(name, cusip, 1000, 100))
                    after.append(build_shares(name, cusip, 1000 * ratio, 100 * price_ratio))
            paths += [
                tools.write_filing(*before, fund=fund + 1, on="2024-12-31"),
                tools.write_filing(*after, fund=fund + 1),
            ]
        tools.load_files(*paths)
        tools.refresh_database()
        yield tools


def test_fund_changes_infers_split_factors(split_tools):
    factors = split_tools.get_mapping("fund_changes", "issuer", "split_factor", fund="S000000001")
    assert factors == pytest.approx({name: case[2] for name, case in SPLIT_CASES.items()})


def test_fund_changes_applies_split_that_only_other_holders_show(split_tools):
    [row] = split_tools.run_tool("fund_changes", fund="S000000004").rows
    assert (row["action"], row["traded_usd"]) == ("split", pytest.approx((900 - 4000) * 26))


def test_fund_changes_separates_trades_from_changed_identifiers(tools):
    tools.load_files(
        tools.write_filing(
            build_shares("Alder", "11111A101", 100, 10, title="Alder Class A"),
            build_shares("Birch", "22222B101", 100, 10),
            build_pool("31400AAA1", 500),
            build_pool("31400AAB1", 900),
            on="2024-12-31",
        ),
        tools.write_filing(
            build_shares("Alder", "11111A200", 100, 10, title="Alder Class C"),
            build_shares("Birch", "22222B200", 130, 10),
            build_pool("31400AAC1", 500),
            build_pool("31400AAD1", 700),
        ),
    )
    tools.refresh_database()
    assert tools.get_mapping("fund_changes", "security_id", "traded_usd", fund="S000000001") == {
        "11111A101": -1000,
        "11111A200": 1000,
        "22222B200": 300,
        "31400AAB1": -900,
        "31400AAD1": 700,
    }


def test_portfolio_exposure_opens_by_ticker_and_keeps_other_rows(tools):
    tickers = tools.directory / "company_tickers_mf.json"
    tickers.write_text(
        json.dumps(
            {
                "fields": ["cik", "seriesId", "classId", "symbol"],
                "data": [[1, "S000000002", "C000000002", "TWO"]],
            }
        )
    )
    alder = build_security("Alder", 50, "33333A101")
    tools.load_files(
        tickers,
        tools.write_filing(
            build_security("Fund Two", 60, "22222F101", ticker="TWO", issuerCat="RF"),
            build_security("Foreign", 30, "G2222F101", ticker="TWO", invCountry="GB"),
            build_security("Unloaded", 10, "44444F101", issuerCat="RF"),
            net_assets=100,
        ),
        tools.write_filing(alder, fund=2, net_assets=50),
        tools.write_filing(alder, fund=3, net_assets=-5, seriesName="Insolvent"),
    )
    tools.refresh_database()
    portfolio = {"S000000001": 1000, "S000000003": 7}
    assert tools.get_mapping(
        "portfolio_exposure", "label", "value_usd", portfolio=portfolio, by="issuer"
    ) == {"Alder": 600, "Foreign": 300, "Unloaded": 100, "Insolvent": 7}
    assert tools.get_values("portfolio_exposure", "weight", portfolio={"Insolvent": 7}) == [1]
    assert tools.get_values("fund_overlap", "overlap", fund="TWO", other="Insolvent") == [None]


def test_tools_count_each_filing_once_across_segments(tools):
    def write_filing(fund, value, **options):
        shares = build_security("Alder", value, "33333A101")
        return tools.write_filing(shares, fund=fund, net_assets=100, **options)

    tools.load_files(*(write_filing(fund, 10) for fund in range(1, 13)))
    tools.refresh_database()
    tools.load_files(write_filing(1, 50, form="NPORT-P/A"))
    tools.refresh_database()
    assert len(tools.session.fetch_rows("SELECT DISTINCT positions_table FROM filing_lookup")) == 2
    assert tools.get_values("holders", "value_usd", security="33333A101") == [50] + [10] * 11
    assert tools.get_values("similar_funds", "overlap", fund="S000000001") == [0.1] * 11
    portfolio = {"S000000001": 100, "S000000002": 100}
    assert tools.get_values("portfolio_exposure", "value_usd", portfolio=portfolio) == [60]


def test_current_view_tools_are_empty_after_final_filing(tools):
    tools.load_filing(build_security("Alder", 10, "33333A101"), isFinalFiling="Y")
    tools.refresh_database()
    assert tools.run_tool("holders", security="33333A101").rows == []
    assert tools.run_tool("similar_funds", fund="S000000001").rows == []
