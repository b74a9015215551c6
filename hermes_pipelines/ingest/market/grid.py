"""Read a CSV file or workbook as rows of uninterpreted cells."""

import csv
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from hermes_pipelines.errors import InvalidDataError

CellValue = str | float | date
"""Only workbooks yield numbers and dates. An empty cell is the empty string."""

MAX_CELLS = 10_000_000
MAX_EXPANDED_BYTES = 256 * 2**20

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030", "cp932", "cp949", "cp950", "cp1251"]
"""In priority order. The first in which the headings are recognized is used."""
_ERROR_CELL_TYPE_PATTERN = re.compile(rb"""(<(?:\w+:)?c\s[^<>]{0,200}\bt=["'])e(?=["'])""")
_ERROR_VALUE_PATTERN = re.compile(r"#n/a( .*)?|#[a-z/0]+[!?]|#{3,}|err:\d{3}", re.IGNORECASE)
_INVISIBLE_CHARACTERS = dict.fromkeys([0x00, 0x1A, 0x200B, 0x200E, 0x200F, 0xFEFF])
_FULL_WIDTH_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TEXT_TRANSLATION = _INVISIBLE_CHARACTERS | _FULL_WIDTH_TO_ASCII
_NON_EMPTY_CELL_PATTERN = re.compile(rb"""\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>/]{0,200}>""")
_SHARED_STRING_PATTERN = re.compile(rb"""\bt=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,10})""")
_CELL_LIMIT_MESSAGE = f"the file exceeds the limit of {MAX_CELLS:,} cells"


class GridLine(NamedTuple):
    number: int
    cells: list[CellValue]
    """The cells up to the last non-empty one."""
    width: int = 0
    """The cell count, including trailing empty cells."""
    is_truncated: bool = False
    """Whether this last line has no line break and fewer cells than the previous line."""

    def __str__(self) -> str:
        return f"line {self.number}"

    def get_cell(self, column: int) -> CellValue:
        return self.cells[column] if column < len(self.cells) else ""


class CellGrid(NamedTuple):
    lines: Iterator[GridLine]
    """The non-empty lines."""
    sheet_name: str = ""
    separator: str = ""
    assumed_encoding: str = ""
    """Set if the text is not Unicode and --encoding was not given."""


def is_error_value(cell: CellValue) -> bool:
    """Return whether `cell` is a spreadsheet error, such as #REF! or Bloomberg's #N/A N/A."""
    return isinstance(cell, str) and bool(_ERROR_VALUE_PATTERN.fullmatch(cell))


def format_cell(cell: CellValue) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def quote_cell(cell: CellValue) -> str:
    """Truncate and quote `cell` for an error message, escaping terminal control characters."""
    return repr(format_cell(cell)[:60])


def read_grids(path: Path, encoding_option: str | None) -> Iterator[CellGrid]:
    """Yield one grid per visible worksheet, or per candidate encoding and separator."""
    content = path.read_bytes()
    if content.startswith(_WORKBOOK_SIGNATURES):
        yield from _read_worksheets(content)
        return
    for text, assumed_encoding in _decode_text(content, encoding_option):
        unterminated_line = text.count("\n") + 1  # exists only if the final line break is missing
        for separator in _SEPARATORS:
            lines = _build_lines(_read_csv_records(text, separator), unterminated_line)
            yield CellGrid(lines, separator=separator, assumed_encoding=assumed_encoding)


def _decode_text(content: bytes, encoding_option: str | None) -> Iterator[tuple[str, str]]:
    """Yield each candidate text of `content` with its `CellGrid.assumed_encoding`."""
    if encoding_option:
        try:
            yield content.decode(encoding_option), ""
        except (LookupError, UnicodeError) as error:
            raise InvalidDataError(
                f"the file cannot be read with --encoding {quote_cell(encoding_option)} ({error})"
            ) from None
        return
    matches = charset_normalizer.from_bytes(content, threshold=1, cp_isolation=_ENCODINGS)
    for encoding in _ENCODINGS:
        for match in matches:
            if encoding in match.could_be_from_charset:
                yield str(match), "" if encoding.startswith("utf") else encoding


def _read_csv_records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    source = io.StringIO(text.removeprefix("\ufeff"), newline="")
    records = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    start_line = 1
    try:
        for record in records:
            yield start_line, record
            start_line = records.line_num + 1
    except csv.Error as error:
        raise InvalidDataError(
            f"line {start_line} has a misplaced quotation mark ({error})"
        ) from None


def _build_lines(
    records: Iterable[tuple[int, Sequence[object]]], unterminated_line: int = 0
) -> Iterator[GridLine]:
    cell_count = previous_width = 0
    for number, record in records:
        cell_count += len(record) or 1
        if cell_count > MAX_CELLS:
            raise InvalidDataError(_CELL_LIMIT_MESSAGE)
        cells = [_normalize_cell(value) for value in record]
        while cells and cells[-1] == "":
            cells.pop()
        if cells:
            is_truncated = number == unterminated_line and len(record) < previous_width
            yield GridLine(number, cells, len(record), is_truncated)
        previous_width = len(record)


def _normalize_cell(value: object) -> CellValue:
    if isinstance(value, str):
        is_printable_ascii = value.isascii() and value.isprintable()
        text = (
            value
            if is_printable_ascii
            else unicodedata.normalize("NFC", value.translate(_TEXT_TRANSLATION))
        ).strip()
        # Exports write ="037833100" to stop spreadsheets from dropping leading zeros.
        return text[2:-1] if text.startswith('="') and text.endswith('"') else text
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return value if isinstance(value, date) else str(value)


def _read_worksheets(content: bytes) -> Iterator[CellGrid]:
    try:
        if content.startswith(b"PK"):
            parts = _read_workbook_parts(content)
            _check_loaded_size(parts)
            if any(map(_ERROR_CELL_TYPE_PATTERN.search, parts.values())):
                content = _convert_error_cells_to_text(parts)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for sheet in workbook.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                worksheet = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                first_row = worksheet.start[0] + 1 if worksheet.start else 1
                yield CellGrid(
                    _build_lines(enumerate(worksheet.to_python(), first_row)), sheet_name=sheet.name
                )
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InvalidDataError(
            f"the workbook cannot be opened ({error}). Save it again as xlsx or CSV, with no "
            "password"
        ) from None


def _build_size_error() -> InvalidDataError:
    return InvalidDataError(
        f"the workbook expands to more than the limit of {MAX_EXPANDED_BYTES:,} bytes"
    )


def _read_workbook_parts(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_EXPANDED_BYTES:
            raise _build_size_error()
        return {name: archive.read(name) for name in archive.namelist()}


def _convert_error_cells_to_text(parts: dict[str, bytes]) -> bytes:
    """Return the workbook with error cells typed as text, because calamine reads them as empty."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, _ERROR_CELL_TYPE_PATTERN.sub(rb"\1str", part))
    return output.getvalue()


def _check_loaded_size(parts: dict[str, bytes]) -> None:
    """Reject a workbook that would exceed the memory limits when loaded.

    A worksheet is loaded as a dense matrix, with a copy of the shared string in each cell.
    """
    parts = {name.lower(): part for name, part in parts.items()}
    shared_strings = re.split(rb"<(?:\w+:)?si\b", parts.pop("xl/sharedstrings.xml", b""))[1:]
    for part in parts.values():
        height, last_column = 0, (0, b"")
        for cell in _NON_EMPTY_CELL_PATTERN.finditer(part):
            height = max(height, int(cell[2]))
            last_column = max(last_column, (len(cell[1]), cell[1].upper()))
        width = sum(
            (letter - 64) * 26**exponent for exponent, letter in enumerate(reversed(last_column[1]))
        )
        if height * width > MAX_CELLS:
            raise InvalidDataError(_CELL_LIMIT_MESSAGE)
        string_indexes = (int(match[1]) for match in _SHARED_STRING_PATTERN.finditer(part))
        if (
            sum(
                len(shared_strings[index])
                for index in string_indexes
                if index < len(shared_strings)
            )
            > MAX_EXPANDED_BYTES
        ):
            raise _build_size_error()
