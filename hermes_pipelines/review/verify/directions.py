"""Validate words that claim a rise, a fall or no change against the facts."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from hermes_pipelines.review.facts.registry import CitableFact
from hermes_pipelines.review.verify import comparisons, periods
from hermes_pipelines.review.verify.restatements import DIRECTION_SIGNS
from hermes_pipelines.review.verify.tokenizer import DraftToken, extract_subjects, take_clause

_FLAT_THRESHOLD = 0.005
_COMPARATIVE = re.compile("(?:higher|larger|bigger|greater|more|lower|smaller|less) than", re.I)
_SENTIMENT_DIRECTIONS = {"good": "up", "bad": "down"}
_CONTINUATION_WORDS = ("further", "again", "keep", "keeps", "continue", "continues")
"""These make a conditional a claim: "if it falls further" implies that it has fallen."""


def validate_directions(
    sentence: Sequence[DraftToken],
    context_facts: Sequence[CitableFact],
    all_facts: Sequence[CitableFact],
) -> Iterator[str]:
    """Yield a problem for each direction or comparison that the facts do not support.

    `context_facts` are the facts cited by the sentence, or else by its paragraph or section.
    """
    sentence = [_convert_comparative(sentence, index) for index in range(len(sentence))]
    start, subjects = 0, list[str]()
    for index, token in enumerate(sentence):
        yield from comparisons.validate_comparison(sentence, index, context_facts, all_facts)
        if token.kind == "citation":
            start = index + 1
        if token.kind not in DIRECTION_SIGNS and not _is_sentiment_claim(sentence, index):
            continue
        before = sentence[start:index]
        after = list(
            takewhile(
                lambda other_token: other_token.kind not in DIRECTION_SIGNS,
                take_clause(sentence[index + 1 :]),
            )
        )
        subject_follows = bool(
            after and after[0].text in ("in", "of", "for") and extract_subjects(after[:3])
        )
        subjects = (
            extract_subjects(after if subject_follows else before)
            or subjects
            or extract_subjects(after)
        )
        start = index + 1 + len(after) * subject_follows
        preceding_tokens = take_clause(sentence[:index][::-1])
        kinds = {other_token.kind for other_token in preceding_tokens}
        if "conditional" in kinds and not any(
            other_token.text in _CONTINUATION_WORDS for other_token in (*preceding_tokens, *after)
        ):
            continue
        qualifiers = [
            other_token
            for other_token in (*before, *after)
            if other_token.kind in ("period", "span", "measure")
        ]
        if token.key:  # For example "fewer funds", which implies its measure.
            claims = [
                _find_referenced_facts(
                    "",
                    [*qualifiers, token._replace(kind="measure")],
                    [fact for fact in all_facts if fact.is_change],
                    (),
                )
            ]
        else:
            claims = [
                _find_referenced_facts(subject, qualifiers, context_facts, all_facts)
                for subject in subjects or [""]
            ]
        check_claim = _check_sentiment if token.kind in _SENTIMENT_DIRECTIONS else _check_direction
        yield from filter(
            None, (check_claim(token, "negation" in kinds, claim_facts) for claim_facts in claims)
        )


def _is_sentiment_claim(sentence: Sequence[DraftToken], index: int) -> bool:
    """Return whether the token is sentiment that modifies no direction, unlike "fell strongly"."""
    neighbors = sentence[max(index - 1, 0) : index + 3]
    return sentence[index].kind in _SENTIMENT_DIRECTIONS and not any(
        other_token.kind in DIRECTION_SIGNS for other_token in neighbors
    )


def _convert_comparative(sentence: Sequence[DraftToken], index: int) -> DraftToken:
    """Treat "smaller than before" as a direction, but leave "smaller than debt" a comparison."""
    token = sentence[index]
    if _COMPARATIVE.fullmatch(token.text) and not extract_subjects(
        take_clause(sentence[index + 1 :])
    ):
        return DraftToken("down" if comparisons.is_less_than(token) else "up", token.text)
    return token


def _find_referenced_facts(
    subject: str,
    qualifiers: Sequence[DraftToken],
    context_facts: Sequence[CitableFact],
    all_facts: Sequence[CitableFact],
) -> list[CitableFact]:
    """Return the change facts and incomplete-quarter facts that a claim may refer to."""

    def is_referenced(fact: CitableFact) -> bool:
        named_periods = [
            periods.parse_period(other_token.text)
            for other_token in qualifiers
            if other_token.kind != "measure"
        ]
        if not all(
            any(map(period.matches_period, periods.list_equivalent_periods(fact)))
            for period in named_periods
        ):
            return False
        measures = {other_token.key for other_token in qualifiers if other_token.kind == "measure"}
        is_match = subject in ("", *fact.subjects) and (not measures or fact.measure in measures)
        return fact.is_partial or (fact.is_change and is_match)

    if (matching_facts := list(filter(is_referenced, context_facts))) or not subject:
        return matching_facts
    has_period = any(other_token.kind != "measure" for other_token in qualifiers)
    return [fact for fact in filter(is_referenced, all_facts) if has_period or not fact.is_partial]


def _check_direction(
    token: DraftToken, is_negated: bool, facts: Sequence[CitableFact]
) -> str | None:
    if any(fact.is_partial for fact in facts):
        advice = "An incomplete quarter has no rise or fall. If you mean another quarter, name it."
        return (
            None if is_negated else f'"{token.text}" may refer to an incomplete quarter. {advice}'
        )
    if not facts:
        return f'"{token.text}" claims a change that no cited fact supports.'
    sign = DIRECTION_SIGNS[token.kind]
    for fact in facts:
        value = fact.value or 0
        if (sign * value > 0 if sign else abs(value) < _FLAT_THRESHOLD) == is_negated:
            return f'"{token.text}" does not agree with {{{fact.id}}}: {fact.text}.'
    return None


def _check_sentiment(
    token: DraftToken, is_negated: bool, facts: Sequence[CitableFact]
) -> str | None:
    """Check sentiment such as "a painful quarter", which must agree with at least one fact."""
    direction_token = token._replace(kind=_SENTIMENT_DIRECTIONS[token.kind])
    problems = [
        _check_direction(direction_token, is_negated, [fact]) for fact in facts if fact.measure
    ]
    return problems[0] if problems and all(problems) else None
