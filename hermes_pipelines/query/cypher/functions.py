"""The function allow-list: Neo4j's built-ins, except those that read outside the graph."""
# ruff: noqa: SIM905

from hermes_pipelines.query.cypher.syntax import FunctionCall, MapLiteral

AGGREGATE_FUNCTIONS = frozenset(
    "avg collect count max min percentilecont percentiledisc stdev stdevp sum".split()
)

_CLOCK_FUNCTIONS = frozenset("date datetime localdatetime localtime time timestamp".split())

_SCALAR_FUNCTIONS = frozenset(
    """
    abs acos asin atan atan2 ceil cos cot degrees e exp floor haversin isnan log log10 pi radians
    rand round sign sin sqrt tan
    btrim char_length character_length left lower ltrim normalize replace reverse right rtrim split
    substring tolower toupper trim upper
    coalesce exists head isempty keys last nullif range size tail valuetype
    elementid endnode id labels length nodes properties relationships startnode type
    toboolean tobooleanlist tobooleanornull tofloat tofloatlist tofloatornull tointeger
    tointegerlist tointegerornull tostring tostringlist tostringornull
    date.truncate datetime.truncate localdatetime.truncate localtime.truncate time.truncate
    datetime.fromepoch datetime.fromepochmillis
    duration duration.between duration.indays duration.inmonths duration.inseconds
    point point.distance point.withinbbox vector.similarity.cosine vector.similarity.euclidean
    """.split()
)

ALLOWED_FUNCTIONS = AGGREGATE_FUNCTIONS | _CLOCK_FUNCTIONS | _SCALAR_FUNCTIONS


def is_nondeterministic(call: FunctionCall) -> bool:
    """Return whether `call` can return different values on the same graph."""
    namespace, _, method = call.name.partition(".")
    if namespace not in _CLOCK_FUNCTIONS or method not in ("", "truncate"):
        return call.name == "rand"
    time_arguments = call.arguments[bool(method) :]
    return not time_arguments or (
        isinstance(time_arguments[0], MapLiteral) and time_arguments[0].keys == ("timezone",)
    )
