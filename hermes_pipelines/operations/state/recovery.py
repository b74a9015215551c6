"""Read a job's STATE.md and status file, quarantining and restoring corrupt ones."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from hermes_pipelines.errors import FatalError
from hermes_pipelines.operations import versioned_json
from hermes_pipelines.operations.state.document import FORMAT_VERSION as STATE_VERSION
from hermes_pipelines.operations.state.document import LESSONS_SECTION, StateDocument, is_text
from hermes_pipelines.operations.state.job_status import FORMAT_VERSION, JobStatus
from hermes_pipelines.stores.files import write_atomically

MAX_STATE_BYTES = 5_000_000
MAX_QUARANTINED_FILES = 20
_EDITOR_SAVE_SECS = 0.1


def read_job_status(path: Path) -> JobStatus:
    try:
        return versioned_json.read_versioned_json(path, JobStatus, FORMAT_VERSION)
    except FileNotFoundError:
        return JobStatus()
    except versioned_json.CorruptFileError:
        job_status = JobStatus()
        _quarantine_file(
            path, "it does not match the job status format", "Its counters were reset", job_status
        )
        return job_status


def read_state_document(
    path: Path, job_status: JobStatus, build_initial_state: Callable[[], StateDocument]
) -> tuple[StateDocument, bool]:
    """Return the state, and whether it was read intact from `path`."""

    def load_last_valid_state() -> StateDocument:
        text = job_status.last_valid_state
        return StateDocument(text) if text else build_initial_state()

    try:
        state = _parse_state_file(path)
        if _find_corruption(path, state):
            time.sleep(_EDITOR_SAVE_SECS)  # editors do not lock, and some write in place
            state = _parse_state_file(path)
    except FileNotFoundError:
        return load_last_valid_state(), False
    if not (corruption := _find_corruption(path, state)):
        return state, True
    _quarantine_file(path, corruption, "The last valid copy was restored", job_status)
    return _merge_user_edits(state, load_last_valid_state()), False


def merge_concurrent_edits(path: Path, original_text: str, state: StateDocument) -> None:
    """Merge into `state` the edits that a user saved since `original_text` was read."""
    with suppress(FileNotFoundError):
        if (on_disk := _parse_state_file(path)).to_text() != original_text:
            _merge_user_edits(on_disk, state)
            if (
                on_disk.level != StateDocument(original_text).level
                and not on_disk.find_corruption()
            ):
                state.level = on_disk.level


def _find_corruption(path: Path, state: StateDocument) -> str | None:
    if state.version > STATE_VERSION:
        raise FatalError(
            f"{path} has version {state.version}, from a later release. Upgrade hermes-pipelines."
        )
    return state.find_corruption()


def _parse_state_file(path: Path) -> StateDocument:
    if path.stat().st_size > MAX_STATE_BYTES:
        return StateDocument("")
    content = path.read_bytes()
    with suppress(UnicodeDecodeError):
        return StateDocument(content.decode("utf-8-sig"))
    from charset_normalizer import from_bytes

    return StateDocument(str(from_bytes(content).best() or ""))


def _merge_user_edits(edited: StateDocument, valid: StateDocument) -> StateDocument:
    """Copy a user's pause, lower level and lessons into `valid`, so that a typo loses none."""
    if edited.status == "paused":
        valid.status = "paused"
    if edited.level in ("L1", "L2") and edited.level < valid.level:
        valid.level = edited.level
    known_lessons = set(valid.list_entries(LESSONS_SECTION).values())
    for lesson in edited.list_entries(LESSONS_SECTION).values():
        if lesson not in known_lessons and is_text(lesson):
            valid.append_lines(LESSONS_SECTION, f"- {lesson}")
    return valid


def _quarantine_file(path: Path, corruption: str, remedy: str, job_status: JobStatus) -> None:
    now = datetime.now(UTC)
    quarantine_path = path.with_name(f"{path.name}.corrupt-{now:%Y%m%dT%H%M%S%f}")
    write_atomically(quarantine_path, path.read_bytes())
    for old_path in sorted(path.parent.glob(f"{path.name}.corrupt-*"))[:-MAX_QUARANTINED_FILES]:
        old_path.unlink()
    job_status.corruption_count += 1
    alert_text = (
        f"{path.name} was corrupt: {corruption}. {remedy}, and the file was saved as "
        f"{quarantine_path}."
    )
    job_status.corrupt_files = [*job_status.corrupt_files, (now.timestamp(), alert_text)][
        -MAX_QUARANTINED_FILES:
    ]
