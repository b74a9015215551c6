"""Map names to published Redis keys, and implement the `redis` source that reads them."""

import asyncio
from typing import Any

import msgspec
from redis import ResponseError
from redis.asyncio import Redis

from hermes_pipelines.analytics.catalog import discover_aggregates, list_specs
from hermes_pipelines.analytics.declaration import AggregateSpec
from hermes_pipelines.errors import HermesError, InvalidDataError, NotPublished
from hermes_pipelines.query.contract import CacheEntry, QueryRequest
from hermes_pipelines.query.limits import encode_within_limits
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.published import get_meta_key, read_publication_record
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors

HOT_QUERIES_JOB_NAME = "hot_queries"
HOT_RESULT_PREFIX = "pre_agg:result:"
BRIEFING_PREFIX = "briefing:"
"""Followed by the name of a user-defined review job, this forms the job's key."""


def get_asset_keys() -> dict[str, str]:
    """Return the Redis key of each built-in asset, by asset name."""
    aggregate_keys = {name: aggregate.key for name, aggregate in discover_aggregates().items()}
    return aggregate_keys | {"market_briefing": "briefing:latest"}


def resolve_published_key(name: str) -> str:
    """Return the Redis key of the asset or hot query `name`, or `name` itself if it is a key."""
    asset_keys = get_asset_keys()
    if name.startswith((HOT_RESULT_PREFIX, BRIEFING_PREFIX)) or name in asset_keys.values():
        return name
    return asset_keys.get(name, HOT_RESULT_PREFIX + name)


def build_not_published_error(name: str) -> NotPublished:
    if not resolve_published_key(name).startswith(HOT_RESULT_PREFIX):
        remedy = (
            "Run `hermes-pipelines refresh`, which also reports whether data must be loaded first."
        )
        return NotPublished(f"Nothing is published at {resolve_published_key(name)}. {remedy}")
    asset_names = ", ".join(get_asset_keys())
    return NotPublished(
        f"{name[:200]!r} is neither a published hot query nor one of: {asset_names}."
    )


def list_published_keys(settings: Settings) -> dict[str, str]:
    """Return the key of each name that currently has a published value."""
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        keys, publication_record = (
            get_asset_keys() | {name: spec.key for name, spec in list_specs(redis).items()},
            read_publication_record(redis, HOT_QUERIES_JOB_NAME),
        )
        for key in publication_record.digests if publication_record else ():
            name = key.removeprefix(HOT_RESULT_PREFIX)
            keys[name if resolve_published_key(name) == key and name not in keys else key] = (
                key  # its name may equal an asset's
            )
        return {name: key for name, key in keys.items() if redis.exists(key)}


def read_aggregate_specs(settings: Settings) -> dict[str, AggregateSpec]:
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        return list_specs(redis)


async def run_redis_request(settings: Settings, redis: Redis, request: QueryRequest) -> CacheEntry:
    if request.text == "keys":
        keys = await asyncio.to_thread(list_published_keys, settings)
        value = [{"name": name, "key": key} for name, key in keys.items()]
    else:
        key = msgspec.json.decode(request.params)["key"]
        if not (
            key.startswith((HOT_RESULT_PREFIX, BRIEFING_PREFIX))
            or key in _get_readable_keys(settings)
            or key in (await asyncio.to_thread(list_published_keys, settings)).values()
        ):
            raise InvalidDataError(
                "The redis source reads published keys only. Its method `keys` lists them."
            )
        value = await _read_json_value(redis, key)
    data, truncated = encode_within_limits(value, request)
    return CacheEntry(data=data, truncated=truncated)


async def _read_json_value(redis: Redis, key: str) -> Any:
    try:
        if (encoded_value := await redis.get(key)) is not None:
            return msgspec.json.decode(encoded_value)
    except (ResponseError, msgspec.DecodeError):
        raise HermesError(
            f"The value at {key} is not JSON: another program has overwritten it."
        ) from None
    raise NotPublished(f"Nothing is published at {key}. Run `hermes-pipelines refresh`.")


def _get_readable_keys(settings: Settings) -> set[str]:
    aliases = (
        aggregate.get_delivery_options(settings).alias
        for aggregate in discover_aggregates().values()
    )
    keys = {*get_asset_keys().values(), *filter(None, aliases)}
    return keys | set(map(get_meta_key, keys))
