"""Report the progress of a load and the result for each file."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hermes_pipelines.stores.lake.manifest import LakeSource
from hermes_pipelines.stores.raw_files import format_path

ProgressCallback = Callable[[str, float], None]
"""Called with a description of the activity and the fraction completed, from 0 to 1."""


def ignore_progress(activity: str, fraction_done: float) -> None:
    pass


def make_progress_logger(
    write: Callable[[str], object], interval_secs: float = 2
) -> ProgressCallback:
    """Return a callback that writes at most one line per `interval_secs`, none at the start."""
    last_logged_at = time.monotonic()

    def log_progress(activity: str, fraction_done: float) -> None:
        nonlocal last_logged_at
        if time.monotonic() - last_logged_at >= interval_secs:
            last_logged_at = time.monotonic()
            write(f"{activity}: {fraction_done:.0%}")

    return log_progress


@dataclass(frozen=True)
class LoadReport:
    path: Path
    status: Literal["loaded", "already loaded", "restored", "refused", "skipped"]
    source: LakeSource | None = None
    reason: str = ""
    replaced: tuple[LakeSource, ...] = ()
    """The sources that were unloaded because they tied with this one, or are earlier versions."""

    @property
    def name(self) -> str:
        return format_path(Path(self.path.name))

    @property
    def problems(self) -> tuple[str, ...]:
        """One message per rejected file or excluded filing, with the location and cause."""
        if self.status == "refused":
            has_file_name = self.name in self.reason
            return (self.reason if has_file_name else f"{self.name}: {self.reason}",)
        return self.source.exclusions if self.source and self.status == "loaded" else ()

    def __str__(self) -> str:
        detail = self.source.summary if self.source else self.reason
        return f"{self.status}: {self.name} ({detail})"
