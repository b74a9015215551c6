"""Parse fetch targets from command-line arguments or HERMES_FETCH."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.reference.indices import (
    INDICES,
    INDICES_BY_NAME,
    MarketIndex,
    resolve_index_name,
)

FIRST_QUARTER = "2019q4"
_FETCHABLE_INDICES = [index for index in INDICES if index.symbol]
_QUARTER_PATTERN = re.compile(r"(?P<year>20\d\d)[-_ ]?q(?P<number>[1-4])", re.IGNORECASE)
_FUND_PATTERN = re.compile(r"S\d{9}|[A-Z][A-Z0-9.-]{0,7}")


@dataclass(frozen=True)
class QuarterTarget:
    name: str
    is_required: bool = True
    """False if the SEC may not have published the quarter yet."""


@dataclass(frozen=True)
class FundTarget:
    name: str
    """A series id or a ticker."""


FetchTarget = QuarterTarget | FundTarget | MarketIndex


def parse_target_arguments(arguments: Sequence[str], today: date) -> list[FetchTarget]:
    """Parse `quarter 2025q4`, `fund VOO`, `indices dax`, or names with no kind before them."""
    kind, *names = arguments
    match kind.lower():
        case "quarter" | "quarters":
            return [*map(_parse_quarter, names)] or [*_get_latest_quarters(today)]
        case "index" | "indices":
            return [*map(_parse_index, names)] or [*_FETCHABLE_INDICES]
        case "fund" | "funds":
            if not names:
                raise InvalidDataError(
                    "Specify the fund by its series id or ticker, such as S000002839 or VOO."
                )
            return [*map(_parse_fund, names)]
        case _:
            return parse_target_names(arguments, today)


def parse_target_names(names: Sequence[str], today: date) -> list[FetchTarget]:
    targets: list[FetchTarget] = []
    for name in filter(None, map(str.strip, names)):
        if name.lower() in ("indices", "quarters"):
            targets += parse_target_arguments([name], today)
        elif name[0].isdigit() and not resolve_index_name(name):
            targets.append(_parse_quarter(name))
        elif resolve_index_name(name) or name.startswith("^"):
            targets.append(_parse_index(name))
        else:
            targets.append(_parse_fund(name))
    return list(dict.fromkeys(targets))


def _get_latest_quarters(today: date) -> list[QuarterTarget]:
    """Return the last two completed quarters, since the newer one is published with a delay."""
    current_quarter = today.year * 4 + (today.month - 1) // 3
    return [
        QuarterTarget(f"{quarter // 4}q{quarter % 4 + 1}", quarter < current_quarter - 1)
        for quarter in (current_quarter - 2, current_quarter - 1)
    ]


def _parse_quarter(text: str) -> QuarterTarget:
    if not (match := _QUARTER_PATTERN.fullmatch(text)):
        raise InvalidDataError(f"{text!r} is not a quarter. Use the format 2025q4.")
    name = f"{match['year']}q{match['number']}"
    if name < FIRST_QUARTER:
        raise InvalidDataError(f"The SEC's N-PORT data sets start with {FIRST_QUARTER}.")
    return QuarterTarget(name)


def _parse_fund(text: str) -> FundTarget:
    if not _FUND_PATTERN.fullmatch(text.upper()):
        raise InvalidDataError(
            f"{text!r} is neither a series id (such as S000002839) nor a ticker (such as VOO)."
        )
    return FundTarget(text.upper())


def _parse_index(text: str) -> MarketIndex:
    index = INDICES_BY_NAME.get(resolve_index_name(text) or "")
    if not index or not index.symbol:
        choices = ", ".join(index.name for index in _FETCHABLE_INDICES)
        raise InvalidDataError(f"The index {text!r} cannot be fetched. Choose from: {choices}.")
    return index
