"""Refresh the document store from the lake. Light to import."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from hermes_pipelines.analytics.projections.reconciliation import check_filing_totals
from hermes_pipelines.analytics.projections.refresh import (
    UNFINISHED_VERSION,
    StoreWriter,
    refresh_projection,
)
from hermes_pipelines.analytics.projections.staging import (
    compute_projection_code_version,
    create_staging_directory,
    open_projection_workspace,
)
from hermes_pipelines.operations.publishing import PublishResult
from hermes_pipelines.schemas import Row
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.documents import open_document_store
from hermes_pipelines.stores.documents.interface import DocumentEntry
from hermes_pipelines.stores.lake.manifest import compute_fingerprint
from hermes_pipelines.stores.lake_integrity import read_verified_snapshot

if TYPE_CHECKING:
    from hermes_pipelines.analytics.workspace import Workspace


def refresh_documents(settings: Settings, force: bool = False) -> PublishResult:
    """Write the documents that have changed, or with `force` all of them."""

    def prepare_write() -> StoreWriter:
        workspace = exit_stack.enter_context(open_projection_workspace(lake))
        workspace.reuse_partitions = not force
        if lake.periods:
            workspace.cache_filing_selections()
            workspace.by_filing("documents_by_filing", "documents_by_filing.sql")
        workspace.create_table("document_index", "documents_index.sql", code_version=code_version)
        return partial(write_documents, workspace)

    def write_documents(workspace: "Workspace") -> None:
        digests_query = "SELECT id, digest FROM document_index ORDER BY sort_index"
        digests = dict(workspace.db.execute(digests_query).fetchall())
        stored_rows = store.stage_version(
            version, digests, partial(_fetch_documents, workspace), staging_directory, force
        )
        control_rows = workspace.rows(
            f"FROM ({workspace.read_sql('control.sql')}) "
            "WHERE 'filing:' || filing IN (SELECT id FROM requested_documents)"
        )
        check_filing_totals(list(map(_to_filing_totals, stored_rows)), control_rows)
        with data_versions.invalidate_query_cache(settings, "documents", version):
            store.publish_version(version, staging_directory)

    with ExitStack() as exit_stack:
        staging_directory = exit_stack.enter_context(
            create_staging_directory(settings, "documents")
        )
        store = exit_stack.enter_context(open_document_store(settings))
        lake = read_verified_snapshot(settings, ["holdings"])
        code_version = compute_projection_code_version("documents")
        version = compute_fingerprint(code_version, lake.get_table_version("holdings"))
        live_version = UNFINISHED_VERSION if store.is_damaged() else store.get_version()
        result = refresh_projection(
            settings, "documents", lake, live_version, version, prepare_write, force
        )
        if store.get_version() == version:  # even if unchanged: the last deletion may have failed
            store.delete_old_versions(version)
        return result


def _fetch_documents(workspace: "Workspace", ids: Collection[str]) -> Iterator[DocumentEntry]:
    workspace.create_table_from_rows("requested_ids", [{"id": id_} for id_ in ids], {"id": "TEXT"})
    workspace.create_table(
        "requested_documents", "FROM document_index SEMI JOIN requested_ids USING (id)"
    )
    if not ids:
        return
    cursor = workspace.db.execute(workspace.read_sql("documents.sql"))
    while rows := cursor.fetchmany(1000):
        yield from map(DocumentEntry._make, rows)


def _to_filing_totals(stored_row: Row) -> Row:
    return stored_row | {"filing": stored_row["filing"].removeprefix("filing:"), "filings": 1}
