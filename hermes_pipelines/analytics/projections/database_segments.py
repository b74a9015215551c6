"""Write the filings that the query database lacks to new segments, and merge small segments."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from hermes_pipelines.analytics.duckdb_files import disable_join_reordering
from hermes_pipelines.analytics.projections.staging import render_sql
from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.schemas import Row
from hermes_pipelines.stores.query_database.manifest import (
    PositionSegment,
    create_file,
    seal_file,
)

_SIZE_RATIO = 4
"""A segment is retained while it is this many times larger than the rest of its period, and than
its removed rows. The number of segments is then logarithmic, and so is the cost of merging."""


def update_segments(
    workspace: Workspace, previous_segments: Sequence[PositionSegment], output_directory: Path
) -> list[PositionSegment]:
    """Return the segments of the new version, and record each filing's in `assignments`."""
    segments_by_number = {segment.number: segment for segment in previous_segments}
    groups_by_period = defaultdict(list)
    for group in workspace.rows(
        "SELECT period_end_date, segment, count(*) + sum(positions) AS row_count "
        "FROM assignments GROUP BY ALL ORDER BY period_end_date, row_count DESC, segment"
    ):
        groups_by_period[group["period_end_date"]].append(group)

    segments, next_number = [], max(segments_by_number, default=0) + 1
    for day, groups in groups_by_period.items():
        retained = _select_retained_segments(groups, segments_by_number)
        segments += retained
        if len(retained) < len(groups):
            retained_numbers = [segment.number for segment in retained]
            workspace.db.execute(
                f"UPDATE assignments SET segment = {next_number} WHERE period_end_date = '{day}' "
                f"AND NOT list_contains({retained_numbers}, coalesce(segment, 0))"
            )
            segments.append(_write_segment(workspace, [day], next_number, output_directory))
            next_number += 1
    # The views take their columns from the segments, so an empty database needs one too.
    return segments or [_write_segment(workspace, [], next_number, output_directory)]


def build_segment_query(segment: PositionSegment, table: str) -> str:
    """Return a query for all rows of `table` in `segment`, including those of removed filings."""
    return (
        f"SELECT stored.*, {segment.number} AS _segment, "
        f"{segment.number << 32}::BIGINT + stored.rowid AS _id "
        f"FROM {segment.file.alias}.{table} AS stored"
    )


def _select_retained_segments(
    groups: list[Row], segments_by_number: dict[int, PositionSegment]
) -> list[PositionSegment]:
    """Select among one period's segments. `groups` has their live row counts, largest first."""
    retained = []
    remaining_rows = sum(group["row_count"] for group in groups)
    for group in groups:
        if not (segment := segments_by_number.get(group["segment"])):
            break
        remaining_rows -= group["row_count"]
        removed_rows = segment.filing_count + segment.position_count - group["row_count"]
        if group["row_count"] < _SIZE_RATIO * max(remaining_rows, removed_rows):
            break
        retained.append(segment)
    return retained


def _write_segment(
    workspace: Workspace, periods: list[date], number: int, output_directory: Path
) -> PositionSegment:
    alias = create_file(workspace.db, output_directory, "positions")
    keys_query = f"SELECT filing_key FROM assignments WHERE segment = {number}"
    with (
        workspace.open_filings_cursor(periods, keys_query) as cursor,
        disable_join_reordering(cursor),
    ):
        cursor.execute(render_sql("database_segment.sql", segment=alias))
    file = seal_file(workspace.db, output_directory, alias)
    [counts] = workspace.rows(
        f"SELECT (SELECT count(*) FROM {alias}.filings) AS filing_count, "
        f"(SELECT count(*) FROM {alias}.positions) AS position_count"
    )
    return PositionSegment(file, number, **counts)
