import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher.tokens import tokenize_cypher
from hermes_pipelines.query.graph import guard
from hermes_pipelines.query.graph.prepared import prepare_query
from hermes_pipelines_tests.query.graph.analyst_queries import QUERIES
from hermes_pipelines_tests.query.graph.helpers import query_rows

DISALLOWED_QUERIES = [
    "CREATE (:Fund {id: 'new'})",
    "MERGE (f:Fund {id: 'new'}) RETURN f",
    "MATCH (f:Fund) SET f.name = 'x' RETURN f",
    "match (f:Fund) detach delete f",
    "MATCH (f:Fund) REMOVE f.name RETURN f",
    "MATCH (f:Fund) FOREACH (x IN [1] | SET f.name = 'x') RETURN f",
    "MATCH (f:Fund) CALL { WITH f SET f.name = 'x' } RETURN f",
    "MATCH (f:Fund) WHERE EXISTS { MATCH (g:Fund) DELETE g } RETURN f",
    "RETURN 1 AS n UNION CREATE (f:Fund {id: 'new'}) RETURN 1 AS n",
    "RETURN 1; MATCH (f:Fund) DETACH DELETE f",
    "RETURN 1 // a comment\nCREATE (:Fund {id: 'new'})",
    "DROP TABLE FILED",
    "CHECKPOINT",
    "BEGIN TRANSACTION",
    "USE other MATCH (n) RETURN n",
    "SHOW DATABASES",
    "PROFILE MATCH (f:Fund) RETURN f",
    "LOAD FROM 'DIRECTORY/in.csv' RETURN *",
    "LOAD/**/FROM 'DIRECTORY/in.csv' RETURN *",
    "WITH 1 AS n LOAD CSV FROM 'file://DIRECTORY/in.csv' AS row RETURN row",
    "COPY (MATCH (f:Fund) RETURN f.id) TO 'DIRECTORY/out.csv'",
    "EXPORT DATABASE 'DIRECTORY/out'",
    "ATTACH 'DIRECTORY/other' AS other (dbtype lbug)",
    "CALL show_tables() RETURN *",
    "CALL db.labels() YIELD label RETURN label",
    "CALL threads=1",
    "RETURN apoc.text.join(['a'], '')",
    "RETURN `nextval`('numbers')",
]

EXTERNAL_SCHEMA_QUERIES = [
    """// Holdings of one period
    MATCH (p:Portfolio:Active)-[:HAS_SNAPSHOT]->(s:Snapshot {asOf: $period})-[h:POSITION|LOT]->(i)
    USING INDEX s:Snapshot(asOf)
    OPTIONAL MATCH (i)<-[:ISSUED]-(:Branch)-[:PART_OF*0..3]->(o:Company WHERE o.top)
    RETURN p.`Series ID` AS fund_id, toFloatOrNull(h['mv']) * coalesce(h.fx, 1e0) AS value_usd,
      CASE WHEN i:Bond&!Convertible THEN "DBT" ELSE 'EC' END AS asset_type;""",
    "MATCH (f:Fund) CALL (f) { MATCH (f)-->(x) RETURN x ORDER BY x.day DESC LIMIT 1 } RETURN x",
    "MATCH (f) RETURN COLLECT { MATCH (f)-->(x) RETURN x.id }[0], [(f)-->(x) WHERE x.ok | x.id]",
    "MATCH (f) ((a)-[:OWNS]->(b) WHERE b.share > .5){1,3} (g) RETURN elementId(g), labels(g)",
    "MATCH (h) WHERE h.at IS :: ZONED DATETIME AND h.n IS NOT :: STRING RETURN date(h.at).year",
    "MATCH (h) RETURN date.truncate('month', datetime({epochMillis: h.at})) + duration('P1M')",
    "MATCH (h) RETURN trim(LEADING '0' FROM h.cik), h.a || h.b, h.start, h.set AS load",
]

TOKEN_TEXTS = sorted(
    {
        text[token.start : token.end]
        for text in (
            *DISALLOWED_QUERIES,
            *EXTERNAL_SCHEMA_QUERIES,
            *(case.cypher for case in QUERIES.values()),
        )
        for token in tokenize_cypher(text)
    }
)


@pytest.mark.parametrize("cypher", DISALLOWED_QUERIES)
def test_guard_rejects_queries_that_are_not_read_only(reader, cypher, tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InvalidDataError, match="not allowed"):
        query_rows(reader, cypher.replace("DIRECTORY", str(tmp_path)))
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    assert query_rows(reader, "MATCH (f:Fund) WHERE f.name <> 'x' RETURN count(*) AS n") == [
        {"n": 6}
    ]


@pytest.mark.parametrize("cypher", EXTERNAL_SCHEMA_QUERIES)
def test_guard_accepts_read_queries_on_any_schema(cypher):
    statement = guard.parse_read_only_query(cypher)
    assert guard.parse_read_only_query(statement.text).text == statement.text


@pytest.mark.parametrize(
    "text", ["'; DELETE n //", "/* CALL x() */", "back\\slash", '"', "a -> v1 CASE", "$name"]
)
def test_reader_preserves_string_literals_and_parameters(reader, text):
    escaped_text = text.replace("\\", "\\\\").replace("'", "\\'")
    rows = query_rows(reader, f"RETURN '{escaped_text}' AS a, $text AS b /* SET */", {"text": text})
    assert rows == [{"a": text, "b": text}]


def test_guard_strips_comments_and_quotes_keyword_names():
    text = guard.parse_read_only_query("MATCH (set) /* x */ RETURN set.call AS n; // y").text
    assert text == "MATCH (`set`) RETURN `set`.`call` AS n"


@pytest.mark.parametrize(
    ("cypher", "expected_message"),
    [
        ("RETURN 1" + " " * 100_000, "100,000 characters"),
        ("RETURN " + "(" * 5000 + "1" + ")" * 5000, "60 deep"),
        ("RETURN " + "NOT " * 5000 + "true", "60 deep"),
        ("RETURN 1" + " + 1" * 5000, "60 deep"),
        ("WITH 1 AS n " * 201 + "RETURN n", "200 clauses"),
        ("RETURN " + "CASE " * 25 + "1" + " WHEN 1, 2, 3 THEN 1 END" * 25, "too complex"),
        ("RETURN " + "round(" * 25 + "1.5" + ", 2)" * 25, "too complex"),
        ("RETURN 9223372036854775808", "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_guard_rejects_input_over_limit(embedded_reader, cypher, expected_message):
    with pytest.raises(InvalidDataError, match=expected_message):
        query_rows(embedded_reader, cypher)


def test_guard_reports_syntax_error_location():
    with pytest.raises(
        InvalidDataError, match=r"expected \) but found 'RETURN' \(line 2, column 1\)"
    ):
        guard.validate_read_only_query("MATCH (f:Fund\nRETURN f")


@pytest.mark.parametrize(
    ("value", "repeatable"),
    [
        ("date('2025-01-01')", True),
        ("'date()'", True),
        ("date.truncate('year', date('2025-02-01'))", True),
        ("date()", False),
        ("date.truncate('year')", False),
        ("datetime({timezone: 'UTC'})", False),
        ("[rand()]", False),
    ],
)
def test_guard_detects_nondeterministic_queries(value, repeatable):
    assert guard.parse_read_only_query(f"RETURN {value}").is_deterministic is repeatable


@st.composite
def generate_mutated_queries(draw):
    text = draw(
        st.sampled_from([*EXTERNAL_SCHEMA_QUERIES, *(case.cypher for case in QUERIES.values())])
    )
    token_texts = [text[token.start : token.end] for token in tokenize_cypher(text)]
    for _ in range(draw(st.integers(1, 2))):
        index = draw(st.integers(0, len(token_texts) - 1))
        token_texts[index : index + draw(st.integers(0, 2))] = draw(
            st.lists(st.sampled_from(TOKEN_TEXTS), max_size=2)
        )
    return " ".join(token_texts)


@settings(max_examples=600)
@given(
    st.text()
    | st.text("()[]{}'\"`\\/*$.-<>|:u0e ").map("RETURN ".__add__)
    | generate_mutated_queries()
)
def test_prepare_query_compiles_or_rejects_any_text(cypher):
    with contextlib.suppress(InvalidDataError):
        params = dict.fromkeys(guard.parse_read_only_query(cypher).parameters, 1)
        assert prepare_query(cypher, params).sql_statement.columns
