"""Test that the generated files alone can make a bond model pass or fail validation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hermes_pipelines.sample import SampleGenerator
from hermes_pipelines_tests.sample import dataframes

FEATURES = ["spread", "momentum", "level_3", "in_kind"]


def build_dataset(sample, directory):
    """Build one row per performing corporate bond and quarter, labeled by distress in a year."""
    bonds = dataframes.read_bonds(
        [sample.write_quarter(directory, name) for name in sample.quarter_names]
    )
    bonds = bonds[bonds.ISSUER_TITLE.str.contains("SR UNSECURED") & (bonds.CURRENCY_CODE == "USD")]
    pull_to_par = (100 - bonds.price) / bonds.years
    bonds = bonds.assign(
        spread=(bonds.coupon + pull_to_par) / (50 + bonds.price / 2),
        level_3=bonds.FAIR_VALUE_LEVEL == "3",
        in_kind=bonds.IS_ANY_PORTION_INTEREST_PAID == "Y",
        distress=(bonds.price < 60) | (bonds.ARE_ANY_INTEREST_PAYMENT == "Y"),
        issuer=pd.factorize(bonds.ISSUER_NAME)[0],
    )
    measures = ["issuer", "spread", "price", "years", "level_3", "in_kind", "distress"]
    rows = bonds.groupby(["ISSUER_CUSIP", "zip"])[measures].max()
    rows["spread"] -= rows.groupby("zip").spread.transform("median")
    by_bond = rows.groupby("ISSUER_CUSIP")
    rows["momentum"] = by_bond.price.pct_change().fillna(0)
    rows["event"] = np.any([by_bond.distress.shift(-n, fill_value=False) for n in (1, 2, 3, 4)], 0)
    return rows.reset_index().query("not distress and years > 1")


def evaluate_model(rows):
    """Return the distressed issuer count, the model's AUC and the spread's AUC.

    Training uses only labels known by the first test quarter, and excludes the tested issuers.
    """
    train, test = rows[rows.zip <= 2], rows[rows.zip.between(6, 7)]
    scores = pd.Series(0.0, test.index)
    for fold in range(3):
        train_fold, test_fold = train[train.issuer % 3 != fold], test[test.issuer % 3 == fold]
        model = make_pipeline(StandardScaler(), LogisticRegression())
        model.fit(train_fold[FEATURES], train_fold.event)
        scores[test_fold.index] = model.predict_proba(test_fold[FEATURES])[:, 1]
    distressed_issuer_count = test.issuer[test.event].nunique()
    aucs = (roc_auc_score(test.event, ranking) for ranking in (scores, test.spread))
    return distressed_issuer_count, *aucs


@pytest.mark.parametrize("has_signal", [True, False])
def test_credit_signal_determines_whether_model_beats_spread(tmp_path, has_signal):
    event_count, model_auc, spread_auc = evaluate_model(
        build_dataset(SampleGenerator(credit_signal=has_signal), tmp_path)
    )
    assert event_count >= 25
    assert spread_auc > 0.6
    assert model_auc > spread_auc + 0.04 if has_signal else model_auc < spread_auc + 0.01
