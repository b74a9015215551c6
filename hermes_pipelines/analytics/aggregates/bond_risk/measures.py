"""Derive each bond's yield, spread and distress flags from its price."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hermes_pipelines.analytics.aggregates.bond_risk.bonds import BondArrays, NoYieldReason
from hermes_pipelines.analytics.aggregates.bond_risk.peers import YieldCurves
from hermes_pipelines.analytics.aggregates.bond_risk.perpetuals import (
    compute_issuer_spreads,
    detect_perpetuals,
)
from hermes_pipelines.analytics.aggregates.bond_risk.yields import (
    Array,
    CouponSchedule,
    build_coupon_schedule,
    compute_dirty_price,
    solve_yield_to_maturity,
)

MAX_SPREAD_BP = 100_000
DISTRESSED_SPREAD_BP = 1000
_DISTRESSED_PRICE = 80
_MIN_PRICE = 1e-6
_MIN_YEARS_FOR_YIELD = 1 / 12  # below this, a few cents of price move the yield by points
_PERFORMING_PRICE, _PERFORMING_SPREAD_BP = 90, 300


@dataclass(frozen=True)
class RiskMeasures:
    yield_pct: Array
    spread_bp: Array
    coupon_pct: Array
    """The coupon that the spread is based on: an estimate where a floating rate is missing."""
    peer_group: Array
    is_presumed_perpetual: Array
    """Its filed maturity is probably a call date, so its spread is that of a perpetual."""
    in_last_half_year: Array
    is_flagged: Array
    """In default or arrears."""
    is_distressed: Array
    """Priced at a level that implies imminent default."""

    @cached_property
    def is_impaired(self) -> Array:
        return np.asarray(self.is_flagged | self.is_distressed)

    @cached_property
    def is_performing(self) -> Array:
        return np.asarray(~np.isnan(self.spread_bp) & ~self.is_impaired)


def compute_risk_measures(bonds: BondArrays) -> RiskMeasures:
    has_usable_price = bonds.no_yield_reason == NoYieldReason.NONE
    price = np.where(has_usable_price, np.maximum(bonds.price, _MIN_PRICE), np.nan)
    has_maturity = ~np.isnan(bonds.years_to_maturity)
    coupon_schedule = build_coupon_schedule(
        bonds.as_of, np.where(has_maturity, bonds.maturity_date, bonds.as_of)
    )

    yields = _compute_yields(bonds, price, bonds.coupon_pct, coupon_schedule)
    curves = YieldCurves(bonds, yields)
    benchmark, peer_group = curves.get_benchmarks(bonds.years_to_maturity)

    # An estimated coupon gives a spread to rank by, but no yield to publish and no peer.
    lacks_coupon = np.isnan(bonds.coupon_pct)
    coupon = np.where(lacks_coupon, curves.estimate_coupons(benchmark), bonds.coupon_pct)
    estimated_yields = _compute_yields(
        bonds, np.where(lacks_coupon, price, np.nan), coupon, coupon_schedule
    )
    in_last_half_year = has_maturity & (coupon_schedule.coupon_count <= 1)
    spread = 100 * np.where(
        in_last_half_year,
        _compute_short_dated_spread(price, coupon, coupon_schedule, benchmark),
        np.where(lacks_coupon, estimated_yields, yields) - benchmark,
    )

    # Raise the threshold in high-rate currencies, where ordinary spreads are also wider.
    distressed_spread = np.maximum(DISTRESSED_SPREAD_BP, 100 * benchmark)
    perpetual_benchmark, perpetual_peer_group = curves.get_benchmarks(np.full(len(bonds), np.nan))
    perpetual_spread = 100 * (100 * coupon / price - perpetual_benchmark)
    is_perpetual = detect_perpetuals(bonds, spread, perpetual_spread)
    # A price that is distressed even for a perpetual needs no other explanation.
    is_perpetual &= perpetual_spread < distressed_spread
    # A perpetual is junior, so it is no safer than any of its issuer's other bonds.
    spread_floor = compute_issuer_spreads(bonds, np.where(is_perpetual, np.nan, spread), quantile=1)
    spread = np.where(
        is_perpetual, np.fmax(perpetual_spread, spread_floor).clip(max=spread), spread
    )
    spread = np.minimum(spread, MAX_SPREAD_BP).round(1) + 0.0  # never -0.0

    return RiskMeasures(
        yield_pct=np.where(yields < MAX_SPREAD_BP / 100, yields, np.nan),
        spread_bp=spread,
        coupon_pct=coupon,
        peer_group=np.where(is_perpetual, perpetual_peer_group, peer_group),
        is_presumed_perpetual=is_perpetual,
        in_last_half_year=in_last_half_year & ~is_perpetual,
        is_flagged=_is_in_default_or_arrears(bonds, spread),
        is_distressed=(spread >= distressed_spread) & (price < _DISTRESSED_PRICE),
    )


def _compute_yields(
    bonds: BondArrays, price: Array, coupon: Array, coupon_schedule: CouponSchedule
) -> Array:
    """Return the yields in percent; NaN where `price` or `coupon` is NaN, and in the last month."""
    yields = np.where(np.isnan(bonds.years_to_maturity), 100 * coupon / price, np.nan)
    is_solvable = ~np.isnan(price + coupon) & (bonds.years_to_maturity >= _MIN_YEARS_FOR_YIELD)
    yields[is_solvable] = solve_yield_to_maturity(
        price[is_solvable],
        coupon[is_solvable],
        CouponSchedule(
            coupon_schedule.coupon_count[is_solvable], coupon_schedule.period_fraction[is_solvable]
        ),
    )
    return yields


def _compute_short_dated_spread(
    price: Array, coupon: Array, coupon_schedule: CouponSchedule, benchmark: Array
) -> Array:
    """Return the spread, in percent, of a bond that has one payment left or is overdue.

    The spread is the discount to the peers' price, annualized as if earned over a full half-year.
    It equals the yield difference when exactly a half-year remains, and does not diverge as
    maturity approaches.
    """
    coupon = coupon * (coupon_schedule.coupon_count > 0)
    fair_price = (100 + coupon / 2) / (1 + benchmark / 200) ** coupon_schedule.period_fraction
    return np.asarray(
        (200 + benchmark)
        * (fair_price / compute_dirty_price(price, coupon, coupon_schedule.period_fraction) - 1)
    )


def _is_in_default_or_arrears(bonds: BondArrays, spread: Array) -> Array:
    """Return whether each bond is in default or arrears.

    Many filers never set the flags and a few set them by mistake, so flags from a minority of
    holders count only if the price confirms them.
    """
    looks_performing = (bonds.price >= _PERFORMING_PRICE) | (spread < _PERFORMING_SPREAD_BP)
    looks_performing |= bonds.is_government
    return np.asarray(
        (bonds.flagging_fund_count > 0)
        & ((2 * bonds.flagging_fund_count >= bonds.reporting_fund_count) | ~looks_performing)
    )
