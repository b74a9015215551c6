"""One asset, with its asset checks, per declared aggregate."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import dagster as dg

from hermes_pipelines.analytics import publishing
from hermes_pipelines.analytics.checks import list_checks
from hermes_pipelines.analytics.declaration import Aggregate
from hermes_pipelines.analytics.versions import compute_code_version, get_module_path
from hermes_pipelines.defs.assets import aggregate_metadata, check_results
from hermes_pipelines.defs.io_managers import AGGREGATE_IO_MANAGER_KEY
from hermes_pipelines.defs.namespace import OWN_ASSETS, AssetNamespace, build_asset_tags
from hermes_pipelines.defs.runtime.observations import PUBLISHED_STATUSES, observe_unpublished_asset
from hermes_pipelines.defs.runtime.supervision import (
    FORCE_CONFIG_SCHEMA,
    RETRY_POLICY,
    supervise_asset,
)
from hermes_pipelines.errors import CheckFailedError, NotPublished, ServiceDown
from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.stores import published
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors


def build_aggregate_asset(
    aggregate: Aggregate, namespace: AssetNamespace, own_names: Collection[str]
) -> dg.AssetsDefinition:
    """Build the asset. An upstream asset that is not in `own_names` is the host project's."""
    key = namespace.build_key(aggregate.name)
    spec = dg.AssetSpec(
        key,
        deps=namespace.build_keys(aggregate.inputs)
        + [
            namespace.build_key(name) if name in own_names else dg.AssetKey.from_user_string(name)
            for name in aggregate.upstream_assets
        ],
        description=aggregate_metadata.build_description(aggregate),
        metadata=aggregate_metadata.build_definition_metadata(aggregate, namespace),
        group_name="aggregates",
        kinds={"duckdb", "redis"},
        tags=build_asset_tags(aggregate.name, "aggregates"),
        code_version=compute_code_version(get_module_path(aggregate.compute)),
        skippable=True,
    )

    def observe_served_value(
        context: dg.AssetExecutionContext, attempt: StepAttempt
    ) -> Iterator[Any]:
        assert attempt.result
        metadata: dict[str, Any] = {}
        settings, payload = attempt.settings, None
        with suppress(ServiceDown):  # a paused job must not fail
            try:
                with translate_redis_errors(settings), connect_redis(settings) as redis:
                    payload = published.decode_payload(
                        *published.read_published_value(redis, aggregate.key)
                    )
                metadata = aggregate_metadata.build_result_metadata(aggregate, payload)
            except (NotPublished, KeyError):  # KeyError: it predates the current declaration
                metadata = aggregate_metadata.build_absent_metadata(aggregate)
        run_dependents = payload is not None or _has_own_dependent(context, key)
        yield from observe_unpublished_asset(context, key, attempt.result, metadata, run_dependents)

    @dg.multi_asset(
        name=namespace.build_op_name(aggregate.name),
        specs=[spec.with_io_manager_key(AGGREGATE_IO_MANAGER_KEY)],
        check_specs=[
            dg.AssetCheckSpec(check.name, asset=key, description=check.description, blocking=True)
            for check in list_checks(aggregate)
        ],
        config_schema=FORCE_CONFIG_SCHEMA,
        retry_policy=RETRY_POLICY,
    )
    @supervise_asset(on_pause=observe_served_value)
    def refresh_asset(context: dg.AssetExecutionContext, attempt: StepAttempt) -> Iterator[Any]:
        result = publishing.refresh_aggregate(aggregate, attempt.settings, attempt.is_forced)
        checks = [
            check_results.build_check_result(name, differences, result.totals[name])
            if name in result.totals
            else check_results.build_reused_check_result(name, result.version or "")
            for name, differences in result.differences.items()
        ]
        if result.status == "failed":
            yield from checks
            raise CheckFailedError(result.detail)
        attempt.record_processed_items(len(result.payload.rows) if result.payload else 0)
        attempt.finish_run(result.status, result.detail, version=result.version)
        if result.status not in PUBLISHED_STATUSES or not (payload := result.payload):
            yield from observe_served_value(context, attempt)
            return
        yield dg.MaterializeResult(
            value=payload,
            metadata={"status": result.status, "detail": result.detail}
            | aggregate_metadata.build_result_metadata(aggregate, payload),
            data_version=dg.DataVersion(payload.data_version),
            check_results=checks,
        )

    return refresh_asset


def _has_own_dependent(context: dg.AssetExecutionContext, key: dg.AssetKey) -> bool:
    """Return whether the run selects a dependent of ours, which must run without a value too.

    Dagster skips all dependents of an output or none. If none is skipped, a host project's asset
    that loads the missing value fails with `NotPublished`.
    """
    graph = context.job_def.asset_layer.asset_graph
    own_keys = OWN_ASSETS.resolve(graph) & graph.materializable_asset_keys
    return not own_keys.isdisjoint(graph.get(key).child_keys)
