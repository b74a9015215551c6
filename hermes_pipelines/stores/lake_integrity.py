"""Verify that the lake accounts for everything in `raw/`, before anything is published from it."""

from collections.abc import Collection, Iterator
from pathlib import Path

from hermes_pipelines.errors import CheckFailedError
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import (
    NEO4J_ID_PREFIX,
    REBUILD_REMEDY,
    InputTable,
    LakeSnapshot,
    RejectedFile,
    lock_lake,
    read_snapshot,
)
from hermes_pipelines.stores.raw_files import RawFileStore

_MAX_FILES_NAMED = 3


def read_verified_snapshot(settings: Settings, tables: Collection[InputTable]) -> LakeSnapshot:
    """Return a snapshot in which `tables` are complete and valid, or raise CheckFailedError.

    It lists `raw/` once and calls `stat` on each lake file.
    """
    lake, mismatch = _compare_with_raw_files(settings)
    problems = [mismatch] if mismatch else []
    problems += [
        _describe_rejection(file, lake)
        for file in lake.manifest.rejected_files.values()
        if _blocks_publishing(file, lake) and not set(file.tables).isdisjoint(tables)
    ]
    if problems:
        raise CheckFailedError(
            f"Nothing new is published. {' '.join(problems[:_MAX_FILES_NAMED])}"
            + (" `status` lists the other files." if len(problems) > _MAX_FILES_NAMED else "")
        )
    lake.verify_files()
    return lake


def iter_lake_problems(settings: Settings) -> Iterator[str]:
    """Describe each difference between the lake and `raw/` that needs an operator."""
    lake, mismatch = _compare_with_raw_files(settings)
    if mismatch:
        yield mismatch
    manifest, raw_store = lake.manifest, RawFileStore(settings)
    yield from (_describe_rejection(file, lake) for file in manifest.rejected_files.values())
    known_ids = {*raw_store.list_stored_ids(), *raw_store.list_unloaded_ids()}
    if lost_labels := [
        source.label
        for source_id, source in manifest.sources.items()
        if source_id not in known_ids and not source_id.startswith(NEO4J_ID_PREFIX)
    ]:
        yield (
            f"raw/ has lost {_format_names(lost_labels)}, so the lake cannot be rebuilt. Restore "
            "raw/ from a backup, or run `hermes-pipelines load` on the originals."
        )


def get_mirror_marker_path(settings: Settings) -> Path:
    """Return the file whose existence records that NEO4J_SOURCE_QUERY last returned rows."""
    return settings.ensure_directory("raw") / ".mirrors-neo4j"


def _compare_with_raw_files(settings: Settings) -> tuple[LakeSnapshot, str | None]:
    lake = read_snapshot(settings)
    if not _describe_mismatch(lake, settings):
        return lake, None
    with lock_lake(settings):  # a load in progress updates raw/ before the manifest
        lake = read_snapshot(settings)
        return lake, _describe_mismatch(lake, settings)


def _describe_mismatch(lake: LakeSnapshot, settings: Settings) -> str | None:
    raw_store, sources = RawFileStore(settings), lake.manifest.sources
    stored_ids = raw_store.list_stored_ids()
    if unread_ids := stored_ids - sources.keys() - lake.manifest.rejected_files.keys():
        names = _format_names([f"raw/{source_id}" for source_id in unread_ids])
        return f"The lake lacks {names}. {REBUILD_REMEDY}"
    if (absent_ids := sources.keys() - stored_ids) and (
        unloaded_ids := absent_ids & raw_store.list_unloaded_ids()
    ):
        names = _format_names([sources[source_id].label for source_id in unloaded_ids])
        return f"The lake still contains the unloaded {names}. {REBUILD_REMEDY}"
    if (
        settings.neo4j_source_query
        and get_mirror_marker_path(settings).exists()
        and not any(source_id.startswith(NEO4J_ID_PREFIX) for source_id in sources)
    ):
        return f"The lake lacks the holdings of NEO4J_SOURCE_QUERY. {REBUILD_REMEDY}"
    return None


def _blocks_publishing(file: RejectedFile, lake: LakeSnapshot) -> bool:
    """Return whether the lake lacks the file's rows, or has rows that are probably wrong.

    A filing is rejected for one malformed field, and its earlier rows were reconciled at load. A
    market file is rejected for its currency, unit or dates, on which each of its rows depends.
    """
    source = lake.manifest.sources.get(file.id)
    return not source or (bool(file.reader_version) and source.table != "holdings")


def _describe_rejection(file: RejectedFile, lake: LakeSnapshot) -> str:
    if file.id not in lake.manifest.sources:
        effect = "The lake lacks its rows."
    elif _blocks_publishing(file, lake):
        effect = "Figures that were published from it may be wrong, and are not updated."
    else:
        effect = "Its earlier rows are still used."
    unload_command = f"`hermes-pipelines unload {file.id[:12]}`"
    remedy = (
        f"Run {unload_command}, and load a corrected file or supply the missing option."
        if file.reader_version
        else f"Load the original again, or run {unload_command} to publish without it."
    )
    return f"{file.label} cannot be read again: {file.cause.rstrip('.')}. {effect} {remedy}"


def _format_names(names: Collection[str]) -> str:
    omitted_count = len(names) - _MAX_FILES_NAMED
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(sorted(names)[:_MAX_FILES_NAMED]) + suffix
