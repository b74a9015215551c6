"""Typed SQL expressions, and conversions between their types."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher.compiler import types
from hermes_pipelines.query.cypher.compiler.types import CypherType

MAX_SQL_LENGTH = 1_000_000

_name_counter = count()


def check_sql_length(sql: str) -> None:
    """Bound the SQL, which grows exponentially where nested operators repeat their operands."""
    if len(sql) > MAX_SQL_LENGTH:
        raise InvalidDataError("The query is too complex. Split it with WITH.")


class SqlValue:
    """A SQL expression. `constant` is its Python value, if it is a literal or a parameter."""

    def __init__(self, sql: str, value_type: CypherType, constant: Any = None) -> None:
        check_sql_length(sql)
        self._sql, self.type, self.constant = sql, value_type, constant

    def __str__(self) -> str:
        return self._sql

    @property
    def null_test(self) -> str:
        return f"({self} IS NULL)"

    def get_field(self, name: str) -> "SqlValue":
        return SqlValue(f"struct_extract({self}, '{name}')", self.type.struct_fields[name])


NULL_VALUE = SqlValue("NULL::BOOLEAN", types.NULL)
TRUE, FALSE = SqlValue("true", types.BOOLEAN, True), SqlValue("false", types.BOOLEAN, False)
MapEntries = dict[str, tuple[SqlValue, SqlValue]]
"""By key: whether the map has the key, and the value."""


def generate_name(prefix: str) -> str:
    return f"{prefix}{next(_name_counter)}"


def build_unsupported_error(feature: str, rewrite: str) -> InvalidDataError:
    return InvalidDataError(f"The embedded graph cannot run {feature}. On both engines: {rewrite}.")


def fail_if(condition: str, error: InvalidDataError, value: SqlValue) -> SqlValue:
    """Raise `error` in rows that meet `condition`. Its message must not contain caller text."""
    message = str(error).replace("'", "''")
    return SqlValue(f"(CASE WHEN {condition} THEN error('{message}') ELSE {value} END)", value.type)


def propagate_null(sql: object, value_type: CypherType, *operands: SqlValue) -> SqlValue:
    """Return `sql`, or null where one of `operands` is null."""
    tests = " OR ".join(operand.null_test for operand in operands if operand.constant is None)
    return SqlValue(f"(CASE WHEN NOT ({tests}) THEN {sql} END)" if tests else str(sql), value_type)


def build_struct(fields: Mapping[str, object], value_type: CypherType) -> SqlValue:
    return SqlValue("{" + ", ".join(f"'{n}': {sql}" for n, sql in fields.items()) + "}", value_type)


def build_list(items: Sequence[SqlValue]) -> SqlValue:
    items, item_type = unify_values(items)
    list_type = types.build_list_type(item_type)
    return SqlValue(f"[{', '.join(map(str, items))}]::{list_type.sql}", list_type)


def build_map(entries: MapEntries) -> SqlValue:
    keys = sorted(entries)
    map_type = CypherType("map", tuple((key, entries[key][1].type) for key in keys))
    values = [TRUE, *(value for key in keys for value in entries[key])]
    return build_struct(dict(zip(map_type.struct_fields, values, strict=True)), map_type)


def get_entries(value: SqlValue) -> MapEntries:
    """Return the entries of a map, or the properties of a node or relationship."""
    if value.type.kind == "map":
        return {
            key: (value.get_field(f"has{index}"), value.get_field(f"value{index}"))
            for index, (key, _) in enumerate(value.type.fields)
        }
    fields = {name: value.get_field(name) for name, _ in value.type.fields if name[0] != "_"}
    return {n: (SqlValue(f"(NOT {v.null_test})", types.BOOLEAN), v) for n, v in fields.items()}


def transform_list(source: SqlValue, transform: Callable[[SqlValue], SqlValue]) -> SqlValue:
    item = SqlValue(generate_name("item"), source.type.item)
    result = transform(item)
    return SqlValue(
        f"list_transform({source}, lambda {item}: {result})", types.build_list_type(result.type)
    )


def unify_values(values: Sequence[SqlValue]) -> tuple[list[SqlValue], CypherType]:
    common_type = types.unify_types(value.type for value in values)
    if common_type == types.NUMBER:
        nonzero_types = (value.type for value in values if value.constant != 0)
        if types.unify_types(nonzero_types) in (types.FLOAT, types.AMOUNT):
            common_type = types.AMOUNT
    return [coerce_value(value, common_type) for value in values], common_type


def coerce_value(value: SqlValue, target: CypherType) -> SqlValue:
    """Convert `value` to `target`, a supertype of its type."""
    if value.type == target:
        return value
    if value.type == types.NULL:
        return SqlValue(f"NULL::{target.sql}", target)
    if target.category == "number":
        return SqlValue(f"CAST({value} AS DOUBLE)", target, value.constant)
    if target.kind == "list":
        return transform_list(value, lambda item: coerce_value(item, target.item))
    if target.kind == "map":
        entries = dict.fromkeys(dict(target.fields), (FALSE, NULL_VALUE)) | get_entries(value)
        result = build_map(
            {k: (entries[k][0], coerce_value(entries[k][1], t)) for k, t in target.fields}
        )
        return propagate_null(result, target, value)
    if value.type.kind == target.kind:
        fields = {name: value.get_field(name) for name, _ in value.type.fields}
    else:
        fields = {f"as_{value.type.category}": value}
    coerced = {name: coerce_value(fields.get(name, NULL_VALUE), t) for name, t in target.fields}
    return propagate_null(build_struct(coerced, target), target, value)


def build_case(conditions: Sequence[object], results: Sequence[SqlValue]) -> SqlValue:
    """Return a CASE expression. `results` has one value per condition, then the default."""
    results, result_type = unify_values(results)
    branches = " ".join(f"WHEN {c} THEN {r}" for c, r in zip(conditions, results, strict=False))
    return SqlValue(f"(CASE {branches} ELSE {results[-1]} END)", result_type)


def dispatch_on_type(operation: Callable[..., SqlValue], *operands: SqlValue) -> SqlValue:
    """Apply `operation` to each alternative of a mixed operand, selected row by row."""
    index = next((i for i, value in enumerate(operands) if value.type.kind == "mixed"), None)
    if index is None:
        return operation(*operands)
    conditions, results, type_error = [], [], None
    for name, _ in operands[index].type.fields:
        member = operands[index].get_field(name)
        try:
            results.append(
                dispatch_on_type(operation, *operands[:index], member, *operands[index + 1 :])
            )
            conditions.append(f"NOT {member.null_test}")
        except InvalidDataError as error:
            type_error = error
    if type_error and not results:
        raise type_error
    result = build_case(conditions, [*results, NULL_VALUE])
    if not type_error:
        return result
    return fail_if(
        f"NOT ({' OR '.join([operands[index].null_test, *conditions])})",
        InvalidDataError("An operator or function received a value of a type that it rejects."),
        result,
    )
