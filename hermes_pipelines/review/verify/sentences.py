"""Validate one sentence against the facts that it cites."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from msgspec.structs import replace

from hermes_pipelines.review.facts.registry import CitableFact, FactPeriod, FactRegistry
from hermes_pipelines.review.verify import directions, periods
from hermes_pipelines.review.verify.restatements import DIRECTION_SIGNS, find_restated_facts
from hermes_pipelines.review.verify.tokenizer import (
    DraftToken,
    DraftTokenizer,
    extract_subjects,
    take_clause,
)
from hermes_pipelines.review.vocabulary import load_vocabulary

_SUBJECT_LOOKAHEAD = 4
"""How many tokens to search from a claim for its subject, as in "a rise in the Nasdaq"."""
_BOUNDARY_KINDS = ("separator", "sentence_end", "conjunction")
_SELECTION_WORDS = ("focus", "focuses", "instead")
"""These allow an uncited period, as in "we focus on 2026Q3" next to another quarter's note."""
_CONTRAST_WORDS = ("despite", "unlike")
"""A clause that starts with one of these is expected to have a different subject."""


class SentenceValidator:
    def __init__(self, registry: FactRegistry, today: FactPeriod | None) -> None:
        self.tokenizer = DraftTokenizer(registry)
        self._facts = {
            fact_id: _add_category_subjects(fact) for fact_id, fact in registry.facts.items()
        }
        self._figures = [fact for fact in self._facts.values() if fact.kind != "quote"]
        self._today = today

    def find_supporting_facts(self, sentence: Sequence[DraftToken]) -> list[CitableFact]:
        if restated_facts := find_restated_facts(sentence, self._figures):
            return restated_facts
        return [self._facts[token.key] for token in sentence if token.key in self._facts]

    def validate_sentence(
        self, sentence: Sequence[DraftToken], surrounding_facts: Sequence[CitableFact]
    ) -> Iterator[str]:
        """Yield problems. `surrounding_facts` are those that the paragraph or section cites."""
        yield from self._validate_citations(sentence)
        if typed_numbers := [token.text for token in sentence if token.kind == "number"]:
            if not find_restated_facts(sentence, self._figures):
                yield (
                    f'"{typed_numbers[0]}" is a typed number, and this sentence does not restate '
                    "a fact with it exactly. Cite the fact, as {F1}, and type no number."
                )
            return
        cited_facts = self.find_supporting_facts(sentence)
        context_facts = cited_facts or surrounding_facts
        yield from self._validate_periods(sentence, context_facts, bool(cited_facts))
        if cited_facts and all(fact.kind != "quote" for fact in cited_facts):
            yield from _validate_subjects_and_measures(sentence, cited_facts)
            yield from _validate_leading_span(sentence, cited_facts[0])
        if self._is_about_figures(context_facts):
            if cited_facts or any(token.kind in DIRECTION_SIGNS for token in sentence):
                yield from _find_unknown_names(sentence, context_facts)
            if not cited_facts:
                yield from self._find_uncited_subjects(sentence, surrounding_facts)
            elif not any(fact.is_change for fact in cited_facts):
                context_facts = [
                    *cited_facts,
                    *(fact for fact in surrounding_facts if fact.is_partial),
                ]
            yield from directions.validate_directions(sentence, context_facts, self._figures)
        else:
            yield from self._find_quote_contradictions(sentence, cited_facts)

    def _is_about_figures(self, context_facts: Sequence[CitableFact]) -> bool:
        only_quotes = bool(context_facts) and all(fact.kind == "quote" for fact in context_facts)
        return bool(self._figures) and not only_quotes

    def _validate_citations(self, sentence: Sequence[DraftToken]) -> Iterator[str]:
        """Reject unknown citations, and adjacent words that alter a fact: "{F1} in Europe"."""
        for index, token in enumerate(sentence):
            if token.kind != "citation":
                continue
            before, after = sentence[:index][::-1], sentence[index + 1 :]
            preceding_tokens = takewhile(
                lambda neighbor: neighbor.kind not in ("separator", "citation"), before
            )
            if not (fact := self._facts.get(token.key)):
                yield f"There is no fact {token.text}."
            elif fact.kind == "table" and (before or after):
                yield f"{token.text} is a table: put it in a paragraph of its own."
            elif any(neighbor.kind in ("negation", "conditional") for neighbor in preceding_tokens):
                yield f"{token.text} is a fact: do not negate it or make it conditional."
            elif fact.kind == "figure" and any(
                neighbor.kind not in _BOUNDARY_KINDS for neighbor in (*before[:1], *after[:1])
            ):
                yield (
                    f'{token.text} becomes the whole clause "{fact.text}". Set it off with '
                    'punctuation or a word such as "and", "while" or "that".'
                )

    def _validate_periods(
        self,
        sentence: Sequence[DraftToken],
        context_facts: Sequence[CitableFact],
        has_citations: bool,
    ) -> Iterator[str]:
        is_strict = self._is_about_figures(context_facts)
        allowed_periods: list[FactPeriod | None] = [
            period
            for fact in context_facts or self._figures
            for period in periods.list_equivalent_periods(fact)
        ]
        allowed_periods += [
            periods.parse_period(token.text)
            for token in self._tokenize_quotes(context_facts)
            if token.kind in ("period", "base")
        ]
        allowed_periods += [] if has_citations else [self._today]
        base_periods = [fact.base_period for fact in context_facts]
        if not has_citations and any(token.text in _SELECTION_WORDS for token in sentence):
            allowed_periods += [fact.period for fact in self._figures if fact.placement == "lead"]
        for token in sentence:
            if token.kind in ("period", "base") or (
                token.kind == "span" and is_strict and has_citations
            ):
                expected_periods = (
                    base_periods if token.kind == "base" and any(base_periods) else allowed_periods
                )
                named_period = periods.parse_period(token.text)
                if not any(map(named_period.matches_period, filter(None, expected_periods))):
                    yield f'"{token.text}" is not the period of a fact that is cited there.'

    def _find_uncited_subjects(
        self, sentence: Sequence[DraftToken], surrounding_facts: Sequence[CitableFact]
    ) -> Iterator[str]:
        """Yield a problem for each subject of an uncited sentence that no surrounding fact has."""
        known_subjects = {name for fact in surrounding_facts for name in fact.subjects}
        has_claim = any(
            token.kind in ("comparison", "outperformance", *DIRECTION_SIGNS) for token in sentence
        )
        if known_subjects - load_vocabulary().categories.keys() and not has_claim:
            texts = " ".join(fact.text for fact in surrounding_facts)
            known_subjects |= {token.key for token in self.tokenizer.tokenize(texts)}
            for token in sentence:
                if token.kind == "subject" and token.key not in known_subjects:
                    yield f'"{token.text}" is not the subject of a fact that is cited there.'

    def _find_quote_contradictions(
        self, sentence: Sequence[DraftToken], cited_facts: Sequence[CitableFact]
    ) -> Iterator[str]:
        quoted_directions = {
            token.kind
            for token in self._tokenize_quotes(cited_facts)
            if token.kind in DIRECTION_SIGNS
        }
        for token in sentence:
            if quoted_directions and token.kind in DIRECTION_SIGNS.keys() - quoted_directions:
                yield f'"{token.text}" contradicts the direction in the quoted text.'

    def _tokenize_quotes(self, facts: Sequence[CitableFact]) -> list[DraftToken]:
        return [
            token
            for fact in facts
            if fact.kind == "quote"
            for token in self.tokenizer.tokenize(fact.text)
        ]


def _validate_subjects_and_measures(
    sentence: Sequence[DraftToken], cited_facts: Sequence[CitableFact]
) -> Iterator[str]:
    if sentence[0].text.lower() in _CONTRAST_WORDS:
        sentence = sentence[len(take_clause(sentence)) :]
    known_keys = {name for fact in cited_facts for name in (*fact.subjects, fact.measure)}
    known_keys |= {"earnings"} if "pe" in known_keys else set()
    for token in sentence:
        if token.kind in ("subject", "measure") and token.key not in known_keys:
            yield f'"{token.text}" is not the {token.kind} of a fact that this sentence cites.'
    facts, start = {fact.id: fact for fact in cited_facts}, 0
    for index, token in enumerate(sentence):
        if token.key in facts:
            preceding_subjects, start = extract_subjects(sentence[start:index]), index
            if preceding_subjects and not set(preceding_subjects) & set(facts[token.key].subjects):
                yield (
                    f'"{preceding_subjects[-1]}" introduces {token.text}, which has another '
                    "subject."
                )


def _validate_leading_span(
    sentence: Sequence[DraftToken], first_fact: CitableFact
) -> Iterator[str]:
    """Require a leading span, as in "Over the year: {F1}, while {F2}", to match the first fact."""
    leading_tokens = takewhile(lambda token: token.kind != "citation", sentence)
    spans = [token.text for token in leading_tokens if token.kind == "span"]
    fact_periods = periods.list_equivalent_periods(first_fact)
    if (
        first_fact.is_change
        and spans
        and not any(
            periods.parse_period(span).matches_period(period)
            for span in spans
            for period in fact_periods
        )
    ):
        yield f'"{spans[0]}" introduces {{{first_fact.id}}}, which is for another period.'


def _add_category_subjects(fact: CitableFact) -> CitableFact:
    fact_keys = {*fact.subjects, fact.measure}
    categories = [
        name
        for name, category in load_vocabulary().categories.items()
        if fact_keys.isdisjoint(category.excludes)
    ]
    return replace(fact, subjects=(*fact.subjects, *categories))


def _find_unknown_names(
    sentence: Sequence[DraftToken], facts: Sequence[CitableFact]
) -> Iterator[str]:
    """Yield a problem for each capitalized mid-clause word that no fact has, except in titles."""
    fact_texts = " ".join(fact.text for fact in facts)
    claim_indexes = [
        index
        for index, token in enumerate(sentence)
        if token.kind in ("citation", *DIRECTION_SIGNS)
    ]
    sentence = sentence[: max(claim_indexes, default=0) + _SUBJECT_LOOKAHEAD]
    for is_separator, group in groupby(
        sentence, key=lambda token: token.kind in ("separator", "citation")
    ):
        clause_tokens = list(group)
        if not is_separator and any(
            len(token.text) > 3 and token.text.islower() for token in clause_tokens
        ):
            for token in clause_tokens[1:]:
                if (
                    token.kind == "word"
                    and token.text[1:]
                    and token.text[0].isupper()
                    and token.text not in fact_texts
                ):
                    yield f'"{token.text}" does not appear in any fact that is cited there.'
