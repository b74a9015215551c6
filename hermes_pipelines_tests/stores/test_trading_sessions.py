from datetime import UTC, datetime

import pytest

from hermes_pipelines.settings import Settings
from hermes_pipelines.stores import trading_sessions


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("calendars")


@pytest.mark.parametrize(
    ("calendar", "utc_time", "expected"),
    [
        pytest.param("XNYS", "2025-03-07 14:00", False, id="before summer time"),
        pytest.param("XNYS", "2025-03-10 14:00", True, id="in summer time"),
        pytest.param("XNYS", "2025-03-10 20:00", False, id="at the close"),
        pytest.param("XNYS", "2025-04-18 15:00", False, id="Good Friday"),
        pytest.param("XNYS", "2025-01-09 15:00", False, id="day of mourning"),
        pytest.param("XNYS", "2025-12-24 17:59", True, id="half day"),
        pytest.param("XNYS", "2025-12-24 18:00", False, id="after a half day"),
        pytest.param("XTKS", "2025-07-04 01:00", True, id="another country's holiday"),
        pytest.param("XTKS", "2025-07-04 03:00", False, id="lunch"),
        pytest.param("XSHG", "2099-07-03 02:00", None, id="holidays not announced"),
    ],
)
def test_is_exchange_open_follows_exchange_calendar(cache_directory, calendar, utc_time, expected):
    now = datetime.fromisoformat(utc_time).replace(tzinfo=UTC)
    assert (
        trading_sessions.is_exchange_open(calendar, now, Settings(data_dir=cache_directory))
        is expected
    )


@pytest.mark.parametrize(
    ("calendar", "utc_time", "expected"),
    [
        ("XNYS", "2025-03-07 13:45", False),
        ("XNYS", "2025-03-10 13:45", True),  # summer time, three weeks before Europe's
        ("XNYS", "2025-07-04 15:00", False),
        ("XNYS", "2025-11-28 17:59", True),
        ("XNYS", "2025-11-28 18:00", False),  # a half day
        ("XTKS", "2025-07-04 01:00", True),
        ("XTKS", "2025-07-04 03:00", False),  # lunch
        ("XSHG", "2099-07-01 02:00", None),  # holidays not yet announced
    ],
)
def test_is_exchange_open_handles_dst_holidays_and_breaks(settings, calendar, utc_time, expected):
    assert (
        trading_sessions.is_exchange_open(
            calendar, datetime.fromisoformat(f"{utc_time}Z"), settings
        )
        is expected
    )


def test_session_cache_handles_new_year_and_corrupt_file(settings):
    assert trading_sessions.is_exchange_open(
        "XNYS", datetime.fromisoformat("2024-12-31 16:00Z"), settings
    )
    assert trading_sessions.is_exchange_open(
        "XNYS", datetime.fromisoformat("2025-01-02 16:00Z"), settings
    )
    (settings.ensure_directory("cache") / "sessions-XNYS.json").write_text("[1,")
    assert trading_sessions.is_exchange_open(
        "XNYS", datetime.fromisoformat("2025-01-02 16:00Z"), settings
    )
