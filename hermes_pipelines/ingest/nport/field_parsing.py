"""Choose the parser of each filed field by its column name, and collect the invalid values."""

import calendar
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hermes_pipelines.ingest.nport import parsers
from hermes_pipelines.ingest.nport.parsers import ColumnParseError, ColumnParser
from hermes_pipelines.schemas import BORROWING_ELEMENTS, FILINGS, HOLDINGS, Row

MAX_FIELD_ERRORS = 100_000
LATE_FILING_NOTICES = ("NT NPORT-P", "NT NPORT-P/A")
"""Submission types in the SEC's data sets that announce a late report and are not one."""
OPTIONAL_FIELDS = frozenset(
    [
        *("is_final", "total_assets", "total_liabilities", "cash_usd", *BORROWING_ELEMENTS),
        *("filer_weight_pct", "is_restricted", "loan_value_usd", "other_id"),
        *("counterparty_name", "counterparty_lei", "direction", "put_or_call", "expiry_date"),
        *("reference_index", "reference_issuer", "reference_title"),
    ]
)
"""The fields, besides the repeating groups, whose invalid values are read as null with a note."""

_MAX_BATCHED_ROWS = 2_000
_STRING = pa.string()


class InvalidField(NamedTuple):
    """A value that cannot be parsed. Its filing must be excluded, unless it is optional."""

    row_index: int
    column: str
    problem: str
    """The rest of a sentence that starts with the field's name."""


class CleanedTable(NamedTuple):
    table: pa.Table
    """Every input row, with null for values that could not be parsed."""
    errors: list[InvalidField]
    """Sorted by row. At most `MAX_FIELD_ERRORS` per column."""


def _parse_month_end(text: str) -> date:
    day = parsers.parse_date_value(text)
    if not 2000 <= day.year < 2100:
        raise ValueError(text)
    return day.replace(day=calendar.monthrange(day.year, day.month)[1])


def _parse_cik(text: str) -> str | None:
    return text.zfill(10) if text.isascii() and text.isdigit() and int(text) else None


_IS_AMENDMENT_BY_FORM = {"NPORT-P": False, "NPORT-P/A": True}
_FORMS_LABEL = "NPORT-P or NPORT-P/A"
_LEI_PARSER = parsers.make_identifier_parser(20, end="[0-9][0-9]")
_CURRENCY_PARSER = parsers.make_code_parser(r"(?!XXX)[A-Z]{3}\*?")
_CATEGORY_PARSER = parsers.DictionaryParser(str, pa.string())

_PARSERS_BY_KIND: dict[str, ColumnParser] = {
    "text": parsers.parse_text,
    "date": parsers.parse_date,
    "flag": parsers.parse_flag,
    "count": parsers.parse_row_id,
}
_PARSERS_BY_COLUMN: dict[str, ColumnParser] = {
    **{
        column.name: _PARSERS_BY_KIND.get(column.kind, parsers.parse_number)
        for table_column in (*FILINGS, *HOLDINGS)
        for column in table_column.fields or (table_column,)
    },
    **dict.fromkeys(BORROWING_ELEMENTS, parsers.parse_number),
    **dict.fromkeys(("reference_index", "reference_issuer", "reference_title"), parsers.parse_text),
    "holding_id": parsers.parse_row_id,
    "rank": parsers.parse_row_id,
    "period_end_date": parsers.DictionaryParser(
        _parse_month_end, pa.date32(), "a date in this century"
    ),
    "form": parsers.make_enum_parser(_IS_AMENDMENT_BY_FORM, pa.bool_(), _FORMS_LABEL),
    "submission_type": parsers.make_enum_parser(
        {form: form for form in (*_IS_AMENDMENT_BY_FORM, *LATE_FILING_NOTICES)},
        pa.string(),
        _FORMS_LABEL,
    ),
    "class_id": parsers.make_code_parser(".*[1-9].*"),
    "lei": _LEI_PARSER,
    "counterparty_lei": _LEI_PARSER,
    "other_id": parsers.parse_free_identifier,
    "direction": parsers.make_enum_parser(
        {"LONG": "long", "PURCHASED": "long", "SHORT": "short", "WRITTEN": "short"},
        pa.string(),
        "Long, Short, Purchased or Written",
    ),
    "put_or_call": parsers.make_enum_parser(
        {"PUT": "put", "CALL": "call"}, pa.string(), "Put or Call"
    ),
    "series_id": parsers.make_code_parser("S(?!0+$)[0-9]{9}"),
    "series_lei": _LEI_PARSER,
    "series_name": parsers.parse_text,
    "cik": parsers.DictionaryParser(_parse_cik, pa.string()),
    "issuer_lei": _LEI_PARSER,
    "cusip": parsers.make_identifier_parser(9),
    "isin": parsers.make_identifier_parser(12, start="[A-Z][A-Z]"),
    "ticker": parsers.parse_free_identifier,
    "issuer_type": _CATEGORY_PARSER,
    "asset_type": _CATEGORY_PARSER,
    "units": _CATEGORY_PARSER,
    "derivative_type": _CATEGORY_PARSER,
    "country": parsers.make_code_parser("(?!XX)[A-Z]{2}"),
    "currency": _CURRENCY_PARSER,
    "notional_currency": _CURRENCY_PARSER,
    "bought_currency": _CURRENCY_PARSER,
    "sold_currency": _CURRENCY_PARSER,
    "fair_value_level": parsers.make_code_parser("[123]"),
    "coupon_kind": parsers.DictionaryParser(str.capitalize, pa.string()),
    "payoff_profile": parsers.make_enum_parser(
        {"LONG": False, "SHORT": True}, pa.bool_(), "Long, Short or N/A"
    ),
    "converts_mandatorily": parsers.parse_flag,
    "converts_contingently": parsers.parse_flag,
}


def clean_columns(raw_table: pa.Table) -> CleanedTable:
    """Parse each string column with the parser for its name. Other columns are unchanged.

    A suffix after a dot, as in `sales_usd.2`, does not affect the choice of parser.
    """
    row_count = len(raw_table)
    columns: dict[str, pa.Array] = {}
    # The fixed cost of a parser call dominates in a small table, so its columns share calls.
    batches: dict[object, list[str]] = defaultdict(list)
    for name, chunks in zip(raw_table.column_names, raw_table.columns, strict=True):
        column = columns[name] = combine_chunks(chunks)
        if column.type != _STRING:
            continue
        if column.null_count == row_count:  # fast path: many columns are all null
            columns[name] = pa.nulls(row_count, get_column_type(name))
        else:
            batches[_get_parser(name) if row_count <= _MAX_BATCHED_ROWS else name].append(name)
    errors = []
    for names in batches.values():
        arrays = [columns[name] for name in names]
        raw_values = pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0]
        values, problems = _parse_array(_get_parser(names[0]), raw_values)
        for index, name in enumerate(names):
            columns[name] = values.slice(index * row_count, row_count)
        errors += [
            InvalidField(index % row_count, names[index // row_count], problem)
            for index, problem in problems
        ]
    # The sum of the remaining amounts would understate the borrowings.
    if invalid_rows := {error.row_index for error in errors if error.column in BORROWING_ELEMENTS}:
        mask = pa.array([row_index in invalid_rows for row_index in range(row_count)])
        for name in columns.keys() & set(BORROWING_ELEMENTS):
            columns[name] = parsers.set_null(columns[name], mask)
    return CleanedTable(pa.table(columns), sorted(errors, key=lambda error: error.row_index))


def clean_records(records: list[Row]) -> list[InvalidField]:
    """Parse each string in `records` in place, with the parser for its key. Return the errors."""
    cells_by_parser: dict[ColumnParser, list[tuple[int, str]]] = defaultdict(list)
    for row_index, record in enumerate(records):
        for name, value in record.items():
            if isinstance(value, str):
                cells_by_parser[_PARSERS_BY_COLUMN[name]].append((row_index, name))
    errors = []
    for parser, cells in cells_by_parser.items():
        values, problems = _parse_list(parser, [records[index][name] for index, name in cells])
        for (row_index, name), value in zip(cells, values, strict=True):
            records[row_index][name] = value
        errors += [InvalidField(*cells[index], problem) for index, problem in problems]
    for error in errors:
        if error.column in BORROWING_ELEMENTS:  # as in `clean_columns`
            records[error.row_index] |= dict.fromkeys(BORROWING_ELEMENTS)
    return sorted(errors, key=lambda error: error.row_index)


def format_ignored_values(causes: Sequence[str]) -> tuple[str, ...]:
    """Return one note for all the invalid optional values in `causes`, or none if it is empty."""
    if not causes:
        return ()
    return (f"invalid optional values are read as null ({len(causes):,}, such as {causes[0]})",)


def _parse_list(
    parser: ColumnParser, raw_values: list[str]
) -> tuple[list[Any], list[tuple[int, str]]]:
    """Parse like `_parse_array`, but without Arrow's fixed cost where `parser` allows it."""
    if isinstance(parser, parsers.DictionaryParser):
        values = list(map(parser.parse_value, raw_values))
        if ColumnParseError not in values:
            return values, []
    array, problems = _parse_array(parser, pa.array(raw_values, _STRING))
    return array.to_pylist(), problems


def _parse_array(
    parser: ColumnParser, raw_values: pa.Array
) -> tuple[pa.Array, list[tuple[int, str]]]:
    """Return the parsed values, with null for invalid ones, and (index, problem) for those."""
    problems: list[tuple[int, str]] = []
    while True:
        try:
            return parser(raw_values), problems
        except ColumnParseError as error:
            problems += [
                (index, f"is {raw_values[index].as_py()[:60]!r}, not {error.expected}")
                for index in _get_masked_indexes(error.mask)
            ]
            raw_values = parsers.set_null(raw_values, error.mask)


def clean_values(column: str, raw_values: list[str]) -> list[str | None]:
    """Return `raw_values` as `column` would store them, to choose among identifiers."""
    return _parse_list(_PARSERS_BY_COLUMN[column], raw_values)[0]


def build_field_errors(mask: pa.Array, column: str, problem: str) -> list[InvalidField]:
    return [InvalidField(row_index, column, problem) for row_index in _get_masked_indexes(mask)]


def combine_chunks(chunks: pa.ChunkedArray) -> pa.Array:
    """Return one array, without the copy that `combine_chunks` makes of a single chunk."""
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def _get_parser(column: str) -> ColumnParser:
    return _PARSERS_BY_COLUMN[column.partition(".")[0]]


@cache
def get_column_type(column: str) -> pa.DataType:
    return _get_parser(column)(pa.array([], pa.string())).type


def _get_masked_indexes(mask: pa.Array) -> list[int]:
    return list(pc.indices_nonzero(mask)[:MAX_FIELD_ERRORS].to_pylist())
