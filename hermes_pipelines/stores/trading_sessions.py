"""Cache exchange trading sessions by year, since computing them imports pandas."""

from datetime import UTC, datetime
from importlib.metadata import version

from hermes_pipelines.reference.exchanges import TradingSession, compute_sessions
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.cache import get_or_compute


def get_sessions(calendar: str, now: datetime, settings: Settings) -> list[TradingSession]:
    """Return the sessions from last December to the end of this year.

    The list is empty if the year's holidays are unknown.
    """
    year = now.astimezone(UTC).year
    return get_or_compute(
        settings,
        f"sessions-{calendar}",
        (year, version("exchange_calendars")),
        list[TradingSession],
        lambda: compute_sessions(calendar, year),
    )


def is_exchange_open(calendar: str, now: datetime, settings: Settings) -> bool | None:
    """Return whether the exchange is trading at `now`, or None if its holidays are unknown."""
    sessions = get_sessions(calendar, now, settings)
    return any(session.is_trading(now) for session in sessions) if sessions else None
