"""Compute the fund tools' figures from effective XML filings whose securities all have a CUSIP.

Splits and changed identifiers are not inferred: the caller gives the true ones.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from math import fsum
from statistics import median

from hermes_pipelines_tests.oracle.model import CurrencyContract, OracleFiling, OraclePosition
from hermes_pipelines_tests.oracle.rules import compute_exchange_rates


@dataclass
class OracleSecurity:
    """The sum of one filing's lots."""

    first_lot: OraclePosition
    balance: float = 0
    value: float = 0


def sum_by_key(pairs: Iterable[tuple]) -> dict:
    amounts = defaultdict(list)
    for key, amount in pairs:
        amounts[key].append(amount or 0)
    return {key: fsum(values) for key, values in amounts.items()}


def list_securities(filing: OracleFiling) -> dict[str, OracleSecurity]:
    securities = {}
    for lot in filing.positions:
        if not lot.is_derivative:
            security = securities.setdefault(lot.details.cusip, OracleSecurity(lot))
            security.balance += -abs(lot.balance) if lot.value < 0 else lot.balance
            security.value += lot.value
    return securities


def list_derivatives(filing: OracleFiling) -> list[OraclePosition]:
    return [position for position in filing.positions if position.is_derivative]


def get_counterparty(position: OraclePosition) -> str | None:
    return position.details.counterparty_lei or _normalize_name(position.details.counterparty_name)


def compute_summary(filing: OracleFiling) -> dict:
    def compute_weight(positions: Iterable[OraclePosition | OracleSecurity]) -> float:
        return fsum(position.value for position in positions) / filing.net_assets

    notional = fsum(position.notional or 0 for position in list_derivatives(filing))
    lots = filing.positions
    return {
        "period_end_date": filing.period,
        "positions": len(lots),
        "borrowings_usd": filing.borrowings,
        "derivative_notional_usd": notional,
        "derivative_leverage": notional / filing.net_assets,
        "on_loan_usd": fsum(lot.details.loan_value or 0 for lot in lots),
        "level3_weight": compute_weight(p for p in lots if p.details.fair_value_level == "3"),
        "restricted_weight": compute_weight(p for p in lots if p.details.is_restricted),
        "top10_weight": compute_weight(
            sorted(list_securities(filing).values(), key=lambda security: -security.value)[:10]
        ),
    }


def compute_flows(history: list[OracleFiling]) -> list[dict]:
    """Return one fund's flows by month. `history` is newest first, and the newest filing counts."""
    rows = {}
    for filing in history:
        for month, (sales, redemptions), reinvestment in zip(
            _list_months(filing), filing.flows, filing.reinvestments, strict=True
        ):
            is_complete = sales is not None and redemptions is not None
            row = {
                "month": month,
                "sales_usd": sales and abs(sales),
                "reinvestment_usd": reinvestment and abs(reinvestment),
                "redemptions_usd": redemptions and abs(redemptions),
                "net_flow_usd": abs(sales) - abs(redemptions) if is_complete else None,
            }
            rows.setdefault(month, row)
    return [rows[month] for month in sorted(rows)]


def compute_returns(history: list[OracleFiling]) -> list[dict]:
    """Return one fund's filed returns by month and class. `history` is newest first."""
    returns = {}
    for filing in history:
        for class_id, percentages in filing.returns.items():
            for month, percentage in zip(_list_months(filing), percentages, strict=True):
                if percentage is not None:
                    returns.setdefault((month, class_id), percentage)
    return [
        {"month": month, "class_id": class_id, "return_pct": percentage}
        for (month, class_id), percentage in sorted(returns.items())
    ]


def _list_months(filing: OracleFiling) -> list[str]:
    last_index = 12 * filing.period.year + filing.period.month - 1
    return [f"{index // 12}-{index % 12 + 1:02}" for index in range(last_index - 2, last_index + 1)]


def compute_overlaps(filing: OracleFiling, other: OracleFiling) -> dict[str, float]:
    own_securities, other_securities = list_securities(filing), list_securities(other)
    overlaps = {
        cusip: min(
            own_securities[cusip].value / filing.net_assets,
            other_securities[cusip].value / other.net_assets,
        )
        for cusip in own_securities.keys() & other_securities.keys()
    }
    return {cusip: overlap for cusip, overlap in overlaps.items() if overlap > 0}


@dataclass
class OracleMarket:
    filings: list[OracleFiling]
    splits: dict[tuple[str, date], float]
    """By CUSIP and first day, the new shares per old share."""
    new_cusips: dict[str, str]

    def __post_init__(self) -> None:
        self.rates = compute_exchange_rates(self.filings)
        leis, names = defaultdict(Counter), {}
        for filing in self.filings:
            for cusip, security in list_securities(filing).items():
                names[cusip] = _normalize_name(security.first_lot.details.issuer_name)
                if lei := security.first_lot.details.issuer_lei:
                    leis[cusip][lei] += 1
        self.issuers = names | {cusip: votes.most_common(1)[0][0] for cusip, votes in leis.items()}

    def get_history(self, fund: str) -> list[OracleFiling]:
        """Return the fund's filings, newest first."""
        filings = (filing for filing in self.filings if filing.fund == fund)
        return sorted(filings, key=lambda filing: filing.period, reverse=True)

    def get_previous(self, filing: OracleFiling) -> OracleFiling | None:
        return next((f for f in self.get_history(filing.fund) if f.period < filing.period), None)

    def compute_exposure(self, filing: OracleFiling, by: str) -> dict[str, float]:
        return sum_by_key(
            pair for lot in filing.positions for pair in self._list_amounts(filing, lot, by)
        )

    def compute_look_through(self, fund: str, amount: float, by: str, path=()) -> dict[str, float]:
        filing, path = self.get_history(fund)[0], (*path, fund)
        funds_by_lei = {other.series_lei: other.fund for other in self.filings if other.series_lei}
        scale, pairs = amount / filing.net_assets, []
        for lot in filing.positions:
            held_fund = funds_by_lei.get(lot.details.issuer_lei)
            if held_fund and held_fund not in path:
                pairs += self.compute_look_through(held_fund, scale * lot.value, by, path).items()
            else:
                pairs += [(key, scale * usd) for key, usd in self._list_amounts(filing, lot, by)]
        return sum_by_key(pairs)

    def compute_changes(self, filing: OracleFiling) -> dict[str, dict]:
        """Return the action, trade and a lot of each security that changed, by CUSIP."""
        if not (previous := self.get_previous(filing)):
            return {}
        after = list_securities(filing)
        before = {
            self.new_cusips[cusip] if self.new_cusips.get(cusip) in after else cusip: security
            for cusip, security in list_securities(previous).items()
        }
        changes = {}
        for cusip in before.keys() | after.keys():
            old, new, factor = before.get(cusip), after.get(cusip), 1
            for (split_cusip, day), split_factor in self.splits.items():
                if split_cusip == cusip and previous.period < day <= filing.period:
                    factor *= split_factor
            if not old:
                action, traded = "new", new.value
            elif not new:
                is_matured = (old.first_lot.maturity or date.max) <= filing.period
                action, traded = ("matured", 0.0) if is_matured else ("exited", -old.value)
            elif factor == 1 and new.balance == old.balance:
                continue
            else:
                traded = (new.balance - factor * old.balance) * new.value / new.balance
                action = "added" if new.balance > old.balance else "reduced"
                action = action if factor == 1 else "split"
            changes[cusip] = {"action": action, "traded_usd": traded, "lot": (new or old).first_lot}
        return changes

    def compute_marks(self, cusip: str) -> dict[tuple[date, str], tuple[float, float]]:
        """Return the price and the median price, by period and fund."""
        prices = {}
        for filing in self.filings:
            if security := list_securities(filing).get(cusip):
                lot, price = security.first_lot, security.value / security.balance
                if lot.units == "PA":
                    price *= 100 * self.rates.get((filing.period, lot.currency), 1)
                prices[filing.period, filing.fund] = price
        return {
            key: (price, median(other for (day, _), other in prices.items() if day == key[0]))
            for key, price in prices.items()
        }

    def _list_amounts(self, filing: OracleFiling, lot: OraclePosition, by: str) -> list[tuple]:
        if by == "asset_type":
            return [(lot.asset_type, lot.value)]
        if not lot.is_derivative:
            keys = {
                "issuer": self.issuers[lot.details.cusip],
                "country": lot.details.country,
                "currency": lot.currency,
                "sector": "Unclassified",
            }
            return [(keys[by], lot.value)] if by in keys else []
        if by == "counterparty":
            return [(get_counterparty(lot), lot.value)]
        if by != "currency" or not isinstance(lot.contract, CurrencyContract):
            return []
        legs = []
        for leg, sign in ((lot.contract.bought, 1), (lot.contract.sold, -1)):
            rate = 1 if leg.currency == "USD" else self.rates.get((filing.period, leg.currency))
            legs.append((leg.currency, sign * abs(leg.amount) / rate if rate else 0))
        return legs


def _normalize_name(name: str | None) -> str | None:
    return name and " ".join(re.findall(r"[A-Z0-9]+", name.upper().replace(".", "")))
