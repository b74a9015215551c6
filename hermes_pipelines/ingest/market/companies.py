"""Parse a company table into the lake's `companies` schema."""

import re
from collections import defaultdict
from math import isclose
from typing import Any

import pyarrow as pa

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market.amounts import check_amounts_fit_dollars, parse_amounts
from hermes_pipelines.ingest.market.grid import GridLine, format_cell, quote_cell
from hermes_pipelines.ingest.market.headings import format_column_hint
from hermes_pipelines.ingest.market.line_validation import check_lines_complete
from hermes_pipelines.ingest.market.numbers import is_missing
from hermes_pipelines.ingest.market.table_detection import MarketTable
from hermes_pipelines.ingest.nport.field_parsing import clean_columns
from hermes_pipelines.reference import sectors
from hermes_pipelines.reference.countries import get_country_code, resolve_countries
from hermes_pipelines.schemas import COMPANIES
from hermes_pipelines.stores.lake.manifest import LoadOptions

_IDENTIFIER_FIELDS = ("name", "ticker", "isin", "cusip", "lei", "identifier")
_IDENTIFIER_LENGTHS = {"isin": 12, "cusip": 9}
_BLOOMBERG_SUFFIX_PATTERN = re.compile(r" [A-Z]{2} Equity$", re.IGNORECASE)
_NON_COMPANY_PATTERN = re.compile(
    r"\b(cash|money market|futures?|fx|forwards?|swaps?|options?|derivatives?)\b", re.IGNORECASE
)
_DEBT_PATTERN = re.compile(r"\b(fixed income|bonds?|debt)\b", re.IGNORECASE)
_SUMMARY_LABEL_PATTERN = re.compile(
    r"(grand |sub-?|world )?(totals?|sum|average|mean|median|count)"
    r"( ?[:(].*| (of |for )?(all|\d).*)?",
    re.IGNORECASE,
)
_TOTAL_KEYWORD_PATTERN = re.compile(
    r"\b((sub)?totals?|sum|summe|gesamt)\b|^(all( .*)?|world|overall|combined)$", re.IGNORECASE
)
_TOTAL_RELATIVE_TOLERANCE = 0.001


def parse_companies(table: MarketTable, options: LoadOptions) -> pa.Table:
    lines = _select_company_lines(table)
    if not lines:
        raise InvalidDataError("the table has the headings of a company table, but no companies")
    check_lines_complete(table, lines)
    listed_flags = [_is_listed_share(table, line) for line in lines]
    columns: dict[str, list[Any]] = {
        "name": [_get_field_text(table, line, "name") or None for line in lines],
        # A bond's ticker is not a share ticker, and a delisted ticker can be reassigned.
        "ticker": [
            (
                is_listed
                and _BLOOMBERG_SUFFIX_PATTERN.sub("", _get_field_text(table, line, "ticker"))
            )
            or None
            for line, is_listed in zip(lines, listed_flags, strict=True)
        ],
        **_parse_identifiers(table, lines),
        **_parse_countries(table, lines, options.country),
        **_parse_sectors(table, lines),
    }
    for name, amounts in parse_amounts(table, lines, options).items():
        columns[name] = [
            amount if is_listed else None
            for amount, is_listed in zip(amounts, listed_flags, strict=True)
        ]
    if not any(any(columns.get(name, ())) for name in ("sector", "industry", "market_cap_usd")):
        raise InvalidDataError(
            "no company in the table has a sector, an industry or a market cap. "
            f"{format_column_hint(table.headings)}"
        )
    if "date" in table.fields and "market_cap_usd" in columns:
        _check_single_valuation_date(table, lines)
    if "market_cap_usd" in columns and not columns.keys() & {"earnings_usd", "eps", "pe"}:
        table.notes.append(
            "the table has no Earnings, EPS or P/E column, so it provides no P/E ratios; "
            "to select one, pass --column earnings=HEADING"
        )
    columns = {name: columns.get(name, [None] * len(lines)) for name in COMPANIES.column_names}
    total_indexes = _find_total_lines(
        columns["name"], columns["country"], columns["market_cap_usd"]
    )
    table.add_note(
        "skipped lines that are the sum of other lines",
        [str(lines[index]) for index in total_indexes],
    )
    company_indexes = [index for index in range(len(lines)) if index not in total_indexes]
    columns = {
        name: [values[index] for index in company_indexes] for name, values in columns.items()
    }
    check_amounts_fit_dollars([lines[index] for index in company_indexes], columns)
    return pa.table(columns, COMPANIES.to_arrow_schema())


def _get_field_text(table: MarketTable, line: GridLine, field: str) -> str:
    if field not in table.fields:
        return ""
    text = " ".join(format_cell(line.get_cell(table.fields[field])).split())
    is_code = field in ("ticker", "country") and text.isalpha() and text.isupper()
    return "" if is_missing(text) and not (is_code and text != "NULL") else text


def _select_company_lines(table: MarketTable) -> list[GridLine]:
    """Drop footnotes, summary lines, and a fund's cash and derivative positions."""
    lines, skipped_lines = [], []
    for line in table.lines:
        classification = " ".join(
            _get_field_text(table, line, field) for field in ("asset_class", "sector")
        )
        non_empty_count = len(line.cells) - line.cells.count("")
        if non_empty_count < 2 or _NON_COMPANY_PATTERN.search(classification):
            continue
        label = _get_company_label(table, line)
        is_classified = any(
            _get_field_text(table, line, field) for field in ("country", "sector", "industry")
        )
        is_summary = any(
            _is_summary_label(text, is_classified) for text in (label, format_cell(line.cells[0]))
        )
        if label and not is_summary:
            lines.append(line)
        else:
            skipped_lines.append(str(line))
    table.add_note("skipped lines that are totals or have no company name", skipped_lines)
    return lines


def _get_company_label(table: MarketTable, line: GridLine) -> str:
    return next(
        filter(None, (_get_field_text(table, line, field) for field in _IDENTIFIER_FIELDS)), ""
    )


def _check_single_valuation_date(table: MarketTable, lines: list[GridLine]) -> None:
    dates: dict[tuple[str, str], str] = {}
    for line in lines:
        name, day = _get_company_label(table, line), _get_field_text(table, line, "date")
        if dates.setdefault((name, _get_field_text(table, line, "ticker")), day) != day:
            raise InvalidDataError(
                f"{line} has a second valuation date for {quote_cell(name)}. Keep the lines of "
                "one date only"
            )


def _is_listed_share(table: MarketTable, line: GridLine) -> bool:
    delisted = _get_field_text(table, line, "delisted").casefold() in ("true", "yes", "y", "1")
    return not delisted and not _DEBT_PATTERN.search(_get_field_text(table, line, "asset_class"))


def _parse_identifiers(table: MarketTable, lines: list[GridLine]) -> dict[str, list[str | None]]:
    """Normalize identifiers with the N-PORT cleaning rules, so that they join with filings."""
    column_names = {"isin": "isin", "cusip": "cusip", "lei": "issuer_lei", "cik": "cik"}
    raw_values = {
        field: [_get_field_text(table, line, field) for line in lines] for field in column_names
    }
    # A fund's "Identifier" column mixes CUSIPs, ISINs and other codes.
    for index, line in enumerate(lines):
        text = _restore_leading_zeros(_get_field_text(table, line, "identifier"))
        for field, length in _IDENTIFIER_LENGTHS.items():
            if len(text) == length and not raw_values[field][index]:
                raw_values[field][index] = text
    raw_values["cusip"] = [_restore_leading_zeros(cusip) for cusip in raw_values["cusip"]]
    cleaned = clean_columns(
        pa.table({column_names[field]: raw_values[field] for field in column_names})
    ).table
    identifiers = {field: cleaned[column_names[field]].to_pylist() for field in column_names}
    for field, texts in raw_values.items():
        malformed = [
            text
            for text, identifier in zip(texts, identifiers[field], strict=True)
            if not identifier
        ]
        table.add_note(f"skipped invalid {field.upper()} values", list(filter(None, malformed)))
    return identifiers


def _restore_leading_zeros(cusip: str) -> str:
    """Zero-pad a numeric CUSIP if the padded value has a valid check digit.

    Spreadsheets save 037833100 as 37833100.
    """
    if not re.fullmatch(r"[0-9]{5,8}", cusip):
        return cusip
    padded = cusip.zfill(9)
    weighted_digits = "".join(
        str(int(digit) * (1 + index % 2)) for index, digit in enumerate(padded)
    )
    return padded if sum(map(int, weighted_digits)) % 10 == 0 else cusip


def _parse_countries(
    table: MarketTable, lines: list[GridLine], country_option: str | None
) -> dict[str, list[str | None]]:
    if country_option and not get_country_code(country_option):
        raise InvalidDataError(
            f"--country {quote_cell(country_option)} is not a known country. Use a name or a "
            "code such as US"
        )
    raw_values = [_get_field_text(table, line, "country") for line in lines]
    if any(raw_values):
        codes = resolve_countries(raw_values)
    elif country_option:
        raw_values = [country_option] * len(lines)
        codes = {country_option: get_country_code(country_option)}
    else:
        codes = {}
        table.notes.append("the table has no countries; if all companies share one, pass --country")
    unresolved_values = [text for text, code in codes.items() if not code]
    if "NA" in unresolved_values:
        unresolved_values.remove("NA")
        table.notes.append(
            "the country 'NA' is ambiguous (Namibia or a missing value), so it counts under WORLD "
            "only; write Namibia if that is meant"
        )
    table.add_note("unknown countries", unresolved_values)
    return {
        "country": [codes.get(text) for text in raw_values],
        "country_as_written": [text or None for text in raw_values],
    }


def _parse_sectors(table: MarketTable, lines: list[GridLine]) -> dict[str, list[str | None]]:
    raw_values = [
        (_get_field_text(table, line, "sector"), _get_field_text(table, line, "industry"))
        for line in lines
    ]
    classifications = {pair: sectors.classify_sector(*pair) for pair in set(raw_values)}
    unclassified_names = [
        pair[0] or pair[1]
        for pair, (sector, _) in classifications.items()
        if any(pair) and not sector
    ]
    table.add_note(
        "names that map to no single sector, and so classify no holdings", unclassified_names
    )
    return {
        "sector": [classifications[pair][0] for pair in raw_values],
        "industry": [classifications[pair][1] for pair in raw_values],
    }


def _is_summary_label(label: str, is_classified: bool) -> bool:
    """Return whether `label` denotes a summary line.

    A line with a country, sector or industry (`is_classified`) may be the company named Total.
    """
    if is_classified:
        return label.casefold() in ("average", "mean", "median")
    return bool(_SUMMARY_LABEL_PATTERN.fullmatch(label))


def _find_total_lines(
    names: list[str | None], countries: list[str | None], market_caps: list[float | None]
) -> set[int]:
    """Return the indexes of lines that are labeled as totals and equal a sum of other lines."""
    candidate_indexes = {
        index for index, name in enumerate(names) if _TOTAL_KEYWORD_PATTERN.search(name or "")
    }
    all_lines_total = sum(filter(None, market_caps))
    companies_total = sum(
        market_cap or 0
        for index, market_cap in enumerate(market_caps)
        if index not in candidate_indexes
    )
    country_totals: dict[str | None, float] = defaultdict(float)
    total_indexes, running_total, section_total = set(), 0.0, 0.0
    for index, (country, market_cap) in enumerate(zip(countries, market_caps, strict=True)):
        if not market_cap:
            continue
        totals = (
            companies_total,
            all_lines_total - market_cap,
            running_total,
            section_total,
            country_totals[country],
        )
        if index in candidate_indexes and any(
            isclose(market_cap, total, rel_tol=_TOTAL_RELATIVE_TOLERANCE) for total in totals
        ):
            total_indexes.add(index)
            section_total = 0
        else:
            running_total += market_cap
            section_total += market_cap
            country_totals[country] += market_cap
    return total_indexes
