"""The ingest multi-asset, which synchronizes the lake's tables with the sources."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import dagster as dg

from hermes_pipelines.analytics.staging import MISSING_INPUT_MESSAGES
from hermes_pipelines.analytics.versions import compute_code_version, get_module_path
from hermes_pipelines.defs import tags
from hermes_pipelines.defs.assets.lineage import (
    HOLDINGS_ASSET_TABLE,
    build_column_lineage,
    build_column_schema,
)
from hermes_pipelines.defs.namespace import AssetNamespace, build_asset_tags
from hermes_pipelines.defs.runtime.observations import observe_unpublished_asset
from hermes_pipelines.defs.runtime.supervision import (
    RETRY_POLICY,
    supervise_asset,
)
from hermes_pipelines.ingest import inbox, loader
from hermes_pipelines.ingest.fetch.fetcher import fetch_due_targets
from hermes_pipelines.ingest.reports import ProgressCallback, make_progress_logger
from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.operations.publishing import check_write_approval
from hermes_pipelines.operations.state.run_results import UNPUBLISHED_STATUSES, RunResult
from hermes_pipelines.schemas import COMPANIES, INDEX_CLOSES, Table
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import (
    InputTable,
    LakeSnapshot,
    compute_fingerprint,
    read_snapshot,
)

if TYPE_CHECKING:
    from hermes_pipelines.ingest.neo4j_source.mirror import MirrorResult


_MAX_FILES_LISTED = 10
_LAKE_TABLES: dict[InputTable, tuple[Table, str]] = {
    "holdings": (HOLDINGS_ASSET_TABLE, "nport"),
    "companies": (COMPANIES, "market_files"),
    "index_closes": (INDEX_CLOSES, "market_files"),
}


def build_lake_assets(namespace: AssetNamespace) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=namespace.build_op_name("ingest"),
        specs=[
            dg.AssetSpec(
                namespace.build_key(name),
                deps=[namespace.build_key(source)],
                tags=build_asset_tags("ingest", "ingest"),
                code_version=compute_code_version(get_module_path(loader.load_files)),
                skippable=True,
                description=f"The lake's {name.replace('_', ' ')}: {table.grain}.",
                group_name="lake",
                kinds={"parquet"},
                metadata={
                    "dagster/column_schema": build_column_schema(table),
                    "dagster/column_lineage": build_column_lineage(table, namespace),
                },
            )
            for name, (table, source) in _LAKE_TABLES.items()
        ],
        can_subset=True,
        retry_policy=RETRY_POLICY,
    )
    @supervise_asset(needs_redis=False)
    def ingest(context: dg.AssetExecutionContext, attempt: StepAttempt) -> Iterator[Any]:
        """Load `inbox/`, HERMES_FETCH, NEO4J_SOURCE_QUERY and raw files that the lake lacks."""
        settings = attempt.settings
        if attempt.state.level == "L3" or not _defer_load(attempt):
            _load_sources(context, attempt)
        lake = read_snapshot(settings)
        for name in _LAKE_TABLES:
            if (key := namespace.build_key(name)) not in context.selected_asset_keys:
                continue
            metadata = _build_table_metadata(lake, name)
            if attempt.run.skipped_items:
                metadata["set aside"] = list(attempt.run.skipped_items)
            if attempt.result and attempt.result.status in UNPUBLISHED_STATUSES:
                yield from observe_unpublished_asset(context, key, attempt.result, metadata)
            elif not lake.has_table(name):
                reason = RunResult(metadata["status"], metadata["detail"])
                yield from observe_unpublished_asset(context, key, reason, metadata)
            else:
                version = dg.DataVersion(lake.get_table_version(name))
                yield dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=version)

    return ingest


def _load_sources(context: dg.AssetExecutionContext, attempt: StepAttempt) -> None:
    settings, progress = attempt.settings, make_progress_logger(context.log.info)
    is_scheduled = tags.UNATTENDED in context.run.tags and tags.TRIGGER not in context.run.tags
    reports = [
        *loader.reconcile_lake(settings, progress),
        *inbox.load_pending_files(settings, progress),
        *fetch_due_targets(settings, datetime.now(UTC), is_scheduled, progress),
    ]
    problems = [problem for report in reports for problem in report.problems]
    load_summaries = [str(report) for report in reports if report.status == "loaded"]
    if settings.neo4j_source_query:
        mirror_result = sync_neo4j_source(settings, progress)
        problems += mirror_result.problems
        load_summaries += mirror_result.changes
    for problem in problems:
        context.log.warning(f"Skipped: {problem}")
        attempt.record_skipped_item(problem)
    attempt.record_processed_items(len(load_summaries))
    if load_summaries:
        attempt.finish_run("loaded", _format_truncated_list(load_summaries))
    else:
        attempt.finish_run("unchanged", "No new file.")


def sync_neo4j_source(settings: Settings, progress: ProgressCallback) -> "MirrorResult":
    """Mirror the user's Neo4j, injecting the read-only Cypher parser from the query layer."""
    from hermes_pipelines.ingest.neo4j_source.mirror import mirror_holdings
    from hermes_pipelines.query.graph import guard

    return mirror_holdings(
        settings, lambda query: guard.parse_read_only_query(query).text, progress
    )


def _defer_load(attempt: StepAttempt) -> bool:
    """Apply autonomy levels L1 and L2, and return whether the run ends without loading.

    Files stay in the inbox. Downloads are deferred too, and need approval once per day.
    """
    settings, job_name = attempt.settings, attempt.job_name
    files = sorted(
        (path.name, signature) for path, signature in inbox.list_pending_files(settings).items()
    )
    remote_sources = {
        "HERMES_FETCH": settings.fetch,
        "NEO4J_SOURCE_QUERY": settings.neo4j_source_query,
    }
    downloads = [
        f"{name} for {datetime.now(UTC).date()}" for name in remote_sources if remote_sources[name]
    ]
    if files or downloads:
        version = compute_fingerprint(files, downloads)
        pending_names = [name for name, _ in files] + downloads
        summary = f"Waiting to be loaded: {_format_truncated_list(pending_names)}"
        if blocked := check_write_approval(settings, job_name, version, summary):
            attempt.finish_run(blocked.status, blocked.detail, version=version)
    elif attempt.state.level == "L1":
        attempt.finish_run("unchanged", "No new file.")
    return attempt.result is not None


def _format_truncated_list(lines: list[str]) -> str:
    omitted_count = len(lines) - _MAX_FILES_LISTED
    return "; ".join(lines[:_MAX_FILES_LISTED]) + (
        f"; and {omitted_count:,} more." if omitted_count > 0 else "."
    )


def _build_table_metadata(lake: LakeSnapshot, table_name: InputTable) -> dict[str, Any]:
    if not lake.has_table(table_name):
        return {
            "status": "no input",
            "detail": MISSING_INPUT_MESSAGES[table_name],
            "dagster/row_count": 0,
        }
    sources, periods = lake.list_sources(table_name), lake.manifest.periods.values()
    row_counts = (
        [period.position_count for period in periods]
        if table_name == "holdings"
        else [source.row_count for source in sources]
    )
    file_noun = "file" if len(sources) == 1 else "files"
    warnings = {"far from stated assets": lake.list_discrepancies(), "ties": lake.list_ties()}
    warning_metadata = {
        label: _format_truncated_list([warning.message.rstrip(".") for warning in reversed(items)])
        for label, items in warnings.items()
        if items and table_name == "holdings"
    }
    return {
        **warning_metadata,
        "status": "loaded",
        "detail": f"{sum(row_counts):,} rows from {len(sources):,} {file_noun}.",
        "dagster/row_count": sum(row_counts),
    }
