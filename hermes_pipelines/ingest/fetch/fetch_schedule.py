"""Decide which targets a scheduled run fetches (the market guard). Has no heavy imports."""

from datetime import date, datetime, timedelta

import msgspec
from msgspec import Struct

from hermes_pipelines.ingest.fetch.targets import FetchTarget
from hermes_pipelines.reference.indices import MarketIndex
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import trading_sessions
from hermes_pipelines.stores.files import write_atomically

FINAL_CLOSE_DELAY = timedelta(minutes=30)
"""Time after a session ends, to allow for the closing auction and the provider's delay."""
_DEFAULT_FETCH_INTERVAL = timedelta(hours=24)


class FetchRecord(Struct, frozen=True):
    """The most recent fetch of one target that got a response."""

    fetched_at: datetime = msgspec.field(name="at")
    latest_close_date: date | None = msgspec.field(name="newest_close", default=None)


class _FetchLog(Struct):
    format_version: int = 1
    records: dict[str, FetchRecord] = msgspec.field(name="visits", default={})


def filter_due_targets(
    targets: list[FetchTarget], now: datetime, settings: Settings
) -> list[FetchTarget]:
    records = _read_fetch_log(settings).records
    return [
        target for target in targets if _is_due(target, records.get(target.name), now, settings)
    ]


def save_fetch_record(target: FetchTarget, record: FetchRecord, settings: Settings) -> None:
    """Save `record` to the fetch log. The caller must hold the fetch lock."""
    fetch_log = _read_fetch_log(settings)
    fetch_log.records[target.name] = record
    write_atomically(
        settings.ensure_directory("cache") / "fetched.json", msgspec.json.encode(fetch_log)
    )


def _is_due(
    target: FetchTarget, last_fetch: FetchRecord | None, now: datetime, settings: Settings
) -> bool:
    if last_fetch is None or last_fetch.fetched_at > now:
        return True
    sessions = (
        trading_sessions.get_sessions(target.calendar, now, settings)
        if isinstance(target, MarketIndex)
        else []
    )
    final_sessions = [
        session for session in sessions if session.closes_at + FINAL_CLOSE_DELAY <= now
    ]
    if not final_sessions:  # an SEC target, or an unknown calendar
        return now - last_fetch.fetched_at >= _DEFAULT_FETCH_INTERVAL
    latest_session = final_sessions[-1]
    if last_fetch.latest_close_date and last_fetch.latest_close_date >= latest_session.day:
        return False
    # Retry a late close with increasing backoff, since it may never be published.
    overdue = last_fetch.fetched_at - (latest_session.closes_at + FINAL_CLOSE_DELAY)
    return now - last_fetch.fetched_at >= overdue / 2


def _read_fetch_log(settings: Settings) -> _FetchLog:
    try:
        content = (settings.ensure_directory("cache") / "fetched.json").read_bytes()
        return msgspec.json.decode(content, type=_FetchLog)
    except (FileNotFoundError, msgspec.DecodeError):
        return _FetchLog()  # losing the log only causes one extra fetch
