"""Compile expressions."""

from functools import partial

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.cypher.compiler import (  # noqa: F401  (importing registers overloads)
    comparisons,
    containers,
    dates,
    numbers,
    strings,
    types,
    values,
)
from hermes_pipelines.query.cypher.compiler.encoding import bind_constant
from hermes_pipelines.query.cypher.compiler.registry import call_function
from hermes_pipelines.query.cypher.compiler.scope import QueryScope
from hermes_pipelines.query.cypher.compiler.select import format_order
from hermes_pipelines.query.cypher.compiler.types import BOOLEAN
from hermes_pipelines.query.cypher.compiler.values import (
    NULL_VALUE,
    SqlValue,
    build_unsupported_error,
    propagate_null,
)
from hermes_pipelines.query.cypher.expressions import COMPARISON_OPERATORS
from hermes_pipelines.query.cypher.functions import AGGREGATE_FUNCTIONS
from hermes_pipelines.query.cypher.label_inference import (
    ALL_LABELS,
    evaluate_label_expression,
    find_property_columns,
)

_MAX_INLINE_LIST_LENGTH = 50


def compile_expression(node: syntax.ExpressionNode, scope: QueryScope) -> SqlValue:
    if scope.computed and node in scope.computed:
        return scope.computed[node]
    match node:
        case syntax.LiteralValue(value):
            return bind_constant(value, scope.sql_parameters)
        case syntax.ParameterReference(name):
            return bind_constant(scope.params[name], scope.sql_parameters)
        case syntax.VariableReference(name) if name in scope.visible_variables:
            return scope.visible_variables[name]
        case syntax.VariableReference(name):
            raise InvalidDataError(
                f"The variable {name} is not defined here. WITH, DISTINCT and aggregates keep "
                "only what they name."
            )
        case syntax.PropertyAccess(subject, name):
            return get_property(name, compile_expression(subject, scope))
        case syntax.ListLiteral(items):
            compiled_items = [compile_expression(item, scope) for item in items]
            result = values.build_list(compiled_items)
            if all(item.constant is not None for item in compiled_items):
                result.constant = [item.constant for item in compiled_items]
            return result
        case syntax.MapLiteral():
            return _compile_map(node, scope)
        case syntax.OperatorExpression():
            return _compile_operator(node, scope)
        case syntax.FunctionCall():
            return _compile_call(node, scope)
        case syntax.CaseExpression(conditions, results):
            return values.build_case(
                [compile_predicate(condition, scope) for condition in conditions],
                [compile_expression(result, scope) for result in results],
            )
        case syntax.LabelPredicate(subject, labels):
            return values.dispatch_on_type(
                partial(_test_labels, labels), compile_expression(subject, scope)
            )
        case syntax.ListIteration():
            return _compile_iteration(node, scope)
    assert isinstance(node, syntax.SubqueryExpression)
    if node.kind == "PATTERN":
        raise InvalidDataError(
            "A pattern is a condition, not a value. Write EXISTS { pattern }, COUNT { pattern } "
            "or [pattern | value]."
        )
    return _compile_subquery(node, scope)


def compile_predicate(node: syntax.ExpressionNode, scope: QueryScope) -> SqlValue:
    if isinstance(node, syntax.SubqueryExpression) and node.kind == "PATTERN":
        return _compile_subquery(node, scope)
    return values.dispatch_on_type(_require_boolean, compile_expression(node, scope))


def compile_list(node: syntax.ExpressionNode, scope: QueryScope) -> SqlValue:
    return values.dispatch_on_type(_require_list, compile_expression(node, scope))


def get_property(name: str, subject: SqlValue) -> SqlValue:
    if subject.type.kind == "mixed":
        return values.dispatch_on_type(partial(get_property, name), subject)
    if subject.type in (types.DATE, types.DURATION):
        return dates.get_component(subject, name)
    if subject.type.kind == "map":
        return values.get_entries(subject).get(name, (None, NULL_VALUE))[1]
    if subject.type == types.NULL:
        return subject
    if not subject.type.labels:
        raise InvalidDataError(f"A value of type {subject.type.kind} has no property {name!r}.")
    return subject.get_field(find_property_columns(subject.type.labels, name)[0].name)


def _require_boolean(value: SqlValue) -> SqlValue:
    if value.type not in (BOOLEAN, types.NULL):
        raise InvalidDataError(f"Expected a Boolean, but found a value of type {value.type.kind}.")
    return values.coerce_value(value, BOOLEAN)


def _require_list(value: SqlValue) -> SqlValue:
    if value.type.kind not in ("list", "null"):
        raise InvalidDataError(f"Expected a list, but found a value of type {value.type.kind}.")
    return (
        value
        if value.type.fields
        else values.coerce_value(value, types.build_list_type(value.type))
    )


def _test_labels(labels: syntax.LabelExpression, subject: SqlValue) -> SqlValue:
    if subject.type == types.NULL:
        return subject
    if not subject.type.labels:
        raise InvalidDataError(f"A value of type {subject.type.kind} has no labels.")
    names = "', '".join(sorted(evaluate_label_expression(labels, ALL_LABELS)))
    return propagate_null(f"({subject.get_field('_label')} IN ('{names}'))", BOOLEAN, subject)


def _compile_map(node: syntax.MapLiteral, scope: QueryScope) -> SqlValue:
    subjects = [compile_expression(node.subject, scope)] if node.subject else []
    entries = {}
    if node.has_all_properties:
        entries = values.get_entries(call_function("properties", *subjects))
    for key, value in zip(node.keys, node.values, strict=True):
        entries[key] = values.TRUE, compile_expression(value, scope)
    result = values.build_map(entries)
    return propagate_null(result, result.type, *subjects)


def _compile_operator(node: syntax.OperatorExpression, scope: QueryScope) -> SqlValue:
    operator = node.operator
    if operator in ("AND", "OR", "XOR", "NOT"):
        return _combine_predicates(operator, [compile_predicate(x, scope) for x in node.operands])
    if operator == "IN":
        left, right = node.operands
        return _compile_in(compile_expression(left, scope), compile_list(right, scope), scope)
    first, *others = (compile_expression(operand, scope) for operand in node.operands)
    if operator in ("IS NULL", "IS NOT NULL"):
        return SqlValue(f"({'NOT ' * ('NOT' in operator)}{first.null_test})", BOOLEAN)
    if operator in COMPARISON_OPERATORS:
        comparisons.check_comparable(first, others[0], others[0].type)
        return comparisons.compare_values(operator, first, others[0])
    if operator == "[]" and first.type.kind in ("map", *types.ENTITY_KINDS):
        return _look_up_key(first, others[0], scope)
    return call_function(operator, first, *others)


def _combine_predicates(operator: str, operands: list[SqlValue]) -> SqlValue:
    if operator == "NOT":
        return SqlValue(f"(NOT {operands[0]})", BOOLEAN)
    sql = str(operands[0])
    for operand in operands[1:]:
        if operator == "XOR":
            sql = f"({sql}) <> {operand}"
        elif "Divide by zero" in str(operand):  # DuckDB does not short-circuit `n <> 0 AND 1 / n`
            sql += f" {operator} CASE WHEN ({sql}) IS NOT {operator == 'OR'} THEN {operand} END"
        else:
            sql += f" {operator} {operand}"
        values.check_sql_length(sql)
    return SqlValue(f"({sql})", BOOLEAN)


def _compile_in(value: SqlValue, items: SqlValue, scope: QueryScope) -> SqlValue:
    comparisons.check_comparable(value, items, items.type.item)
    # SQL's IN hashes a constant list, and pushes a short one down to the scan.
    is_exact = value.type == items.type.item and value.type.kind in ("string", "integer", "date")
    if is_exact and items.constant:
        if len(items.constant) <= _MAX_INLINE_LIST_LENGTH:
            constants = (bind_constant(item, scope.sql_parameters) for item in items.constant)
            sql = ", ".join(str(values.coerce_value(item, value.type)) for item in constants)
            return SqlValue(f"({value} IN ({sql}))", BOOLEAN)
        if not scope.in_lambda:
            return SqlValue(f"({value} IN (SELECT unnest({items})))", BOOLEAN)
    return comparisons.build_membership_test(value, items)


def _look_up_key(subject: SqlValue, key: SqlValue, scope: QueryScope) -> SqlValue:
    if key.type not in (types.STRING, types.NULL):
        raise InvalidDataError(f"A property key must be a string, not of type {key.type.kind}.")
    if key.constant is not None:
        return get_property(key.constant, subject)
    entries = values.get_entries(subject)
    if not entries or key.type == types.NULL:
        return NULL_VALUE
    conditions = [f"{key} = {bind_constant(name, scope.sql_parameters)}" for name in entries]
    return values.build_case(conditions, [*(value for _, value in entries.values()), NULL_VALUE])


def _compile_call(node: syntax.FunctionCall, scope: QueryScope) -> SqlValue:
    if node.name in AGGREGATE_FUNCTIONS:
        raise InvalidDataError(
            f"The aggregate {node.name}() is not allowed here. Compute it first, as in "
            "WITH f, count(*) AS n."
        )
    if node.distinct:
        raise InvalidDataError(f"DISTINCT is allowed only in an aggregate, not in {node.name}().")
    match node:
        case syntax.FunctionCall("exists", (syntax.SubqueryExpression("PATTERN") as pattern,)):
            return compile_predicate(pattern, scope)
    arguments = [compile_expression(argument, scope) for argument in node.arguments]
    if node.name == "coalesce" and arguments:
        arguments, result_type = values.unify_values(arguments)
        return SqlValue(f"coalesce({', '.join(map(str, arguments))})", result_type)
    if node.name != "keys":
        return call_function(node.name, *arguments)
    properties = call_function("properties", *arguments)
    keys = ", ".join(
        f"CASE WHEN {is_present} THEN {bind_constant(key, scope.sql_parameters)} END"
        for key, (is_present, _) in values.get_entries(properties).items()
    )
    sql = f"list_filter([{keys}]::VARCHAR[], lambda k: k IS NOT NULL)"
    return propagate_null(sql, types.build_list_type(types.STRING), *arguments)


def _compile_iteration(node: syntax.ListIteration, scope: QueryScope) -> SqlValue:
    source = compile_list(node.source, scope)
    item = SqlValue(values.generate_name("item"), source.type.item)
    inner = scope.bind_lambda_variables({node.variable: item})
    if node.kind == "reduce":
        return _compile_reduce(node, source, item, scope)
    test = compile_predicate(node.where, inner) if node.where else None
    if node.kind != "list":
        if not test or node.result:
            raise InvalidDataError(f"Write {node.kind}(x IN list WHERE condition).")
        tests = SqlValue(f"list_transform({source}, lambda {item}: {test})", BOOLEAN)
        return comparisons.quantify_list(node.kind, tests)
    if test:
        source = SqlValue(f"list_filter({source}, lambda {item}: {test})", source.type)
    if not node.result:
        return source
    result = compile_expression(node.result, inner)
    sql = f"list_transform({source}, lambda {item}: {result})"
    return SqlValue(sql, types.build_list_type(result.type))


def _compile_reduce(
    node: syntax.ListIteration, source: SqlValue, item: SqlValue, scope: QueryScope
) -> SqlValue:
    if not (node.accumulator and node.initial and node.result) or node.where:
        raise InvalidDataError("Write reduce(total = 0, x IN list | total + x).")
    initial = compile_expression(node.initial, scope)
    total = SqlValue(values.generate_name("total"), initial.type)
    for _ in range(3):  # widen the accumulator's type until the step preserves it
        inner = scope.bind_lambda_variables({node.variable: item, node.accumulator: total})
        step = compile_expression(node.result, inner)
        (start, step), widened_type = values.unify_values([initial, step])
        if widened_type == total.type:
            sql = f"list_reduce({source}, lambda {total}, {item}: {step}, {start})"
            return SqlValue(sql, total.type)
        total = SqlValue(str(total), widened_type)
    raise build_unsupported_error("a reduce() whose type changes", "use UNWIND and an aggregate")


def _compile_subquery(node: syntax.SubqueryExpression, scope: QueryScope) -> SqlValue:
    if scope.in_lambda:
        raise build_unsupported_error(
            "a pattern or subquery in a list iteration", "use UNWIND, then collect()"
        )
    if node.kind == "PATTERN":
        match = node.query.branches[0].clauses[0]
        assert isinstance(match, syntax.MatchClause)
        names = {element.variable for element in match.paths[0].elements if element.variable}
        if new_names := names - scope.visible_variables.keys():
            raise InvalidDataError(
                f"A pattern predicate cannot declare the variable {min(new_names)}. "
                "Write EXISTS { pattern }."
            )
    inner = scope.compile_subquery(node.query, scope.create_child(scope.visible_variables))
    if node.kind in ("EXISTS", "PATTERN"):
        return SqlValue(f"(EXISTS ({inner.select.format_select()}))", BOOLEAN)
    if node.kind == "COUNT":
        return SqlValue(f"(SELECT count(*) FROM ({inner.select.format_select()}))", types.INTEGER)
    last_clause = node.query.branches[0].clauses[-1]
    if len(inner.variables) != 1 or not isinstance(last_clause, syntax.ProjectionClause):
        raise InvalidDataError("COLLECT { } must end with a RETURN of one column.")
    item = inner.select.add_column(*inner.variables.values())
    order = format_order(
        [key._replace(value=inner.select.add_column(key.value)) for key in inner.order]
    )
    source = f"({inner.select.format_select()}) AS {inner.select.alias}"
    sql = f"coalesce((SELECT list({item}{order}) FROM {source}), [])"
    items = SqlValue(sql, types.build_list_type(item.type))
    return call_function("head", items) if node.kind == "PATH" else items
