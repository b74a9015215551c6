"""Map column headings to field names."""

import re
from collections.abc import Mapping

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market import units
from hermes_pipelines.ingest.market.grid import quote_cell

ColumnOverrides = Mapping[str, str]
"""The --column options: a heading or a 1-based "#number" by field. Empty ignores the field."""

_HEADING_ALIASES = {
    # Aliases are in priority order, for tables with several headings for one field.
    "name": "company name, company, issuer name, issuer, name, security name, security, long name,"
    "short name, organization name, organization, organisation, holding name, constituent, firm,"
    "security description, holdings, holding, description",
    "ticker": "ticker, ticker symbol, symbol, stock symbol, stock ticker, issuer ticker,"
    "holding ticker",
    "isin": "isin, isin code, isin number, id isin",
    "cusip": "cusip, cusip number, cusip code, id cusip",
    "identifier": "security identifier, identifier",
    "lei": "lei, lei code, legal entity identifier",
    "cik": "cik, cik number, central index key",
    "country": "country, country name, country code, country iso, iso country, iso country code,"
    "country territory, country region, country of domicile, domicile, hq country,"
    "headquarters country, country of headquarters, country of incorporation, nation,"
    "cntry of domicile, country or region of registration, trade country name, trade country,"
    "headquarters, headquarters location, hq, hq location, location",
    "sector": "gics sector, gics sector name, sector, sector name, morningstar sector,"
    "economic sector, icb industry, icb supersector, sector classification",
    "industry": "gics industry, industry, industry name, gics sub industry, sub industry,"
    "icb sector, icb subsector, subsector, gics industry group, industry group,"
    "industry classification, gics industry name, gics sub industry name, gics subind name",
    "market_cap": "market cap, market capitalization, market capitalisation, mkt cap, mcap,"
    "market cap intraday, company market cap, capitalization, capitalisation, cur mkt cap",
    "market_value": "market value, mkt value",
    "earnings": "net income, net earnings, net profit, net profits, earnings, profits, profit,"
    "net income loss, net inc, profit after tax, trail 12m net inc, income",
    "price": "price, share price, stock price, last price, current price, last sale,price d 1",
    "eps": "eps, earnings per share, earnings share, diluted eps, eps diluted, basic eps,"
    "earnings per share diluted, eps dil, trail 12m eps",
    "pe": "pe, pe ratio, price earnings, price earnings ratio, price to earnings,"
    "price to earnings ratio",
    "currency": "reporting currency, financial currency, market cap currency, earnings currency,"
    "currency, currency code, currency iso, iso currency, ccy, crncy, curr, cur",
    "unit": "unit, units, scale",
    "asset_class": "asset class, security type, asset type",
    "delisted": "delisted",
    "position": "weight, weight %, % weight, weighting, quantity, shares, shares held,"
    "notional value, par value, % of net assets, % of fund, % of funds, number of shares,"
    "shares par value",
    "date": "date, observation date, trade date, trading date, effective date, as of date,"
    "datetime, date time, timestamp, day, datum, time, period, month, year, fiscal year,"
    "dates, date of data, fecha, data, dato, tarih, tanggal, дата, 日期, 交易日期, 交易日, 时间,"
    "日付, データ日付, 年月日, 날짜, 일자",
    "close": "close, close last, closing price, close price, closing value, closing level,"
    "closing, index close, last, px last, adj close, adjusted close, index level, index value,"
    "level, value, schluss, schlusskurs, zuletzt, clôture, cloture, dernier, cierre, último,"
    "ultimo, fechamento, chiusura, slot, slotkoers, stängningskurs, zamknięcie, zamkniecie,"
    "закрытие, цена закрытия, 收盘, 收盘价, 收盘点位, 收盤, 收盤價, 收盤指數, 終値, 종가",
    "index": "index, index name, series, series id",
}
_FIELDS_BY_ALIAS = {
    "".join(units.split_words(alias)): (field, rank)
    for field, aliases in _HEADING_ALIASES.items()
    for rank, alias in enumerate(aliases.split(","))
}
_QUALIFIERS = {
    "in",
    "of",
    "us",
    "ttm",
    "ltm",
    "trailing",
    "annual",
    "x",
    "fy",
    "utc",
    "gmt",
} | units.DOLLAR_ALIASES
_YEAR_PATTERN = re.compile(r"(fy)?20\d\d")
_PERIOD_PATTERN = re.compile(r"(?<=\W)(as (of|at) .*\d.*|trailing 12 months)", re.IGNORECASE)
# An unrecognized column of either kind would change the meaning of the amounts.
_FALLBACK_PATTERNS = {
    "currency": re.compile(r"\b(currency|ccy|crncy)\b"),
    "position": re.compile(
        r"\bweight(ing)?\b|(%|percent|pct) (of )?(\w+ )?(fund|assets|portfolio)"
    ),
}
_FALLBACK_RANK = 1000
_MAX_LISTED_HEADINGS = 40
_MAX_HEADING_LENGTH = 100


def check_override_fields(overrides: ColumnOverrides) -> None:
    if unknown_fields := sorted(overrides.keys() - _HEADING_ALIASES.keys()):
        raise InvalidDataError(
            f"--column has the unknown field {quote_cell(unknown_fields[0])}. The fields are "
            f"{', '.join(_HEADING_ALIASES)}"
        )


def format_column_hint(headings: list[str]) -> str:
    """List `headings` and the option that maps them, for an error message."""
    quoted_headings = [quote_cell(heading) for heading in headings if heading]
    suffix = ", ..." if len(quoted_headings) > _MAX_LISTED_HEADINGS else ""
    return (
        f"Headings found: {', '.join(quoted_headings[:_MAX_LISTED_HEADINGS]) or 'none'}{suffix}. "
        f"Map them with --column FIELD=HEADING, where FIELD is one of {', '.join(_HEADING_ALIASES)}"
    )


def find_column(headings: list[str], reference: str) -> int | None:
    """Return the index of the column that `reference` denotes: a heading, or "#1" for the first."""
    normalized_headings = [" ".join(text.casefold().split()) for text in headings]
    if (heading := " ".join(reference.casefold().split())) in normalized_headings:
        return normalized_headings.index(heading)
    if re.fullmatch(r"#[1-9]\d{0,5}", reference) and int(reference[1:]) <= len(headings):
        return int(reference[1:]) - 1
    return None


def find_currency_column(headings: list[str], column: int) -> int | None:
    """Return the index of the column that has the currency of `column`, as "Price - Currency"."""
    expected_words = [*units.split_words(headings[column]), "currency"]
    return next(
        (index for index, text in enumerate(headings) if units.split_words(text) == expected_words),
        None,
    )


def map_fields_to_columns(
    headings: list[str], overrides: ColumnOverrides | None = None
) -> dict[str, int]:
    """Return the column index of each field, or no fields if a heading in `overrides` is absent."""
    overrides = overrides or {}
    overridden_columns = {}
    for field, reference in overrides.items():
        if reference:
            if (index := find_column(headings, reference)) is None:
                return {}
            overridden_columns[field] = index
    matches = [
        (match, column)
        for column, heading in enumerate(headings)
        if column not in overridden_columns.values()
        and (match := _match_field(heading))
        and match[0] not in overrides
    ]
    # Prefer "Profit 2024" to "Profit 2023", and "(USD)" to "(EUR)".
    matches.sort(
        key=lambda match: (_rank_heading(headings[match[1]], match[0][1]), match[1]), reverse=True
    )
    return {field: column for (field, _), column in matches} | overridden_columns


def _rank_heading(heading: str, rank: int) -> tuple[bool, int, int]:
    year = re.search(r"20\d\d", heading)
    return bool(units.find_foreign_currency(heading)), rank, -int(year[0]) if year else -9999


def _match_field(heading: str) -> tuple[str, int] | None:
    """Return the field name and alias priority for `heading`, ignoring units and years."""
    if len(heading) > _MAX_HEADING_LENGTH:
        return None
    heading = _PERIOD_PATTERN.sub("", heading)
    words = units.split_words(heading)
    if exact_match := _FIELDS_BY_ALIAS.get("".join(words)):
        return exact_match
    fallback_matches = [
        (field, _FALLBACK_RANK)
        for field, pattern in _FALLBACK_PATTERNS.items()
        if pattern.search(" ".join(words))
    ]
    if currency := units.find_foreign_currency(heading):
        words = units.split_words(re.sub(re.escape(currency), " ", heading, flags=re.IGNORECASE))
    while words and _is_qualifier(words[-1]):
        words.pop()
    while words and (words[0] in _QUALIFIERS or _YEAR_PATTERN.fullmatch(words[0])):
        words.pop(0)
    return _FIELDS_BY_ALIAS.get("".join(words)) or next(iter(fallback_matches), None)


def _is_qualifier(word: str) -> bool:
    return word in _QUALIFIERS or word in units.SCALES or bool(_YEAR_PATTERN.fullmatch(word))
