"""Compile sequences of clauses, subqueries and unions."""

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.cypher.compiler import types, values
from hermes_pipelines.query.cypher.compiler.aggregates import group_rows
from hermes_pipelines.query.cypher.compiler.entities import (
    EntityValue,
    export_value,
    format_same_entity,
)
from hermes_pipelines.query.cypher.compiler.expressions import compile_expression
from hermes_pipelines.query.cypher.compiler.patterns import compile_match
from hermes_pipelines.query.cypher.compiler.projections import compile_projection
from hermes_pipelines.query.cypher.compiler.scope import QueryScope, list_variable_names
from hermes_pipelines.query.cypher.compiler.select import OrderKey, SelectBuilder, format_order
from hermes_pipelines.query.cypher.compiler.values import SqlValue
from hermes_pipelines.query.cypher.label_inference import (
    RELATIONSHIP_TYPES,
    evaluate_label_expression,
)
from hermes_pipelines.stores.graph import schema


def compile_union(query: syntax.CypherQuery, scope: QueryScope) -> QueryScope:
    """Compile `query` in an empty `scope`. The variables of the result are its columns."""
    branches = [_compile_branch(branch, scope) for branch in query.branches]
    if len(branches) == 1:
        return branches[0]
    returns = all(isinstance(b.clauses[-1], syntax.ProjectionClause) for b in query.branches)
    names = list(branches[0].variables) if returns else []
    if returns and any(branch.variables.keys() != set(names) for branch in branches):
        raise InvalidDataError("Every branch of a UNION must return the same column names. Use AS.")
    column_types = [types.unify_types(b.variables[name].type for b in branches) for name in names]
    selects = []
    for index, branch in enumerate(branches):
        columns = map(values.coerce_value, (branch.variables[name] for name in names), column_types)
        rank = f"row_number() OVER ({format_order(branch.order)})" if branch.order else 0
        selects.append(f"({branch.select.format_columns([*columns, index, rank])})")
    alias, result = values.generate_name("union"), scope.create_child(scope.outer_variables)
    column_names = [f"c{index}" for index in range(len(names) + 2)]
    result.select.add_join(f"({' UNION ALL '.join(selects)}) AS {alias}({', '.join(column_names)})")
    for name, column, column_type in zip(names, column_names, column_types, strict=False):
        result.variables[name] = SqlValue(f"{alias}.{column}", column_type)
    result.order = [OrderKey(SqlValue(f"{alias}.{c}", types.INTEGER)) for c in column_names[-2:]]
    return group_rows(result, result.variables) if query.distinct and names else result


def _compile_branch(branch: syntax.UnionBranch, parent: QueryScope) -> QueryScope:
    scope = parent.create_child(parent.outer_variables)
    if isinstance(branch.clauses[0], syntax.ProjectionClause) and not branch.clauses[0].returns:
        scope.variables = dict(parent.variables)  # what the leading WITH of a CALL can import
    elif hidden_names := list_variable_names(branch) & parent.variables.keys():
        _check_imports(branch, hidden_names)
    for clause in branch.clauses:
        match clause:
            case syntax.MatchClause(optional=True):
                scope = _join_optional_match(clause, scope)
            case syntax.MatchClause():
                scope = compile_match(clause, scope)
            case syntax.UnwindClause():
                scope = _compile_unwind(clause, scope)
            case syntax.ProjectionClause():
                scope = compile_projection(clause, scope)
            case syntax.CypherQuery():
                _join_call(clause, scope)
    return scope


def _check_imports(branch: syntax.UnionBranch, outer_names: set[str]) -> None:
    """Reject an unlabelled node that has an outer variable's name but does not import it."""
    first_clause = branch.clauses[0]
    for path in first_clause.paths if isinstance(first_clause, syntax.MatchClause) else ():
        for element in path.elements:
            if element.variable in outer_names and not element.labels:
                raise InvalidDataError(
                    f"{element.variable} would match any node: CALL {{ }} imports its variables, "
                    f"as in CALL ({element.variable}) {{ }}. Otherwise, use another name."
                )


def _compile_unwind(clause: syntax.UnwindClause, scope: QueryScope) -> QueryScope:
    source = values.dispatch_on_type(
        lambda value: value if value.type.kind == "list" else _wrap_in_list(value),
        compile_expression(clause.source, scope),
    )
    if scope.select.has_sources and not scope.order:  # keep the items of each row together
        scope.order = [OrderKey(SqlValue("row_number() OVER ()", types.INTEGER))]
    scope.declare_variable(clause.variable, source)
    scope = scope.nest_query()
    items = scope.variables[clause.variable]
    scope.variables[clause.variable] = SqlValue(f"unnest({items})", items.type.item)
    scope.order.append(OrderKey(SqlValue(f"generate_subscripts({items}, 1)", types.INTEGER)))
    return scope.nest_query()


def _wrap_in_list(value: SqlValue) -> SqlValue:
    items = values.build_list([value])
    return values.propagate_null(items, items.type, value)


def _join_optional_match(clause: syntax.MatchClause, scope: QueryScope) -> QueryScope:
    needs_lateral = any(
        isinstance(node, syntax.SubqueryExpression)
        or (isinstance(node, syntax.PathPattern) and (node.variable or node.shortest))
        or (isinstance(node, syntax.PatternElement) and node.hops)
        for node in clause.iter_nodes()
    )
    if not needs_lateral and not scope.outer_variables and _may_scan_positions(clause):
        scope, child = _seed_optional_match(clause, scope)
    else:
        child = scope.create_child(scope.visible_variables)
    inner = compile_match(clause, child)
    inner.variables = {n: v for n, v in inner.variables.items() if n not in inner.outer_variables}
    if needs_lateral:
        _join_lateral(inner, scope, is_optional=True)
    else:  # a plain outer join streams its left side, which a lateral join would materialize
        scope.select.add_join(inner.select, "LEFT", inner.select.format_conditions())
        _declare_variables(inner, scope, is_optional=True)
    return scope


def _may_scan_positions(clause: syntax.MatchClause) -> bool:
    return any(
        schema.HOLDS.name in evaluate_label_expression(element.labels, RELATIONSHIP_TYPES)
        for path in clause.paths
        for element in path.elements[1::2]
    )


def _seed_optional_match(
    clause: syntax.MatchClause, scope: QueryScope
) -> tuple[QueryScope, QueryScope]:
    """Return the outer scope, and an inner one that starts from the distinct bound nodes.

    DuckDB pushes no filter from the left side of an outer join to the scans on its right.
    """
    input_name, outer = scope.select.alias, scope.export_columns(SelectBuilder())
    outer.select.prefix = f"WITH {input_name} AS MATERIALIZED ({scope.select.format_select()}) "
    outer.select.add_join(input_name)
    child = outer.create_child(outer.visible_variables)
    for name in {node.variable or "" for path in clause.paths for node in path.elements[::2]}:
        node = outer.variables.get(name)
        if node and node.type.kind == "node":
            seeds = SelectBuilder()
            seeds.add_join(input_name)
            seed = child.outer_variables[name] = export_value(node, seeds, child.select, True)
            child.select.add_join(f"({seeds.format_select(' GROUP BY ALL')}) AS {seeds.alias}")
            child.select.conditions.append(format_same_entity(node, seed))
    return outer, child


def _join_call(query: syntax.CypherQuery, scope: QueryScope) -> None:
    names = scope.visible_variables if query.imports == ("*",) else query.imports or ()
    child = scope.create_child(
        {name: compile_expression(syntax.VariableReference(name), scope) for name in names}
    )
    if query.imports is None:
        child.variables = scope.visible_variables
    for branch in query.branches:
        last_clause = branch.clauses[-1]
        if not (isinstance(last_clause, syntax.ProjectionClause) and last_clause.returns):
            raise InvalidDataError("CALL { } must end with RETURN.")
    _join_lateral(compile_union(query, child), scope, query.optional)


def _join_lateral(inner: QueryScope, scope: QueryScope, is_optional: bool) -> None:
    exported = inner.export_columns(scope.select)
    source = f"LATERAL ({inner.select.format_select()}) AS {inner.select.alias}"
    scope.select.add_join(source, *(("LEFT", "true") if is_optional else ()))
    scope.order = [*scope.order, *exported.order]
    _declare_variables(exported, scope, is_optional)


def _declare_variables(inner: QueryScope, scope: QueryScope, is_optional: bool) -> None:
    for name, value in inner.variables.items():
        if is_optional and isinstance(value, EntityValue):
            value.is_nullable = True
        scope.declare_variable(name, value)
