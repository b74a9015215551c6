"""Compute each bond's benchmark yield: the median yield of its peer group."""

from enum import IntEnum

import numpy as np

from hermes_pipelines.analytics.aggregates.bond_risk.bonds import BondArrays
from hermes_pipelines.analytics.aggregates.bond_risk.yields import Array

_BUCKET_START_YEARS = (0, 1, 3, 5, 7, 10, 20)
_MIN_BUCKET_PEERS = 5
_MIN_MARKET_PEERS = 3
_MIN_COUPON_PEERS = 3
_HIGH_RATE_PCT = 15  # above this, yields can differ by ten points across maturities


class PeerGroup(IntEnum):
    NONE = 0
    SAME_MATURITY = 1
    ANY_MATURITY = 2
    SHORTEST_MATURITY = 3


class YieldCurves:
    """The median yields of each market: the bonds of one quarter, currency and tax status."""

    def __init__(self, bonds: BondArrays, yields: Array) -> None:
        self._bonds = bonds
        currency_index = np.unique(bonds.currency, return_inverse=True)[1]
        market = 2 * (bonds.quarter * len(bonds) + currency_index) + bonds.is_tax_exempt
        markets, self._market_index = np.unique(market, return_inverse=True)
        self._market_count = len(markets)
        is_unflagged = bonds.flagging_fund_count < bonds.reporting_fund_count / 2
        self._is_peer = ~np.isnan(yields) & is_unflagged & ~bonds.is_immaterial
        is_plain_vanilla = self._is_peer & ~(
            bonds.is_floating | bonds.is_loan | bonds.is_convertible
        )

        bucket_count = len(_BUCKET_START_YEARS)
        self._bucket_medians = _compute_group_medians(
            self._market_index * bucket_count + _find_bucket(bonds.years_to_maturity),
            self._market_count * bucket_count,
            yields,
            is_plain_vanilla,
            _MIN_BUCKET_PEERS,
        ).reshape(self._market_count, bucket_count)
        plain_medians, all_medians = (
            _compute_group_medians(
                self._market_index, self._market_count, yields, mask, _MIN_MARKET_PEERS
            )
            for mask in (is_plain_vanilla, self._is_peer)
        )
        market_medians = np.where(np.isnan(plain_medians), all_medians, plain_medians)
        self._market_medians = np.where(market_medians < _HIGH_RATE_PCT, market_medians, np.nan)

    def get_benchmarks(self, years_to_maturity: Array) -> tuple[Array, Array]:
        """Return each bond's benchmark in percent (NaN with too few peers) and its `PeerGroup`."""
        bucket_median = self._bucket_medians[self._market_index, _find_bucket(years_to_maturity)]
        market_median = self._market_medians[self._market_index]
        benchmark = np.where(np.isnan(bucket_median), market_median, bucket_median)
        # A floating coupon follows short rates, which exceed long rates when the curve is inverted.
        short_end_median = self._bucket_medians[self._market_index, 0]
        is_inverted = self._bonds.is_floating & (short_end_median > benchmark)
        peer_group = np.select(
            [is_inverted, ~np.isnan(bucket_median), ~np.isnan(market_median)],
            [PeerGroup.SHORTEST_MATURITY, PeerGroup.SAME_MATURITY, PeerGroup.ANY_MATURITY],
        )
        return np.where(is_inverted, short_end_median, benchmark), peer_group

    def estimate_coupons(self, benchmark: Array) -> Array:
        """Return the median coupon of each market's loans or floating notes, else `benchmark`."""
        bonds = self._bonds
        group_index = 2 * self._market_index + bonds.is_loan
        medians = _compute_group_medians(
            group_index,
            2 * self._market_count,
            bonds.coupon_pct,
            self._is_peer & (bonds.is_floating | bonds.is_loan),
            _MIN_COUPON_PEERS,
        )[group_index]
        return np.where(np.isnan(medians), benchmark, medians)


def _find_bucket(years_to_maturity: Array) -> Array:
    """Return the maturity bucket indices. NaN, a perpetual, sorts into the last bucket."""
    return np.searchsorted(_BUCKET_START_YEARS, years_to_maturity, side="right") - 1


def _compute_group_medians(
    group_index: Array, group_count: int, values: Array, mask: Array, min_size: int
) -> Array:
    group_index, values = group_index[mask], values[mask]
    sizes = np.bincount(group_index, minlength=group_count)
    parts = np.split(values[np.argsort(group_index)], sizes.cumsum())[:-1]
    return np.array([np.median(part) if len(part) >= min_size else np.nan for part in parts])
