"""Build training examples: bonds that were performing, labelled by later credit events."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np

from hermes_pipelines.analytics.aggregates.bond_risk.features import (
    build_feature_matrix,
    build_lagged_features,
)
from hermes_pipelines.analytics.aggregates.bond_risk.history import HORIZON_MONTHS, QUARTER_MONTHS
from hermes_pipelines.analytics.aggregates.bond_risk.window_records import CreditState, WindowRecord
from hermes_pipelines.analytics.aggregates.bond_risk.yields import Array

_MAX_NEGATIVE_EXAMPLES = 50_000  # per quarter; bounds memory. Positives are never sampled


class TrainingExamples(NamedTuple):
    features: Array
    spread_bp: Array
    has_event: Array
    """The label: the bond entered default or arrears, or reached a distressed price."""
    weight: Array
    security: Array
    issuer: Array
    issuer_name: Array

    def filter_rows(self, mask: Array) -> Self:
        return type(self)(*(column[mask] for column in self))

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    @property
    def event_issuer_count(self) -> int:
        return len(np.unique(self.issuer[self.has_event]))


def build_examples(
    quarter: int, last_quarter: int, get_record: Callable[[int], WindowRecord | None]
) -> TrainingExamples:
    """Build the examples for the bonds that were performing in `quarter`.

    Features use no data after `quarter`. Labels use data up to one year later, or up to
    `last_quarter` if that is earlier.
    """
    previous_record, record = get_record(quarter - QUARTER_MONTHS), get_record(quarter)
    assert record is not None
    window_features = record.features
    has_event, observed_fraction = _compute_labels(
        record, quarter, min(quarter + HORIZON_MONTHS, last_quarter), get_record
    )

    is_performing = record.state == CreditState.PERFORMING
    is_negative = is_performing & ~has_event & (observed_fraction > 0)
    sampling_interval = int(is_negative.sum()) // _MAX_NEGATIVE_EXAMPLES + 1
    is_sampled = (
        window_features.security % sampling_interval
        == quarter // QUARTER_MONTHS % sampling_interval
    )
    return TrainingExamples(
        build_feature_matrix(
            window_features,
            build_lagged_features(window_features, previous_record and previous_record.features),
        ),
        window_features.spread_bp,
        has_event,
        np.where(has_event, 1, observed_fraction * sampling_interval),
        window_features.security,
        record.issuer,
        record.issuer_name,
    ).filter_rows(is_performing & has_event | is_negative & is_sampled)


def _compute_labels(
    record: WindowRecord,
    quarter: int,
    end_quarter: int,
    get_record: Callable[[int], WindowRecord | None],
) -> tuple[Array, Array]:
    """Return each bond's event label, and the fraction of the horizon it was seen performing.

    A bond that disappears from the filings is censored: it counts only while it was observed
    performing. A bond that was performing in the quarter before its maturity counts as repaid.
    """
    security = record.features.security
    has_event, last_performing_month = (
        np.zeros(len(security), bool),
        np.full(len(security), quarter),
    )
    for month in range(quarter + QUARTER_MONTHS, end_quarter + 1, QUARTER_MONTHS):
        if later_record := get_record(month):
            state = later_record.features.lookup_values(
                later_record.state, security, CreditState.UNKNOWN
            )
            has_event |= state == CreditState.IMPAIRED
            last_performing_month[state == CreditState.PERFORMING] = month
    is_repaid = record.maturity_month <= last_performing_month + QUARTER_MONTHS
    return has_event, np.where(
        is_repaid, 1, (last_performing_month - quarter) / (end_quarter - quarter)
    )
