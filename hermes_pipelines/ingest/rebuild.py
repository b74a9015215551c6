"""Read stored raw files again, after a reader upgrade, or loss of or damage to the lake.

All files are committed in one revision, so the previous lake serves until they are all read. A tie
is never refused, and no loaded filing is lost to a stricter reader. A file that cannot be read is
recorded in the manifest, where `stores.lake_integrity` finds it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest import READER_VERSION
from hermes_pipelines.ingest.batch_reader import LoadBatch, read_raw_files
from hermes_pipelines.ingest.discovery import FileFormat, detect_format
from hermes_pipelines.ingest.reports import LoadReport, ProgressCallback
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake import commit, segments
from hermes_pipelines.stores.lake.manifest import (
    FORMAT_VERSION,
    NEO4J_ID_PREFIX,
    InputTable,
    LakeSnapshot,
    LakeSource,
    RejectedFile,
    lock_lake,
)
from hermes_pipelines.stores.raw_files import RawFile, RawFileStore

_TABLES_BY_FORMAT: dict[FileFormat, tuple[InputTable, ...]] = {
    "xml": ("holdings",),
    "bulk": ("holdings",),
    "market": ("companies", "index_closes"),
    "tickers": ("fund_tickers",),
}


def rebuild_sources(
    source_ids: Sequence[str], settings: Settings, progress: ProgressCallback
) -> list[LoadReport]:
    """Read `source_ids` from `raw/`, complete interrupted unloads and replace damaged files."""
    raw_store, root = RawFileStore(settings), settings.ensure_directory("lake")
    # The user may unload a file, or load it with other options, while it is being read.
    initial_files = {source_id: raw_store.get_file(source_id) for source_id in source_ids}
    raw_files, rejections = _verify_raw_files(source_ids, raw_store, progress)
    batches: list[LoadBatch] = []
    read_count = 0
    for batch in read_raw_files(raw_files, root, settings.is_sample, progress):
        batches.append(batch)
        rejections += [_build_rejection(raw_file, cause) for raw_file, cause in batch.rejected]
        read_count += len(batch.accepted) + len(batch.rejected)
        progress("Rebuilding the lake from raw files", read_count / len(raw_files))
    tables = [segments.conform_filings(batch.filings) for batch in batches if batch.filings]
    with lock_lake(settings) as lake:
        current_ids = {
            source_id
            for source_id in raw_store.list_stored_ids() & initial_files.keys()
            if raw_store.get_file(source_id) == initial_files[source_id]
        }
        accepted = [
            (raw_file, source)
            for batch in batches
            for raw_file, source in batch.accepted
            if source.id in current_ids
        ]
        rejections = [file for file in rejections if file.id in current_ids]
        sources = [source for _, source in accepted]
        rejections = _commit_rebuild(lake, raw_store, sources, tables, rejections)
    return [
        *(LoadReport(raw_file.path, "loaded", source) for raw_file, source in accepted),
        *(LoadReport(Path(file.name), "refused", reason=file.cause) for file in rejections),
    ]


def _verify_raw_files(
    source_ids: Sequence[str], raw_store: RawFileStore, progress: ProgressCallback
) -> tuple[list[RawFile], list[RejectedFile]]:
    raw_files, rejections = [], []
    for index, source_id in enumerate(source_ids):
        progress("Verifying raw files", index / len(source_ids))
        try:
            raw_files.append(raw_store.get_verified_file(source_id))
        except InvalidDataError as error:
            raw_file = raw_store.get_file(source_id)
            name = raw_file.path.name if raw_file else f"raw/{source_id}"
            rejections.append(RejectedFile(source_id, name, str(error), get_args(InputTable)))
    return raw_files, rejections


def _build_rejection(raw_file: RawFile, cause: str) -> RejectedFile:
    tables = _TABLES_BY_FORMAT[detect_format(raw_file.path)]
    return RejectedFile(raw_file.id, raw_file.path.name, cause, tables, READER_VERSION)


def _commit_rebuild(
    lake: LakeSnapshot,
    raw_store: RawFileStore,
    sources: list[LakeSource],
    tables: list[pa.Table],
    rejections: list[RejectedFile],
) -> list[RejectedFile]:
    """Commit the re-read `sources` unless nothing changes, and return the rejected files."""
    manifest, damaged_files = lake.manifest, lake.list_damaged_files()
    damaged_ids = manifest.find_sources_of(damaged_files)
    unloaded_ids = raw_store.list_unloaded_ids() & {*manifest.sources, *manifest.rejected_files}
    lost_ids = damaged_ids - raw_store.list_stored_ids() - unloaded_ids
    rejections = [
        replace(file, name=loaded.name, tables=(loaded.table,))
        if (loaded := manifest.sources.get(file.id))
        else replace(file, name=earlier.name, tables=earlier.tables)
        if (earlier := manifest.rejected_files.get(file.id))
        else file
        for file in [*rejections, *map(_build_loss_rejection, sorted(lost_ids))]
    ]
    lake = _exclude_files(lake, damaged_files)
    sources = [
        _merge_with_loaded_source(source, lake, source.id not in damaged_ids) for source in sources
    ]
    if tables:
        intact_sources = [source for source in sources if source.id not in damaged_ids]
        tables = [*tables, _read_excluded_filings(lake, intact_sources, pa.concat_tables(tables))]
    new_rejections = {
        file.id: file for file in rejections if manifest.rejected_files.get(file.id) != file
    }
    removed_ids = damaged_ids | unloaded_ids
    if sources or removed_ids or new_rejections or manifest.format_version < FORMAT_VERSION:
        plan = commit.plan_commit(
            lake, sources, pa.concat_tables(tables) if tables else None, removed_ids
        )
        plan.rejected_files.update({file.id: file for file in rejections})
        commit.apply_plan(plan)
    return rejections


def _build_loss_rejection(source_id: str) -> RejectedFile:
    is_mirrored = source_id.startswith(NEO4J_ID_PREFIX)
    reason = "only NEO4J_SOURCE_QUERY supplies them" if is_mirrored else "its raw file is missing"
    return RejectedFile(source_id, "", f"its rows in the lake were damaged, and {reason}", ())


def _exclude_files(lake: LakeSnapshot, files: list[str]) -> LakeSnapshot:
    """Return `lake` without the market tables in `files`, and the periods that use any."""
    manifest, days = lake.manifest, lake.manifest.find_periods_of(files)
    periods = {day: period for day, period in manifest.periods.items() if day not in days}
    sources = {
        id_: replace(source, file=None) if source.file in files else source
        for id_, source in manifest.sources.items()
    }
    return replace(lake, manifest=replace(manifest, periods=periods, sources=sources))


def _merge_with_loaded_source(
    source: LakeSource, lake: LakeSnapshot, has_intact_rows: bool
) -> LakeSource:
    if not (loaded := lake.manifest.sources.get(source.id)):
        return source
    source = replace(source, loaded_from=loaded.loaded_from, loaded_at=loaded.loaded_at)
    if source.filing_count >= loaded.filing_count or not has_intact_rows:
        return source
    return replace(
        source,
        filing_count=loaded.filing_count,
        row_count=loaded.row_count,
        periods=tuple(sorted({*source.periods, *loaded.periods})),
        notes=(*source.notes, "excluded filings that were loaded earlier keep their rows"),
    )


def _read_excluded_filings(
    lake: LakeSnapshot, sources: Sequence[LakeSource], new_filings: pa.Table
) -> pa.Table:
    """Return the loaded filings of `sources` that the current reader excludes."""
    partial_sources = [source for source in sources if source.exclusions]
    days = {day for source in partial_sources for day in source.periods}
    return segments.read_filings(lake, days & lake.manifest.periods.keys()).filter(
        pc.field("source_id").isin(pa.array([source.id for source in partial_sources], pa.string()))
        & ~pc.field("filing_key").isin(new_filings["filing_key"].combine_chunks())
    )
