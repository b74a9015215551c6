"""Parse an index history into the lake's `index_closes` schema."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import date
from functools import lru_cache, partial

import pyarrow as pa

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market.dates import is_date_like, is_formatted_date, parse_dates
from hermes_pipelines.ingest.market.grid import GridLine, format_cell, quote_cell
from hermes_pipelines.ingest.market.headings import format_column_hint
from hermes_pipelines.ingest.market.line_validation import check_lines_complete
from hermes_pipelines.ingest.market.numbers import parse_numbers
from hermes_pipelines.ingest.market.table_detection import MarketTable
from hermes_pipelines.ingest.market.timestamps import resolve_trading_dates
from hermes_pipelines.reference.indices import is_index_name, resolve_index_name
from hermes_pipelines.schemas import INDEX_CLOSES
from hermes_pipelines.stores.lake.manifest import LoadOptions

_TOTAL_RETURN_PATTERN = re.compile(r"(total|net|gross)[ _-]return", re.IGNORECASE)
_NAME_OPTION_HINT = 'Load it with --name, as in --name "Wilshire 5000"'


def parse_index_closes(table: MarketTable, file_name: str, options: LoadOptions) -> pa.Table:
    lines = _select_dated_lines(table)
    check_lines_complete(table, lines)
    name_resolvers = _build_name_resolvers(table, lines, file_name, options.name)
    days = parse_dates(lines, table.fields["date"], options.dates)
    entries_by_index: dict[str, list[tuple[GridLine, date, float]]] = defaultdict(list)
    for column, numbers in parse_numbers(table, lines, name_resolvers, options.decimal).items():
        for line, day, number in zip(lines, days, numbers, strict=True):
            # Some providers encode a missing close as 0.
            if number is None or number.value == 0:
                continue
            if number.value < 0:
                raise InvalidDataError(
                    f"{line}: the close {quote_cell(line.get_cell(column))} is negative"
                )
            entries_by_index[name_resolvers[column](line)].append((line, day, number.value))
    closes: dict[tuple[str, date], float] = {}
    for index_name, entries in entries_by_index.items():
        dated_lines = [(line, day) for line, day, _ in entries]
        trading_dates = resolve_trading_dates(table, dated_lines, index_name, options.timezone)
        for (line, _, close), day in zip(entries, trading_dates, strict=True):
            if closes.setdefault((index_name, day), close) != close:
                raise InvalidDataError(
                    f"{line} has a conflicting close for {quote_cell(index_name)} on {day}. Keep "
                    "one close per day"
                )
    if not closes:
        raise InvalidDataError("the table has the headings of an index history, but no closes")
    rows = [(*key, close) for key, close in sorted(closes.items())]
    return pa.table(list(map(list, zip(*rows, strict=True))), INDEX_CLOSES.to_arrow_schema())


def _select_dated_lines(table: MarketTable) -> list[GridLine]:
    """Drop text-only lines and undated trailing lines, such as totals."""
    column = table.fields["date"]
    lines = [
        line for line in table.lines if len(line.cells) > 1 and re.search(r"\d", str(line.cells))
    ]
    if not any(is_date_like(line.get_cell(column)) for line in lines):
        return lines  # date parsing will report the first line
    undated_lines = []
    while lines and not is_date_like(last_date_cell := lines[-1].get_cell(column)):
        if format_cell(last_date_cell)[:1].isdigit() and lines[-1].get_cell(column + 1) != "":
            break  # a malformed date, which date parsing must report
        undated_lines.append(str(lines.pop()))
    table.add_note("skipped lines with no date", undated_lines)
    return lines


def _build_name_resolvers(
    table: MarketTable, lines: list[GridLine], file_name: str, name_option: str | None
) -> dict[int, Callable[[GridLine], str]]:
    """Map each close column to a function that returns a line's index name."""
    fields = table.fields
    close_column = fields.get("close", fields.get("price"))
    if close_column is None:
        _check_single_date_per_line(lines)
        return {
            column: _make_constant_resolver(name)
            for column, name in _find_index_columns(table, name_option).items()
        }
    label_columns = [fields[name] for name in ("ticker", "index", "name") if name in fields]
    for column in label_columns:
        labels = {format_cell(line.get_cell(column)) for line in lines}
        is_row_number = all(map(str.isdigit, labels))  # pandas exports row numbers as "index"
        if any(map(is_index_name, labels)) or (column == fields.get("index") and not is_row_number):
            return {close_column: partial(_read_index_name, column=column)}
    # A ticker that is not an index means share prices, so ignore the title and file name.
    hints = (
        []
        if "ticker" in fields
        else [table.headings[close_column], *table.titles, file_name, table.sheet_name]
    )
    candidate_names = map(resolve_index_name, hints)
    inferred_name = next(filter(None, candidate_names), "")
    is_total_return = _TOTAL_RETURN_PATTERN.search(" ".join(hints))
    if is_total_return and not _TOTAL_RETURN_PATTERN.search(inferred_name):
        # A total return index is a different series, regardless of the file name.
        inferred_name = ""
    if name := _normalize_index_name(name_option or "") or inferred_name:
        if inferred_name not in ("", name):
            table.notes.append(
                f"the file appears to contain the {inferred_name}, but --name overrides it with "
                f"{quote_cell(name)}"
            )
        return {close_column: _make_constant_resolver(name)}
    raise InvalidDataError(
        f"the table has dates and closes, but no index name. {_NAME_OPTION_HINT}"
    )


def _check_single_date_per_line(lines: list[GridLine]) -> None:
    """Reject side-by-side histories, whose date columns diverge at each exchange holiday."""
    for line in lines:
        date_texts = {format_cell(cell) for cell in line.cells if is_formatted_date(cell)}
        if len(date_texts) > 1:
            raise InvalidDataError(
                f"{line} has several dates. Save each index's history as its own file"
            )


def _find_index_columns(table: MarketTable, name_option: str | None) -> dict[int, str]:
    """Return the index name by column, for a table with one column per index."""
    headings_by_column = {
        column: heading for column, heading in enumerate(table.headings) if heading
    }
    headings_by_column.pop(table.fields["date"], None)
    index_names = {
        column: _normalize_index_name(heading)
        for column, heading in headings_by_column.items()
        if is_index_name(heading) or heading.casefold() == (name_option or "").casefold()
    }
    if index_names:
        ignored_headings = [
            heading for column, heading in headings_by_column.items() if column not in index_names
        ]
        table.add_note(
            "skipped columns that match no known index (use --name to include one)",
            ignored_headings,
        )
        return index_names
    if name_option and len(headings_by_column) == 1:
        return dict.fromkeys(headings_by_column, _normalize_index_name(name_option))
    raise InvalidDataError(
        "the table has dates, but no Close column and no heading that matches a known index. If "
        "a column is an index, pass its heading as --name. "
        f"{format_column_hint(table.headings)}"
    )


def _make_constant_resolver(name: str) -> Callable[[GridLine], str]:
    return lambda _: name


@lru_cache(maxsize=1024)
def _normalize_index_name(name: str) -> str:
    return resolve_index_name(name) or " ".join(name.split())


def _read_index_name(line: GridLine, column: int) -> str:
    if name := _normalize_index_name(format_cell(line.get_cell(column))):
        return name
    raise InvalidDataError(f"{line} has no index name")
