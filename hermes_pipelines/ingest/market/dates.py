"""Parse date columns. The day/month order is inferred once per column."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, timedelta

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market.grid import CellValue, GridLine, format_cell, quote_cell

_TIME = r"(?:(?:T|,? )\s?\d\d?:\d\d.{0,30})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})"
_DATE_PATTERNS = [
    re.compile(_WEEKDAY + pattern + _TIME, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?|[a-z]{3})[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>\d{4})[年년.-] ?(?P<month>\d\d?)[月월.-] ?(?P<day>\d\d?)[日일.]?",
        rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)[-/.] ?{_YEAR}",
        rf"{_DAY}[-/. ]*{_MONTH_NAME}[-/., ]*{_YEAR}",
        rf"{_MONTH_NAME}[-/. ]+{_DAY}[-/., ]+{_YEAR}",
        r"(?P<year>\d{4})[-/m](?P<month>\d\d)",
        rf"(?=jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec){_MONTH_NAME}[-/., ]+(?P<year>\d{{4}})",
    )
]
_SERIAL_DATE_PATTERN = re.compile(r"[1-6]\d{4}")  # an unformatted spreadsheet date
_UNIX_TIME_PATTERN = re.compile(r"(?P<seconds>[1-9]\d{8}|1\d{9})(000)?")
_SERIAL_DATE_EPOCH = date(1899, 12, 30)
# Monthly files may label the current month with its last day.
_FUTURE_DATE_TOLERANCE = timedelta(days=31)
_MONTH_ABBREVIATIONS = (
    "jan",
    "feb",
    "mar",
    "apr",
    "may",
    "jun",
    "jul",
    "aug",
    "sep",
    "oct",
    "nov",
    "dec",
)


def is_date_like(cell: CellValue) -> bool:
    return bool(_match_date(cell) or _SERIAL_DATE_PATTERN.fullmatch(format_cell(cell)))


def is_formatted_date(cell: CellValue) -> bool:
    """Return whether `cell` is a date that cannot be mistaken for a number."""
    return not format_cell(cell).isdigit() and bool(_match_date(cell))


def parse_dates(lines: list[GridLine], column: int, order_option: str | None) -> list[date]:
    """Parse a date column, using `order_option` (--dates) if its day/month order is ambiguous."""
    matches = [_match_date(line.get_cell(column)) for line in lines]
    ambiguous_matches = [
        (line, match)
        for line, match in zip(lines, matches, strict=True)
        if match and "first" in match.re.groupindex
    ]
    day_first = bool(ambiguous_matches) and _is_day_first(ambiguous_matches, order_option)
    today = datetime.now(UTC).date()
    if ambiguous_matches and not order_option:
        _check_year_position(ambiguous_matches, today.year)
    days = []
    for line, match in zip(lines, matches, strict=True):
        cell = line.get_cell(column)
        try:
            day = _build_date(match, day_first, today.year) if match else _parse_serial_date(cell)
        except ValueError:
            raise InvalidDataError(
                f"{line}: {quote_cell(cell)} is not a date such as 2025-03-31"
            ) from None
        if day.year <= 1700 or day > today + _FUTURE_DATE_TOLERANCE:
            raise InvalidDataError(
                f"{line}: the date {quote_cell(cell)} is out of range for an index close"
            )
        days.append(day)
    return days


def format_date_cell(cell: CellValue) -> str:
    """Format `cell` as text, converting Unix time in seconds or milliseconds to ISO 8601."""
    if match := _UNIX_TIME_PATTERN.fullmatch(text := format_cell(cell)):
        return datetime.fromtimestamp(int(match["seconds"]), UTC).isoformat()
    return text


def _match_date(cell: CellValue) -> re.Match[str] | None:
    text = format_date_cell(cell)
    return next((match for pattern in _DATE_PATTERNS if (match := pattern.fullmatch(text))), None)


def _is_day_first(matches: list[tuple[GridLine, re.Match[str]]], order_option: str | None) -> bool:
    day_first_example, month_first_example = (
        next(
            (
                f"{quote_cell(match[0])} on {line}"
                for line, match in matches
                if int(match[part]) > 12
            ),
            "",
        )
        for part in ("first", "second")
    )
    if day_first_example and month_first_example:
        raise InvalidDataError(
            f"the day comes first in {day_first_example}, but the month in "
            f"{month_first_example}. Use one date format"
        )
    if day_first_example or month_first_example:
        return bool(day_first_example)
    if order_option:
        return order_option == "day-first"
    for line, match in matches:
        if match["mark"] != "." and int(match["first"]) != int(match["second"]):
            raise InvalidDataError(
                f"{line}: {quote_cell(match[0])} may have the day or the month first. "
                "Load it with --dates day-first or --dates month-first"
            )
    return True  # dot-separated dates are day-first by convention


def _check_year_position(matches: list[tuple[GridLine, re.Match[str]]], current_year: int) -> None:
    """Reject dates such as 24-01-02 and 24-01-03, which probably have the year first.

    They are more likely consecutive days than the same day in two years.
    """
    first_parts, last_parts = (
        {int(match[part]) for _, match in matches} for part in ("first", "year")
    )
    if (
        max(last_parts) <= 31
        and max(first_parts) <= current_year % 100
        and len(first_parts) < len(last_parts)
    ):
        line, match = matches[0]
        raise InvalidDataError(
            f"{line}: {quote_cell(match[0])} may have the year first. If so, use four-digit "
            "years. If not, load it with --dates day-first or --dates month-first"
        )


def _build_date(match: re.Match[str], day_first: bool, current_year: int) -> date:
    if "first" in match.re.groupindex:
        day, month = match.group(*(("first", "second") if day_first else ("second", "first")))
    else:
        day, month = match.groupdict().get("day"), match["month"]
    year = int(match["year"])
    if len(match["year"]) == 2:
        year = current_year - (current_year - year) % 100
    month_number = (
        int(month) if month.isdigit() else _MONTH_ABBREVIATIONS.index(month[:3].lower()) + 1
    )
    return date(year, month_number, int(day) if day else monthrange(year, month_number)[1])


def _parse_serial_date(cell: CellValue) -> date:
    if not _SERIAL_DATE_PATTERN.fullmatch(format_cell(cell)):
        raise ValueError(cell)
    return _SERIAL_DATE_EPOCH + timedelta(int(format_cell(cell)))
