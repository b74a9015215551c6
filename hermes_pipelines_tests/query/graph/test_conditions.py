"""A predicate selects the same positions in any clause, for every kind of expression."""

from collections import Counter

import pytest

from hermes_pipelines_tests.query.graph.helpers import query_rows
from hermes_pipelines_tests.query.graph.portfolio import HOLDS

QUERY_PREFIX = (
    "UNWIND ['JP', 'DE'] AS code WITH collect(code) AS codes "
    "MATCH (x:Filing)-[h:HOLDS]->(s:Security) "
)
CONDITIONS = {
    "coalesce(s.coupon > 3, false)": lambda holding: (holding.security.coupon or 0) > 3,
    "h.country IN codes": lambda holding: holding.country in ("JP", "DE"),
    "toInteger(h.country IN codes) = 1": lambda holding: holding.country in ("JP", "DE"),
    "any(q IN ['Q1', 'Q4'] WHERE x.quarter ENDS WITH q)": lambda holding: (
        holding.filing.quarter[-1] != "2"
    ),
    "CASE WHEN h.is_derivative THEN false ELSE h.balance > 50 END": lambda holding: (
        not holding.is_derivative and holding.balance > 50
    ),
}
CLAUSE_TEMPLATES = [
    "WHERE {} RETURN x.id AS id, count(*) AS n",
    "WITH x, h, s, codes WHERE {} RETURN x.id AS id, count(*) AS n",
    "WITH x, {} AS met WHERE met RETURN x.id AS id, count(*) AS n",
    "RETURN x.id AS id, sum(CASE WHEN {} THEN 1 ELSE 0 END) AS n",
    "WITH x, collect({}) AS tests RETURN x.id AS id, size([met IN tests WHERE met]) AS n",
]


@pytest.mark.parametrize("clause_template", CLAUSE_TEMPLATES)
@pytest.mark.parametrize("condition", CONDITIONS)
def test_predicate_selects_same_positions_in_any_clause(
    embedded_reader, condition, clause_template
):
    rows = query_rows(embedded_reader, QUERY_PREFIX + clause_template.format(condition))
    expected = Counter(holding.filing.id for holding in HOLDS if CONDITIONS[condition](holding))
    assert {row["id"]: row["n"] for row in rows if row["n"]} == expected


def test_list_predicate_after_with_retains_matching_rows(embedded_reader):
    cypher = (
        "MATCH (f:Fund) WITH f WHERE any(word IN ['Bond', 'Global'] WHERE f.name CONTAINS word) "
        "RETURN f.id AS id"
    )
    assert sorted(row["id"] for row in query_rows(embedded_reader, cypher)) == ["F1", "F2"]
