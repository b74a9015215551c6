"""Compute the four fund aggregates from an `OracleMarket`."""

from collections import defaultdict
from math import fsum

from hermes_pipelines_tests.oracle.coverage import compute_month_coverage, select_current_filings
from hermes_pipelines_tests.oracle.funds import (
    OracleMarket,
    compute_summary,
    get_counterparty,
    list_derivatives,
    list_securities,
    sum_by_key,
)
from hermes_pipelines_tests.oracle.model import OracleFiling


def compute_flow_rows(market: OracleMarket) -> list[dict]:
    latest_flows = {}
    for filing in sorted(market.filings, key=lambda filing: filing.period):
        for index, flow in enumerate(filing.flows):
            month = _count_months(filing) - 2 + index
            latest_flows[filing.fund, month] = _categorize_fund(filing), flow
    groups = defaultdict(list)
    for (_, month), (category, flow) in latest_flows.items():
        if flow != (None, None):
            groups[month // 12, month % 12 + 1, category].append(flow)
    coverage = compute_month_coverage(market.filings)
    return [
        {
            "month": f"{year}-{month:02}",
            "fund_category": category,
            "funds": len(flows),
            "sales_usd": _sum_known([flow[0] and abs(flow[0]) for flow in flows]),
            "redemptions_usd": _sum_known([flow[1] and abs(flow[1]) for flow in flows]),
            "net_flow_usd": _sum_known([_compute_net_flow(*flow) for flow in flows]),
            "complete": coverage[year, month][1],
        }
        for (year, month, category), flows in sorted(groups.items())
    ]


def compute_counterparty_rows(market: OracleMarket) -> list[dict]:
    groups = defaultdict(list)
    for filing in select_current_filings(market.filings):
        for position in list_derivatives(filing):
            groups[get_counterparty(position)].append((filing.fund, position))
    rows = [
        {
            "counterparty_id": counterparty,
            "funds": len({fund for fund, _ in pairs}),
            "positions": len(pairs),
            "notional_usd": fsum(position.notional or 0 for _, position in pairs),
            "value_usd": fsum(position.value for _, position in pairs),
            "positions_without_notional": sum(position.notional is None for _, position in pairs),
        }
        for counterparty, pairs in groups.items()
    ]
    return sorted(rows, key=lambda row: -row["notional_usd"])


def compute_issuer_values(market: OracleMarket) -> dict[str, float]:
    return sum_by_key(
        (market.issuers[cusip], security.value)
        for filing in select_current_filings(market.filings)
        for cusip, security in list_securities(filing).items()
        if security.first_lot.issuer_type != "RF"
    )


def compute_issuer_trades(market: OracleMarket) -> dict[str, float]:
    filings = select_current_filings(market.filings)
    newest_month = max(map(_count_months, filings))
    return sum_by_key(
        (market.issuers[cusip], change["traded_usd"])
        for filing in filings
        for cusip, change in market.compute_changes(filing).items()
        if _count_months(filing) - _count_months(market.get_previous(filing)) <= 4
        and newest_month - _count_months(filing) <= 6
        and change["lot"].issuer_type != "RF"
        and change["lot"].asset_type not in ("STIV", "RA")
    )


def compute_risk_rows(market: OracleMarket) -> list[dict]:
    values = defaultdict(list)
    for filing in select_current_filings(market.filings):
        if filing.net_assets < 10e6:
            continue
        summary, flows = compute_summary(filing), [_compute_net_flow(*f) for f in filing.flows]
        securities = list_securities(filing).values()
        direct_values = [item.value for item in securities if item.first_lot.issuer_type != "RF"]
        for measure, value in {
            "derivative_leverage": summary["derivative_leverage"],
            "borrowings": filing.borrowings / filing.net_assets,
            "level3_weight": summary["level3_weight"],
            "top10_weight": fsum(sorted(direct_values)[-10:]) / filing.net_assets,
            "net_outflow": 0 if None in flows else -fsum(flows) / filing.net_assets,
        }.items():
            values[measure].append((-value, filing.fund))
    return [
        {"measure": measure, "rank": rank, "fund_id": fund, "value": -negated_value}
        for measure, pairs in values.items()
        for rank, (negated_value, fund) in enumerate(sorted(pairs)[:200], 1)
        if negated_value < 0
    ]


def _categorize_fund(filing: OracleFiling) -> str:
    lots = [lot for lot in filing.positions if not lot.is_derivative and lot.asset_type != "STIV"]
    total_value = fsum(lot.value for lot in lots)
    by_issuer = sum_by_key((lot.issuer_type, lot.value / total_value) for lot in lots)
    by_asset = sum_by_key(
        (lot.asset_type, lot.value / total_value) for lot in lots if lot.issuer_type != "RF"
    )
    matches = {
        "fund of funds": by_issuer.get("RF", 0) > 0.5,
        "municipal": by_issuer.get("MUN", 0) > 0.5,
        "equity": by_asset.get("EC", 0) >= 0.8,
        "bond": by_asset.get("DBT", 0) >= 0.8,
    }
    return next((category for category, is_match in matches.items() if is_match), "mixed")


def _compute_net_flow(sales: float | None, redemptions: float | None) -> float | None:
    return None if None in (sales, redemptions) else abs(sales) - abs(redemptions)


def _sum_known(amounts: list[float | None]) -> float | None:
    known_amounts = [amount for amount in amounts if amount is not None]
    return fsum(known_amounts) if known_amounts else None


def _count_months(filing: OracleFiling) -> int:
    return 12 * filing.period.year + filing.period.month - 1
