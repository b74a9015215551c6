"""Compile WITH and RETURN."""

from dataclasses import replace

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.cypher.compiler import types
from hermes_pipelines.query.cypher.compiler.aggregates import (
    find_aggregates,
    get_sort_value,
    group_rows,
)
from hermes_pipelines.query.cypher.compiler.expressions import compile_expression, compile_predicate
from hermes_pipelines.query.cypher.compiler.scope import QueryScope, list_variable_names
from hermes_pipelines.query.cypher.compiler.select import OrderKey, format_order
from hermes_pipelines.query.cypher.compiler.values import SqlValue

_RANDOM_CALL = syntax.FunctionCall("rand", ())


def compile_projection(clause: syntax.ProjectionClause, scope: QueryScope) -> QueryScope:
    items = {item.name: item.value for item in clause.items}
    if clause.star:
        if clause.returns and not scope.visible_variables:
            raise InvalidDataError("RETURN * needs at least one variable in scope.")
        names = sorted(scope.variables.keys() - items.keys())
        items = {name: syntax.VariableReference(name) for name in names} | items
    calls = [call for value in items.values() for call in find_aggregates(value)]
    if calls or clause.distinct:
        scope = _project_groups(items, calls, scope)
    else:
        # ORDER BY and WHERE can also read the variables that the projection drops.
        used_names = list_variable_names(*clause.order, clause.where)
        variables = {name: value for name, value in scope.variables.items() if name in used_names}
        variables |= {name: _compile_item(value, scope) for name, value in items.items()}
        scope = replace(scope, variables=variables)
    # Neo4j reads a sort key or predicate that repeats an item as that item's column. It does the
    # same inside an expression, unless the projection redefines one of the item's variables.
    columns = {name: syntax.VariableReference(name) for name in items}
    aliases = {v: columns[name] for name, v in items.items() if v not in columns.values()}
    redefined_names = {name for name, value in items.items() if value != columns[name]}
    repeatable_items = {
        value: alias.name
        for value, alias in aliases.items()
        if (calls or clause.distinct) and not list_variable_names(value) & redefined_names
    }

    def nest_query(inner: QueryScope, suffix: str = "") -> QueryScope:
        outer = inner.nest_query(suffix)
        outer.computed = {node: outer.variables[name] for node, name in repeatable_items.items()}
        return outer

    scope = nest_query(scope)
    if clause.order:
        sort_keys = [(aliases.get(key.value, key.value), key.descending) for key in clause.order]
        scope.order = [OrderKey(get_sort_value(_compile_item(v, scope)), d) for v, d in sort_keys]
        if any(key.value == _RANDOM_CALL for key in clause.order):
            scope = nest_query(scope)
    if clause.skip or clause.limit:
        bounds = {"LIMIT": clause.limit, "OFFSET": clause.skip}
        suffix = "".join(
            f" {k} {_compile_bound(node, scope)}" for k, node in bounds.items() if node
        )
        scope = nest_query(scope, format_order(scope.order) + suffix)
    if clause.where:
        predicate = compile_predicate(aliases.get(clause.where, clause.where), scope)
        scope.select.conditions.append(str(predicate))
    return replace(scope, variables={name: scope.variables[name] for name in items}, computed={})


def _project_groups(
    items: dict[str, syntax.ExpressionNode], calls: list[syntax.FunctionCall], scope: QueryScope
) -> QueryScope:
    keys = {name: value for name, value in items.items() if not any(find_aggregates(value))}
    groups = group_rows(scope, {n: _compile_item(v, scope) for n, v in keys.items()}, calls)
    key_values, groups.variables = groups.variables, {}
    for name, node in keys.items():  # beside an aggregate, Neo4j allows only these keys
        if isinstance(node, syntax.VariableReference):
            groups.variables[node.name] = key_values[name]
        elif isinstance(node, syntax.PropertyAccess):
            groups.computed[node] = key_values[name]
    variables = {
        name: key_values[name] if name in keys else compile_expression(node, groups)
        for name, node in items.items()
    }
    return replace(groups, variables=variables)


def _compile_item(node: syntax.ExpressionNode, scope: QueryScope) -> SqlValue:
    # Operators repeat their operands' SQL, so rand() must be a column of its own.
    is_random = node == _RANDOM_CALL
    return SqlValue("random()", types.FLOAT) if is_random else compile_expression(node, scope)


def _compile_bound(node: syntax.ExpressionNode, scope: QueryScope) -> SqlValue:
    bound = compile_expression(node, scope.create_child({}))
    if bound.type != types.INTEGER or (bound.constant or 0) < 0:
        raise InvalidDataError("SKIP and LIMIT take an integer that is not negative.")
    return bound
