"""Define the oracle's format-independent model of a filing."""

import calendar
from dataclasses import dataclass, field
from datetime import date


def parse_text(raw: str | None) -> str | None:
    raw = (raw or "").strip()
    return None if raw in ("", "N/A", "XXXX") else raw


def parse_number(raw: str | None) -> float | None:
    return None if parse_text(raw) is None else float(raw)


@dataclass
class CurrencyAmount:
    amount: float | None
    currency: str | None


@dataclass
class CurrencyContract:
    """A currency forward or currency swap."""

    bought: CurrencyAmount
    sold: CurrencyAmount


@dataclass
class OptionContract:
    """An option, swaption or warrant."""

    shares: float | None
    exercise_price: float | None
    nested: "Contract" = None


Contract = CurrencyContract | OptionContract | CurrencyAmount | None
"""Futures, other forwards, swaps and other derivatives report only an amount."""


@dataclass
class PositionDetails:
    """The fields that only the fund analytics use. They are read from XML alone."""

    cusip: str | None
    issuer_name: str | None
    issuer_lei: str | None
    country: str | None
    fair_value_level: str | None
    is_restricted: bool
    loan_value: float | None
    counterparty_name: str | None
    counterparty_lei: str | None


@dataclass
class OraclePosition:
    asset_type: str
    issuer_type: str
    units: str
    balance: float | None
    currency: str | None
    exchange_rate: float | None
    value: float | None
    is_derivative: bool
    contract: Contract = None
    maturity: date | None = None
    coupon: float | None = None
    distressed: bool = False
    notional: float | None = None
    details: PositionDetails | None = None


@dataclass
class OracleFiling:
    fund: str
    report_date: date
    is_amendment: bool
    filed_on: date
    accession: str
    content_hash: str
    is_xml: bool
    net_assets: float | None
    positions: list[OraclePosition] = field(default_factory=list)
    is_final: bool = False
    is_from_neo4j: bool = False
    cik: str | None = None
    series_lei: str | None = None
    name: str | None = None
    total_assets: float | None = None
    securities: frozenset = frozenset()
    borrowings: float = 0
    flows: tuple[tuple[float | None, float | None], ...] = ()
    """Sales and redemptions as filed, oldest month first."""
    reinvestments: tuple[float | None, ...] = ()
    returns: dict[str | None, tuple[float | None, ...]] = field(default_factory=dict)
    """Total returns in percent by class id, oldest month first."""

    @property
    def period(self) -> date:
        day = self.report_date
        return day.replace(day=calendar.monthrange(day.year, day.month)[1])

    @property
    def quarter(self) -> int:
        """The quarter's index since year 0, so that consecutive quarters differ by 1."""
        return 4 * self.period.year + (self.period.month - 1) // 3


def resolve_fund_id(series_id: str | None, series_lei: str | None, cik: str) -> str:
    return parse_text(series_id) or parse_text(series_lei) or cik.strip().zfill(10)
