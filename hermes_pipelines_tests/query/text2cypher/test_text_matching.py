import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.query.text2cypher.text_matching import normalize_question


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("How many funds are there?", "  how many FUNDS\tare there "),
        ("Top 10, by value.", "top 10 by value!"),
        ("Each fund\u2019s asset-backed bonds", "each funds asset backed bonds"),
        ('Who holds "Apple Inc."?', "who holds Apple, Inc"),
        ("Who holds Nestle\u0301?", "who holds NESTLÉ"),
        ("over $5", "over $ 5"),
        ("哪些基金持有苹果\uff1f", "哪些基金持有苹果"),
    ],
)
def test_normalize_question_ignores_case_spacing_and_punctuation(first, second):
    assert normalize_question(first) == normalize_question(second)


def test_normalize_question_preserves_names_numbers_dates_and_signs():
    suffixes = """1.5|15|1,5|1 5|1, 5|.5|5|-5|+5|- 5|5%|$5|€5|(5)|5m|5bn|10²|102|> 5|< 5|>= 5|= 5
        |!= 5|2025-01-11|2025-11-01|2025-1-11|2025-11-1|1/2/25|12/25|2025Q1|2025Q2|A|A-|A+|AA
        |Class A|Class B|AT&T|ATT|AT T|Apple|Apples|Nestlé|Nestle|苹果|微软|not Apple|5'6|56"""
    keys = [normalize_question(f"Funds with {suffix.strip()}?") for suffix in suffixes.split("|")]
    assert len(set(keys)) == len(keys)


@given(st.lists(st.from_regex(r"-?[0-9]{1,3}([.,/:-][0-9]{1,3}){0,2}", fullmatch=True), min_size=2))
def test_normalize_question_distinguishes_all_numbers(numbers):
    assert len({normalize_question(f"Top {number}, please.") for number in numbers}) == len(
        set(numbers)
    )
