"""Build the briefing draft from a template when no LLM is configured."""

from collections.abc import Iterable
from itertools import groupby

from hermes_pipelines.review.facts.registry import CitableFact, FactRegistry
from hermes_pipelines.review.facts.topics import TOPICS

AUTHOR_NAME = "template"


def build_template_draft(registry: FactRegistry) -> str:
    facts_by_topic = {
        source: [fact for fact in facts if fact.placement != "spare"]
        for source, facts in groupby(registry.facts.values(), key=lambda fact: fact.source)
    }
    # Use each topic's last lead fact, which is the change if there is one.
    lead_facts = [
        [fact for fact in facts if fact.placement == "lead"] for facts in facts_by_topic.values()
    ]
    summary_facts = [facts[-1] for facts in lead_facts if facts]
    summary_facts += [
        fact for fact in registry.facts.values() if fact.is_partial and not fact.measure
    ][:1]
    blocks = (
        ["## In brief", "\n".join(f"- {{{fact.id}}}." for fact in summary_facts)]
        if summary_facts
        else []
    )
    for source, facts in facts_by_topic.items():
        prose = _format_citation_sentences(fact for fact in facts if not fact.is_partial)
        notes = _format_citation_sentences(fact for fact in facts if fact.is_partial)
        tables = [f"{{{fact.id}}}" for fact in facts if fact.kind == "table"]
        blocks += [f"## {TOPICS[source].heading}", prose, *tables, notes]
    return "\n\n".join(filter(None, blocks))


def _format_citation_sentences(facts: Iterable[CitableFact]) -> str:
    return " ".join(f"{{{fact.id}}}." for fact in facts if fact.kind != "table")
