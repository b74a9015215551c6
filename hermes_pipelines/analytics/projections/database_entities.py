"""Update the securities and issuers that the added and removed filings touch.

They are stored in a base layer and at most one small layer that overrides it, so that a small load
rewrites only the latter.
"""

from collections.abc import Sequence
from pathlib import Path

from hermes_pipelines.analytics.company_matching import create_sector_macros
from hermes_pipelines.analytics.duckdb_files import disable_join_reordering
from hermes_pipelines.analytics.projections.database_segments import build_segment_query
from hermes_pipelines.analytics.projections.staging import render_sql
from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.errors import FatalError
from hermes_pipelines.stores.query_database.manifest import (
    DatabaseManifest,
    EntityLayer,
    PositionSegment,
    create_file,
    seal_file,
)

MAX_OVERRIDE_FRACTION = 0.25
MAX_OVERRIDE_SECURITIES = 100_000
"""Above either limit, the second layer is merged into the base layer."""

_TABLES_BY_KEY = {
    "_security": ("securities", "descriptions", "description_counts"),
    "_issuer": ("issuers", "issuer_votes"),
}
_TOUCHED_TABLES = {"_security": "touched_securities", "_issuer": "touched_issuers"}


def update_entities(
    workspace: Workspace,
    catalog: str,
    segments: Sequence[PositionSegment],
    previous: DatabaseManifest | None,
    output_directory: Path,
) -> list[EntityLayer]:
    """Return the layers of the new version. Without `previous`, every filing counts as added."""
    alias = create_file(workspace.db, output_directory, "entities")
    workspace.db.execute(render_sql("database_layer.sql", layer=alias))
    previous_layers = list(previous.layers) if previous else []
    previous_aliases = [layer.file.alias for layer in previous_layers] or [alias]  # still empty
    for table, query in build_layer_queries(previous_aliases).items():
        workspace.db.execute(f"CREATE VIEW previous_{table} AS {query}")

    _count_position_changes(workspace, segments, previous)
    with disable_join_reordering(workspace.db):
        workspace.db.execute(render_sql("database_changes.sql"))
    if workspace.rows("FROM unmatched_descriptions LIMIT 1") and create_sector_macros(workspace):
        workspace.db.execute(
            "INSERT INTO matched_sectors "
            "SELECT security, sector FROM match_security_sectors('unmatched_descriptions')"
        )
    workspace.db.execute(render_sql("database_entities.sql", catalog=catalog))
    check_unique_ids(workspace, "new_securities", "_security")
    check_unique_ids(workspace, "new_issuers", "_issuer")

    if previous_layers and not _needs_merge(workspace, previous_layers):
        _write_override_layer(workspace, alias, previous_aliases[1:])
        retained_layers, counted_table = previous_layers[:1], "touched_securities"
    else:
        _write_rows(workspace, alias, ["previous_"])
        retained_layers, counted_table = [], "securities"
    file = seal_file(workspace.db, output_directory, alias)
    return [*retained_layers, EntityLayer(file, _count_rows(workspace, f"{alias}.{counted_table}"))]


def build_layer_queries(aliases: Sequence[str]) -> dict[str, str]:
    """Return, by table, the query for its rows in the base layer and any override layer."""
    base, *overrides = aliases
    return {
        table: f"FROM {base}.{table}"
        + "".join(
            f" ANTI JOIN {override}.{_TOUCHED_TABLES[key]} USING ({key})"
            f" UNION ALL FROM {override}.{table}"
            for override in overrides
        )
        for key, tables in _TABLES_BY_KEY.items()
        for table in tables
    }


def check_unique_ids(workspace: Workspace, relation: str, column: str) -> None:
    """Raise FatalError if two values of `id` have the same hash in `column`."""
    if collisions := workspace.rows(
        f"SELECT min(id) AS first_id, max(id) AS second_id FROM {relation} "
        f"GROUP BY {column} HAVING count(*) > 1 LIMIT 1"
    ):
        first_id, second_id = collisions[0].values()
        raise FatalError(
            f"The ids {first_id!r} and {second_id!r} have the same 63-bit hash, so the previous "
            "query database stays published. Unload the file that contains one of them."
        )


def _count_position_changes(
    workspace: Workspace,
    segments: Sequence[PositionSegment],
    previous: DatabaseManifest | None,
) -> None:
    """Create `added_positions` and `position_changes`, reading only the segments concerned."""
    old_segments = previous.segments if previous else ()
    added_keys = (
        "(FROM assignments SEMI JOIN added_filings USING (filing_key))"
        if previous
        else "assignments"
    )
    added_rows = [
        _select_positions(segment, added_keys)
        for segment in segments
        if segment not in old_segments
    ]
    no_rows = f"{_select_positions(segments[0], added_keys)} LIMIT 0"
    workspace.db.execute(
        f"CREATE VIEW added_positions AS {' UNION ALL '.join(added_rows) or no_rows}"
    )
    changes = (
        "SELECT _security, variant_id(holding) AS variant, period_end_date, "
        "{sign} * count(*) AS positions, min(_id) AS first_position FROM ({rows}) AS holding "
        "GROUP BY ALL"
    )
    workspace.create_table("position_changes", changes.format(sign=1, rows=no_rows))
    removed_numbers = {
        row["segment"] for row in workspace.rows("SELECT DISTINCT segment FROM removed_filings")
    }
    removed_rows = [
        _select_positions(segment, "removed_filings")
        for segment in old_segments
        if segment.number in removed_numbers
    ]
    for sign, queries in ((1, added_rows), (-1, removed_rows)):
        for rows in queries:
            workspace.db.execute(
                f"INSERT INTO position_changes {changes.format(sign=sign, rows=rows)}"
            )


def _select_positions(segment: PositionSegment, filings_table: str) -> str:
    """Return a query for the positions in `segment` of the filings in `filings_table`."""
    # A filing whose fund id changed also has masked rows in an older segment.
    return (
        f"FROM ({build_segment_query(segment, 'positions')}) SEMI JOIN "
        f"(FROM {filings_table} WHERE segment = {segment.number}) USING (filing_key)"
    )


def _needs_merge(workspace: Workspace, layers: Sequence[EntityLayer]) -> bool:
    base, *overrides = layers
    security_count = _count_rows(workspace, "touched_securities") + sum(
        layer.security_count for layer in overrides
    )
    return security_count > min(
        MAX_OVERRIDE_FRACTION * base.security_count, MAX_OVERRIDE_SECURITIES
    )


def _write_override_layer(workspace: Workspace, alias: str, old_aliases: Sequence[str]) -> None:
    _write_rows(workspace, alias, [f"{old_alias}." for old_alias in old_aliases])
    for table in _TOUCHED_TABLES.values():
        keys = " UNION ".join(f"FROM {name}.{table}" for name in ["memory", *old_aliases])
        workspace.create_table(f"{alias}.{table}", keys)


def _write_rows(workspace: Workspace, alias: str, old_prefixes: Sequence[str]) -> None:
    """Write the new rows, and the untouched rows of the tables named with `old_prefixes`."""
    for key, tables in _TABLES_BY_KEY.items():
        for table in tables:
            untouched_rows = "".join(
                f" UNION ALL BY NAME FROM {prefix}{table} ANTI JOIN {_TOUCHED_TABLES[key]} "
                f"USING ({key})"
                for prefix in old_prefixes
            )
            workspace.db.execute(
                f"INSERT INTO {alias}.{table} BY NAME "
                f"FROM (FROM new_{table}{untouched_rows}) ORDER BY {key}"
            )


def _count_rows(workspace: Workspace, relation: str) -> int:
    return int(workspace.rows(f"SELECT count(*) AS row_count FROM {relation}")[0]["row_count"])
