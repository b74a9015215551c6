"""Match typed figures to facts. One is allowed only in a sentence that restates a fact exactly."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import asdict

from hermes_pipelines.review.facts.registry import CitableFact
from hermes_pipelines.review.verify import numbers, periods
from hermes_pipelines.review.verify.tokenizer import DraftToken
from hermes_pipelines.review.vocabulary import load_vocabulary

DIRECTION_SIGNS = {"up": 1, "down": -1, "flat": 0}


def find_restated_facts(
    sentence: Sequence[DraftToken], facts: Sequence[CitableFact]
) -> list[CitableFact]:
    """Return the facts that `sentence` restates, if any.

    That is one fact, or a change and its resulting level, as in "fell 5.6% in 2026Q3, to $8.4B".
    """
    token_pairs = enumerate(pairwise(sentence))
    to_index = next(
        (
            index
            for index, (token, next_token) in token_pairs
            if token.text in ("to", "至") and next_token.kind == "number"
        ),
        None,
    )
    if to_index is None:
        return [fact] if (fact := _find_restated_fact(sentence, facts)) else []
    change_fact = _find_restated_fact(
        [*sentence[:to_index], *sentence[to_index + 2 :]],
        [fact for fact in facts if fact.is_change],
    )
    return [
        restated_fact
        for level_fact in facts
        if change_fact
        and not level_fact.is_change
        and numbers.matches_fact_value(sentence[to_index + 1].text, level_fact, None)
        if (level_fact.subjects, level_fact.measure, level_fact.period)
        == (change_fact.subjects, change_fact.measure, change_fact.period)
        for restated_fact in (change_fact, level_fact)
    ]


def _find_restated_fact(
    sentence: Sequence[DraftToken], facts: Sequence[CitableFact]
) -> CitableFact | None:
    typed_numbers = [token.text for token in sentence if token.kind == "number"]
    directions = {
        DIRECTION_SIGNS[token.kind] for token in sentence if token.kind in DIRECTION_SIGNS
    }
    if len(typed_numbers) != 1 or len(directions) > 1:
        return None
    direction = next(iter(directions), None)
    matching_facts = (
        fact for fact in facts if numbers.matches_fact_value(typed_numbers[0], fact, direction)
    )
    return next((fact for fact in matching_facts if _is_exact_restatement(sentence, fact)), None)


def _is_exact_restatement(sentence: Sequence[DraftToken], fact: CitableFact) -> bool:
    # Only a citation includes the incomplete-data warning, or the positions without a notional.
    if fact.is_partial or not fact.measure or (fact.measure == "notional" and not fact.is_change):
        return False
    loose_names = load_vocabulary().measures[fact.measure].loose_names
    has_measure = fact.measure == "index" or any(
        token.key == fact.measure or token.text.lower() in loose_names for token in sentence
    )
    subjects = _get_specific_subjects(fact)
    has_subject = not subjects or any(token.key == subjects[0] for token in sentence)
    allowed_words = {*load_vocabulary().words["neutral"].split(), *loose_names}
    return (
        has_measure
        and has_subject
        and _has_full_period(sentence, fact)
        and all(
            token.text.lower() in allowed_words or _is_token_supported(token, fact)
            for token in sentence
        )
    )


def _get_specific_subjects(fact: CitableFact) -> list[str]:
    """Return subjects other than categories: "energy bonds" is not the Energy sector."""
    return [name for name in fact.subjects if name not in load_vocabulary().categories]


def _has_full_period(sentence: Sequence[DraftToken], fact: CitableFact) -> bool:
    named_periods = [
        asdict(periods.parse_period(token.text))
        for token in sentence
        if token.kind in ("period", "span")
    ]
    expected_period = asdict(fact.period) if fact.period else {}
    return all(
        value in (None, "quarter") or any(period[component] == value for period in named_periods)
        for component, value in expected_period.items()
    )


def _is_token_supported(token: DraftToken, fact: CitableFact) -> bool:
    match token.kind:
        case "number" | "sentence_end" | "separator":
            return True
        case "citation":
            return token.key == fact.id
        case "subject":
            return token.key in _get_specific_subjects(fact)
        case "measure":
            return token.key == fact.measure
        case "period" | "span" | "base":
            fact_period = fact.base_period if token.kind == "base" else fact.period
            return bool(
                fact_period and periods.parse_period(token.text).matches_period(fact_period)
            )
        case "up" | "down":
            return fact.is_change and DIRECTION_SIGNS[token.kind] * (fact.value or 0) > 0
    return False
