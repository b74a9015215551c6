"""Convert parameters to their SQL representation, and results from it."""

from datetime import date
from typing import Any

from hermes_pipelines.query.cypher.compiler import types
from hermes_pipelines.query.cypher.compiler.types import CypherType
from hermes_pipelines.query.cypher.compiler.values import (
    NULL_VALUE,
    SqlValue,
    build_unsupported_error,
    generate_name,
)

_SCALAR_TYPES = {
    type(None): types.NULL,
    bool: types.BOOLEAN,
    int: types.INTEGER,
    float: types.FLOAT,
    str: types.STRING,
    date: types.DATE,
}


def bind_constant(value: Any, sql_parameters: dict[str, Any]) -> SqlValue:
    """Return `value` as SQL. Anything that can contain text is added to `sql_parameters`."""
    if value is None:
        return NULL_VALUE
    value_type = _infer_type(value)
    if value_type.kind in ("boolean", "integer", "float", "date"):
        return SqlValue(f"'{value}'::{value_type.sql}", value_type, value)
    name = generate_name("parameter")
    sql_parameters[name] = _encode_value(value, value_type)
    return SqlValue(f"${name}::{value_type.sql}", value_type, value)


def _infer_type(value: Any) -> CypherType:
    if isinstance(value, list | tuple):
        return types.build_list_type(types.unify_types(map(_infer_type, value)))
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return CypherType("map", tuple((key, _infer_type(value[key])) for key in sorted(value)))
    if type(value) not in _SCALAR_TYPES:
        raise build_unsupported_error(
            f"a parameter of type {type(value).__name__}",
            "pass text, numbers, Booleans, dates, and lists or maps of those",
        )
    return _SCALAR_TYPES[type(value)]


def _encode_value(value: Any, value_type: CypherType) -> Any:
    if value is None or not value_type.struct_fields:
        return float(value) if value is not None and value_type.sql == "DOUBLE" else value
    if value_type.kind == "list":
        return [_encode_value(item, value_type.item) for item in value]
    if value_type.kind == "mixed":
        category = _infer_type(value).category
        fields = [value if t.category == category else None for _, t in value_type.fields]
    else:
        fields = [
            True,
            *(x for key, _ in value_type.fields for x in (key in value, value.get(key))),
        ]
    return {
        name: _encode_value(field, field_type)
        for (name, field_type), field in zip(value_type.struct_fields.items(), fields, strict=True)
    }


def decode_value(value: Any, value_type: CypherType) -> Any:
    """Convert a value that DuckDB returned to the shape that docs/cypher.md specifies."""
    if value is None or value_type.kind in types.SCALAR_SQL_TYPES:
        return value
    if value_type.kind == "list":
        return [decode_value(item, value_type.item) for item in value]
    fields = {name: decode_value(value[name], t) for name, t in value_type.struct_fields.items()}
    match value_type.kind:
        case "map":
            keys = enumerate(key for key, _ in value_type.fields)
            return {key: fields[f"value{index}"] for index, key in keys if fields[f"has{index}"]}
        case "mixed":
            return next(field for field in fields.values() if field is not None)
        case "duration":
            from neo4j.time import Duration

            return Duration(**fields)
        case "path":
            return fields
    properties = {n: fields[n] for n in sorted(fields) if n[0] != "_" and fields[n] is not None}
    if value_type.kind == "node":
        return {"labels": [fields["_label"]], "properties": properties}
    return {"type": fields["_label"], "properties": properties}
