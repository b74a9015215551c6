"""Validate comparatives and superlatives against the facts."""

import re
from collections.abc import Iterator, Sequence

from hermes_pipelines.review.facts.registry import CitableFact
from hermes_pipelines.review.verify.restatements import DIRECTION_SIGNS
from hermes_pipelines.review.verify.tokenizer import DraftToken, extract_subjects, take_clause
from hermes_pipelines.review.vocabulary import load_us_states

_LESS_THAN_WORDS = re.compile(
    "lower|small|less|below|cheap|discount|under|trail|lag|worse|[低小少输]|便宜", re.IGNORECASE
)
_PRICE_WORDS = re.compile(
    "cheap|pric|dearer|expensive|discount|premium|pa[yi]|贵|便宜", re.IGNORECASE
)
_SIZE_MEASURES = ("market_value", "notional", "share_of_holdings", "share_of_corporate")
_NEUTRAL_WORDS = re.compile(
    "the|of|is|was|are|were|by|far|still|remains?|named|single|sectors?|holdings?|positions?|"
    "exposures?|asset|class|type|portfolios?",
    re.IGNORECASE,
)
"""Any other word may restrict the ranking, as in "the largest derivative position"."""


def validate_comparison(
    sentence: Sequence[DraftToken],
    index: int,
    context_facts: Sequence[CitableFact],
    all_facts: Sequence[CitableFact],
) -> Iterator[str]:
    token = sentence[index]
    if token.kind == "ranking":
        yield from _validate_ranking(sentence, index, context_facts, all_facts)
    elif token.kind in ("comparison", "outperformance"):
        before, after = take_clause(sentence[:index][::-1]), take_clause(sentence[index + 1 :])
        if extract_subjects(before) and extract_subjects(after):
            pair = extract_subjects(before)[0], extract_subjects(after)[0]
            measures = {
                other_token.key for other_token in sentence if other_token.kind == "measure"
            }
            measures |= {"pe"} if _PRICE_WORDS.search(token.text) else set()
            subject_facts = [
                fact for fact in all_facts if fact.subjects[:1] in (pair[:1], pair[1:])
            ]
            results = _evaluate_comparison(
                token, before, pair, [fact for fact in context_facts if measures <= {fact.measure}]
            )
            results = results or _evaluate_comparison(
                token, before, pair, [fact for fact in subject_facts if measures <= {fact.measure}]
            )
            if not (results and all(results)):
                yield f'The facts do not show {pair[0]} "{token.text}" {pair[1]}.'
        elif token.kind == "comparison":
            yield from _validate_valuation(token, before, after, context_facts, all_facts)


def is_less_than(token: DraftToken) -> bool:
    return bool(_LESS_THAN_WORDS.search(token.text))


def _validate_valuation(
    token: DraftToken,
    before: Sequence[DraftToken],
    after: Sequence[DraftToken],
    context_facts: Sequence[CitableFact],
    all_facts: Sequence[CitableFact],
) -> Iterator[str]:
    """Validate a claim such as "Japan looks cheap" against P/E facts.

    The reference is the next subject that is named or cited, or else the world.
    """
    cited_subjects = [fact.subjects[0] for fact in context_facts if fact.measure == "pe"]
    if (
        cited_subjects
        and (named_subjects := extract_subjects([*before, *after]))
        and named_subjects[0] in cited_subjects
    ):
        other_subjects = (
            name
            for name in (*named_subjects, *cited_subjects, "world")
            if name != named_subjects[0]
        )
        pair = named_subjects[0], next(other_subjects, "world")
        pe_facts = [fact for fact in all_facts if fact.measure == "pe" and fact.subjects[0] in pair]
        if not all(_evaluate_comparison(token, before, pair, pe_facts)):
            yield f'The P/Es do not show {pair[0]} as "{token.text}" relative to {pair[1]}.'


def _evaluate_comparison(
    token: DraftToken,
    before: Sequence[DraftToken],
    pair: tuple[str, str],
    facts: Sequence[CitableFact],
) -> list[bool]:
    """Return whether the comparison is true, for each measure and period that `pair` shares."""
    expects_less = is_less_than(token) != any(
        other_token.kind == "negation" for other_token in before
    )
    by_magnitude = any(
        other_token.kind in DIRECTION_SIGNS for other_token in before
    )  # as in "fell more than"
    is_change = by_magnitude or token.kind == "outperformance"
    left_facts, right_facts = (
        [fact for fact in facts if name in fact.subjects and fact.is_change == is_change]
        for name in pair
    )
    return [
        (abs(left.value) < abs(right.value) if by_magnitude else left.value < right.value)
        == expects_less
        for left in left_facts
        for right in right_facts
        if left is not right and (left.measure, left.period) == (right.measure, right.period)
        if left.value is not None and right.value is not None
    ]


def _validate_ranking(
    sentence: Sequence[DraftToken],
    index: int,
    context_facts: Sequence[CitableFact],
    all_facts: Sequence[CitableFact],
) -> Iterator[str]:
    clause_tokens = [*take_clause(sentence[:index][::-1]), *take_clause(sentence[index + 1 :])]
    named_subjects, token = extract_subjects(clause_tokens), sentence[index]
    for table in (
        fact for fact in context_facts if fact.kind == "table" and not is_less_than(token)
    ):
        if (
            len(named_subjects) == 1
            and named_subjects[0] in table.subjects[1:]
            and named_subjects[0] in load_us_states().values()
        ):
            yield f'"{token.text}" does not agree with the order of {{{table.id}}}.'
    if len(named_subjects) != 1 or any(
        other_token.kind != "subject" and not _NEUTRAL_WORDS.fullmatch(other_token.text)
        for other_token in clause_tokens
    ):
        return
    sign = -1 if is_less_than(token) else 1
    size_facts = [
        fact
        for fact in all_facts
        if fact.measure in _SIZE_MEASURES and not fact.is_change and fact.placement != "lead"
    ]
    for fact in (
        fact for fact in context_facts if fact in size_facts and named_subjects[0] in fact.subjects
    ):
        for other_fact in size_facts:
            comparison_key = (other_fact.source, other_fact.measure, other_fact.period)
            outranks = sign * (other_fact.value or 0) > sign * (fact.value or 0)
            if outranks and comparison_key == (fact.source, fact.measure, fact.period):
                yield f'"{token.text}" does not agree with {{{other_fact.id}}}: {other_fact.text}.'
                return
