"""Resolve country names, codes and addresses to ISO codes, without fuzzy matching."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import pycountry

_COUNTRY_ALIASES = {
    "AE": "UAE",
    "BN": "Brunei",
    "CD": "Democratic Republic of the Congo, DR Congo",
    "CI": "Ivory Coast",
    "CN": "Mainland China, China Mainland, PRC",
    "CV": "Cape Verde",
    "FK": "Falkland Islands",
    "GB": "UK, Great Britain, Britain, England, Scotland, Wales, Northern Ireland",
    "HK": "Hong Kong SAR, Hong Kong SAR China, Hong Kong China, China Hong Kong",
    "IE": "Republic of Ireland",
    "KR": "Korea, Korea South, Republic of Korea, Korea Rep, S Korea",
    "MO": "Macau",
    "NL": "Holland",
    "RU": "Russia",
    "TR": "Turkey",
}


def _normalize_name(spelling: str) -> str:
    decomposed = unicodedata.normalize("NFKD", spelling.casefold().replace("&", "and"))
    return re.sub(r"\[\d+\]|\bthe\b|[^a-z]", "", decomposed)


@cache
def _load_country_codes() -> dict[str, str]:
    attributes = ("alpha_2", "alpha_3", "name", "official_name", "common_name")
    spellings = {
        country.alpha_2: [getattr(country, attribute, country.name) for attribute in attributes]
        + _COUNTRY_ALIASES.get(country.alpha_2, "").split(",")
        for country in pycountry.countries
    }
    return {
        _normalize_name(name): code
        for code, aliases in spellings.items()
        for name in aliases
        if name
    }


@cache
def _load_us_states() -> set[str]:
    subdivisions = pycountry.subdivisions.get(country_code="US") or ()
    states = [subdivision for subdivision in subdivisions if subdivision.type != "Outlying area"]
    return {
        _normalize_name(spelling) for state in states for spelling in (state.name, state.code[3:])
    }


def get_country_code(spelling: str) -> str | None:
    return _load_country_codes().get(_normalize_name(spelling))


def resolve_countries(column: Iterable[str]) -> dict[str, str | None]:
    """Map each distinct value in `column` to its ISO code, or None if unknown.

    Ambiguous values such as "Georgia", "CA" and "NA" are resolved from the other values.
    """
    distinct_values = set(column) - {""}
    addresses = {text for text in distinct_values if "," in text and not get_country_code(text)}
    codes = _resolve_locations(
        {text: _normalize_name(text) for text in distinct_values - addresses}, is_standalone=True
    )
    codes |= _resolve_locations(
        {text: _normalize_name(text.rpartition(",")[2]) for text in addresses}, is_standalone=False
    )
    name_lengths = {len(text) for text, code in codes.items() if code and text.upper() != "NA"}
    if name_lengths != {2}:
        # "NA" is Namibia among other two-letter codes. Elsewhere it may be R's missing value.
        codes |= {text: None for text in codes if text.upper() == "NA"}
    return codes | {text: None for text in codes if text.upper() in ("N/A", "#N/A", "N.A.")}


def _resolve_locations(keys: dict[str, str], is_standalone: bool) -> dict[str, str | None]:
    """Resolve normalized `keys`: entire cells if `is_standalone`, else address suffixes."""
    countries, states = _load_country_codes(), _load_us_states()
    unambiguous_state_count = sum(key in states and key not in countries for key in keys.values())
    unambiguous_country_count = sum(key in countries and key not in states for key in keys.values())

    def resolve_key(key: str) -> str | None:
        if key not in states:
            return countries.get(key)
        if key not in countries:
            return (
                "US"
                if len(key) > 2
                or not is_standalone
                or unambiguous_state_count > unambiguous_country_count
                else None
            )
        if unambiguous_state_count > unambiguous_country_count:
            return "US"
        return (
            countries[key]
            if is_standalone or (unambiguous_country_count and not unambiguous_state_count)
            else None
        )

    return {text: resolve_key(key) for text, key in keys.items()}
