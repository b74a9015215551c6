"""Detect the table in a market file: its titles, heading row and data lines."""

import re
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Literal

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market.data_lines import split_table_body
from hermes_pipelines.ingest.market.dates import is_date_like, is_formatted_date
from hermes_pipelines.ingest.market.grid import (
    CellGrid,
    GridLine,
    format_cell,
    is_error_value,
    quote_cell,
    read_grids,
)
from hermes_pipelines.ingest.market.heading_rows import flatten_heading_rows
from hermes_pipelines.ingest.market.headings import (
    ColumnOverrides,
    check_override_fields,
    find_column,
    format_column_hint,
    map_fields_to_columns,
)
from hermes_pipelines.reference.indices import resolve_index_name
from hermes_pipelines.stores.lake.manifest import LoadOptions

MarketTableKind = Literal["companies", "index_closes"]

MAX_TITLE_LINES = 50

_MAX_NAME_LENGTH = 100
_IDENTIFIER_FIELDS = {"name", "ticker", "isin", "cusip", "lei", "identifier"}
_COMPANY_FIELDS = {"sector", "industry", "market_cap", "market_value", "earnings", "eps", "pe"}
_NUMERIC_FIELDS = {"market_cap", "market_value", "earnings", "eps", "pe", "close"}
_MONTH_AND_DAY_PATTERN = re.compile(
    r"(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\w* \d.*", re.IGNORECASE
)
_SUPPORTED_FORMATS_HINT = (
    "Supported formats: N-PORT XML, EDGAR submissions, the SEC's quarterly zips, and CSV or "
    "xlsx tables. A company table needs a Name, Ticker or ISIN column, and a Sector, Market Cap "
    "or Earnings column. An index history needs a Date column, and a Close column or one for "
    "each index"
)


@dataclass(frozen=True)
class MarketTable:
    kind: MarketTableKind
    sheet_name: str
    separator: str
    titles: list[str]
    """The cells above the headings."""
    headings: list[str]
    fields: dict[str, int]
    lines: list[GridLine]
    footnotes: list[str]
    """Lines such as "Source: ..."."""
    notes: list[str] = field(default_factory=list)
    """Warnings for the user about how the table was parsed."""

    def add_note(self, message: str, examples: list[str]) -> None:
        """Record `message` with up to five `examples`. Do nothing if there are none."""
        if distinct_examples := sorted(set(examples)):
            suffix = (
                f" and {len(distinct_examples) - 5:,} more" if len(distinct_examples) > 5 else ""
            )
            self.notes.append(
                f"{message}: {', '.join(map(quote_cell, distinct_examples[:5]))}{suffix}"
            )


def detect_table(path: Path, options: LoadOptions) -> MarketTable:
    overrides = dict(options.columns)
    check_override_fields(overrides)
    tables: list[MarketTable] = []
    unrecognized_rows: list[list[str]] = []
    for grid in read_grids(path, options.encoding):
        head_lines = _read_head_lines(grid, overrides)
        if table := _parse_table(grid, head_lines, overrides):
            tables.append(table)
            if grid.separator:
                break
        unrecognized_rows += map(_format_cells, head_lines)
    if not tables:
        raise _build_no_table_error(unrecognized_rows, overrides)
    tables[0].add_note(
        "only the first table was read; skipped sheets", [table.sheet_name for table in tables[1:]]
    )
    return tables[0]


def _build_no_table_error(rows: list[list[str]], overrides: ColumnOverrides) -> InvalidDataError:
    """Build an error that lists the first of the `rows` with the most text cells as headings."""
    headings = max(
        (row for row in rows if "".join(row).isprintable()),
        key=lambda row: sum(text[:1].isalpha() for text in row),
        default=[],
    )
    absent_headings = [
        quote_cell(reference)
        for reference in overrides.values()
        if reference and all(find_column(row, reference) is None for row in rows)
    ]
    cause = (
        f"--column names {', '.join(absent_headings)}, but the file has no such heading"
        if absent_headings
        else f"the file has no table that can be read. {_SUPPORTED_FORMATS_HINT}"
    )
    return InvalidDataError(
        f"{cause}. {format_column_hint(headings)}. If the text is misread, pass --encoding"
    )


def _read_head_lines(grid: CellGrid, overrides: ColumnOverrides) -> list[GridLine]:
    """Read the first lines, stopping at a quoting error caused by the wrong separator."""
    head_lines: list[GridLine] = []
    try:
        head_lines.extend(islice(grid.lines, MAX_TITLE_LINES + 3))
    except InvalidDataError:
        if any(
            _detect_kind(_format_cells(line), head_lines[index + 1 :], overrides)
            for index, line in enumerate(head_lines)
        ):
            raise
    return head_lines


def _parse_table(
    grid: CellGrid, head_lines: list[GridLine], overrides: ColumnOverrides
) -> MarketTable | None:
    rows = list(map(_format_cells, head_lines))
    for index, line in enumerate(head_lines[: MAX_TITLE_LINES + 1]):
        headings, row_count = (
            (rows[index], 1) if "close" in overrides else flatten_heading_rows(rows, index)
        )
        following_lines = head_lines[index + row_count :]
        if not (kind := _detect_kind(headings, following_lines, overrides)):
            continue
        body = split_table_body(chain(following_lines, grid.lines), line, grid.separator)
        fields = _detect_fields(headings, body.lines, overrides)
        if body.lines and _is_unit_line(body.lines[0], fields):
            unit_line = body.lines.pop(0)
            headings = [
                f"{text} {unit_line.get_cell(column)}".strip()
                for column, text in enumerate(headings)
            ]
        _check_unique_headings(headings, fields, overrides)
        titles = [text for row in rows[:index] for text in row if text]
        table = MarketTable(
            kind,
            grid.sheet_name,
            grid.separator,
            titles,
            headings,
            fields,
            body.lines,
            body.footnotes,
        )
        table.add_note(
            "only the first table was read; skipped the tables with other headings on",
            list(map(str, body.skipped_heading_lines)),
        )
        if grid.assumed_encoding:
            table.notes.append(
                f"the text was read as {grid.assumed_encoding}; if that is wrong, pass --encoding"
            )
        _report_error_values(table)
        return table
    return None


def _report_error_values(table: MarketTable) -> None:
    is_column_per_index = table.kind == "index_closes" and "close" not in table.fields
    columns = range(len(table.headings)) if is_column_per_index else table.fields.values()
    table.add_note(
        "spreadsheet errors were read as missing, so these lines may be left out of the figures",
        [
            f"{line}: {cell}"
            for line in table.lines
            for column in columns
            if is_error_value(cell := line.get_cell(column))
        ],
    )


def _check_unique_headings(
    headings: list[str], fields: dict[str, int], overrides: ColumnOverrides
) -> None:
    for name in sorted(fields.keys() & _NUMERIC_FIELDS):
        heading, number_reference = headings[fields[name]], f"#{fields[name] + 1}"
        if heading and headings.count(heading) > 1 and overrides.get(name) != number_reference:
            raise InvalidDataError(
                f"several columns have the heading {quote_cell(heading)}. Select one by its "
                f"number, as in --column '{name}={number_reference}'"
            )


def _is_unit_line(line: GridLine, fields: dict[str, int]) -> bool:
    """Return whether `line` is a second heading row, such as `,,USD millions,(%)`."""
    identifiers = [
        format_cell(line.get_cell(fields[name])) for name in fields.keys() & _IDENTIFIER_FIELDS
    ]
    has_no_identifier = bool(identifiers) and all(text[:1] in "([-" for text in identifiers)
    return has_no_identifier and not re.search("[1-9]", " ".join(_format_cells(line)))


def _format_cells(line: GridLine) -> list[str]:
    return [format_cell(cell) for cell in line.cells]


def _detect_fields(
    headings: list[str], following_lines: list[GridLine], overrides: ColumnOverrides
) -> dict[str, int]:
    fields = map_fields_to_columns(headings, overrides)
    for name, is_other_content in (("earnings", _has_report_dates), ("name", _has_paragraphs)):
        if name in fields and name not in overrides:
            column = fields[name]
            if is_other_content([format_cell(line.get_cell(column)) for line in following_lines]):
                other_headings = [*headings[:column], "", *headings[column + 1 :]]
                return _detect_fields(other_headings, following_lines, overrides)
    is_rejected = not fields and any(overrides.values())
    if not (headings[0] or is_rejected) and any(
        is_date_like(line.get_cell(0)) for line in following_lines[:1]
    ):
        fields.setdefault("date", 0)  # pandas exports its index with no heading
    return fields


def _has_report_dates(texts: list[str]) -> bool:
    """Return whether an "Earnings" column holds the dates of earnings reports, as in screeners."""
    numeric_texts = [text for text in texts if re.search(r"\d", text)]
    return bool(numeric_texts) and all(
        is_formatted_date(text) or _MONTH_AND_DAY_PATTERN.fullmatch(text) for text in numeric_texts
    )


def _has_paragraphs(texts: list[str]) -> bool:
    """Return whether a "Description" column holds business summaries instead of names."""
    return 2 * sum(len(text) > _MAX_NAME_LENGTH for text in texts) > sum(map(bool, texts))


def _detect_kind(
    headings: list[str], following_lines: list[GridLine], overrides: ColumnOverrides
) -> MarketTableKind | None:
    fields = _detect_fields(headings, following_lines, overrides)
    is_company_table = fields.keys() & _IDENTIFIER_FIELDS and fields.keys() & _COMPANY_FIELDS
    if is_company_table and not overrides.get("close"):
        return "companies"
    if "date" not in fields or len(headings) < 2 or any(map(is_date_like, headings)):
        return None
    # A title such as "Period,Daily" is followed by the real date heading before any date.
    date_cells = takewhile(
        lambda text: "date" not in map_fields_to_columns([text]),
        (format_cell(line.get_cell(fields["date"])) for line in following_lines[:3]),
    )
    if any(map(is_date_like, date_cells)) or "close" in fields:
        return "index_closes"
    return "index_closes" if any(map(resolve_index_name, headings)) else None
