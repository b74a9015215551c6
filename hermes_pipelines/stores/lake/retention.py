"""Delete retired lake files as soon as no reader can need them.

Each snapshot holds a shared lock. A writer that can take the lock exclusively after it has replaced
the manifest knows that no older snapshot exists. The kernel releases a killed reader's lock.
"""

import fcntl
import os
import time
import weakref
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

_LOCK_FILE_NAME = "readers.lock"
_GRACE_PERIOD_SECS = 24 * 3600
"""How long a file outside the manifest is retained for a reader, or for a load in progress."""


class ReaderLease:
    """Keeps retired files on disk until this object is garbage-collected."""

    def __init__(self, root: Path) -> None:
        descriptor = os.open(root / _LOCK_FILE_NAME, os.O_RDONLY | os.O_CREAT, 0o600)
        weakref.finalize(self, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)


def delete_unused_files(
    root: Path, live_files: Collection[str], retired_files: Collection[str]
) -> None:
    """Delete `retired_files` unless a reader is active, and all expired files that are not live."""
    if not _has_readers(root):
        for file in retired_files:
            (root / file).unlink(missing_ok=True)
    cutoff = time.time() - _GRACE_PERIOD_SECS
    for directory in ("holdings", "filings", "market"):
        for path in (root / directory).rglob("*.parquet"):
            with suppress(FileNotFoundError):  # a failed writer removes its own files
                if str(path.relative_to(root)) not in live_files and path.stat().st_mtime < cutoff:
                    path.unlink()


def _has_readers(root: Path) -> bool:
    with (root / _LOCK_FILE_NAME).open("ab") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
