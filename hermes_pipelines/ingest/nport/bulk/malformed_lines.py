"""Find the malformed lines in a block that failed to parse."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.nport.field_parsing import MAX_FIELD_ERRORS


class InvalidRow(NamedTuple):
    row_index: int
    key: str | None
    """The accession or holding id. None if a row is lost and its owner is unknown."""
    cause: str
    is_optional: bool = False
    """Whether only optional values are lost, so that the filing still loads."""


def build_unattributable_error(cause: str) -> InvalidDataError:
    """Build the error that rejects a data set for a row that belongs to no known filing."""
    return InvalidDataError(f"{cause}. Any filing may have lost rows. Download it again")


@dataclass(frozen=True)
class TableLayout:
    header: list[str]
    used_columns: Collection[str]
    optional_columns: Collection[str]
    key_column: int
    key_pattern: re.Pattern[str]

    def parse_key(self, raw_key: str | None) -> str | None:
        match = self.key_pattern.fullmatch((raw_key or "").strip())
        return match[0] if match else None


def blank_malformed_lines(block: bytes, layout: TableLayout) -> tuple[bytes, list[InvalidRow]]:
    """Replace malformed lines with empty lines, so that the other rows keep their indexes.

    If only an optional field is malformed, just that field is emptied.
    """
    lines = [line if line.strip() else b"" for line in block.splitlines()]
    invalid_rows: list[InvalidRow] = []
    for invalid_row in _find_invalid_rows(
        lines, layout, ends_with_newline=block.endswith((b"\n", b"\r"))
    ):
        line = lines[invalid_row.row_index]
        lines[invalid_row.row_index] = (
            b"\t".join(field if _is_utf8(field) else b"" for field in line.split(b"\t"))
            if invalid_row.is_optional
            else b""
        )
        if len(invalid_rows) < MAX_FIELD_ERRORS:
            invalid_rows.append(invalid_row)
    return b"\n".join([*lines, b""]), invalid_rows


def _is_utf8(field: bytes) -> bool:
    return field.decode(errors="ignore").encode() == field


def _find_invalid_rows(
    lines: list[bytes], layout: TableLayout, ends_with_newline: bool
) -> Iterator[InvalidRow]:
    expected_tabs = len(layout.header) - 1
    incomplete_row_key, missing_tabs = None, -1
    for row_index, line in enumerate(lines):
        tab_count = line.count(b"\t")
        if not line or (tab_count == expected_tabs and line.isascii()):
            missing_tabs = -1 if line else missing_tabs
            continue
        fields = line.split(b"\t")
        raw_key = b"".join(fields[layout.key_column : layout.key_column + 1])
        key = layout.parse_key(raw_key.decode(errors="replace"))
        if tab_count == expected_tabs:
            for name, field in zip(layout.header, fields, strict=True):
                if name in layout.used_columns and not _is_utf8(field):
                    is_optional = name in layout.optional_columns
                    yield InvalidRow(row_index, key, f"{name} is not UTF-8", is_optional)
            continue
        cause = f"it has {tab_count + 1} fields, and the header has {expected_tabs + 1}"
        is_truncated = (
            tab_count < expected_tabs and row_index == len(lines) - 1 and not ends_with_newline
        )
        if is_truncated:
            cause = "the file ends in the middle of this row"
        if key is None and tab_count <= missing_tabs:  # continues a row with an embedded newline
            key, missing_tabs = incomplete_row_key, missing_tabs - tab_count
        else:
            incomplete_row_key, missing_tabs = key, expected_tabs - tab_count
        yield InvalidRow(row_index, key, cause)
        if key and (is_truncated or tab_count >= 2 * expected_tabs):  # other rows are lost too
            yield InvalidRow(row_index, None, cause)
