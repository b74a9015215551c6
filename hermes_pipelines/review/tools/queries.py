"""Run the Maker's Cypher and lake tools through the query agent, with its validation and limits."""

import re
from typing import Any, Protocol

import msgspec

from hermes_pipelines.errors import InvalidDataError, ServiceDown
from hermes_pipelines.query.contract import QueryResult
from hermes_pipelines.review.facts import quotes
from hermes_pipelines.review.facts.registry import CitableFact
from hermes_pipelines.stores.graph.schema import ELEMENTS, RELATIONSHIPS

_CONTEXT_FACTS = (
    *("fund_name", "as_of", "other_fund_name", "other_as_of"),
    *("security_id", "title", "oldest_as_of", "newest_as_of"),
)
_CLAUSE = r"\b(?:MATCH|WHERE|ORDER|LIMIT|SKIP|RETURN|WITH|UNWIND)\b"
_PROJECTION = re.compile(
    rf"\b(?:RETURN|UNWIND|(?<!STARTS )(?<!ENDS )WITH)\b((?:(?!{_CLAUSE}).)*)", re.I | re.DOTALL
)
_LITERAL = re.compile(r"(?<![A-Za-z\d])\d|['\"]")


class TaskExecutor(Protocol):
    def __call__(self, query: str | None = None, **fields: Any) -> QueryResult:
        """Send a task to the query agent and return its result, as `Client.query` does."""


def describe_graph_schema() -> str:
    properties = (
        f"{part.name} has {', '.join(column.name for column in part.properties)}."
        for part in ELEMENTS
        if part.properties
    )
    return " ".join([*(relationship.pattern for relationship in RELATIONSHIPS), *properties])


def query_facts(cypher: str, execute_query: TaskExecutor) -> list[CitableFact]:
    """Return result rows as facts. Reject projected literals, which would become invented facts."""
    if any(map(_LITERAL.search, _PROJECTION.findall(cypher))):
        raise InvalidDataError(
            "Literals are not allowed in RETURN, WITH or UNWIND. Numbers are rounded for you."
        )
    result = _require_success(execute_query(cypher))
    return list(quotes.build_row_quotes(result.data, " ".join(cypher.split())))


def query_tool_facts(
    tool: str, params: dict[str, Any], execute_query: TaskExecutor
) -> tuple[list[CitableFact], str]:
    """Return a lake tool's rows as facts that name their subject and date, and a summary."""
    result = _require_success(
        execute_query(source="lake", tool=tool, params=params, limit=quotes.MAX_ROWS)
    )
    facts = result.facts or {}
    context = {name: facts[name] for name in _CONTEXT_FACTS if facts.get(name)}
    if "issuers" in facts:
        context["issuer"] = facts["issuers"][0]["name"]
    source = f"{tool} {msgspec.json.encode(params).decode()}"
    # A row that is about another fund must not take the name or the date of the requested one.
    rows = [
        {f"{tool} for {name}" if name in row else name: value for name, value in context.items()}
        | row
        for row in result.data
    ]
    summary = f"{len(rows)} of {result.total_rows} rows. {result.note or ''}".strip()
    return list(quotes.build_row_quotes(rows, source)), summary


def _require_success(result: QueryResult) -> QueryResult:
    if result.error_kind in ("busy", "unavailable"):
        raise ServiceDown(result.error)
    if not result.ok:
        raise InvalidDataError(result.error)
    return result
