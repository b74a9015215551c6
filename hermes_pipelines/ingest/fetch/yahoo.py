"""Fetch daily closes from the Yahoo Finance chart API."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from urllib.parse import quote
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.fetch.fetch_schedule import FINAL_CLOSE_DELAY
from hermes_pipelines.ingest.fetch.http_client import RateLimitedHttpClient, RemoteNotFoundError
from hermes_pipelines.reference.indices import resolve_index_name
from hermes_pipelines.settings import Settings

_LAST_QUOTE_TOLERANCE = timedelta(minutes=1)
_BLOCKED_HINT = "Download the history as CSV from a provider, and run `hermes-pipelines load`."


class _TradingPeriod(Struct):
    end: int


class _TradingPeriods(Struct):
    regular: _TradingPeriod


class _ChartMetadata(Struct, rename="camel"):
    symbol: str
    exchange_timezone_name: str
    data_granularity: str = "1d"
    regular_market_time: int | None = None
    current_trading_period: _TradingPeriods | None = None


class _ChartQuote(Struct):
    close: list[float | None] = []


class _ChartIndicators(Struct):
    quote: tuple[_ChartQuote]


class _ChartResult(Struct):
    meta: _ChartMetadata
    indicators: _ChartIndicators
    timestamp: list[int] = []


class _ChartBody(Struct):
    result: list[_ChartResult] | None


class _ChartResponse(Struct):
    chart: _ChartBody | None


def create_client(settings: Settings) -> RateLimitedHttpClient:
    return RateLimitedHttpClient(
        "Yahoo Finance",
        settings.index_base_url or "https://query1.finance.yahoo.com",
        "Mozilla/5.0 (compatible; hermes-pipelines)",
        auth_error_hint=_BLOCKED_HINT,
        # Yahoo blocks clients with 429, not 403.
        rate_limit_hint=_BLOCKED_HINT,
    )


def fetch_closes(
    client: RateLimitedHttpClient,
    symbol: str,
    start_date: date,
    now: datetime,
    session_ends: Mapping[date, datetime],
) -> dict[date, float]:
    """Fetch final closes only. `session_ends` has the end time of each recent session."""
    return client.get_document(
        f"/v8/finance/chart/{quote(symbol)}",
        partial(_parse_final_closes, symbol=symbol, now=now, session_ends=session_ends),
        # Use explicit timestamps, because `range=max` returns monthly bars.
        period1=max(0, int(datetime.combine(start_date, time(), UTC).timestamp())),
        period2=int(now.timestamp()),
        interval="1d",
    )


def _parse_final_closes(
    body: bytes, symbol: str, now: datetime, session_ends: Mapping[date, datetime]
) -> dict[date, float]:
    chart = msgspec.json.decode(body, type=_ChartResponse).chart
    if not (chart and chart.result):
        raise RemoteNotFoundError(f"Yahoo Finance has no history for {symbol}.")
    history = chart.result[0]
    meta = history.meta
    if (
        resolve_index_name(meta.symbol) != resolve_index_name(symbol)
        or meta.data_granularity != "1d"
    ):
        raise InvalidDataError(
            f"Yahoo Finance returned {meta.data_granularity!r} bars for {meta.symbol!r} instead "
            f"of the daily closes of {symbol}."
        )
    zone = ZoneInfo(meta.exchange_timezone_name)
    bars = zip(history.timestamp, history.indicators.quote[0].close, strict=True)
    closes = {_get_bar_date(timestamp, zone): close for timestamp, close in bars if close}
    return {
        day: close for day, close in closes.items() if _is_close_final(day, meta, now, session_ends)
    }


def _get_bar_date(timestamp: int, zone: ZoneInfo) -> date:
    """Return a bar's trading date.

    Around daylight saving changes, Yahoo stamps some bars at 23:00 on the previous day.
    """
    local = datetime.fromtimestamp(timestamp, zone)
    return local.date() + timedelta(days=1 if local.time() == time(23) else 0)


def _is_close_final(
    day: date, meta: _ChartMetadata, now: datetime, session_ends: Mapping[date, datetime]
) -> bool:
    """Return whether the close for `day` is final.

    Yahoo reports the live price as the current day's close, and its quotes can be delayed.
    """
    zone = ZoneInfo(meta.exchange_timezone_name)
    end_times = [session_ends[day]] if day in session_ends else []
    if meta.current_trading_period:
        end = datetime.fromtimestamp(meta.current_trading_period.regular.end, zone)
        end_times += [end] if end.date() == day else []
    if not end_times:
        return day < now.astimezone(zone).date()
    last_quote_time = meta.regular_market_time
    is_quote_delayed = (
        last_quote_time is not None
        and last_quote_time < (min(end_times) - _LAST_QUOTE_TOLERANCE).timestamp()
    )
    return now >= end_times[0] + FINAL_CLOSE_DELAY and not is_quote_delayed
