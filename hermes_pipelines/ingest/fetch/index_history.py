"""Maintain one source file per fetched index, extended and replaced on each fetch."""

import csv
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.fetch import yahoo
from hermes_pipelines.ingest.fetch.http_client import RateLimitedHttpClient
from hermes_pipelines.ingest.fetch.replacement import load_replacement
from hermes_pipelines.ingest.reports import LoadReport
from hermes_pipelines.reference.indices import MarketIndex
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import trading_sessions
from hermes_pipelines.stores.lake.manifest import LoadOptions, read_snapshot
from hermes_pipelines.stores.raw_files import RawFileStore

_LOAD_OPTIONS = LoadOptions(decimal="point")
_REFETCH_WINDOW = timedelta(days=30)
"""The trailing period that is fetched again to pick up corrections."""


def fetch_index(
    client: RateLimitedHttpClient, index: MarketIndex, now: datetime, settings: Settings
) -> tuple[LoadReport, date]:
    """Fetch and load `index`. Return the load report and the date of the latest close."""
    symbol = index.symbol or ""
    file = settings.ensure_directory("downloads") / f"fetched_{symbol.lstrip('^')}.csv"
    sources = read_snapshot(settings).list_sources("index_closes")
    previous_sources = [
        source for source in sources if (source.name, source.options) == (file.name, _LOAD_OPTIONS)
    ]
    closes: dict[date, float] = {}
    # There is more than one previous source only after a crash.
    for source in sorted(previous_sources, key=lambda source: source.loaded_at):
        with suppress(InvalidDataError):  # a lost or damaged history is fetched again in full
            closes |= _read_closes(RawFileStore(settings).get_verified_file(source.id).path)

    session_ends = {
        session.day: session.closes_at
        for session in trading_sessions.get_sessions(index.calendar, now, settings)
    }
    start_date = max(closes) - _REFETCH_WINDOW if closes else date.min
    closes |= yahoo.fetch_closes(client, symbol, start_date, now, session_ends)
    if not closes:
        raise InvalidDataError(f"Yahoo Finance has no close for {symbol} yet.")

    _write_closes(file, index, closes)
    report = load_replacement(file, previous_sources, settings, _LOAD_OPTIONS)
    return report, max(closes)


def _read_closes(file: Path) -> dict[date, float]:
    _, *rows = csv.reader(file.read_text(encoding="utf-8").splitlines())
    return {date.fromisoformat(day): float(close) for day, close in rows}


def _write_closes(file: Path, index: MarketIndex, closes: dict[date, float]) -> None:
    with file.open("w", encoding="utf-8", newline="") as output:
        csv.writer(output).writerows([("Date", index.name), *sorted(closes.items())])
