"""Change the lake atomically, rewriting only the affected periods."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from hermes_pipelines.stores.checksums import compute_checksum
from hermes_pipelines.stores.files import write_atomically
from hermes_pipelines.stores.lake import segments
from hermes_pipelines.stores.lake.identity import FilingIdentity, resolve_fund_ids
from hermes_pipelines.stores.lake.layout import STORED_FILINGS
from hermes_pipelines.stores.lake.manifest import (
    FORMAT_VERSION,
    MANIFEST_FILE_NAME,
    LakeManifest,
    LakeSnapshot,
    LakeSource,
    RejectedFile,
)
from hermes_pipelines.stores.lake.periods import ResolvedPeriod, resolve_period, write_period
from hermes_pipelines.stores.lake.retention import delete_unused_files

_IDENTITY_COLUMNS = [*FilingIdentity._fields, "fund_id", "source_id"]


@dataclass(frozen=True)
class CommitPlan:
    """The lake's content after a change, which is not written yet."""

    snapshot: LakeSnapshot
    sources: dict[str, LakeSource]
    periods: dict[date, ResolvedPeriod | None]
    """The affected periods. None for one that has no filing left."""
    unused_segments: set[str]
    """Holdings files of removed filings, including any that were never committed."""
    rejected_files: dict[str, RejectedFile]


def commit_changes(
    snapshot: LakeSnapshot,
    add: Sequence[LakeSource] = (),
    filings: pa.Table | None = None,
    remove: Collection[str] = (),
) -> None:
    """Add and remove sources in one revision. The caller must hold the write lock."""
    apply_plan(plan_commit(snapshot, add, filings, remove))


def plan_commit(
    snapshot: LakeSnapshot,
    add: Sequence[LakeSource] = (),
    filings: pa.Table | None = None,
    remove: Collection[str] = (),
) -> CommitPlan:
    """Resolve the effect of a change, without writing.

    Adding a source that is already loaded replaces it. Rows of `filings` whose source is not in
    `add` are discarded.
    """
    snapshot.verify_files()
    manifest = snapshot.manifest
    added_sources = {source.id: replace(source, format_version=FORMAT_VERSION) for source in add}
    removed_ids = {*remove, *added_sources} & manifest.sources.keys()
    sources = {id_: source for id_, source in manifest.sources.items() if id_ not in removed_ids}
    sources |= added_sources
    resolved_ids = {*remove, *added_sources}
    rejected_files = {
        id_: file for id_, file in manifest.rejected_files.items() if id_ not in resolved_ids
    }
    changed_sources = [*add, *(manifest.sources[id_] for id_ in removed_ids)]
    days = {day for source in changed_sources for day in source.periods}
    if manifest.format_version < FORMAT_VERSION:
        days |= manifest.periods.keys()
    if not days and filings is None:
        return CommitPlan(snapshot, sources, {}, set(), rejected_files)

    is_removed = pc.field("source_id").isin(pa.array(removed_ids, pa.string()))
    is_added = pc.field("source_id").isin(pa.array(added_sources, pa.string()))
    staged_filings = segments.conform_filings(pa.table({}) if filings is None else filings)
    new_filings = staged_filings.filter(is_added)

    # One filing's identifiers can change the fund of filings in any period.
    stored_identities = segments.read_filings(snapshot, snapshot.periods, _IDENTITY_COLUMNS)
    identities = pa.concat_tables(
        [stored_identities.filter(~is_removed), new_filings.select(_IDENTITY_COLUMNS)]
    )
    fund_ids = resolve_fund_ids(identities)
    has_new_id = pc.not_equal(identities["fund_id"], fund_ids)
    days |= set(identities["period_end_date"].filter(has_new_id).unique().to_pylist())
    identities = identities.drop_columns("fund_id").append_column("fund_id", fund_ids)
    sources |= _count_data_set_funds(identities, sources)

    periods: dict[date, ResolvedPeriod | None] = {}
    stale_segments = _list_segments(staged_filings.filter(~is_added))
    for day in days:
        stored_filings = segments.read_filings(snapshot, manifest.periods.keys() & {day})
        table = pa.concat_tables(
            [
                stored_filings.filter(~is_removed),
                new_filings.filter(pc.field("period_end_date") == day),
            ]
        )
        stale_segments |= _list_segments(stored_filings.filter(is_removed))
        indexes = pc.index_in(table["filing_key"], identities["filing_key"].combine_chunks())
        table = segments.conform_table(table, STORED_FILINGS, fund_id=fund_ids.take(indexes))
        periods[day] = (
            resolve_period(snapshot.root, table, stale_segments, sources) if table else None
        )
    unused_segments = stale_segments | _list_segments(staged_filings)
    return CommitPlan(snapshot, sources, periods, unused_segments, rejected_files)


def apply_plan(plan: CommitPlan) -> None:
    """Write `plan` as one revision. The caller must hold the write lock since before planning."""
    root, old_manifest = plan.snapshot.root, plan.snapshot.manifest
    periods = {day: entry for day, entry in old_manifest.periods.items() if day not in plan.periods}
    periods |= {
        day: write_period(root, day, period) for day, period in plan.periods.items() if period
    }
    manifest = LakeManifest(
        revision=old_manifest.revision + 1,
        sources=plan.sources,
        periods=periods,
        commit_times=old_manifest.build_next_commit_times(),
        rejected_files=plan.rejected_files,
    )
    live_files = manifest.list_live_files()
    retired_files = (old_manifest.list_live_files() | plan.unused_segments) - live_files
    for file in retired_files:
        with suppress(FileNotFoundError):
            os.utime(root / file)  # starts the grace period
    retired_files |= {file for file in old_manifest.retired_files if (root / file).exists()}
    old_checksums = old_manifest.checksums
    checksums = {
        file: old_checksums[file] if file in old_checksums else compute_checksum(root / file)
        for file in sorted(live_files)
    }
    manifest = replace(manifest, retired_files=tuple(sorted(retired_files)), checksums=checksums)
    write_atomically(root / MANIFEST_FILE_NAME, msgspec.json.encode(manifest))
    delete_unused_files(root, live_files, retired_files)


def _count_data_set_funds(
    identities: pa.Table, sources: dict[str, LakeSource]
) -> dict[str, LakeSource]:
    """Return the sources that are SEC data sets, with their numbers of distinct funds."""
    bulk_filings = identities.filter(pc.field("origin") == "bulk")
    counts = bulk_filings.group_by("source_id").aggregate([("fund_id", "count_distinct")])
    return {
        row["source_id"]: replace(
            sources[row["source_id"]], fund_count=row["fund_id_count_distinct"]
        )
        for row in counts.to_pylist()
    }


def _list_segments(filings: pa.Table) -> set[str]:
    return set(filings["segment"].drop_null().unique().to_pylist())
