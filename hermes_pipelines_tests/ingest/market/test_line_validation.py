import pytest

COMPANIES = "Name,Market Cap,Revenue,Earnings\nAcme,$9B,$5B,$1B\n{}\nCole,$7B,$4B,$2B\n"


@pytest.mark.parametrize("line", ["Bolt,$3B,$1B", "Bolt,$3B", "Bolt,$3B,", "Bolt,$3B,N/A"])
def test_check_lines_complete_rejects_possibly_shifted_amount(reader, line):
    message = reader.get_error(COMPANIES.format(line))
    assert "line 3 has" in message and "Add a ',' for each empty cell" in message


def test_check_lines_complete_accepts_explicit_empty_cell(reader):
    content = COMPANIES.format("Bolt,,$3B,$1B")
    assert reader.read_column("market_cap_usd", content) == [9e9, None, 7e9]


def test_check_lines_complete_rejects_possibly_shifted_close(reader):
    content = "Date;S&P 500;DAX\n2024-07-03;5537;18374\n2024-07-04;18450\n2024-07-05;5567;18475\n"
    assert "'18450' may belong to 'S&P 500' or to 'DAX'. Add a ';'" in reader.get_error(content)


def test_check_lines_complete_accepts_omitted_trailing_text_cell(reader):
    content = "Name,Market Cap,Notes\nAcme,$9B,Founded long ago\nBolt,$3B\nCole,$7B\n"
    assert reader.read_column("market_cap_usd", content) == [9e9, 3e9, 7e9]
