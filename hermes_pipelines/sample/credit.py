"""Simulate each issuer's monthly credit state.

A latent risk score follows a random walk and sets the spread, and the probability of distress grows
with the spread. Distress has fixed stages: a distressed price, arrears, default, then a
restructuring that replaces the bonds. Some issuers recover before they miss a payment.

With `has_signal`, most distress follows months of deterioration that barely affects the spread: it
widens slowly, funds sell, and bonds move to fair-value level 3 or pay in kind. Without it, no
issuer deteriorates and the spread is the only predictor.
"""

from dataclasses import dataclass

import numpy as np

from hermes_pipelines.sample.instrument_kinds import IssuerGroup
from hermes_pipelines.sample.issuers import SampleIssuers
from hermes_pipelines.sample.rng import KeyedRandom, NumpyArray

ARREARS_MONTH, DEFAULT_MONTH, _RESTRUCTURING_MONTH = 5, 8, 13
"""Months since the start of distress."""

_BURN_IN_MONTHS = 18  # so that some issuers are already in distress in the first month
_MEDIAN_SPREAD = {
    IssuerGroup.COMPANY: 0.017,
    IssuerGroup.FOREIGN_COMPANY: 0.012,
    IssuerGroup.MUNICIPALITY: 0.007,
}
_MAX_PERFORMING_SPREAD = 0.075


@dataclass(frozen=True)
class CreditHistory:
    """Arrays with one row per month and one column per issuer."""

    spread: NumpyArray
    months_deteriorating: NumpyArray
    months_in_distress: NumpyArray
    restructuring_count: NumpyArray


def simulate_credit(
    rng: KeyedRandom, issuers: SampleIssuers, month_count: int, has_signal: bool
) -> CreditHistory:
    issuer = np.arange(len(issuers.group))
    median_spread = np.array([_MEDIAN_SPREAD.get(group, 0.0) for group in IssuerGroup])[
        issuers.group
    ]
    risk_score = 0.7 * rng.draw_logistic("weakness", issuer)
    deterioration = distress = restructuring_count = np.zeros(len(issuer), np.int16)
    history = []
    for month in range(_BURN_IN_MONTHS + month_count):
        risk_score = 0.997 * risk_score + 0.05 * rng.draw_logistic("drift", month, issuer)
        spread = np.minimum(
            median_spread * np.exp(risk_score + 0.03 * deterioration), _MAX_PERFORMING_SPREAD
        )
        history.append((spread, deterioration, distress, restructuring_count))

        hazard = (spread / 0.11) ** 2 / 12
        if has_signal:
            starts = rng.draw_bernoulli(spread * 0.3, "falls ill", month, issuer)
            continues = rng.draw_bernoulli(0.97, "stays ill", month, issuer)
            deterioration = np.where(
                np.where(deterioration > 0, continues, starts), deterioration + 1, 0
            )
            hazard = np.where(deterioration > 6, 0.25, hazard / 8)
        enters_distress = rng.draw_bernoulli(hazard, "stumbles", month, issuer)
        distress = np.where((distress > 0) | enters_distress, distress + 1, 0)
        is_recovered = (distress == ARREARS_MONTH) & rng.draw_bernoulli(
            0.3, "rescued", month, issuer
        )
        is_restructured = distress == _RESTRUCTURING_MONTH
        restructuring_count = restructuring_count + is_restructured
        distress = np.where(is_recovered | is_restructured, 0, distress)
        deterioration = np.where(distress > 0, 0, deterioration)
    return CreditHistory(
        *(np.array(series) for series in zip(*history[_BURN_IN_MONTHS:], strict=True))
    )
