"""Discover aggregates: built in, installed through an entry point, or declared in Redis."""

import pkgutil
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import cast

import msgspec
from redis import Redis

from hermes_pipelines.analytics import aggregates as aggregates_package
from hermes_pipelines.analytics.declaration import Aggregate, AggregateSpec
from hermes_pipelines.errors import FatalError

ENTRY_POINT_GROUP = "hermes_pipelines.aggregates"
_SPEC_KEY_PREFIX = "hermes:declaration:"
_RESERVED_KEY_PREFIXES = ("hermes:", "briefing:", "pre_agg:result:")


@cache
def discover_built_in_aggregates() -> dict[str, Aggregate]:
    module_names = (
        module_info.name for module_info in pkgutil.iter_modules(aggregates_package.__path__)
    )
    modules = (import_module(f"{aggregates_package.__name__}.{name}") for name in module_names)
    declared = (module.AGGREGATE for module in modules if hasattr(module, "AGGREGATE"))
    return {aggregate.name: aggregate for aggregate in declared}


@cache
def discover_aggregates() -> dict[str, Aggregate]:
    """Return the aggregates that this process can compute, by name."""
    installed = (entry_point.load() for entry_point in entry_points(group=ENTRY_POINT_GROUP))
    return merge_aggregates(discover_built_in_aggregates(), installed)


def merge_aggregates(
    known: dict[str, Aggregate], additions: Iterable[Aggregate]
) -> dict[str, Aggregate]:
    """Add `additions` to `known`, rejecting any that would overwrite another's name or key."""
    merged = dict(known)
    for aggregate in additions:
        if not isinstance(aggregate, Aggregate):
            raise FatalError(f"Expected an Aggregate, got {aggregate!r}.")
        if aggregate.key.startswith(_RESERVED_KEY_PREFIXES):
            raise FatalError(
                f"The key of {aggregate.name} must not start with any of {_RESERVED_KEY_PREFIXES}."
            )
        for other in merged.values():
            if other is not aggregate and (
                other.name == aggregate.name or other.key == aggregate.key
            ):
                raise FatalError(
                    f"The aggregate {aggregate.name} (key {aggregate.key}) has the same name or "
                    f"key as {other.name} (key {other.key})."
                )
        merged[aggregate.name] = aggregate
    return merged


def get_spec_key(name: str) -> str:
    """Return the key at which an aggregate that is not built in publishes its `AggregateSpec`."""
    return _SPEC_KEY_PREFIX + name


def encode_spec(aggregate: Aggregate) -> bytes:
    return msgspec.json.encode(
        {name: getattr(aggregate, name) for name in AggregateSpec.__dataclass_fields__}
    )


def decode_spec(encoded_spec: bytes | str) -> AggregateSpec:
    return msgspec.json.decode(encoded_spec, type=AggregateSpec)


def find_spec(redis: Redis, name: str) -> AggregateSpec | None:
    """Return the aggregate `name`, whether it is declared in this process or only in Redis."""
    if aggregate := discover_aggregates().get(name):
        return aggregate
    encoded_spec = cast(bytes | None, redis.get(get_spec_key(name)))
    return decode_spec(encoded_spec) if encoded_spec else None


def list_specs(redis: Redis) -> dict[str, AggregateSpec]:
    """Return every aggregate that `find_spec` finds, by name."""
    keys = sorted(redis.scan_iter(f"{_SPEC_KEY_PREFIX}*", count=10_000))
    encoded_specs = cast(list[bytes | None], redis.mget(keys)) if keys else []
    published = {spec.name: spec for spec in map(decode_spec, filter(None, encoded_specs))}
    return published | discover_aggregates()
