import pytest

GERMAN_TABLE = "Liste\nFirma;Börsenwert;Gewinn;Market Cap\nAlder;6e11;2e10;1e9\n"


def test_detect_table_error_lists_headings_and_column_option(reader):
    message = reader.get_error(GERMAN_TABLE)
    assert "Headings found: 'Firma', 'Börsenwert', 'Gewinn', 'Market Cap'" in message
    assert "--column FIELD=HEADING" in message


def test_column_option_overrides_recognized_heading(reader):
    columns = (("name", "firma"), ("market_cap", "Börsenwert"), ("earnings", "#3"))
    fields = ("name", "market_cap_usd", "earnings_usd")
    assert reader.read_rows(GERMAN_TABLE, *fields, columns=columns) == [("Alder", 6e11, 2e10)]


def test_column_option_selects_duplicate_heading_by_number(reader):
    content = "Name,Market Cap,Market Cap\nAlder,$1B,$2B\n"
    assert "--column 'market_cap=#2'" in reader.get_error(content)
    assert reader.read_column("market_cap_usd", content, columns=(("market_cap", "#3"),)) == [2e9]


def test_column_option_with_empty_heading_ignores_field(reader):
    content = "Name,Market Cap,Trading Currency\nAlder,1e9,JPY\n"
    assert "'Trading Currency', line 2 is in 'JPY'" in reader.get_error(content)
    assert reader.read_column("market_cap_usd", content, columns=(("currency", ""),)) == [1e9]


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ({"columns": (("cap", "Gewinn"),)}, "unknown field 'cap'"),
        ({"columns": (("name", "Firm"),)}, "--column names 'Firm', but the file has no such"),
        ({"encoding": "utf-99"}, "unknown encoding"),
        ({"encoding": "ascii"}, "cannot be read with --encoding 'ascii'"),
    ],
)
def test_detect_table_rejects_invalid_option(reader, options, expected_error):
    assert expected_error in reader.get_error(GERMAN_TABLE, **options)


def test_encoding_option_replaces_assumed_encoding(reader):
    content = "Name,Sector\nŁódź SA,Energy\n".encode("cp1250")
    assert any("pass --encoding" in note for note in reader(content).notes)
    assert reader.read_column("name", content, encoding="cp1250") == ["Łódź SA"]


@pytest.mark.parametrize("is_workbook", [False, True])
@pytest.mark.parametrize(
    "rows",
    [
        [["Name", "Market Cap"], ["Alder", 1e9], ["Birch", "#REF!"]],
        [["Name", "Market Cap"], ["Alder", 1e9], ["#REF!", 2e9]],
        [["Date", "DAX"], ["2025-01-02", 1], ["2025-01-03", "#REF!"]],
        [["Date", "DAX"], ["2025-01-02", 1], ["#REF!", "#REF!"], ["2025-01-06", 2]],
    ],
)
def test_detect_table_reports_error_cells(reader, rows, is_workbook):
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    notes = reader({"Sheet": rows} if is_workbook else text).notes
    assert any("'line 3: #REF!'" in note for note in notes)


def test_detect_table_ignores_description_with_business_summaries(reader):
    content = f"Symbol,Description,Sector\nAAA,{'It drills for oil. ' * 10},Energy\n"
    assert reader.read_rows(content, "name", "ticker") == [(None, "AAA")]
