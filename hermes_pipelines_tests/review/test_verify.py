from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.review import verify
from hermes_pipelines.review.facts import quotes
from hermes_pipelines.review.facts.registry import CitableFact, FactPeriod, FactRegistry
from hermes_pipelines_tests.review.corruptions import (
    FACT_REGISTRIES,
    generate_corruptions,
    generate_marked_corruptions,
    load_marked_drafts,
    load_true_drafts,
)
from hermes_pipelines_tests.review.market_data import resolve_placeholders

RISING_FACT, FALLING_FACT = (
    "<like-for-like value of common equity>",
    "<like-for-like value of debt>",
)
PARTIAL_FACT = "<market value of all holdings...incomplete>"


def test_validate_draft_accepts_all_true_drafts():
    drafts = [
        (text, FACT_REGISTRIES[language])
        for language, draft in load_true_drafts() + load_marked_drafts()
        for text in {draft, FACT_REGISTRIES[language].expand_citations(draft).strip()}
    ]
    rejected = {
        text: problems
        for text, registry in drafts
        if (problems := verify.validate_draft(text, registry))
    }
    print(f"True drafts rejected: {len(rejected)} of {len(drafts)}")
    assert len(drafts) >= 150
    assert rejected == {}


def test_validate_draft_rejects_all_corruptions():
    corruptions = {*generate_corruptions(seed=2027), *generate_marked_corruptions(seed=2027)}
    accepted = {
        text
        for _, language, text in corruptions
        if not verify.validate_draft(text, FACT_REGISTRIES[language])
    }
    kinds = Counter(kind for kind, *_ in corruptions)
    print(f"Corruptions accepted: {len(accepted)} of {len(corruptions)}, {dict(kinds)}")
    assert len(kinds) == 7
    assert min(kinds.values()) >= 50
    assert accepted == set()


@pytest.mark.parametrize(
    "draft",
    [
        "",
        "{F9999}.",
        "The gross notional of currency derivatives reached $10.2B in 2026Q3.",
        "Holdings reached $99.9B.",
        "Debt holdings were worth $78.6B in 2026Q3.",
        "The gross notional of common equity was $78.6B in 2026Q3.",
        "Common equity holdings were worth $78.6B.",
        "The market value of energy bonds was $2.9B in 2026Q3.",
        "Tesla's common equity holdings were worth $78.6B in 2026Q3.",
        "Common equity holdings were not worth $78.6B in 2026Q3.",
        "Common equity holdings rose $78.6B in 2026Q3.",
        "Common equity holdings were worth $0.1T in 2026Q3.",
        "Common equity holdings were worth €78.6B in 2026Q3.",
        "Common equity rose 4.1% in 2026Q3.",  # True only like for like.
        "The DAX fell 9.8% on 2026-09-30.",  # True only for the year to date.
        "The market value of all holdings was $12.0B in 2026Q4.",  # Omits the warning.
        f"{RISING_FACT}, or $3B.",
        f"{RISING_FACT}, or \uff13 percent.",
        f"{RISING_FACT}, or \u0663.",
        f"{RISING_FACT}, or \u00bd of it.",
        f"{RISING_FACT}, for t**w**o funds.",
        f"{RISING_FACT}, for t\u200bwo funds.",
        f"{RISING_FACT}, for one fund.",
        f"{RISING_FACT}, so it doubled.",
        f"{RISING_FACT}, 约百分之四。",
        f"{RISING_FACT}, 规模翻番。",
        f"{RISING_FACT}, or &frac12;.",
        f"42. {RISING_FACT}.",
        f"Japanese {RISING_FACT}.",
        "Debt holdings were worth $28.4B in 2026Q3 <market value of debt was>.",
        f"{RISING_FACT} in Brazil.",
        f"It is not true that {RISING_FACT}.",
        f"Gross notional tells the story: {RISING_FACT}.",
        f"Equities did not rise: {RISING_FACT}.",
        f"Equities were flat: {RISING_FACT}.",
        f"Equities and debt rose: {RISING_FACT}, and {FALLING_FACT}.",
        f"Equities rose in 2026Q2: {RISING_FACT}.",
        f"## Equities fell\n\n{RISING_FACT}.",
        f"## 2025Q1\n\n{RISING_FACT}.",
        f"{RISING_FACT}.\n\nThat is a steep decline.",
        "See <Each index> for more.",
        f"{RISING_FACT}. [More](https://example.com/a).",
        f"{RISING_FACT}. [More]( //example.com).",
        f"{RISING_FACT}. ![chart](chart.png)",
    ],
)
def test_validate_draft_rejects_unsupported_claims(draft):
    assert verify.validate_draft(resolve_placeholders(draft), FACT_REGISTRIES["en"])


@pytest.mark.parametrize(
    "draft",
    [
        f"Holdings fell: {PARTIAL_FACT}.",
        f"{PARTIAL_FACT}. That is a sharp drop.",
        f"{PARTIAL_FACT}, smaller than before.",
        f"## Holdings collapsed\n\n{PARTIAL_FACT}.",
        f"{PARTIAL_FACT}. Municipal debt fell, and <average coupon>.",
        f"A dismal quarter: {PARTIAL_FACT}.",
        "Municipal debt fell in 2026Q4.",
        "Municipal debt fell in the latest quarter.",
        f"{PARTIAL_FACT}, 大幅缩水。",
    ],
)
def test_validate_draft_rejects_direction_for_incomplete_quarter(draft):
    [problem] = verify.validate_draft(resolve_placeholders(draft), FACT_REGISTRIES["en"])
    assert "incomplete quarter" in problem


@pytest.mark.parametrize(
    ("draft", "is_valid"),
    [
        ("A strong start for Acme's GPT-7: {F1}", True),
        ("## News of 2027-01-04\n\nSales are climbing. {F1} [Source](http://127.0.0.1/a)", True),
        ("Interest in energy keeps growing.", True),
        ("Acme sold $40 million of it: {F1}", False),
        ("A strong start for GPT-8: {F1}", False),
        ("Sales fell: {F1}", False),
        ("In April, {F1}", False),
        ("Read its 10-K with Rule 22e-4 in mind: {F2}", True),
        ("Read its 8-K: {F2}", False),
    ],
)
def test_validate_draft_allows_page_figure_only_inside_quote(draft, is_valid):
    registry = FactRegistry()
    page = "Acme Inc. said GPT-7 sales rose to $40 million in March. "
    page += "Gov. Li cited its 10-K and Rule 22e-4."
    assert len(registry.add_facts(quotes.build_text_quotes(page, "page", "news.test"))) == 2
    today = FactPeriod.parse("2027-01-04")
    assert (
        not verify.validate_draft(draft, registry, allowed_urls=["http://127.0.0.1/a"], today=today)
    ) == is_valid


_FRAGMENTS = (
    "{F1}|{F13}|{F16}|rose|fell|than|higher than|debt|from|on|to|in|Q3|2026|2026Q9|May|31|$|-|"
    "4.1|%|B|over the month|first quarter|"
    ".|,|\n|## |1. |第三季度|年|十二月|较|两|more funds|İ|\u017f|\u0663"
)


@given(st.lists(st.sampled_from(_FRAGMENTS.split("|")), max_size=30), st.sampled_from(["", " "]))
def test_validate_draft_rejects_invented_figure_in_arbitrary_text(fragments, separator):
    assert verify.validate_draft(
        separator.join(fragments) + "\n\nIt was $123.4B.", FACT_REGISTRIES["en"]
    )


@pytest.mark.parametrize(("state", "is_valid"), [("Ohio", True), ("Texas", False), ("Utah", False)])
def test_validate_draft_accepts_only_first_state_as_top_ranked(state, is_valid):
    registry = FactRegistry()
    [table] = registry.add_facts(
        [CitableFact(source="s", text="| t |", kind="table", subjects=("ohio", "texas"))]
    )
    draft = f"## States\n\n{state} tops the table.\n\n{{{table.id}}}"
    assert (verify.validate_draft(draft, registry) == []) == is_valid
