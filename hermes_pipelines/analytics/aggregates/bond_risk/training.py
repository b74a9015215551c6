"""Train the model, validate it out of time, and retain it only if it outperforms the spread."""

from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from hermes_pipelines.analytics.aggregates.bond_risk.examples import (
    TrainingExamples,
    build_examples,
)
from hermes_pipelines.analytics.aggregates.bond_risk.features import FEATURE_NAMES
from hermes_pipelines.analytics.aggregates.bond_risk.history import (
    HORIZON_MONTHS,
    QUARTER_MONTHS,
    TrainingHistory,
    format_quarter,
)
from hermes_pipelines.analytics.aggregates.bond_risk.model import BondRiskModel
from hermes_pipelines.analytics.aggregates.bond_risk.validation import (
    compare_auc,
    split_folds_by_issuer,
)
from hermes_pipelines.analytics.aggregates.bond_risk.window_records import (
    WindowRecord,
    load_window_record,
)
from hermes_pipelines.analytics.aggregates.bond_risk.yields import Array
from hermes_pipelines.stores.lake.manifest import LakeSnapshot

MIN_EVENT_ISSUERS = 20
_WEIGHT_DECIMALS = 6  # further digits depend on the machine


def train_model(lake: LakeSnapshot, history: TrainingHistory, test_quarter: int) -> BondRiskModel:
    @lru_cache(HORIZON_MONTHS // QUARTER_MONTHS + 2)
    def get_record(quarter: int) -> WindowRecord | None:
        return load_window_record(lake, quarter) if quarter in history.quarters else None

    last_quarter = history.quarters[-1]
    quarters = sorted({*history.labelled_quarters, test_quarter})
    examples_by_quarter = {
        quarter: build_examples(quarter, last_quarter, get_record) for quarter in quarters
    }
    get_record.cache_clear()

    # Train only on labels that were complete when the test period starts, to avoid leakage.
    train_set = TrainingExamples.concatenate(
        examples_by_quarter[quarter]
        for quarter in quarters
        if quarter + HORIZON_MONTHS <= test_quarter
    )
    test_end = min(test_quarter + HORIZON_MONTHS, last_quarter)
    test_span = f"{format_quarter(test_quarter + QUARTER_MONTHS)} to {format_quarter(test_end)}"
    model, model_wins = _validate_model(
        train_set, examples_by_quarter[test_quarter], test_span, history.version
    )
    if not model_wins:
        return model
    weights, intercept = _fit_logistic_regression(
        TrainingExamples.concatenate(
            examples_by_quarter[quarter] for quarter in history.labelled_quarters
        )
    )
    weights_by_feature = dict(zip(FEATURE_NAMES, weights.tolist(), strict=True))
    return replace(model, weights=weights_by_feature, intercept=intercept)


def _validate_model(
    train_set: TrainingExamples, test_set: TrainingExamples, test_span: str, version: str
) -> tuple[BondRiskModel, bool]:
    splits = list(split_folds_by_issuer(train_set, test_set))
    model = BondRiskModel(
        version=version,
        verdict="",
        events=int(test_set.has_event.sum()),
        event_issuers=test_set.event_issuer_count,
    )
    datasets = [test_set, *(train_set.filter_rows(train_mask) for train_mask, _ in splits)]
    if any(
        dataset.event_issuer_count < MIN_EVENT_ISSUERS or dataset.has_event.all()
        for dataset in datasets
    ):
        train_event_issuers = min(dataset.event_issuer_count for dataset in datasets[1:])
        verdict = (
            f"Too few events: {test_set.event_issuer_count} issuers had a credit event in the test "
            f"period ({test_span}), and {train_event_issuers} others before it. The model needs "
            f"{MIN_EVENT_ISSUERS} of each, and others with no event."
        )
        return replace(model, verdict=verdict), False

    scores = np.zeros(len(test_set.has_event))
    for fold_train_set, (_, test_mask) in zip(datasets[1:], splits, strict=True):
        weights, intercept = _fit_logistic_regression(fold_train_set)
        scores[test_mask] = test_set.features[test_mask] @ weights + intercept
    comparison = compare_auc(test_set, scores)
    verdict = (
        f"The model {'beat' if comparison.model_wins else 'did not clearly beat'} ranking by "
        f"spread over {test_span}: AUC {comparison.model_auc:.3f} against "
        f"{comparison.spread_auc:.3f}, where it had to lead by {comparison.required_gain:.3f}."
    )
    model_auc, spread_auc = round(comparison.model_auc, 4), round(comparison.spread_auc, 4)
    scored_model = replace(model, verdict=verdict, model_auc=model_auc, spread_auc=spread_auc)
    return scored_model, comparison.model_wins


def _fit_logistic_regression(train_set: TrainingExamples) -> tuple[Array, float]:
    """Return the weights and intercept. Events are rare, so the model is linear and regularized."""
    from sklearn.linear_model import LogisticRegression

    regression = LogisticRegression(solver="newton-cholesky", tol=1e-8)
    regression.fit(train_set.features, train_set.has_event, sample_weight=train_set.weight)
    weights, intercept = regression.coef_[0], float(regression.intercept_[0])
    return weights.round(_WEIGHT_DECIMALS), round(intercept, _WEIGHT_DECIMALS)
