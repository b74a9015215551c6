"""Export a job's state as JSON in the Hermes convention's schema, with additional fields."""

from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from hermes_pipelines.operations.logs import format_timestamp
from hermes_pipelines.operations.state.document import PROGRESS_SECTION, RUN_SECTION, StateDocument

_EPOCH_TIMESTAMP = format_timestamp(0)
"""The schema requires a timestamp even for a job that has never run."""


def export_state(state: StateDocument) -> dict[str, Any]:
    last_run = _get_last_run_timestamp(state)
    batch = state.get_field(RUN_SECTION, "Current batch")
    return {
        "current_run": {
            "last_run": last_run,
            "status": state.status,
            "level": state.level,
            **({"current_batch": batch} if batch else {}),
        },
        "progress": {
            "total_checks": state.get_counter("Total runs"),
            "successes": state.get_counter("Successes"),
            "failures": state.get_counter("Failures"),
            "skipped": state.get_counter("Skipped"),
            "table": state.get_rows(PROGRESS_SECTION),
        },
        # The schema requires a date, which users may omit.
        "lessons_learned": [
            {"date": str(day or date.fromisoformat(last_run[:10])), "lesson": lesson}
            for day, lesson in state.list_lessons()
        ],
        "idempotency_keys": [
            {"key": f"{day}: {key}", "status": "done"}
            for key, day in state.list_idempotency_keys().items()
        ],
    }


def _get_last_run_timestamp(state: StateDocument) -> str:
    with suppress(ValueError):
        last_run = datetime.fromisoformat(state.get_field(RUN_SECTION, "Last run") or "")
        return last_run.replace(tzinfo=last_run.tzinfo or UTC).isoformat()
    return _EPOCH_TIMESTAMP
