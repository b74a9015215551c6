"""The embedded graph rejects queries that it cannot run as Neo4j does, and suggests a rewrite."""

import json

import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines_tests.query.graph.helpers import query_rows

MATCH_FUND = "MATCH (f:Fund) "
EXPECTED_HINTS = {
    MATCH_FUND + "CALL { MATCH (f)-->(x) RETURN count(x) AS n } RETURN n": "imports its variables",
    MATCH_FUND + "RETURN id(f)": "n.id",
    MATCH_FUND + "WHERE exists(f.name) RETURN f": "IS NOT NULL",
    MATCH_FUND + "WHERE f.name =~ '(?!A).*' RETURN f": "look-arounds",
    MATCH_FUND + "WHERE rand() < 0.5 RETURN f": "rand() AS draw",
    MATCH_FUND + "WHERE size(f.name) = '5' RETURN f": "toString(x)",
    MATCH_FUND + "RETURN f.name, f.cik + count(*)": "only what they name",
    MATCH_FUND + "WHERE count(*) > 1 RETURN f": "WITH f, count(*) AS n",
    MATCH_FUND + "MATCH (f)-[*]-(g:Fund) RETURN g": "[*1..4]",
    "MATCH (x:Filing) RETURN x.period_end_date - date('2025-01-01')": "duration.inDays",
    "UNWIND [1, 2.5] AS n RETURN n / 2": "toFloat(a) / b",
    "RETURN datetime()": "date()",
    "RETURN date('31/12/2025')": "'2025-12-31'",
    "RETURN duration({hours: 1})": "whole days",
    "RETURN 1 AS a UNION RETURN 2 AS b": "same column names",
    "RETURN 1 LIMIT -1": "not negative",
    "RETURN 1 / 0": "Divide by zero",
    "RETURN toString(coalesce(1, 0.5))": "toString(toFloat(x))",
    MATCH_FUND + "RETURN [x IN [f] WHERE (x)-->()]": "UNWIND",
    MATCH_FUND + "MATCH p = shortestPath((f)-[*]-(f)) RETURN p": "two different nodes",
    MATCH_FUND + "MATCH p = shortestPath((f)-[*]->(:Sector)) WHERE length(p) > 4 RETURN p": "WITH",
    # Neo4j rejects these too.
    MATCH_FUND + "WHERE (f)-->(x) RETURN f": "cannot declare the variable x",
    MATCH_FUND + "RETURN (f)-->()": "not a value",
    MATCH_FUND + "RETURN size((f)-->())": "COUNT { pattern }",
    MATCH_FUND + "RETURN [x IN [1] | count(*)]": "count() is not allowed here",
    MATCH_FUND + "UNWIND [1] AS f RETURN f": "already declared",
    MATCH_FUND + "MATCH f = ()-->() RETURN f": "already declared",
    MATCH_FUND + "MATCH ()-[f]->() RETURN f": "(f)",
    MATCH_FUND + "CALL { RETURN 1 AS f } RETURN f": "already declared",
    "MATCH ()-[r]->(), ()-[r]->() RETURN r": "twice",
    r"RETURN '\uH'": "four hexadecimal digits",
    "RETURN $missing": "needs the parameter $missing",
}


@pytest.mark.parametrize("cypher", EXPECTED_HINTS)
def test_embedded_reader_suggests_rewrite_of_unsupported_query(embedded_reader, cypher):
    with pytest.raises(InvalidDataError) as raised:
        query_rows(embedded_reader, cypher)
    assert EXPECTED_HINTS[cypher] in str(raised.value)


@pytest.mark.parametrize("value", [2**63, "a\0b", json.loads("[" * 30 + "]" * 30)], ids=ascii)
def test_reader_rejects_unrepresentable_parameter(embedded_reader, value):
    with pytest.raises(InvalidDataError, match=r"The parameter \$value"):
        query_rows(embedded_reader, "RETURN $value", {"value": value})
