"""Define the product's assets and inbox sensor, plus an asset that only increments a key."""

import dagster as dg

from hermes_pipelines.defs.build import build_definitions
from hermes_pipelines.defs.namespace import build_asset_tags
from hermes_pipelines.defs.resources import RESOURCE_KEYS, load_resource_settings
from hermes_pipelines.defs.sensors import redis_inbox_sensor
from hermes_pipelines.stores.redis_connection import connect_redis


@dg.asset(required_resource_keys=RESOURCE_KEYS, tags=build_asset_tags("empty", "own_jobs"))
def empty(context: dg.AssetExecutionContext) -> None:
    with connect_redis(load_resource_settings(context.resources)[0]) as redis:
        redis.incr("empty")


def _build_unscheduled_definitions(definitions: dg.Definitions) -> dg.Definitions:
    return dg.Definitions(
        assets=[*definitions.assets, empty],
        jobs=definitions.jobs,
        sensors=[redis_inbox_sensor],
        resources=definitions.resources,
    )


defs = _build_unscheduled_definitions(build_definitions())
