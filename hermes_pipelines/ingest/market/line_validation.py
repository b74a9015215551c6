"""Reject truncated lines and lines whose missing cells could misalign a value."""

import re

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market.grid import CellValue, GridLine, format_cell, quote_cell
from hermes_pipelines.ingest.market.numbers import is_missing
from hermes_pipelines.ingest.market.table_detection import MarketTable

_NUMERIC_PREFIX_PATTERN = re.compile(r"(\W|[A-Z]{2,3}[ $])*\d")


def check_lines_complete(table: MarketTable, lines: list[GridLine]) -> None:
    if lines and lines[-1].is_truncated:  # a truncated number would still parse
        raise InvalidDataError(
            f"the file ends in the middle of {lines[-1]}. Download it again or, if that line is "
            "complete, end it with a line break"
        )
    _check_alignment(table, lines)


def _check_alignment(table: MarketTable, lines: list[GridLine]) -> None:
    """Reject a short line whose last cell also has the type of a later column.

    Omitting a cell in the middle of a line shifts the later cells to the left.
    """
    width = len(table.headings)
    if not (short_lines := [line for line in lines if line.width < width]):
        return
    column_types = {
        (column, _classify_cell(cell)) for line in lines for column, cell in enumerate(line.cells)
    }
    for line in short_lines:
        non_empty_columns = [
            column for column, cell in enumerate(line.cells) if _classify_cell(cell) is not None
        ]
        if len(non_empty_columns) < 2:  # a lone name or date has no value to misalign
            continue
        last_column = non_empty_columns[-1]
        for column in range(last_column + 1, last_column + 1 + width - line.width):
            if (column, _classify_cell(line.cells[last_column])) in column_types:
                raise InvalidDataError(
                    f"{line} has {line.width} cells under {width} headings, so "
                    f"{quote_cell(line.cells[last_column])} may belong to "
                    f"{quote_cell(table.headings[last_column])} or to "
                    f"{quote_cell(table.headings[column])}. Add a {table.separator!r} for each "
                    "empty cell"
                )


def _classify_cell(cell: CellValue) -> str | None:
    if is_missing(cell):
        return None
    return "number" if _NUMERIC_PREFIX_PATTERN.match(format_cell(cell)) else "text"
