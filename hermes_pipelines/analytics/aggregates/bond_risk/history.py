"""Select the quarters that the model trains on. Reads only the manifest, so is light to import.

A quarter is identified by the number of its last month, counted from year 0.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from pathlib import Path

from hermes_pipelines.analytics.versions import compute_code_version
from hermes_pipelines.stores.lake.manifest import LakeSnapshot, compute_fingerprint

PACKAGE_PATH = Path(__file__).with_name("__init__.py")
QUARTER_MONTHS, HORIZON_MONTHS = 3, 12

_MIN_TEST_MONTHS = 6
_MAX_HISTORY_MONTHS = 60
MIN_HISTORY_QUARTERS = (HORIZON_MONTHS + _MIN_TEST_MONTHS) // QUARTER_MONTHS + 1


def to_month_number(day: date) -> int:
    return 12 * day.year + day.month


def format_quarter(month: int) -> str:
    return f"{(month - 1) // 12}Q{(month - 1) % 12 // 3 + 1}"


def list_window_periods(lake: LakeSnapshot, last_month: int) -> list[date]:
    return [day for day in lake.periods if 0 <= last_month - to_month_number(day) < QUARTER_MONTHS]


def compute_window_version(lake: LakeSnapshot, last_month: int) -> str:
    periods = list_window_periods(lake, last_month)
    period_fingerprints = [(day, lake.manifest.periods[day].fingerprint) for day in periods]
    return compute_fingerprint(period_fingerprints, compute_code_version(PACKAGE_PATH))


@dataclass(frozen=True)
class TrainingHistory:
    quarters: tuple[int, ...]
    version: str
    """Identifies the model: the same history, code and library versions give the same model."""

    @property
    def labelled_quarters(self) -> list[int]:
        """The quarters that are followed by a complete label horizon of four quarters."""
        return [
            quarter for quarter in self.quarters if quarter + HORIZON_MONTHS <= self.quarters[-1]
        ]

    @property
    def test_quarter(self) -> int | None:
        """The latest quarter with a year of data on each side, else the earliest eligible one."""
        candidates = [
            quarter
            for quarter in self.quarters
            if self.quarters[0] + HORIZON_MONTHS <= quarter <= self.quarters[-1] - _MIN_TEST_MONTHS
        ]
        return max(
            set(candidates) & set(self.labelled_quarters), default=min(candidates, default=None)
        )


def select_training_history(lake: LakeSnapshot) -> TrainingHistory:
    quarters = _select_closed_quarters(lake)
    window_versions = [compute_window_version(lake, quarter) for quarter in quarters]
    library_versions = [version(name) for name in ("duckdb", "scikit-learn")]
    return TrainingHistory(quarters, compute_fingerprint(window_versions, library_versions))


def _select_closed_quarters(lake: LakeSnapshot) -> tuple[int, ...]:
    """Return the quarters before the newest one that is at least 80% full.

    That quarter and later ones still receive filings, and each new filing must not trigger
    retraining. Sparse quarters that consist of a few late amendments are also excluded.
    """
    filing_counts: Counter[int] = Counter()
    for day, period in lake.manifest.periods.items():
        filing_counts[to_month_number(day) + -day.month % QUARTER_MONTHS] += period.fund_count
    nearly_full_quarters = (
        quarter
        for quarter, count in filing_counts.items()
        if all(
            5 * count >= 4 * filing_counts[quarter - months_back]
            for months_back in range(0, 13, QUARTER_MONTHS)
        )
    )
    newest_quarter = max(nearly_full_quarters, default=0)
    past_counts = {
        quarter: count
        for quarter, count in filing_counts.items()
        if 0 < newest_quarter - quarter <= _MAX_HISTORY_MONTHS
    }
    return tuple(
        sorted(
            quarter
            for quarter, count in past_counts.items()
            if 3 * count >= max(past_counts.values())
        )
    )
