"""Build the next version of the query database, reusing the files of the previous one."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import pycountry

from hermes_pipelines.analytics.projections import database_entities
from hermes_pipelines.analytics.projections.database_segments import (
    build_segment_query,
    update_segments,
)
from hermes_pipelines.analytics.projections.reconciliation import (
    ReconciliationError,
    check_filing_totals,
)
from hermes_pipelines.analytics.projections.staging import open_projection_workspace, render_sql
from hermes_pipelines.analytics.workspace import Workspace
from hermes_pipelines.stores.lake.manifest import LakeSnapshot
from hermes_pipelines.stores.query_database.manifest import (
    DatabaseManifest,
    PositionSegment,
    attach_file,
    create_file,
    seal_file,
)

_EMPTY_FILING_INDEX = (
    "SELECT 0::BIGINT AS filing_key, 0 AS segment, 0::UBIGINT AS content_version, "
    "NULL::DATE AS period_end_date WHERE false"
)


class BuildTarget(NamedTuple):
    lake: LakeSnapshot
    version: str
    code_version: str
    first_graph_period: date | None
    """None if the graph has all periods."""
    track_changes: bool = False
    """Whether to record the changed nodes, which only the copy to Neo4j reads."""
    reuse_cached_views: bool = True


def build_database(
    target: BuildTarget,
    previous: DatabaseManifest | None,
    database_directory: Path,
    output_directory: Path,
) -> DatabaseManifest:
    """Write and check the files that `target` needs beyond those of `previous`."""
    if previous and previous.code_version != target.code_version:
        previous = None
    companies_version = target.lake.get_table_version("companies")
    with open_projection_workspace(target.lake) as workspace:
        workspace.reuse_partitions = target.reuse_cached_views
        if target.lake.periods:
            workspace.cache_filing_selections()
        for file in previous.files if previous else ():
            attach_file(workspace.db, database_directory, file.alias)
        _assign_filings(workspace, previous)
        previous_segments = previous.segments if previous else ()
        segments = update_segments(workspace, previous_segments, output_directory)

        catalog = create_file(workspace.db, output_directory, "catalog")
        workspace.db.execute(render_sql("database_filings.sql", catalog=catalog))
        _create_segment_views(workspace, catalog, segments)
        _check_written_filings(workspace, catalog, segments, previous_segments)
        _update_exchange_rates(workspace, catalog, previous)

        # Any issuer's sector can change with the company files.
        has_same_sectors = previous and previous.companies_version == companies_version
        layers = database_entities.update_entities(
            workspace, catalog, segments, previous if has_same_sectors else None, output_directory
        )
        aliases = [layer.file.alias for layer in layers]
        for table, query in database_entities.build_layer_queries(aliases).items():
            workspace.db.execute(f"CREATE VIEW {catalog}.all_{table} AS {query}")
        _check_security_counts(workspace, catalog)
        _create_public_views(workspace, catalog, target.first_graph_period)

        changed_since = None
        if (
            previous
            and target.track_changes
            and has_same_sectors
            and previous.first_graph_period == target.first_graph_period
        ):
            changed_since = previous.version
            workspace.db.execute(
                render_sql(
                    "database_changed_nodes.sql", catalog=catalog, previous=previous.catalog.alias
                )
            )
        return DatabaseManifest(
            version=target.version,
            catalog=seal_file(workspace.db, output_directory, catalog),
            segments=tuple(segments),
            layers=tuple(layers),
            code_version=target.code_version,
            companies_version=companies_version,
            first_graph_period=target.first_graph_period,
            changed_since=changed_since,
        )


def _assign_filings(workspace: Workspace, previous: DatabaseManifest | None) -> None:
    index = f"FROM {previous.catalog.alias}.filing_index" if previous else _EMPTY_FILING_INDEX
    workspace.db.execute(f"CREATE VIEW previous_filings AS {index}")
    workspace.db.execute(render_sql("database_assignments.sql"))


def _create_segment_views(
    workspace: Workspace, catalog: str, segments: Sequence[PositionSegment]
) -> None:
    """Create a view of each table of the segments, without the rows of removed filings."""
    live_counts = {
        row["segment"]: row["filing_count"]
        for row in workspace.rows(
            "SELECT segment, count(*) AS filing_count FROM assignments GROUP BY segment"
        )
    }
    filters = dict.fromkeys(segments, "")
    for segment in segments:
        if live_counts.get(segment.number, 0) < segment.filing_count:
            workspace.create_table(
                f"{catalog}.removed_{segment.number}",
                f"SELECT filing_key FROM {segment.file.alias}.filings "
                f"EXCEPT SELECT filing_key FROM assignments WHERE segment = {segment.number}",
            )
            filters[segment] = f"ANTI JOIN main.removed_{segment.number} USING (filing_key)"
    for table in ("filings", "positions", "holders", "filing_rates"):
        selects = (
            f"{build_segment_query(segment, table)} {row_filter}"
            for segment, row_filter in filters.items()
        )
        workspace.db.execute(f"CREATE VIEW {catalog}.all_{table} AS {' UNION ALL '.join(selects)}")


def _update_exchange_rates(
    workspace: Workspace, catalog: str, previous: DatabaseManifest | None
) -> None:
    workspace.create_table(
        "touched_periods",
        "SELECT period_end_date FROM added_filings "
        "UNION SELECT period_end_date FROM removed_filings",
    )
    query = (
        f"WITH touched_rates AS (FROM {catalog}.all_filing_rates SEMI JOIN touched_periods "
        "USING (period_end_date)) FROM compute_period_rates(touched_rates)"
    )
    if previous:
        query += (
            f" UNION ALL FROM {previous.catalog.alias}.period_rates ANTI JOIN touched_periods "
            "USING (period_end_date)"
        )
    workspace.create_table(f"{catalog}.period_rates", query)


def _create_public_views(workspace: Workspace, catalog: str, first_period: date | None) -> None:
    countries = [
        {"code": country.alpha_2, "name": getattr(country, "common_name", country.name)}
        for country in pycountry.countries
    ]
    currencies = [{"code": item.alpha_3, "name": item.name} for item in pycountry.currencies]
    for table, rows in (("country_names", countries), ("currency_names", currencies)):
        workspace.create_table_from_rows(table, rows, {"code": "TEXT", "name": "TEXT"})
    workspace.create_conversion_macros(catalog)
    condition = f"day >= DATE '{first_period}'" if first_period else "true"
    workspace.db.execute(
        render_sql("database_views.sql", catalog=catalog, graph_condition=condition)
    )
    database_entities.check_unique_ids(workspace, f'{catalog}.graph."Fund"', "_id")


def _check_written_filings(
    workspace: Workspace,
    catalog: str,
    segments: Sequence[PositionSegment],
    previous_segments: Sequence[PositionSegment],
) -> None:
    first_number = max((segment.number for segment in previous_segments), default=0) + 1
    numbers = {
        *(segment.number for segment in segments if segment.number >= first_number),
        *(row["segment"] for row in workspace.rows("SELECT DISTINCT segment FROM removed_filings")),
    }
    totals_query = render_sql(
        "database_totals.sql",
        catalog=catalog,
        first_new_segment=first_number,
        checked_segments=", ".join(map(str, numbers)) or "NULL",
    )
    control_query = (
        f"FROM ({workspace.read_sql('control.sql')}) WHERE filing IN "
        f"(SELECT id FROM {catalog}.filing_index WHERE segment >= {first_number})"
    )
    check_filing_totals(workspace.rows(totals_query), workspace.rows(control_query))


def _check_security_counts(workspace: Workspace, catalog: str) -> None:
    """Check that the securities, which are updated by differences, account for every position."""
    [row] = workspace.rows(f"SELECT coalesce(sum(positions), 0) AS n FROM {catalog}.all_securities")
    expected = sum(period.position_count for period in workspace.lake.manifest.periods.values())
    if row["n"] != expected:
        raise ReconciliationError(
            [f"securities: positions is {row['n']:,} but the source has {expected:,}"],
            "the previous version stays published",
        )
