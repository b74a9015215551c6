"""Known market indices and their aliases across providers. Has no heavy imports."""

import re
from dataclasses import dataclass
from urllib.parse import unquote


@dataclass(frozen=True)
class MarketIndex:
    name: str
    symbol: str | None
    """The Yahoo Finance symbol, or None for a series that can be loaded but not fetched."""
    calendar: str
    """The exchange's calendar name in `exchange_calendars`."""
    aliases: tuple[str, ...] = ()


INDICES = (
    MarketIndex(
        "Wilshire 5000",
        "^W5000",
        "XNYS",
        ("WILL5000PR", "Wilshire", "FT Wilshire 5000", "^FTW5000"),
    ),
    MarketIndex("Wilshire 5000 Full Cap Total Return", None, "XNYS", ("WILL5000INDFC",)),
    MarketIndex("Wilshire 5000 Total Return", None, "XNYS", ("WILL5000IND",)),
    MarketIndex("S&P 500", "^GSPC", "XNYS", ("SPX", "INX", "SnP 500", "S and P 500")),
    MarketIndex("Dow Jones", "^DJI", "XNYS", ("DJIA", "Dow Jones Industrial Average", "Dow 30")),
    MarketIndex("Nasdaq Composite", "^IXIC", "XNYS", ("NASDAQCOM", "Nasdaq", "CCMP", "COMP")),
    MarketIndex("Russell 2000", "^RUT", "XNYS", ("RTY", "RU2000PR")),
    MarketIndex("S&P/TSX Composite", "^GSPTSE", "XTSE", ("TSX", "TSX Composite", "SPTSX")),
    MarketIndex("Ibovespa", "^BVSP", "BVMF", ("Bovespa", "IBOV")),
    MarketIndex("FTSE 100", "^FTSE", "XLON", ("UKX",)),
    MarketIndex("DAX", "^GDAXI", "XETR", ("DAX 40", "DAX 30", "DEU40")),
    MarketIndex("CAC 40", "^FCHI", "XPAR", ("CAC", "PX1")),
    MarketIndex("Euro Stoxx 50", "^STOXX50E", "XETR", ("SX5E",)),
    MarketIndex("Swiss Market Index", "^SSMI", "XSWX", ("SMI",)),
    MarketIndex(
        "Nikkei 225",
        "^N225",
        "XTKS",
        (
            "Nikkei",
            "NKY",
            "NKX",
            "NI225",
            "NIK",
            "Nikkei Stock Average",
            "日経平均",
            "日経平均株価",
        ),
    ),
    MarketIndex("Hang Seng", "^HSI", "XHKG", ("恒生指数", "恒生指數")),
    MarketIndex(
        "Shanghai Composite",
        "000001.SS",
        "XSHG",
        ("SSE Composite", "SSEC", "SHCOMP", "000001.SH", "SH000001", "上证指数", "上证综指"),
    ),
    MarketIndex("KOSPI", "^KS11", "XKRX", ("KOSPI Composite", "코스피")),
    MarketIndex("Sensex", "^BSESN", "XBOM", ("BSE Sensex", "S&P BSE Sensex")),
    MarketIndex("S&P/ASX 200", "^AXJO", "XASX", ("ASX 200", "XJO", "AS51")),
)
"""In display order."""

INDICES_BY_NAME = {index.name: index for index in INDICES}

# Words that may accompany an index name in a file name or heading. Any other word denotes a
# different series: "FTSE 250" is not the FTSE 100, and "S&P 500 Total Return" is not the S&P 500.
_IGNORED_WORD_PATTERN = re.compile(
    r"yahoo|finance|fred|stooq|download|export|copy|csv|tsv|txt|xlsx?|data|index|historical|history"
    r"|prices?|adj|close|closes|closing|levels?|daily|weekly|monthly|d|w|m|results"
    r"|historicaldata|historicalprices|en|jp|gbk|utf8|sjis"
)
_SUFFIX_PATTERN = re.compile(r"(19|20)\d\d(\d{4})?|\d")
"""Matches a trailing year, date or copy number."""
_FILE_NAME_PATTERNS = (
    re.compile(r".*\bINDEX_[A-Z]{2}_[^_]+_(?P<symbol>.+)"),  # MarketWatch
    re.compile(r"[A-Z]+(_DLY)?_(?P<symbol>[A-Z\d]+), 1?[DWM](?![A-Za-z]).*"),  # TradingView
    re.compile(r"(?P<symbol>.+?)(历史数据|歷史數據).*"),  # Investing.com in Chinese
)
_INDEX_NAME_PATTERN = re.compile(
    r"\^\w+|.+ (index|composite)|[a-z][a-z&/ ]+[- ]\d{2,4}", re.IGNORECASE
)


def _tokenize_alias(alias: str) -> list[str]:
    text = re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\1\2\3", unquote(alias).casefold())
    words = re.findall(r"[^\W_]+", text)
    return [word for word in words if not _IGNORED_WORD_PATTERN.fullmatch(word)]


_NAMES_BY_ALIAS = {
    "".join(_tokenize_alias(alias)): index.name
    for index in INDICES
    for alias in filter(None, (index.name, index.symbol, *index.aliases))
}


def resolve_index_name(alias: str) -> str | None:
    """Return the canonical index name for a symbol, heading or file name, or None if unknown."""
    for pattern in _FILE_NAME_PATTERNS:
        if match := pattern.fullmatch(alias):
            alias = match["symbol"]
    words = _tokenize_alias(alias)
    while words:
        if name := _NAMES_BY_ALIAS.get("".join(words)):
            return name
        if not _SUFFIX_PATTERN.fullmatch(words.pop()):
            break
    return None


def is_index_name(text: str) -> bool:
    """Return whether `text` is a known index or has the form of an index name."""
    return bool(resolve_index_name(text) or _INDEX_NAME_PATTERN.fullmatch(text))
