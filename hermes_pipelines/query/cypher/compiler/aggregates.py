"""Group rows, and compile aggregate functions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.cypher.compiler import types
from hermes_pipelines.query.cypher.compiler.entities import EntityValue, export_value, get_identity
from hermes_pipelines.query.cypher.compiler.expressions import compile_expression
from hermes_pipelines.query.cypher.compiler.scope import QueryScope
from hermes_pipelines.query.cypher.compiler.select import OrderKey, SelectBuilder, format_order
from hermes_pipelines.query.cypher.compiler.values import SqlValue, coerce_value, fail_if
from hermes_pipelines.query.cypher.functions import AGGREGATE_FUNCTIONS

_PERCENTILE_ERROR = InvalidDataError("A percentile must be a number from 0.0 to 1.0.")


def find_aggregates(node: syntax.SyntaxNode) -> Iterator[syntax.FunctionCall]:
    """Yield the outermost aggregates, except those in a subquery or in an iteration's body."""
    if isinstance(node, syntax.FunctionCall) and node.name in AGGREGATE_FUNCTIONS:
        yield node
    elif isinstance(node, syntax.ListIteration):
        for operand in filter(None, (node.source, node.initial)):
            yield from find_aggregates(operand)
    elif not isinstance(node, syntax.SubqueryExpression):
        for child in node.iter_children():
            yield from find_aggregates(child)


def group_rows(
    scope: QueryScope, keys: dict[str, SqlValue], calls: Sequence[syntax.FunctionCall] = ()
) -> QueryScope:
    """Return the scope of the groups, with `keys` as variables and `calls` in `computed`.

    A node is grouped by its key alone, so that its properties are joined to the groups.
    """
    rows, groups, outer = scope.select, SelectBuilder(), SelectBuilder()
    row_keys = {name: export_value(v, rows, groups, key_only=True) for name, v in keys.items()}
    variables = {name: export_value(value, groups, outer) for name, value in row_keys.items()}
    key_columns = [
        column
        for value in row_keys.values()
        for column in (value.columns.values() if isinstance(value, EntityValue) else [str(value)])
        if not column.startswith("'")
    ]
    row_order = [OrderKey(rows.add_column(value), descending) for value, descending in scope.order]
    computed: dict[syntax.ExpressionNode, SqlValue] = {
        call: groups.add_column(_compile_aggregate(call, scope, list(keys.values()), row_order))
        for call in calls
    }
    order = [  # a group takes the position of its first row
        OrderKey(groups.add_column(SqlValue(f"first({v}{format_order(row_order)})", v.type)), desc)
        for v, desc in (row_order if keys else ())
    ]
    groups.add_join(f"({rows.format_select()}) AS {rows.alias}")
    group_by = f" GROUP BY {', '.join(key_columns)}" if keys else ""
    outer.add_join(f"({groups.format_select(group_by)}) AS {groups.alias}")
    return replace(scope, select=outer, variables=variables, order=order, computed=computed)


def _compile_aggregate(
    call: syntax.FunctionCall, scope: QueryScope, keys: list[SqlValue], order: list[OrderKey]
) -> SqlValue:
    if not call.arguments:
        return SqlValue("count(*)", types.INTEGER)
    name, distinct = call.name, "DISTINCT " * call.distinct
    if len(call.arguments) != 1 + name.startswith("percentile"):
        raise InvalidDataError(f"{name}() has the wrong number of arguments.")
    value, *options = (compile_expression(argument, scope) for argument in call.arguments)
    if name == "count":
        column = scope.select.add_column(get_identity(value))
        return SqlValue(f"count({distinct}{column})", types.INTEGER)
    if name not in ("collect", "min", "max") and value.type.category != "number":
        if value.type != types.NULL:
            raise InvalidDataError(f"{name}() takes numbers, not values of type {value.type.kind}.")
        value = coerce_value(value, types.INTEGER)
    column = scope.select.add_column(value)
    match name:
        case "collect":
            condition = f"{column} IS NOT NULL"
            if distinct and order:  # SQL cannot order a DISTINCT aggregate by other columns
                partition = ", ".join(str(get_identity(key)) for key in (*keys, value))
                rank = f"row_number() OVER (PARTITION BY {partition}{format_order(scope.order)})"
                condition += f" AND {scope.select.add_column(SqlValue(rank, types.INTEGER))} = 1"
                distinct = ""
            sql = f"list({distinct}{column}{format_order(order)}) FILTER ({condition})"
            return SqlValue(f"coalesce({sql}, [])", types.build_list_type(value.type))
        case "min" | "max" if value.type == types.DURATION:
            return SqlValue(f"arg_{name}({column}, {get_sort_value(column)})", value.type)
        case "min" | "max":
            return SqlValue(f"{name}({column})", value.type)
        case "sum":
            sum_type = types.AMOUNT if value.type == types.FLOAT else value.type
            return SqlValue(f"coalesce(sum({distinct}{column}), 0)::{sum_type.sql}", sum_type)
        case "avg":
            return SqlValue(f"avg({distinct}{column})", types.FLOAT)
        case "stdev" | "stdevp":
            function = "stddev_samp" if name == "stdev" else "stddev_pop"
            return SqlValue(f"coalesce({function}({distinct}{column}), 0)", types.FLOAT)
    if options[0].type.category != "number":
        raise _PERCENTILE_ERROR
    fraction = scope.select.add_column(coerce_value(options[0], types.FLOAT))
    items = f"list_sort(list({distinct}{column}) FILTER ({column} IS NOT NULL))"
    return _select_percentile(
        name, SqlValue(items, types.build_list_type(value.type)), f"first({fraction})"
    )


def _select_percentile(name: str, items: SqlValue, fraction: str) -> SqlValue:
    """Return a percentile of the sorted list `items`. SQL's quantiles take only a constant."""
    if name == "percentiledisc":
        result = SqlValue(
            f"{items}[greatest(ceil({fraction} * len({items})), 1)::BIGINT]", items.type.item
        )
    else:
        index = f"({fraction} * (len({items}) - 1))"
        lower, upper = (f"{items}[{f}({index})::BIGINT + 1]::DOUBLE" for f in ("floor", "ceil"))
        result = SqlValue(f"({lower} + ({index} % 1) * ({upper} - {lower}))", types.FLOAT)
    is_invalid = f"count(*) > 0 AND ({fraction} BETWEEN 0 AND 1) IS NOT TRUE"
    return fail_if(is_invalid, _PERCENTILE_ERROR, result)


def get_sort_value(value: SqlValue) -> SqlValue:
    if value.type != types.DURATION:
        return get_identity(value)
    # Neo4j orders durations by their length with a month of average length.
    days = f"({value.get_field('months')} * 30.436875 + {value.get_field('days')})"
    return SqlValue(days, types.FLOAT)
