"""Convert the timestamps of closes to trading dates in the exchange's time zone."""

import re
from calendar import FRIDAY, SATURDAY, SUNDAY
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market.dates import format_date_cell
from hermes_pipelines.ingest.market.grid import GridLine, quote_cell
from hermes_pipelines.ingest.market.table_detection import MarketTable
from hermes_pipelines.reference.exchanges import TIME_ZONES
from hermes_pipelines.reference.indices import INDICES_BY_NAME

_TIME_PATTERN = re.compile(
    r"[T ](?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(:\d\d(\.\d+)?)? ?(?P<meridiem>[ap]m)? ?"
    r"(?P<utc>z|utc|gmt)?((?P<sign>[-+])(?P<hours>[01]?\d)(:?(?P<minutes>[0-5]\d))?)?$",
    re.IGNORECASE,
)
_UTC_HEADING_PATTERN = re.compile(r"utc|gmt", re.IGNORECASE)
_DATE_ONLY_TIMES = (time(0, 0), time(23, 59))
"""Exports attach these times to a date, whatever the time zone."""
_EARLIEST_OPEN = time(9)
_NOON = time(12)


def resolve_trading_dates(
    table: MarketTable,
    dated_lines: list[tuple[GridLine, date]],
    index_name: str,
    timezone_option: str | None,
) -> list[date]:
    """Return the trading date of each close of one index, given its line and its written date.

    A daily bar is stamped at the exchange's midnight, open or close, which east of Greenwich can
    fall on the previous UTC date.
    """
    column = table.fields["date"]
    is_utc_column = bool(_UTC_HEADING_PATTERN.search(table.headings[column]))
    timestamps = {
        line.number: timestamp
        for line, day in dated_lines
        if (timestamp := _parse_timestamp(line, column, day, is_utc_column))
    }
    late_timestamps = [value for value in timestamps.values() if value.time() >= _NOON]
    weekdays = {value.weekday() for value in late_timestamps}
    is_shifted = SUNDAY in weekdays and FRIDAY not in weekdays
    zone = _get_exchange_zone(index_name, timezone_option)
    if zone is None:
        is_unshifted = FRIDAY in weekdays and SUNDAY not in weekdays
        has_utc = any(value.utcoffset() == timedelta() for value in late_timestamps)
        if is_shifted or (has_utc and not is_unshifted):
            line = next(line for line, _ in dated_lines if line.number in timestamps)
            raise InvalidDataError(
                f"{line}: {quote_cell(line.get_cell(column))} may be the next day at the exchange "
                f"of {quote_cell(index_name)}. Load it with --timezone, such as Asia/Taipei"
            )
        return [day for _, day in dated_lines]
    trading_dates = {
        number: _convert_to_trading_date(value.replace(tzinfo=value.tzinfo or UTC), zone)
        for number, value in timestamps.items()
        # Times with no offset are local, unless the week runs from Sunday to Thursday.
        if value.tzinfo or is_shifted
    }
    table.add_note(
        f"converted timestamps to their dates in {zone.key}",
        [str(line) for line, day in dated_lines if trading_dates.get(line.number, day) != day],
    )
    days = [trading_dates.get(line.number, day) for line, day in dated_lines]
    if index_name in INDICES_BY_NAME:
        _check_trading_week(set(days), index_name)
    return days


def _check_trading_week(days: set[date], index_name: str) -> None:
    """Reject daily closes from Sunday to Thursday: UTC timestamps whose times were removed."""
    sundays = [day for day in days if day.weekday() == SUNDAY and day + timedelta(1) in days]
    if len(sundays) > 1 and not any(day.weekday() in (FRIDAY, SATURDAY) for day in days):
        raise InvalidDataError(
            f"the {index_name} has closes on Sundays, such as {min(sundays)}, and none on Fridays, "
            "so the dates appear to be in UTC. Export them with their times, or as local dates"
        )


def _get_exchange_zone(index_name: str, timezone_option: str | None) -> ZoneInfo | None:
    if index := INDICES_BY_NAME.get(index_name):
        return ZoneInfo(TIME_ZONES[index.calendar])
    try:
        return ZoneInfo(timezone_option) if timezone_option else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidDataError(
            f"--timezone {timezone_option!r} is not an IANA time zone such as Asia/Taipei"
        ) from None


def _parse_timestamp(line: GridLine, column: int, day: date, is_utc: bool) -> datetime | None:
    """Combine `day` with the time in the cell. Return None if the cell denotes only a date."""
    if not (match := _TIME_PATTERN.search(format_date_cell(line.get_cell(column)))):
        return None
    hour = int(match["hour"])
    if match["meridiem"]:
        hour = hour % 12 + (12 if match["meridiem"].lower() == "pm" else 0)
    if (time_of_day := time(hour, int(match["minute"]))) in _DATE_ONLY_TIMES:
        return None
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        return datetime.combine(
            day, time_of_day, timezone(-offset if match["sign"] == "-" else offset)
        )
    return datetime.combine(day, time_of_day, UTC if match["utc"] or is_utc else None)


def _convert_to_trading_date(timestamp: datetime, zone: ZoneInfo) -> date:
    local = timestamp.astimezone(zone)
    # No bar is stamped between midnight and the open, so such a time says nothing about the date.
    return timestamp.date() if time() < local.time() < _EARLIEST_OPEN else local.date()
