"""Copy each job's autonomy level and pause to `raw/`, so that they outlive its state files."""

from pathlib import Path

from hermes_pipelines.operations.state.document import StateDocument
from hermes_pipelines.operations.state.job_status import JobStatus
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically

_DIRECTORY_PARTS = ("raw", ".levels")
_DEFAULT_CONTROLS = b"L3"
"""Stored as no file."""


def save_controls(
    settings: Settings, job_name: str, state: StateDocument, job_status: JobStatus
) -> None:
    """Save what the operator set. An automatic demotion is not saved: its cause recurs."""
    level = job_status.demotion.former_level if job_status.demotion else state.level
    controls = f"{level} paused".encode() if state.status == "paused" else level.encode()
    if controls == _read_controls(settings, job_name):
        return
    if controls == _DEFAULT_CONTROLS:
        _get_path(settings, job_name).unlink()
    else:
        settings.ensure_directory(*_DIRECTORY_PARTS)
        write_atomically(_get_path(settings, job_name), controls)


def restore_controls(settings: Settings, job_name: str, state: StateDocument) -> None:
    """Apply the saved level and pause to a new `state`. A corrupt file gives L1."""
    words = _read_controls(settings, job_name).split()
    state.level = "L3" if b"L3" in words else "L2" if b"L2" in words else "L1"
    if b"paused" in words:
        state.status = "paused"


def _read_controls(settings: Settings, job_name: str) -> bytes:
    try:
        return _get_path(settings, job_name).read_bytes()
    except FileNotFoundError:
        return _DEFAULT_CONTROLS


def _get_path(settings: Settings, job_name: str) -> Path:
    return settings.data_dir.joinpath(*_DIRECTORY_PARTS, job_name)
