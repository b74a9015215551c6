"""Derive each filing's fund-level figures (Part B of the form) from its positions."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hermes_pipelines.sample.bulk_layout import TENOR_LABELS
from hermes_pipelines.sample.funds import SampleFilings, SampleFunds
from hermes_pipelines.sample.instrument_kinds import FUND_STYLES, IssuerGroup, has_kind_value
from hermes_pipelines.sample.issuers import DEALER_COUNT, expand_counts
from hermes_pipelines.sample.rng import NumpyArray
from hermes_pipelines.sample.securities import SampleSecurities
from hermes_pipelines.sample.share_classes import format_class_ids, list_share_classes
from hermes_pipelines.sample.string_arrays import (
    StringArray,
    choose_where,
    concat_strings,
    format_decimals,
    format_integers,
    take_cyclic,
)
from hermes_pipelines.sample.vocabulary import CURRENCIES

_TENOR_BOUNDARY_YEARS = [0.6, 3, 7.5, 20]
_CURRENCY_OF_COUNTRY = np.array([CURRENCIES.index(code) for code in CURRENCIES])
_MIN_DEBT_WEIGHT = 0.25  # below this, the form does not ask for risk metrics
_MAX_INVESTMENT_GRADE_SPREAD = 0.025
_BORROWER_SHARES = np.array([0.5, 0.3, 0.2])
_MONTHLY_CLASS_FEE = 0.0003

Columns = dict[str, pa.Array]


@dataclass(frozen=True)
class SamplePositions:
    """Parallel arrays with one element per position."""

    filing: NumpyArray
    security: NumpyArray
    value_usd: NumpyArray
    """Zero where the filing reports N/A."""
    loan_value_usd: NumpyArray


class FundFigures:
    """The figures of a batch of filings.

    A repeating group is a list column, named after its table in the SEC's data set.
    """

    def __init__(
        self,
        funds: SampleFunds,
        filings: SampleFilings,
        securities: SampleSecurities,
        positions: SamplePositions,
        cash_usd: NumpyArray,
    ) -> None:
        self._funds, self._securities, self._positions = funds, securities, positions
        self._fund, self._month, self._rng = filings.fund, filings.month, funds.market.rng
        self._invested_usd = np.maximum(self._sum_by_filing(positions.value_usd), 0)
        self._borrowings = funds.borrowed_fraction[filings.fund] * self._invested_usd
        self.net_assets = self._invested_usd + cash_usd - self._borrowings

    def build_columns(self) -> Columns:
        style = take_cyclic([style.name for style in FUND_STYLES], self._fund)
        has_index = self._fund % 4 != 3
        return {
            **self._build_balance_sheet(),
            **self._build_flows(),
            **self._build_risk_metrics(),
            "MONTHLY_TOTAL_RETURN": self._build_returns(),
            "BORROWER": self._build_borrowers(),
            "DESIGNATED_INDEX_NAME": choose_where(
                has_index, concat_strings("Sample ", style, " Index")
            ),
            "DESIGNATED_INDEX_IDENTIFIER": choose_where(
                has_index, concat_strings("SMPL", format_integers(self._fund % len(FUND_STYLES)))
            ),
        }

    def _build_balance_sheet(self) -> Columns:
        value = self._positions.value_usd
        liabilities = self._borrowings - self._sum_by_filing(np.minimum(value, 0))
        net_assets, liabilities = self.net_assets.round(2), liabilities.round(2)
        cash = net_assets + liabilities - self._sum_by_filing(np.maximum(value, 0))
        return {
            "TOTAL_ASSETS": format_decimals(net_assets + liabilities),
            "TOTAL_LIABILITIES": format_decimals(liabilities),
            "NET_ASSETS": format_decimals(net_assets),
            "BORROWING_PAY_WITHIN_1YR": format_decimals(0.75 * self._borrowings),
            "BORROWING_PAY_AFTER_1YR": format_decimals(0.25 * self._borrowings),
            "CASH_NOT_RPTD_IN_C_OR_D": format_decimals(cash),
        }

    def _build_flows(self) -> Columns:
        """Build flows whose net amount is the rate at which the positions' balances grow."""
        net_flow = -np.expm1(-self._funds.inflow_rate[self._fund]) * self.net_assets
        # Some real filers negate redemptions, although the SEC's schema forbids it.
        redemption_sign = np.where(self._fund % 24 == 13, -1, 1)
        columns: Columns = {}
        for ordinal in (1, 2, 3):
            month = self._month + ordinal - 3
            noise = np.clip(self._rng.draw_logistic("churn", self._fund, month), -3, 3)
            churn = 0.015 * self.net_assets * np.exp(0.4 * noise)
            columns |= {
                f"SALES_FLOW_MON{ordinal}": format_decimals(churn + np.maximum(net_flow, 0)),
                f"REINVESTMENT_FLOW_MON{ordinal}": format_decimals(
                    0.002 * self.net_assets * (month % 3 == 2)
                ),
                f"REDEMPTION_FLOW_MON{ordinal}": format_decimals(
                    redemption_sign * (churn + np.maximum(-net_flow, 0))
                ),
            }
        return columns

    def _build_returns(self) -> pa.Array:
        """Build each class's returns by valuing the positions at the three earlier month ends."""
        value, security = self._positions.value_usd, self._positions.security
        uninvested = self.net_assets - self._sum_by_filing(value)
        net_assets = [
            uninvested
            + self._sum_by_filing(value * self._securities.compute_past_value(lag)[security])
            for lag in (3, 2, 1, 0)
        ]
        filing, class_ordinal = list_share_classes(self._funds, self._fund)
        fields = {"CLASS_ID": format_class_ids(self._funds, self._fund[filing], class_ordinal)}
        for ordinal in (1, 2, 3):
            growth = np.clip(net_assets[ordinal] / net_assets[ordinal - 1], 0.05, 3)
            # The simulation has no prices before its first month, so those returns are N/A.
            growth = np.where(self._month + ordinal - 3 > 0, growth, np.nan)
            fields[f"MONTHLY_TOTAL_RETURN{ordinal}"] = format_decimals(
                100 * (growth[filing] - 1 - _MONTHLY_CLASS_FEE * (1 + class_ordinal))
            )
        return self._group_by_filing(filing, fields)

    def _build_risk_metrics(self) -> Columns:
        securities, market = self._securities, self._funds.market
        is_debt = securities.is_debt[self._positions.security]
        filing, security, value = (
            array[is_debt]
            for array in (
                self._positions.filing,
                self._positions.security,
                self._positions.value_usd,
            )
        )
        filing_count, tenor_count = len(self._fund), len(TENOR_LABELS)
        is_reported = np.bincount(filing, value, filing_count) >= _MIN_DEBT_WEIGHT * self.net_assets
        sign = np.where(self._fund % 5 == 1, -1, 1)  # filers differ on it
        tenor = np.digitize(securities.years_to_maturity, _TENOR_BOUNDARY_YEARS)[security]

        def sum_by_tenor(group: NumpyArray, group_count: int, duration: NumpyArray) -> NumpyArray:
            """Sum the value of one basis point by filing, `group` and tenor."""
            shape = (filing_count, group_count, tenor_count)
            cell = np.ravel_multi_index((filing, group[security], tenor), shape)
            amounts = 1e-4 * sign[filing] * value * duration[security]
            return np.bincount(cell, amounts, int(np.prod(shape))).reshape(shape)

        dv01 = sum_by_tenor(
            _CURRENCY_OF_COUNTRY[securities.country], len(CURRENCIES), securities.rate_duration
        )
        row_filing, currency = np.nonzero(dv01.any(axis=2) & is_reported[:, None])
        fields = {"CURRENCY_CODE": take_cyclic(CURRENCIES, currency)} | {
            f"INTRST_RATE_CHANGE_{label}_{measure}": format_decimals(
                basis_points * dv01[row_filing, currency, index]
            )
            for measure, basis_points in (("DV01", 1), ("DV100", 100))
            for index, label in enumerate(TENOR_LABELS)
        }
        spread = market.credit.spread[securities.month, securities.issuer]
        is_treasury = has_kind_value(securities.kind, "group", IssuerGroup.TREASURY)
        spread_risk = sum_by_tenor(
            (spread > _MAX_INVESTMENT_GRADE_SPREAD).astype(np.int64),
            2,
            securities.spread_duration * ~is_treasury,
        )
        return {"INTEREST_RATE_RISK": self._group_by_filing(row_filing, fields)} | {
            f"CREDIT_SPREAD_{label}_{grade}": format_decimals(
                np.where(is_reported, spread_risk[:, grade_index, index], np.nan)
            )
            for grade_index, grade in enumerate(("INVEST", "NONINVEST"))
            for index, label in enumerate(TENOR_LABELS)
        }

    def _build_borrowers(self) -> pa.Array:
        issuers = self._funds.market.issuers
        on_loan = self._sum_by_filing(self._positions.loan_value_usd)
        filing, ordinal = expand_counts(np.where(on_loan > 0, len(_BORROWER_SHARES), 0))
        dealers = np.flatnonzero(issuers.group == IssuerGroup.DEALER)[:DEALER_COUNT]
        dealer = dealers[(self._fund[filing] + ordinal) % len(dealers)]
        fields = {
            "NAME": issuers.name.take(dealer),
            "LEI": issuers.lei.take(dealer),
            "AGGREGATE_VALUE": format_decimals(on_loan[filing] * _BORROWER_SHARES[ordinal]),
        }
        return self._group_by_filing(filing, fields)

    def _sum_by_filing(self, amounts: NumpyArray) -> NumpyArray:
        return np.bincount(self._positions.filing, amounts, len(self._fund))

    def _group_by_filing(self, filing: NumpyArray, fields: dict[str, StringArray]) -> pa.Array:
        """Build one list of structs per filing. `filing` is sorted."""
        return pa.ListArray.from_arrays(
            np.searchsorted(filing, np.arange(len(self._fund) + 1)).astype(np.int32),
            pa.StructArray.from_arrays(list(fields.values()), list(fields)),
        )
