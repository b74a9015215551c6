"""Test the validation that precedes any connection: no server listens at these addresses."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.defs.assets.lake import sync_neo4j_source
from hermes_pipelines.errors import FatalError, InvalidDataError
from hermes_pipelines.ingest.neo4j_source.reader import format_value
from hermes_pipelines.ingest.reports import ignore_progress
from hermes_pipelines.settings import SecretValue
from hermes_pipelines_tests.servers import find_free_port

MATCH_CLAUSE = "MATCH (p) WHERE p.day >= $first_day AND p.day <= $last_day"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{MATCH_CLAUSE} SET p.seen = true RETURN p.id AS fund_id".encode(), "SET"),
        (b"MATCH (p) RETURN p.id AS fund_id", "between $first_day and $last_day"),
        (MATCH_CLAUSE.encode("utf-16"), "not UTF-8"),
        (None, "cannot be read"),
    ],
)
def test_mirror_rejects_invalid_query_file_with_name_and_cause(settings, tmp_path, content, cause):
    path = tmp_path / "holdings.cypher"
    if content:
        path.write_bytes(content)
    address = SecretValue(f"bolt://127.0.0.1:{find_free_port()}")
    source_settings = msgspec.structs.replace(
        settings, neo4j_source_query=path, neo4j_source_uri=address
    )
    with pytest.raises(InvalidDataError, match=r"holdings\.cypher") as error:
        sync_neo4j_source(source_settings, ignore_progress)
    assert cause in str(error.value)


def test_mirror_requires_a_server(settings, tmp_path):
    with pytest.raises(FatalError, match="NEO4J_SOURCE_URI"):
        sync_neo4j_source(
            msgspec.structs.replace(settings, neo4j_source_query=tmp_path), ignore_progress
        )


@given(st.floats(allow_nan=False) | st.integers(-(2**53), 2**53))
def test_format_value_round_trips_numbers(number):
    assert float(format_value("value_usd", number)) == number
