"""The compiler's entry point."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from hermes_pipelines.query.cypher.compiler.clauses import compile_union
from hermes_pipelines.query.cypher.compiler.encoding import decode_value
from hermes_pipelines.query.cypher.compiler.scope import QueryScope
from hermes_pipelines.query.cypher.compiler.select import format_order
from hermes_pipelines.query.cypher.compiler.types import CypherType
from hermes_pipelines.query.cypher.syntax import CypherQuery


class SqlStatement(NamedTuple):
    sql: str
    parameters: dict[str, Any]
    columns: dict[str, CypherType]

    def decode_record(self, record: Sequence[Any]) -> list[Any]:
        return list(map(decode_value, record, self.columns.values()))


def compile_query(query: CypherQuery, params: Mapping[str, Any]) -> SqlStatement:
    """Compile `query`. Raise InvalidDataError if it is invalid or has no equivalent in SQL."""
    scope = compile_union(query, QueryScope(params, {}, compile_union))
    sql = scope.select.format_columns(scope.variables.values()) + format_order(scope.order)
    return SqlStatement(
        sql,
        {name: scope.sql_parameters[name] for name in re.findall(r"\$(parameter\d+)", sql)},
        {name: value.type for name, value in scope.variables.items()},
    )
