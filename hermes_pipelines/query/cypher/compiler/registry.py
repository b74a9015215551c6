"""The overloads of the functions and operators, selected by their argument types."""

from collections import defaultdict
from collections.abc import Callable
from inspect import signature
from typing import TypeVar

from hermes_pipelines.query.cypher.compiler import types
from hermes_pipelines.query.cypher.compiler.values import (
    NULL_VALUE,
    SqlValue,
    build_unsupported_error,
    dispatch_on_type,
)

Implementation = Callable[..., SqlValue]
F = TypeVar("F", bound=Implementation)

_OVERLOADS: dict[str, list[tuple[tuple[str, ...], int, Implementation]]] = defaultdict(list)
_REWRITES = {
    "id": "use the key property, such as n.id",
    "elementid": "use the key property, such as n.id",
    "exists": "write x IS NOT NULL",
    "rand": "bind it first, as in WITH *, rand() AS draw",
    "-": "subtract numbers, or use duration.inDays(a, b).days for dates",
    **dict.fromkeys(("datetime", "localdatetime", "time", "localtime", "timestamp"), "use date()"),
}


def register(names: str, *parameter_kinds: str) -> Callable[[F], F]:
    """Register an overload for the comma-separated `names`. A null argument gives null.

    Each of `parameter_kinds` is `any`, or kinds or categories separated by `|`.
    """

    def add_overload(implementation: F) -> F:
        parameters = signature(implementation).parameters.values()
        optional_count = sum(parameter.default is None for parameter in parameters)
        for name in names.split(", "):
            overload = parameter_kinds, len(parameter_kinds) - optional_count, implementation
            _OVERLOADS[name].append(overload)
        return implementation

    return add_overload


def register_template(names: str, kinds: str, template: str, result: types.CypherType) -> None:
    """Register an overload whose SQL is `template`, for the space-separated parameter `kinds`."""
    register(names, *kinds.split())(lambda *values: SqlValue(template.format(*values), result))


def call_function(name: str, *arguments: SqlValue) -> SqlValue:
    for parameter_kinds, required_count, implementation in _OVERLOADS.get(name, ()):
        if required_count <= len(arguments) <= len(parameter_kinds) and all(
            value.type == types.NULL
            or {"any", value.type.kind, value.type.category} & set(kinds.split("|"))
            for value, kinds in zip(arguments, parameter_kinds, strict=False)
        ):
            has_null = any(
                value.type == types.NULL and "null" not in kinds
                for value, kinds in zip(arguments, parameter_kinds, strict=False)
            )
            return NULL_VALUE if has_null else implementation(*arguments)
    if any(value.type.kind == "mixed" for value in arguments):
        return dispatch_on_type(lambda *values: call_function(name, *values), *arguments)
    raise build_unsupported_error(
        f"{name} of ({', '.join(value.type.kind for value in arguments)})",
        _REWRITES.get(name, "use the functions in docs/cypher.md, with arguments of their types"),
    )
