"""Load files from `inbox/` once they are completely written, and move them to `raw/`."""

import time
from contextlib import suppress
from pathlib import Path

from hermes_pipelines.ingest import discovery, loader
from hermes_pipelines.ingest.reports import LoadReport, ProgressCallback, ignore_progress
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.files import write_atomically
from hermes_pipelines.stores.lake.manifest import compute_fingerprint

MIN_FILE_AGE_SECS = 2.0
"""A file must be unchanged for this long before it is loaded."""
_REJECTION_SUFFIX = ".refused"

FileSignature = tuple[tuple[int, int], ...]


def list_pending_files(settings: Settings) -> dict[Path, FileSignature]:
    """Return the files in the inbox, except rejected files that have not changed since."""
    pending_files = {}
    for path in filter(
        discovery.is_supported, discovery.walk_directory(settings.ensure_directory("inbox"))
    ):
        if (signature := _read_signature(path)) and not _was_rejected(path, signature):
            pending_files[path] = signature
    return pending_files


def filter_complete_files(files: dict[Path, FileSignature]) -> dict[Path, FileSignature]:
    """Return the `files` that are old enough and that no local process has open for writing."""
    stable_files = {
        path: signature
        for path, signature in files.items()
        if not 0 <= _get_age_secs(signature) < MIN_FILE_AGE_SECS
    }
    open_files = _list_files_open_for_writing() if stable_files else set()
    return {
        path: signature
        for path, signature in stable_files.items()
        if open_files.isdisjoint(file.resolve() for file in discovery.list_source_files(path))
    }


def load_pending_files(
    settings: Settings, progress: ProgressCallback = ignore_progress
) -> list[LoadReport]:
    from filelock import FileLock

    with FileLock(settings.ensure_directory("locks") / "inbox.lock"):
        pending_files = list_pending_files(settings)
        if not pending_files:
            return []
        # A file added just before the run belongs to it, so wait until it is old enough.
        time.sleep(
            min(
                MIN_FILE_AGE_SECS,
                max(0, MIN_FILE_AGE_SECS - min(map(_get_age_secs, pending_files.values()))),
            )
        )
        files = filter_complete_files(
            {
                path: signature
                for path, signature in pending_files.items()
                if _read_signature(path) == signature
            }
        )
        reports = loader.load_files(files, settings, progress=progress)
        for report in reports:
            if report.path in files:
                _clean_up_file(report, files[report.path], settings)
        return reports


def _clean_up_file(report: LoadReport, signature: FileSignature, settings: Settings) -> None:
    path = report.path
    if _read_signature(path) != signature:  # the writer had only paused, so the file was incomplete
        if report.source and report.status == "loaded":
            loader.unload_sources(report.source.id, settings)
    elif report.status == "refused":
        write_atomically(
            _get_rejection_path(path),
            f"{report.problems[0]}\n{_format_rejection_footer(signature)}".encode(),
        )
    else:
        for file in [*discovery.list_source_files(path), _get_rejection_path(path)]:
            file.unlink(missing_ok=True)
        if path != settings.ensure_directory("inbox"):
            with suppress(OSError):  # removes only an empty data set directory
                path.rmdir()


def _read_signature(path: Path) -> FileSignature:
    try:
        stats = [file.stat() for file in discovery.list_source_files(path)]
    except FileNotFoundError:
        return ()
    # Use ctime, because copy tools backdate mtime.
    return tuple((stat.st_size, stat.st_ctime_ns) for stat in stats)


def _get_age_secs(signature: FileSignature) -> float:
    return time.time() - max(ctime_ns for _, ctime_ns in signature) / 1e9


def _get_rejection_path(path: Path) -> Path:
    """Return the rejection file's path. A data set's is inside its directory.

    That directory may be the inbox itself, so a sibling path would be outside the inbox.
    """
    if path.is_dir():
        return path / f"data-set{_REJECTION_SUFFIX}"
    return path.with_name(path.name + _REJECTION_SUFFIX)


def _format_rejection_footer(signature: FileSignature) -> str:
    """Return the rejection file's last line. `_was_rejected` compares it with stored files."""
    fingerprint = compute_fingerprint(signature)
    return f"It is tried again once it changes, or this note is deleted. ({fingerprint})\n"


def _was_rejected(path: Path, signature: FileSignature) -> bool:
    return _get_rejection_path(path).exists() and _get_rejection_path(path).read_text().endswith(
        _format_rejection_footer(signature)
    )


def _list_files_open_for_writing() -> set[Path]:
    import psutil

    return {
        Path(file.path)
        for process in psutil.process_iter(["open_files"])
        for file in process.info["open_files"] or ()
        if getattr(file, "mode", "w") != "r"  # only Linux reports the mode
    }
