import unicodedata

import pytest

from hermes_pipelines.ingest.market import grid


def read_countries(reader, *cells, **options):
    lines = "".join(f"Company {index};Energy;{text}\n" for index, text in enumerate(cells))
    return reader.read_column("country", f"Name;Sector;Country\n{lines}", **options)


def test_resolve_countries_accepts_names_and_codes(reader):
    cells = ["United States", "usa", "U.S.", "DEU", "jp", "South Korea", "UK", "Türkiye"]
    assert read_countries(reader, *cells) == ["US", "US", "US", "DE", "JP", "KR", "GB", "TR"]


def test_resolve_countries_disambiguates_from_other_values(reader):
    assert read_countries(reader, "NA", "ZA") == ["NA", "ZA"]
    assert read_countries(reader, "NA", "France") == [None, "FR"]
    assert read_countries(reader, "Georgia", "France") == ["GE", "FR"]
    assert read_countries(reader, "Atlanta, Georgia", "Austin, Texas") == ["US", "US"]


def test_parse_companies_reports_unknown_country(reader):
    market_file = reader("Name,Sector,Country\nAcme,Energy,Austrlia\n")
    assert market_file.rows["country"].to_pylist() == [None]
    assert market_file.notes == ("unknown countries: 'Austrlia'",)


def test_country_option_applies_only_to_table_without_countries(reader):
    assert read_countries(reader, "", "", country="Japan") == ["JP", "JP"]
    assert read_countries(reader, "France", "", country="Japan") == ["FR", None]
    assert "is not a known country" in reader.get_error(
        "Name,Sector\nAcme,Energy\n", country="Atlantis"
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("Technology,", ("Information Technology", None)),
        ("HEALTHCARE,", ("Health Care", None)),
        ("Consumer Cyclical,Restaurants", ("Consumer Discretionary", "Restaurants")),
        ("Building Products,", ("Industrials", "Building Products")),
        (",oil and gas.", ("Energy", "Oil & Gas")),
        (",Banks - Regional", ("Financials", "Banks - Regional")),
        ("Energy,Wind Farms", ("Energy", "Wind Farms")),
    ],
)
def test_classify_sector_maps_provider_names_to_gics(reader, cells, expected):
    (row,) = reader(f"Name,Sector,Industry\nAcme,{cells}\n").rows.to_pylist()
    assert (row["sector"], row["industry"]) == expected


def test_classify_sector_returns_none_for_multi_sector_industry(reader):
    market_file = reader("Name,Country,Industry\nAcme,US,Retailing\n")
    assert market_file.rows["sector"].to_pylist() == [None]
    assert "'Retailing'" in market_file.notes[0]


def test_parse_companies_restores_cusip_leading_zeros(reader):
    worksheets = {"Sheet": [["CUSIP", "Sector"], [37833100, "Tech"], [37833101, "Tech"]]}
    assert reader.read_column("cusip", worksheets) == ["037833100", None]


def test_parse_companies_retains_ticker_resembling_missing_value(reader):
    content = "Ticker,Name,Sector\nNA,National Bank,Financials\nn/a,Acme,Energy\n"
    assert reader.read_column("ticker", content) == ["NA", None]


def test_parse_companies_skips_cash_and_bond_tickers(reader):
    market_file = reader(
        "Ticker,Name,Sector,Asset Class\nT,AT&T,Communication,Fixed Income\n"
        "USD,USD CASH,Cash and/or Derivatives,Cash\n"
    )
    assert [(row["name"], row["ticker"]) for row in market_file.rows.to_pylist()] == [
        ("AT&T", None)
    ]


@pytest.mark.parametrize(
    "lines",
    [
        "{acme}{bolt}{total_sa}Total,,$70B\nAverage,,$23B\n,,$70B\n",
        "{acme}{bolt}{total_sa}Total,World,$70B\n",
        "Total of all,Global,$70B\n{acme}{bolt}Total SA,,$40B\nTotal,,$70B\n",
        "{acme}{bolt}US total,US,$30B\n{total_sa}Subtotal,France,$40B\nGrand total,All,$70B\n",
    ],
)
def test_parse_companies_skips_totals_but_not_company_named_total(reader, lines):
    companies = {"acme": "Acme,US,$10B\n", "bolt": "Bolt,US,$20B\n", "total_sa": "Total,FR,$40B\n"}
    market_file = reader("Name,Country,Market Cap\n" + lines.format(**companies))
    assert market_file.rows["market_cap_usd"].to_pylist() == [10e9, 20e9, 40e9]
    assert any("skipped lines" in note for note in market_file.notes)


def test_parse_companies_normalizes_unicode(reader):
    content = unicodedata.normalize("NFD", "Name,Sector\nNestlé,Consumer Staples\n")
    assert reader.read_column("name", content) == ["Nestlé"]


def test_detect_table_skips_cover_sheet_and_reports_extra_tables(reader):
    table = [["Name", "Sector"], ["Acme", "Energy"]]
    market_file = reader({"Cover": [["Prepared for the desk"]], "2025": table, "2024": table})
    assert len(market_file.rows) == 1
    assert "only the first table was read; skipped sheets: '2024'" in market_file.notes


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        ("", "A company table needs"),
        ("<html><body>Too Many Requests</body></html>", "no table that can be read"),
        ("Name,Sector\n", "no companies"),
        ("Name,Sector\nAcme, Inc.,Energy\n", "line 2 has 3 cells under 2 headings"),
        ('Name,Sector\n"Acme,Energy\nBolt,Energy\n', "quotation mark"),
        ("Name,Year,Market Cap\nAcme,2023,$1B\nAcme,2024,$2B\n", "a second valuation date"),
        (b"PK\x03\x04 cut short", "the workbook cannot be opened"),
    ],
)
def test_read_market_file_rejects_invalid_file(reader, content, expected_error):
    assert expected_error in reader.get_error(content)


def test_read_market_file_enforces_size_limits(reader, monkeypatch):
    rows = [["Name", "Sector"], *[["Acme", "Energy"]] * 100]
    monkeypatch.setattr(grid, "MAX_CELLS", 150)
    assert "exceeds the limit of 10,000,000 cells" in reader.get_error(
        "\n".join(map(",".join, rows))
    )
    assert "exceeds the limit of 10,000,000 cells" in reader.get_error({"Sheet": rows})
    monkeypatch.setattr(grid, "MAX_EXPANDED_BYTES", 1000)
    assert "expands to more than the limit of 1,000 bytes" in reader.get_error({"Sheet": rows})


@pytest.mark.parametrize("other_country", ["France", "FRA", "NA"])
def test_parse_companies_reports_ambiguous_na_country(reader, other_country):
    market_file = reader(f"Name,Sector,Country\nAlder,Energy,NA\nBirch,Energy,{other_country}\n")
    assert market_file.rows["country"].to_pylist()[0] is None
    assert "'NA' is ambiguous" in market_file.notes[0]


def test_country_option_accepts_na_as_namibia(reader):
    assert reader.read_column("country", "Name,Sector\nAlder,Energy\n", country="NA") == ["NA"]
