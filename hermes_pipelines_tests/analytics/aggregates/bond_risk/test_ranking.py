import json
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
CUSIP, ISIN = {"cusip": "037833100"}, {"identifiers": '<isin value="US0378331005"/>'}


def test_ranking_of_real_filing_puts_defaults_first_and_no_treasury_in_top_decile(
    pipeline, shared_data
):
    pipeline.load_files(shared_data / "nport" / "0000822977_S000013795_2023-03-31.xml")
    rows = pipeline.get_rows(BOND_RISK)
    assert {row["security_id"] for row in rows[:2]} == {"XS1126891685", "XS0294364954"}
    assert all("Petroleos de Venezuela" in row["title"] for row in rows[:2])
    treasury_ranks = [row["rank"] for row in rows if "Treasury" in row["title"]]
    assert min(treasury_ranks) > len(rows) / 10
    assert {row["method"] for row in rows} == {"spread"}

    fields = ("price", "coupon_pct", "maturity_date", "yield_pct")
    quoted_terms = [[row[name] for name in fields] for row in rows if row["yield_pct"] is not None]
    assert len(quoted_terms) > 590
    for price, coupon, maturity, actual_yield in quoted_terms:
        expected_yield = compute_reference_yield(
            price, coupon, date.fromisoformat(maturity), date(2023, 3, 31)
        )
        assert actual_yield == pytest.approx(expected_yield, abs=1e-4)


def test_ranking_of_all_real_filings_passes_checks(pipeline, shared_data):
    pipeline.load_files(shared_data / "nport", shared_data / "nport_trimmed")
    assert pipeline.refresh_aggregate(BOND_RISK).status == "published"


def test_ranking_includes_only_long_debt_and_loans(pipeline):
    pipeline.load_filing(
        build_bond("Bond"),
        build_bond("Loan", asset="LON"),
        build_bond("Short", payoffProfile="Short"),
        build_bond("Negative", par=-1000),
        build_bond("Mortgage", asset="ABS-MBS"),
        build_holding(5),
    )
    assert get_rows_by_title(pipeline).keys() == {"Bond", "Loan"}


def test_ranking_without_bonds_publishes_empty_array(pipeline, redis):
    pipeline.load_filing(build_holding(5))
    assert pipeline.refresh_aggregate(BOND_RISK).payload.extras["bonds"] == 0
    assert json.loads(redis.get("analytics:bond_risk_rankings")) == []


def test_price_is_median_over_funds_regardless_of_lot_count(pipeline):
    pipeline.load_files(
        pipeline.write_filing(*[build_bond("A", 10, **CUSIP)] * 5, fund=1),
        pipeline.write_filing(build_bond("A", 90, **ISIN), fund=2),
        pipeline.write_filing(
            build_bond("A", 92, par=1e6, **CUSIP), build_bond("A", 96, par=3e6, **CUSIP), fund=3
        ),
    )
    [row] = pipeline.get_rows(BOND_RISK)
    assert (row["security_id"], row["price"], row["funds"]) == ("US0378331005", 90, 3)
    assert (row["as_of"], row["market_value_usd"]) == ("2025-03-31", 5.2e6)


def test_price_of_foreign_bond_uses_period_exchange_rate(pipeline):
    correct_rate = build_bond("Yen", 98, currency=("JPY", 150))
    inverted_rate = correct_rate.replace('exchangeRt="150"', 'exchangeRt="0.00667"')
    single_holder = inverted_rate.replace("Yen", "Alone")
    pipeline.load_files(
        pipeline.write_filing(correct_rate),
        pipeline.write_filing(correct_rate, fund=2),
        pipeline.write_filing(inverted_rate, single_holder, fund=3),
    )
    assert pipeline.get_column("price", BOND_RISK) == pytest.approx([98, 98])


def test_ranking_uses_latest_filing_of_each_fund(pipeline):
    pipeline.load_files(
        pipeline.write_filing(build_bond("Sold"), on="2025-01-31"),
        *(pipeline.write_filing(build_bond("Held"), fund=fund) for fund in (1, 2, 3)),
        pipeline.write_filing(build_bond("Early"), fund=4, on="2025-07-31"),
    )
    assert get_rows_by_title(pipeline).keys() == {"Held", "Early"}


def test_spread_uses_peers_with_same_currency_maturity_and_tax_status(pipeline):
    euro, municipal, long_maturity = (
        {"currency": ("EUR", 0.9)},
        {"issuerCat": "MUN"},
        date(2050, 3, 15),
    )
    price = compute_reference_price(8, 5, MATURITY)
    pipeline.load_filing(
        *build_peer_bonds(5),
        *build_peer_bonds(2, name="Euro", **euro),
        *build_peer_bonds(3, name="City", **municipal),
        *build_peer_bonds(6, str(long_maturity)),
        build_bond("Dollar", price),
        build_bond("Euro", price, **euro),
        build_bond("Exempt", price, **municipal),
        build_bond("City taxable", price, **municipal),
        build_bond("Long", compute_reference_price(8, 5, long_maturity), maturity=long_maturity),
    )
    rows = pipeline.get_rows(BOND_RISK)[:5]
    expected_spreads = {"Euro": 600, "Exempt": 500, "Dollar": 300, "City taxable": 300, "Long": 200}
    assert {row["title"]: row["spread_bp"] for row in rows} == expected_spreads
    assert [row["spread_bp"] for row in rows] == list(expected_spreads.values())
    assert [row["yield_pct"] for row in rows] == pytest.approx([8] * 5)
    assert rows[0]["reasons"][0].startswith("Yields 600 bp above the median")


def test_ranking_does_not_mark_unusual_bond_types_as_distressed(pipeline):
    zero_coupon_price = compute_reference_price(5, 0, date(2050, 3, 15))
    unusual_bonds = {
        "Zero": (zero_coupon_price, 0, "2050-03-15", {"coupon_kind": "None"}),
        "Zero with its yield as the rate": (
            zero_coupon_price,
            5,
            "2050-03-15",
            {"coupon_kind": "None"},
        ),
        "Treasury stripped principal": (zero_coupon_price, 5, "2050-03-15", {}),
        "Floater while short rates are high": (100, 9.2, MATURITY, {"coupon_kind": "Floating"}),
        "Convertible out of the money": (78, 0.25, MATURITY, {"convertible": True}),
        "Convertible in the money": (240, 1, MATURITY, {"convertible": True}),
        "Mandatory convertible": (45, 7, MATURITY, {"convertible": True}),
        "Inflation indexed": (48, 2.5, MATURITY, {}),
        "Due in three days": (99.7, 4, "2025-04-03", {}),
        "Due in six weeks": (99.2, 4, "2025-05-12", {}),
        "Delayed draw loan": (3, 1, MATURITY, {"asset": "LON"}),
        "Perpetual": (100, 5, "9999-12-31", {}),
    }
    pipeline.load_filing(
        *build_peer_bonds(5),
        *build_peer_bonds(5, "2050-03-15"),
        *build_peer_bonds(9, "2026-01-15"),
        build_bond("Plain but weak", compute_reference_price(6.5, 5, MATURITY)),
        *(
            build_bond(title, *terms, **overrides)
            for title, (*terms, overrides) in unusual_bonds.items()
        ),
    )
    rows = get_rows_by_title(pipeline)
    assert (rows["Plain but weak"]["rank"], rows["Plain but weak"]["spread_bp"]) == (1, 150)
    assert not [title for title in unusual_bonds if "distress" in str(rows[title]["reasons"])]
    assert rows["Inflation indexed"]["spread_bp"] is None
    assert "linked to inflation" in rows["Inflation indexed"]["reasons"][0]


def test_ranking_detects_distress_in_unusual_bond_types(pipeline):
    distressed_bonds = [
        build_bond("Zero", 25, 0, coupon_kind="None"),
        build_bond("Floater", 50, 9, coupon_kind="Floating"),
        build_bond("Convertible", 30, 1, convertible=True),
        build_bond("Due in three days", 60, 4, "2025-04-03"),
        build_bond("CPI Property Group", 45),
        build_bond("Overdue", 30, 4, "2024-12-15"),
    ]
    pipeline.load_filing(
        *build_peer_bonds(5), *build_peer_bonds(5, "2026-01-15"), *distressed_bonds
    )
    for row in pipeline.get_rows(BOND_RISK)[: len(distressed_bonds)]:
        assert row["risk_score"] >= 50
        assert "a distressed level" in row["reasons"][0]
        assert (row["spread_bp"] is None) == (row["title"] == "Overdue")


def test_ranking_lists_only_hundred_largest_defaults_first(pipeline):
    flags = [{"default": True}, {"arrears": True}]
    pipeline.load_filing(
        *(
            build_bond(f"Bad {index}", 99, par=1000 + index, **flags[index % 2])
            for index in range(120)
        ),
        *(build_bond(f"Sound {index}", 20 + index / 10) for index in range(950)),
    )
    payload = pipeline.refresh_aggregate(BOND_RISK).payload
    expected = [f"Bad {index}" for index in range(119, 19, -1)] + [
        f"Sound {index}" for index in range(900)
    ]
    assert [row["title"] for row in payload.rows] == expected
    assert (payload.extras["bonds"], payload.extras["bonds_in_default_or_arrears"]) == (1070, 120)
    assert "arrears" in payload.rows[0]["reasons"][0]
    assert "default" in payload.rows[1]["reasons"][0]


def test_minority_default_flag_counts_only_if_price_confirms_it(pipeline):
    def build_holdings(is_default):
        return [
            build_bond("Slip", 100, default=is_default),
            build_bond("Real", 30, default=is_default),
            *build_peer_bonds(),
        ]

    pipeline.load_files(
        *(pipeline.write_filing(*build_holdings(fund == 0), fund=fund) for fund in range(3))
    )
    rows = get_rows_by_title(pipeline)
    assert rows["Real"]["risk_score"] == 100
    assert rows["Slip"]["risk_score"] < 5
    assert rows["Slip"]["reasons"][0] == "Reported in default by 1 of the 3 funds that hold it."


def test_ranking_puts_bond_without_spread_last_with_caveat(pipeline):
    unmeasurable_bonds = [
        build_bond("In shares", units="NS"),
        build_bond("No value", 0),
        build_bond("No coupon", coupon="N/A"),
    ]
    pipeline.load_files(
        pipeline.write_filing(
            *build_peer_bonds(),
            *unmeasurable_bonds,
            build_bond("Disputed", 9.9),
            build_bond("Alone", currency=("ZAR", 18)),
        ),
        pipeline.write_filing(build_bond("Disputed", 99), fund=2),
    )
    last_rows = pipeline.get_rows(BOND_RISK)[7:]
    assert len(last_rows) == 5
    for row in last_rows:
        assert row["spread_bp"] is None
        assert "does not say that it is safe" in row["reasons"][0]
