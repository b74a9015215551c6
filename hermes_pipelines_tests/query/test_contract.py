import json
import subprocess
import sys
from datetime import date
from decimal import Decimal

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.query.cache_lookup import CacheLookup
from hermes_pipelines.query.contract import QueryRequest
from hermes_pipelines.query.limits import encode_within_limits
from hermes_pipelines.settings import SecretValue, Settings
from hermes_pipelines_tests.query.helpers import ECHO_QUERY

json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**60), 2**60) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


def get_cache_key(settings=None, **task):
    return CacheLookup(settings or Settings(), {"query": ECHO_QUERY, **task}).key


def test_cache_key_ignores_caller_and_reply_fields():
    transient_fields = {"id": "a", "outbox": "outbox:b", "parent_id": "c", "name": "d", "ts": 1}
    assert get_cache_key(**transient_fields, payload_type="task") == get_cache_key()
    assert get_cache_key().startswith("query_cache:neo4j:")


@given(st.dictionaries(st.text(max_size=3), json_values, max_size=4))
def test_cache_key_ignores_parameter_order(params):
    assert get_cache_key(params=params) == get_cache_key(params=dict(reversed(params.items())))


def test_cache_key_covers_every_input_of_result():
    keys = [
        get_cache_key(params={"n": value})
        for value in (1, 1.0, "1", True, None, [1], [1, 2], [2, 1])
    ]
    keys += [
        get_cache_key(),
        get_cache_key(limit=5),
        get_cache_key(query="RETURN 'a b'"),
        get_cache_key(query="RETURN 'a  b'"),
    ]
    keys += [get_cache_key(source="couchbase"), get_cache_key(Settings(query_byte_limit=9))]
    keys += [
        get_cache_key(Settings(neo4j_uri=SecretValue("bolt://a"), neo4j_database=name))
        for name in "xy"
    ]
    assert len(set(keys)) == len(keys)


def test_cache_key_is_stable_across_processes():
    script = f"""if True:
        from hermes_pipelines.query.cache_lookup import CacheLookup, Settings
        print(CacheLookup(Settings(), dict(query={ECHO_QUERY!r}, params=dict(b="é", a=[1]))).key)
    """
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == get_cache_key(params={"a": [1], "b": "é"})


@pytest.mark.parametrize(
    ("task", "expected_message"),
    [
        ({}, "either a `query` or a `tool`"),
        ({"query": ECHO_QUERY, "tool": "country_paths"}, "either a `query` or a `tool`"),
        ({"query": ECHO_QUERY, "source": "mysql"}, "Choose from: neo4j"),
        ({"query": 5}, "$.query"),
        ({"query": ECHO_QUERY, "limit": 0}, "$.limit"),
        ({"query": ECHO_QUERY, "params": [1]}, "$.params"),
        ({"query": ECHO_QUERY, "outbox": "pre_agg:notional_aggregation"}, "outbox:NAME"),
        ({"query": ECHO_QUERY, "name": "a\nb"}, "printable"),
        ({"query": ECHO_QUERY, "name": "q_0123456789abcdef"}, "16 hex digits"),
        ({"query": ECHO_QUERY, "params": {"n": date(2025, 3, 31)}}, "date($name)"),
        ({"query": ECHO_QUERY, "params": {"n": [float("nan")]}}, "nan is not a JSON number"),
        ({"query": ECHO_QUERY, "params": {"n": {"a": Decimal(1)}}}, "convert the Decimal"),
        ({"query": ECHO_QUERY, "params": {"n": "x" * 1_000_000}}, "1,000,000 bytes"),
        ({"query": "RETURN '\ud800'"}, "plain JSON"),
        ({"source": "couchbase", "method": "drop"}, "only these methods"),
        ({"source": "couchbase", "method": "get", "params": {"id": 1}}, "`id`, as text"),
        ({"source": "redis", "method": "flushall"}, "only these methods"),
    ],
)
def test_submit_returns_validation_error_for_invalid_task(shared_client, task, expected_message):
    result = shared_client.submit({"id": "mine", **task}).result()
    assert (result.id, result.ok, result.error_kind) == ("mine", False, "invalid")
    assert expected_message in result.error


def test_query_rejects_cyclic_parameters(shared_client):
    cyclic_list = []
    cyclic_list.append(cyclic_list)
    assert shared_client.query(ECHO_QUERY, {"n": cyclic_list}).error_kind == "invalid"


@given(st.lists(json_values, max_size=8), st.integers(1, 9), st.integers(11, 120), st.booleans())
def test_encode_within_limits_retains_longest_fitting_prefix(
    rows, row_limit, byte_limit, in_payload
):
    def wrap_rows(retained_rows):
        return {"rows": retained_rows} if in_payload else retained_rows

    def get_encoded_size(retained_rows):
        return len(
            json.dumps(wrap_rows(retained_rows), separators=(",", ":"), ensure_ascii=False).encode()
        )

    expected_count = max(
        n for n in range(row_limit + 1) if get_encoded_size(rows[:n]) <= byte_limit
    )
    request = QueryRequest("redis", "get", msgspec.Raw(b"{}"), row_limit, byte_limit)
    data, truncated = encode_within_limits(wrap_rows(rows), request)
    assert json.loads(bytes(data)) == wrap_rows(rows[:expected_count])
    assert truncated == (expected_count < len(rows))
