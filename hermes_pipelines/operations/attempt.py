"""The context of a supervised step, through which it records its results."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hermes_pipelines.operations.redaction import build_redactor
from hermes_pipelines.operations.state.document import StateDocument, to_single_line
from hermes_pipelines.operations.state.job_record import open_job_record
from hermes_pipelines.operations.state.job_status import JobRun
from hermes_pipelines.operations.state.run_results import RunResult
from hermes_pipelines.settings import Settings


class RunReport(NamedTuple):
    text: str
    version: str | None
    idempotency_key: str | None
    files: Sequence[Path]


class StepAttempt:
    def __init__(
        self, settings: Settings, job_name: str, run: JobRun, state: StateDocument
    ) -> None:
        self.settings, self.job_name, self.run = settings, job_name, run
        self.redact = build_redactor(settings)
        self.state = state
        """STATE.md as of the start of this step. Read-only."""
        self.is_paused = state.status == "paused"
        """If set, the step must do nothing, and the run ends with it."""
        self.is_forced = False
        """If set, the step must compute its result again, whatever is cached."""
        self.report = RunReport("", None, None, ())
        self.result: RunResult | None = None
        self._skipped_items = set(run.skipped_items)
        if self.is_paused:
            self.finish_run(
                "paused",
                "STATE.md has `Status: paused`. To continue, run `hermes-pipelines resume "
                f"{job_name}`.",
            )

    def finish_run(
        self,
        status: str,
        detail: str,
        *,
        version: str | None = None,
        idempotency_key: str | None = None,
        text: str | None = None,
        files: Sequence[Path] = (),
    ) -> None:
        """End the run with this step and report `text`, which defaults to `detail`.

        A status in `run_results.NO_CHANGE_STATUSES` sends no report. A "held" or "reported" output
        is reported once per `version`, and any report at most once per `idempotency_key`.
        """
        self.result = RunResult(status, self.redact(detail))
        if status == "held":  # sending the output also requires approval
            text, files = None, ()
        self.report = RunReport(self.redact(text or detail), version, idempotency_key, files)

    def record_processed_items(self, item_count: int = 1) -> None:
        self.run.items_processed += item_count

    def record_skipped_item(self, reason: str) -> None:
        """Record an invalid item for STATE.md and the report, without failing the run."""
        line = to_single_line(self.redact(reason))
        if line not in self._skipped_items:
            self._skipped_items.add(line)
            self.run.skipped_items.append(line)

    def record_maker_call(self, maker_model: str, duration_secs: float) -> None:
        self.run.maker_model = maker_model
        self.run.maker_secs.append(duration_secs)

    def record_checker_verdict(self, checker_model: str, passed: bool) -> None:
        self.run.checker_model = checker_model
        self.run.verdicts.append(passed)

    def set_channels(self, channel_names: Sequence[str]) -> None:
        """Set the job's dedicated channels: labels or services in HERMES_NOTIFY_URLS, or `log`."""
        with open_job_record(self.settings, self.job_name) as record:
            record.job_status.channels = sorted({name.strip().lower() for name in channel_names})

    def save_idempotency_key(self, kind: str, item_id: str) -> None:
        """Write an idempotency key to STATE.md immediately."""
        with open_job_record(self.settings, self.job_name) as record:
            record.state.add_idempotency_key(kind, self.redact(item_id))
        self.state = record.state

    def save_lesson(self, lesson: str) -> None:
        """Write a lesson to STATE.md immediately."""
        with open_job_record(self.settings, self.job_name) as record:
            record.state.add_lesson(self.redact(lesson))
        self.state = record.state
