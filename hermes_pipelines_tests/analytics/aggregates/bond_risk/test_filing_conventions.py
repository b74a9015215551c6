"""Test the ranking on the conventions of real filers: zero rates, call dates and uneven dates."""

import random
from datetime import date

import pytest

from hermes_pipelines_tests.analytics.aggregates.bond_risk.builders import (
    BOND_RISK,
    build_bond,
    build_peer_bonds,
    compute_reference_price,
    compute_reference_yield,
    get_rows_by_title,
)
from hermes_pipelines_tests.pipeline_harness import build_holding

MATURITY = date(2031, 3, 15)
GOLDMAN_FILING = "nport/0000822977_S000013795_2023-03-31.xml"


def build_loan(title, price, coupon=7, other_id=None, **overrides):
    identifiers = other_id and f'<other otherDesc="Internal" value="{other_id}"/>'
    fields = {"asset": "LON", "coupon_kind": "Floating", "identifiers": identifiers} | overrides
    return build_bond(title, price, coupon, **fields)


@pytest.mark.parametrize(
    "overrides",
    [{}, {"coupon_kind": "Variable"}, {"coupon_kind": "None"}, {"asset": "DBT"}],
    ids=["floating", "variable", "none", "note"],
)
def test_ranking_estimates_floating_rate_filed_as_zero_from_peers(pipeline, overrides):
    pipeline.load_filing(
        *(build_loan(f"Sound {index}", 100, **overrides) for index in range(5)),
        build_loan("Weak", 86, 0, **overrides),
        build_loan("Unsettled", 100, 0, **overrides),
    )
    rows = get_rows_by_title(pipeline)
    weak_yield, peer_yield = (compute_reference_yield(price, 7, MATURITY) for price in (86, 100))
    assert rows["Weak"]["spread_bp"] == pytest.approx(100 * (weak_yield - peer_yield), abs=0.1)
    assert [rows["Weak"][name] for name in ("rank", "coupon_pct", "yield_pct")] == [1, None, None]
    assert "assumes its peers' 7.00%" in rows["Weak"]["reasons"][-1]
    assert rows["Unsettled"]["spread_bp"] == 0


def test_ranking_uses_benchmark_for_missing_rate_without_floating_peers(pipeline):
    pipeline.load_filing(*build_peer_bonds(5), build_loan("Weak", 86, 0))
    expected_spread = 100 * (compute_reference_yield(86, 5, MATURITY) - 5)
    assert pipeline.get_rows(BOND_RISK)[0]["spread_bp"] == pytest.approx(expected_spread, abs=0.1)


@pytest.mark.parametrize("seed", range(2))
def test_ranking_of_material_bonds_is_unchanged_by_consumer_loans(pipeline, seed):
    generator = random.Random(seed)
    pipeline.load_filing(*build_peer_bonds(), build_bond("Troubled", 40, par=1e8))
    expected_rows = pipeline.get_rows(BOND_RISK)
    loans = [
        build_loan(
            "Consumer loan",
            generator.uniform(2, 100),
            other_id=f"L{index}",
            par=generator.uniform(5, 40_000),
            default=index % 5 == 0,
        )
        for index in range(1100)
    ]
    pipeline.load_filing(*loans, fund=2)
    payload = pipeline.refresh_aggregate(BOND_RISK).payload
    assert payload.rows[:8] == expected_rows
    assert "under $100,000" in payload.rows[8]["reasons"][0]
    assert payload.extras["bonds_immaterial"] == 1100
    assert payload.extras["bonds_immaterial_in_default_or_arrears"] == 220


def test_ranking_measures_size_of_worthless_default_by_principal(pipeline):
    pipeline.load_filing(*build_peer_bonds(), build_loan("Written off", 0, default=True))
    assert get_rows_by_title(pipeline)["Written off"]["risk_score"] == 100


def test_security_key_uses_other_id_only_for_loans_that_one_filing_repeats(pipeline):
    pipeline.load_files(
        pipeline.write_filing(
            build_loan("Shared", 99, other_id="A1"),
            build_loan("Tranche", 99, other_id="A2"),
            build_loan("Tranche", 80, other_id="A3"),
        ),
        pipeline.write_filing(build_loan("Shared", 99, other_id="B1"), fund=2),
    )
    rows = pipeline.get_rows(BOND_RISK)
    actual = sorted((row["title"], row["price"], row["funds"]) for row in rows)
    assert actual == [("Shared", 99, 2), ("Tranche", 80, 1), ("Tranche", 99, 1)]


def test_spread_uses_peers_of_same_quarter(pipeline):
    old_date = date(2022, 3, 31)
    old_price = compute_reference_price(2, 4, MATURITY, old_date)
    pipeline.load_files(
        pipeline.write_filing(*build_peer_bonds(7)),
        pipeline.write_filing(
            *(build_bond(f"Old {index}", old_price, 4) for index in range(9)), fund=2, on=old_date
        ),
    )
    assert pipeline.get_column("spread_bp", BOND_RISK) == [0] * 16


def test_ranking_takes_price_terms_and_flags_from_newest_date(pipeline):
    old_lot = build_bond("Recovered", 30, 2, default=True)
    pipeline.load_files(
        *(pipeline.write_filing(old_lot, fund=fund, on="2023-06-30") for fund in (2, 3)),
        pipeline.write_filing(build_bond("Recovered", 98, 6), *build_peer_bonds()),
    )
    row = get_rows_by_title(pipeline)["Recovered"]
    assert (row["as_of"], row["price"], row["coupon_pct"]) == ("2025-03-31", 98, 6)
    assert (row["funds"], row["market_value_usd"]) == (3, 1_580_000)
    assert row["risk_score"] < 50


def test_ranking_disputes_single_newest_price_under_tenth_of_recent_prices(pipeline):
    pipeline.load_files(
        pipeline.write_filing(build_bond("Scaled", 99), fund=2, on="2025-02-28"),
        pipeline.write_filing(build_bond("Scaled", 0.99), *build_peer_bonds()),
    )
    assert "too far apart" in get_rows_by_title(pipeline)["Scaled"]["reasons"][0]


@pytest.mark.parametrize(
    ("price", "coupon", "other_bond_yield", "overrides", "is_perpetual"),
    [
        pytest.param(68, 4.125, 5.5, {}, True, id="sound issuer"),
        pytest.param(68, 4.125, 11, {}, False, id="weak issuer"),
        pytest.param(20, 4.125, 5.5, {}, False, id="distressed even as a perpetual"),
        pytest.param(60, 0.5, 5.5, {}, False, id="coupon too low"),
        pytest.param(68, 4.125, 5.5, {"issuerCat": "MUN"}, False, id="municipal conduit"),
    ],
)
def test_ranking_treats_outlier_of_sound_issuer_as_perpetual(
    pipeline, price, coupon, other_bond_yield, overrides, is_perpetual
):
    other_price = compute_reference_price(other_bond_yield, 5, MATURITY)
    pipeline.load_filing(
        *build_peer_bonds(5, **overrides),
        build_bond("Senior", other_price, name="Alder Corp", lei="A" * 18 + "12", **overrides),
        build_bond("Junior", price, coupon, "2028-03-15", name="ALDER CORP.", **overrides),
    )
    row = get_rows_by_title(pipeline)["Junior"]
    assert ("probably a perpetual" in str(row["reasons"])) == is_perpetual
    assert ("distress" in str(row["reasons"])) != is_perpetual
    if is_perpetual:
        assert row["spread_bp"] == pytest.approx(100 * (100 * coupon / price - 5), abs=0.1)


def test_ranking_scores_perpetual_no_lower_than_other_bonds_of_issuer(pipeline):
    other_bonds = (
        build_bond(f"Senior {rate}", compute_reference_price(rate, 5, MATURITY), name="Alder")
        for rate in (5, 5.2, 6)
    )
    perpetual = build_bond("Junior", 80, 4, "2027-03-15", name="Alder")
    pipeline.load_filing(*build_peer_bonds(5), *other_bonds, perpetual)
    assert get_rows_by_title(pipeline)["Junior"]["spread_bp"] == 100


def test_ranking_detects_perpetual_from_title(pipeline):
    pipeline.load_filing(*build_peer_bonds(5), build_bond("ALDER 6 PERP", 75, 6, "2026-03-15"))
    assert get_rows_by_title(pipeline)["ALDER 6 PERP"]["spread_bp"] == 300


@pytest.mark.parametrize(
    ("report_date", "maturity", "is_overdue"),
    [
        ("2025-03-31", "2025-03-31", False),
        ("2025-08-29", "2025-08-29", False),
        ("2025-03-31", "2025-03-15", True),
    ],
)
def test_ranking_calls_bill_overdue_only_if_due_before_report_date(
    pipeline, report_date, maturity, is_overdue
):
    bill = build_bond("Bill", 100, 0, maturity, coupon_kind="None")
    pipeline.load_filing(*build_peer_bonds(), bill, on=report_date)
    row = get_rows_by_title(pipeline)["Bill"]
    assert ("fell due" in str(row["reasons"])) == is_overdue
    assert row["spread_bp"] == (None if is_overdue else 0)


def test_payload_totals_unranked_debt_of_current_filings(pipeline):
    pipeline.load_files(
        pipeline.write_filing(build_bond("Sold", asset="ABS-O"), on="2024-12-31"),
        pipeline.write_filing(
            build_bond("Bond"),
            build_bond("Paper", par=200, asset="STIV"),
            build_holding(5, "STIV"),
            build_bond("Short", par=-70, asset="ABS-MBS"),
        ),
        pipeline.write_filing(build_bond("Pool", par=3000, asset="ABS-MBS"), fund=2),
    )
    extras = pipeline.refresh_aggregate(BOND_RISK).payload.extras
    assert (extras["unranked_debt_usd"], extras["unranked_securitized_usd"]) == (3200, 3000)


def test_ranking_of_real_filing_explains_perpetuals(pipeline, shared_data):
    pipeline.load_files(shared_data / GOLDMAN_FILING)
    rows = pipeline.get_rows(BOND_RISK)
    perpetuals = {row["security_id"][2:11] for row in rows if "perpetual" in str(row["reasons"])}
    assert perpetuals == {
        "00912XBK9",  # Air Lease
        "05565AHN6",  # BNP Paribas
        "06738EBN4",  # Barclays
        "06738EBX2",  # Barclays
        "225313AL9",  # Credit Agricole
        "48128BAG6",  # JPMorgan
        "902973BC9",  # US Bancorp
    }
    distressed = {row["issuer"] for row in rows if "distress" in str(row["reasons"])}
    assert distressed == {"PETROLEOS DE VENEZUELA S", "REPUBLIC OF ECUADOR"}
