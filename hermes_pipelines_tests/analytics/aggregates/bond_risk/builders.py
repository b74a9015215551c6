"""Build bond holdings for small filings, priced by QuantLib."""

from datetime import date

import QuantLib as ql  # noqa: N813 (the conventional alias)

from hermes_pipelines_tests.ingest.nport.builders import build_elements
from hermes_pipelines_tests.pipeline_harness import build_currency_xml, build_holding

BOND_RISK = "bond_risk_aggregation"
VALUATION_DATE = date(2025, 3, 31)


def _build_quantlib_bond(coupon, maturity, valuation_date):
    valuation_date, maturity = ql.Date.from_date(valuation_date), ql.Date.from_date(maturity)
    schedule = ql.Schedule(
        valuation_date - ql.Period(2, ql.Years),
        maturity,
        ql.Period(ql.Semiannual),
        ql.NullCalendar(),
        ql.Unadjusted,
        ql.Unadjusted,
        ql.DateGeneration.Backward,
        False,
    )
    day_counter = ql.ActualActual(ql.ActualActual.ISMA)
    security = ql.FixedRateBond(0, 100, schedule, [coupon / 100], day_counter, ql.Unadjusted)
    return security, (day_counter, ql.Compounded, ql.Semiannual, valuation_date)


def compute_reference_price(yield_pct, coupon, maturity, valuation_date=VALUATION_DATE):
    security, terms = _build_quantlib_bond(coupon, maturity, valuation_date)
    return security.cleanPrice(yield_pct / 100, *terms)


def compute_reference_yield(price, coupon, maturity, valuation_date=VALUATION_DATE):
    security, terms = _build_quantlib_bond(coupon, maturity, valuation_date)
    return 100 * security.bondYield(ql.BondPrice(price, ql.BondPrice.Clean), *terms, 1e-12)


def build_bond(
    title,
    price=100,
    coupon=5,
    maturity="2031-03-15",
    *,
    par=1_000_000,
    coupon_kind="Fixed",
    default=False,
    arrears=False,
    convertible=False,
    currency=None,
    **overrides,
):
    """Build a bond that is identified by its title and terms. `currency` is (code, rate)."""
    terms = build_elements(
        maturityDt=maturity,
        couponKind=coupon_kind,
        annualizedRt=coupon,
        isDefault="NY"[default],
        areIntrstPmntsInArrs="NY"[arrears],
        isMandatoryConvrtbl="N" if convertible else None,
    )
    extra, value = f"<debtSec>{terms}</debtSec>", par * price / 100
    if currency:
        extra, value = extra + build_currency_xml(*currency), value / currency[1]
        overrides["curCd"] = None
    defaults = {"name": title, "lei": "N/A", "cusip": "N/A", "identifiers": None, "units": "PA"}
    fields = defaults | {"asset": "DBT", "title": title, "balance": par} | overrides
    return build_holding(f"{value:.6f}", extra=extra, **fields)


def build_peer_bonds(yield_pct=5, maturity="2031-03-15", count=7, name="Peer", **overrides):
    """Build enough bonds at `yield_pct` to set the median of their peer group."""
    price = compute_reference_price(yield_pct, 4, date.fromisoformat(maturity))
    return [
        build_bond(f"{name} {maturity} {index}", price, 4, maturity, **overrides)
        for index in range(count)
    ]


def get_rows_by_title(pipeline):
    return {row["title"]: row for row in pipeline.get_rows(BOND_RISK)}
