"""Test whether the model ranks the test set significantly better than the spread does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hermes_pipelines.analytics.aggregates.bond_risk.examples import TrainingExamples
from hermes_pipelines.analytics.aggregates.bond_risk.yields import Array

_FOLD_COUNT = 5
_MIN_AUC_GAIN = 0.01
_REQUIRED_STANDARD_ERRORS = 2


class AucComparison(NamedTuple):
    model_auc: float
    spread_auc: float
    standard_error: float
    """The standard error of the difference between the two AUCs."""

    @property
    def required_gain(self) -> float:
        return max(_MIN_AUC_GAIN, _REQUIRED_STANDARD_ERRORS * self.standard_error)

    @property
    def model_wins(self) -> bool:
        return self.model_auc - self.spread_auc > self.required_gain


def split_folds_by_issuer(
    train_set: TrainingExamples, test_set: TrainingExamples
) -> Iterator[tuple[Array, Array]]:
    """Yield a (train mask, test mask) pair per fold, so that every issuer is scored once.

    A fold's training examples share no issuer, issuer name or security with its test examples.
    """
    for fold in range(_FOLD_COUNT):
        test_mask = test_set.issuer % _FOLD_COUNT == fold
        overlaps_test = np.isin(train_set.issuer, test_set.issuer[test_mask])
        overlaps_test |= np.isin(train_set.issuer_name, test_set.issuer_name[test_mask])
        overlaps_test |= np.isin(train_set.security, test_set.security[test_mask])
        yield ~overlaps_test, test_mask


def compare_auc(test_set: TrainingExamples, scores: Array) -> AucComparison:
    """Compare the AUC of `scores` with that of the spread, using DeLong's paired test.

    The test is clustered by issuer, because an issuer's bonds have correlated events.
    """
    model_placements, spread_placements = (
        _compute_placements(test_set, scores),
        _compute_placements(test_set, test_set.spread_bp),
    )
    class_weight = test_set.weight / np.where(
        test_set.has_event,
        test_set.weight[test_set.has_event].sum(),
        test_set.weight[~test_set.has_event].sum(),
    )
    model_auc, spread_auc = (
        float((class_weight * placements)[test_set.has_event].sum())
        for placements in (model_placements, spread_placements)
    )
    deviation = class_weight * (model_placements - spread_placements - (model_auc - spread_auc))
    issuer_deviations = np.bincount(np.unique(test_set.issuer, return_inverse=True)[1], deviation)
    return AucComparison(model_auc, spread_auc, float(np.sqrt((issuer_deviations**2).sum())))


def _compute_placements(test_set: TrainingExamples, scores: Array) -> Array:
    """Return, per bond, the weighted fraction of the opposite class that is ordered correctly."""
    rank = np.unique(scores, return_inverse=True)[1]

    def compute_fraction_below(mask: Array) -> Array:
        weight_by_rank = np.bincount(rank, test_set.weight * mask)
        return np.asarray(
            (weight_by_rank.cumsum() - weight_by_rank / 2)[rank] / weight_by_rank.sum()
        )

    return np.where(
        test_set.has_event,
        compute_fraction_below(~test_set.has_event),
        1 - compute_fraction_below(test_set.has_event),
    )
