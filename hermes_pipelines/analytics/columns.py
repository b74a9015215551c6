"""Columns that several aggregates share."""

from hermes_pipelines.schemas import Column

_FUND_SOURCES = ("holdings.filing_key",)
_PERIOD_SOURCES = ("holdings.period_end_date",)

QUARTER = Column("quarter", "text", "Calendar quarter, as 2025Q4", _PERIOD_SOURCES, nullable=False)
ASSET_TYPE = Column(
    "asset_type", "text", "N-PORT asset category", ("holdings.asset_type",), nullable=False
)
ASSET_LABEL = Column(
    "asset_label", "text", "The asset category in words", ("holdings.asset_type",), nullable=False
)
FUNDS = Column("funds", "count", "Funds with a position in this row", _FUND_SOURCES, nullable=False)
POSITIONS = Column("positions", "count", "Positions, long and short", _FUND_SOURCES, nullable=False)
MARKET_VALUE = Column(
    "market_value_usd",
    "usd",
    "Market value; short positions subtract",
    ("holdings.value_usd",),
    nullable=False,
)
SHARE = Column(
    "share", "fraction", "This row's part of the quarter's market value", ("holdings.value_usd",)
)
FUNDS_REPORTING = Column(
    "funds_reporting",
    "count",
    "Funds that filed for this period or quarter, whatever they hold",
    _FUND_SOURCES + _PERIOD_SOURCES,
    nullable=False,
)
COMPLETE = Column(
    "complete",
    "flag",
    "Enough funds reported, by count and by size, to compare this quarter with others",
    _FUND_SOURCES + _PERIOD_SOURCES,
    nullable=False,
)
AS_OF = Column("as_of", "date", "The newest period in this row", _PERIOD_SOURCES, nullable=False)

CURRENT_VIEW_FACTS = (
    Column(
        "current_funds",
        "count",
        "Funds whose current filings the current figures cover",
        _FUND_SOURCES,
        nullable=False,
    ),
    Column("oldest_as_of", "date", "The oldest period among those filings", _PERIOD_SOURCES),
    Column("newest_as_of", "date", "The newest period among those filings", _PERIOD_SOURCES),
)
"""The payload fields that `Workspace.summarize_current_filings` returns."""


def list_holdings_sources(*names: str) -> tuple[str, ...]:
    return tuple(f"holdings.{name}" for name in names)


NOTIONAL_SOURCES = list_holdings_sources(
    *("balance", "units", "currency", "exchange_rate", "value_usd", "derivative_type"),
    *("notional_amount", "notional_currency", "bought_amount", "bought_currency"),
    *("sold_amount", "sold_currency", "option_shares", "exercise_price"),
)
WITHOUT_NOTIONAL = Column(
    "positions_without_notional",
    "count",
    "Positions that state no usable notional, and add nothing to it",
    NOTIONAL_SOURCES,
    nullable=False,
)
