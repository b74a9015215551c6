"""Format values and tables for display."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from hermes_pipelines.schemas import Column, ColumnKind, Row

_SCALE_SUFFIXES = ("", "K", "M", "B", "T")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_START = re.compile(r"^(?=\s*[=+\-@]|[\t\r])|(?<=[;\t])(?=\s*[=+\-@])")
_LEFT_ALIGNED_KINDS: tuple[ColumnKind, ...] = ("text", "date", "flag")


def format_money(amount: float) -> str:
    """Format a dollar amount in short form: $1.2B, -$582.1K, $940."""
    magnitude, scale = abs(amount), 0
    while round(magnitude, 1 if scale else 0) >= 1000 and scale < len(_SCALE_SUFFIXES) - 1:
        magnitude, scale = magnitude / 1000, scale + 1
    digits = f"{magnitude:,.1f}" if scale else f"{magnitude:.0f}"
    return f"{'-' if amount < 0 and digits != '0' else ''}${digits}{_SCALE_SUFFIXES[scale]}"


def format_value(kind: ColumnKind, value: Any) -> str:
    if value is None:
        return "-"
    match kind:
        case "usd":
            return format_money(value)
        case "count":
            return f"{value:,}"
        case "number":
            return f"{value:z,.2f}"
        case "fraction":
            return f"{value:z,.1%}"
        case "percent":
            return f"{value:z,.2f}%"
        case "flag":
            return "yes" if value else "no"
        case "texts":
            return replace_control_characters("; ".join(value))
        case _:
            return replace_control_characters(str(value))


def replace_control_characters(text: str) -> str:
    """Replace control characters with spaces, to prevent terminal escape injection."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def format_text_table(columns: Sequence[Column], rows: Sequence[Row]) -> str:
    """Format an aligned table. `texts` columns are too wide, so they are listed under their row."""
    inline_columns = [column for column in columns if column.kind != "texts"]
    list_columns = [column for column in columns if column.kind == "texts"]
    header = [replace_control_characters(column.name) for column in inline_columns]
    body = [
        [format_value(column.kind, row[column.name]) for column in inline_columns] for row in rows
    ]
    widths = [max(map(len, cells)) for cells in zip(header, *body, strict=True)]
    justifiers = [
        str.ljust if column.kind in _LEFT_ALIGNED_KINDS else str.rjust for column in inline_columns
    ]

    def format_line(cells: list[str]) -> str:
        padded = (
            justify(cell, width)
            for justify, cell, width in zip(justifiers, cells, widths, strict=True)
        )
        return "  ".join(padded).rstrip()

    lines = [format_line(header), format_line(["-" * width for width in widths])]
    for row, cells in zip(rows, body, strict=True):
        lines.append(format_line(cells))
        lines += [
            f"      - {replace_control_characters(text)}"
            for column in list_columns
            for text in row[column.name] or ()
        ]
    return "\n".join(lines)


def format_csv(column_names: Sequence[str], rows: Sequence[Row], header: bool = True) -> str:
    """Format unrounded values as CSV, prefixing an apostrophe to prevent formula injection."""
    output = io.StringIO()
    writer = csv.writer(output)
    if header:
        writer.writerow(map(_escape_csv_cell, column_names))
    writer.writerows([_escape_csv_cell(row.get(name)) for name in column_names] for row in rows)
    return output.getvalue()


def _escape_csv_cell(value: Any) -> Any:
    if isinstance(value, list):
        value = "; ".join(value)
    # In some locales a spreadsheet also starts a new cell at a semicolon or a tab.
    return _FORMULA_START.sub("'", value) if isinstance(value, str) else value
