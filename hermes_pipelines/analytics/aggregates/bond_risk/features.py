"""Build the model's features. Shared by training and scoring."""

from typing import NamedTuple, Self

import numpy as np

from hermes_pipelines.analytics.aggregates.bond_risk.bonds import BondArrays
from hermes_pipelines.analytics.aggregates.bond_risk.measures import RiskMeasures
from hermes_pipelines.analytics.aggregates.bond_risk.yields import Array

FEATURE_NAMES = (
    "spread",
    "spread_change",
    "holders_change",
    "years",
    "level_3",
    "paid_in_kind",
    "tax_exempt",
    "government",
    "loan",
)


class WindowFeatures(NamedTuple):
    """The bonds of one three-month window, sorted by `security`."""

    security: Array
    spread_bp: Array
    fund_count: Array
    static_features: Array
    """One column for each of `FEATURE_NAMES` from `years` onwards."""

    @classmethod
    def from_bonds(cls, bonds: BondArrays, measures: RiskMeasures) -> Self:
        static_features = [
            np.log1p(np.fmin(bonds.years_to_maturity, 30)),
            bonds.level_3_share,
            bonds.paid_in_kind_share,
            bonds.is_tax_exempt,
            bonds.is_government,
            bonds.is_loan,
        ]
        columns = np.column_stack(static_features).astype(np.float32)
        return cls(bonds.security, measures.spread_bp, bonds.fund_count, columns)

    def lookup_values(self, values: Array, security: Array, default: float) -> Array:
        """Select from `values`, which is aligned with this window, the elements for `security`.

        A security that is not in this window gets `default`.
        """
        if not len(self.security):
            return np.full(len(security), default)
        indices = np.searchsorted(self.security, security).clip(max=len(self.security) - 1)
        return np.where(self.security[indices] == security, values[indices], default)


class LaggedFeatures(NamedTuple):
    """Values of the same bonds one quarter earlier; NaN where unknown."""

    spread_bp: Array
    fund_count: Array


def build_lagged_features(
    current: WindowFeatures, previous: WindowFeatures | None
) -> LaggedFeatures:
    if previous is None:
        unknown = np.full(len(current.security), np.nan)
        return LaggedFeatures(unknown, unknown)
    return LaggedFeatures(
        previous.lookup_values(previous.spread_bp, current.security, np.nan),
        previous.lookup_values(previous.fund_count, current.security, np.nan),
    )


def build_feature_matrix(current: WindowFeatures, lagged: LaggedFeatures) -> Array:
    """Return a matrix with one row per bond and one column for each of `FEATURE_NAMES`."""
    spread = _transform_spread(current.spread_bp)
    # Normalize by the holder count of all bonds, so that a window with fewer filings is not
    # mistaken for selling.
    has_lag = ~np.isnan(lagged.fund_count)
    coverage = (
        current.fund_count[has_lag].sum() / lagged.fund_count[has_lag].sum() if has_lag.any() else 1
    )
    holder_change = np.log(current.fund_count / (coverage * lagged.fund_count))
    changes = np.column_stack([spread - _transform_spread(lagged.spread_bp), holder_change]).clip(
        -2, 2
    )
    return np.asarray(np.nan_to_num(np.column_stack([spread, changes, current.static_features])))


def _transform_spread(spread_bp: Array) -> Array:
    """Apply arcsinh, which is linear near zero and logarithmic far from it.

    Spreads are clipped at -300 bp, because a lower yield carries no further information.
    """
    return np.asarray(np.arcsinh(np.maximum(spread_bp, -300) / 100))
