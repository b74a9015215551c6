"""Assemble the Dagster definitions. Tests use this too, so they load the production set."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

import dagster as dg

from hermes_pipelines.analytics.catalog import discover_aggregates, merge_aggregates
from hermes_pipelines.analytics.declaration import Aggregate
from hermes_pipelines.defs import jobs, schedules, sensors
from hermes_pipelines.defs.assets import bond_model, hot_queries, lake, projections, review
from hermes_pipelines.defs.assets.aggregates import build_aggregate_asset
from hermes_pipelines.defs.assets.sources import build_source_assets
from hermes_pipelines.defs.assets.user_jobs import add_user_jobs
from hermes_pipelines.defs.io_managers import build_io_managers
from hermes_pipelines.defs.namespace import AssetNamespace
from hermes_pipelines.defs.resources import LAKE_KEY, build_default_resources, load_lake_settings
from hermes_pipelines.errors import FatalError
from hermes_pipelines.operations.triggers import CYCLE

_FRESHNESS_POLICY = dg.FreshnessPolicy.time_window(
    fail_window=timedelta(hours=48), warn_window=timedelta(hours=26)
)
"""Filings and closes arrive at most daily, and a run with no new input counts as fresh."""


def build_definitions(
    resources: Mapping[str, Any] = {},
    aggregates: Iterable[Aggregate] = (),
    key_prefix: str | Sequence[str] | None = None,
) -> dg.Definitions:
    """Build definitions that `Definitions.merge` can combine with a host project's.

    `resources` override the defaults by key, `aggregates` are added to the built-in and installed
    ones, and `key_prefix` is prepended to every asset key. Job names and Redis keys get no prefix.
    """
    namespace = AssetNamespace(
        tuple([key_prefix] if isinstance(key_prefix, str) else key_prefix or ())
    )
    all_aggregates = merge_aggregates(discover_aggregates(), aggregates)
    if reserved_names := all_aggregates.keys() & {CYCLE, "ingest"}:
        raise FatalError(f"Rename the aggregate {min(reserved_names)!r}: a job has that name.")
    default_resources = build_default_resources() | build_io_managers(all_aggregates)
    # Under a misspelled key, an override would be ignored and the default store written to.
    if unknown_keys := resources.keys() - default_resources.keys():
        raise FatalError(
            f"build_definitions has no resource {min(unknown_keys)!r}. Choose from: "
            f"{', '.join(default_resources)}. Pass other resources to your own Definitions."
        )
    resources = {**default_resources, **resources}
    settings = load_lake_settings(resources[LAKE_KEY])
    assets = [
        lake.build_lake_assets(namespace),
        bond_model.build_bond_model_asset(namespace),
        *projections.build_projection_assets(namespace),
        hot_queries.build_hot_queries_asset(namespace),
        review.build_briefing_asset(namespace),
    ]
    own_names = {key.path[-1] for asset in assets for key in asset.keys} | all_aggregates.keys()
    assets += [
        build_aggregate_asset(aggregate, namespace, own_names)
        for aggregate in all_aggregates.values()
    ]
    built_in = dg.Definitions(
        assets=[*build_source_assets(namespace), *_apply_default_freshness(assets)],
        jobs=[*jobs.CYCLE_JOBS.values(), jobs.triggered_job],
        schedules=[schedules.build_cycle_schedule(settings.agg_agent_interval_secs)],
        sensors=[
            sensors.cycle_sensor,
            sensors.redis_inbox_sensor,
            sensors.folder_inbox_sensor,
            sensors.watch_sensor,
        ],
        resources=resources,
    )
    return add_user_jobs(built_in, settings, namespace, all_aggregates)


def _apply_default_freshness(assets: Iterable[dg.AssetsDefinition]) -> list[dg.AssetsDefinition]:
    """Apply `_FRESHNESS_POLICY` to every asset that has no freshness policy of its own."""
    return [asset.map_asset_specs(_apply_freshness_policy) for asset in assets]


def _apply_freshness_policy(spec: dg.AssetSpec) -> dg.AssetSpec:
    updated_spec: dg.AssetSpec = dg.apply_freshness_policy(
        spec, _FRESHNESS_POLICY, overwrite_existing=False
    )
    return updated_spec
