"""Prepared queries: the parse, schema check and SQL, cached for repeated queries."""

import pickle
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher.compiler.statement import SqlStatement, compile_query
from hermes_pipelines.query.cypher.expressions import MAX_INTEGER
from hermes_pipelines.query.cypher.tokens import INVALID_CHARACTER_PATTERN
from hermes_pipelines.query.graph import guard, schema_check

MAX_PARAMETER_DEPTH = 20
_MAX_CACHED_PARAMS_BYTES = 10_000


class PreparedQuery:
    def __init__(self, cypher: str, params: dict[str, Any]) -> None:
        self._cypher = cypher
        self.statement = guard.parse_read_only_query(cypher)
        self.params = params

    @cached_property
    def schema_error(self) -> str | None:
        """The reason that the query cannot match our schema, or None if it can."""
        try:
            schema_check.check_against_schema(self._cypher, self.params)
        except InvalidDataError as error:
            return str(error)
        return None

    @cached_property
    def sql_statement(self) -> SqlStatement:
        """The SQL for the embedded graph."""
        if self.schema_error:
            raise InvalidDataError(self.schema_error)
        return compile_query(self.statement.query, self.params)


def prepare_query(cypher: str, params: Mapping[str, Any]) -> PreparedQuery:
    """Prepare `cypher`. Raise InvalidDataError if the guard or a parameter check rejects it."""
    parameter_names = sorted(guard.parse_read_only_query(cypher).parameters)
    for name in parameter_names:
        if name not in params:
            raise InvalidDataError(f"The query needs the parameter ${name}. Give it a value.")
        _validate_parameter(name, params[name], 0)
    used_params = {name: params[name] for name in parameter_names}
    pickled_params = pickle.dumps(
        used_params
    )  # distinguishes 1, 1.0 and true, and dates from strings
    return (
        _prepare_cached_query(cypher, pickled_params)
        if len(pickled_params) < _MAX_CACHED_PARAMS_BYTES
        else PreparedQuery(cypher, used_params)
    )


@lru_cache(maxsize=128)
def _prepare_cached_query(cypher: str, pickled_params: bytes) -> PreparedQuery:
    return PreparedQuery(cypher, pickle.loads(pickled_params))


def _validate_parameter(name: str, value: Any, depth: int) -> None:
    match value:
        case _ if depth > MAX_PARAMETER_DEPTH:
            raise InvalidDataError(
                f"The parameter ${name} is nested over {MAX_PARAMETER_DEPTH} deep."
            )
        case int() if abs(value) > MAX_INTEGER:
            raise InvalidDataError(
                f"The parameter ${name} contains an integer of more than 64 bits."
            )
        case str() if INVALID_CHARACTER_PATTERN.search(value):
            raise InvalidDataError(
                f"The parameter ${name} contains a NUL or an unpaired surrogate."
            )
        case list() | tuple() | dict():
            for item in value.values() if isinstance(value, dict) else value:
                _validate_parameter(name, item, depth + 1)
