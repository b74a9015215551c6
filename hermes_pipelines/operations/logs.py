"""Append to the files in `logs/`, safely across processes."""

from collections.abc import Sequence
from datetime import UTC, datetime

from filelock import FileLock

from hermes_pipelines.settings import Settings

MAX_LOG_BYTES = 10_000_000
"""Rotation threshold: a larger `runs.jsonl` is renamed to `runs.1.jsonl`, replacing that file."""


def format_timestamp(unix_secs: float) -> str:
    return datetime.fromtimestamp(unix_secs, UTC).isoformat(timespec="seconds")


def append_log_lines(settings: Settings, file_name: str, lines: Sequence[str]) -> None:
    if not lines:
        return
    path = settings.ensure_directory("logs") / file_name
    with FileLock(settings.ensure_directory("locks") / f"{file_name}.lock", poll_interval=0.005):
        if path.exists() and path.stat().st_size > MAX_LOG_BYTES:
            path.replace(path.with_suffix(f".1{path.suffix}"))
        with path.open("a", encoding="utf-8") as log_file:
            log_file.writelines(f"{line}\n" for line in lines)
