"""Compare Cypher expressions over many rows with the same calculation in Python."""

import calendar
import math
import statistics
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal

import pytest

from hermes_pipelines_tests.query.graph.cases import make_unordered_case
from hermes_pipelines_tests.query.graph.helpers import query_rows

ROW_COUNT = 2500  # more than one of DuckDB's vectors
WORDS = ["", "a,b", ",é,,", "Müller, Söhne & Co, of Köln", " 12 ", "007", "-1.50", "1e3", "x", None]

# Every value derives from the row number, identically in Cypher and in Python.
QUERY_PREFIX = """
UNWIND range(0, $rows - 1) AS n
WITH n, n % 11 - 5 AS i, n % 7 - 3 AS j, $words[n % 10] AS s, (n * 37 - 40000) / 1000.0 AS x,
  date('2023-12-01') + duration({days: n}) AS d, range(n, n + n % 5 - 1) AS l
"""


class InputRow:
    def __init__(self, n):
        self.n, self.i, self.j, self.s = n, n % 11 - 5, n % 7 - 3, WORDS[n % 10]
        self.x = (n * 37 - 40000) / 1000
        self.d = date(2023, 12, 1) + timedelta(n)
        self.l = list(range(n, n + n % 5))


def parse_float(text):
    try:
        return None if text is None else float(text)
    except ValueError:
        return None


def add_months(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def round_half_up(x, step):
    return float(Decimal(repr(x)).quantize(Decimal(step), ROUND_HALF_UP))


EXPRESSIONS = {
    "l[i]": lambda row: row.l[row.i] if -len(row.l) <= row.i < len(row.l) else None,
    "l[j..i]": lambda row: row.l[row.j : row.i],
    "tail(l) + reverse(l)": lambda row: row.l[1:] + row.l[::-1],
    "n + 2 IN l": lambda row: len(row.l) > 2,
    "s IN ['x', $words[j]]": lambda row: (
        (row.s is not None and row.s in ("x", WORDS[row.j]))
        or (None if None in (row.s, WORDS[row.j]) else False)
    ),
    "[e IN l WHERE e % 2 = 0 | e * j]": lambda row: [e * row.j for e in row.l if e % 2 == 0],
    "[e IN l WHERE e - n > j | e + 1]": lambda row: [e + 1 for e in row.l if e - row.n > row.j],
    "[e IN [1, 2] | e * n]": lambda row: [row.n, 2 * row.n],
    "size([e IN [1, 2, 3] WHERE e > j]) + size([e IN [1, 2, 3] WHERE e > i])": lambda row: sum(
        (e > row.j) + (e > row.i) for e in (1, 2, 3)
    ),
    "[m IN [{a: n, b: i}, {a: n + 1, b: j}] WHERE m.a % 2 = 1 | m.a + m.b]": lambda row: [
        row.n + row.i if row.n % 2 else row.n + 1 + row.j
    ],
    "[e IN l WHERE e % 2 = 0 OR e % 3 = 0 | coalesce(s, 'none') + e]": lambda row: [
        f"{'none' if row.s is None else row.s}{e}" for e in row.l if e % 2 == 0 or e % 3 == 0
    ],
    "0 IN [e IN l | nullif(e % 3, 1)]": lambda row: (
        any(e % 3 == 0 for e in row.l) or (None if any(e % 3 == 1 for e in row.l) else False)
    ),
    "[e IN [n, n + 1, n + 9] WHERE e IN l]": lambda row: [
        e for e in (row.n, row.n + 1) if e in row.l
    ],
    "any(e IN l WHERE e - n = j)": lambda row: row.n + row.j in row.l,
    "all(e IN l WHERE e - n < i)": lambda row: all(e - row.n < row.i for e in row.l),
    "single(e IN l WHERE e % 3 = 0)": lambda row: sum(e % 3 == 0 for e in row.l) == 1,
    "reduce(t = 1, e IN l | t + e * j)": lambda row: 1 + sum(row.l) * row.j,
    "CASE WHEN j = 0 THEN 0 ELSE i / j END": lambda row: math.trunc(row.i / row.j) if row.j else 0,
    "j <> 0 AND i % j = 0": lambda row: row.j != 0 and row.i % row.j == 0,
    "CASE WHEN j > 0 THEN 1 WHEN j = 0 THEN x END": lambda row: (
        1 if row.j > 0 else row.x if row.j == 0 else None
    ),
    "toInteger(x)": lambda row: math.trunc(row.x),
    "round(x, 2)": lambda row: round_half_up(row.x, "0.01"),
    "round(x, -1)": lambda row: round_half_up(row.x, "1e1"),
    "round(x)": lambda row: math.floor(row.x + 0.5),
    "toString(x)": lambda row: repr(row.x),
    "toFloat(s)": lambda row: parse_float(row.s),
    "toInteger(trim(s))": lambda row: parse_float(row.s) and int(parse_float(row.s)),
    "split(s, ',')": lambda row: None if row.s is None else row.s.split(","),
    "substring(s, j + 3, i + 5)": lambda row: row.s and row.s[row.j + 3 :][: row.i + 5],
    "right(s, j + 3)": lambda row: row.s and row.s[max(0, len(row.s) - row.j - 3) :],
    "s + n": lambda row: None if row.s is None else f"{row.s}{row.n}",
    "coalesce(s, toString(n))": lambda row: str(row.n) if row.s is None else row.s,
    "reverse(s)": lambda row: row.s and row.s[::-1],
    "[d.weekYear, d.week, d.dayOfWeek]": lambda row: list(row.d.isocalendar()),
    "date.truncate('week', d)": lambda row: row.d - timedelta(row.d.weekday()),
    "d - duration({months: i, days: j})": lambda row: add_months(row.d, -row.i) - timedelta(row.j),
    "date(toString(d)) + duration.between(d, date('2026-03-31'))": lambda row: date(2026, 3, 31),
}


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression_matches_python(embedded_reader, expression):
    cypher = f"{QUERY_PREFIX} RETURN n, {expression} AS v ORDER BY n"
    rows = query_rows(embedded_reader, cypher, {"rows": ROW_COUNT, "words": WORDS})
    expected = map(EXPRESSIONS[expression], map(InputRow, range(ROW_COUNT)))
    expected_json = [value.isoformat() if isinstance(value, date) else value for value in expected]
    assert [row["v"] for row in rows] == expected_json


def test_collect_preserves_order_and_fields_of_long_lists(embedded_reader):
    case = make_unordered_case(
        "UNWIND range(0, 6999) AS k WITH (k * 3571) % 7000 AS n ORDER BY n DESC "
        "WITH n % 2 AS odd, collect({n: n, s: toString(n)}) AS ms, avg(n) AS mean, "
        "stDev(n) AS spread, collect(DISTINCT n / 10) AS tens "
        "RETURN odd, [m IN ms WHERE m.n > mean | m.s], reduce(t = 0, m IN ms | t + m.n), "
        "spread, tens",
        [
            (
                odd,
                [str(n) for n in numbers[:1750]],
                sum(numbers),
                statistics.stdev(numbers),
                [*range(700)][::-1],
            )
            for odd in (0, 1)
            for numbers in [[*range(odd, 7000, 2)][::-1]]
        ],
    )
    case.assert_rows(query_rows(embedded_reader, case.cypher))


def test_order_by_sorts_nan_after_all_numbers(embedded_reader):
    cypher = "UNWIND [2.0, 0.0, -2.0] AS x RETURN x ORDER BY x / abs(x)"
    assert [row["x"] for row in query_rows(embedded_reader, cypher)] == [-2, 2, 0]
