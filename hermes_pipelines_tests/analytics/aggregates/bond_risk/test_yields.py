from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_pipelines.analytics.aggregates.bond_risk.yields import (
    build_coupon_schedule,
    solve_yield_to_maturity,
)
from hermes_pipelines_tests.analytics.aggregates.bond_risk.builders import (
    VALUATION_DATE,
    compute_reference_price,
    compute_reference_yield,
)

MONTH_ENDS = [
    date(2024, 2, 29),
    date(2023, 2, 28),
    date(2025, 8, 31),
    date(2025, 4, 30),
    VALUATION_DATE,
]


def solve_yields(*bonds):
    """Solve the yield of each (price, coupon, maturity, valuation date) tuple."""
    price, coupon, maturity, valuation_date = zip(*bonds, strict=True)
    coupon_schedule = build_coupon_schedule(
        np.array(valuation_date, "datetime64[D]"), np.array(maturity, "datetime64[D]")
    )
    return solve_yield_to_maturity(
        np.array(price, float), np.array(coupon, float), coupon_schedule
    ).tolist()


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(
            st.floats(-2, 60),
            st.just(0) | st.floats(0.125, 15),
            st.integers(31, 365 * 50),
            st.sampled_from(MONTH_ENDS),
        ),
        min_size=1,
    )
)
def test_solve_yield_inverts_quantlib_price(cases):
    terms = [
        (coupon, valuation_date + timedelta(days), valuation_date)
        for _, coupon, days, valuation_date in cases
    ]
    yields = [case[0] for case in cases]
    bonds = [
        (compute_reference_price(rate, *bond_terms), *bond_terms)
        for rate, bond_terms in zip(yields, terms, strict=True)
    ]
    assert solve_yields(*bonds) == pytest.approx(yields, abs=1e-6)


@pytest.mark.parametrize("valuation_date", MONTH_ENDS)
def test_coupon_schedule_matches_quantlib_at_month_ends(valuation_date):
    maturities = [date(2032, 2, 29), date(2031, 2, 28), date(2030, 8, 31), date(2030, 9, 30)]
    bonds = [
        (91.5, 6.25, day, valuation_date)
        for day in [*maturities, date(2030, 10, 31), date(2030, 8, 30)]
    ]
    assert solve_yields(*bonds) == pytest.approx(
        [compute_reference_yield(*bond) for bond in bonds], abs=1e-7
    )


@pytest.mark.parametrize("price", [0.01, 4.5, 100, 130, 290])
def test_solve_yield_converges_for_extreme_prices(price):
    terms = (6, date(2030, 3, 31), VALUATION_DATE)
    [solved_yield] = solve_yields((price, *terms))
    assert compute_reference_price(solved_yield, *terms) == pytest.approx(price, rel=1e-6)
