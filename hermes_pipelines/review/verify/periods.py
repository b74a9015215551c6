"""Match and parse dates and periods in English or Chinese text."""

import re

from msgspec.structs import replace

from hermes_pipelines.review.facts.registry import CitableFact, FactPeriod
from hermes_pipelines.review.verify.numbers import COUNT_NOUN_PATTERN

_MONTHS = "January February March April May June July August September October November December"
_MONTH = rf"(?-i:{_MONTHS.replace(' ', '|')})"
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4}
_CHINESE_NUMERALS = {
    name: number for number, name in enumerate([*"一二三四五六七八九十", "十一", "十二"], 1)
}
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_QUARTER = (
    rf"(?:Q(?=\d)|(?=[a-z]+[ -]quarter(?![a-z\d])))"
    rf"(?P<quarter>\d|{'|'.join(_ORDINALS)})(?:[ -]quarter)?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATE_FORMATS = [
    rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)",
    rf"{_YEAR}[ -]?{_QUARTER}",
    rf"{_QUARTER}(?:,? (?:of )?{_YEAR})?",
    rf"{_DAY} (?P<month>{_MONTH})(?:,? {_YEAR})?",
    rf"(?P<month>{_MONTH}) {_DAY}(?![\d%]|\.\d)(?:,? {_YEAR})?",
    rf"(?P<month>{_MONTH})(?: {_YEAR})?",
    rf"(?:{_YEAR} ?年)?第?(?P<quarter>[\d一二三四])季度",
    rf"(?:{_YEAR} ?年)?(?P<month>\d\d?|十[一二]?|[一二三四五六七八九])月(?:(?P<day>\d\d?)日)?",
    rf"{_YEAR}(?![.,]\d| ?%| {COUNT_NOUN_PATTERN}\b|[只家亿万点])年?",
]
_PAST = "(?:(?:over|in|during|for) )?(?:the )?(?:past|last|latest|previous|prior|trailing)"
_SPAN_PATTERNS = {
    "ytd": r"(?:in the )?year[ -]to[ -]date|YTD|(?:so far )?this year|"
    "年初至今|年初以来|今年(?:以来)?|年内",
    "1y": rf"(?:{_PAST}|over the|over) (?:year|(?:twelve|12) months)(?: to)?|over a year|"
    r"year[ -]o(?:n|ver)[ -]year|a year (?:ago|earlier)|(?:one|1)-year|"
    r"(?:12|twelve)-month|annual(?:ly)?|yearly|同比|(?:过去|近)(?:一年|12个月|十二个月)|去年|全年",
    "1m": rf"(?:{_PAST}|over the|on the|this) month(?: to)?|month[ -]o(?:n|ver)[ -]month|"
    r"(?:one|1)-month|monthly|month(?![ -]to[ -]date|[ -]end)|(?:过去|近)一个月|[本上]个?月",
    "1d": r"on the day|(?:one|1)-day|daily|session|trading day|当日|单日",
    "quarter": rf"(?:{_PAST}|this) quarter|quarter[ -]o(?:n|ver)[ -]quarter|quarterly|"
    "环比|[本上]季度",
    "other": rf"(?:{_PAST}|this|next) (?:week|decade)|next (?:month|quarter|year)|weekly|today|"
    r"month[ -]to[ -]date|week|decade|spring|summer|autumn|winter|"
    r"yesterday|overnight|今天|今日|昨天|昨日|[本上下]周|明年|下季度|[上下]半年",
    "year": "year(?![ -]end)",
}
_BASE_PREFIX = (
    r"(?:(?:from|since|versus|vs\.?|against|than in|compared (?:with|to)) (?:the )?|较|相?比)"
)
_THAN_PREFIX = "(?:it was |they were )?in "
_ON_PREFIX = r"(?<!focus )(?<!focuses )(?<!based )on (?=(?:\d{4} ?)?Q\d)"

_DATE_PATTERNS = [re.compile(date_pattern, re.IGNORECASE) for date_pattern in _DATE_FORMATS]
_ANY_DATE = re.sub(r"\(\?P<\w+>", "(?:", "|".join(_DATE_FORMATS))
PERIOD_PATTERN = rf"(?<![a-z\d$.])(?:{_ANY_DATE})(?![a-z\d])"
BASE_PERIOD_PATTERN = (
    rf"(?:{_BASE_PREFIX}|(?<=than ){_THAN_PREFIX}|{_ON_PREFIX})(?:{_ANY_DATE})(?![a-z\d])"
)
SPAN_PATTERN = "|".join(rf"(?<![a-z])(?:{pattern})(?![a-z])" for pattern in _SPAN_PATTERNS.values())


def parse_period(text: str) -> FactPeriod:
    """Parse `text` that `PERIOD_PATTERN`, `BASE_PERIOD_PATTERN` or `SPAN_PATTERN` matched."""
    for span, pattern in _SPAN_PATTERNS.items():
        if re.fullmatch(pattern, text, re.IGNORECASE):
            return FactPeriod(span=span)
    text = re.sub(f"^(?:{_BASE_PREFIX}|{_THAN_PREFIX}|on )", "", text, flags=re.IGNORECASE)
    parts = next(
        filter(None, (date_pattern.fullmatch(text) for date_pattern in _DATE_PATTERNS))
    ).groupdict()
    return FactPeriod(**{name: _parse_date_component(part) for name, part in parts.items() if part})  # type: ignore[arg-type]


def list_equivalent_periods(fact: CitableFact) -> list[FactPeriod]:
    """Return the fact's period and the other periods that may be used to refer to it."""
    if not (period := fact.period):
        return []
    if period.span in ("ytd", "1y"):
        return [period, replace(period, span="year")]
    if period.quarter and not fact.is_change:  # as in "by the end of September"
        return [period, replace(period, month=period.quarter * 3)]
    if period.day and not period.span:  # A closing value also covers that trading day.
        return [period, replace(period, span="1d")]
    return [period]


def _parse_date_component(word: str) -> int:
    months = {name.lower(): number for number, name in enumerate(_MONTHS.split(), 1)}
    return (_ORDINALS | _CHINESE_NUMERALS | months).get(word.lower()) or int(word)
