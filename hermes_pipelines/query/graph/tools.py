"""Predefined graph queries that list the current exposure to a country or a currency."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from hermes_pipelines.errors import InvalidDataError

TOOLS = {"country_paths": ("country", 2, "JP"), "currency_paths": ("currency", 3, "EUR")}
"""By tool name: the parameter name, the length of its ISO code, and an example."""

_FUND_COLUMNS = "fund.id AS fund_id, fund.name AS fund, filing.period_end_date AS as_of"
_ISSUER_COLUMNS = "issuer.id AS issuer_id, issuer.name AS issuer"
_SECURITY_COLUMNS = "security.id AS security_id, security.title AS security"
_TOTAL_COLUMNS = "count(*) AS positions, sum(holds.value_usd) AS value_usd"
_FUND_COUNT_COLUMN = "count(DISTINCT filing) AS funds"  # a fund has one current filing
_TOP_ROWS = "ORDER BY value_usd DESC, {} LIMIT $rows"
_MATCH_FUND = "MATCH (fund:Fund)-[:FILED]->(filing)"
_MATCH_ISSUER = "OPTIONAL MATCH (security)-[:ISSUED_BY]->(issuer:Issuer)"
_GRAINS = {
    "path": (
        f"WITH filing, security, {_TOTAL_COLUMNS} {_TOP_ROWS.format('filing, security')}\n"
        f"{_MATCH_FUND} {_MATCH_ISSUER}",
        f"{_ISSUER_COLUMNS}, {_SECURITY_COLUMNS}, {_FUND_COLUMNS}",
        "filing.id, security_id",
    ),
    "fund": (
        f"WITH filing, count(DISTINCT security) AS securities, {_TOTAL_COLUMNS} {_MATCH_FUND}",
        f"{_FUND_COLUMNS}, securities",
        "fund_id",
    ),
    "issuer": (
        f"{_MATCH_ISSUER} WITH issuer, {_FUND_COUNT_COLUMN}, {_TOTAL_COLUMNS}",
        f"{_ISSUER_COLUMNS}, funds",
        "issuer_id",
    ),
    "security": (
        f"WITH security, {_FUND_COUNT_COLUMN}, {_TOTAL_COLUMNS} "
        f"{_TOP_ROWS.format('security')}\n{_MATCH_ISSUER}",
        f"{_ISSUER_COLUMNS}, {_SECURITY_COLUMNS}, funds",
        "security_id",
    ),
}
"""By grain: the grouping clause, the result columns, and the sort tie-breakers.

Properties are joined last, because millions of rows with text are slow to group and sort. So
the nodes' internal order, not their `id`, selects among rows that are tied at the row limit.
"""


def build_tool_query(
    tool: str, params: Mapping[str, Any] | None, row_limit: int
) -> tuple[str, dict[str, Any]]:
    """Return the tool's Cypher and normalized parameters, identical for equivalent requests.

    The query returns up to `row_limit` + 1 rows, so that truncation can be detected.
    """
    if tool not in TOOLS:
        from hermes_pipelines.analytics.tools.framework.catalog import discover_tools

        raise InvalidDataError(
            f"There is no tool {tool!r}. The tools are {' and '.join(TOOLS)} on the graph, and "
            f"these on the lake: {', '.join(discover_tools())}."
        )
    code_params = dict(params or {})
    grain = str(code_params.pop("by", "path")).lower()
    if grain not in _GRAINS:
        raise InvalidDataError(f"`by` must be one of {', '.join(_GRAINS)}, not {grain!r}.")
    parameters = {"code": _parse_iso_code(tool, code_params), "rows": row_limit + 1}
    if (tool, grain) == ("currency_paths", "fund"):
        # Stripped, as a hot query's registered Cypher is, so that both have one cache key.
        cypher = files(__package__).joinpath("currency_exposure.cypher").read_text().strip()
        return cypher, parameters
    grouping, columns, tie_breakers = _GRAINS[grain]
    match_clause = files(__package__).joinpath(f"{tool}.cypher").read_text()
    cypher = (
        f"{match_clause}{grouping}\n"
        f"RETURN $code AS {TOOLS[tool][0]}, {columns}, positions, value_usd\n"
        f"ORDER BY value_usd DESC, {tie_breakers} LIMIT $rows"
    )
    return cypher, parameters


def _parse_iso_code(tool: str, code_params: dict[str, Any]) -> str:
    parameter_name, code_length, example = TOOLS[tool]
    usage = (
        f"{tool} takes one ISO code of {code_length} letters, "
        f'as in {{"{parameter_name}": "{example}"}}'
    )
    unknown_names = code_params.keys() - {parameter_name, f"{parameter_name}_code", "code"}
    if unknown_names:
        raise InvalidDataError(f"{usage}, and no {min(unknown_names)!r}.")
    codes = {str(value).strip().upper() for value in code_params.values() if value is not None}
    code = codes.pop() if len(codes) == 1 else ""
    if not (len(code) == code_length and code.isascii() and code.isalpha()):
        raise InvalidDataError(f"{usage}.")
    return code
