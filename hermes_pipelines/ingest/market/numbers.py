"""Parse formatted numbers, such as 1,234.5, 1.234,5, (12) and $1.2B."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market import units
from hermes_pipelines.ingest.market.grid import CellValue, GridLine, is_error_value, quote_cell
from hermes_pipelines.ingest.market.table_detection import MarketTable

_MISSING_VALUE_PATTERN = re.compile(
    r"\$? ?[-.?\u2013\u2014]*|#?n[./]? ?[adm]\.?|null|none|nan|-?inf(inity)?"
    r"|neg(\.|ative)?|(at )?loss"  # the P/E of a company with negative earnings
    r"|(nano|micro|small|mid|large|mega)[ -]cap",  # a size class, not an amount
    re.IGNORECASE,
)
_NUMBER_PATTERN = re.compile(
    r"(?P<before>[^\d.,]{0,8})(?P<digits>[.,]?\d[\d.,]{0,40})(?P<exponent>e[-+]?\d{1,2})?"
    r"(?P<after>\D{0,24})",
    re.IGNORECASE,
)
_GROUPING_SPACE_PATTERN = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_PATTERNS_BY_DECIMAL_SEPARATOR = {
    "point": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?"),
    "comma": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?"),
}
_DIGIT_TRANSLATIONS = {"point": str.maketrans("", "", ","), "comma": str.maketrans(",", ".", ".")}
_MINUS_PATTERN = re.compile(r"[-\u2212\u2013]|^\W*\(")
_NON_UNIT_PATTERN = re.compile(r"us\$|usd|[-+$().\s\u2212\u2013]|x$", re.IGNORECASE)
_MAX_MAGNITUDE = 1e18


class ParsedNumber(NamedTuple):
    value: float
    has_unit: bool = False
    """Whether the cell has its own unit suffix, as in 1.2B."""


class _NumberToken(NamedTuple):
    line: GridLine
    cell: str
    sign: str
    digits: str
    exponent: str
    scale: int
    decimal_separators: list[str]
    """The decimal separators ("point", "comma") with which `digits` is a valid number."""


def is_missing(cell: CellValue) -> bool:
    return isinstance(cell, str) and (
        bool(_MISSING_VALUE_PATTERN.fullmatch(cell)) or is_error_value(cell)
    )


def parse_numbers(
    table: MarketTable, lines: list[GridLine], columns: Iterable[int], decimal_option: str | None
) -> dict[int, list[ParsedNumber | None]]:
    """Parse `columns`, inferring each column's decimal separator from its own values.

    An ambiguous column falls back to `decimal_option` (--decimal), then to the other columns.
    """
    tokens_by_column = {
        column: [_tokenize_number(line, column, table) for line in lines] for column in columns
    }
    separators_by_column = {
        column: _infer_decimal_separator(tokens) for column, tokens in tokens_by_column.items()
    }
    inferred_separators = set(filter(None, separators_by_column.values()))
    # Spreadsheets that write decimal commas do not use the comma as the cell separator.
    default_separator = "point" if table.separator == "," and not inferred_separators else None
    fallback = decimal_option or (
        inferred_separators.pop() if len(inferred_separators) == 1 else default_separator
    )
    return {
        column: [
            _convert_token(token, separators_by_column[column] or fallback)
            for token in tokens_by_column[column]
        ]
        for column in tokens_by_column
    }


def _tokenize_number(
    line: GridLine, column: int, table: MarketTable
) -> _NumberToken | float | None:
    cell = line.get_cell(column)
    if isinstance(cell, float) and math.isfinite(cell) and abs(cell) < _MAX_MAGNITUDE:
        return cell
    if isinstance(cell, str) and cell.isdecimal() and len(cell) < 18:
        return float(cell)
    if is_missing(cell):
        return None
    match = (
        _NUMBER_PATTERN.fullmatch(_GROUPING_SPACE_PATTERN.sub("", cell))
        if isinstance(cell, str)
        else None
    )
    if match:
        affixes = f"{match['before']} {match['after']}"
        unit = _NON_UNIT_PATTERN.sub("", affixes).casefold()
        decimal_separators = [
            decimal_separator
            for decimal_separator, pattern in _PATTERNS_BY_DECIMAL_SEPARATOR.items()
            if pattern.fullmatch(match["digits"])
        ]
        if decimal_separators and (
            not unit or (unit in units.SCALES and unit in match["after"].casefold())
        ):
            sign, scale = "-" if _MINUS_PATTERN.search(affixes) else "", units.SCALES.get(unit, 1)
            exponent = match["exponent"] or ""
            return _NumberToken(
                line, str(cell), sign, match["digits"], exponent, scale, decimal_separators
            )
        if currency := units.find_foreign_currency(affixes):
            raise build_currency_error(f"{line}: {quote_cell(cell)}", currency)
    heading = quote_cell(table.headings[column])
    raise InvalidDataError(
        f"{line}: {quote_cell(cell)} under {heading} is not a number. Correct it, or select "
        "another column with --column FIELD=HEADING"
    )


def build_currency_error(subject: str, currency: str) -> InvalidDataError:
    return InvalidDataError(
        f"{subject} is in {quote_cell(currency)}. Convert the amounts to US dollars first"
    )


def _infer_decimal_separator(tokens: list[_NumberToken | float | None]) -> str | None:
    examples: dict[str, _NumberToken] = {}
    for token in tokens:
        if isinstance(token, _NumberToken) and len(token.decimal_separators) == 1:
            examples.setdefault(token.decimal_separators[0], token)
    if len(examples) > 1:
        point, comma = examples["point"], examples["comma"]
        raise InvalidDataError(
            f"{quote_cell(point.cell)} on {point.line} has a decimal point, but "
            f"{quote_cell(comma.cell)} on {comma.line} has a decimal comma. Use one decimal "
            "separator"
        )
    return next(iter(examples), None)


def _convert_token(
    token: _NumberToken | float | None, decimal_separator: str | None
) -> ParsedNumber | None:
    if not isinstance(token, _NumberToken):
        return None if token is None else ParsedNumber(token)
    if not decimal_separator and not token.digits.isdigit():
        raise InvalidDataError(
            f"{token.line}: {quote_cell(token.cell)} may have a decimal separator or a thousands "
            "separator. Load it with --decimal point or --decimal comma"
        )
    digits = token.digits.translate(_DIGIT_TRANSLATIONS[decimal_separator or "point"])
    value = float(Decimal(token.sign + digits + token.exponent) * token.scale)
    if abs(value) >= _MAX_MAGNITUDE:
        raise InvalidDataError(
            f"{token.line}: {quote_cell(token.cell)} exceeds the maximum magnitude of "
            f"{_MAX_MAGNITUDE:g}"
        )
    return ParsedNumber(value, token.scale > 1)
