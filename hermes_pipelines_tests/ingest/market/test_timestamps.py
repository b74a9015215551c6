from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import exchange_calendars
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_pipelines.reference.exchanges import TIME_ZONES
from hermes_pipelines.reference.indices import INDICES

ZONES = {"DAX": "Europe/Berlin", "SPX": "America/New_York", "ASX 200": "Australia/Sydney"}
SUNDAY_AND_MONDAY = "Date,Close\n2025-01-05 16:00:00{0},1\n2025-01-06 16:00:00{0},2\n"


def read_dates(reader, content, **options):
    return [day for (day,) in reader.read_rows(content, "date", **options)]


@settings(max_examples=100)
@given(
    name=st.sampled_from(sorted(ZONES)),
    day=st.dates(date(1990, 1, 1), date(2025, 12, 31)),
    local_time=st.sampled_from([time(0), time(10), time(16)]),
    format_timestamp=st.sampled_from(
        [
            str,
            lambda value: value.astimezone(UTC),
            lambda value: f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%S.000Z}",
            lambda value: f"{value.astimezone(UTC):%d %b %Y %I:%M %p} GMT",
            lambda value: int(value.timestamp()),
            lambda value: int(value.timestamp()) * 1000,
        ]
    ),
)
def test_resolve_trading_dates_recovers_local_date(reader, name, day, local_time, format_timestamp):
    timestamp = format_timestamp(datetime.combine(day, local_time, ZoneInfo(ZONES[name])))
    assert read_dates(reader, f"Date,Close\n{timestamp},1\n", name=name) == [str(day)]


@pytest.mark.parametrize("name", ["SPX", "Nikkei"])
@pytest.mark.parametrize("suffix", ["T00:00:00Z", "T23:59:59Z", " 15:00", " 05:00+00:00"])
def test_resolve_trading_dates_keeps_written_date(reader, name, suffix):
    assert read_dates(reader, f"Date,Close\n2025-07-07{suffix},1\n", name=name) == ["2025-07-07"]


@pytest.mark.parametrize("offset", ["+00:00", ""])
def test_resolve_trading_dates_requires_timezone_for_unknown_index(reader, offset):
    content, expected = SUNDAY_AND_MONDAY.format(offset), ["2025-01-06", "2025-01-07"]
    assert read_dates(reader, content, name="Hang Seng") == expected
    assert "Load it with --timezone" in reader.get_error(content, name="TAIEX")
    assert "not an IANA time zone" in reader.get_error(content, name="TAIEX", timezone="Taipei")
    assert read_dates(reader, content, name="TAIEX", timezone="Asia/Taipei") == expected


def test_resolve_trading_dates_accepts_weekday_closes_of_unknown_index(reader):
    days = [str(date(2025, 1, 6) + timedelta(offset)) for offset in range(5)]
    content = "Date,Close\n" + "".join(f"{day}T21:00Z,1\n" for day in days)
    assert read_dates(reader, content, name="Example 50") == days


def test_resolve_trading_dates_rejects_utc_dates_without_times(reader):
    content = "Date,Close\n" + "".join(f"2025-01-{day:02},1\n" for day in (5, 6, 9, 12, 13))
    assert "closes on Sundays, such as 2025-01-05" in reader.get_error(content, name="DAX")
    assert len(read_dates(reader, content, name="Tadawul All Share")) == 5


@pytest.mark.extended
def test_time_zones_match_exchange_calendars():
    assert {
        name: exchange_calendars.get_calendar(name, "2024-01-01", "2024-02-01").tz.key
        for name in {index.calendar for index in INDICES}
    } == TIME_ZONES
