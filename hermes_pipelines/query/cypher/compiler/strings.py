"""The operators and functions of strings."""

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher.compiler.registry import (
    call_function,
    register,
    register_template,
)
from hermes_pipelines.query.cypher.compiler.types import (
    AMOUNT,
    BOOLEAN,
    FLOAT,
    INTEGER,
    STRING,
    build_list_type,
)
from hermes_pipelines.query.cypher.compiler.values import (
    SqlValue,
    build_unsupported_error,
    fail_if,
)

REGEX_ERROR = build_unsupported_error(
    "this regular expression",
    "use one without look-arounds, back-references, && or (?i) on letters outside ASCII, "
    "or write toLower(x) CONTAINS 'text'",
)
_UNMIXED = "string|number|boolean|date|list|map"
_WHITESPACE = r"[\t-\r\x1c-\x20\x{{1680}}\x{{2000}}-\x{{2006}}\x{{2008}}-\x{{200a}}\x{{3000}}]+"

for _names, _template in {
    "STARTS WITH": "starts_with({}, {})",
    "ENDS WITH": "ends_with({}, {})",
    "CONTAINS": "contains({}, {})",
}.items():
    register_template(_names, "string string", _template, BOOLEAN)
    register_template(_names, f"{_UNMIXED} {_UNMIXED}", "NULL::BOOLEAN", BOOLEAN)
for _names, _template in {
    "tolower, lower": "lower({})",
    "toupper, upper": "upper(replace({}, 'ß', 'SS'))",
    "trim, btrim": f"regexp_replace({{}}, '^{_WHITESPACE}|{_WHITESPACE}$', '', 'g')",
    "ltrim": f"regexp_replace({{}}, '^{_WHITESPACE}', '')",
    "rtrim": f"regexp_replace({{}}, '{_WHITESPACE}$', '')",
    "reverse": "reverse({})",
}.items():
    register_template(_names, "string", _template, STRING)
register_template("trim, btrim", "string string", "trim({}, {})", STRING)
register_template("ltrim", "string string", "ltrim({}, {})", STRING)
register_template("rtrim", "string string", "rtrim({}, {})", STRING)
register_template("+, ||", "string string", "({} || {})", STRING)
register_template("size, char_length, character_length", "string", "length({})", INTEGER)
register_template("isempty", "string", "({} = '')", BOOLEAN)
register_template(
    "split",
    "string string",
    "(CASE WHEN {1} IS NOT NULL THEN string_split({0}, {1}) END)",
    build_list_type(STRING),
)
register_template("tostring, tostringornull", "string|integer|boolean|date", "{}::VARCHAR", STRING)
register_template("toboolean, tobooleanornull", "boolean|integer", "{}::BOOLEAN", BOOLEAN)
register_template(
    "toboolean, tobooleanornull",
    "string",
    "(CASE lower(trim({})) WHEN 'true' THEN true WHEN 'false' THEN false END)",
    BOOLEAN,
)


@register("+", "string", "number|boolean")
@register("+", "number|boolean", "string")
def _concatenate_as_text(left: SqlValue, right: SqlValue) -> SqlValue:
    return call_function("+", call_function("tostring", left), call_function("tostring", right))


@register("=~", "string", "string")
def _match_regex(text: SqlValue, pattern: SqlValue) -> SqlValue:
    # RE2 accepts these constructs, but not with Java's meaning.
    differs = rf"regexp_matches({pattern}, '&&|\[:|\(\?i.*[^\x00-\x7f]')"
    result = SqlValue(f"regexp_full_match({text}, {pattern})", BOOLEAN)
    return fail_if(differs, REGEX_ERROR, result)


@register("tostring, tostringornull", "number")
def _format_float(x: SqlValue) -> SqlValue:
    """Format `x` as Java does, with an exponent below 0.001 and from ten million."""
    digits = "trim(replace(split_part(t, 'e', 1), '.', ''), '-0')"
    exponent = (
        "CASE WHEN contains(t, 'e') THEN split_part(t, 'e', 2)::INTEGER "
        "WHEN abs(t::DOUBLE) < 1 THEN -4 ELSE strpos(ltrim(t, '-'), '.') - 2 END"
    )
    body = (
        "CASE WHEN contains(t, 'nan') THEN 'NaN' "
        "WHEN contains(t, 'inf') THEN replace(t, 'inf', 'Infinity') "
        "WHEN t::DOUBLE = 0 OR (abs(t::DOUBLE) >= 1e-3 AND abs(t::DOUBLE) < 1e7) THEN t "
        f"ELSE if(t[1] = '-', '-', '') || {digits}[1] || '.' || "
        f"coalesce(nullif({digits}[2:], ''), '0') || 'E' || ({exponent}) END"
    )
    result = SqlValue(f"list_transform([{x}::VARCHAR], lambda t: {body})[1]", STRING)
    if x.type == FLOAT:
        return result
    error = build_unsupported_error(
        "toString() of a number that may be an integer or a float",
        "write toString(toFloat(x)) or toString(toInteger(x))",
    )
    return fail_if(f"{x} = 0" if x.type == AMOUNT else f"{x} % 1 = 0", error, result)


@register("replace", "string", "string", "string")
def _replace_text(text: SqlValue, old: SqlValue, new: SqlValue) -> SqlValue:
    error = build_unsupported_error("replace() of an empty string", "give the text to replace")
    return fail_if(f"{old} = ''", error, SqlValue(f"replace({text}, {old}, {new})", STRING))


@register("substring", "string", "integer", "integer")
def _get_substring(text: SqlValue, start: SqlValue, length: SqlValue | None = None) -> SqlValue:
    suffix = _require_nonnegative(start, f"substring({text}, {start} + 1)")
    return _get_prefix(suffix, length) if length else suffix


@register("left", "string", "integer")
def _get_prefix(text: SqlValue, length: SqlValue) -> SqlValue:
    return _require_nonnegative(length, f"left({text}, {length})")


@register("right", "string", "integer")
def _get_suffix(text: SqlValue, length: SqlValue) -> SqlValue:
    return _require_nonnegative(length, f"right({text}, {length})")


def _require_nonnegative(number: SqlValue, sql: str) -> SqlValue:
    error = InvalidDataError("A position or length in a string cannot be negative.")
    return fail_if(f"{number} < 0", error, SqlValue(sql, STRING))
