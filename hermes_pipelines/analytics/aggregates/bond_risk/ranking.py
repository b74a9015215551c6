"""Score every bond in the current view and build the rows for the riskiest."""

import math
from collections.abc import Sequence
from datetime import date

import numpy as np

from hermes_pipelines.analytics.aggregates.bond_risk.bonds import BondArrays, read_bonds
from hermes_pipelines.analytics.aggregates.bond_risk.features import (
    FEATURE_NAMES,
    LaggedFeatures,
    WindowFeatures,
    build_feature_matrix,
    build_lagged_features,
)
from hermes_pipelines.analytics.aggregates.bond_risk.history import QUARTER_MONTHS, to_month_number
from hermes_pipelines.analytics.aggregates.bond_risk.measures import (
    DISTRESSED_SPREAD_BP,
    MAX_SPREAD_BP,
    RiskMeasures,
    compute_risk_measures,
)
from hermes_pipelines.analytics.aggregates.bond_risk.model import BondRiskModel
from hermes_pipelines.analytics.aggregates.bond_risk.reasons import build_reasons
from hermes_pipelines.analytics.aggregates.bond_risk.schema import MAX_FLAGGED_ROWS, MAX_ROWS
from hermes_pipelines.analytics.aggregates.bond_risk.window_records import load_window_record
from hermes_pipelines.analytics.aggregates.bond_risk.yields import Array
from hermes_pipelines.analytics.declaration import Result
from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.schemas import Row


def rank_bonds(workspace: Workspace, periods: Sequence[date], model: BondRiskModel) -> Result:
    bonds = read_bonds(workspace, "current_filings", periods)
    measures = compute_risk_measures(bonds)
    window_features = WindowFeatures.from_bonds(bonds, measures)
    lagged = (
        _load_lagged_features(workspace, bonds, window_features)
        if model.weights
        else build_lagged_features(window_features, None)
    )

    score = _score_by_spread(measures)
    if model.weights:
        weights = np.array([model.weights[name] for name in FEATURE_NAMES])
        probability = 1 / (
            1 + np.exp(-(build_feature_matrix(window_features, lagged) @ weights + model.intercept))
        )
        # distressed bonds score 50 or more
        score = np.where(measures.is_performing, 50 * probability, score)
    score = np.where(bonds.is_immaterial, 0, score)

    ranked_indices = _select_riskiest(bonds, measures, score)
    names = _fetch_security_names(workspace, periods, bonds.security[ranked_indices])
    # A bond that is overdue or at the spread cap is ranked, but its spread is not published.
    is_quotable = ~bonds.is_overdue | measures.is_presumed_perpetual
    is_quotable &= measures.spread_bp < MAX_SPREAD_BP
    spreads = np.where(is_quotable, measures.spread_bp, np.nan)
    rows = [
        {
            "rank": rank,
            **names[int(bonds.security[index])],
            "as_of": bonds.as_of[index].item(),
            "maturity_date": bonds.maturity_date[index].item(),
            "coupon_pct": _round_or_none(bonds.coupon_pct[index]),
            "price": _round_or_none(bonds.price[index]),
            "yield_pct": _round_or_none(measures.yield_pct[index]),
            "spread_bp": _round_or_none(spreads[index]),
            "risk_score": round(float(score[index]), 2),
            "method": model.method,
            "reasons": build_reasons(
                index, bonds, measures, lagged, uses_model=bool(model.weights)
            ),
            "funds": int(bonds.fund_count[index]),
            "market_value_usd": round(float(bonds.value_usd[index]), 2),
        }
        for rank, index in enumerate(ranked_indices.tolist(), start=1)
    ]
    return {
        "rows": rows,
        "bonds": len(bonds),
        "bonds_in_default_or_arrears": int(measures.is_flagged.sum()),
        "bonds_unmeasured": int((np.isnan(measures.spread_bp) & ~measures.is_flagged).sum()),
        "bonds_immaterial": int(bonds.is_immaterial.sum()),
        "bonds_immaterial_in_default_or_arrears": int(
            (bonds.is_immaterial & measures.is_flagged).sum()
        ),
        "positions": int(bonds.position_count.sum()),
        "market_value_usd": round(math.fsum(bonds.value_usd.tolist()), 2),
    }


def _load_lagged_features(
    workspace: Workspace, bonds: BondArrays, current: WindowFeatures
) -> LaggedFeatures:
    """Load each bond's features from the window before its own quarter."""
    lagged = LaggedFeatures(*np.full((2, len(bonds)), np.nan))
    newest_month = to_month_number(bonds.as_of.max().item())
    for quarter in np.unique(bonds.quarter):
        mask = bonds.quarter == quarter
        # Training has already cached the windows of past calendar quarters.
        month = to_month_number(bonds.as_of[mask.argmax()].item())
        last_month = min(month + -month % QUARTER_MONTHS, newest_month)
        if record := load_window_record(workspace.lake, last_month - QUARTER_MONTHS):
            quarter_lagged = build_lagged_features(current, record.features)
            for column, values in zip(lagged, quarter_lagged, strict=True):
                column[mask] = values[mask]
    return lagged


def _score_by_spread(measures: RiskMeasures) -> Array:
    """Map spreads to scores: 50 at the distressed spread, 100 only for default or arrears."""
    spread = np.fmax(measures.spread_bp, 0)
    return np.where(measures.is_flagged, 100, 100 * spread / (spread + DISTRESSED_SPREAD_BP))


def _select_riskiest(bonds: BondArrays, measures: RiskMeasures, score: Array) -> Array:
    """Return the largest defaults, then the others by score, then the immaterial by exposure."""
    flagged_indices = np.flatnonzero(measures.is_flagged & ~bonds.is_immaterial)
    other_indices = np.flatnonzero(~measures.is_flagged & ~bonds.is_immaterial)
    largest_flagged = _sort_descending(flagged_indices, bonds.value_usd)[:MAX_FLAGGED_ROWS]
    immaterial = _sort_descending(np.flatnonzero(bonds.is_immaterial), bonds.exposure_usd)
    if len(other_indices) > MAX_ROWS:
        other_indices = other_indices[
            score[other_indices] >= np.partition(score[other_indices], -MAX_ROWS)[-MAX_ROWS]
        ]
    sort_keys = (bonds.value_usd, measures.yield_pct, measures.spread_bp, score)  # primary key last
    ordered = other_indices[np.lexsort([-key[other_indices] for key in sort_keys])]
    return np.concatenate([largest_flagged, ordered, immaterial])[:MAX_ROWS]


def _sort_descending(indices: Array, values: Array) -> Array:
    return indices[np.argsort(-values[indices], kind="stable")]


def _fetch_security_names(
    workspace: Workspace, periods: Sequence[date], securities: Array
) -> dict[int, Row]:
    security_rows = [{"security": security} for security in securities.tolist()]
    workspace.create_table_from_rows("ranked_securities", security_rows, {"security": "UBIGINT"})
    with workspace.open_period_cursor(periods) as cursor:
        name_rows = cursor.execute(workspace.read_sql("names.sql")).fetchall()
    return {
        security: {"security_id": security_id, "issuer": issuer, "title": title}
        for security, security_id, issuer, title in name_rows
    }


def _round_or_none(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 6)
