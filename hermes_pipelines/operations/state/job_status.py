"""The internal status of a job, stored as JSON. Timestamps are Unix seconds."""

import time
from collections.abc import Iterable
from uuid import uuid4

from msgspec import Struct, field

from hermes_pipelines.operations.error_classification import ClassifiedError
from hermes_pipelines.operations.state.document import AutonomyLevel

FORMAT_VERSION = 1
DAY_SECS = 24 * 3600
WEEK_SECS = 7 * DAY_SECS
MAKER_BUCKETS_SECS = (1, 5, 15, 30, 60, 120, 300, 600, float("inf"))


class JobRun(Struct, kw_only=True):
    """One run of a job, across all its steps and retries."""

    id: str
    started_at: float = field(name="started")
    next_step_deadline: float = field(name="expected_by", default=0.0)
    """Between steps on different workers no process holds the run lock.

    The run counts as alive until this time.
    """
    retry_count: int = field(name="retries", default=0)
    notified_retry_cause: str | None = field(name="retries_told", default=None)
    """The error message sent in the run's progress notifications."""
    input_commit_time: float | None = None
    """The commit time of the lake revision that the run's inputs reflect."""
    items_processed: int = 0
    skipped_items: list[str] = field(name="skipped", default=[])
    maker_model: str | None = field(name="maker", default=None)
    maker_secs: list[float] = []
    checker_model: str | None = field(name="checker", default=None)
    verdicts: list[bool] = []


class FinishedRun(Struct, frozen=True):
    finished_at: float = field(name="at")
    duration_secs: float = field(name="seconds")
    status: str
    detail: str


class JobDemotion(Struct, frozen=True):
    """A demotion to L1 after a fatal error."""

    former_level: AutonomyLevel
    cause: str


class PendingApproval(Struct, frozen=True):
    """An output that is waiting for approval."""

    version: str
    revision: int
    summary: str
    written_by_job: bool = False
    """If set, only the version is pending. After approval, the job's next run writes the output."""
    approved: bool = False


class JobStatus(Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    last_valid_state: str = field(name="last_good_state", default="")

    open_runs: dict[str, JobRun] = {}
    last_run: FinishedRun | None = field(name="last", default=None)
    succeeded_at: float | None = None
    output_commit_time: float | None = None
    """The commit time of the lake revision that the output reflects. See `staleness.py`."""
    withheld_at: float = 0.0
    """When a run last left the output as it was because of a pause or the autonomy level."""
    error: ClassifiedError | None = field(name="fault", default=None)
    """Remains set until a run succeeds."""
    demotion: JobDemotion | None = field(name="drop", default=None)
    pending_approval: PendingApproval | None = field(name="hold", default=None)
    channels: list[str] = []
    """The job's dedicated notification channels."""
    sent_alerts: list[str] = field(name="alerted", default=[])
    notified_error: str | None = field(name="fault_told", default=None)
    """The text of the alert for the current error, if this job sent one."""
    is_error_shared: bool = field(name="fault_shared", default=False)
    """Set if another job has alerted on the same cause, so that this job does not."""
    alert_change_id: str = field(name="announcement", default_factory=lambda: uuid4().hex)
    """Idempotency key of the next change to `sent_alerts`, so that it is posted once even if saving
    fails.
    """
    unpublished_output: str | None = field(name="withheld", default=None)
    """The output that the last run did not publish, so that it is not reported twice."""
    skipped_digest: int = 0
    """Checksum of the last run's skipped items, so that the same items are not reported every run.
    """

    success_count: int = field(name="successes", default=0)
    failure_count: int = field(name="failures", default=0)
    retry_count: int = field(name="retries", default=0)
    corruption_count: int = field(name="corruptions", default=0)
    escalation_count: int = field(name="escalations", default=0)
    maker_buckets: list[int] = field(default_factory=lambda: [0] * len(MAKER_BUCKETS_SECS))
    maker_total_secs: float = 0.0

    # Inputs of the alert rules. `resume` resets them.
    failed_at: list[float] = []
    escalated_at: list[float] = []
    corrupt_files: list[tuple[float, str]] = []
    verdicts: list[bool] = []
    slowest_maker_secs: float = 0.0
    last_run_retry_count: int = field(name="last_retries", default=0)

    @property
    def pass_rate(self) -> float | None:
        return sum(self.verdicts) / len(self.verdicts) if self.verdicts else None

    @property
    def is_awaiting_approval(self) -> bool:
        return bool(self.pending_approval and not self.pending_approval.approved)

    @property
    def failures_last_day(self) -> int:
        return len(filter_recent(DAY_SECS, self.failed_at))

    @property
    def escalations_last_week(self) -> int:
        return len(filter_recent(WEEK_SECS, self.escalated_at))

    @property
    def corruptions_last_day(self) -> int:
        return len(filter_recent(DAY_SECS, (timestamp for timestamp, _ in self.corrupt_files)))

    def acknowledge_alerts(self) -> None:
        self.error = self.notified_error = self.demotion = None
        self.failed_at, self.escalated_at, self.corrupt_files, self.verdicts = [], [], [], []
        self.slowest_maker_secs, self.last_run_retry_count = 0.0, 0


def filter_recent(window_secs: float, timestamps: Iterable[float]) -> list[float]:
    now = time.time()
    return [timestamp for timestamp in timestamps if now - timestamp < window_secs]
