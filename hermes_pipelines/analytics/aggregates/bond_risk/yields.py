"""Vectorized yield to maturity.

Prices are clean, per 100 of principal. Coupons and compounding are semiannual, and the day count is
actual/actual (ICMA). Coupons and yields are in percent per year.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_TOLERANCE = 1e-11
_MAX_ITERATIONS = 50
_EPSILON = 1e-9


class CouponSchedule(NamedTuple):
    coupon_count: Array
    """The number of remaining coupons; 0 once the bond has matured."""
    period_fraction: Array
    """The fraction of a half-year until the next coupon."""


def build_coupon_schedule(month_end: Array, maturity: Array) -> CouponSchedule:
    """Build a semiannual coupon schedule, counted back from `maturity`."""
    maturity_month = maturity.astype("datetime64[M]")
    day_offset = maturity - maturity_month.astype("datetime64[D]")
    months_left = (maturity_month - month_end.astype("datetime64[M]")).astype(np.int64)
    coupon_count = np.maximum(-(-months_left // 6), 0)
    previous_coupon, next_coupon = (
        _add_days_within_month(maturity_month - 6 * period_count, day_offset)
        for period_count in (coupon_count, coupon_count - 1)
    )
    return CouponSchedule(
        coupon_count,
        np.where(coupon_count > 0, (next_coupon - month_end) / (next_coupon - previous_coupon), 0),
    )


def compute_dirty_price(price: Array, coupon: Array, period_fraction: Array) -> Array:
    return np.asarray(price + coupon / 2 * (1 - period_fraction))


def solve_yield_to_maturity(price: Array, coupon: Array, coupon_schedule: CouponSchedule) -> Array:
    """Solve for the yield of bonds with a positive price and at least one remaining coupon.

    Uses Newton's method on the log price. That is convex in the log growth per half-year, so the
    iteration converges from any start, for a price of 0.01 as well as 200.
    """
    coupon_count, period_fraction = coupon_schedule
    target_log_price = np.log(compute_dirty_price(price, coupon, period_fraction))
    log_growth = np.full(len(price), 0.025)
    active_indices = np.arange(len(price))
    for _ in range(_MAX_ITERATIONS):
        log_price, duration = _compute_log_price_and_duration(
            log_growth[active_indices],
            coupon[active_indices],
            coupon_count[active_indices],
            period_fraction[active_indices],
        )
        step = (log_price - target_log_price[active_indices]) / duration
        log_growth[active_indices] += step
        active_indices = active_indices[np.abs(step) > _TOLERANCE]
        if not active_indices.size:
            break
    with np.errstate(over="ignore"):
        return np.asarray(200 * np.expm1(log_growth))


def _compute_log_price_and_duration(
    log_growth: Array, coupon: Array, coupon_count: Array, period_fraction: Array
) -> tuple[Array, Array]:
    """Return the log of the dirty price, and the duration in half-years."""
    log_growth = np.where(np.abs(log_growth) < _EPSILON, _EPSILON, log_growth)
    period_discount, total_discount = -np.expm1(-log_growth), -np.expm1(-coupon_count * log_growth)
    coupon_value = coupon / 2 * total_discount / period_discount
    principal_value = 100 * np.exp((1 - coupon_count) * log_growth)
    mean_coupon_time = (1 - period_discount) / period_discount - coupon_count * (
        1 - total_discount
    ) / total_discount
    present_value = coupon_value + principal_value
    duration = (
        coupon_value * mean_coupon_time + principal_value * (coupon_count - 1)
    ) / present_value
    return np.log(present_value) - period_fraction * log_growth, duration + period_fraction


def _add_days_within_month(month: Array, day_offset: Array) -> Array:
    """Return the date `day_offset` days into `month`, clamped to the month's last day."""
    last_day = (month + 1).astype("datetime64[D]") - 1
    return np.asarray(np.minimum(month.astype("datetime64[D]") + day_offset, last_day))
