"""Parse a column of filed text into a typed column. Missing values become null."""

import re
from collections.abc import Callable, Mapping
from datetime import date
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

ColumnParser = Callable[[pa.Array], pa.Array]

PLACEHOLDERS = ("", "N/A", "n/a", "N/a", "XXXX")

_TEXT_PLACEHOLDERS = pa.array(PLACEHOLDERS)
_IDENTIFIER_PLACEHOLDERS = pa.array([*PLACEHOLDERS, *("0" * length for length in range(1, 13))])
_MAGNITUDE_LIMIT = pa.scalar(1e24)  # the SEC's schema allows 24 digits
_DECIMAL_PATTERN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_ISO_DATE = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)([T ][\d:.]+)?(Z|[+-]\d\d:\d\d)?")
_SEC_DATE = re.compile(r"(\d\d?)-([A-Z]{3})-(\d{4})")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_FLAGS = {"Y": True, "YES": True, "TRUE": True, "N": False, "NO": False, "FALSE": False}


class ColumnParseError(Exception):
    """The values selected by `mask` are neither of the expected type nor placeholders."""

    def __init__(self, mask: pa.Array, expected: str) -> None:
        self.mask = pc.fill_null(mask, False)
        self.expected = expected


def parse_text(column: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(column)
    return set_null(trimmed, pc.is_in(trimmed, _TEXT_PLACEHOLDERS))


def parse_free_identifier(column: pa.Array) -> pa.Array:
    """Parse identifiers that have no fixed format, such as tickers."""
    uppercase = pc.ascii_upper(pc.utf8_trim_whitespace(column))
    return set_null(uppercase, pc.is_in(uppercase, _IDENTIFIER_PLACEHOLDERS))


def make_identifier_parser(length: int, start: str = "", end: str = "[0-9]") -> ColumnParser:
    """Return a parser that uppercases identifiers and nulls the invalid ones.

    An identifier is invalid if malformed, or all zeros or all nines between `start` and `end`.
    """
    pattern = f"^{start}(?:0+[1-9A-Z#*@&]|9+[0-8A-Z#*@&]|[1-8A-Z])[0-9A-Z#*@&]*{end}$"
    expected_length = pa.scalar(length, pa.int32())

    def parse_column(column: pa.Array) -> pa.Array:
        uppercase = pc.ascii_upper(pc.utf8_trim_whitespace(column))
        has_expected_length = pc.equal(pc.binary_length(uppercase), expected_length)
        return set_null(
            uppercase,
            pc.invert(pc.and_(has_expected_length, pc.match_substring_regex(uppercase, pattern))),
        )

    return parse_column


def set_null(column: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.NA, column) if mask.true_count else column


def parse_number(column: pa.Array) -> pa.Array:
    try:
        numbers = column.cast(pa.float64())
    except pa.ArrowInvalid:
        column = parse_text(column)
        _require_all(pc.match_substring_regex(column, _DECIMAL_PATTERN), "a number")
        numbers = column.cast(pa.float64())
    _require_all(pc.less(pc.abs(numbers), _MAGNITUDE_LIMIT), "a number")  # also rejects NaN
    return numbers


def parse_row_id(column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.int64())
    except pa.ArrowInvalid:
        column = parse_text(column)
        _require_all(pc.match_substring_regex(column, r"^\d{1,18}$"), "an integer")
        return column.cast(pa.int64())


def _require_all(is_valid: pa.Array, expected: str) -> None:
    if is_valid.false_count:
        raise ColumnParseError(pc.invert(is_valid), expected)


class DictionaryParser:
    """A parser for low-cardinality columns that parses each distinct value once.

    `parse_uppercase` receives the value in upper case and may raise ValueError.
    """

    def __init__(
        self, parse_uppercase: Callable[[str], object], data_type: pa.DataType, expected: str = ""
    ) -> None:
        self._parse_uppercase, self._data_type, self._expected = (
            parse_uppercase,
            data_type,
            expected,
        )
        self.parse_value = lru_cache(maxsize=50_000)(self._parse_uncached)
        """Returns the parsed value, or the class `ColumnParseError` if it is invalid."""

    def __call__(self, column: pa.Array) -> pa.Array:
        encoded = column.dictionary_encode()
        values = list(map(self.parse_value, encoded.dictionary.to_pylist()))
        if ColumnParseError in values:
            is_invalid = pa.array([value is ColumnParseError for value in values])
            raise ColumnParseError(is_invalid.take(encoded.indices), self._expected)
        return pa.array(values, self._data_type).take(encoded.indices)

    def _parse_uncached(self, raw_value: str) -> object:
        uppercase = raw_value.strip().upper()
        try:
            return None if uppercase in PLACEHOLDERS else self._parse_uppercase(uppercase)
        except ValueError:
            return ColumnParseError


def make_code_parser(pattern: str) -> DictionaryParser:
    """Return a parser that uppercases values and nulls those that do not match `pattern`."""
    return DictionaryParser(
        lambda uppercase: uppercase if re.fullmatch(pattern, uppercase) else None, pa.string()
    )


def make_enum_parser(
    values_by_text: Mapping[str, object], data_type: pa.DataType, expected: str
) -> ColumnParser:
    """Return a parser that accepts only the keys of `values_by_text`, in any letter case."""

    def parse_value(uppercase: str) -> object:
        if uppercase not in values_by_text:
            raise ValueError(uppercase)
        return values_by_text[uppercase]

    return DictionaryParser(parse_value, data_type, expected)


def parse_date_value(uppercase: str) -> date:
    if iso_match := _ISO_DATE.fullmatch(uppercase):
        return date(int(iso_match[1]), int(iso_match[2]), int(iso_match[3]))
    if sec_match := _SEC_DATE.fullmatch(uppercase):
        return date(int(sec_match[3]), _MONTHS.index(sec_match[2]) + 1, int(sec_match[1]))
    raise ValueError(uppercase)


parse_date = DictionaryParser(
    parse_date_value, pa.date32(), "a date such as 2025-03-31 or 31-MAR-2025"
)
parse_flag = make_enum_parser(_FLAGS, pa.bool_(), "Y or N")
