import json
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.operations.triggers import JobTrigger, parse_trigger

NAMES = st.sampled_from(["job", "hot_query", "trend", "top", "cycle"]) | st.text()
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | NAMES,
    lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner),
    max_leaves=4,
)


@settings(max_examples=300)
@given(st.binary() | JSON_VALUES.map(lambda value: json.dumps(value).encode()))
def test_parse_trigger_returns_known_trigger_or_raises_invalid_data(message):
    with suppress(InvalidDataError):
        trigger = parse_trigger(message, ["trend"], "top".__eq__)
        assert trigger in (
            JobTrigger("cycle"),
            JobTrigger("trend"),
            JobTrigger("hot_queries", "top"),
        )
