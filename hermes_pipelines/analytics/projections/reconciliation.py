"""Reconcile a projection with the control totals of each filing."""

from hermes_pipelines.analytics.checks import compare_totals
from hermes_pipelines.errors import CheckFailedError
from hermes_pipelines.schemas import Row

_MAX_REPORTED_DIFFERENCES = 5


class ReconciliationError(CheckFailedError):
    def __init__(self, differences: list[str], consequence: str) -> None:
        summary = "; ".join(differences[:_MAX_REPORTED_DIFFERENCES])
        super().__init__(f"The reconciliation check failed, so {consequence}. {summary}")
        self.differences = differences

    @property
    def filing_ids(self) -> list[str]:
        return sorted({line.rpartition(": ")[0] for line in self.differences})


def check_filing_totals(
    actual_rows: list[Row],
    control_rows: list[Row],
    consequence: str = "the previous version stays published",
) -> None:
    """Raise ReconciliationError unless each filing's totals equal its control totals."""
    if differences := compare_totals(
        actual_rows, control_rows, ["filing"], ["filings", "positions", "value_usd"]
    ):
        raise ReconciliationError(differences, consequence)
