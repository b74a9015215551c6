"""Tokenize draft text into subjects, measures, periods, numbers and directions."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from hermes_pipelines.review.facts.registry import CITATION_PATTERN, FactRegistry
from hermes_pipelines.review.verify import numbers, periods
from hermes_pipelines.review.vocabulary import load_us_states, load_vocabulary

_IDIOMS = (
    r"(?<![a-z])(?:(?:ma[dk]\w+|add\w*|sum\w*|set\w*|show\w*|c[ao]m\w+|end\w*|follow\w*|catch\w*|"
    r"h[oe]ld\w*|keep\w*|lin\w+|round\w*|t[ao]\w*k\w*)[ -]up|up[ -]to[ -]date|up (?:next|front)|"
    r"(?:br\w*k\w*|drill\w*|boil\w*|c[ao]m\w+)[ -]down|(?:further|lower) down|in advance|"
    r"fall\w* (?:under|into|within|outside)|not only|no doubt|of course|N-PORT|Atlantic)(?![a-z])|"
    r"不过|不仅|不少|不同|不妨|不完整|未来|未知|升级|涨跌|升降"
)
_COMPARISON_PATTERNS = (
    "(?:higher|larger|bigger|greater|more|lower|smaller|less|further|faster) than",
    "(?:cheaper|pricier|dearer|(?:more|less) expensive) than",
    "(?:discount|premium) to",
    "cheap(?:er)?|pricey|pricier|dearer|(?:less )?expensive|pa(?:ys?|id|ying) (?:more|less)",
    "昂贵|偏贵|便宜",
    "above|below|exceed(?:s|ed)?",
    "[高大多低小少]于|超过",
)
_OUTPERFORMANCE_PATTERNS = (
    "(?:outpac|outperform|underperform|trail|lagg)(?:ed|es|s)|lags|beats?|outdid|outran",
    "(?:held up |did |fared )?(?:better|worse) than",
    "跑[赢输]",
)
_RANKING_PATTERNS = (
    "(?<!-)(?:largest|biggest|smallest)",
    "dominat(?:e|es|ed)",
    "top(?:s|ped)(?= the)",
)
_NAME_WITH_DIGITS = re.compile(
    r"\b[A-Za-z]+-?\d[\w.]*\b|(?<=[a-z,] )[A-Z][A-Za-z]+ \d[\d.]*\b(?!%)|"
    r"\b(?:\d\d?-[A-Z]|13[DFG]|\d+[a-z]\d?-\d+)\b"  # forms and rules: 10-K, 13F, 22e-4
)
_CHARACTER_NORMALIZATION = str.maketrans("\u2212\u2010\u2011\u2019", "---'", "*_`~\\")


class DraftToken(NamedTuple):
    kind: str
    """The name of a regex group in `DraftTokenizer`."""
    text: str
    key: str = ""
    """The fact ID, subject or measure that the token refers to."""


def take_clause(tokens: Sequence[DraftToken]) -> list[DraftToken]:
    """Return the leading tokens, up to the first clause boundary."""

    def is_in_clause(token: DraftToken) -> bool:
        is_boundary = token.kind in ("separator", "sentence_end", "citation")
        return not is_boundary and token.text not in ("but", "while", "而", "但")

    return list(takewhile(is_in_clause, tokens))


def extract_subjects(tokens: Sequence[DraftToken]) -> list[str]:
    """Return the subjects. A category counts only if alone: "US stocks" refers to the US."""
    subjects = [token.key for token in tokens if token.kind == "subject"]
    return [key for key in subjects if key not in load_vocabulary().categories] or subjects


def normalize_text(text: str) -> str:
    """Strip emphasis and invisible characters, and normalize digits and whitespace."""
    text = unicodedata.normalize("NFKC", text).translate(_CHARACTER_NORMALIZATION)
    visible = "".join(
        character for character in text if unicodedata.category(character) not in ("Cf", "Mn")
    )
    return re.sub(r"\u2013(?=[$\d])", "-", " ".join(visible.split()))


class DraftTokenizer:
    def __init__(self, registry: FactRegistry) -> None:
        vocabulary_data, facts = load_vocabulary(), registry.facts.values()
        names = {
            name: list[str]() for fact in facts for name in fact.subjects
        } | vocabulary_data.subjects
        names |= {name: [] for name in load_us_states().values()}
        names |= {name: category.names for name, category in vocabulary_data.categories.items()}
        if all(fact.kind == "quote" for fact in facts):
            names = {}  # Without aggregate facts, subject names are ordinary words.
        subjects = {
            normalize_text(alias): name
            for name, aliases in names.items()
            for alias in (name, *aliases)
        }
        measures = {
            word: name
            for name, measure in vocabulary_data.measures.items()
            for word in measure.names
        }
        self._keys = {phrase.casefold(): key for phrase, key in (subjects | measures).items()}
        quotes = (normalize_text(fact.text) for fact in facts if fact.kind == "quote")
        alphanumeric_names = {name for quote in quotes for name in _NAME_WITH_DIGITS.findall(quote)}
        loose_names = (
            word for measure in vocabulary_data.measures.values() for word in measure.loose_names
        )
        words_by_kind = {kind: text.split() for kind, text in vocabulary_data.words.items()}
        patterns = {
            "citation": CITATION_PATTERN.pattern,
            "subject": _build_phrase_pattern(subjects),
            "comparison": _join_patterns(_COMPARISON_PATTERNS),
            "outperformance": _join_patterns(_OUTPERFORMANCE_PATTERNS),
            "ranking": _join_patterns(_RANKING_PATTERNS),
            **{
                kind: _join_patterns(patterns)
                for kind, patterns in vocabulary_data.sentiments.items()
            },
            "idiom": f"{_IDIOMS}|{numbers.NUMBER_IDIOM_PATTERN}",
            "measure": _build_phrase_pattern(measures),
            "base": periods.BASE_PERIOD_PATTERN,
            "span": periods.SPAN_PATTERN,
            "period": periods.PERIOD_PATTERN,
            "name": _build_phrase_pattern(alphanumeric_names) + r"(?![.,]?\d| ?%)",
            "number": f"{numbers.DIGIT_NUMBER_PATTERN}|{numbers.WORD_NUMBER_PATTERN}",
            "fund_count": r"(?:more|fewer) funds|更[多少]的?基金",
            **{kind: _build_phrase_pattern(words_by_kind[kind]) for kind in ("up", "down", "flat")},
            **{
                kind: _build_phrase_pattern(words_by_kind[kind])
                for kind in ("negation", "conditional", "conjunction")
            },
            "sentence_end": r"[.!?](?=[\s\"”)]|$)|[。!?]",
            "separator": r"[,;:()|、—\u2013\"“”]|(?<= )-(?= )",
            "word": _build_phrase_pattern([*words_by_kind["neutral"], *loose_names])
            + r"|[a-z]+|\S",
        }
        combined_pattern = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in patterns.items())
        self._pattern = re.compile(combined_pattern, re.IGNORECASE)

    def tokenize(self, text: str) -> list[DraftToken]:
        tokens = [
            self._build_token(str(match.lastgroup), match[0])
            for match in self._pattern.finditer(normalize_text(text))
        ]
        non_equity_subjects = load_vocabulary().categories["stocks"].excludes
        for index, (previous_token, token) in enumerate(pairwise(tokens), 1):
            if (
                previous_token.kind == "subject"
                and token.key == "common equity"
                and previous_token.key not in non_equity_subjects
            ):
                tokens[index] = token._replace(key="stocks")  # as in "German equities"
        return tokens

    def _build_token(self, kind: str, text: str) -> DraftToken:
        if kind == "citation":
            return DraftToken(kind, text, text[1:-1])
        if kind == "fund_count":
            return DraftToken("down" if re.search("(?i)fewer|少", text) else "up", text, "funds")
        if kind == "word" and text.isnumeric() and unicodedata.category(text) != "Lo":
            return DraftToken("number", text)
        return DraftToken(kind, text, self._keys.get(text.casefold(), ""))


def _join_patterns(patterns: Sequence[str]) -> str:
    english = "|".join(pattern for pattern in patterns if pattern.isascii())
    chinese = (pattern for pattern in patterns if not pattern.isascii())
    return "|".join([f"(?<![a-z])(?:{english})(?![a-z])", *chinese])


def _build_phrase_pattern(phrases: Iterable[str]) -> str:
    """Build a regex for `phrases`, longest first, with word boundaries except in Chinese."""

    def add_word_boundaries(phrase: str) -> str:
        pattern = re.escape(phrase)
        if len(phrase) == 2 and phrase.isupper():
            pattern = f"(?-i:{pattern})"
        lookbehind = "(?<![a-z])" if phrase[0].isascii() and phrase[0].isalpha() else ""
        lookahead = r"(?!\d)" if phrase[-1].isdigit() else "(?![a-z])" * phrase[-1].isascii()
        return lookbehind + pattern + lookahead

    alternatives = map(add_word_boundaries, sorted(phrases, key=len, reverse=True))
    return f"(?:{'|'.join(alternatives) or '(?!)'})"
