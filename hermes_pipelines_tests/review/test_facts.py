import pytest

from hermes_pipelines.review import template, verify
from hermes_pipelines.review.facts.registry import FactRegistry
from hermes_pipelines.review.facts.topics import build_payload_facts
from hermes_pipelines_tests.review import market_data


def make_holdings_facts(quarters):
    rows = market_data.make_quarterly_rows(market_data.make_asset_rows, quarters)
    return build_payload_facts(market_data.make_payload("asset_holdings_trend", rows))


@pytest.mark.parametrize(
    "text",
    [
        # 78.6 + 28.4 + 0.3745 - 0.0235 = 107.351, against 100.51
        "the market value of all holdings was $107.4B in 2026Q3 (with 42 funds reporting)",
        "the market value of all holdings rose 6.8% in 2026Q3 from 2026Q2 "
        "(with 42 funds reporting against 40)",
        "the market value of all holdings was $12.0B in 2026Q4 (an incomplete quarter)",
        "the market value of all holdings was $107.4B in the latest filings, to 2026-10-31 "
        "(43 funds, the oldest as of 2026-07-31)",
        "the gross notional of all holdings was $119.8B in 2026Q3 "
        "(with 42 funds reporting; 3 positions without a notional)",
        "the gross notional of currency derivatives was $10.2B in 2026Q3 "
        "(3 positions without a notional)",
        "the like-for-like value of debt fell 6.3% in 2026Q3 from 2026Q2",
        "the gross notional of currency derivatives rose 27.5% in 2026Q3 from 2026Q2",
        "the market value of the Energy sector fell 17.1% in 2026Q3 from 2026Q2",
        "the share of corporate holdings with no known sector was 10.1% in 2026Q3",
        "the DAX fell 9.8% in the year to date as of 2026-09-30",
    ],
)
def test_fact_text_states_subject_measure_figure_and_period(text):
    assert text in [fact.text for fact in market_data.build_fact_registry().facts.values()]


@pytest.mark.parametrize(
    "quarters",
    [{"2026Q2": 6, "2026Q3": 42}, {"2026Q2": 40, "2026Q3": 6}, {"2026Q1": 40, "2026Q3": 42}],
)
def test_holdings_facts_compare_only_consecutive_complete_quarters(quarters):
    facts = make_holdings_facts(quarters)
    assert facts
    assert not [fact for fact in facts if fact.is_change or "Since" in fact.text]


def test_holdings_facts_compare_q1_with_previous_q4():
    facts = make_holdings_facts({"2025Q4": 40, "2026Q1": 40})
    assert facts[1].text.endswith("rose 6.8% in 2026Q1 from 2025Q4")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_template_draft_passes_validation(language):
    registry = market_data.build_fact_registry(language)
    assert verify.validate_draft(template.build_template_draft(registry), registry) == []


def test_template_draft_covers_all_topics_and_starts_with_incomplete_quarter_note():
    registry = market_data.build_fact_registry()
    sections = registry.expand_citations(template.build_template_draft(registry)).split("## ")[1:]
    assert [section.partition("\n")[0] for section in sections] == [
        "In brief", "Exposure", "Holdings", "Municipals", "Sectors", "Valuations", "Indices",
        "Bond risk",
    ]  # fmt: skip
    assert "2026Q4 is incomplete, with 6 funds reporting" in sections[0]


def test_fact_text_escapes_markdown_in_issuer_name():
    registry = FactRegistry()
    registry.add_facts(
        build_payload_facts(
            market_data.make_bond_payload(market_data.make_bond_row("A|B\n# [x](y) <b> {F1}", 100))
        )
    )
    assert r"A\|B # \[x\](y) \<b\> \{F1\}" in registry.expand_citations("{F3}")
