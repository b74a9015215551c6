"""Detect currencies and scale units in headings, titles and amounts."""

import re
from functools import cache

import pycountry

SCALES = {
    alias: scale
    for scale, aliases in {
        10**3: "k thousand thousands 000 000s",
        10**6: "m mm mn mil mln mio mill million millions",
        10**9: "b bn bil bln mrd billion billions",
        10**12: "t tn tr trn trillion trillions",
    }.items()
    for alias in aliases.split()
}
DOLLAR_ALIASES = frozenset({"$", "us$", "usd", "dollar", "dollars"})

_FOREIGN_CURRENCY_PATTERN = re.compile(
    r"[€£¥₹₩₽₺₪฿円원]|(?<!美)元|\b(?!us)(?:[acrs]|au|ca|hk|nz|nt|sg|mx)\$"
    r"|\b(?:euros?(?! ?(?:stoxx|area|zone))|pounds|sterling|pence|gbx|yen|yuan|rmb|rupees|crores?"
    r"|francs|local currency"
    r"|(?:canadian|australian|hong kong|singapore|taiwan|zealand) dollars)\b",
    re.IGNORECASE,
)
_IGNORED_CURRENCY_CODES = {"ALL", "TOP", "CUP", "PEN", "GEL", "MOP", "BOB", "SOS", "AMD", "USD"}
_TITLE_UNIT_PATTERN = re.compile(
    r"(?:\bin\b|\(|\$|\busd)(?=,?\s*([a-z]+|'?000s?)\b)|\b([a-z]+)(?= of\b| ?(?:us\$|\$|usd))"
)


@cache
def _load_foreign_currency_codes() -> frozenset[str]:
    return (
        frozenset(currency.alpha_3 for currency in pycountry.currencies) - _IGNORED_CURRENCY_CODES
    )


def split_words(text: str) -> list[str]:
    """Split `text` into lowercase words at punctuation and case changes (marketCap, USDbn)."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{3})(?=(?:k|m|mn|bn)\b)", " ", text).casefold()
    return re.findall(r"us\$|[$%]|[^\W_]+", spaced)


def find_foreign_currency(text: str) -> str | None:
    if match := _FOREIGN_CURRENCY_PATTERN.search(text):
        return match[0]
    return next(
        (
            code
            for code in map(str.upper, split_words(text))
            if code in _load_foreign_currency_codes()
        ),
        None,
    )


def find_heading_scale(heading: str) -> int | None:
    return next((SCALES[word] for word in split_words(heading) if word in SCALES), None)


def find_title_scale(title: str) -> int | None:
    """Match "in millions", "($bn)" or "billions of dollars", but not "over $10 billion"."""
    words = (match[1] or match[2] for match in _TITLE_UNIT_PATTERN.finditer(title.casefold()))
    return next((SCALES[word] for token in words if (word := token.lstrip("'")) in SCALES), None)
