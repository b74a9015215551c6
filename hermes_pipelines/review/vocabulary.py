"""Load the word lists in `vocabulary.toml`."""

from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

Language = Literal["en", "zh"]


class MeasureTerms(msgspec.Struct, frozen=True):
    en: str
    zh: str
    names: list[str] = []
    loose_names: list[str] = []


class SubjectCategory(msgspec.Struct, frozen=True):
    names: list[str]
    excludes: list[str]


class DraftVocabulary(msgspec.Struct, frozen=True):
    subjects: dict[str, list[str]]
    categories: dict[str, SubjectCategory]
    measures: dict[str, MeasureTerms]
    words: dict[str, str]
    sentiments: dict[str, list[str]]


@cache
def load_us_states() -> dict[str, str]:
    """Return the lower-case name of each US state, keyed by postal code."""
    import pycountry

    states = (
        subdivision for subdivision in pycountry.subdivisions if subdivision.country_code == "US"
    )
    return {state.code.removeprefix("US-"): state.name.casefold() for state in states}


@cache
def load_vocabulary() -> DraftVocabulary:
    return msgspec.toml.decode(
        Path(__file__).with_suffix(".toml").read_bytes(), type=DraftVocabulary
    )
