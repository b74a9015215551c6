"""Refresh the graph in Neo4j.

Neo4j cannot replace a graph atomically, so its differences from the checked query database are
written, and the written filings are read back and checked again.
"""

from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from neo4j import WRITE_ACCESS

from hermes_pipelines.analytics.projections.reconciliation import (
    ReconciliationError,
    check_filing_totals,
)
from hermes_pipelines.analytics.projections.refresh import (
    UNFINISHED_VERSION,
    StoreWriter,
    refresh_projection,
)
from hermes_pipelines.analytics.projections.staging import open_projection_workspace
from hermes_pipelines.operations.publishing import PublishResult
from hermes_pipelines.schemas import Row
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.graph import neo4j
from hermes_pipelines.stores.graph.neo4j_diff import GraphDiff
from hermes_pipelines.stores.graph.neo4j_writer import Neo4jWriter, check_key_conflicts
from hermes_pipelines.stores.graph.tables import open_graph_tables
from hermes_pipelines.stores.lake.manifest import LakeSnapshot
from hermes_pipelines.stores.query_database.manifest import DatabaseManifest


def refresh_neo4j_graph(
    settings: Settings,
    server: neo4j.Neo4jServer,
    lake: LakeSnapshot,
    manifest: DatabaseManifest,
    staging_directory: Path,
    force: bool,
) -> PublishResult:
    """Copy the graph of `manifest`. `lake` has the periods of that graph."""
    version = manifest.version

    def prepare_write() -> StoreWriter:
        # Open a new session for each step, because staging can outlast the idle timeout.
        with server.open_session(WRITE_ACCESS) as session:
            neo4j.read_marker_for_write(server, session)
        with open_projection_workspace(lake) as workspace:
            return partial(write_changes, workspace.rows("control.sql"))

    def write_changes(control_rows: list[Row]) -> str:
        with server.open_session(WRITE_ACCESS) as session, ExitStack() as exit_stack:
            observed_marker = neo4j.read_marker_for_write(server, session)
            observed_version = observed_marker.version if observed_marker else None
            changed_only = bool(observed_version) and observed_version == manifest.changed_since
            connection = exit_stack.enter_context(
                open_graph_tables(settings, manifest, changed_only=changed_only)
            )
            changes = GraphDiff(session, connection, staging_directory, changed_only=changed_only)
            writer = Neo4jWriter(session)
            check_key_conflicts(changes)
            with data_versions.invalidate_query_cache(settings, "graph", version):
                writer.begin_write(observed_marker)
                written_ids = writer.apply_diff(changes)
                checked_ids = {*written_ids, *_find_miscounted_filings(writer, control_rows)}
                if observed_marker and not observed_marker.version:
                    # The previous run stopped before it had checked what it wrote.
                    checked_ids.update(row["filing"] for row in control_rows)
                try:
                    check_filing_totals(
                        writer.read_totals(checked_ids),
                        [row for row in control_rows if row["filing"] in checked_ids],
                        "queries are rejected until the next run",
                    )
                except ReconciliationError as error:
                    writer.invalidate_filings(error.filing_ids)
                    raise
                writer.finish_write(version)
        return f"Filings written: {len(written_ids):,}."

    with server.open_session(WRITE_ACCESS) as session:
        marker = neo4j.read_marker(session)
    live_version = (marker.version or UNFINISHED_VERSION) if marker else None
    return refresh_projection(settings, "graph", lake, live_version, version, prepare_write, force)


def _find_miscounted_filings(writer: Neo4jWriter, control_rows: list[Row]) -> set[str]:
    """Return the filings that are missing, duplicated or unexpected, or have a wrong row count."""
    actual, expected = (
        Counter((row["filing"], row["positions"] or 0) for row in rows)
        for rows in (writer.count_positions(), control_rows)
    )
    return {filing_id for filing_id, _ in (actual - expected) + (expected - actual)}
