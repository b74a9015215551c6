"""The asset that precomputes the most valuable graph queries."""

from collections.abc import Iterator
from importlib.metadata import version as get_package_version
from typing import TYPE_CHECKING, Any

import dagster as dg

from hermes_pipelines.defs import tags
from hermes_pipelines.defs.namespace import AssetNamespace, build_asset_tags
from hermes_pipelines.defs.runtime.observations import PUBLISHED_STATUSES, observe_unpublished_asset
from hermes_pipelines.defs.runtime.supervision import (
    FORCE_CONFIG_SCHEMA,
    RETRY_POLICY,
    supervise_asset,
)
from hermes_pipelines.formatting import replace_control_characters
from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.operations.state.run_results import RunResult

if TYPE_CHECKING:
    from hermes_pipelines.query.hot.selection import HotQuerySelection

_MAX_SKIPPED_SHOWN = 50


def build_hot_queries_asset(namespace: AssetNamespace) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=namespace.build_op_name("hot_queries"),
        specs=[
            dg.AssetSpec(
                namespace.build_key("hot_queries"),
                deps=[namespace.build_key("holdings_graph")],
                group_name="query",
                kinds={"redis"},
                description="One key, `pre_agg:result:<name>`, per precomputed graph query. "
                "Queries are ranked by popularity times measured cost. Their results also warm "
                "the cache.",
                tags=build_asset_tags("hot_queries", "hot_queries"),
                code_version=get_package_version("hermes-pipelines"),
                skippable=True,
            )
        ],
        config_schema=FORCE_CONFIG_SCHEMA,
        retry_policy=RETRY_POLICY,
    )
    @supervise_asset()
    def precompute_queries(
        context: dg.AssetExecutionContext, attempt: StepAttempt
    ) -> Iterator[Any]:
        from hermes_pipelines.query.hot.publishing import publish_selection
        from hermes_pipelines.query.hot.selection import select_hot_queries

        selection = select_hot_queries(
            attempt.settings, context.run.tags.get(tags.HOT_QUERY), attempt.is_forced
        )
        result = publish_selection(selection, attempt.settings)
        status, detail, version = result.status, result.detail, result.version
        skipped = _format_skipped_queries(selection)
        for message in skipped:
            attempt.record_skipped_item(message)
        if skipped:
            detail += f" Skipped {skipped[0]}"
        attempt.record_processed_items(len(selection.selected))
        attempt.finish_run(status, detail, version=version)
        if status not in PUBLISHED_STATUSES:
            reason = RunResult(status, detail)
            yield from observe_unpublished_asset(
                context, context.asset_key, reason, {"skipped": skipped}
            )
            return
        metadata: dict[str, Any] = {"status": status, "detail": detail, "skipped": skipped}
        yield dg.MaterializeResult(
            metadata=metadata | _build_selection_metadata(selection),
            data_version=dg.DataVersion(version or status),
        )

    return precompute_queries


def _build_selection_metadata(selection: "HotQuerySelection") -> dict[str, Any]:
    rows = [
        {
            "name": hot_query.candidate.name,
            "popularity": hot_query.candidate.popularity,
            "cost_secs": hot_query.candidate.cost_secs,
            "saving_secs": hot_query.candidate.saving_secs,
            "truncated": hot_query.entry.truncated,
        }
        for hot_query in selection.selected
    ]
    table = dg.MetadataValue.table([dg.TableRecord(row) for row in rows]) if rows else None
    return {"chosen": table, "considered": selection.candidate_count}


def _format_skipped_queries(selection: "HotQuerySelection") -> list[str]:
    """Truncate and escape query names and errors, which contain other applications' text."""
    skipped_items = list(selection.skipped.items())[:_MAX_SKIPPED_SHOWN]
    return [
        f"{name[:200]!r}: {replace_control_characters(reason[:500])}"
        for name, reason in skipped_items
    ]
