"""Build verbatim quotes from web pages, files, command output and query results."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from hermes_pipelines.operations.redaction import redact_secrets
from hermes_pipelines.review.facts.registry import CitableFact, escape_markdown
from hermes_pipelines.settings import Settings

MAX_SENTENCES = 200
MAX_ROWS = 50
_MAX_QUOTE_LENGTH = 600
_ABBREVIATIONS = (
    "Mr Mrs Ms Dr Prof Gov Sen Rep Gen Jr Sr St Mt vs No Inc Ltd Co Corp Bros Dept approx est "
    r"incl excl e\.g i\.e v [A-Z]"
)
_SENTENCE_END = re.compile(
    "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS.split())
    + r"(?<=[.!?])\s+(?=[A-Z\"“])|(?<=[。\uff01\uff1f])|\n\s*\n"
)


def build_text_quotes(
    text: str, source: str, display_name: str, *, by_line: bool = False
) -> list[CitableFact]:
    """Return one fact per sentence, or per line if `by_line`, attributed to `display_name`."""
    parts = text.splitlines() if by_line else _SENTENCE_END.split(text)
    # Skip overlong sentences: truncation could drop a word that reverses the meaning.
    quotable_parts = [part for part in parts if part.strip() and len(part) <= _MAX_QUOTE_LENGTH]
    return [
        CitableFact(
            source=source,
            kind="quote",
            text=f"“{escape_markdown(part, _MAX_QUOTE_LENGTH)}” ({escape_markdown(display_name)})",
        )
        for part in quotable_parts[:MAX_SENTENCES]
    ]


def build_table_quotes(text: str, source: str, display_name: str) -> list[CitableFact]:
    """Return one fact per row, labelled with column names if the header is unambiguous."""
    for delimiter in "\t;,":
        try:
            lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
            header, *rows = [row for row in lines if "".join(row).strip()] or [[]]
        except csv.Error:
            break
        has_header = len(header) > 1 and all(re.match(r"\s*[^\W\d]", cell) for cell in header)
        if has_header and rows and all(len(row) == len(header) for row in rows):
            cells = (zip(header, row, strict=True) for row in rows)
            labelled_rows = (
                "; ".join(f"{column_name.strip()}: {value}" for column_name, value in row)
                for row in cells
            )
            text = "\n".join(" ".join(line.split()) for line in labelled_rows)
            break
    return build_text_quotes(text, source, display_name, by_line=True)


def filter_secret_quotes(facts: Iterable[CitableFact], settings: Settings) -> list[CitableFact]:
    """Drop facts that contain a secret, so that it reaches neither an LLM nor a reader."""
    return [
        fact
        for fact in facts
        if redact_secrets(text := fact.text.replace("\\", ""), settings) == text
    ]


def build_row_quotes(rows: list[dict[str, Any]], query: str) -> Iterator[CitableFact]:
    for row in rows[:MAX_ROWS]:
        cells = (
            f"{escape_markdown(name.replace('_', ' '))}: {_format_cell(value)}"
            for name, value in row.items()
        )
        yield CitableFact(source=f"query: {query}", kind="quote", text=f"“{'; '.join(cells)}”")


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}" if abs(value) >= 1 else f"{value:.4g}"
    return escape_markdown("none" if value is None else str(value), _MAX_QUOTE_LENGTH)
