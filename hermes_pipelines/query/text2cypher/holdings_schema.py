"""Describe the holdings graph to an LLM, and validate its Cypher against that schema."""

from typing import Any

from hermes_pipelines.query.graph import guard, schema_check
from hermes_pipelines.query.text2cypher import entity_lookup, literal_checks, semantic_checks
from hermes_pipelines.query.text2cypher.graph_reader import AgentGraphReader
from hermes_pipelines.stores.graph import schema

_ASSET_TYPE_LIST = ", ".join(
    f"{code} {description}" for code, description in literal_checks.ASSET_TYPES.items()
)
_PROMPT_RULES = f"""\
- The graph holds every period. Unless the question names a time, keep to filings with is_current.
- is_latest includes funds that have closed or stopped filing. Use it only for a fund picked by id.
- Current filings have different dates. Return period_end_date AS as_of beside a fund's figures.
- Beside a sum of notional_usd, return count(h) - count(h.notional_usd) AS \
positions_without_notional.
- Funds report on different months. For a quarter, take each fund's last filing in it.
- A match of HOLDS gives a row for each position, and a filing can have several in one security. \
Count funds, issuers and securities with count(DISTINCT ...). Never add net_assets over those rows.
- Exposure and value mean sum(h.value_usd), with its sign. Use notional_usd only if asked to.
- Leave derivatives out of issuer, country and sector exposure: WHERE NOT h.is_derivative.
- For a country's exposure use h.country, which is what each fund reported.
- Names are not unique. Group by the node or its id, and return its name too.
- Pick a fund, issuer or security by an id from the names that were looked up. A company can have \
several ids. Return the name beside the figures, so that the reader sees what was matched.
- Where the data says more_names_contain, the list is partial. For all names with that word, as \
for a fund family, use toLower(n.name) CONTAINS.
- Asset types: {_ASSET_TYPE_LIST}.
- Issuer types: CORP company, UST US Treasury, USGA US agency, USGSE US-sponsored entity, \
MUN municipal, NUSS other sovereign, PF private fund, RF registered fund."""

_DISTINCT_VALUE_QUERIES = {
    "quarters": "MATCH (g:Filing) RETURN DISTINCT g.quarter AS value ORDER BY value",
    "sectors": "MATCH (s:Sector) RETURN s.name AS value ORDER BY value",
    "currencies": "MATCH (c:Currency) RETURN c.code AS value ORDER BY value",
}
_PROPERTIES_BY_LABEL = {
    "Fund": ("id", "name"),
    "Issuer": ("id", "name"),
    "Country": ("code", "name"),
}


class HoldingsGraphSchema:
    def __init__(self, graph: AgentGraphReader) -> None:
        self._graph = graph
        self.notes = "\n".join(
            ["The graph:", *map(_describe_schema_part, schema.ELEMENTS), "", _PROMPT_RULES]
        )

    async def fetch_prompt_data(self, question: str) -> dict[str, Any]:
        """Fetch the graph values relevant to `question`. They are untrusted text."""
        graph, distinct_values = self._graph, {}
        for name, cypher in _DISTINCT_VALUE_QUERIES.items():
            distinct_values[name] = [row["value"] for row in await graph.fetch_rows(cypher)]
        entities = await entity_lookup.find_entities_by_name(graph, question, _PROPERTIES_BY_LABEL)
        return distinct_values | {
            "names": entities + await entity_lookup.find_securities_by_code(graph, question)
        }

    async def validate_cypher(self, cypher: str) -> None:
        """Raise InvalidDataError, with feedback for the LLM, if `cypher` fails a check."""
        schema_check.check_against_schema(cypher)
        semantic_checks.validate_aggregation(guard.parse_read_only_query(cypher).query)
        await literal_checks.validate_literals(
            guard.parse_read_only_query(cypher).query, self._graph
        )


def _describe_schema_part(part: schema.GraphElement) -> str:
    pattern = part.pattern if isinstance(part, schema.RelationshipType) else f"(:{part.name})"
    if part is schema.DESCRIPTION:  # most of its properties are described under other labels
        return f"{pattern} {part.meaning}.\n  {', '.join(part.columns)}"
    type_names = {"text": "text", "date": "date", "flag": "boolean"}
    lines = [
        f"  {column.name} ({type_names.get(column.kind, 'number')}): {column.meaning}"
        for column in part.properties
    ]
    return "\n".join([f"{pattern} {part.meaning}.", *lines])
