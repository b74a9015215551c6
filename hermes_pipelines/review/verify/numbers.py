"""Match numbers in digits or in English or Chinese words, and compare them with facts."""

import re
from decimal import Decimal

from hermes_pipelines.review.facts.registry import CitableFact

_SCALE_EXPONENTS = {
    "k": 3,
    "thousand": 3,
    "m": 6,
    "million": 6,
    "b": 9,
    "bn": 9,
    "billion": 9,
    "t": 12,
}
_SCALE_EXPONENTS |= {"tn": 12, "trillion": 12, "万": 4, "亿": 8, "万亿": 12}
_SCALE = "|".join(sorted(_SCALE_EXPONENTS, key=len, reverse=True))
_FIGURE = re.compile(
    rf"([-+]?)(\$?)([-+]?)(\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+)(\.\d+)?(?: ?({_SCALE})(?![a-z]))?"
    r"(?: ?(%|percent(?![a-z])|per cent|dollars|美元))?",
    re.IGNORECASE,
)
DIGIT_NUMBER_PATTERN = re.sub(r"\((?!\?)", "(?:", _FIGURE.pattern)

COUNT_NOUN_PATTERN = (
    "(?:funds?|bonds?|loans?|issuers?|compan(?:y|ies)|positions?|filings?|states?|sectors?|"
    "percent|per cent|percentage|points?|basis|dollars?|cents?|times|years?|quarters?|months?)"
)
_NUMBER_WORDS = (
    "zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|"
    "eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|dozen|hundred|thousand|million|"
    "billion|trillion"
)
_CHINESE_NUMERAL = "[零〇一二两三四五六七八九十百千万亿壹贰叁肆伍陆柒捌玖拾佰仟兩萬億貳參陸]"
WORD_NUMBER_PATTERN = (
    rf"(?<![a-z])(?:(?:{_NUMBER_WORDS})(?:s|fold)?|half|halv(?:e|es|ed|ing)|twice|thrice|"
    r"(?:doubl|tripl|trebl|quadrupl|quintupl)(?:e|es|ed|ing)|(?:single|double|triple)-digits?|"
    r"(?:a|one)[ -](?:third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|hundredth)|"
    r"(?:a|one)[ -]quarter(?= of)|by a quarter|"
    rf"(?:one|a single)[ -](?:in|out of|{COUNT_NOUN_PATTERN})|"
    r"a (?:percentage point|percent))(?![a-z])|"
    rf"[百千]分之|{_CHINESE_NUMERAL}分之|{_CHINESE_NUMERAL}{{2,}}|[数几上][十百千万亿]|[二两三四五六七八九十]|"
    r"一(?:个百分点|个基点|[成倍半只家笔元])|[过减近]半|半数|翻[了一]*[番倍]|腰斩|[为至到]零"
)
NUMBER_IDIOM_PATTERN = (
    r"(?:two|three|four|five) (?:things|themes|takeaways|caveats|stories|items|notes)|"
    r"third-party|double-(?:check|count)\w*|second half of this|"
    r"十分(?!之)|万一|千万[别不要]|第三方|[两二]者|[两三]点(?=[值需:,])|[两三]件事|两方面|一一|四处|再三"
)


def matches_fact_value(number_text: str, fact: CitableFact, direction: int | None) -> bool:
    """Return whether `number_text` is the fact's value and unit, rounded to two digits or more.

    `direction` is the sign implied by the surrounding words, which an unsigned change takes.
    """
    if not (parts := _FIGURE.fullmatch(number_text)) or fact.value is None:
        return False
    sign, dollar, inner_sign, integer_part, decimals, scale, unit = (
        part or "" for part in parts.groups()
    )
    sign, unit = sign or inner_sign, unit.lower()
    is_dollars = bool(dollar) or unit in ("dollars", "美元")
    is_percent = unit == "%" or unit.startswith("per")
    if (is_dollars, is_percent) != (fact.unit == "usd", fact.unit in ("fraction", "percent")):
        return False
    stated_sign = {"-": -1, "+": 1}.get(sign) or (direction if fact.is_change else 1)
    if not stated_sign or stated_sign * fact.value < 0:
        return False
    number = Decimal(integer_part.replace(",", "") + decimals)
    exponent = _SCALE_EXPONENTS.get(scale.lower(), 0) - 2 * (fact.unit == "fraction")
    difference = abs(abs(Decimal(fact.value)).scaleb(-exponent) - number)
    if not decimals and number < 10:
        return difference < Decimal("0.05")
    is_coarse = bool(scale) and number < 1
    return not is_coarse and difference <= Decimal(5).scaleb(-(len(decimals) or 1))
