import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.formatting import format_csv, format_money, format_value


@pytest.mark.parametrize(
    ("amount", "text"),
    [
        (1_234_567_890, "$1.2B"),
        (-582_093.83, "-$582.1K"),
        (999_960, "$1.0M"),
        (999.6, "$1.0K"),
        (940, "$940"),
        (-0.2, "$0"),
        (1.5e15, "$1,500.0T"),
    ],
)
def test_format_money_abbreviates_amount(amount, text):
    assert format_money(amount) == text


def test_format_value_replaces_control_characters():
    assert format_value("text", "A\x1b[2JB\n") == "A [2JB "


def test_format_csv_does_not_escape_negative_numbers():
    assert format_csv(["a", "b"], [{"a": -1.5, "b": "-1+1"}]) == "a,b\r\n-1.5,'-1+1\r\n"


@given(st.text('=+-@\t\r ;,"a1', max_size=8), st.sampled_from(",;\t"))
def test_format_csv_escapes_formulas_for_any_separator(text, separator):
    csv_text = format_csv(["first", "name"], [{"first": 1, "name": text.replace("\r", "")}])
    cells = [cell for row in csv.reader(io.StringIO(csv_text), delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
