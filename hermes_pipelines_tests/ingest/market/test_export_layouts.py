"""Test made-up tables in the layouts that data providers export."""

import pytest

SP500 = ("S&P 500", "2025-01-03", 5900.5)
FTSE = ("FTSE 100", "2025-01-03", 8200)
NIKKEI = ("Nikkei 225", "2025-01-06", 39300.5)
SHANGHAI = ("Shanghai Composite", "2025-01-03", 3210)
ASIA = [("Hang Seng", "2025-01-03", 19750), ("KOSPI", "2025-01-03", 2440)]
SYMBOL_ROW = "Ticker,^HSI,^HSI,^HSI,^KS11,^KS11,^KS11\n"
FIELD_ROW = "Price,Open,Adj Close,Close,Open,Adj Close,Close\n"
YFINANCE_BODY = "Date,,,,,,\n2025-01-03,1,2,19750,3,4,2440\n"

HISTORIES = {
    "bloomberg": (
        "grid.csv",
        "Start Date,2025-01-02\nEnd Date,\n,\n,SPX Index\n,Last Price\nDates,PX_LAST\n"
        "2025-01-02,#N/A N/A\n2025-01-03,5900.5\n",
        [SP500],
    ),
    "bloomberg with period": (
        "grid.csv",
        "Security,SPX Index\nPeriod,D\nCurrency,USD\n\nDate,PX_LAST\n2025-01-03,5900.5\n",
        [SP500],
    ),
    "bloomberg with two indices": (
        "grid.csv",
        ",SPX Index,,UKX Index\n,Open Price,Last Price,Open Price,Last Price\n"
        "Dates,PX_OPEN,PX_LAST,PX_OPEN,PX_LAST\n2025-01-03,1,5900.5,2,8200\n",
        [FTSE, SP500],
    ),
    "nikkei": (
        "nikkei_stock_average_daily_en.csv",
        'Date of Data,Close,Open,High,Low\n"2025/01/06","39300.50","1","2","3"\n"A notice."\n',
        [NIKKEI],
    ),
    "nikkei in japanese": (
        "nikkei_stock_average_daily_jp.csv",
        'データ日付,終値,始値,高値,安値\n"2025/01/06","39300.50","1","2","3"\n'.encode("cp932"),
        [NIKKEI],
    ),
    "yfinance by ticker": ("data.csv", SYMBOL_ROW + FIELD_ROW + YFINANCE_BODY, ASIA),
    "yfinance by field": ("data.csv", FIELD_ROW + SYMBOL_ROW + YFINANCE_BODY, ASIA),
    "tradingview": ("SP_DLY_SPX, 1D_a1b2c.csv", "time,open,close\n1735914600,1,5900.5\n", [SP500]),
    "stooq": ("^spx_d.csv", "Data,Otwarcie,Zamkniecie\n2025-01-03,1,5900.5\n", [SP500]),
    "gbk": ("sh000001_gbk.csv", "日期,开盘,收盘\n2025-01-03,1,3210\n".encode("gbk"), [SHANGHAI]),
    "chinese date": ("上证指数历史数据.csv", "日期,收盘\n2025年1月3日,3210\n", [SHANGHAI]),
    "korean": ("KOSPI.csv", "날짜,종가\n2025. 1. 3.,2440\n".encode("cp949"), ASIA[1:]),
    "russian": ("SPX.csv", "Дата;Закрытие\n03.01.2025;5900,5\n".encode("cp1251"), [SP500]),
    "spanish": ("SPX.csv", "Fecha;Último\n03.01.2025;5.900,50\n".encode("cp1252"), [SP500]),
    "wind": ("000001.SH.csv", "date,close\n2025-01-03,3210\n", [SHANGHAI]),
    "marketwatch": (
        "Download Data - INDEX_US_S&P US_SPX.csv",
        "Date,Close\n2025-01-03,5900.5\n",
        [SP500],
    ),
    "investing": (
        "FTSE 100 Historical Results Price Data.csv",
        "Date,Price\n2025-01-03,8200\n",
        [FTSE],
    ),
}

ALDER = {"name": "Alder Inc", "sector": "Energy"}
FIGURES = ALDER | {"ticker": "AAA", "market_cap_usd": 6e11, "pe": 30}
COMPANY_TABLES = {
    "bloomberg": (
        "Ticker,NAME,GICS_SECTOR_NAME,CUR_MKT_CAP,PE_RATIO,PX_LAST,TRAIL_12M_EPS,CRNCY\n"
        "AAA US Equity,Alder Inc,Energy,6e11,30,150,5,USD\n",
        FIGURES | {"price": 150, "eps": 5},
    ),
    "finviz": (
        "No.,Ticker,Company,Sector,Market Cap,P/E,Earnings,Income\n"
        "1,AAA,Alder Inc,Energy,600B,30,Feb 12 AMC,20B\n",
        FIGURES | {"earnings_usd": 2e10},
    ),
    "tradingview": (
        "Symbol,Description,Price,Price - Currency,Market capitalization,"
        'Market capitalization - Currency,Price to earnings ratio,"EPS diluted, Trailing 12 months"'
        ",Sector\nAAA,Alder Inc,150,EUR,6e11,USD,30,5,Energy\n",
        FIGURES | {"price": 150, "eps": 5},
    ),
    "spdr": (
        "Fund Name:,Example ETF\nTicker Symbol:,EXM\nHoldings:,As of 03-Jan-2025\n\n"
        "Name,Ticker,Identifier,SEDOL,Weight,Sector,Shares Held,Local Currency\n"
        "Alder Inc,AAA,11111A105,1000001,6.5,Energy,100,USD\n\nPast performance is no guide.\n",
        ALDER | {"cusip": "11111A105"},
    ),
    "spdr ucits": (
        "Fund Name:,Example Fund\nISIN:,IE0000000001\n\nISIN,Security Name,Currency,"
        "Percent of Fund,Trade Country Name,Sector Classification,Base Market Value\n"
        "US11111A1051,Alder Inc,JPY,60,Japan,Energy,6000\n",
        ALDER | {"country": "JP", "market_cap_usd": None},
    ),
    "invesco": (
        "Fund Ticker,Security Identifier,Holding Ticker,Shares/Par Value,MarketValue,Weight,Name,"
        "Class of Shares,Sector,Date\n"
        "EXM,11111A105,AAA ,100,9e8,6.5,Alder Inc,Common Stock,Energy,01/03/2025\n",
        ALDER | {"ticker": "AAA", "cusip": "11111A105", "market_cap_usd": None},
    ),
    "vanguard": (
        "Example Fund\n\nEquity,as of 05/31/2026\n\n"
        ",SEDOL,HOLDINGS,TICKER,% OF FUNDS*,SECTOR,COUNTRY,MARKET VALUE*\n"
        ',1000001,Alder Inc,AAA,99%,Energy,US,"$6,000.00"\n\n'
        "Short-term reserves,as of 05/31/2026\n\n,SEDOL,HOLDINGS,TICKER,% OF FUNDS*,MARKET VALUE*\n"
        ",---,US Dollar,USD,1%,$100.00\n",
        ALDER | {"country": "US", "market_cap_usd": None},
    ),
    "unlisted weight heading": (
        "Name,Sector,Market Value,Portfolio Weight\nAlder Inc,Energy,9e8,6\n",
        ALDER | {"market_cap_usd": None},
    ),
}


@pytest.mark.parametrize(("file_name", "content", "expected"), HISTORIES.values(), ids=HISTORIES)
def test_read_market_file_reads_exported_history(reader, file_name, content, expected):
    assert reader.read_rows(content, file_name=file_name) == expected


@pytest.mark.parametrize(("content", "expected"), COMPANY_TABLES.values(), ids=COMPANY_TABLES)
def test_read_market_file_reads_exported_company_table(reader, content, expected):
    assert reader(content).rows.select(list(expected)).to_pylist() == [expected]


def test_read_market_file_reports_skipped_table(reader):
    (note,) = reader(COMPANY_TABLES["vanguard"][0]).notes
    assert note.endswith("skipped the tables with other headings on: 'line 10'")


def test_read_market_file_joins_sections_with_same_headings(reader):
    section = (
        'Fund Holdings as of,"Jan 03, 2025"\nInception Date,"May 15, 2000"\n \n'
        "Ticker,Name,Sector,Asset Class,Weight (%)\n{0},{0} Inc,Energy,Equity,50\n \n"
    )
    content = section.format("AAA") + section.format("BBB")
    assert reader.read_column("ticker", content) == ["AAA", "BBB"]
