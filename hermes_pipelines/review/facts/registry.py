"""Define a citable fact, and the registry that assigns citation IDs such as `{F12}`."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import astuple, replace

from hermes_pipelines.analytics.charts.shapes import clipped
from hermes_pipelines.formatting import replace_control_characters
from hermes_pipelines.schemas import ColumnKind

CITATION_PATTERN = re.compile(r"\{(F\d{1,6})\}")

_MARKUP = re.compile(r"[\\`*\[\]<>|~{}]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_SENTENCE_START = re.compile(r"(?:^[\s>#]*(?:[-*+]\s|\d+[.)]\s)?|[.!?][*_]*\s)[\s*_]*$")


class FactPeriod(Struct, frozen=True, omit_defaults=True):
    """A partially specified date or period. Unknown components are None."""

    year: int | None = None
    quarter: int | None = None
    month: int | None = None
    day: int | None = None
    span: str | None = None
    """The interval that a change is measured over: 1d, 1m, quarter, ytd or 1y."""

    @classmethod
    def parse(cls, name: str, span: str | None = None) -> "FactPeriod":
        """Parse a quarter such as `2025Q4`, or an ISO date."""
        if "Q" in name:
            return cls(int(name[:4]), int(name[-1]), span="quarter")
        year, month, day = map(int, name.split("-"))
        return cls(year, None, month, day, span)

    def matches_period(self, other: "FactPeriod") -> bool:
        """Return whether every specified component of this period equals that of `other`."""
        pairs = zip(astuple(self), astuple(other), strict=True)
        return all(own_value in (None, other_value) for own_value, other_value in pairs)


class CitableFact(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str = ""
    source: str
    text: str
    """Self-contained Markdown, which is true in any context."""
    kind: Literal["figure", "table", "quote"] = "figure"
    subjects: tuple[str, ...] = ()
    """Lower-case names: the subject, then any that contain it. For a table, its rows in order."""
    measure: str | None = None
    period: FactPeriod | None = None
    base_period: FactPeriod | None = field(name="base", default=None)
    """The quarter that a change is measured from."""
    value: float | None = None
    unit: ColumnKind | None = None
    is_change: bool = False
    is_partial: bool = field(name="partial", default=False)
    """Whether the fact is about an incomplete quarter."""
    placement: Literal["lead", "body", "spare"] = field(name="place", default="body")
    """Where the template puts the fact. "spare" repeats a table cell, so the Maker can cite it."""


class FactRegistry(Struct):
    facts: dict[str, CitableFact] = {}

    def add_facts(self, facts: Iterable[CitableFact]) -> list[CitableFact]:
        """Assign IDs to `facts` and return them. An already registered fact keeps its ID."""
        facts_by_content = {(fact.source, fact.text): fact for fact in self.facts.values()}
        registered_facts = []
        for fact in facts:
            numbered_fact = replace(fact, id=f"F{len(self.facts) + 1}")
            numbered_fact = facts_by_content.setdefault((fact.source, fact.text), numbered_fact)
            self.facts[numbered_fact.id] = numbered_fact
            registered_facts.append(numbered_fact)
        return registered_facts

    def get_cited_facts(self, draft: str) -> list[CitableFact]:
        return [
            self.facts[fact_id]
            for fact_id in dict.fromkeys(CITATION_PATTERN.findall(draft))
            if fact_id in self.facts
        ]

    def expand_citations(self, draft: str) -> str:
        """Return `draft` with each citation replaced by the text of its fact."""

        def expand_citation(citation: re.Match[str]) -> str:
            if not (fact := self.facts.get(citation[1])):
                return citation[0]
            if fact.kind == "table":
                return f"\n{fact.text}\n"
            line_prefix = draft[draft.rfind("\n", 0, citation.start()) + 1 : citation.start()]
            return capitalize_first(fact.text) if _SENTENCE_START.search(line_prefix) else fact.text

        return re.sub(r"\n{3,}", "\n\n", CITATION_PATTERN.sub(expand_citation, draft))

    def normalize_citations(self, draft: str) -> str:
        """Convert verbatim copies of a fact, `[F1]` and `{{F1}}` into the citation `{F1}`."""
        draft = re.sub(r"\{\{(F\d+)\}\}|\[(F\d+)\](?!\()", r"{\1\2}", draft)
        for fact in sorted(self.facts.values(), key=lambda fact: -len(fact.text)):
            for verbatim_text in (fact.text, capitalize_first(fact.text)):
                citation = f"{{{fact.id}}}"
                draft = draft.replace(f"{verbatim_text} {citation}", citation).replace(
                    verbatim_text, citation
                )
        return draft


def format_fact_list(facts: Iterable[CitableFact]) -> str:
    """Format `facts` for an LLM prompt, one per line, each after its citation."""
    return "\n".join(f"{{{fact.id}}} {fact.text}" for fact in facts)


def escape_markdown(text: str, max_length: int = 120) -> str:
    """Collapse untrusted `text` to one line, truncate it and escape its Markdown syntax."""
    return _MARKUP.sub(
        r"\\\g<0>", clipped(" ".join(replace_control_characters(text).split()), max_length)
    )


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]
