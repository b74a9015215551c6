"""Select the effective filings, and compute each position's notional."""

from collections import defaultdict
from dataclasses import replace
from datetime import date
from math import fsum
from statistics import median

from hermes_pipelines_tests.oracle.model import (
    Contract,
    CurrencyAmount,
    CurrencyContract,
    OptionContract,
    OracleFiling,
    OraclePosition,
)


def select_effective_filings(filings: list[OracleFiling]) -> list[OracleFiling]:
    """Select one filing for each fund and period, with the positions of all its parts."""
    _unify_fund_ids(filings)
    versions = defaultdict(list)
    for filing in filings:
        versions[filing.fund, filing.period].append(filing)
    return [_combine_versions(_merge_twins(group)) for group in versions.values()]


def _unify_fund_ids(filings: list[OracleFiling]) -> None:
    """Give a filing the better id of the one fund with its LEI, or with its CIK and name."""
    for filing in filings:
        if filing.fund == filing.series_lei:
            funds = {other.fund for other in filings if other.series_lei == filing.series_lei}
            if len(better_ids := funds - {filing.series_lei}) == 1:
                [filing.fund] = better_ids
    for filing in filings:
        if filing.fund == filing.cik:
            funds = {o.fund for o in filings if (o.cik, o.name) == (filing.cik, filing.name)}
            if len(better_ids := funds - {filing.cik}) == 1:
                [filing.fund] = better_ids


def _sum_values(filing: OracleFiling) -> float:
    return round(fsum(position.value or 0 for position in filing.positions), 2)


def _merge_twins(filings: list[OracleFiling]) -> list[OracleFiling]:
    """Replace bulk rows by their XML, which takes their filing date and accession number."""

    def get_totals(filing: OracleFiling) -> tuple:
        return filing.is_amendment, filing.net_assets, len(filing.positions), _sum_values(filing)

    distinct = [filing for filing in filings if not filing.is_xml]
    for xml in (filing for filing in filings if filing.is_xml):
        twins = [
            bulk
            for bulk in distinct
            if not bulk.is_xml
            and (
                bulk.accession == xml.accession
                if xml.accession
                else get_totals(bulk) == get_totals(xml)
            )
        ]
        distinct = [filing for filing in distinct if not any(filing is twin for twin in twins)]
        dated = twins[0] if twins else xml
        distinct.append(replace(xml, filed_on=dated.filed_on, accession=dated.accession))
    return distinct


def _combine_versions(filings: list[OracleFiling]) -> OracleFiling:
    def shares_half(first: OracleFiling, second: OracleFiling) -> bool:
        smaller_count = min(len(first.securities), len(second.securities))
        return len(first.securities & second.securities) >= smaller_count / 2

    def are_parts(first: OracleFiling, second: OracleFiling) -> bool:
        assets = first.total_assets or first.net_assets or 0
        values = _sum_values(first), _sum_values(second)
        return (
            (first.is_amendment, first.net_assets) == (second.is_amendment, second.net_assets)
            and not shares_half(first, second)
            and all(abs(assets - sum(values)) < abs(assets - value) for value in values)
        )

    parts = []
    for filing in sorted(
        filings, key=lambda f: (f.is_amendment, f.filed_on, f.accession, f.content_hash)
    ):
        if any(shares_half(filing, part) for part in parts):
            parts = [part for part in parts if not shares_half(filing, part)]
        elif any(are_parts(filing, part) for part in parts):
            parts = [part for part in parts if part.is_amendment == filing.is_amendment]
        else:
            parts = []
        parts.append(filing)
    assets = parts[-1].total_assets or parts[-1].net_assets or 0
    for part in parts[:-1]:
        others = [other for other in parts if other is not part]
        restated = frozenset().union(
            *(
                other.securities
                for other in others
                if other.is_amendment and (not part.is_amendment or other.filed_on > part.filed_on)
            )
        )
        gaps = [abs(assets - sum(map(_sum_values, group))) for group in (others, parts)]
        if len(part.securities & restated) >= len(part.securities) / 2 and gaps[0] < gaps[1]:
            parts = others
    return replace(parts[-1], positions=[position for part in parts for position in part.positions])


def group_by_quarter(filings: list[OracleFiling]) -> dict[int, list[OracleFiling]]:
    """Return each fund's latest filing in each quarter."""
    latest = {
        (filing.quarter, filing.fund): filing
        for filing in sorted(filings, key=lambda filing: filing.period)
    }
    quarters = defaultdict(list)
    for filing in latest.values():
        quarters[filing.quarter].append(filing)
    return dict(quarters)


def compute_exchange_rates(filings: list[OracleFiling]) -> dict[tuple[date, str], float]:
    """Return the units of local currency per dollar, by period and currency."""
    filing_medians = defaultdict(list)
    for filing in filings:
        quoted_rates = defaultdict(list)
        for position in filing.positions:
            if position.currency and (position.exchange_rate or 0) > 0:
                quoted_rates[position.currency].append(position.exchange_rate)
        for currency, rates in quoted_rates.items():
            filing_medians[filing.period, currency].append(median(rates))
    return {
        key: median(rates)
        for key, rates in filing_medians.items()
        if not (len(rates) == 2 and max(rates) > 2 * min(rates))
    }


def set_notionals(filings: list[OracleFiling]) -> None:
    rates = compute_exchange_rates(filings)
    for filing in filings:
        period, net_assets = filing.period, filing.net_assets or 0
        for position in filing.positions:
            reported = _get_reported_notional(position)
            if reported is None or reported.amount is None:
                continue
            rate = 1 if reported.currency == "USD" else rates.get((period, reported.currency))
            if rate is None:
                continue
            notional_usd = abs(reported.amount) / rate
            is_outlier = net_assets > 0 and notional_usd > 100 * net_assets
            position.notional = None if is_outlier else notional_usd


def _get_reported_notional(position: OraclePosition) -> CurrencyAmount | None:
    if position.is_derivative:
        return _get_contract_notional(position.contract, position)
    if position.units == "PA":
        return CurrencyAmount(position.balance, position.currency)
    return CurrencyAmount(position.value, "USD")


def _get_contract_notional(contract: Contract, position: OraclePosition) -> CurrencyAmount | None:
    if isinstance(contract, CurrencyContract):
        legs = [contract.bought, contract.sold]
        return next((leg for leg in legs if leg.currency == "USD"), contract.bought)
    if isinstance(contract, OptionContract):
        if contract.nested is not None:
            return _get_contract_notional(contract.nested, position)
        balance, shares, price = position.balance, contract.shares, contract.exercise_price
        if position.asset_type in ("DE", "DCO") and None not in (balance, shares, price):
            return CurrencyAmount(balance * shares * price, position.currency)
        return None
    return contract
