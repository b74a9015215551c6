import pytest

from hermes_pipelines.reference.indices import INDICES, resolve_index_name


@pytest.mark.parametrize(
    ("alias", "expected_name"),
    [
        ("^W5000", "Wilshire 5000"),
        ("WILL5000PR", "Wilshire 5000"),
        ("fred_WILL5000INDFC.csv", "Wilshire 5000 Full Cap Total Return"),
        ("yahoo_RUT", "Russell 2000"),
        ("%5EGSPC (1).csv", "S&P 500"),
        ("S&P 500 Historical Data", "S&P 500"),
        ("spx_2024-01-31", "S&P 500"),
        ("FTSE 250", None),
        ("Nasdaq 100", None),
        ("S&P 500 Total Return", None),
        ("Index2018_spx_dax_ftse_nikkei", None),
        ("Close", None),
    ],
)
def test_resolve_index_name_matches_aliases(alias, expected_name):
    assert resolve_index_name(alias) == expected_name


def test_index_aliases_are_unique():
    for index in INDICES:
        for alias in filter(None, (index.name, index.symbol, *index.aliases)):
            assert resolve_index_name(alias) == index.name


def test_index_calendars_exist():
    import exchange_calendars

    assert {index.calendar for index in INDICES} <= set(exchange_calendars.get_calendar_names())
