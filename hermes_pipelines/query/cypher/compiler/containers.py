"""The operators and functions of lists, maps, nodes, relationships and paths."""

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher.compiler.comparisons import compare_values
from hermes_pipelines.query.cypher.compiler.registry import register, register_template
from hermes_pipelines.query.cypher.compiler.types import BOOLEAN, INTEGER, STRING, build_list_type
from hermes_pipelines.query.cypher.compiler.values import (
    NULL_VALUE,
    SqlValue,
    build_case,
    build_list,
    build_map,
    fail_if,
    get_entries,
    propagate_null,
    unify_values,
)

register_template("size", "list", "len({})", INTEGER)
register_template("isempty", "list", "(len({}) = 0)", BOOLEAN)
register_template("length", "path", "len(struct_extract({}, 'relationships'))", INTEGER)
register("head", "list")(lambda x: SqlValue(f"list_extract({x}, 1)", x.type.item))
register("last", "list")(lambda x: SqlValue(f"list_extract({x}, -1)", x.type.item))
register("tail", "list")(lambda x: SqlValue(f"list_slice({x}, 2, -1)", x.type))
register("reverse", "list")(lambda x: SqlValue(f"list_slice({x}, -1, 1, -1)", x.type))
register("nodes", "path")(lambda path: path.get_field("nodes"))
register("relationships", "path")(lambda path: path.get_field("relationships"))
register("type", "relationship")(lambda x: propagate_null(x.get_field("_label"), STRING, x))
register("labels", "node")(
    lambda x: propagate_null(f"[{x.get_field('_label')}]", build_list_type(STRING), x)
)
register("nullif", "any", "any|null")(
    lambda x, other: build_case([compare_values("=", x, other)], [NULL_VALUE, x])
)


@register("properties", "node|relationship|map")
def _get_properties(subject: SqlValue) -> SqlValue:
    properties = build_map(get_entries(subject))
    return propagate_null(properties, properties.type, subject)


@register("+, ||", "list", "list")
def _concatenate_lists(left: SqlValue, right: SqlValue) -> SqlValue:
    (left, right), list_type = unify_values([left, right])
    return propagate_null(f"list_concat({left}, {right})", list_type, left, right)


@register("+", "list", "string|number|boolean|date|duration|map|node|relationship|path")
@register("+", "string|number|boolean|date|duration|map|node|relationship|path", "list")
def _add_item(left: SqlValue, right: SqlValue) -> SqlValue:
    result = _concatenate_lists(
        *(side if side.type.kind == "list" else build_list([side]) for side in (left, right))
    )
    return propagate_null(result, result.type, left, right)


@register("[]", "list", "integer")
def _get_item(items: SqlValue, index: SqlValue) -> SqlValue:
    return SqlValue(f"list_extract({items}, {index} + ({index} >= 0)::BIGINT)", items.type.item)


@register("[..]", "list", "integer", "integer")
def _slice_list(items: SqlValue, start: SqlValue, end: SqlValue) -> SqlValue:
    first, last = (f"if({i} < 0, greatest(len({items}) + {i}, 0), {i})" for i in (start, end))
    return SqlValue(f"list_slice({items}, {first} + 1, {last})", items.type)


@register("range", "integer", "integer", "integer")
def _build_range(start: SqlValue, end: SqlValue, step: SqlValue | None = None) -> SqlValue:
    result = SqlValue(f"generate_series({start}, {end}, {step or 1})", build_list_type(INTEGER))
    error = InvalidDataError("The step of range() cannot be 0.")
    return fail_if(f"{step} = 0", error, result) if step else result
