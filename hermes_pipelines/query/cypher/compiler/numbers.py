"""Arithmetic, and the functions of numbers."""

from functools import partial

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher.compiler.registry import register, register_template
from hermes_pipelines.query.cypher.compiler.types import AMOUNT, BOOLEAN, FLOAT, INTEGER, NUMBER
from hermes_pipelines.query.cypher.compiler.values import (
    SqlValue,
    build_unsupported_error,
    coerce_value,
    fail_if,
    propagate_null,
)

_DECIMAL_PATTERN = "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?"
_PARSE_FLOAT = (
    f"CASE WHEN regexp_full_match(trim({{0}}), '{_DECIMAL_PATTERN}') "
    "THEN TRY_CAST({0} AS DOUBLE) END"
)
_DIVISION_ERROR = InvalidDataError("Divide by zero.")


def _apply_arithmetic(operator: str, left: SqlValue, right: SqlValue) -> SqlValue:
    operand_types = {left.type, right.type}
    if operand_types == {INTEGER}:
        result = SqlValue(f"({left} {operator.replace('/', '//')} {right})", INTEGER)
        if operator in "/%" and not right.constant:
            return fail_if(f"{right} = 0 AND NOT {left.null_test}", _DIVISION_ERROR, result)
        return result
    sql = f"({coerce_value(left, FLOAT)} {operator} {coerce_value(right, FLOAT)})"
    if FLOAT in operand_types:
        return SqlValue(sql, FLOAT)
    if operand_types == {AMOUNT} or (AMOUNT in operand_types and operator in "*/%"):
        return SqlValue(sql, AMOUNT)
    if operator != "/":
        return SqlValue(sql, NUMBER)
    error = build_unsupported_error(
        "a division of a value that is an integer in some rows and a float in others",
        "specify the division, as toFloat(a) / b or toInteger(a) / b",
    )
    is_ambiguous = f"{left} % 1 = 0 AND {right} % 1 = 0 AND {sql} % 1 <> 0"
    return fail_if(is_ambiguous, error, SqlValue(sql, NUMBER))


for _operator in "+-*/%":
    register(_operator, "number", "number")(partial(_apply_arithmetic, _operator))
for _name in ("sqrt", "exp", "ceil", "floor", "log10", "degrees", "radians"):
    register_template(_name, "number", _name + "({}::DOUBLE)", FLOAT)
for _name in ("sin", "cos", "tan", "cot", "asin", "acos", "atan"):
    register_template(_name, "number", _name + "({}::DOUBLE)", FLOAT)
register("+", "number")(lambda x: x)
register("-", "number")(lambda x: SqlValue(f"(- {x})", x.type))
register("abs", "number")(lambda x: SqlValue(f"abs({x})", x.type))
register_template("^", "number number", "pow({}::DOUBLE, {}::DOUBLE)", FLOAT)
register_template("atan2", "number number", "atan2({}, {})", FLOAT)
register_template("log", "number", "ln({}::DOUBLE)", FLOAT)
register_template("e", "", "exp(1)", FLOAT)
register_template("pi", "", "pi()", FLOAT)
register_template("sign", "number", "sign({})::BIGINT", INTEGER)
register_template("isnan", "number", "isnan({}::DOUBLE)", BOOLEAN)
register_template("tofloat, tofloatornull", "number", "{}::DOUBLE", FLOAT)
register_template("tofloat, tofloatornull", "string", f"({_PARSE_FLOAT})", FLOAT)
register_template("tointeger, tointegerornull", "integer|boolean", "{}::BIGINT", INTEGER)
register_template("tointeger, tointegerornull", "number", "trunc({})::BIGINT", INTEGER)
register_template(  # a float would lose digits of a long integer
    "tointeger, tointegerornull",
    "string",
    "(CASE WHEN regexp_full_match({0}, '[-+]?[0-9]+') THEN {0}::BIGINT "
    f"ELSE trunc({_PARSE_FLOAT})::BIGINT END)",
    INTEGER,
)


@register("round", "number", "integer", "string")
def _round_number(
    number: SqlValue, precision: SqlValue | None = None, mode: SqlValue | None = None
) -> SqlValue:
    x = coerce_value(number, FLOAT)
    integral = SqlValue(f"floor({x} + 0.5)", FLOAT)  # a tie rounds up, even below zero
    if not precision:
        return integral
    error = build_unsupported_error(
        "this rounding", "use round(x, 2), floor(x * 100) / 100 or ceil(x * 100) / 100"
    )
    if mode and mode.constant != "HALF_UP":
        raise error
    # Neo4j rounds the printed decimal, so 1.005 is a tie. Scaling the tie down gives that same
    # float, whereas scaling 1.005 up gives 100.4999. One of the two factors is 1.
    factor, divisor = (f"pow(10, greatest({sign} {precision}, 0))" for sign in "+-")
    up, down = f"* {factor} / {divisor}", f"/ {factor} * {divisor}"
    lower = f"floor(abs({x}) {up})"
    rounded = f"sign({x}) * ({lower} + (abs({x}) >= ({lower} + 0.5) {down})::INTEGER) {down} + 0"
    sql = (
        f"CASE WHEN {precision} = 0 AND {not mode} THEN {integral} "
        f"WHEN {lower} < {2**52} THEN {rounded} ELSE {x} END"
    )
    return fail_if(f"abs({precision}) > 15", error, propagate_null(f"({sql})", FLOAT, precision))
