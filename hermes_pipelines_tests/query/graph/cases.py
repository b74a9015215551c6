"""Query test cases, and helpers that compute their expected rows in plain Python."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date

import pytest


@dataclass
class QueryCase:
    cypher: str
    expected_rows: list
    ordered: bool = False
    params: dict = field(default_factory=dict)

    def assert_rows(self, actual_rows):
        actual = [tuple(row.values()) for row in actual_rows]
        expected = [
            _convert_dates(row if isinstance(row, tuple) else (row,)) for row in self.expected_rows
        ]
        if not self.ordered:
            actual, expected = (
                sorted(actual, key=_get_sort_key),
                sorted(expected, key=_get_sort_key),
            )
        assert actual == _approximate_floats(expected)


def make_ordered_case(cypher, expected_rows, /, **params):
    return QueryCase(cypher, list(expected_rows), True, params)


def make_unordered_case(cypher, expected_rows, /, **params):
    return QueryCase(cypher, list(expected_rows), False, params)


def make_single_row_case(cypher, *values, **params):
    return QueryCase(cypher, [values], True, params)


def group_by(items, key):
    items_by_key = defaultdict(list)
    for item in items:
        items_by_key[key(item)].append(item)
    return items_by_key.items()


def list_usd_values(holdings):
    return [holding.value_usd for holding in holdings if holding.value_usd is not None]


def sum_usd_values(holdings):
    return sum(list_usd_values(holdings))


def _convert_dates(value):
    if isinstance(value, dict):
        return {key: _convert_dates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_convert_dates, value))
    return value.isoformat() if isinstance(value, date) else value


def _approximate_floats(value):
    if isinstance(value, dict):
        return {key: _approximate_floats(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_approximate_floats, value))
    return pytest.approx(value, rel=1e-12) if isinstance(value, float) else value


def _get_sort_key(value):
    if isinstance(value, dict):
        return repr([(key, _get_sort_key(value[key])) for key in sorted(value)])
    if isinstance(value, list | tuple):
        return repr([_get_sort_key(item) for item in value])
    return f"{value + 0.0:.6f}" if type(value) in (int, float) else repr(value)
