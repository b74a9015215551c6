"""The assets that project the lake into the graph and the document store, with their checks."""

from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from hermes_pipelines.analytics.checks import record_compared_totals
from hermes_pipelines.analytics.projections import documents, graph
from hermes_pipelines.analytics.projections.reconciliation import ReconciliationError
from hermes_pipelines.analytics.versions import compute_code_version, get_module_path
from hermes_pipelines.defs.assets.check_results import build_check_result, build_reused_check_result
from hermes_pipelines.defs.namespace import AssetNamespace, build_asset_tags
from hermes_pipelines.defs.runtime.observations import PUBLISHED_STATUSES, observe_unpublished_asset
from hermes_pipelines.defs.runtime.supervision import (
    FORCE_CONFIG_SCHEMA,
    RETRY_POLICY,
    supervise_asset,
)
from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.operations.locks import ConcurrencyGroup
from hermes_pipelines.operations.publishing import PublishResult
from hermes_pipelines.operations.state.run_results import RunResult
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.graph.schema import RELATIONSHIPS

_CHECK_NAME = "reconciles_with_source"
_LOW_PRIORITY_TAGS = {"dagster/priority": "-1"}
"""Projections start after the aggregates when one run contains both."""
_RELATIONSHIP_PATTERNS = "\n".join(
    f"- `{relationship.pattern}`: {relationship.meaning}." for relationship in RELATIONSHIPS
)


def _build_projection_asset(
    spec: dg.AssetSpec,
    refresh_projection: Callable[[Settings, bool], PublishResult],
    concurrency_group: ConcurrencyGroup,
) -> dg.AssetsDefinition:
    check_spec = dg.AssetCheckSpec(
        _CHECK_NAME,
        asset=spec.key,
        description="Each filing's positions and market value, read back from the store, equal "
        "the totals counted at load.",
        blocking=True,
    )

    @dg.multi_asset(
        name=spec.key.to_python_identifier(),
        specs=[
            spec.replace_attributes(
                code_version=compute_code_version(get_module_path(refresh_projection)),
                skippable=True,
            )
        ],
        check_specs=[check_spec],
        config_schema=FORCE_CONFIG_SCHEMA,
        op_tags=_LOW_PRIORITY_TAGS,
        retry_policy=RETRY_POLICY,
    )
    @supervise_asset(concurrency_group=concurrency_group)
    def refresh_asset(context: dg.AssetExecutionContext, attempt: StepAttempt) -> Iterator[Any]:
        with record_compared_totals() as totals:
            try:
                result = refresh_projection(attempt.settings, attempt.is_forced)
            except ReconciliationError as error:
                yield build_check_result(_CHECK_NAME, error.differences, totals)
                raise
        attempt.finish_run(result.status, result.detail, version=result.version)
        if result.status not in PUBLISHED_STATUSES or not result.version:
            yield from observe_unpublished_asset(
                context, spec.key, RunResult(result.status, result.detail)
            )
            return
        yield dg.MaterializeResult(
            metadata={"status": result.status, "detail": result.detail},
            data_version=dg.DataVersion(result.version),
            check_results=[
                build_check_result(_CHECK_NAME, [], totals)
                if result.status == "published"
                else build_reused_check_result(_CHECK_NAME, result.version)
            ],
        )

    return refresh_asset


def build_projection_assets(namespace: AssetNamespace) -> list[dg.AssetsDefinition]:
    fund_documents = _build_projection_asset(
        dg.AssetSpec(
            namespace.build_key("fund_documents"),
            deps=[namespace.build_key("holdings")],
            tags=build_asset_tags("fund_documents", "aggregates"),
            description="Fund profiles and filing summaries, for lookup by id and "
            "full-text search. "
            "Stored in Couchbase if COUCHBASE_CONNECTION_STRING is set, otherwise in SQLite.\n\n"
            "Grain: one document per fund, and one per effective filing.",
            group_name="query",
            kinds={"duckdb", "sqlite", "couchbase"},
        ),
        documents.refresh_documents,
        concurrency_group="main",
    )

    holdings_graph = _build_projection_asset(
        dg.AssetSpec(
            namespace.build_key("holdings_graph"),
            tags=build_asset_tags("holdings_graph", "graph"),
            deps=namespace.build_keys(["holdings", "companies"]),
            description="Funds, filings, securities and issuers, for Cypher and the fund tools. "
            "Stored in the query database, and copied to Neo4j if NEO4J_URI is set.\n\n"
            f"Grain: one HOLDS per position.\n\n{_RELATIONSHIP_PATTERNS}",
            group_name="query",
            kinds={"duckdb", "neo4j"},
        ),
        graph.refresh_graph,
        concurrency_group="graph",
    )
    return [fund_documents, holdings_graph]
