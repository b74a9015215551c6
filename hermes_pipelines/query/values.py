"""Convert back-end values to strict JSON, in the same shape for every engine."""

import base64
import math
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from hermes_pipelines.stores.graph.neo4j import DIGEST_PROPERTY


def to_json_value(value: Any) -> Any:
    """Convert to None, bool, int, finite float, str, or lists and str-keyed dicts of those."""
    value_type = type(value)
    if value is None or value_type in (str, int, bool):
        return value
    if value_type is float:
        return value if math.isfinite(value) else None
    if value_type is date:
        return value.isoformat()
    if value_type is list:
        return [to_json_value(item) for item in value]
    # Compare module names, so that neither library is imported for the other's values. A
    # relationship's class is created dynamically, so check its base class too.
    libraries = {base.__module__.partition(".")[0] for base in value_type.__mro__[:2]}
    if "neo4j" in libraries:
        return _convert_neo4j_value(value)
    if "numpy" in libraries:
        return _convert_numpy_value(value)
    match value:
        case Mapping():
            return {
                str(key): to_json_value(item)
                for key, item in value.items()
                if not _is_internal_property(key)
            }
        case list() | tuple() | set() | frozenset():
            return [to_json_value(item) for item in value]
        case Decimal():
            if not value.is_finite():
                return None
            return int(value) if value.as_tuple().exponent == 0 else to_json_value(float(value))
        case date() | time():
            return value.isoformat()
        case timedelta():
            from neo4j.time import Duration

            return _convert_neo4j_value(Duration() + value)
        case bytes() | bytearray() | memoryview():
            return base64.b64encode(value).decode()
    return str(value)


def _convert_neo4j_value(value: Any) -> Any:
    from neo4j import graph, spatial, vector

    match value:
        case graph.Node():
            return _convert_node(value.labels, value)
        case graph.Relationship():
            return _convert_relationship([value.type], value)
        case graph.Path():
            return _convert_path(value.nodes, value.relationships)
        case spatial.Point():
            return {"srid": value.srid, **dict(zip("xyz", map(to_json_value, value), strict=False))}
        case vector.Vector():
            return to_json_value(value.to_native())
    if not hasattr(value, "iso_format"):
        return str(value)
    # Where no precision is lost, use the standard library's format, as the embedded engine does.
    if hasattr(value, "to_native") and getattr(value, "nanosecond", 0) % 1000 == 0:
        return to_json_value(value.to_native())
    return value.iso_format()


def _convert_numpy_value(value: Any) -> Any:
    if value.ndim:
        return [to_json_value(item) for item in value]
    if value.dtype.kind == "f":
        return to_json_value(float(value))
    if value.dtype.kind in "mM" and isinstance(value.item(), int):  # finer than a microsecond
        value = value.astype(f"{value.dtype.kind}8[us]")
    return to_json_value(value.item())


def _is_internal_property(key: Any) -> bool:
    """Return whether `key` is a digest property that we store in Neo4j for change detection."""
    return str(key).startswith(DIGEST_PROPERTY)


def _convert_properties(properties: Any) -> dict[str, Any]:
    public_properties = {
        key: item
        for key, item in properties.items()
        if item is not None and not _is_internal_property(key)
    }
    return {key: to_json_value(public_properties[key]) for key in sorted(public_properties)}


def _convert_node(labels: Iterable[str], properties: Any) -> dict[str, Any]:
    return {"labels": sorted(labels), "properties": _convert_properties(properties)}


def _convert_relationship(types: list[str], properties: Any) -> dict[str, Any]:
    return {"type": types[0], "properties": _convert_properties(properties)}


def _convert_path(nodes: Iterable[Any], relationships: Iterable[Any]) -> dict[str, Any]:
    return {
        "nodes": to_json_value(list(nodes)),
        "relationships": to_json_value(list(relationships)),
    }
