"""Test argument validation, resolution and paging, and the source `lake`."""

import operator
import subprocess
import sys
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.analytics.projections.graph import refresh_graph
from hermes_pipelines.analytics.tools.framework.catalog import discover_tools
from hermes_pipelines.analytics.tools.framework.declaration import ISSUER, SECURITY
from hermes_pipelines.analytics.tools.framework.resolution import resolve_issuers, resolve_security
from hermes_pipelines.client import Client
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.hot.publishing import publish_selection
from hermes_pipelines.query.hot.selection import select_hot_queries
from hermes_pipelines_tests.analytics.tools.harness import ToolHarness, build_security
from hermes_pipelines_tests.pipeline_harness import build_derivative

APPLE_LEI = "HWUPKR0MPOU8FGXBT394"
MATURITY = "<debtSec><maturityDt>2030-01-01</maturityDt></debtSec>"
VALUES = {
    "037833100": 500,
    "03784Y200": 400,
    "58933Y105": 300,
    "589339209": 300,
    "037833AK6": 100,
    "594918104": -50,
}
FUND = "S000000001"


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    with ToolHarness(tmp_path_factory.mktemp("tools")) as harness:
        growth = {"fund": 1, "seriesName": "Acme Gold Growth Fund", "seriesLei": None}
        harness.load_files(
            harness.write_filing(
                build_security("Apple Inc", 200, "037833100", APPLE_LEI, "AAPL"),
                build_security("Apple Inc", 300, "037833100", APPLE_LEI, "AAPL"),
                build_security("Apple Hospitality REIT Inc", 400, "03784Y200"),
                build_security("Merck &amp; Co Inc", 300, "58933Y105", ticker="MRK"),
                build_security("Merck KGaA", 300, "589339209", ticker="MRK"),
                build_security(
                    "APPLE, INC.", 100, "037833AK6", "N/A", "AAPL", asset="DBT", extra=MATURITY
                ),
                build_security("=Microsoft Corp", -50, "594918104"),
                build_derivative("", value=7, cusip="N/A", identifiers="", lei="N/A"),
                on="2025-06-30",
                net_assets=2000,
                **growth,
            ),
            harness.write_filing(build_security("Apple Inc", 9, "037833100", APPLE_LEI), **growth),
            harness.write_filing(
                build_security("Apple Inc", 11, "037833100", APPLE_LEI),
                fund=2,
                net_assets=0,
                seriesName="Acme Gold Value Fund",
                seriesLei=None,
            ),
        )
        harness.refresh_database()
        yield harness


def test_fund_holdings_sums_lots_and_excludes_derivatives(harness):
    page = harness.run_tool("fund_holdings", fund=FUND)
    assert {row["security_id"]: row["value_usd"] for row in page.rows} == VALUES
    assert [page.rows[0][name] for name in ("issuer", "balance", "weight")] == [
        "Apple Inc",
        20,
        0.25,
    ]
    assert (page.total_rows, page.facts["as_of"]) == (6, date(2025, 6, 30))


def test_fund_holdings_has_no_weight_without_positive_net_assets(harness):
    assert harness.get_values("fund_holdings", "weight", fund="S000000002") == [None]


@pytest.mark.parametrize(
    "period", ["2025-03-31", "2025-03-28", "2025-03", "2025q1", date(2025, 3, 1)]
)
def test_period_selects_filing(harness, period):
    assert harness.get_values("fund_holdings", "value_usd", fund=FUND, period=period) == [9]


@pytest.mark.parametrize("fund", ["s000000002", "ACME gold value fund.", "gold value"])
def test_fund_resolves_by_id_or_name(harness, fund):
    assert harness.run_tool("fund_holdings", fund=fund).facts["fund_id"] == "S000000002"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"fund": None}, "`fund` is required"),
        ({"fund": ["a"]}, "`fund` must be text"),
        ({"fund": "Acme Gold"}, "ambiguous.*S000000001.*S000000002"),
        ({"fund": "Acme Growth"}, r"nothing loaded.*Candidates: Acme Gold Growth Fund \(S0+1\)"),
        ({"fund": "VALUE"}, "company_tickers_mf.json.*fetch fund VALUE"),
        ({"fund": "S000000009"}, "nothing loaded.*S000000001"),
        ({"fund": "%"}, "nothing loaded"),
        ({"period": "2024-12"}, "`period`.*Choose from: 2025-06-30, 2025-03-31"),
        ({"period": "June"}, "`period` cannot be"),
        ({"found": 1}, "no parameter 'found'. Choose from: fund, period, sort"),
        ({"sort": 'weight"; --'}, "`sort`.*Choose from: security_id"),
        ({"filter": {"size": 1}}, "`filter`.*Choose from: security_id"),
        ({"filter": {"weight": {"near": 1}}}, "`filter`.*Choose from: eq"),
        ({"filter": {"weight": "heavy"}}, "`filter` has an invalid value for weight"),
        ({"filter": "{"}, "`filter` is not valid"),
        ({"limit": 0}, "`limit` must be an integer from 1"),
        ({"offset": "x"}, "`offset` must be an integer from 0"),
    ],
)
def test_run_tool_names_invalid_parameter_and_choices(harness, params, message):
    with pytest.raises(InvalidDataError, match=message):
        harness.run_tool("fund_holdings", **{"fund": FUND} | params)


@pytest.mark.parametrize("text", ["037833100", "us0378331005", "aapl"])
def test_resolve_security_accepts_cusip_isin_and_ticker(harness, text):
    assert resolve_security(harness.session, text)["id"] == "037833100"


@pytest.mark.parametrize(
    ("text", "expected_ids"),
    [
        ("apple", {APPLE_LEI, "APPLE INC"}),
        ("Apple Incorporated", {APPLE_LEI, "APPLE INC"}),
        (APPLE_LEI.lower(), {APPLE_LEI}),
        ("Apple Hospitality", {"APPLE HOSPITALITY REIT INC"}),
        ("Merck KGaA", {"MERCK KGAA"}),
    ],
)
def test_resolve_issuers_returns_one_company(harness, text, expected_ids):
    assert {row["id"] for row in resolve_issuers(harness.session, text)} == expected_ids


@pytest.mark.parametrize(
    ("resolve", "text", "message"),
    [
        (resolve_issuers, "Merck", f"`{ISSUER.name}`.*ambiguous.*MERCK CO INC.*MERCK KGAA"),
        (resolve_issuers, "Apple Bank", "nothing loaded.*Candidates: Apple Inc"),
        (resolve_issuers, "?", "nothing loaded"),
        (resolve_security, "MRK", f"`{SECURITY.name}`.*ambiguous.*589339209.*58933Y105"),
        (resolve_security, "US0000000000", "no loaded fund holds"),
    ],
)
def test_resolvers_reject_unknown_and_ambiguous_values(harness, resolve, text, message):
    with pytest.raises(InvalidDataError, match=message):
        resolve(harness.session, text)


def test_resolve_issuers_separates_unrelated_companies_with_one_name(tools):
    first_lei, second_lei, third_lei = APPLE_LEI, "INR2EJN1ERAN0W5ZP974", "5493006MHB84DD0ZWV18"
    tools.load_filing(
        build_security("First Bancorp", 1, "318910106", first_lei),
        build_security("First Bancorp", 1, "318672706", second_lei),
        build_security("Bank of America Corp", 1, "060505104", third_lei),
        build_security("Bank of America Corp", 1, "060505682", "549300S4KLFTLO7GSQ80"),
    )
    tools.refresh_database()
    assert len(resolve_issuers(tools.session, "Bank of America")) == 2
    with pytest.raises(InvalidDataError, match=f"ambiguous.*{first_lei}.*{second_lei}"):
        resolve_issuers(tools.session, "First Bancorp")


@given(
    st.sampled_from(["eq", "ne", "gt", "gte", "lt", "lte"]),
    st.sampled_from([-100, 100, 300, 450]),
    st.integers(0, 7),
    st.integers(1, 7),
)
def test_run_tool_pages_like_python(harness, comparison, threshold, offset, limit):
    compare = getattr(operator, comparison.replace("te", "e"))
    expected = sorted((value, key) for key, value in VALUES.items() if compare(value, threshold))
    row_filter = {"value_usd": {comparison: threshold}}
    page = harness.run_tool(
        "fund_holdings", fund=FUND, filter=row_filter, sort="value_usd", offset=offset, limit=limit
    )
    assert [(row["value_usd"], row["security_id"]) for row in page.rows] == expected[offset:][
        :limit
    ]
    assert page.total_rows == len(expected)


@pytest.mark.parametrize(
    ("row_filter", "expected"),
    [
        ("HOSPITALITY", [400]),
        ('{"asset_type": "DBT"}', [100]),
        ({"value_usd": [400, -50]}, [400, -50]),
        ({"issuer": {"contains": "kgaa"}, "weight": {"ne": None}}, [300]),
        ("' OR 1=1 --", []),
    ],
)
def test_filter_accepts_text_values_and_lists(harness, row_filter, expected):
    assert (
        harness.get_values("fund_holdings", "value_usd", fund=FUND, filter=row_filter) == expected
    )


def test_search_values_only_current_holdings_and_ranks_exact_match_first(harness):
    rows = harness.run_tool("search", text="appl", filter={"kind": "issuer"}).rows
    assert [(row["id"], row["value_usd"]) for row in rows] == [
        (APPLE_LEI, 511),
        ("APPLE HOSPITALITY REIT INC", 400),
        ("APPLE INC", 100),
    ]
    assert harness.get_values("search", "value_usd", text="Apple Inc") == [
        511,
        511,
        100,
        100,
        400,
        400,
    ]
    assert harness.get_values("search", "id", text="growth acme") == [FUND]
    assert harness.get_values("search", "id", text="pple") == []


def test_client_caches_pages_and_precomputes_tool(harness):
    task = {"tool": "fund_holdings", "params": {"fund": FUND}, "limit": 2, "name": "top_two"}
    with Client(harness.settings) as client:
        first, second = client.query(**task), client.query(**task)
        assert (first.source, first.cached, second.cached) == ("lake", False, True)
        for result in (first, second):
            assert (len(result.data), result.total_rows, result.truncated) == (2, 6, True)
            assert result.facts["as_of"] == "2025-06-30"
        with pytest.warns(UserWarning, match="2 of 6 rows"):
            assert list(second.to_frame()["value_usd"]) == [500, 400]
        empty = client.query(tool="fund_holdings", params={"fund": FUND, "filter": "none"})
        assert empty.to_frame()["weight"].dtype == float
        assert client.query(tool="fund_holdings", params={"fund": "X"}).error_kind == "invalid"

        refresh_graph(harness.settings)
        publish_selection(select_hot_queries(harness.settings), harness.settings)
        payload = client.aggregate("top_two")
        assert (payload.rows, payload.extras["total_rows"]) == (first.data, 6)


def test_client_reads_new_database_version(tools):
    with Client(tools.settings) as client:
        task = {"tool": "fund_holdings", "params": {"fund": FUND}}
        assert client.query(**task).error_kind == "no_data"
        for value, day in ((1, "2025-03-31"), (2, "2025-06-30")):
            tools.load_filing(build_security("Alder", value, "037833100"), on=day)
            tools.refresh_database()
            assert client.query(**task).data[0]["value_usd"] == value


def test_discover_tools_imports_no_heavy_dependency():
    code = (
        "import sys, hermes_pipelines.client; "
        "assert 'hermes_pipelines.analytics.tools' not in sys.modules; "
        "from hermes_pipelines.analytics.tools.framework import arguments, catalog; "
        "catalog.discover_tools(); "
        "print(sys.modules.keys() & {'duckdb', 'pyarrow', 'pandas', 'numpy'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    assert {"search", "fund_holdings"} <= discover_tools().keys()


def test_holders_resolves_leading_words_only_if_they_fit_one_company(tools):
    tools.load_filing(
        build_security("Costco Wholesale Corp", 10, "22160K105", APPLE_LEI),
        build_security("COSTCO WHOLESALE CORPORATION", 20, "22160KAP0"),
        build_security("American International Group Inc", 30, "026874784"),
        build_security("American Express Co", 40, "025816109"),
    )
    tools.refresh_database()
    page = tools.run_tool("holders", issuer="Costco")
    assert [row["value_usd"] for row in page.rows] == [30]
    assert "Costco Wholesale Corp" in page.note
    assert "COSTCO WHOLESALE CORPORATION" in page.note
    with pytest.raises(InvalidDataError, match=r"ambiguous.*American Express.*International"):
        tools.run_tool("holders", issuer="American")
    with pytest.raises(InvalidDataError, match=r"nothing loaded.*Candidates: .*Costco"):
        tools.run_tool("holders", issuer="Wholesale")
