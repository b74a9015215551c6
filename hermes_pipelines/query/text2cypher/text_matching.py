"""Normalize questions for exact matching, and rank them by similarity."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_QUOTE_CHARACTERS = r"['\"`\u2018\u2019\u201c\u201d]"
_QUOTE_PATTERN = re.compile(rf"(?<!\d){_QUOTE_CHARACTERS}|{_QUOTE_CHARACTERS}(?!\d)")
_PUNCTUATION_PATTERN = re.compile(
    r"""
    [?¿。\uff1f\uff01] | !(?!=)                   # but not in !=
    | \.(?!\d)                                   # but not in 1.5 or .5
    | (?<!\d)[,;:] | [,;:](?!\s*\d)              # but not in 1,500
    | (?<=[^\W\d])-(?=[^\W\d])                   # asset-backed, but not A- or -5
    """,
    re.VERBOSE,
)
_TOKEN_PATTERN = re.compile(r"[-+.]?\d(?:\w|[.,:](?=\d))*|\w+|\S")


def normalize_question(question: str) -> str:
    """Remove case, spacing, quotes and punctuation, but keep words, digits, signs and symbols."""
    text = _QUOTE_PATTERN.sub("", unicodedata.normalize("NFC", question).lower())
    return " ".join(_TOKEN_PATTERN.findall(_PUNCTUATION_PATTERN.sub(" ", text)))


def rank_by_similarity(question: str, candidates: Sequence[str], count: int) -> list[int]:
    """Return the indices of the `count` most similar `candidates`, best first.

    Use this to select examples and suggestions, never a translation.
    """
    candidate_stems = list(map(_extract_stems, candidates))
    document_frequency = Counter(stem for stems in candidate_stems for stem in stems)
    question_stems = _extract_stems(question)

    def sum_weights(stems: set[str]) -> float:
        return sum(
            math.log(1 + len(candidates) / document_frequency[stem]) ** 2 for stem in sorted(stems)
        )

    similarities = [
        sum_weights(stems & question_stems) / math.sqrt(sum_weights(stems) or 1)
        for stems in candidate_stems
    ]
    return sorted(range(len(candidates)), key=lambda index: -similarities[index])[:count]


def _extract_stems(question: str) -> set[str]:
    return {word.removesuffix("s")[:6] for word in re.findall(r"\w+", normalize_question(question))}
