"""Edit individual lines of a Markdown file, preserving all other lines."""

import re
from collections.abc import Iterator
from functools import cache

_HEADING_PATTERN = re.compile(r" {0,3}(#+)\s*(.*)")
_BULLET_PATTERN = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_ROW_PATTERN = re.compile(r"\s*\|([^|]*)\|([^|]*)")
_MARKUP_CHARACTERS = " \t*_`#:\"'"
_COLON_REGEX = "[:\N{FULLWIDTH COLON}]"


class MarkdownDocument:
    """A Markdown file. Section, field and row names match regardless of case and emphasis."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._lines = re.split(r"\r\n|\r|\n", text.rstrip("\r\n"))

    def to_text(self) -> str:
        return self._newline.join([*self._lines, ""])

    def has_section(self, section: str) -> bool:
        return bool(self._find_section_range(section))

    def find_fields(self, name: str, section: str | None = None) -> dict[int, str]:
        """Map the index of each `name: value` line to its value."""
        matches = (
            (index, _compile_field_pattern(name).match(self._lines[index]))
            for index in self._get_search_range(section)
        )
        return {index: match[1].strip(_MARKUP_CHARACTERS) for index, match in matches if match}

    def get_field(self, section: str, name: str) -> str | None:
        return next(iter(self.find_fields(name, section).values()), None)

    def set_field(self, section: str, name: str, value: str | None) -> None:
        """Set a field, or remove it if `value` is None."""
        line = f"- **{name}**: {value}"
        index, old_value = next(iter(self.find_fields(name, section).items()), (None, None))
        if index is None:
            if value is not None:
                self.append_lines(section, line)
        elif value is None:
            self.remove_lines(index)
        elif value != old_value:
            self._lines[index] = line

    def get_rows(self, section: str) -> dict[str, str]:
        """Map the first cell of each table row to the second, excluding the header."""
        return {
            name: row_match[2].strip() for _, name, row_match in list(self._iter_rows(section))[2:]
        }

    def set_row(self, section: str, name: str, value: object) -> None:
        rows = list(self._iter_rows(section))
        for index, label, row_match in rows:
            if label.lower() == name.lower():
                line = self._lines[index]
                self._lines[index] = (
                    f"{line[: row_match.start(2)]} {value} {line[row_match.end(2) :]}"
                )
                return
        if rows:
            self._lines.insert(rows[-1][0] + 1, f"| {name} | {value} |")
        else:
            self.append_lines(
                section, "", "| Metric | Value |", "|---|---|", f"| {name} | {value} |"
            )

    def list_entries(self, section: str) -> dict[int, str]:
        """Map the index of each non-blank line in `section` to its text without the bullet."""
        lines = ((index, self._lines[index]) for index in self._find_section_range(section)[1:])
        return {index: _strip_bullet(line) for index, line in lines if line.strip()}

    def append_lines(self, section: str, *lines: str) -> None:
        if not self.has_section(section):
            self._lines += ["", f"## {section}"]
        last_index = max(
            index for index in self._find_section_range(section) if self._lines[index].strip()
        )
        self._lines[last_index + 1 : last_index + 1] = lines

    def remove_lines(self, *indexes: int) -> None:
        for index in sorted(indexes, reverse=True):
            del self._lines[index]

    def _get_search_range(self, section: str | None) -> range:
        return self._find_section_range(section) if section else range(len(self._lines))

    def _find_section_range(self, section: str) -> range:
        start, depth = None, 0
        for index, line in enumerate(self._lines):
            if "#" in line and (heading := _HEADING_PATTERN.match(line)):
                if (
                    start is None
                    and heading[2].strip(_MARKUP_CHARACTERS).lower() == section.lower()
                ):
                    start, depth = index, max(len(heading[1]), 2)
                elif len(heading[1]) <= depth:
                    return range(start or 0, index)
        return range(0) if start is None else range(start, len(self._lines))

    def _iter_rows(self, section: str) -> Iterator[tuple[int, str, re.Match[str]]]:
        for index in self._find_section_range(section):
            if row_match := _ROW_PATTERN.match(self._lines[index]):
                yield index, row_match[1].strip(_MARKUP_CHARACTERS), row_match


@cache
def _compile_field_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"[-*+_`\s]*{name}[*_`\s]*{_COLON_REGEX}(.*)", re.IGNORECASE)


def _strip_bullet(line: str) -> str:
    bullet = _BULLET_PATTERN.match(line)
    return line[bullet.end() if bullet else 0 :].strip()
