"""Reject a query that cannot match our schema, for which an engine would return no rows."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.cypher.expressions import COMPARISON_OPERATORS
from hermes_pipelines.query.cypher.label_inference import (
    ALL_LABELS,
    LabelSet,
    evaluate_label_expression,
    find_property_columns,
    infer_pattern_labels,
)
from hermes_pipelines.query.cypher.syntax import (
    ExpressionNode,
    PropertyAccess,
    SyntaxNode,
    VariableReference,
)
from hermes_pipelines.query.graph import guard

LabelScope = dict[str, LabelSet]
"""The possible labels or types of each variable that is bound to a node or relationship."""

_PYTHON_TYPES = {"text": str, "date": date, "flag": bool}
_TYPE_HINTS = {
    str: "text, in quotes",
    date: "a date, as in date('2025-12-31') or date($day)",
    bool: "true or false",
    float: "a number, without quotes",
}


def check_against_schema(cypher: str, params: Mapping[str, Any] | None = None) -> None:
    """Check `cypher` against the schema of the graphs that we write.

    Raises InvalidDataError for an unknown label, type or property, a reversed relationship, or a
    property compared with a value of another type.
    """
    _SchemaChecker(params or {}).visit_node(guard.parse_read_only_query(cypher).query, {})


class _SchemaChecker:
    def __init__(self, params: Mapping[str, Any]) -> None:
        self._params = params

    def visit_node(self, node: SyntaxNode | None, scope: LabelScope) -> None:
        match node:
            case None:
                return
            case syntax.UnionBranch():
                for clause in node.clauses:
                    scope = self._check_clause(clause, scope)
                return
            case syntax.ListIteration():
                self.visit_node(node.source, scope)
                self.visit_node(node.initial, scope)
                inner_scope = _exclude_variables(scope, node.variable, node.accumulator)
                self.visit_node(node.where, inner_scope)
                self.visit_node(node.result, inner_scope)
                return
            case PropertyAccess(VariableReference(name)) if name in scope:
                find_property_columns(scope[name], node.name)
            case syntax.LabelPredicate():
                evaluate_label_expression(node.labels, ALL_LABELS)
            case syntax.OperatorExpression(operator, (left, right)) if operator in (
                *COMPARISON_OPERATORS,
                "IN",
            ):
                self._check_comparison(left, right, scope)
                self._check_comparison(right, left, scope)
        for child in node.iter_children():
            self.visit_node(child, scope)

    def _check_clause(self, clause: SyntaxNode, scope: LabelScope) -> LabelScope:
        match clause:
            case syntax.MatchClause():
                return self._check_match(clause, scope)
            case syntax.ProjectionClause():
                return self._check_projection(clause, scope)
        self.visit_node(clause, scope)
        return (
            _exclude_variables(scope, clause.variable)
            if isinstance(clause, syntax.UnwindClause)
            else scope
        )

    def _check_match(self, clause: syntax.MatchClause, outer_scope: LabelScope) -> LabelScope:
        inferred = infer_pattern_labels(clause.paths, outer_scope)
        bound_elements = [
            (element, labels)
            for element, labels in inferred
            if element.variable and not element.hops
        ]
        scope = outer_scope | {str(element.variable): labels for element, labels in bound_elements}
        for element, labels in inferred:
            if properties := element.properties:
                for key, value in zip(properties.keys, properties.values, strict=True):
                    self._check_comparison(
                        PropertyAccess(VariableReference(""), key), value, {"": labels}
                    )
        for child in clause.iter_children():
            self.visit_node(child, scope)
        return scope | outer_scope if clause.optional else scope

    def _check_projection(self, clause: syntax.ProjectionClause, scope: LabelScope) -> LabelScope:
        for item in clause.items:
            self.visit_node(item, scope)
        projected_scope = {
            item.name: scope[item.value.name]
            for item in clause.items
            if isinstance(item.value, VariableReference) and item.value.name in scope
        }
        combined_scope = (
            _exclude_variables(scope, *(item.name for item in clause.items)) | projected_scope
        )
        for node in (*clause.order, clause.where):
            self.visit_node(node, combined_scope)
        return combined_scope if clause.star else projected_scope

    def _check_comparison(
        self, subject: ExpressionNode, other: ExpressionNode, scope: LabelScope
    ) -> None:
        match subject:
            case PropertyAccess(VariableReference(name), key) if name in scope:
                expected_types = {
                    _PYTHON_TYPES.get(column.kind, float)
                    for column in find_property_columns(scope[name], key)
                }
                for value in self._iter_constants(other):
                    actual_type = float if type(value) is int else type(value)
                    if value is not None and actual_type not in expected_types:
                        raise InvalidDataError(
                            f"{key} can never match {str(value)[:40]!r}, which is of another "
                            f"type. Compare it with {_TYPE_HINTS[expected_types.pop()]}."
                        )

    def _iter_constants(self, value: ExpressionNode) -> Iterable[Any]:
        match value:
            case syntax.LiteralValue():
                yield value.value
            case syntax.ListLiteral():
                for item in value.items:
                    yield from self._iter_constants(item)
            case syntax.ParameterReference():
                parameter_value = self._params.get(value.name)
                yield from (
                    parameter_value
                    if isinstance(parameter_value, list | tuple)
                    else [parameter_value]
                )


def _exclude_variables(scope: LabelScope, *names: str | None) -> LabelScope:
    return {name: labels for name, labels in scope.items() if name not in names}
