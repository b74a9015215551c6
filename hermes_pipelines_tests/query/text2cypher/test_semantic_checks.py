import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.graph import guard
from hermes_pipelines.query.text2cypher import semantic_checks

MATCH_FILINGS = "MATCH (f:Fund)-[:FILED]->(g:Filing)"
MATCH_HOLDINGS = f"{MATCH_FILINGS}-[h:HOLDS]->(s:Security)"
MATCH_ISSUERS = f"{MATCH_HOLDINGS}-[:ISSUED_BY]->(i:Issuer)"
CURRENT, SUM = "WHERE g.is_current", "sum(h.value_usd) AS usd"


@pytest.mark.parametrize(
    ("cypher", "expected_message"),
    [
        (f"{MATCH_HOLDINGS} RETURN {SUM}", "every period"),
        (f"{MATCH_HOLDINGS} WHERE g.is_latest RETURN {SUM}", "have closed"),
        (f"{MATCH_HOLDINGS} WHERE g.is_latest AND s.id = 'X' RETURN {SUM}", "have closed"),
        (f"MATCH ()-[h]->(:Security) RETURN {SUM}", "every period"),
        (f"{MATCH_HOLDINGS} RETURN f.name AS fund, s.title AS title", "every period"),
        (
            f"{MATCH_HOLDINGS} WHERE g.period_end_date > date('2025-01-01') RETURN {SUM}",
            "every period",
        ),
        (f"{MATCH_HOLDINGS} RETURN max(g.period_end_date) AS as_of, {SUM}", "every period"),
        (
            f"{MATCH_HOLDINGS} WITH h.value_usd AS v, g WHERE g.quarter > '2' RETURN sum(v) AS v",
            "every period",
        ),
        (f"{MATCH_FILINGS} RETURN sum(g.net_assets) AS usd", "every period"),
        (f"{MATCH_HOLDINGS} RETURN g.quarter AS quarter, {SUM}", "For a quarter"),
        (
            f"{MATCH_FILINGS} RETURN f.name AS fund ORDER BY g.net_assets DESC LIMIT 5",
            "every period",
        ),
        (
            f"{MATCH_HOLDINGS} {CURRENT} RETURN {SUM} UNION {MATCH_HOLDINGS} RETURN {SUM}",
            "every period",
        ),
        (f"{MATCH_HOLDINGS} {CURRENT} RETURN count(f) AS n", "once for each position"),
        (
            f"CALL {{ {MATCH_HOLDINGS} {CURRENT} RETURN count(f) AS n }} RETURN n",
            "once for each position",
        ),
        (f"{MATCH_HOLDINGS} {CURRENT} RETURN count(f.name) AS n", "once for each position"),
        (
            f"{MATCH_HOLDINGS} {CURRENT} WITH f, s RETURN s.id AS id, count(*) AS funds",
            "once for each position",
        ),
        (f"{MATCH_HOLDINGS} {CURRENT} RETURN sum(g.net_assets) AS usd", "net assets once"),
        (
            f"{MATCH_HOLDINGS} {CURRENT} RETURN sum(h.value_usd) / sum(g.net_assets) AS share",
            "net assets once",
        ),
        (f"{MATCH_ISSUERS} {CURRENT} RETURN i.name AS issuer, {SUM}", "derivatives"),
        (f"{MATCH_HOLDINGS} {CURRENT} RETURN h.country AS country, {SUM}", "derivatives"),
    ],
)
def test_validate_aggregation_rejects_misleading_query(cypher, expected_message):
    with pytest.raises(InvalidDataError, match=expected_message):
        semantic_checks.validate_aggregation(guard.parse_read_only_query(cypher).query)


@pytest.mark.parametrize(
    "cypher",
    [
        f"{MATCH_FILINGS} RETURN count(g) AS filings",
        f"{MATCH_HOLDINGS} RETURN g.period_end_date AS day, {SUM}",
        f"{MATCH_HOLDINGS} WHERE g.period_end_date = date('2025-03-31') RETURN {SUM}",
        f"{MATCH_HOLDINGS} RETURN f.name AS fund, min(g.period_end_date) AS first_held",
        f"{MATCH_HOLDINGS} WHERE g.is_latest AND f.id IN ['A'] RETURN {SUM}",
        f"MATCH (:Fund {{id: 'A'}})-[:FILED]->(g)-[h:HOLDS]->() WHERE g.is_latest RETURN {SUM}",
        f"MATCH (:Filing {{is_current: true}})-[h:HOLDS]->() RETURN {SUM}",
        f"{MATCH_HOLDINGS} {CURRENT} RETURN count(DISTINCT f) AS funds, count(*) AS positions",
        f"{MATCH_HOLDINGS} {CURRENT} WITH DISTINCT g "
        "RETURN count(g) AS funds, sum(g.net_assets) AS usd",
        f"{MATCH_HOLDINGS} {CURRENT} RETURN f.id AS id, sum(h.value_usd / g.net_assets) AS share",
        f"{MATCH_ISSUERS} {CURRENT} AND h.asset_type = 'EC' RETURN i.name AS issuer, {SUM}",
        "MATCH (i:Issuer)-[:IN_COUNTRY]->(c:Country) RETURN c.code AS c, count(i) AS issuers",
    ],
)
def test_validate_aggregation_accepts_correct_query(cypher):
    assert semantic_checks.validate_aggregation(guard.parse_read_only_query(cypher).query) is None
