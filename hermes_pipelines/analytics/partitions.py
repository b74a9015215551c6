"""Find, verify and delete cached partitions, which are named `PERIOD-CODE-CONTENT.parquet`."""

import os
import time
from contextlib import suppress
from pathlib import Path

from hermes_pipelines.stores import checksums

_UNUSED_TTL_SECS = 3600


def get_versions_path(partition_path: Path) -> Path:
    """Return the file that lists the filings in a partition of `Workspace.by_filing`."""
    return partition_path.with_name(f"{partition_path.stem}-filings.versions")


def reuse_file(path: Path) -> bool:
    """Mark the file as recently used, and return whether it exists and is intact."""
    with suppress(FileNotFoundError):
        os.utime(path)
        os.utime(checksums.get_checksum_path(path))
        return checksums.compute_checksum(path) == checksums.read_checksum_file(path)
    return False


def find_older_partition(partition_path: Path) -> Path | None:
    """Return the last used intact partition with the same period and code."""
    used_times = {}
    for path in _list_related_partitions(partition_path):
        with suppress(FileNotFoundError):
            used_times[path] = path.stat().st_mtime
    for path in sorted(used_times, key=used_times.__getitem__, reverse=True):
        if reuse_file(path) and reuse_file(get_versions_path(path)):
            return path
    return None


def delete_partition(partition_path: Path) -> None:
    """Delete a partition, and prevent the reuse of the older ones that it may be derived from."""
    for path in _list_related_partitions(partition_path):
        get_versions_path(path).unlink(missing_ok=True)
    partition_path.unlink(missing_ok=True)


def delete_unused_partitions(cache_directory: Path, current_paths: set[Path]) -> None:
    used_paths = current_paths | set(map(get_versions_path, current_paths))
    used_paths |= set(map(checksums.get_checksum_path, used_paths))
    for path in set(cache_directory.iterdir()) - used_paths:
        with suppress(FileNotFoundError):  # a concurrent run may delete it first
            if path.stat().st_mtime < time.time() - _UNUSED_TTL_SECS:
                path.unlink()


def _list_related_partitions(partition_path: Path) -> list[Path]:
    period_and_code = partition_path.name.rpartition("-")[0]
    return list(partition_path.parent.glob(f"{period_and_code}-*.parquet"))
