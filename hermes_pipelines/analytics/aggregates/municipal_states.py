"""Infer the US state from a municipal issuer's name and title. N-PORT has no state field.

A wrong state is worse than none, so an ambiguous token counts only if its context supports it.
"""

import re
from collections.abc import Iterator

UNKNOWN_STATE = "Unknown"

# Each postal code, followed by its unambiguous spellings.
_STATE_SPELLINGS = """
    AL ALABAMA, ALA; AK ALASKA; AZ ARIZONA, ARIZ; AR ARKANSAS; CA CALIFORNIA, CALIF;
    CO COLORADO, COLO; CT CONNECTICUT, CONN; DE DELAWARE; FL FLORIDA, FLA; GA GEORGIA; HI HAWAII;
    ID IDAHO; IL ILLINOIS; IN INDIANA; IA IOWA; KS KANSAS, KANS; KY KENTUCKY; LA LOUISIANA;
    ME MAINE; MD MARYLAND; MA MASSACHUSETTS; MI MICHIGAN, MICH; MN MINNESOTA, MINN; MS MISSISSIPPI;
    MO MISSOURI; MT MONTANA; NE NEBRASKA, NEB, NEBR; NV NEVADA, NEV; NH NEW HAMPSHIRE, N H;
    NJ NEW JERSEY, N J; NM NEW MEXICO, N MEX; NY NEW YORK, N Y, NYC, NYS;
    NC NORTH CAROLINA, N CAROLINA, N C; ND NORTH DAKOTA, N DAKOTA, N DAK; OH OHIO;
    OK OKLAHOMA, OKLA; OR OREGON; PA PENNSYLVANIA; RI RHODE ISLAND, R I;
    SC SOUTH CAROLINA, S CAROLINA, S C; SD SOUTH DAKOTA, S DAKOTA, S DAK; TN TENNESSEE, TENN;
    TX TEXAS, TEX; UT UTAH; VT VERMONT; VA VIRGINIA; WA WASHINGTON;
    WV WEST VIRGINIA, W VIRGINIA, W VA, WEST VA; WI WISCONSIN, WIS, WISC; WY WYOMING, WYO;
    DC DISTRICT OF COLUMBIA, DIST OF COLUMBIA, DIST COLUMBIA, WASHINGTON DC, WASHINGTON D C, D C;
    PR PUERTO RICO; GU GUAM; VI VIRGIN ISLANDS, VIRGIN IS; AS AMERICAN SAMOA;
    MP NORTHERN MARIANA
"""
_STATE_BY_NAME = {
    name.strip(): entry.split()[0]
    for entry in _STATE_SPELLINGS.split(";")
    for name in entry.split(maxsplit=1)[1].split(",")
}
_STATE_BY_ABBREVIATION = {code: code for code in _STATE_BY_NAME.values()} | {
    "ARK": "AR",
    "DEL": "DE",
    "ILL": "IL",
    "IND": "IN",
    "KAN": "KS",
    "MASS": "MA",
    "MISS": "MS",
    "MONT": "MT",
    "ORE": "OR",
    "PENN": "PA",
    "WASH": "WA",
}
# These also mean an English or Spanish word, county, school district, unlimited tax, etc.
_AMBIGUOUS_ABBREVIATIONS = {
    "CO",
    "DE",
    "GU",
    "HI",
    "ID",
    "IN",
    "LA",
    "MD",
    "ME",
    "MT",
    "NE",
    "OR",
    "SD",
    "UT",
}
_AMBIGUOUS_ABBREVIATIONS |= {"ARK", "DEL", "IND", "MASS", "MISS", "MONT", "ORE", "PENN", "WASH"}
_IGNORED_ABBREVIATIONS = {"AS", "VI", "MP"}
# "Washington County", "Kansas City" and "Colorado River" are localities that may be in any state.
_LOCALITY_SUFFIXES = {
    "COUNTY",
    "CNTY",
    "CO",
    "PARISH",
    "CITY",
    "TOWNSHIP",
    "TWP",
    "BOROUGH",
    "UNIVERSITY",
}
_LOCALITY_SUFFIXES |= {
    "RIVER",
    "RIV",
    "VALLEY",
    "VLY",
    "AVE",
    "AVENUE",
    "STREET",
    "MEMORIAL",
    "SUBURBAN",
}
_LOCALITY_SUFFIXES |= {"METROPOLITAN", "METRO", "MET"}
_STATES_WITH_EPONYMOUS_CITY = {"NY", "OK", "IA"}
_LOCALITY_PREFIXES = {"PORT", "FORT", "FT", "MOUNT", "MT", "LAKE", "GEORGE", "MARY"}
_STATE_PREFIXES = {"COUNTY", "CNTY", "PARISH"}
_SERIES_PREFIXES = {"SERIES", "SER", "SR", "CLASS"}
_NAME_FIRST_TOKENS = {name.split()[0] for name in _STATE_BY_NAME}
_CANDIDATE_TOKENS = _NAME_FIRST_TOKENS | _STATE_BY_ABBREVIATION.keys()
_MIN_TRUNCATED_LENGTH = 20
# Titles name this bank as the provider of a letter of credit.
_GUARANTOR_PATTERN = re.compile(r"\bB(AN)?K OF (NEW YORK|NY)\b")
_TOKEN_PATTERN = re.compile(r"[A-Z]+|[0-9]+|[,(]")


def infer_state(description: str) -> str:
    """Return the postal code of the only state in `description`, else `UNKNOWN_STATE`.

    `description` is the issuer name and the title, joined by `|`.
    """
    fields = _GUARANTOR_PATTERN.sub("BANK", description.upper()).split("|")
    mentions = [mention for field in fields for mention in _find_state_mentions(field)]
    states = {state for state, is_certain in mentions if is_certain} or {
        state for state, _ in mentions
    }
    return states.pop() if len(states) == 1 else UNKNOWN_STATE


def _find_state_mentions(field: str) -> Iterator[tuple[str, bool]]:
    """Yield (state, is_certain) for each mention. Certain mentions override uncertain ones."""
    tokens, start = _TOKEN_PATTERN.findall(field), 0
    while start < len(tokens):
        if tokens[start] not in _CANDIDATE_TOKENS:
            start += 1
            continue
        name, length = _match_longest_name(tokens, start)
        previous_token = tokens[start - 1] if start else ""
        next_token = tokens[start + length] if start + length < len(tokens) else ""
        if name:
            state = _STATE_BY_NAME[name]
            is_other_locality = next_token in _LOCALITY_SUFFIXES and not _is_locality_in_state(
                state, next_token
            )
            if (
                not is_other_locality
                and previous_token not in _LOCALITY_PREFIXES
                and previous_token not in _SERIES_PREFIXES
            ):
                yield state, True
        elif (
            (token := tokens[start]) in _STATE_BY_ABBREVIATION
            and token not in _IGNORED_ABBREVIATIONS
            and previous_token not in _SERIES_PREFIXES
        ):
            if token not in _AMBIGUOUS_ABBREVIATIONS:
                # Filers truncate names, so the last token may be the prefix of a longer word.
                yield (
                    _STATE_BY_ABBREVIATION[token],
                    bool(next_token) or previous_token == "," or len(field) < _MIN_TRUNCATED_LENGTH,
                )
            elif _is_state_in_context(token, previous_token, next_token):
                yield _STATE_BY_ABBREVIATION[token], False
        start += length


def _match_longest_name(tokens: list[str], start: int) -> tuple[str | None, int]:
    if tokens[start] in _NAME_FIRST_TOKENS:
        for length in (3, 2, 1):
            if (name := " ".join(tokens[start : start + length])) in _STATE_BY_NAME:
                return name, len(name.split())
    return None, 1


def _is_locality_in_state(state: str, locality_suffix: str) -> bool:
    """Return whether a locality named after `state` is in it, such as Ohio University."""
    if locality_suffix == "UNIVERSITY":
        return state != "WA"
    return state in ("NY", "DC") or (
        locality_suffix in ("CITY", "COUNTY", "CNTY") and state in _STATES_WITH_EPONYMOUS_CITY
    )


def _is_state_in_context(token: str, previous_token: str, next_token: str) -> bool:
    if next_token in ("ST", "STATE") and not previous_token:
        return True
    if token in ("SD", "UT", "IND", "MT"):  # school district, unlimited tax, independent, mount
        return previous_token == "," and next_token in ("", ",")
    return previous_token in _STATE_PREFIXES or (
        previous_token in (",", "(") and token not in ("DE", "DEL")
    )
