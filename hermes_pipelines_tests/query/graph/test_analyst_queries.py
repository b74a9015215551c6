import pytest

from hermes_pipelines_tests.query.graph.analyst_queries import QUERIES
from hermes_pipelines_tests.query.graph.helpers import query_rows

ARCADEDB_DEVIATIONS = {
    "key beside an aggregate": "it takes a grouping key inside an expression as ambiguous",
    "filter after limit": "it filters before the LIMIT",
    "a missing node matches nothing": "it matches a null node",
    "a tie below zero rounds up": "it rounds away from zero",
}
"""The cases in which ArcadeDB deviates from Neo4j's manual."""


@pytest.mark.parametrize("name", QUERIES)
def test_reader_returns_rows_specified_by_neo4j_manual(reader, name, request):
    if "bolt" in request.node.callspec.params.values() and name in ARCADEDB_DEVIATIONS:
        request.applymarker(pytest.mark.xfail(reason=ARCADEDB_DEVIATIONS[name], strict=True))
    case = QUERIES[name]
    case.assert_rows(query_rows(reader, case.cypher, case.params))
