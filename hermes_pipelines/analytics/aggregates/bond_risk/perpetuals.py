"""Detect perpetuals whose next call date is filed as their maturity. N-PORT has no flag for it.

Below par, the yield to that date assumes a repayment that the issuer does not owe.
"""

import numpy as np

from hermes_pipelines.analytics.aggregates.bond_risk.bonds import BondArrays
from hermes_pipelines.analytics.aggregates.bond_risk.yields import Array

_ISSUER_SPREAD_QUANTILE = 1 / 3  # most of an issuer's bonds in a fund can be perpetuals
_MIN_EXCESS_SPREAD_BP = 300
# A weak issuer's short and unsecured bonds do yield far more than its other bonds.
_MAX_ISSUER_SPREAD_BP = 300
# A coupon that is lower still is implausible for a perpetual, which ranks below the other bonds.
_MAX_SPREAD_SHORTFALL_BP = 200


def compute_issuer_spreads(bonds: BondArrays, spread_bp: Array, quantile: float) -> Array:
    """Return a quantile of the spreads of the ordinary bonds of each bond's issuer and quarter."""
    is_reference = ~np.isnan(spread_bp) & (bonds.years_to_maturity >= 0.5)
    is_reference &= ~(bonds.is_loan | bonds.is_convertible | bonds.is_immaterial)
    quarter = bonds.quarter.astype(np.uint64)
    # Only some filers give the LEI, so the bonds of one issuer may share only their name.
    by_lei, by_name = (
        _compute_group_quantiles(issuer ^ quarter, spread_bp, is_reference, quantile)
        for issuer in (bonds.issuer, bonds.issuer_name)
    )
    return np.asarray(np.fmin(by_lei, by_name))


def detect_perpetuals(bonds: BondArrays, spread_bp: Array, perpetual_spread_bp: Array) -> Array:
    """Return whether each bond's price is explained by its being a perpetual.

    `spread_bp` is to the filed maturity, and `perpetual_spread_bp` is from coupon over price.
    """
    issuer_spread_bp = compute_issuer_spreads(bonds, spread_bp, _ISSUER_SPREAD_QUANTILE)
    is_outlier = (
        (issuer_spread_bp < _MAX_ISSUER_SPREAD_BP)
        & (spread_bp >= issuer_spread_bp + _MIN_EXCESS_SPREAD_BP)
        & (perpetual_spread_bp >= issuer_spread_bp - _MAX_SPREAD_SHORTFALL_BP)
    )
    # A municipal conduit issues for unrelated borrowers, so its other bonds are no evidence.
    is_eligible = ~(bonds.is_loan | bonds.is_municipal | bonds.is_government)
    is_eligible &= (bonds.flagging_fund_count == 0) & (bonds.coupon_pct > 0)
    return np.asarray(
        is_eligible & (is_outlier | bonds.has_perpetual_title) & (perpetual_spread_bp < spread_bp)
    )


def _compute_group_quantiles(
    group_key: Array, values: Array, mask: Array, quantile: float
) -> Array:
    """Return the quantile, rounded down to an element, of each element's group; NaN if empty."""
    groups, group_index = np.unique(group_key, return_inverse=True)
    sizes = np.bincount(group_index[mask], minlength=len(groups))
    sorted_values = np.append(values[mask][np.lexsort((values[mask], group_index[mask]))], np.nan)
    offsets = ((sizes - 1) * quantile).astype(np.int64)
    quantile_index = np.where(sizes > 0, sizes.cumsum() - sizes + offsets, -1)
    return np.asarray(sorted_values[quantile_index[group_index]])
