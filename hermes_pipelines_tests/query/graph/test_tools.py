import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.graph.tools import build_tool_query
from hermes_pipelines_tests.query.graph.cases import group_by, sum_usd_values
from hermes_pipelines_tests.query.graph.helpers import query_rows
from hermes_pipelines_tests.query.graph.portfolio import HOLDS

CURRENT_HOLDINGS = [holding for holding in HOLDS if holding.filing.is_current]
EXPOSED_HOLDINGS = {
    ("country", code): [
        holding
        for holding in CURRENT_HOLDINGS
        if holding.country == code and not holding.is_derivative
    ]
    for code in ("US", "JP", "FR")
} | {
    ("currency", code): [
        holding for holding in CURRENT_HOLDINGS if holding.security.currency.code == code
    ]
    for code in ("USD", "EUR")
}
ID_GETTERS = {
    "fund_id": lambda holding: holding.filing.fund.id,
    "security_id": lambda holding: holding.security.id,
    "issuer_id": lambda holding: holding.security.issuer and holding.security.issuer.id,
}
GRAINS = {
    "path": ["fund_id", "security_id", "issuer_id"],
    "fund": ["fund_id"],
    "issuer": ["issuer_id"],
    "security": ["security_id"],
}


@pytest.mark.parametrize("grain", GRAINS)
@pytest.mark.parametrize(("parameter_name", "code"), EXPOSED_HOLDINGS)
def test_tool_query_sums_latest_exposure_and_counts_each_fund_once(
    reader, parameter_name, code, grain
):
    rows = query_rows(
        reader,
        *build_tool_query(f"{parameter_name}_paths", {parameter_name: code, "by": grain}, 100),
    )
    expected = dict(
        group_by(
            EXPOSED_HOLDINGS[parameter_name, code],
            lambda holding: tuple(ID_GETTERS[column](holding) for column in GRAINS[grain]),
        )
    )
    assert len(rows) == len(expected)
    assert [row["value_usd"] for row in rows] == sorted(
        map(sum_usd_values, expected.values()), reverse=True
    )
    for row in rows:
        holdings = expected[tuple(row[key] for key in GRAINS[grain])]
        assert (row[parameter_name], row["positions"], row["value_usd"]) == (
            code,
            len(holdings),
            sum_usd_values(holdings),
        )
        if "fund_id" in row:
            assert row["as_of"] == holdings[0].filing.period_end_date.isoformat()
        else:
            assert row["funds"] == len(set(map(ID_GETTERS["fund_id"], holdings)))


def test_build_tool_query_normalizes_parameters():
    canonical_query = build_tool_query("country_paths", {"country": "JP"}, 100)
    assert build_tool_query("country_paths", {"code": " jp "}, 100) == canonical_query


@pytest.mark.parametrize("grain", GRAINS)
def test_tool_query_returns_largest_rows_plus_one(reader, grain):
    rows = query_rows(reader, *build_tool_query("country_paths", {"country": "US", "by": grain}, 1))
    grouped_holdings = group_by(
        EXPOSED_HOLDINGS["country", "US"],
        lambda holding: tuple(ID_GETTERS[column](holding) for column in GRAINS[grain]),
    )
    totals = sorted((sum_usd_values(holdings) for _, holdings in grouped_holdings), reverse=True)
    assert [row["value_usd"] for row in rows] == totals[:2]


@pytest.mark.parametrize("params", [None, {"country": "Japan"}, {"country": "JP", "year": 2025}])
def test_build_tool_query_shows_example_for_invalid_code(params):
    with pytest.raises(InvalidDataError, match='"country": "JP"'):
        build_tool_query("country_paths", params, 100)
