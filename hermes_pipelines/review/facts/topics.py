"""Map each aggregate to its briefing heading and its fact builder."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from hermes_pipelines.review.facts import filings, markets
from hermes_pipelines.review.facts.formatter import FactFormatter
from hermes_pipelines.review.facts.registry import CitableFact
from hermes_pipelines.review.vocabulary import Language
from hermes_pipelines.schemas import Payload


class BriefingTopic(NamedTuple):
    heading: str
    build_facts: Callable[[Payload, FactFormatter], Iterator[CitableFact]]


TOPICS = {
    "notional_aggregation": BriefingTopic("Exposure", filings.build_exposure_facts),
    "asset_holdings_trend": BriefingTopic("Holdings", filings.build_holdings_facts),
    "municipal_debt_summary": BriefingTopic("Municipals", filings.build_municipal_facts),
    "industry_aggregation": BriefingTopic("Sectors", filings.build_sector_facts),
    "world_pe_aggregation": BriefingTopic("Valuations", markets.build_valuation_facts),
    "wilshire_aggregation": BriefingTopic("Indices", markets.build_index_facts),
    "bond_risk_aggregation": BriefingTopic("Bond risk", markets.build_bond_risk_facts),
}


def build_payload_facts(payload: Payload, language: Language = "en") -> list[CitableFact]:
    if not payload.rows:
        return []
    return list(TOPICS[payload.name].build_facts(payload, FactFormatter(payload.name, language)))
