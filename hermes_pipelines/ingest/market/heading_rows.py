"""Flatten headings that span several rows, with one column per field and symbol."""

from hermes_pipelines.ingest.market.headings import map_fields_to_columns
from hermes_pipelines.reference.indices import is_index_name


def flatten_heading_rows(rows: list[list[str]], index: int) -> tuple[list[str], int]:
    """Return the headings that start at `rows[index]`, and the number of rows that they take.

    Where a row of symbols labels the close columns, the symbols become the headings.
    """
    headings = rows[index]
    # yfinance writes a row of fields and a row of symbols, in either order, then "Date" alone.
    if index + 2 < len(rows) and len(date_row := rows[index + 2]) == 1:
        first_row, second_row = rows[index : index + 2]
        for fields, symbols in ((first_row, second_row), (second_row, first_row)):
            if (
                "date" in map_fields_to_columns(date_row)
                and len(fields) == len(symbols)
                and (columns := _find_close_columns(["", *fields[1:]]))
            ):
                labels = [text if column in columns else "" for column, text in enumerate(symbols)]
                return [*date_row, *labels[1:]], 3
    # Bloomberg writes each symbol above the first of its fields.
    if len(columns := _find_close_columns(headings)) > 1:
        for title_row in reversed(rows[:index]):
            symbols_by_column = {
                column: next(filter(None, reversed(title_row[: column + 1])), "")
                for column in columns
            }
            distinct_symbols = set(symbols_by_column.values())
            if len(distinct_symbols) == len(columns) and all(map(is_index_name, distinct_symbols)):
                date_column = map_fields_to_columns(headings).get("date")
                return [
                    text if column == date_column else symbols_by_column.get(column, "")
                    for column, text in enumerate(headings)
                ], 1
    return headings, 1


def _find_close_columns(headings: list[str]) -> list[int]:
    if (close_column := map_fields_to_columns(headings).get("close")) is None:
        return []
    return [column for column, text in enumerate(headings) if text == headings[close_column]]
