"""Refresh the graph from the lake. Light to import, so that an unchanged run is fast."""

import dataclasses
from datetime import date

from msgspec.structs import replace

from hermes_pipelines.analytics.projections.database import refresh_database
from hermes_pipelines.analytics.projections.staging import create_staging_directory
from hermes_pipelines.operations.publishing import PublishResult
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import data_versions
from hermes_pipelines.stores.graph import neo4j
from hermes_pipelines.stores.lake.manifest import LakeSnapshot
from hermes_pipelines.stores.lake_integrity import read_verified_snapshot
from hermes_pipelines.stores.query_database.manifest import read_manifest


def refresh_graph(settings: Settings, force: bool = False) -> PublishResult:
    """Refresh the query database, and then copy its graph to Neo4j if that is configured."""
    with create_staging_directory(settings, "query_database") as staging_directory:
        lake = read_verified_snapshot(settings, ["holdings"])
        result = refresh_database(settings, lake, staging_directory, force)
        if neo4j.is_source_graph(settings):
            data_versions.ensure_cache_version(settings, "graph", None)
            note = "Cypher queries use your own Neo4j graph, which is never written to."
            return dataclasses.replace(result, detail=f"{result.detail} {note}")
        server, manifest = neo4j.get_query_server(settings), read_manifest(settings)
        if not (server and manifest and result.status in ("published", "unchanged", "no input")):
            return result
        from hermes_pipelines.analytics.projections.graph_neo4j import refresh_neo4j_graph

        graph_lake = _limit_to_periods(lake, manifest.first_graph_period)
        return refresh_neo4j_graph(settings, server, graph_lake, manifest, staging_directory, force)


def _limit_to_periods(lake: LakeSnapshot, first_period: date | None) -> LakeSnapshot:
    periods = {
        day: period
        for day, period in lake.manifest.periods.items()
        if day >= (first_period or date.min)
    }
    return replace(lake, manifest=replace(lake.manifest, periods=periods))
