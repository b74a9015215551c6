"""The cases in which DuckDB's own semantics differ from Cypher's, and the shape of the SQL."""

import re

import pytest

from hermes_pipelines.query.graph.prepared import prepare_query
from hermes_pipelines_tests.query.graph.helpers import query_rows

EXPECTED_VALUES = {
    "[0.0 / 0.0 > 1, 0.0 / 0.0 = 0.0 / 0.0, 0.0 / 0.0 <> 1]": [False, False, True],
    "[1 = '1', 1 = 1.0, 1 < 'a', true = 1]": [False, True, None, False],
    "[[1, null] = [1, null], [1, null] = [2, null], [1] < [1, 0]]": [None, False, True],
    "[{a: null} = {}, {a: 1} = {a: 1.0}, {a: null} = {a: null}]": [False, True, None],
    "[{a: 1, A: 'x'}, {a: null}, {}, 2, ['b']]": [{"A": "x", "a": 1}, {"a": None}, {}, 2, ["b"]],
    "COUNT { MATCH (:Fund {id: 'F4'})-[r:FILED|HOLDS*1..2 WHERE r.balance IS NULL]->() }": 1,
    "COUNT { MATCH (:Fund {id: 'F4'})-[*1..4]-() }": 1,
    "COUNT { MATCH (f:Fund) OPTIONAL MATCH (f)-[:FILED]->(x) WHERE x.quarter IN "
    + str([f"{year}Q4" for year in range(1970, 2025)])
    + " OR f.id = 'F0' }": 8,
    "COUNT { MATCH (:Fund {id: 'F4'})-[*0..30]-() }": 2,
    "[d IN [2, 0, -1, null] | round(-14.505, d)]": [-14.51, -15.0, -10.0, None],
    "COLLECT { UNWIND [0, 0.3, 0.5, 1] AS p UNWIND [4, 1, null, 2, 8] AS x "
    "WITH p, percentileDisc(x, p) AS v RETURN v ORDER BY p }": [1, 2, 2, 8],
    "COLLECT { UNWIND [0, 0.25, 1] AS p UNWIND [4, 1, null, 2, 8] AS x "
    "WITH p, percentileCont(x, p) AS v RETURN v ORDER BY p }": [1.0, 1.75, 8.0],
    "2147483647 + 1": 2**31,
    "-9223372036854775808": -(2**63),
    "[x IN [1e7, -1.25e-4, 1.5e22, 0.1 + 0.2] | toString(x)]": [
        *("1.0E7", "-1.25E-4", "1.5E22", "0.30000000000000004")
    ],
    r"trim('\t a\n')": "a",
    "reduce(p = 1, x IN [2, 3] | p * x)": 6,
    "reduce(l = [], x IN [2, 3] | [x] + l)": [3, 2],
    "[x IN [1, 2] | {n: [y IN range(1, x) | x * y]}]": [{"n": [1]}, {"n": [2, 4]}],
    "COLLECT { UNWIND [1, 'b', null, true, 'a'] AS x RETURN x ORDER BY x }": [
        *("a", "b", True, 1, None)
    ],
    "COLLECT { MATCH (f:Fund) RETURN f.id ORDER BY f.id DESC LIMIT 2 }": ["F5", "F4"],
    "COLLECT { UNWIND [1, 2, 3] AS x WITH DISTINCT x + 1 AS x WHERE x + 1 = 3 RETURN x }": [2],
    "COLLECT { UNWIND [1, 2, 3] AS x RETURN -x AS x ORDER BY -x }": [-3, -2, -1],
    "COLLECT { MATCH (f:Fund) RETURN f.id AS f ORDER BY f.id DESC LIMIT 1 }": ["F5"],
    "COLLECT { MATCH p = shortestPath((:Fund {id: 'F4'})-[*0..2]-(n)) "
    "RETURN [r IN relationships(p) | type(r)] ORDER BY length(p) }": [[], ["FILED"]],
    "COLLECT { MATCH p = shortestPath((:Country {code: 'DE'})-[*]-(:Security {id: 'SEC04'})) "
    "UNWIND nodes(p) AS n RETURN coalesce(n.id, n.code) }": ["DE", "I4", "SEC04"],
    "COUNT { MATCH shortestPath((:Fund {id: 'F0'})-[r* WHERE r.balance IS NULL]-(n:!Fund)) }": 3,
    "COLLECT { RETURN 2 AS n UNION RETURN 1 AS n UNION RETURN 2 AS n }": [2, 1],
    "COUNT { MATCH (n:Fund|Issuer) WHERE (n)-[:FILED]->() }": 5,
    "COUNT { MATCH (n) WHERE n.id = 'F0' OR n.id STARTS WITH 'I' }": 8,
    "COUNT { MATCH (f:Fund) OPTIONAL MATCH (f)-->(x) WHERE f.id = 'F0' OR x.is_latest }": 8,
    "COUNT { MATCH (f:Fund) OPTIONAL MATCH (f)-->(x) WHERE (x)-[:HOLDS]->() }": 13,
    "COUNT { MATCH (f:Fund) OPTIONAL MATCH p = (f)-->() WITH p WHERE p IS NULL }": 1,
    "COUNT { MATCH (f:Fund) WHERE f.id IN [n IN range(2, 99) | 'F' + n] }": 4,
    "COLLECT { MATCH (a:Fund {id: 'F4'}), (b:Filing) WHERE b.id < 'F1' OR b.id > 'F4' "
    "RETURN length(shortestPath((a)-[*]-(b))) ORDER BY b.id }": [None, None, None, 1],
}


@pytest.mark.parametrize("expression", EXPECTED_VALUES)
def test_compiled_expression_follows_cypher(embedded_reader, expression):
    (row,) = query_rows(embedded_reader, f"RETURN {expression} AS v")
    assert repr(row["v"]) == repr(EXPECTED_VALUES[expression])


@pytest.mark.parametrize(("extra_item", "expected_count"), [("none", 5), (None, 0)])
def test_long_list_parameter_keeps_null_semantics(embedded_reader, extra_item, expected_count):
    ids = ["F0", extra_item, *map(str, range(100))]
    rows = query_rows(
        embedded_reader, "MATCH (f:Fund) WHERE NOT f.id IN $ids RETURN f", {"ids": ids}
    )
    assert len(rows) == expected_count


def test_compile_query_keeps_caller_text_out_of_sql():
    statement = prepare_query(
        "MATCH (secret1:Fund {name: 'secret2'}) WITH secret1, {secret3: $secret4} AS secret5 "
        "RETURN keys(secret5) AS secret6, secret5[secret1.id], secret1.name =~ 'secret7'",
        {"secret4": [{"secret8": "secret9"}]},
    ).sql_statement
    assert "secret" not in statement.sql
    assert "secret2" in statement.parameters.values()


def test_compile_query_joins_only_nodes_whose_properties_are_read():
    statement = prepare_query(
        "MATCH (x:Filing)-[h:HOLDS]->(s:Security)-[:ISSUED_BY]->(i:Issuer) "
        "RETURN i.name, count(DISTINCT s), count(DISTINCT x)",
        {},
    ).sql_statement
    assert re.findall(r'graph\."(\w+)"', statement.sql) == ["HOLDS", "ISSUED_BY", "Issuer"]


def test_statement_text_uses_spelling_that_neo4j_accepts():
    query = prepare_query("MATCH (a)-[:FILED|:HOLDS]->(b) WHERE a != b RETURN '!=|:'", {})
    assert query.statement.text == "MATCH (a)-[:FILED|HOLDS]->(b) WHERE a <> b RETURN '!=|:'"
