"""Test the oracle itself against published figures and small worked examples."""

import json
from datetime import date

import pytest

from hermes_pipelines_tests.oracle import compute_aggregates
from hermes_pipelines_tests.oracle.model import (
    CurrencyAmount,
    CurrencyContract,
    OptionContract,
    OracleFiling,
    OraclePosition,
)
from hermes_pipelines_tests.oracle.rules import (
    compute_exchange_rates,
    select_effective_filings,
    set_notionals,
)
from hermes_pipelines_tests.oracle.tables import compute_municipal_rows, compute_trend_rows
from hermes_pipelines_tests.oracle.tolerance import approximate_rows

MARCH, JUNE = date(2025, 3, 31), date(2025, 6, 30)


def make_position(value=100.0, **fields):
    defaults = {"asset_type": "EC", "issuer_type": "CORP", "units": "NS", "balance": 1.0}
    defaults |= {"currency": "USD", "exchange_rate": None, "is_derivative": "contract" in fields}
    return OraclePosition(value=value, **defaults | fields)


def make_filing(fund, report_date, *positions, **fields):
    defaults = {"is_amendment": False, "filed_on": date(2025, 8, 1), "accession": "1"}
    defaults |= {"content_hash": "", "is_xml": True, "net_assets": 1000.0}
    return OracleFiling(fund, report_date, positions=list(positions), **defaults | fields)


def test_compute_aggregates_matches_expected_figures_on_real_filings(shared_data):
    expected = json.loads((shared_data / "expected" / "nport.json").read_text())
    actual = compute_aggregates((shared_data / "nport").iterdir())
    assert actual.keys() == expected.keys()
    for name, rows in expected.items():
        actual_rows = [{column: row[column] for column in rows[0]} for row in actual[name]]
        assert actual_rows == approximate_rows(rows, absolute=1e-6)  # the file rounds its coupons


def test_effective_filings_prefer_amendment_and_xml_over_bulk_duplicate():
    amendment = make_filing("A", date(2025, 3, 28), is_amendment=True)
    bulk_duplicate = make_filing(
        "A", MARCH, is_amendment=True, is_xml=False, filed_on=date(2025, 8, 9)
    )
    original = make_filing("A", MARCH, filed_on=date(2025, 9, 1))
    [effective] = select_effective_filings([amendment, bulk_duplicate, original])
    assert (effective.is_amendment, effective.is_xml) == (True, True)
    assert effective.filed_on == bulk_duplicate.filed_on


@pytest.mark.parametrize(
    ("quotes", "rate"), [([150, 148, 1 / 150], 148), ([150, 148], 149), ([150, 1 / 150], None)]
)
def test_exchange_rates_ignore_inverted_quote(quotes, rate):
    filings = [
        make_filing(str(quote), MARCH, make_position(currency="JPY", exchange_rate=quote))
        for quote in quotes
    ]
    assert compute_exchange_rates(filings).get((MARCH, "JPY")) == rate


@pytest.mark.parametrize(
    ("fields", "notional"),
    [
        ({"contract": CurrencyContract(CurrencyAmount(50, "EUR"), CurrencyAmount(-99, "USD"))}, 99),
        ({"contract": CurrencyContract(CurrencyAmount(50, "EUR"), CurrencyAmount(7, "GBP"))}, 100),
        ({"contract": CurrencyContract(CurrencyAmount(7, "GBP"), CurrencyAmount(50, "EUR"))}, None),
        (
            {
                "contract": OptionContract(100, 5, nested=CurrencyAmount(-30, "EUR")),
                "asset_type": "DE",
            },
            60,
        ),
        ({"contract": OptionContract(100, 5), "asset_type": "DCO", "balance": -2}, 1000),
        ({"contract": OptionContract(100, 5), "asset_type": "DIR"}, None),
        ({"contract": CurrencyAmount(100_001, "USD")}, None),
        ({"units": "PA", "balance": 40, "currency": "EUR"}, 80),
        ({"value": -12}, 12),
        ({"value": None}, None),
    ],
)
def test_set_notionals_depends_on_position_type(fields, notional):
    position = make_position(**fields)
    set_notionals(
        [make_filing("A", MARCH, position, make_position(currency="EUR", exchange_rate=0.5))]
    )
    assert position.notional == notional


def test_like_for_like_change_excludes_fund_with_one_filing():
    first, second = compute_trend_rows(
        [
            make_filing("A", date(2025, 1, 31), make_position(7)),
            make_filing("A", MARCH, make_position(100)),
            make_filing("A", JUNE, make_position(110)),
            make_filing("B", JUNE, make_position(890, issuer_type="RF")),
        ]
    )
    assert (first["market_value_usd"], first["like_for_like_change"]) == (100, None)
    assert (first["complete"], second["complete"]) == (False, True)
    assert (second["like_for_like_change"], second["fund_shares_usd"]) == (0.1, 890)


def test_municipal_averages_are_weighted_by_positive_value():
    def make_bond(value, coupon, year, **fields):
        terms = {"coupon": coupon, "maturity": date(year, 3, 31), **fields}
        return make_position(value, asset_type="DBT", issuer_type="MUN", **terms)

    bonds = (
        make_bond(300, 4, 2029),
        make_bond(100, 8, 2033, distressed=True),
        make_bond(-50, 20, 2060),
    )
    (row,) = compute_municipal_rows([make_filing("A", MARCH, *bonds)])
    assert (row["avg_coupon_pct"], row["avg_years_to_maturity"]) == (5, 5)
    assert (row["market_value_usd"], row["distressed_value_usd"]) == (350, 100)
