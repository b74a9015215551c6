import pytest

MARKET_CAP = "market_cap_usd"


def build_table(*values, heading="Market Cap", title=""):
    lines = "".join(f"Company {index};{value}\n" for index, value in enumerate(values))
    return f"{title}\nName;{heading}\n{lines}"


@pytest.mark.parametrize(
    "cell",
    [
        *("1200000000", "1,200,000,000", "1.200.000.000", "1 200 000 000", "1'200'000'000"),
        *("1,200,000,000.00", "1.200.000.000,00", "1,20,00,00,000", "1.2E+09", "1,2E+09"),
        *("$1.2B", "$1.2 B", "1,2 Mrd", "US$ 1.2bn", "1200M", "1.2 billion USD", "0.0012T"),
    ],
)
def test_parse_amounts_accepts_all_number_formats(reader, cell):
    assert reader.read_column(MARKET_CAP, build_table(cell)) == [1.2e9]


@pytest.mark.parametrize("cell", ["-$5M", "$-5 M", "($5M)", "(5,000,000)", "\u22125000000"])
def test_parse_amounts_preserves_negative_sign(reader, cell):
    content = f"Name;Market Cap;Net Income\nAcme;$1B;{cell}\n"
    assert reader.read_column("earnings_usd", content) == [-5e6]


@pytest.mark.parametrize("cell", ["", "-", "N/A", "n.m.", "#N/A", "#DIV/0!", "NaN", "Large Cap"])
def test_parse_amounts_reads_missing_value_as_null(reader, cell):
    content = f"Name,Country,Market Cap\nAcme,US,$1B\nBolt,US,{cell}\n"
    assert reader.read_column(MARKET_CAP, content) == [1e9, None]


@pytest.mark.parametrize(
    "table_options",
    [
        {"heading": "Market Cap ($M)"},
        {"heading": "market_cap_usd_mn"},
        {"heading": "Market Value as of March 28 2024 ($ millions)"},
        {"title": "Largest companies (in millions of dollars)"},
    ],
)
def test_parse_amounts_reads_unit_from_heading_or_title(reader, table_options):
    assert reader.read_column(MARKET_CAP, build_table(1200, **table_options)) == [1.2e9]


def test_parse_amounts_reads_unit_from_unit_line_or_footnote(reader):
    assert reader.read_column(MARKET_CAP, "Name,Market Cap\n,USD millions\nAcme,1200\n") == [1.2e9]
    assert reader.read_column(MARKET_CAP, "Name,Market Cap\nAcme,1200\nNote: in millions\n") == [
        1.2e9
    ]


def test_parse_amounts_ignores_threshold_in_title(reader):
    assert reader.read_column(
        MARKET_CAP, build_table(12e9, title="Companies worth over $10 billion")
    ) == [12e9]


def test_parse_amounts_requires_unit_below_fifty_million(reader):
    assert "--unit" in reader.get_error(build_table(49_999_999))
    assert reader.read_column(MARKET_CAP, build_table(50_000_000)) == [50e6]
    assert reader.read_column(MARKET_CAP, build_table(1200), unit="millions") == [1.2e9]
    assert reader.read_column(MARKET_CAP, build_table(1200), unit="dollars") == [1200]


def test_unit_option_does_not_override_stated_units(reader):
    content = "Name,Market Cap ($B),Earnings\nAcme,1.5,60\nBolt,$2T,$1B\n"
    assert reader.read_column(MARKET_CAP, content, unit="millions") == [1.5e9, 2e12]
    assert reader.read_column("earnings_usd", content, unit="millions") == [60e6, 1e9]


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        ("Name,Market Cap ($B),Earnings\nAcme,3000,100\n", "largest earnings are 100.00"),
        (build_table("$3.1T", 950), "line 4: 950 under 'Market Cap' has no unit"),
        (build_table(3e12, heading="Market Cap ($M)"), "exceeds the plausible maximum"),
        (build_table("about 5"), "line 3: 'about 5' under 'Market Cap' is not a number"),
        (build_table("1,5B", "2.5B"), "has a decimal comma"),
        ("Name,Market Cap,Market Cap\nAcme,$1B,$2B\n", "several columns have the heading"),
    ],
)
def test_parse_amounts_rejects_implausible_or_ambiguous_values(reader, content, expected_error):
    message = reader.get_error(content)
    assert message.startswith("table.csv: ")
    assert expected_error in message


def test_decimal_separator_is_resolved_by_column_or_option(reader):
    table_options = {"heading": "Market Cap ($M)"}
    assert "--decimal point or --decimal comma" in reader.get_error(
        build_table("1.234", **table_options)
    )
    assert reader.read_column(
        MARKET_CAP, build_table("1.234", **table_options), decimal="comma"
    ) == [1234e6]
    assert reader.read_column(
        MARKET_CAP, build_table("1.234", **table_options), decimal="point"
    ) == [1.234e6]
    assert reader.read_column(MARKET_CAP, build_table("1.234", "2,5", **table_options)) == [
        1234e6,
        2.5e6,
    ]


@pytest.mark.parametrize(
    "content",
    [
        build_table("€1.2B"),
        build_table("C$1.2B"),
        build_table("1.2B JPY"),
        build_table(1.2e9, heading="Market Cap (EUR)"),
        build_table(1200, title="All figures in millions of euros"),
        "Name,Currency,Market Cap\nAcme,USD,1e9\nToyota,JPY,4e13\n",
    ],
)
def test_parse_amounts_rejects_foreign_currency(reader, content):
    assert "Convert the amounts to US dollars" in reader.get_error(content)


def test_parse_amounts_prefers_usd_heading_to_listing_currency(reader):
    content = "Name,Currency,Market Cap (JPY),Market Cap (USD)\nToyota,JPY,4e13,3e11\n"
    assert reader.read_column(MARKET_CAP, content) == [3e11]


def test_parse_amounts_ignores_fund_position_value(reader):
    content = "Name,Sector,Market Value,Weight (%)\nAcme,Energy,900000000,6\n"
    assert reader.read_column(MARKET_CAP, content) == [None]


def test_parse_amounts_uses_latest_year_and_trailing_pe(reader):
    content = "Name,Market Cap,Profit 2024,Profit 2023,Forward P/E,P/E (TTM)\nA,$9B,$2B,$1B,10,20\n"
    assert (reader.read_column("earnings_usd", content), reader.read_column("pe", content)) == (
        [2e9],
        [20],
    )


@pytest.mark.parametrize("footnote", ["All amounts in thousands", "($ thousands)", "In thousands"])
def test_parse_amounts_reads_unit_from_unlabeled_footnote(reader, footnote):
    assert reader.read_column(MARKET_CAP, f"{build_table(3_000_000_000)}\n{footnote}\n") == [3e12]


def test_parse_amounts_reads_currency_from_unlabeled_footnote(reader):
    assert "is in 'EUR'" in reader.get_error(
        f"{build_table(3_000_000_000)}\nAll figures are in EUR\n"
    )


@pytest.mark.parametrize("heading", ["Market Cap Currency", "Curr.", "CRNCY"])
def test_parse_amounts_recognizes_currency_heading_aliases(reader, heading):
    assert "line 2 is in 'JPY'" in reader.get_error(f"Name,Market Cap,{heading}\nAcme,9e9,JPY\n")


def test_parse_amounts_requires_consistent_unit_column(reader):
    content = "Name,Market Cap,Units\nAcme,3000000000,USD thousands\n"
    assert reader.read_column(MARKET_CAP, content) == [3e12]
    assert "different values in 'Units'" in reader.get_error(f"{content}Bolt,5,millions\n")
    assert reader.read_column(MARKET_CAP, content.replace("USD thousands", '"1,000"')) == [3e9]


def test_parse_amounts_rejects_earnings_without_unit_suffix(reader):
    content = "Name,Market Cap,Earnings\nAcme,$1B,$100M\nBolt,$2B,-50\n"
    assert "line 3: -50 under 'Earnings' has no unit" in reader.get_error(content)


@pytest.mark.parametrize("cell", ["neg.", "At Loss"])
def test_parse_amounts_reads_textual_negative_pe_as_null(reader, cell):
    content = f"Name,Market Cap,P/E\nAcme,$1B,10\nBolt,$2B,{cell}\n"
    assert reader.read_column("pe", content) == [10, None]


@pytest.mark.parametrize("summary", ["World,,$4B", "All companies,,$4B", "Average,US,$2B"])
def test_parse_companies_skips_summary_line(reader, summary):
    content = f"Name,Country,Market Cap\nAcme,US,$1B\nBolt,US,$3B\n{summary}\n"
    assert reader.read_column(MARKET_CAP, content) == [1e9, 3e9]


def test_parse_companies_rejects_truncated_last_line(reader):
    content = "Name,Market Cap,Sector\nAcme,1000000000,Energy\nBolt,2000000000,Energy"
    assert "the file ends in the middle of line 3" in reader.get_error(content[:-9])
    assert reader.read_column(MARKET_CAP, content) == [1e9, 2e9]
    assert reader.read_column(MARKET_CAP, f"{content}\nTotal,3000000000") == [1e9, 2e9]


def test_parse_amounts_checks_currency_column_of_each_amount(reader):
    content = (
        "Name,Market Cap,Market Cap - Currency,Net Income,Net Income - Currency\n"
        "Alder,3e11,USD,1e10,USD\nBirch,2e11,{},1e10,{}\n"
    )
    assert reader.read_column(MARKET_CAP, content.format("USD", "USD")) == [3e11, 2e11]
    assert "line 3 is in 'JPY'" in reader.get_error(content.format("JPY", "USD"))
    assert "line 3 is in 'EUR'" in reader.get_error(content.format("USD", "EUR"))


def test_parse_amounts_ignores_eps_in_other_currency_than_price(reader):
    market_file = reader(
        "Name,Market Cap (USD),Price,Price - Currency,EPS,EPS - Currency\n"
        "Alder,3e11,900,JPY,90,JPY\nBirch,2e11,900,JPY,0.6,USD\n"
    )
    assert market_file.rows["eps"].to_pylist() == [90, None]
    assert "ignored EPS that is not in the currency of the price: 'line 3'" in market_file.notes


@pytest.mark.parametrize("amounts", ["43e12,", "9e12,1.2e12"])
def test_check_amounts_fit_dollars_names_line(reader, amounts):
    content = f"Name,Market Cap,Net Income\nAlder,5e12,2e11\nKaede,{amounts}\n"
    assert "line 3 cannot be in US dollars" in reader.get_error(content)


def test_check_amounts_fit_dollars_ignores_total_line(reader):
    content = "Name,Market Cap\nAlder,6e12\nBirch,5e12\nCedar,7e12\nWorld,18e12\n"
    assert reader.read_column("name", content) == ["Alder", "Birch", "Cedar"]
