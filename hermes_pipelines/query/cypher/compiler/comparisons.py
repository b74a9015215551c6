"""Equality, ordering and list membership, in Cypher's three-valued logic."""

from functools import partial

from hermes_pipelines.query.cypher.compiler import types
from hermes_pipelines.query.cypher.compiler.entities import format_same_entity
from hermes_pipelines.query.cypher.compiler.types import BOOLEAN
from hermes_pipelines.query.cypher.compiler.values import (
    FALSE,
    NULL_VALUE,
    SqlValue,
    build_unsupported_error,
    dispatch_on_type,
    generate_name,
    get_entries,
    propagate_null,
    transform_list,
)


def compare_values(operator: str, left: SqlValue, right: SqlValue) -> SqlValue:
    if operator == "<>":
        return SqlValue(f"(NOT {compare_values('=', left, right)})", BOOLEAN)
    return dispatch_on_type(partial(_compare_unmixed, operator), left, right)


def check_comparable(left: SqlValue, right: SqlValue, right_type: types.CypherType) -> None:
    """Reject a comparison of a row's value with another scalar type, which no row satisfies."""
    categories = {left.type.category, right_type.category}
    is_constant = None not in (left.constant, right.constant)
    if len(categories) > 1 and categories <= {"number", "string", "date"} and not is_constant:
        raise build_unsupported_error(
            f"a comparison of a {' with a '.join(sorted(categories))}, which is never true",
            "convert one side with toString(x), toFloat(x) or date(x)",
        )


def quantify_list(quantifier: str, tests: SqlValue) -> SqlValue:
    """Return `any`, `all`, `none` or `single` of a list of Booleans, which may contain nulls."""
    name = generate_name("tests")
    true_count = f"len(list_filter({name}, lambda test: test))"
    null_count = f"(len({name}) - list_count({name}))"
    decided, result, default = {
        "any": (f"{true_count} > 0", "true", "false"),
        "none": (f"{true_count} > 0", "false", "true"),
        "all": (f"list_contains({name}, false)", "false", "true"),
        "single": (f"{true_count} > 1", "false", f"{true_count} = 1"),
    }[quantifier]
    body = f"CASE WHEN {decided} THEN {result} WHEN {null_count} = 0 THEN {default} END"
    return SqlValue(f"list_transform([{tests}], lambda {name}: {body})[1]", BOOLEAN)


def build_membership_test(value: SqlValue, items: SqlValue) -> SqlValue:
    item_type = items.type.item
    if value.type.labels and item_type.kind == value.type.kind:
        if len(value.type.labels | item_type.labels) == 1:
            ids = transform_list(items, lambda item: item.get_field("_id"))
            return build_membership_test(value.get_field("_id"), ids)
    elif value.type == item_type and item_type.kind in ("string", "integer", "date"):
        return SqlValue(
            f"(CASE WHEN len({items}) = 0 THEN false WHEN list_contains({items}, {value}) THEN true"
            f" WHEN NOT {value.null_test} AND list_count({items}) = len({items}) THEN false END)",
            BOOLEAN,
        )
    return quantify_list("any", transform_list(items, partial(compare_values, "=", value)))


def _compare_unmixed(operator: str, left: SqlValue, right: SqlValue) -> SqlValue:
    if types.NULL in (left.type, right.type):
        return SqlValue(str(NULL_VALUE), BOOLEAN)
    if left.type.category != right.type.category:
        return propagate_null("false" if operator == "=" else NULL_VALUE, BOOLEAN, left, right)
    if left.type.kind in types.SCALAR_SQL_TYPES:
        return _compare_scalars(operator, left, right)
    if left.type.kind == "list":
        return _compare_lists(operator, left, right)
    if operator != "=":
        raise build_unsupported_error(
            f"{operator} on a {left.type.kind}", "compare a property, or add durations to a date"
        )
    if left.type.labels:
        return propagate_null(format_same_entity(left, right), BOOLEAN, left, right)
    if left.type.kind == "map":
        first, second, tests = get_entries(left), get_entries(right), ["true"]
        for key in first | second:
            (has_a, a), (has_b, b) = (
                side.get(key, (FALSE, NULL_VALUE)) for side in (first, second)
            )
            tests.append(f"{has_a} = {has_b} AND (NOT {has_a} OR {compare_values('=', a, b)})")
    else:
        tests = [
            str(compare_values("=", left.get_field(name), right.get_field(name)))
            for name, _ in left.type.fields
        ]
    return propagate_null(" AND ".join(tests), BOOLEAN, left, right)


def _compare_scalars(operator: str, left: SqlValue, right: SqlValue) -> SqlValue:
    # DuckDB orders NaN above all numbers. The guard is a conjunct, so that the filter pushes down.
    larger, other = (right, left) if operator in ("<", "<=") else (left, right)
    sql = f"{left} {operator} {right}"
    is_number = larger.constant is not None and larger.constant == larger.constant
    if larger.type.sql == "DOUBLE" and not is_number:
        sql += f" AND (NOT isnan({larger}) OR {other.null_test})"
    return SqlValue(f"({sql})", BOOLEAN)


def _compare_lists(operator: str, left: SqlValue, right: SqlValue) -> SqlValue:
    index = generate_name("index")
    pair = [SqlValue(f"list_extract({side}, {index})", side.type.item) for side in (left, right)]
    indexes, equal = f"range(1, least(len({left}), len({right})) + 1)", compare_values("=", *pair)
    lengths = f"len({left}) {operator} len({right})"
    if operator == "=":
        tests = SqlValue(f"list_transform({indexes}, lambda {index}: {equal})", BOOLEAN)
        return propagate_null(
            f"({lengths} AND {quantify_list('all', tests)})", BOOLEAN, left, right
        )
    # The first unequal pair decides, else the lengths.
    unequal = f"list_filter({indexes}, lambda {index}: {equal} IS NOT TRUE)"
    results = f"list_transform({unequal}, lambda {index}: {compare_values(operator, *pair)})"
    return propagate_null(f"list_append({results}, {lengths})[1]", BOOLEAN, left, right)
