"""Compute exchange trading sessions. `stores.trading_sessions` caches the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime

from msgspec import Struct

TIME_ZONES = {
    "BVMF": "America/Sao_Paulo",
    "XASX": "Australia/Sydney",
    "XBOM": "Asia/Kolkata",
    "XETR": "Europe/Berlin",
    "XHKG": "Asia/Hong_Kong",
    "XKRX": "Asia/Seoul",
    "XLON": "Europe/London",
    "XNYS": "America/New_York",
    "XPAR": "Europe/Paris",
    "XSHG": "Asia/Shanghai",
    "XSWX": "Europe/Zurich",
    "XTKS": "Asia/Tokyo",
    "XTSE": "America/Toronto",
}
"""By calendar name. Listed here because `exchange_calendars` is slow to import."""


class TradingSession(Struct, frozen=True, array_like=True):
    day: date
    """The date in the exchange's time zone."""
    opens_at: datetime
    closes_at: datetime
    lunch_break: tuple[datetime, datetime] | None

    def is_trading(self, now: datetime) -> bool:
        is_lunch_break = (
            self.lunch_break is not None and self.lunch_break[0] <= now < self.lunch_break[1]
        )
        return self.opens_at <= now < self.closes_at and not is_lunch_break


def compute_sessions(calendar: str, year: int) -> list[TradingSession]:
    """Compute the sessions of `year` and the preceding December, or none if unannounced."""
    import exchange_calendars

    try:
        with _limit_holiday_range(year):
            exchange_calendar = exchange_calendars.get_calendar(
                calendar, f"{year - 1}-12-01", f"{year}-12-31"
            )
    except ValueError:  # Shanghai and Mumbai announce their holidays one year at a time
        return []
    schedule = exchange_calendar.schedule[["open", "close", "break_start", "break_end"]]
    return [
        TradingSession(
            day.date(),
            opens_at.to_pydatetime(),
            closes_at.to_pydatetime(),
            (break_start.to_pydatetime(), break_end.to_pydatetime())
            if break_start < break_end
            else None,
        )
        for day, opens_at, closes_at, break_start, break_end in schedule.itertuples()
    ]


@contextmanager
def _limit_holiday_range(year: int) -> Iterator[None]:
    """Compute holidays only around `year`, instead of pandas' default of 1970 to 2200."""
    from pandas import Timestamp
    from pandas.tseries.holiday import AbstractHolidayCalendar as Holidays

    default_range = Holidays.start_date, Holidays.end_date
    Holidays.start_date, Holidays.end_date = Timestamp(year - 2, 1, 1), Timestamp(year + 2, 1, 1)
    try:
        yield
    finally:
        Holidays.start_date, Holidays.end_date = default_range
