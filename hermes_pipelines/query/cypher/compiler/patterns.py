"""Compile the patterns and the WHERE of one MATCH."""

from dataclasses import replace
from functools import partial, reduce

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.cypher.compiler import types, values
from hermes_pipelines.query.cypher.compiler.comparisons import build_membership_test, compare_values
from hermes_pipelines.query.cypher.compiler.entities import (
    format_same_entity,
    scan_nodes,
    scan_relationships,
)
from hermes_pipelines.query.cypher.compiler.expressions import (
    compile_expression,
    compile_predicate,
    get_property,
)
from hermes_pipelines.query.cypher.compiler.paths import (
    PathSegment,
    join_variable_length,
)
from hermes_pipelines.query.cypher.compiler.registry import call_function
from hermes_pipelines.query.cypher.compiler.scope import QueryScope, list_variable_names
from hermes_pipelines.query.cypher.compiler.shortest_paths import join_shortest_paths
from hermes_pipelines.query.cypher.compiler.values import SqlValue, build_unsupported_error
from hermes_pipelines.query.cypher.label_inference import (
    LabelSet,
    infer_pattern_labels,
    list_schema_hops,
)

_ANONYMOUS_PREFIX = "`"
"""No variable of a query can contain a backtick."""


def compile_match(clause: syntax.MatchClause, scope: QueryScope) -> QueryScope:
    if clause.quantified:
        raise build_unsupported_error("a quantified group", "write -[*1..4]->")
    paths = [_name_elements(path) for path in clause.paths]
    compiler = _MatchCompiler(scope, paths)
    for path in paths:
        compiler.join_path(path)
    searches = [path for path in paths if path.shortest]
    search_names = {
        name for path in searches for name in (path.variable, path.elements[1].variable)
    }
    if search_names & list_variable_names(clause.where):
        raise build_unsupported_error(
            "a condition on a shortest path in its own MATCH",
            "filter its relationships as in -[r* WHERE r.is_short]-, or the result in a WITH",
        )
    compiler.add_conditions(paths, clause.where)
    for path in searches:
        compiler.search_path(path)
    scope = compiler.scope
    scope.variables = {n: v for n, v in scope.variables.items() if n[0] != _ANONYMOUS_PREFIX}
    return scope


def _name_elements(path: syntax.PathPattern) -> syntax.PathPattern:
    if path.shortest and len(path.elements) != 3:
        raise InvalidDataError("A shortest path must have exactly one relationship pattern.")
    elements = (
        replace(element, variable=element.variable or values.generate_name(_ANONYMOUS_PREFIX))
        for element in path.elements
    )
    return replace(path, elements=tuple(elements))


class _MatchCompiler:
    def __init__(self, scope: QueryScope, paths: list[syntax.PathPattern]) -> None:
        self.scope = scope
        self._relationships: dict[str, SqlValue] = {}
        for element in (element for path in paths for element in path.elements):
            value = scope.visible_variables.get(str(element.variable))
            if element.variable in (path.variable for path in paths):
                raise InvalidDataError(f"The variable {element.variable} is already declared.")
            kind = "relationship" if element.direction else "node"
            if value and (element.hops or value.type.kind not in (kind, "null")):
                raise InvalidDataError(
                    f"The variable {element.variable} is already declared, as a {value.type.kind}."
                )
        bound_labels = {
            n: v.type.labels for n, v in scope.visible_variables.items() if v.type.labels
        }
        self._labels = {
            str(element.variable): labels
            for element, labels in infer_pattern_labels(paths, bound_labels)
        }

    def join_path(self, path: syntax.PathPattern) -> None:
        elements, segments = path.elements, []
        if path.shortest or len(elements) == 1:
            for node in elements[::2]:
                self._scan_node(node)
            if path.shortest:
                return
        for index in range(1, len(elements), 2):
            left, element, right = elements[index - 1 : index + 2]
            segments.append(self._join_hop(left, element, right, bool(path.variable)))
        if path.variable:
            self._declare_path(path, list(filter(None, segments)))

    def add_conditions(
        self, paths: list[syntax.PathPattern], where: syntax.ExpressionNode | None
    ) -> None:
        conditions = self.scope.select.conditions
        for path in paths:
            for element in path.elements[:: 2 if path.shortest else 1]:
                if not element.hops:
                    value = self.scope.visible_variables[str(element.variable)]
                    conditions += self._build_conditions(element, value)
        if where:
            conditions.append(str(compile_predicate(where, self.scope)))

    def search_path(self, path: syntax.PathPattern) -> None:
        element = path.elements[1]
        hops = list_schema_hops(element, self._labels[str(element.variable)])
        self.scope, segment = join_shortest_paths(
            self.scope, path, hops, partial(self._build_conditions, element)
        )
        relationships = segment.relationships
        self.scope.declare_variable(
            str(element.variable),
            relationships if element.hops else call_function("head", relationships),
        )
        if path.variable:
            self._declare_path(path, [segment])

    def _get_bound_value(self, element: syntax.PatternElement) -> SqlValue | None:
        name = str(element.variable)
        value = self.scope.visible_variables.get(name)
        if value and value.type == types.NULL:
            value = values.coerce_value(value, types.build_entity_type(self._labels[name]))
            self.scope.variables[name] = value
        return value

    def _scan_node(self, element: syntax.PatternElement) -> None:
        labels = self._labels[str(element.variable)]
        if node := self._get_bound_value(element):
            names = "', '".join(sorted(labels))
            condition = f"NOT {node.null_test} AND {node.get_field('_label')} IN ('{names}')"
            self.scope.select.conditions.append(condition)
        else:
            table, node = scan_nodes(labels, self.scope.select)
            self.scope.select.add_join(table)
            self._bind_element(element, node)

    def _bind_element(self, element: syntax.PatternElement, value: SqlValue) -> None:
        if bound_value := self._get_bound_value(element):
            self.scope.select.conditions.append(format_same_entity(bound_value, value))
        else:
            self.scope.variables[str(element.variable)] = value

    def _join_hop(
        self,
        left: syntax.PatternElement,
        element: syntax.PatternElement,
        right: syntax.PatternElement,
        is_named_path: bool,
    ) -> PathSegment | None:
        select, segment = self.scope.select, None
        left_labels, labels, right_labels = (
            self._labels[str(part.variable)] for part in (left, element, right)
        )
        hops = list_schema_hops(element, labels)
        relationship: SqlValue
        if element.hops:
            # The routes are correlated with a bound end, so that its filters restrict them.
            if not (self._get_bound_value(left) or self._get_bound_value(right)):
                self._scan_node(right if right.properties and not left.properties else left)
            ends: list[tuple[LabelSet, SqlValue | None]] = [
                (left_labels, self._get_bound_value(left)),
                (right_labels, self._get_bound_value(right)),
            ]
            start, segment, end = join_variable_length(
                select, element, hops, ends, partial(self._build_conditions, element), is_named_path
            )
            relationship = segment.relationships
        else:
            # A relationship's ends always exist, so their tables are joined only for properties.
            hops = [hop for hop in hops if hop.start in left_labels and hop.end in right_labels]
            table, start, relationship, end = scan_relationships(hops, select)
            select.add_join(table)
        self._require_unique(str(element.variable), relationship)
        for part, value in ((left, start), (element, relationship), (right, end)):
            self._bind_element(part, value)
        if is_named_path and not segment:
            return PathSegment(values.build_list([relationship]), values.build_list([end]))
        return segment

    def _require_unique(self, name: str, value: SqlValue) -> None:
        """Match each relationship at most once in the clause."""
        if name in self._relationships:
            raise InvalidDataError(f"The relationship {name} cannot occur twice in one MATCH.")
        for other_name, other in self._relationships.items():
            if self._labels[name] & self._labels[other_name]:
                self.scope.select.conditions.append(f"NOT {_format_overlap(value, other)}")
        self._relationships[name] = value

    def _build_conditions(self, element: syntax.PatternElement, value: SqlValue) -> list[str]:
        properties = element.properties or syntax.MapLiteral((), ())
        conditions = [
            compare_values("=", get_property(key, value), compile_expression(node, self.scope))
            for key, node in zip(properties.keys, properties.values, strict=True)
        ]
        if element.where:
            variables = self.scope.variables | {str(element.variable): value}
            conditions.append(
                compile_predicate(element.where, replace(self.scope, variables=variables))
            )
        return list(map(str, conditions))

    def _declare_path(self, path: syntax.PathPattern, segments: list[PathSegment]) -> None:
        start = self.scope.visible_variables[str(path.elements[0].variable)]
        concatenate = partial(call_function, "+")
        fields = {
            "nodes": reduce(concatenate, (s.nodes for s in segments), values.build_list([start])),
            "relationships": reduce(
                concatenate, [s.relationships for s in segments] or [values.build_list([])]
            ),
        }
        path_type = types.CypherType("path", tuple((n, v.type) for n, v in fields.items()))
        self.scope.declare_variable(str(path.variable), values.build_struct(fields, path_type))


def _format_overlap(left: SqlValue, right: SqlValue) -> str:
    """Return SQL that is true if two relationships, or lists of them, have one in common."""
    if left.type.kind == "list":
        tests = values.transform_list(
            left, lambda item: SqlValue(_format_overlap(item, right), types.BOOLEAN)
        )
        return f"list_contains({tests}, true)"
    if right.type.kind == "list":
        return str(build_membership_test(left, right))
    return format_same_entity(left, right)
