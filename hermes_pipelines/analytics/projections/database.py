"""Refresh the query database from the lake. Light to import, so that an unchanged run is fast."""

from contextlib import ExitStack
from datetime import date
from functools import partial
from importlib.metadata import version as get_package_version
from pathlib import Path

from hermes_pipelines.analytics.projections.refresh import (
    UNFINISHED_VERSION,
    StoreWriter,
    refresh_projection,
)
from hermes_pipelines.analytics.projections.staging import compute_projection_code_version
from hermes_pipelines.operations.publishing import PublishResult
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.lake.manifest import (
    InputTable,
    LakeSnapshot,
    compute_fingerprint,
    read_snapshot,
)
from hermes_pipelines.stores.query_database import manifest as manifests
from hermes_pipelines.stores.query_database.manifest import DatabaseManifest

_INPUT_TABLES: tuple[InputTable, ...] = ("holdings", "companies", "fund_tickers")


def refresh_database(
    settings: Settings, lake: LakeSnapshot, staging_directory: Path, force: bool = False
) -> PublishResult:
    """Publish the database of `lake`. The caller must hold the lock of `staging_directory`."""
    code_version, version = _compute_code_version(), compute_database_version(settings, lake)
    first_graph_period = _find_first_graph_period(lake, settings.graph_quarters)
    previous = None if force else manifests.read_intact_manifest(settings)
    is_embedded_graph = not settings.neo4j_uri

    def prepare_write() -> StoreWriter:
        import duckdb

        from hermes_pipelines.analytics.projections import database_build

        build = partial(
            database_build.build_database,
            database_build.BuildTarget(
                lake,
                version,
                code_version,
                first_graph_period,
                track_changes=not is_embedded_graph,
                reuse_cached_views=not force,
            ),
            database_directory=manifests.get_database_directory(settings),
            output_directory=staging_directory,
        )
        try:
            return partial(publish_database, build(previous))
        except duckdb.Error:
            manifests.request_verification(settings)
            if not previous or manifests.read_intact_manifest(settings):
                raise
            return partial(publish_database, build(None))

    def publish_database(manifest: DatabaseManifest) -> None:
        with ExitStack() as exit_stack:
            invalidate_cache = partial(data_versions.invalidate_query_cache, settings)
            exit_stack.enter_context(invalidate_cache("query_database", version))
            if is_embedded_graph:
                exit_stack.enter_context(invalidate_cache("graph", version))
            manifests.publish_manifest(settings, manifest, staging_directory)

    live_version = previous.version if previous else None
    if not previous and manifests.read_manifest(settings):
        live_version = UNFINISHED_VERSION
    result = refresh_projection(
        settings, "query_database", lake, live_version, version, prepare_write
    )
    if is_embedded_graph and result.status in ("unchanged", "no input"):
        published_version = manifests.read_database_version(settings)
        data_versions.ensure_cache_version(settings, "graph", published_version)
    manifests.delete_unused_files(settings)
    return result


def compute_database_version(settings: Settings, lake: LakeSnapshot) -> str:
    """Return the version that a database built from `lake` has."""
    input_versions = list(map(lake.get_table_version, _INPUT_TABLES)) if lake.periods else []
    first_graph_period = _find_first_graph_period(lake, settings.graph_quarters)
    return compute_fingerprint(_compute_code_version(), input_versions, first_graph_period)


def find_staleness_warning(settings: Settings, version: str | None) -> str | None:
    """Return a warning if the database `version` was not built from the present lake."""
    if version in (None, compute_database_version(settings, read_snapshot(settings))):
        return None
    return (
        "The lake has changed since the query database was built, or the code or settings that "
        "build it have, so answers may be outdated. Run `hermes-pipelines refresh holdings_graph`."
    )


def _compute_code_version() -> str:
    # Keys are DuckDB hashes, which can differ between its versions.
    return compute_fingerprint(
        compute_projection_code_version("query_database"), get_package_version("duckdb")
    )


def _find_first_graph_period(lake: LakeSnapshot, quarter_count: int | None) -> date | None:
    """Return the first day of the newest `quarter_count` quarters, or None if that is all."""
    quarter_starts = sorted(
        {date(day.year, day.month - (day.month - 1) % 3, 1) for day in lake.periods}
    )
    if quarter_count is None or quarter_count >= len(quarter_starts):
        return None
    return quarter_starts[-quarter_count]
