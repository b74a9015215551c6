"""Decide which funds are current, and which quarters and months are complete."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from statistics import mean

from hermes_pipelines_tests.oracle.model import OracleFiling


@dataclass
class OracleDataSet:
    """A market-wide data set."""

    funds: set[str]
    fullest_periods: list[date]
    """Its three fullest periods, fullest first."""


def find_market_data_sets(all_filings: list[OracleFiling]) -> list[OracleDataSet]:
    """Return the data sets of at least 1,000 funds. `all_filings` includes superseded filings."""
    reports_by_file = defaultdict(set)
    for filing in all_filings:
        if not (filing.is_xml or filing.is_from_neo4j):
            reports_by_file[filing.content_hash].add((filing.fund, filing.period))
    data_sets = []
    for reports in reports_by_file.values():
        fund_counts = Counter(period for _, period in reports)
        periods = sorted(fund_counts, key=lambda day: (fund_counts[day], day), reverse=True)
        data_sets.append(OracleDataSet({fund for fund, _ in reports}, periods[:3]))
    return [data_set for data_set in data_sets if len(data_set.funds) >= 1000]


def select_current_filings(
    filings: list[OracleFiling], data_sets: Sequence[OracleDataSet] = ()
) -> list[OracleFiling]:
    """Select each fund's latest effective filing, except for funds that no longer file."""
    newest_neo4j_month = max(
        (_to_month(filing.period) for filing in filings if filing.is_from_neo4j), default=0
    )

    def has_stopped_filing(filing: OracleFiling) -> bool:
        if filing.is_from_neo4j and newest_neo4j_month - _to_month(filing.period) >= 6:
            return True
        return any(
            filing.fund not in data_set.funds
            and all(period > filing.period for period in data_set.fullest_periods)
            for data_set in data_sets
        )

    latest = {filing.fund: filing for filing in sorted(filings, key=lambda filing: filing.period)}
    return [
        filing for filing in latest.values() if not (filing.is_final or has_stopped_filing(filing))
    ]


def is_quarter_complete(
    quarter: int, quarters: dict[int, list[OracleFiling]], data_sets: Sequence[OracleDataSet]
) -> bool:
    span = [filings for other, filings in quarters.items() if abs(other - quarter) <= 4]
    net_assets = defaultdict(list)
    for filings in span:
        for filing in filings:
            if filing.net_assets is not None:
                net_assets[filing.fund].append(Fraction(filing.net_assets))
    weights = {fund: max(mean(amounts), 0) for fund, amounts in net_assets.items()}

    def sum_weights(filings: list[OracleFiling]) -> Fraction:
        return sum(weights.get(filing.fund, 0) for filing in filings)

    def rank_by_distance(data_set: OracleDataSet) -> tuple[int, int]:
        return abs(_to_month(data_set.fullest_periods[0]) // 3 - quarter), -len(data_set.funds)

    reporting, threshold = quarters[quarter], Fraction(4, 5)
    market_funds = min(data_sets, key=rank_by_distance).funds if data_sets else ()
    return (
        len(reporting) >= threshold * max(map(len, span))
        and sum_weights(reporting) >= threshold * max(map(sum_weights, span))
        and len(reporting) >= threshold * len(market_funds)
    )


def compute_month_coverage(filings: list[OracleFiling]) -> dict[tuple[int, int], tuple[int, bool]]:
    """Map (year, month) to its fund count and completeness. A filing covers three months."""
    funds = defaultdict(set)
    for filing in filings:
        for offset in range(3):
            funds[_to_month(filing.period) - offset].add(filing.fund)
    coverage = {}
    for month, reporting in funds.items():
        max_count = max(len(funds[other]) for other in funds if abs(other - month) <= 12)
        is_complete = 100 * len(reporting) >= 95 * max_count
        coverage[month // 12, month % 12 + 1] = len(reporting), is_complete
    return coverage


def _to_month(day: date) -> int:
    return 12 * day.year + day.month - 1
