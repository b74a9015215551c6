import pytest

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.graph import schema_check
from hermes_pipelines.query.graph.reader import GraphReader
from hermes_pipelines.stores.graph import neo4j
from hermes_pipelines_tests.query.graph.helpers import query_rows, run_query

EXPECTED_HINTS = {
    "MATCH (f:Funds) RETURN f": "Did you mean Fund?",
    "MATCH (f:fund) RETURN f": "Did you mean Fund?",
    "MATCH (:Filing)-[:HOLD]->(s) RETURN s": "Did you mean HOLDS?",
    "MATCH (f:Fund) RETURN f.Name": "Did you mean name?",
    "MATCH (f:Fund {title: 'x'}) RETURN f": "title is a property of Description and Security",
    "MATCH ()-[:HOLDS]->(s) RETURN s.value_usd": "value_usd is a property of HOLDS",
    "MATCH (f:Fund) WITH f AS g RETURN g.net_assets": "Fund has no property 'net_assets'",
    "MATCH (i:Issuer)-[:ISSUED_BY]->(s:Security) RETURN s": "(:Security)-[:ISSUED_BY]->(:Issuer)",
    "MATCH (f:Fund)-[:HOLDS]->(s) RETURN s": "(:Filing)-[:HOLDS]->(:Security)",
    "MATCH (f:Fund) WHERE NOT (f)<-[:FILED]-() RETURN f": "(:Fund)-[:FILED]->(:Filing)",
    "MATCH (:Country)-[*]->(f:Fund) RETURN f": "Check the direction",
    "MATCH (n:Fund:Issuer) RETURN n": "(n:Fund|Issuer)",
    "MATCH (x:Filing) WHERE x.period_end_date >= '2025-01-01' RETURN x": "date('2025-12-31')",
    "MATCH (x:Filing {period_end_date: $day}) RETURN x": "date($day)",
    "MATCH (f:Fund) WHERE f.cik IN [100] RETURN f": "text, in quotes",
}


@pytest.mark.parametrize("cypher", EXPECTED_HINTS)
def test_schema_check_suggests_correction(cypher):
    with pytest.raises(InvalidDataError) as raised:
        schema_check.check_against_schema(cypher, {"day": "2025-03-31"})
    assert EXPECTED_HINTS[cypher] in str(raised.value)


def test_reader_rejects_reversed_relationship(reader):
    with pytest.raises(InvalidDataError, match="Check the direction"):
        query_rows(reader, "MATCH (f:Fund)<-[:FILED]-(x:Filing) RETURN count(*)")


@pytest.mark.extended
def test_reader_skips_schema_check_on_external_graph(bolt, settings):
    external_settings = bolt.build_settings(settings)
    with neo4j.get_query_server(external_settings).open_session("WRITE") as session:
        session.run("CREATE (:Portfolio {label: 'ours'})").consume()
    reader = GraphReader(external_settings)
    result = run_query(reader, "MATCH (p:Portfolio) RETURN p.label")
    reader.close()
    assert result == ([{"p.label": "ours"}], False, None)
