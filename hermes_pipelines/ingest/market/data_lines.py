"""Separate a table's data lines from footnotes and from the tables that follow it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market.grid import GridLine, format_cell, is_error_value
from hermes_pipelines.ingest.market.headings import map_fields_to_columns

_FOOTNOTE_PATTERN = re.compile(
    r"[©*]|#(?![\dN])|(sources?|notes?|disclaimer) ?:"
    r"|(generated|exported|downloaded|copyright|(data )?as of)\b",
    re.IGNORECASE,
)
_UNIT_FOOTNOTE_PATTERN = re.compile(
    r"\(?((\w+ ){0,2}(amounts|figures|values|numbers)\b|in |(currency|units?) ?:|\$|usd )",
    re.IGNORECASE,
)
"""Matches a single-cell line such as "All amounts in EUR"."""
_MAX_TITLE_CELLS = 2


class TableBody(NamedTuple):
    lines: list[GridLine]
    footnotes: list[str]
    skipped_heading_lines: list[GridLine]
    """The heading row of each later table that has other headings."""


def split_table_body(
    lines: Iterable[GridLine], heading_line: GridLine, separator: str
) -> TableBody:
    """Split the `lines` below `heading_line`. Sections that repeat the headings are one table."""
    body = TableBody([], [], [])
    width, is_other_table = len(heading_line.cells), False
    for line in lines:
        texts = _list_non_empty_texts(line)
        if (is_repeat := line.cells == heading_line.cells) or _is_heading_row(texts):
            titles = [] if is_other_table else _pop_section_titles(body.lines, width)
            if is_repeat:
                body.footnotes.extend(titles)  # they may state the section's currency
            else:
                body.skipped_heading_lines.append(line)
            is_other_table = not is_repeat
        elif _is_footnote(texts, width):
            body.footnotes.append(" ".join(texts))
        elif not is_other_table:
            body.lines.append(line)
    for line in body.lines:
        if separator and len(line.cells) > width:
            raise InvalidDataError(
                f"{line} has {len(line.cells)} cells under {width} headings. "
                f"Put quotation marks around any value that contains {separator!r}"
            )
    return body


def _list_non_empty_texts(line: GridLine) -> list[str]:
    return [format_cell(cell) for cell in line.cells if cell != ""]


def _is_footnote(texts: list[str], width: int) -> bool:
    is_short = 2 * len(texts) <= width + 2
    return bool(
        (is_short and _FOOTNOTE_PATTERN.match(texts[0]) and not is_error_value(texts[0]))
        or (len(texts) == 1 and _UNIT_FOOTNOTE_PATTERN.match(texts[0]))
    )


def _is_heading_row(texts: list[str]) -> bool:
    # A number or an identifier rules the line out before the slower heading lookup.
    if any(text[-1].isdigit() and " " not in text for text in texts):
        return False
    field_count = len(map_fields_to_columns(texts))
    return field_count > 2 or (field_count == 2 and len(texts) <= 4)


def _pop_section_titles(lines: list[GridLine], width: int) -> list[str]:
    """Remove and return the short lines that follow an empty line at the end of `lines`."""
    start = len(lines)
    for index in range(len(lines) - 1, 0, -1):
        texts = _list_non_empty_texts(lines[index])
        if len(texts) > _MAX_TITLE_CELLS or 2 * len(lines[index].cells) > width:
            break
        if lines[index].number > lines[index - 1].number + 1:
            start = index
    titles = [" ".join(_list_non_empty_texts(line)) for line in lines[start:]]
    del lines[start:]
    return titles
