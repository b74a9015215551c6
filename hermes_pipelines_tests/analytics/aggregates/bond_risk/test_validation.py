import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from hermes_pipelines.analytics.aggregates.bond_risk.examples import TrainingExamples
from hermes_pipelines.analytics.aggregates.bond_risk.validation import (
    compare_auc,
    split_folds_by_issuer,
)

seeds = st.integers(0, 2**32)


def generate_examples(rng, count=400):
    """Generate examples whose issuer ids, names and securities are inconsistent, as in filings."""
    spread = rng.normal(size=count).round(1)
    has_event = spread + rng.normal(size=count) > 1
    ids = rng.integers(0, 300, (3, count), np.uint64)
    return TrainingExamples(spread[:, None], spread, has_event, rng.uniform(0.2, 3, count), *ids)


@given(seeds)
def test_split_folds_separates_issuers_and_scores_each_bond_once(seed):
    rng = np.random.default_rng(seed)
    train_set, test_set = generate_examples(rng), generate_examples(rng)
    splits = list(split_folds_by_issuer(train_set, test_set))
    assert (sum(test_mask for _, test_mask in splits) == 1).all()
    for train_mask, test_mask in splits:
        assert train_mask.any()
        for name in ("issuer", "issuer_name", "security"):
            assert not set(getattr(train_set, name)[train_mask]) & set(
                getattr(test_set, name)[test_mask]
            )


@given(seeds)
def test_compare_auc_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    test_set = generate_examples(rng)
    scores = rng.normal(test_set.has_event).round()
    expected = [
        roc_auc_score(test_set.has_event, candidate_scores, sample_weight=test_set.weight)
        for candidate_scores in (scores, test_set.spread_bp)
    ]
    assert list(compare_auc(test_set, scores)[:2]) == pytest.approx(expected)


def test_compare_auc_has_low_false_positive_rate():
    win_count = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        test_set = generate_examples(rng)
        baseline_scores, model_scores = rng.normal(
            test_set.has_event, size=(2, len(test_set.has_event))
        )
        win_count += compare_auc(
            test_set._replace(spread_bp=baseline_scores), model_scores
        ).model_wins
    assert 0 < win_count < 15


def test_compare_auc_clusters_bonds_by_issuer():
    rng = np.random.default_rng(1)
    test_set = generate_examples(rng)
    scores = rng.normal(test_set.has_event)
    repeated = compare_auc(TrainingExamples.concatenate([test_set] * 20), np.tile(scores, 20))
    assert repeated == pytest.approx(compare_auc(test_set, scores))
