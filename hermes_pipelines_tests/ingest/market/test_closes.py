from datetime import date

import pytest

UNNAMED_HISTORY = "Date,Close\n2024-01-02,100\n"


def read_dates(reader, *cells, **options):
    content = "Date;DAX\n" + "".join(f"{text};100\n" for text in cells)
    return list(map(str, reader.read_column("date", content, **options)))


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "20240131", "31/01/2024", "1/31/24", "31.01.2024"),
        *("31-Jan-24", "January 31st, 2024", "Wed, 31 Jan 2024", "2024-01-31 00:00:00+09:00"),
        *("45322", "2024-01", "Jan 2024"),
    ],
)
def test_parse_dates_accepts_all_date_formats(reader, cell):
    assert read_dates(reader, cell) == ["2024-01-31"]


def test_parse_dates_resolves_order_by_column_or_option(reader):
    assert "--dates day-first or --dates month-first" in reader.get_error(
        "Date,DAX\n01/02/2024,1\n"
    )
    assert read_dates(reader, "01/02/2024", dates="day-first") == ["2024-02-01"]
    assert read_dates(reader, "01/02/2024", dates="month-first") == ["2024-01-02"]
    assert read_dates(reader, "01/02/2024", "13/02/2024") == ["2024-02-01", "2024-02-13"]


def test_parse_dates_reads_unambiguous_two_digit_year_as_last(reader):
    assert read_dates(reader, "31/12/19", "31/12/20") == ["2019-12-31", "2020-12-31"]
    assert read_dates(reader, "13/12/19", "02/01/20") == ["2019-12-13", "2020-01-02"]


@pytest.mark.parametrize("missing", [".", "null", "", "#N/A", "0"])
def test_parse_index_closes_skips_missing_close(reader, missing):
    content = f"DATE,WILL5000PR\n2024-01-01,{missing}\n2024-01-02,100\n"
    assert reader.read_column("date", content) == [date(2024, 1, 2)]


@pytest.mark.parametrize(
    ("content", "file_name", "index_name"),
    [
        (UNNAMED_HISTORY, "^W5000.csv", "Wilshire 5000"),
        (UNNAMED_HISTORY, "DAX Historical Data (2).csv", "DAX"),
        ("Nikkei 225\n" + UNNAMED_HISTORY, "export.csv", "Nikkei 225"),
        ("observation_date,WILL5000PR\n2024-01-02,100\n", "dax.csv", "Wilshire 5000"),
        ("DATE,WILL5000INDFC\n2024-01-02,100\n", "a.csv", "Wilshire 5000 Full Cap Total Return"),
        ("Symbol,Date,Close\n^GSPC,2024-01-02,100\n", "a.csv", "S&P 500"),
        ("Price,Close,High\nTicker,^RUT,^RUT\nDate,,\n2024-01-02,100,9\n", "a.csv", "Russell 2000"),
        (",FTSE 250\n2024-01-02,100\n", "a.csv", "FTSE 250"),
    ],
)
def test_index_name_is_inferred_from_column_title_or_file_name(
    reader, content, file_name, index_name
):
    expected = {"index": index_name, "date": date(2024, 1, 2), "close": 100}
    assert reader(content, file_name).rows.to_pylist() == [expected]


def test_parse_index_closes_requires_name_option_for_unnamed_index(reader):
    assert "--name" in reader.get_error(UNNAMED_HISTORY)
    assert "--name" in reader.get_error(
        "Date,Symbol,Close\n2024-01-02,AAPL,185\n", file_name="sp500.csv"
    )
    assert reader.read_column("index", UNNAMED_HISTORY, name="^w5000") == ["Wilshire 5000"]
    assert reader.read_column("index", UNNAMED_HISTORY, name="Our  Basket") == ["Our Basket"]


def test_parse_index_closes_prefers_close_to_adjusted_close(reader):
    assert reader.read_column("close", "Date,Adj Close,Close\n2024-01-02,90,100\n", name="DAX") == [
        100
    ]


def test_parse_index_closes_skips_and_reports_unknown_columns(reader):
    content = "Date,SP500,VIXCLS\n2024-01-02,4742.83,13.2\n"
    assert "'VIXCLS'" in reader(content).notes[0]
    assert reader.read_column("index", content, name="VIXCLS") == ["S&P 500", "VIXCLS"]


@pytest.mark.parametrize(
    ("lines", "expected_error"),
    [
        ("2024-02-30,1", "line 2: '2024-02-30' is not a date"),
        ("Jan-24,1", "line 2: 'Jan-24' is not a date"),
        ("2024-01-02,1\n2024-01-0x,1", "line 3: '2024-01-0x' is not a date"),
        ("2204-01-02,1", "out of range for an index close"),
        ("13/01/2024,1\n01/14/2024,1", "the day comes first in '13/01/2024'"),
        ("24-01-02,1\n24-01-03,1", "may have the year first"),
        ("2024-01-02,-1", "the close '-1' is negative"),
        ("2024-01-02,1\n2024-01-02,2", "has a conflicting close"),
        ("2024-01-02,.", "no closes"),
    ],
)
def test_parse_index_closes_rejects_invalid_line(reader, lines, expected_error):
    assert expected_error in reader.get_error(f"Date,DAX\n{lines}\n")


def test_parse_index_closes_rejects_misaligned_date_columns(reader):
    content = "Date,SPX,Date,DAX\n2024-07-03,1,2024-07-03,1\n2024-07-05,1,2024-07-04,1\n"
    assert "line 3 has several dates" in reader.get_error(content)


def test_parse_index_closes_rejects_truncated_last_line(reader):
    content = "Date,DAX,Volume\n2024-01-02,16769.36,5\n2024-01-03,165"
    assert "the file ends in the middle of line 3" in reader.get_error(content)


def test_total_return_title_overrides_price_index_file_name(reader):
    assert "--name" in reader.get_error(
        f"S&P 500 Total Return\n{UNNAMED_HISTORY}", file_name="sp500.csv"
    )


def test_name_option_adds_note_when_overriding_inferred_name(reader):
    [note] = reader(UNNAMED_HISTORY, file_name="RUT.csv", name="Wilshire 5000").notes
    assert "appears to contain the Russell 2000" in note


def test_parse_index_closes_reports_undated_last_line(reader):
    [note] = reader(f"{UNNAMED_HISTORY}Jnuary 3rd,101\n", name="DAX").notes
    assert note == "skipped lines with no date: 'line 3'"
