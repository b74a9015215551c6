import json
import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from neo4j import spatial, time

from hermes_pipelines.query.values import to_json_value


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([math.nan, math.inf, Decimal("NaN"), np.float32("nan")], "[null, null, null, null]"),
        ([Decimal("12"), Decimal("1.50")], "[12, 1.5]"),
        ([np.int64(3), np.bool_(True), np.str_("a")], '[3, true, "a"]'),
        (np.array([[1.5, np.inf]]), "[[1.5, null]]"),
        ([np.datetime64("2025-03-31"), np.datetime64("NaT", "ns")], '["2025-03-31", null]'),
        (np.datetime64("2025-03-31T01:02:03", "ns"), '"2025-03-31T01:02:03"'),
        ([date(2025, 3, 31), time.Date(2025, 3, 31)], '["2025-03-31", "2025-03-31"]'),
        (datetime(2025, 3, 31, 9, tzinfo=UTC), '"2025-03-31T09:00:00+00:00"'),
        (time.DateTime(2025, 3, 31, 9, tzinfo=UTC), '"2025-03-31T09:00:00+00:00"'),
        (time.Time(9, 0, 0, 1), '"09:00:00.000000001"'),
        ([timedelta(1, 90), time.Duration(days=1, seconds=90)], '["P1DT1M30S", "P1DT1M30S"]'),
        (spatial.WGS84Point((13.4, 52.5)), '{"srid": 4326, "x": 13.4, "y": 52.5}'),
        ({1: (b"ab", UUID(int=0))}, '{"1": ["YWI=", "00000000-0000-0000-0000-000000000000"]}'),
        ({"id": "F0", "_hermes": "digest"}, '{"id": "F0"}'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_to_json_value_produces_strict_json(value, expected):
    assert json.dumps(to_json_value(value), allow_nan=False) == expected


SCALARS = st.floats() | st.decimals() | st.datetimes() | st.timedeltas() | st.binary() | st.text()


@given(
    st.recursive(
        SCALARS,
        lambda children: st.lists(children) | st.dictionaries(st.integers(), children),
        max_leaves=8,
    )
)
def test_to_json_value_round_trips_through_json(value):
    converted = to_json_value(value)
    assert json.loads(json.dumps(converted, allow_nan=False)) == converted
