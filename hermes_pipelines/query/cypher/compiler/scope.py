"""The state of compilation between two clauses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import syntax
from hermes_pipelines.query.cypher.compiler.entities import export_value
from hermes_pipelines.query.cypher.compiler.select import OrderKey, SelectBuilder
from hermes_pipelines.query.cypher.compiler.values import SqlValue


@dataclass
class QueryScope:
    params: Mapping[str, Any]
    sql_parameters: dict[str, Any]
    compile_subquery: Callable[[syntax.CypherQuery, "QueryScope"], "QueryScope"]
    select: SelectBuilder = field(default_factory=SelectBuilder)
    variables: dict[str, SqlValue] = field(default_factory=dict)
    outer_variables: dict[str, SqlValue] = field(default_factory=dict)
    """The variables of the enclosing query, which WITH does not drop."""
    order: list[OrderKey] = field(default_factory=list)
    """The order of the rows. SQL does not preserve it, so it is carried as columns."""
    computed: dict[syntax.ExpressionNode, SqlValue] = field(default_factory=dict)
    """The grouping keys and aggregates that a projection has already computed."""
    in_lambda: bool = False

    @property
    def visible_variables(self) -> dict[str, SqlValue]:
        return self.outer_variables | self.variables

    def declare_variable(self, name: str, value: SqlValue) -> None:
        if name in self.visible_variables:
            raise InvalidDataError(f"The variable {name} is already declared. Use another name.")
        self.variables[name] = value

    def create_child(self, outer_variables: dict[str, SqlValue]) -> "QueryScope":
        return QueryScope(
            self.params, self.sql_parameters, self.compile_subquery, outer_variables=outer_variables
        )

    def bind_lambda_variables(self, variables: dict[str, SqlValue]) -> "QueryScope":
        computed = {
            node: value
            for node, value in self.computed.items()
            if not list_variable_names(node) & variables.keys()
        }
        return replace(
            self, variables=self.variables | variables, computed=computed, in_lambda=True
        )

    def export_columns(self, outer: SelectBuilder) -> "QueryScope":
        """Select the variables and the order, and return the scope in which `outer` reads them."""
        return replace(
            self,
            select=outer,
            variables={n: export_value(v, self.select, outer) for n, v in self.variables.items()},
            order=[OrderKey(self.select.add_column(v), desc) for v, desc in self.order],
            computed={},
        )

    def nest_query(self, suffix: str = "") -> "QueryScope":
        """End the current SELECT with `suffix`, and return the scope of one that reads it."""
        outer = self.export_columns(SelectBuilder())
        outer.select.add_join(f"({self.select.format_select(suffix)}) AS {self.select.alias}")
        return outer


def list_variable_names(*nodes: syntax.SyntaxNode | None) -> set[str]:
    """Return the names of the variables that `nodes` mention, in expressions or patterns."""
    return {
        child.name if isinstance(child, syntax.VariableReference) else child.variable or ""
        for node in filter(None, nodes)
        for child in node.iter_nodes()
        if isinstance(child, syntax.VariableReference | syntax.PatternElement | syntax.PathPattern)
    } - {""}
