"""Instrument kinds, and their weights in each fund style."""

from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from hermes_pipelines.sample.rng import NumpyArray


class IssuerGroup(IntEnum):
    COMPANY = 0
    FOREIGN_COMPANY = auto()
    MUNICIPALITY = auto()
    TREASURY = auto()
    SOVEREIGN = auto()
    AGENCY = auto()
    FUND = auto()
    DEALER = auto()
    CURRENCY_DEALER = auto()


class InstrumentKind(NamedTuple):
    group: IssuerGroup
    asset_type: str
    units: str
    title: str
    per_issuer: int = 1
    """The number that one issuer has outstanding at a time."""
    issuer_stride: int = 1
    """Only every Nth issuer has this kind."""
    term_months: tuple[int, int] = (0, 0)
    """The minimum and maximum term. A matured security is replaced by a new issue."""
    coupon_kind: str | None = None
    derivative: str | None = None
    contract: str | None = None
    """The contract type that defines the notional: its own, or that of the nested contract."""


def _define_debt(
    group: IssuerGroup,
    title: str,
    term_years: tuple[int, int],
    coupon_kind: str = "Fixed",
    asset_type: str = "DBT",
    *,
    per_issuer: int = 1,
    issuer_stride: int = 1,
) -> InstrumentKind:
    term_months = (12 * term_years[0], 12 * term_years[1])
    return InstrumentKind(
        group, asset_type, "PA", title, per_issuer, issuer_stride, term_months, coupon_kind
    )


def _define_derivative(asset_type: str, category: str, contract: str, title: str) -> InstrumentKind:
    group = IssuerGroup.CURRENCY_DEALER if asset_type == "DFE" else IssuerGroup.DEALER
    term_months = (24, 120) if contract == "swap" else (3, 9)
    return InstrumentKind(
        group, asset_type, "NC", title, 2, 1, term_months, None, category, contract
    )


INSTRUMENT_KINDS = {
    "stock": InstrumentKind(IssuerGroup.COMPANY, "EC", "NS", "COMMON STOCK"),
    "foreign stock": InstrumentKind(IssuerGroup.FOREIGN_COMPANY, "EC", "NS", "ORDINARY SHARES"),
    "preferred": InstrumentKind(
        IssuerGroup.COMPANY, "EP", "NS", "PREFERRED STOCK", issuer_stride=15
    ),
    "private": InstrumentKind(
        IssuerGroup.COMPANY, "OTHER", "OU", "ESCROW INTEREST", issuer_stride=25
    ),
    "fund": InstrumentKind(IssuerGroup.FUND, "EC", "NS", "INSTITUTIONAL SHARES"),
    "cash fund": InstrumentKind(
        IssuerGroup.FUND, "STIV", "NS", "CASH MANAGEMENT SHARES", issuer_stride=10
    ),
    "bond": _define_debt(IssuerGroup.COMPANY, "SR UNSECURED", (5, 12), per_issuer=2),
    "foreign bond": _define_debt(
        IssuerGroup.FOREIGN_COMPANY, "SR UNSECURED REGS", (5, 12), issuer_stride=2
    ),
    "floater": _define_debt(IssuerGroup.COMPANY, "FRN", (3, 6), "Floating", issuer_stride=9),
    "convertible": _define_debt(IssuerGroup.COMPANY, "CONV", (5, 7), issuer_stride=14),
    "loan": _define_debt(
        IssuerGroup.COMPANY, "TERM LOAN B", (5, 7), "Floating", "LON", issuer_stride=8
    ),
    "receivables": _define_debt(
        IssuerGroup.COMPANY, "ABS CL A", (4, 8), "Fixed", "ABS-O", issuer_stride=6
    ),
    "municipal": _define_debt(IssuerGroup.MUNICIPALITY, "REV BDS", (8, 28), per_issuer=5),
    "municipal zero": _define_debt(
        IssuerGroup.MUNICIPALITY, "CAP APPREC", (15, 30), "None", issuer_stride=5
    ),
    "municipal note": _define_debt(
        IssuerGroup.MUNICIPALITY, "VRDN", (1, 2), "Variable", "STIV", issuer_stride=5
    ),
    "treasury": _define_debt(IssuerGroup.TREASURY, "NOTE/BOND", (2, 30), per_issuer=20),
    "strip": _define_debt(IssuerGroup.TREASURY, "STRIP PRINCIPAL", (10, 30), "None", per_issuer=4),
    "linker": _define_debt(IssuerGroup.TREASURY, "INFLATION INDEXED", (5, 30), per_issuer=4),
    "sovereign": _define_debt(IssuerGroup.SOVEREIGN, "GOVT BOND", (3, 20), per_issuer=8),
    "mortgage": _define_debt(
        IssuerGroup.AGENCY, "POOL", (15, 30), "Fixed", "ABS-MBS", per_issuer=30
    ),
    "currency forward": _define_derivative("DFE", "FWD", "exchange", "FX FORWARD"),
    "cross forward": _define_derivative("DFE", "FWD", "exchange", "FX CROSS FORWARD"),
    "currency swap": _define_derivative("DFE", "SWP", "exchange", "FX SWAP"),
    "currency option": _define_derivative("DFE", "OPT", "exchange", "FX OPTION"),
    "index future": _define_derivative("DE", "FUT", "future", "EQUITY INDEX FUTURE"),
    "bond future": _define_derivative("DIR", "FUT", "future", "10YR NOTE FUTURE"),
    "bond forward": _define_derivative("DIR", "FWD", "future", "BOND FORWARD"),
    "future option": _define_derivative("DIR", "OPT", "future", "OPTION ON 10YR NOTE FUTURE"),
    "rate swap": _define_derivative("DIR", "SWP", "swap", "INTEREST RATE SWAP"),
    "credit swap": _define_derivative("DCR", "SWP", "swap", "CREDIT DEFAULT SWAP"),
    "swaption": _define_derivative("DIR", "SWO", "swap", "SWAPTION"),
    "equity option": _define_derivative("DE", "OPT", "shares", "EQUITY INDEX OPTION"),
    "commodity option": _define_derivative("DCO", "OPT", "shares", "CRUDE OIL OPTION"),
    "warrant": _define_derivative("DE", "WAR", "shares", "WARRANT"),
    "other derivative": _define_derivative("DO", "OTH", "other", "VARIANCE CONTRACT"),
}
OPTION_CATEGORIES = ("OPT", "SWO", "WAR")


def list_kind_values(field: str) -> list[str | None]:
    """Return `field` for every instrument kind, in kind index order."""
    return [getattr(kind, field) for kind in INSTRUMENT_KINDS.values()]


def is_kind(kind: NumpyArray, *names: str) -> NumpyArray:
    """Return a mask of the kind indexes in `kind` that have one of `names`."""
    return np.asarray(np.isin(list(INSTRUMENT_KINDS), names)[kind])


def has_kind_value(kind: NumpyArray, field: str, *values: object) -> NumpyArray:
    """Return a mask of the kind indexes in `kind` whose `field` is one of `values`."""
    return np.asarray(np.array([value in values for value in list_kind_values(field)])[kind])


class FundStyle(NamedTuple):
    name: str
    breadth: float
    """The position count, relative to the other styles."""
    weights: dict[str, float]
    """The percentage of positions by instrument kind. The first kind is always held."""


# fmt: off
_EQUITY = FundStyle("Equity", 0.7, {
    "stock": 92, "foreign stock": 3, "preferred": 1, "private": 0.7, "cash fund": 0.7,
    "index future": 0.8, "equity option": 1.2, "warrant": 0.6,
})
_BOND = FundStyle("Core Bond", 1.7, {
    "bond": 52, "mortgage": 20, "treasury": 7, "receivables": 5, "floater": 3, "municipal": 2,
    "strip": 1, "linker": 1, "cash fund": 0.3, "bond future": 1.5, "bond forward": 0.7,
    "future option": 1, "rate swap": 2.5, "credit swap": 1.5, "swaption": 1.5,
})
_MUNICIPAL = FundStyle("Tax-Free Income", 0.9, {
    "municipal": 90, "municipal zero": 5, "municipal note": 5,
})
_INTERNATIONAL = FundStyle("International Equity", 0.7, {
    "foreign stock": 93, "cash fund": 0.5, "currency forward": 5, "index future": 1.5,
})
_MULTI_ASSET = FundStyle("Multi-Asset", 1.3, {
    "stock": 36, "foreign stock": 14, "bond": 26, "treasury": 5, "fund": 2, "convertible": 2,
    "private": 1, "currency forward": 3, "cross forward": 1, "currency swap": 1, "warrant": 1,
    "currency option": 1, "index future": 1, "equity option": 2, "commodity option": 1,
    "rate swap": 1, "swaption": 1, "other derivative": 1,
})
_CREDIT = FundStyle("Credit Opportunities", 1.6, {
    "bond": 82, "loan": 8, "convertible": 4, "floater": 2, "preferred": 1, "private": 0.5,
    "credit swap": 2, "cash fund": 0.5,
})
_FUND_OF_FUNDS = FundStyle("Target Allocation", 0.06, {"fund": 92, "cash fund": 8})
_GLOBAL_BOND = FundStyle("Global Bond", 1.2, {
    "foreign bond": 30, "bond": 28, "sovereign": 18, "treasury": 4, "currency forward": 10,
    "cross forward": 2, "currency swap": 1, "currency option": 2, "rate swap": 3, "swaption": 2,
})
FUND_STYLES = (
    _MULTI_ASSET, _BOND, _MUNICIPAL, _INTERNATIONAL, _CREDIT, _EQUITY,
    _GLOBAL_BOND, _FUND_OF_FUNDS, _EQUITY, _CREDIT, _MUNICIPAL, _EQUITY,
)
"""Assigned round-robin, so that eight funds cover every style."""
# fmt: on
