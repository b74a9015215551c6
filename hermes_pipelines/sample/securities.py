"""Compute an instrument's terms, identifiers and price in a given month."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from hermes_pipelines.sample import identifiers
from hermes_pipelines.sample.credit import ARREARS_MONTH, DEFAULT_MONTH
from hermes_pipelines.sample.instrument_kinds import (
    INSTRUMENT_KINDS,
    IssuerGroup,
    has_kind_value,
    is_kind,
    list_kind_values,
)
from hermes_pipelines.sample.market import SimulatedMarket
from hermes_pipelines.sample.rng import NumpyArray
from hermes_pipelines.sample.string_arrays import (
    StringArray,
    choose_where,
    concat_strings,
    format_dates,
    format_decimals,
    format_integers,
    format_yes_no,
    take_cyclic,
)
from hermes_pipelines.sample.vocabulary import COUNTRY_CODES, CURRENCIES

_INFLATION = 0.023
_MONTHS_PER_SPLIT = 400  # so about 3% of stocks split each year
_SPLIT_RATIOS = np.array([2, 2, 2, 3, 4, 10, 1.5, 0.2])
_TERM_RANGES = np.array([kind.term_months for kind in INSTRUMENT_KINDS.values()])


class SampleSecurities:
    """Parallel arrays with one element per (instrument, month), identical for all holders."""

    def __init__(self, market: SimulatedMarket, instrument: NumpyArray, month: NumpyArray) -> None:
        self.market, self.rng, self.instrument, self.month = market, market.rng, instrument, month
        self.kind = market.instruments.kind[instrument]
        self.issuer = market.instruments.issuer[instrument]
        self.country = market.issuers.country[self.issuer]
        self.is_debt = has_kind_value(self.kind, "units", "PA")
        self.is_derivative = has_kind_value(self.kind, "units", "NC")
        self.months_in_distress = (
            market.credit.months_in_distress[month, self.issuer] * self.is_debt
        )

        min_term, max_term = _TERM_RANGES[self.kind].T
        term = np.maximum(
            min_term + self.rng.draw_integer(max_term - min_term + 1, "life", instrument), 1
        )
        maturity_count, self.age = np.divmod(
            month + self.rng.draw_integer(term, "age", instrument), term
        )
        restructuring_count = market.credit.restructuring_count[month, self.issuer]
        self.generation = np.where(max_term > 0, maturity_count + restructuring_count, 0)
        self.maturity = market.get_month_start(month - self.age + term) + 14

    def compute_price(self) -> NumpyArray:
        """Compute the local-currency price of a pre-split share or a unit of principal."""
        growth = self.market.share_growth[self.month, self.issuer]
        share_price = np.where(
            is_kind(self.kind, "cash fund"), 1, growth * self.compute_initial_price()
        )
        bond_price = self._compute_bond_price()
        bond_price = np.where(
            is_kind(self.kind, "convertible"), np.maximum(bond_price, 0.9 * growth), bond_price
        )
        recovery = 0.25 + 0.25 * self.rng.draw_uniform("recovery", self.issuer)
        distressed_price = (
            bond_price * recovery * np.where(self.months_in_distress < DEFAULT_MONTH, 1, 0.7)
        )
        return np.where(
            self.is_debt,
            np.where(self.months_in_distress > 0, distressed_price, bond_price),
            share_price,
        )

    def compute_split_factor(self) -> NumpyArray:
        """Compute how many shares each share of the first month has become."""
        split_month = 1 + self.rng.draw_integer(_MONTHS_PER_SPLIT, "split month", self.issuer)
        ratio = _SPLIT_RATIOS[self.rng.draw_integer(len(_SPLIT_RATIOS), "split", self.issuer)]
        is_stock = is_kind(self.kind, "stock", "foreign stock")
        return np.where(is_stock & (self.month >= split_month), ratio, 1)

    def compute_past_value(self, lag: int) -> NumpyArray:
        """Compute what one dollar of value was worth `lag` months earlier, net of income.

        Debt is approximated by its duration, and a derivative's value is held constant.
        """
        market, past_month = self.market, np.maximum(self.month - lag, 0)

        def compute_change(series: NumpyArray, column: NumpyArray) -> NumpyArray:
            return np.asarray(series[self.month, column] - series[past_month, column])

        debt_value = np.exp(
            self.rate_duration * compute_change(market.interest_rate, self.country)
            + self.spread_duration * compute_change(market.credit.spread, self.issuer)
            - self._coupon * lag / 12
        )
        share_value = (
            market.share_growth[past_month, self.issuer]
            / market.share_growth[self.month, self.issuer]
        )
        currency_value = (
            market.exchange_rate[self.month, self.country]
            / market.exchange_rate[past_month, self.country]
        )
        return np.where(
            self.is_derivative | is_kind(self.kind, "cash fund"),
            1,
            np.where(self.is_debt, debt_value, share_value) * currency_value,
        )

    @cached_property
    def years_to_maturity(self) -> NumpyArray:
        days = (self.maturity - self.market.get_month_end(self.month)).astype(np.int64)
        return np.asarray(days / 365.25)

    @cached_property
    def spread_duration(self) -> NumpyArray:
        """The modified duration of a bond at par, which for a zero coupon is its term."""
        coupon = np.maximum(self._coupon, 1e-6)
        return np.asarray(-np.expm1(-coupon * self.years_to_maturity) / coupon * self.is_debt)

    @cached_property
    def rate_duration(self) -> NumpyArray:
        """Like `spread_duration`, except that a floating coupon resets every quarter."""
        is_floating = has_kind_value(self.kind, "coupon_kind", "Floating", "Variable")
        return np.where(is_floating, np.minimum(self.spread_duration, 0.25), self.spread_duration)

    def compute_initial_price(self) -> NumpyArray:
        price_usd = 60 * np.exp(0.7 * self.rng.draw_logistic("share price", self.instrument))
        is_at_par = self.is_debt | is_kind(self.kind, "cash fund")
        return np.where(is_at_par, 1, price_usd * self.market.exchange_rate[0, self.country])

    def build_columns(self) -> dict[str, StringArray]:
        """Build the security-level columns, named as in the SEC's data set."""
        issuers, kind = self.market.issuers, self.kind
        name, ticker = issuers.name.take(self.issuer), issuers.ticker.take(self.issuer)
        maturity = pa.array(self.maturity)
        coupon = format_decimals(100 * self._coupon, 3)
        title, maturity_text = (
            take_cyclic(list_kind_values("title"), kind),
            format_dates(maturity, "%m/%d/%Y"),
        )
        is_private, is_convertible = is_kind(kind, "private"), is_kind(kind, "convertible")
        is_deteriorating = self.market.credit.months_deteriorating[self.month, self.issuer] > 0
        is_at_risk = self.is_debt & (is_deteriorating | (self.months_in_distress > 0))
        is_level_3 = is_private | self._draw_bond_flag("level 3", np.where(is_at_risk, 0.55, 0.015))
        is_listed = has_kind_value(kind, "units", "NS") | has_kind_value(kind, "derivative", "FUT")
        pays_in_kind = self._draw_bond_flag("in kind", np.where(is_at_risk, 0.35, 0.01))
        return self._build_identifier_columns() | {
            "ISSUER_NAME": name,
            "ISSUER_LEI": issuers.lei.take(self.issuer),
            "ISSUER_TITLE": choose_where(
                self.is_debt,
                concat_strings(ticker, " ", title, " ", coupon, "% ", maturity_text),
                choose_where(
                    self.is_derivative,
                    concat_strings(title, " ", maturity_text),
                    concat_strings(name, " ", title),
                ),
            ),
            "IDENTIFIER_TICKER": choose_where(has_kind_value(kind, "asset_type", "EC"), ticker),
            "UNIT": take_cyclic(list_kind_values("units"), kind),
            "OTHER_UNIT_DESC": choose_where(is_private, "Interests"),
            "CURRENCY_CODE": take_cyclic(CURRENCIES, self.country),
            "ASSET_CAT": take_cyclic(list_kind_values("asset_type"), kind),
            "OTHER_ASSET": choose_where(is_private, "Escrow"),
            "ISSUER_TYPE": issuers.category.take(self.issuer),
            "OTHER_ISSUER": choose_where(self.is_derivative, "derivative"),
            "INVESTMENT_COUNTRY": choose_where(
                is_kind(kind, "index future"), "N/A", take_cyclic(COUNTRY_CODES, self.country)
            ),
            "IS_RESTRICTED_SECURITY": format_yes_no(
                is_private | self._draw_bond_flag("restricted", 0.08)
            ),
            "FAIR_VALUE_LEVEL": choose_where(is_level_3, "3", choose_where(is_listed, "1", "2")),
            "DERIVATIVE_CAT": take_cyclic(list_kind_values("derivative"), kind),
            "MATURITY_DATE": maturity,
            "COUPON_TYPE": take_cyclic(list_kind_values("coupon_kind"), kind),
            "ANNUALIZED_RATE": coupon,
            "IS_DEFAULT": format_yes_no(self.months_in_distress >= DEFAULT_MONTH),
            "ARE_ANY_INTEREST_PAYMENT": format_yes_no(self.months_in_distress >= ARREARS_MONTH),
            "IS_ANY_PORTION_INTEREST_PAID": format_yes_no(
                pays_in_kind
                & has_kind_value(kind, "group", IssuerGroup.COMPANY, IssuerGroup.FOREIGN_COMPANY)
            ),
            "IS_CONVTIBLE_MANDATORY": choose_where(is_convertible, "N"),
            "IS_CONVTIBLE_CONTINGENT": choose_where(is_convertible, "N"),
        }

    def _draw_bond_flag(self, label: str, probability: NumpyArray | float) -> NumpyArray:
        """Draw a per-bond flag that is stable while `probability` is. False for Treasuries."""
        is_set = self.rng.draw_bernoulli(probability, label, self.instrument, self.generation)
        return np.asarray(
            is_set & self.is_debt & ~has_kind_value(self.kind, "group", IssuerGroup.TREASURY)
        )

    def _build_identifier_columns(self) -> dict[str, StringArray]:
        cusip = identifiers.generate_cusips(
            self.issuer, self.market.instruments.issue_number[self.instrument], self.generation
        )
        isin = identifiers.generate_isins(COUNTRY_CODES, self.country, cusip)
        is_registered = ~(self.is_derivative | is_kind(self.kind, "private", "loan"))
        has_cusip = is_registered & np.isin(COUNTRY_CODES, ["US", "CA"])[self.country]
        placeholder = take_cyclic(["000000000", "N/A"], self.instrument)
        return {
            "ISSUER_CUSIP": choose_where(has_cusip, identifiers.format_codes(cusip), placeholder),
            "IDENTIFIER_ISIN": choose_where(is_registered, identifiers.format_codes(isin)),
            "OTHER_IDENTIFIER": concat_strings(
                "ID", format_integers(self.instrument * 100 + self.generation, 9)
            ),
        }

    def _compute_yield(self, month: NumpyArray, spread_month: NumpyArray) -> NumpyArray:
        rate = self.market.interest_rate[month, self.country]
        rate = rate * np.where(has_kind_value(self.kind, "group", IssuerGroup.MUNICIPALITY), 0.7, 1)
        rate = (
            rate
            - _INFLATION * is_kind(self.kind, "linker")
            + 0.006 * is_kind(self.kind, "mortgage")
        )
        return np.asarray(rate + self.market.credit.spread[spread_month, self.issuer])

    @cached_property
    def _coupon(self) -> NumpyArray:
        """Roughly the yield at issue, in eighths of a percent. A floater's tracks the rate."""
        issue_month = np.maximum(self.month - self.age, 0)
        is_floating = has_kind_value(self.kind, "coupon_kind", "Floating", "Variable")
        issue_yield = self._compute_yield(
            np.where(is_floating, self.month, issue_month), issue_month
        )
        coupon_offset = 0.012 * (
            self.rng.draw_uniform("coupon", self.instrument, self.generation) - 0.4
        )
        fixed_coupon = np.maximum(np.rint((issue_yield + coupon_offset) * 800), 1) / 800
        return np.select(
            [
                is_floating,
                has_kind_value(self.kind, "coupon_kind", "None"),
                is_kind(self.kind, "convertible"),
            ],
            [issue_yield.round(5), 0, np.rint(fixed_coupon * 400) / 800],
            fixed_coupon,
        )

    def _compute_bond_price(self) -> NumpyArray:
        """Discount the semi-annual coupons and the principal at the yield."""
        years = self.years_to_maturity
        annual_yield = self._compute_yield(self.month, self.month) + 0.0001 * years
        discount = (1 + annual_yield / 2) ** (-2 * years)
        indexation = (1 + _INFLATION * is_kind(self.kind, "linker")) ** (self.age / 12)
        return np.asarray((self._coupon / annual_yield * (1 - discount) + discount) * indexation)
