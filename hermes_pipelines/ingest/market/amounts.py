"""Parse a company table's amounts and convert them to unscaled US dollars."""

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.ingest.market import units
from hermes_pipelines.ingest.market.grid import GridLine, format_cell, quote_cell
from hermes_pipelines.ingest.market.headings import find_currency_column
from hermes_pipelines.ingest.market.numbers import (
    ParsedNumber,
    build_currency_error,
    is_missing,
    parse_numbers,
)
from hermes_pipelines.ingest.market.table_detection import MarketTable
from hermes_pipelines.stores.lake.manifest import LoadOptions

AmountColumns = dict[str, list[float | None]]

_MIN_LARGEST_MARKET_CAP_USD = 50e6
_MIN_UNSCALED_AMOUNT_USD = 10_000
_MAX_AMOUNTS_USD = {"market_cap_usd": 15e12, "earnings_usd": 1e12}
"""About three times the largest market cap and six times the largest annual profit as of 2025."""
_PRICE_HEADING_WORDS = {"px", "last", "close"}
_MAX_PE_RATIO = 10_000
_UNIT_OPTION_HINT = "Load it with --unit dollars, thousands, millions or billions"


def parse_amounts(table: MarketTable, lines: list[GridLine], options: LoadOptions) -> AmountColumns:
    columns = _select_amount_columns(table)
    numbers = parse_numbers(table, lines, columns.values(), options.decimal)
    populated_columns = {
        name: numbers[column] for name, column in columns.items() if any(numbers[column])
    }
    amounts: AmountColumns = {}
    fields_without_unit = set()
    for name, values in populated_columns.items():
        heading, scale = table.headings[columns[name]], None
        if name.endswith("_usd"):
            _check_currency(
                table,
                columns[name],
                [line for line, value in zip(lines, values, strict=True) if value],
            )
            scale = units.find_heading_scale(heading) or _infer_table_scale(table, lines, options)
            if not scale and not any(number and number.has_unit for number in values):
                fields_without_unit.add(name)
            elif not scale:
                _check_unit_suffixes(heading, lines, values)
        amounts[name] = [_apply_scale(number, scale or 1) for number in values]
    _check_magnitudes(amounts, fields_without_unit)
    if "eps" in amounts and "price" in amounts:
        _clear_eps_in_other_currency(table, lines, amounts["eps"], columns)
    return amounts


def check_amounts_fit_dollars(lines: list[GridLine], amounts: AmountColumns) -> None:
    """Reject the first line with an amount that is too large for one company in US dollars."""
    for index, line in enumerate(lines):
        for name, max_amount in _MAX_AMOUNTS_USD.items():
            if abs(amount := amounts[name][index] or 0) > max_amount:
                raise InvalidDataError(
                    f"{line} cannot be in US dollars: {name} of {amount:,.0f} exceeds the "
                    f"plausible maximum of {max_amount:,.0f} for a company. Convert the amounts "
                    "to US dollars, or check the --unit option"
                )


def _clear_eps_in_other_currency(
    table: MarketTable, lines: list[GridLine], eps: list[float | None], columns: dict[str, int]
) -> None:
    """Set `eps` to None on the lines where it cannot be divided by the price."""
    price_column, eps_column = (
        find_currency_column(table.headings, columns[name]) for name in ("price", "eps")
    )
    if price_column is None or eps_column is None:
        return
    cleared_lines = []
    for index, line in enumerate(lines):
        currencies = {line.get_cell(price_column), line.get_cell(eps_column)}
        if len(currencies) > 1 and not any(map(is_missing, currencies)):
            eps[index] = None
            cleared_lines.append(str(line))
    table.add_note("ignored EPS that is not in the currency of the price", cleared_lines)


def _select_amount_columns(table: MarketTable) -> dict[str, int]:
    fields = table.fields
    # Next to a weight or quantity column, "Market Value" is a fund's position, not a market cap.
    market_value_column = None if "position" in fields else fields.get("market_value")
    price_column = fields.get("price")
    if price_column is None and "close" in fields:
        is_price = _PRICE_HEADING_WORDS.issuperset(
            units.split_words(table.headings[fields["close"]])
        )
        price_column = fields["close"] if is_price else None
    columns = {
        "market_cap_usd": fields.get("market_cap", market_value_column),
        "earnings_usd": fields.get("earnings"),
        "price": price_column if "eps" in fields else None,
        "eps": fields.get("eps"),
        "pe": fields.get("pe"),
    }
    present_columns = {name: column for name, column in columns.items() if column is not None}
    if "price" in present_columns:
        price_heading, eps_heading = (
            table.headings[present_columns["price"]],
            table.headings[present_columns["eps"]],
        )
        if units.find_foreign_currency(price_heading) != units.find_foreign_currency(eps_heading):
            raise InvalidDataError(
                f"the columns {quote_cell(price_heading)} and {quote_cell(eps_heading)} are in "
                "different currencies. Convert both to the same currency"
            )
    return present_columns


def _check_currency(table: MarketTable, column: int, lines: list[GridLine]) -> None:
    """Reject `column` unless the most specific statement of its currency is US dollars."""
    heading = table.headings[column]
    if currency := units.find_foreign_currency(heading):
        raise build_currency_error(f"the column {quote_cell(heading)}", currency)
    hint = ""
    if (currency_column := find_currency_column(table.headings, column)) is None:
        hint = ". If that column does not apply to them, ignore it with --column currency="
        if units.DOLLAR_ALIASES & set(units.split_words(heading)):
            return
        if currency := units.find_foreign_currency(" ".join(table.titles + table.footnotes)):
            raise build_currency_error("according to its title or footnotes, the table", currency)
        if (currency_column := table.fields.get("currency")) is None:
            return
    for line in lines:
        currency = format_cell(line.get_cell(currency_column))
        words = {word for word in units.split_words(currency) if not word.isdigit()} - {"us"}
        if not is_missing(currency) and not units.DOLLAR_ALIASES.issuperset(words):
            source = quote_cell(table.headings[currency_column])
            error = build_currency_error(f"according to the column {source}, {line}", currency)
            raise InvalidDataError(f"{error}{hint}")


def _infer_table_scale(
    table: MarketTable, lines: list[GridLine], options: LoadOptions
) -> int | None:
    if options.unit:
        return units.SCALES.get(options.unit.casefold(), 1)
    if (column := table.fields.get("unit")) is not None:
        unit_labels = {format_cell(line.get_cell(column)) for line in lines} - {""}
        # A "Units" column can also hold a quantity, such as 1,000.
        scales = {units.find_heading_scale(text) for text in unit_labels if not text[0].isdigit()}
        if len(scales) > 1:
            raise InvalidDataError(
                f"the lines have different values in {quote_cell(table.headings[column])}. Use "
                "one unit for all lines"
            )
        if any(scales):
            return scales.pop()
    return next(filter(None, map(units.find_title_scale, table.titles + table.footnotes)), None)


def _check_unit_suffixes(
    heading: str, lines: list[GridLine], values: list[ParsedNumber | None]
) -> None:
    """Reject a small amount without a unit suffix in a column whose other amounts have one."""
    for line, number in zip(lines, values, strict=True):
        if number and not number.has_unit and 0 < abs(number.value) < _MIN_UNSCALED_AMOUNT_USD:
            raise InvalidDataError(
                f"{line}: {number.value:g} under {quote_cell(heading)} has no unit, but other "
                f"amounts in the column do. {_UNIT_OPTION_HINT}"
            )


def _apply_scale(number: ParsedNumber | None, scale: int) -> float | None:
    if number is None:
        return None
    return number.value if number.has_unit or scale == 1 else round(number.value * scale, 2)


def _check_magnitudes(amounts: AmountColumns, fields_without_unit: set[str]) -> None:
    """Reject amounts whose magnitude suggests a missing unit or the wrong currency."""
    max_market_cap, max_earnings = (
        max(map(abs, filter(None, amounts.get(name, []))), default=0)
        for name in ("market_cap_usd", "earnings_usd")
    )
    if "market_cap_usd" in fields_without_unit and 0 < max_market_cap < _MIN_LARGEST_MARKET_CAP_USD:
        raise InvalidDataError(
            f"the largest market cap is {max_market_cap:,.2f}, which suggests an unstated unit. "
            f"{_UNIT_OPTION_HINT}"
        )
    if "earnings_usd" in fields_without_unit and 0 < max_earnings < max_market_cap / _MAX_PE_RATIO:
        raise InvalidDataError(
            f"the largest earnings are {max_earnings:,.2f} against a market cap of "
            f"${max_market_cap:,.0f}, which suggests an unstated unit. {_UNIT_OPTION_HINT}"
        )
